//! Small pieces of markup. Text that is not ours enters a page only through the first three.

use statewalk_model::text::{printable, printable_line};

/// Text for one line, fit for an element or a quoted attribute.
pub fn line(text: &str) -> String {
    escape(&printable_line(text))
}

/// Text that keeps its lines.
pub fn block(text: &str) -> String {
    escape(&printable(text.as_bytes()))
}

/// For text that is printable already.
pub fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

/// A sentence that explains what is near it, or why there is nothing.
pub fn hint(markup: &str) -> String {
    format!("<p class=hint>{markup}</p>\n")
}

/// A part that opens on a click.
pub fn fold(summary: &str, body: &str, open: bool) -> String {
    let open = if open { " open" } else { "" };
    format!("<details{open}><summary>{summary}</summary>{body}</details>\n")
}

/// A table of cells that are markup already.
pub fn table<const N: usize>(
    class: &str,
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let head = head.map(|name| format!("<th>{name}</th>")).concat();
    let row = |row: [String; N]| format!("<tr><td>{}</td></tr>\n", row.join("</td><td>"));
    let rows: String = rows.into_iter().map(row).collect();
    format!(
        "<div class=scroll><table class={class}><thead><tr>{head}</tr></thead>\n\
         <tbody>{rows}</tbody></table></div>\n"
    )
}

/// The name of a state.
pub fn chip(name: &str) -> String {
    format!("<code class=chip>{}</code> ", line(name))
}
