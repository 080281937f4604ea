//! The branches that keep the search from the most code.

use std::path::Path;

use statewalk_campaign::Blocker;

use crate::html::{hint, line, table};

const LISTED: usize = 10;

pub fn list(blockers: Option<&[Blocker]>) -> String {
    let row = |it: &Blocker| {
        let file = Path::new(&it.file).file_name().unwrap_or_default().to_string_lossy();
        let place = line(&format!("{} {file}:{}", it.function, it.line));
        [
            it.lines_behind.to_string(),
            line(&it.obstacle()),
            place,
            format!("<code>{}</code>", line(&it.condition)),
        ]
    };
    match blockers {
        None => hint(
            "Run <code>statewalk coverage</code> on this campaign, and then write the report again.",
        ),
        Some([]) => hint(
            "<code>statewalk coverage</code> found none. It needs debug information and C or C++ sources.",
        ),
        Some(all) => {
            hint(
                "The branches that always went one way when <code>statewalk coverage</code> last played the corpus.",
            ) + &table(
                "blockers",
                ["Lines behind", "Waits on", "Place", "Condition"],
                all.iter().take(LISTED).map(row),
            )
        }
    }
}
