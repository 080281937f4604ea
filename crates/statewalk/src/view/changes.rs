//! Which changed lines a campaign has reached, in plain lines.

use statewalk_campaign::Changes;
use statewalk_model::text::printable_line;

/// `changes.json` has them all.
const MOST_LISTED: usize = 40;

pub fn changes(changes: &Changes) -> String {
    let mut lines = vec![format!("\nreached {}", changes.tally())];
    // What was missed is what the reader can act on.
    let mut listed: Vec<_> = changes.changes.iter().collect();
    listed.sort_by_key(|it| it.reached);
    lines.extend(listed.iter().take(MOST_LISTED).map(|it| match it.reached {
        true => printable_line(format!("    reached      {}", it.place())),
        false => printable_line(format!("    not reached  {}: {}", it.place(), it.obstacle())),
    }));
    if listed.len() > MOST_LISTED {
        lines.push(format!("    and {} more, in {}", listed.len() - MOST_LISTED, Changes::FILE));
    }
    lines.join("\n")
}
