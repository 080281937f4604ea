//! The lines that the campaign was directed at.

use statewalk_campaign::{ChangedLines, Changes};

use crate::html::{hint, line, table};

const MOST_ROWS: usize = 200;

pub fn list(changes: &Changes) -> String {
    let mut rows: Vec<_> = changes.changes.iter().collect();
    rows.sort_by_key(|it| it.reached);
    let row = |it: &&ChangedLines| {
        let result = match it.reached {
            true => "reached".into(),
            false => format!("<span class=doubt>not reached:</span> {}", line(&it.obstacle())),
        };
        [format!("<code>{}</code>", line(&it.place())), result]
    };
    let rows = table("names", ["Lines", "Result"], rows.iter().take(MOST_ROWS).map(row));
    hint(&format!("Reached {}.", changes.tally())) + &format!("<div class=card>{rows}</div>\n")
}
