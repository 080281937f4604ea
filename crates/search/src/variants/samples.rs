//! The settings in sample files, where most of them are commented out.

use rustc_hash::FxHashMap;

use super::blocks::{self, Block};
use super::statement::{Statement, extent};
use super::vocabulary::{ascii, parts};

const MOST_PER_NAME: usize = 6;
const MOST_BLOCKS: usize = 600;
const MOST_LINES: usize = 24;
/// A longer value with no quotes is a sentence.
const MOST_WORDS: usize = 5;
/// A larger file is not copied into a variant.
const LARGEST_COPY: usize = 8 << 10;
/// Only a file whose name has one of these is copied, as any other may hold passwords.
const SAMPLE_MARKS: [&str; 4] = ["example", "sample", "dist", "template"];

/// A file from the target's source tree.
pub struct SampleFile {
    /// Its name, with no folder.
    pub name: String,
    /// What it holds.
    pub contents: Vec<u8>,
}

impl SampleFile {
    /// Whether a file with this name says that it is a sample.
    pub fn is_marked(name: &str) -> bool {
        parts(&name.to_ascii_lowercase()).any(|part| SAMPLE_MARKS.contains(&part))
    }
}

#[derive(Default)]
pub struct Samples {
    /// Each once, in the order of the files.
    pub names: Vec<String>,
    /// For each name, what has stood between it and a value, and that value.
    values: FxHashMap<String, Vec<(String, String)>>,
    /// The name that first came after each.
    next: FxHashMap<String, String>,
    files: Vec<SampleFile>,
    pub blocks: Vec<Block>,
}

impl Samples {
    pub fn add(&mut self, file: SampleFile) {
        let text = ascii(&file.contents);
        let lines: Vec<_> = text.lines().map(uncommented).collect();
        let mut previous: Option<&str> = None;
        for (index, &(line, is_spaced)) in lines.iter().enumerate() {
            let Some(statement) = Statement::of(line) else { continue };
            let mut value = statement.value.to_owned();
            if statement.open > 0 && !value.ends_with('{') {
                let rest = lines[index + 1..].iter().take(MOST_LINES).map(|(line, _)| line.trim());
                let first = &line[statement.value_start()..];
                value = rest.fold(first.into(), |all, line| match extent(&all).1 {
                    0 => all,
                    _ => format!("{} {line}", all.trim_end()),
                });
                value.truncate(extent(&value).0);
            }
            let is_plain = !value.contains('"');
            let is_prose =
                is_plain && value.split(' ').count() > MOST_WORDS || value.ends_with('.');
            if is_spaced && (is_prose || !statement.between.contains('=') && previous.is_none()) {
                continue;
            }
            let name = statement.name;
            if !self.values.contains_key(name) {
                self.names.push(name.into());
            }
            if !is_spaced && let Some(previous) = previous.replace(name) {
                self.next.entry(previous.into()).or_insert(name.into());
            }
            self.values.entry(name.into()).or_default();
            let is_placeholder = is_plain && value.contains(['<', '[']);
            let is_usable = !is_prose && !is_placeholder && extent(&value).1 == 0;
            if is_usable && !value.is_empty() {
                self.add_value(name, statement.between, &value);
            }
        }
        self.blocks.extend(blocks::of(&lines).into_iter().take(MOST_BLOCKS - self.blocks.len()));
        if SampleFile::is_marked(&file.name) && file.contents.len() <= LARGEST_COPY {
            self.files.push(file);
        }
    }

    pub fn add_value(&mut self, name: &str, between: &str, value: &str) {
        let (known, new) =
            (self.values.entry(name.into()).or_default(), (between.into(), value.into()));
        // A list of modules has as many lines as there are modules.
        if !known.contains(&new) && (between.contains('+') || known.len() < MOST_PER_NAME) {
            known.push(new);
        }
    }

    pub fn values(&self, name: &str) -> &[(String, String)] {
        self.values.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn next(&self, name: &str) -> Option<&String> {
        self.next.get(name)
    }

    /// The contents of `aclfile.example` for `acl_file`.
    pub fn file_for(&self, name: &str) -> Option<&[u8]> {
        let letters = |text: &str| parts(&text.to_ascii_lowercase()).collect::<String>();
        let wanted = letters(name);
        let file = self.files.iter().find(|file| letters(&file.name).starts_with(&wanted))?;
        Some(&file.contents)
    }
}

/// `line` without the marks of a comment, and whether a blank followed those, as it does in prose.
fn uncommented(line: &str) -> (&str, bool) {
    let bare = line.trim_start();
    match bare.trim_start_matches(['#', ';', '/']) {
        rest if rest.len() == bare.len() => (line, false),
        rest => (rest, rest.starts_with(char::is_whitespace)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commented_settings_are_read_and_prose_is_not() {
        let text = "# limit is what keeps the queue from growing.\n#limit 5\n#peer <host>\n#map = (\n#  \"a\" => 1\n#)\n";
        let mut samples = Samples::default();
        samples.add(SampleFile { name: "a.conf".into(), contents: text.into() });
        let values = |name| samples.values(name).iter().map(|it| &*it.1).collect::<Vec<_>>();
        assert_eq!(
            [values("limit"), values("peer"), values("map")],
            [&["5"][..], &[], &["( \"a\" => 1 )"]]
        );
        assert_eq!(samples.next("limit").unwrap(), "peer");
    }
}
