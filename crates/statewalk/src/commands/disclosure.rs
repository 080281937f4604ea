//! Shows all that a record makes statewalk run and read, as the record may be someone else's.

use std::ffi::OsString;

use statewalk_campaign::{Exposure, RecordedTarget, Secrets, Whereabouts};
use statewalk_model::text::quoted;
use statewalk_model::{Step, Target, Variant};

use crate::output;

/// `target` has its peer and placed files from `record`, and if `is_whole`, everything else too.
pub(super) fn disclose(record: &RecordedTarget, target: &Target, is_whole: bool) {
    // The user's own passwords stay out of a log. Someone else's command is shown whole.
    let secrets = if record.is_at_home() { Secrets::of(target) } else { Secrets::default() };
    let word =
        |word: &OsString| quoted(secrets.hide_text(&word.to_string_lossy(), Exposure::Command));
    let words = |words: &[OsString]| words.iter().map(word).collect::<Vec<_>>().join(" ");
    let mut lines = Vec::new();
    if is_whole {
        lines.push(format!(
            "target: {} (in {})",
            words(&target.command),
            quoted(&target.directory)
        ));
        match record.whereabouts() {
            Whereabouts::Unmoved => {}
            Whereabouts::MovedFrom(old) => {
                lines.push(format!("  it has moved here from {}, whose files are not used", quoted(old)));
            }
            Whereabouts::Apart => lines.push(
                "  that is the recorded folder, as the new place has no such program; add `-- TARGET` for another".into(),
            ),
        }
        let withheld: Vec<_> = record.withheld_names().collect();
        lines.extend(target.environment.iter().map(
            |(name, value)| match withheld.contains(name) {
                true => format!("  variable: {}, with its value from this shell", quoted(name)),
                false => format!("  variable: {}={}", quoted(name), quoted(value)),
            },
        ));
    }
    lines.extend(target.peer.iter().map(|peer| format!("  peer: {}", words(peer))));
    for file in &target.files {
        lines.push(format!("  file: {} is {}", quoted(&file.path), quoted(&file.source)));
    }
    if !is_whole && !lines.is_empty() {
        lines.insert(0, "recorded with it:".into());
    }
    if !lines.is_empty() {
        // A line break in a value must not pass for a line of this list.
        let lines: Vec<_> = lines.iter().map(|line| line.replace('\n', "\\n")).collect();
        output::note_once(&lines.join("\n"));
    }
}

/// A variant changes the command and the files, and so is shown like them.
pub(super) fn disclose_variant(steps: &[Step]) {
    if let Some(variant) = Variant::of(steps) {
        output::note_once(&format!("started with: {variant}"));
    }
}
