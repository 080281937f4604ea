//! Which kinds of message the target accepts in which state.

use statewalk_campaign::{Acceptance, Accepted};

use crate::html::{hint, line};

pub fn table(acceptance: Option<&Acceptance>) -> String {
    let Some(Acceptance { kinds, rows }) = acceptance else {
        return hint("This needs a seed with two messages or more.");
    };
    let head: String = rows.iter().map(|row| format!("<th>{}</th>", line(&row.state))).collect();
    let of_kind = |(index, kind): (usize, &String)| {
        let cell = |cells: &[Accepted]| match cells.get(index) {
            Some(Accepted::Early) => "<td><b class=bad>yes, early</b></td>",
            Some(Accepted::Yes) => "<td>yes</td>",
            Some(Accepted::No) | None => "<td class=hint>no</td>",
        };
        let cells: String = rows.iter().map(|row| cell(&row.cells)).collect();
        format!("<tr><td><code>{}</code></td>{cells}</tr>\n", line(kind))
    };
    let body: String = kinds.iter().enumerate().map(of_kind).collect();
    hint(
        "Each kind of message was sent in each state of the seeds. It counts as accepted if its reply \
         begins as it does where the seeds send it. <i>Early</i> marks one that works before the \
         seeds send it, where many others are refused: check that it needs no login.",
    ) + &format!(
        "<div class=scroll><table class=acceptance><thead><tr><th>Message</th>{head}</tr></thead>\n\
         <tbody>{body}</tbody></table></div>\n"
    )
}
