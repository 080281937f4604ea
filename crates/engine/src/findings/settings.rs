//! Tells a reader how to configure the target as a variant does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use statewalk_model::text::{printable, printable_line, quoted};
use statewalk_model::{ServedFile, Setting, Splice, Step, Target, Variant};

/// The lines that say which settings `steps` begin with. There are none without a variant.
pub fn describe(steps: &[Step], target: &Target) -> String {
    let Some(variant) = Variant::of(steps) else { return String::new() };
    let (mut text, mut last) = (String::from("Needs these settings:\n"), String::new());
    for setting in &variant.settings {
        let (what, lines) = instruction(setting, target);
        if std::mem::replace(&mut last, what.clone()) != what {
            text +=
                &format!("  {}{}\n", printable_line(what), if lines.is_empty() { "" } else { ":" });
        }
        printable(&lines).lines().for_each(|line| text += &format!("    {line}\n"));
    }
    text
}

/// `report`, with those lines after its first.
pub fn leading(report: &str, steps: &[Step], target: &Target) -> String {
    let (first, rest) = report.split_at(report.find('\n').map_or(0, |end| end + 1));
    format!("{first}{}{rest}", describe(steps, target))
}

fn word(bytes: &[u8]) -> String {
    quoted(OsStr::from_bytes(bytes))
}

/// What to do, and the text to paste.
fn instruction(setting: &Setting, target: &Target) -> (String, Vec<u8>) {
    let words =
        |all: &[Vec<u8>]| all.iter().map(|it| word(it)).collect::<Vec<_>>().join(" ").into();
    match setting {
        Setting::Add { path, text } => (format!("at the end of {}", word(path)), text.clone()),
        Setting::Edit { path, splice } => edit(path, splice, target),
        Setting::Arguments(all) => ("after the other arguments".into(), words(all)),
        Setting::Command(all) if all.is_empty() => ("no arguments".into(), Vec::new()),
        Setting::Command(all) => ("in place of all arguments".into(), words(all)),
        Setting::Variable { name, value } => {
            ("in the environment".into(), format!("{}={}", word(name), word(value)).into())
        }
        Setting::Create(ServedFile { path, contents }) => match contents.as_deref() {
            None => (format!("a folder {}", word(path)), Vec::new()),
            Some([]) => (format!("an empty file {}", word(path)), Vec::new()),
            Some(contents) => (format!("a file {} with", word(path)), contents.into()),
        },
    }
}

fn edit(path: &[u8], Splice { range, bytes }: &Splice, target: &Target) -> (String, Vec<u8>) {
    let seen = target.directory.join(OsStr::from_bytes(path));
    let placed = target.placement(&seen);
    let host = placed.map_or(&seen, |file| &file.source);
    let contents = host.is_file().then(|| std::fs::read(host).ok()).flatten().unwrap_or_default();
    let before = contents.get(..range.start).unwrap_or(&contents);
    let after = contents.get(range.end..).unwrap_or_default();
    let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
    let place = format!("line {line} of {}", word(path));
    let start = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let end = after.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    // A report is made to be sent to others, so it has no word of the user's file but a name.
    let is_apart =
        |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"_.-".contains(byte);
    let words = |text: &[u8]| text.split(is_apart).filter(|word| !word.is_empty()).count();
    let is_value = !range.is_empty() && words(start) <= 1 && words(end) == 0;
    if start.is_empty() && range.is_empty() && bytes.ends_with(b"\n") {
        (format!("before {place}"), bytes.trim_ascii_end().into())
    } else if start.is_empty() && bytes.is_empty() {
        (format!("without {place}"), Vec::new())
    } else if is_value {
        (format!("in place of {place}"), [start, bytes, end].concat())
    } else if range.is_empty() {
        (format!("in {place}, after column {}", start.len()), bytes.clone())
    } else {
        (
            format!(
                "in {place}, in place of columns {} to {}",
                start.len() + 1,
                start.len() + range.len()
            ),
            bytes.clone(),
        )
    }
}
