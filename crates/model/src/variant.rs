//! A change to the target's configuration, which is the first step of a conversation.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use crate::text::escape;
use crate::{Edit, ServedFile, Splice, Step, Target};

/// One change. A relative path starts from the folder in which the target is started.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Setting {
    /// Adds `text` on a new line at the end of a file.
    Add { path: Vec<u8>, text: Vec<u8> },
    /// Replaces a part of a file. The range is of the file as the host has it.
    Edit { path: Vec<u8>, splice: Splice },
    /// Adds arguments after the others.
    Arguments(Vec<Vec<u8>>),
    /// Replaces all the arguments after the program.
    Command(Vec<Vec<u8>>),
    /// Sets a variable of the environment.
    Variable { name: Vec<u8>, value: Vec<u8> },
    /// Makes a file or folder exist, for another setting to name.
    Create(ServedFile),
}

/// The settings with which the target is started, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// None gives the target as the user has it.
    pub settings: Vec<Setting>,
}

/// What a start with a variant has shown.
#[derive(Clone, Debug, Default)]
pub struct TrialStart {
    /// Whether the target came to serve its usual socket.
    pub serves: bool,
    /// What it printed.
    pub output: Vec<u8>,
    /// The edges that it took.
    pub edges: Vec<u32>,
    /// The strings that it compared with [`Self::MARKER`].
    pub compared: Vec<Vec<u8>>,
    /// The absolute paths with the marker in them that it looked up in vain.
    pub missing: Vec<Vec<u8>>,
}

impl TrialStart {
    /// A word that no program knows. In place of a name or a value, it shows what is expected there.
    pub const MARKER: &str = "zqxv";
}

impl Setting {
    /// The file that it changes.
    pub fn path(&self) -> Option<&[u8]> {
        match self {
            Self::Add { path, .. } | Self::Edit { path, .. } => Some(path),
            Self::Arguments(_) | Self::Command(_) | Self::Variable { .. } | Self::Create(_) => None,
        }
    }

    /// All of its text, for editing.
    pub fn parts_mut(&mut self) -> Vec<&mut Vec<u8>> {
        match self {
            Self::Add { path, text } => vec![path, text],
            Self::Edit { path, splice } => vec![path, &mut splice.bytes],
            Self::Arguments(words) | Self::Command(words) => words.iter_mut().collect(),
            Self::Variable { name: _, value } => vec![value],
            Self::Create(file) => [&mut file.path].into_iter().chain(&mut file.contents).collect(),
        }
    }
}

impl Variant {
    /// How the paths begin that statewalk makes up for settings to name.
    pub const OWN_PATHS: &str = "/tmp/statewalk-";

    /// Whether `path` is one of those. No target knows it before it has read its settings.
    pub fn is_own_path(path: &[u8]) -> bool {
        path.strip_prefix(Self::OWN_PATHS.as_bytes()).is_some_and(|rest| !rest.contains(&b'/'))
    }

    /// The variant with which `steps` begin.
    pub fn of(steps: &[Step]) -> Option<&Self> {
        if let Some(Step::Variant(variant)) = steps.first() { Some(variant) } else { None }
    }

    /// The step of the variant, if `steps` begin with one, and the others.
    pub fn split(steps: &[Step]) -> (&[Step], &[Step]) {
        steps.split_at(Self::of(steps).is_some().into())
    }

    /// Its step.
    pub fn step(&self) -> Step {
        Step::Variant(Box::new(self.clone()))
    }

    /// `target` with the arguments and the variables of this variant.
    pub fn applied_to(&self, target: &Target) -> Target {
        let text = |bytes: &Vec<u8>| OsString::from(OsStr::from_bytes(bytes));
        let mut target = target.clone();
        for setting in &self.settings {
            match setting {
                Setting::Arguments(words) => target.command.extend(words.iter().map(text)),
                Setting::Command(words) => {
                    target.command.truncate(1);
                    target.command.extend(words.iter().map(text));
                }
                Setting::Variable { name, value } => {
                    target.environment.retain(|(other, _)| other.as_bytes() != name);
                    target.environment.push((text(name), text(value)));
                }
                Setting::Add { .. } | Setting::Edit { .. } | Setting::Create(_) => {}
            }
        }
        target
    }

    /// The files that it changes, each once.
    pub fn changed_files(&self) -> Vec<&[u8]> {
        let mut paths: Vec<_> = self.settings.iter().filter_map(Setting::path).collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// The files and folders that it makes.
    pub fn created_files(&self) -> impl Iterator<Item = &ServedFile> {
        self.settings.iter().filter_map(|setting| match setting {
            Setting::Create(file) => Some(file),
            _ => None,
        })
    }

    /// What the file at `path` holds in this variant, if the host has `original` in it.
    pub fn contents(&self, path: &[u8], original: &[u8]) -> Vec<u8> {
        let (mut splices, mut added) = (Vec::new(), Vec::new());
        for setting in self.settings.iter().filter(|setting| setting.path() == Some(path)) {
            match setting {
                Setting::Edit { splice, .. } => splices.push(splice.clone()),
                Setting::Add { text, .. } => added.push(text),
                _ => {}
            }
        }
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let mut contents = Vec::new();
        Edit::Splices(splices).apply(original, &mut contents);
        let line_end: &[u8] = if original.ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
        for text in added {
            if contents.last().is_some_and(|&last| last != b'\n') {
                contents.extend_from_slice(line_end);
            }
            contents.extend_from_slice(text);
            contents.extend_from_slice(line_end);
        }
        contents
    }
}

/// Its part of a `variant` line.
impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, parts) = match self {
            Self::Add { path, text } => ("add", vec![path, text]),
            Self::Edit { path, splice: Splice { range, bytes } } => {
                return write!(out, "edit \"{}\" {range:?} \"{}\"", escape(path), escape(bytes));
            }
            Self::Arguments(words) => ("arguments", words.iter().collect()),
            Self::Command(words) => ("command", words.iter().collect()),
            Self::Variable { name, value } => ("variable", vec![name, value]),
            Self::Create(file) => return file.fmt(out),
        };
        out.write_str(verb)?;
        parts.iter().try_for_each(|part| write!(out, " \"{}\"", escape(part)))
    }
}

/// The step's line.
impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("variant")?;
        self.settings.iter().try_for_each(|setting| write!(out, " {setting}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_are_of_the_original_and_additions_get_lines_of_their_own() {
        let edit = |range, text: &str| Setting::Edit {
            path: "f".into(),
            splice: Splice { range, bytes: text.into() },
        };
        let add = |path: &str| Setting::Add { path: path.into(), text: "c 3".into() };
        let settings = vec![add("f"), edit(6..7, "22"), edit(0..0, "z\n"), add("other")];
        let variant = Variant { settings };
        assert_eq!(variant.contents(b"f", b"a 1\nb 2"), b"z\na 1\nb 22\nc 3\n");
        assert_eq!(variant.contents(b"other", b"a\r\n"), b"a\r\nc 3\r\n");
    }
}
