//! The code that a user wants a campaign to be about.

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Functions, and lines of files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Focus {
    /// Their names.
    pub functions: Vec<String>,
    /// The files.
    pub files: Vec<FocusedFile>,
}

/// Some lines of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FocusedFile {
    /// Its path from `root`, or the end of its path.
    pub name: PathBuf,
    /// The repository that it is in, with no links in its path.
    pub root: Option<PathBuf>,
    /// The lines.
    pub lines: Vec<RangeInclusive<u32>>,
}

impl FocusedFile {
    /// Whether it is the file that debug information calls `path`. That may be of another checkout,
    /// or count from a folder that is not known.
    pub fn is(&self, path: &Path) -> bool {
        if path.file_name() != self.name.file_name() {
            return false;
        }
        let real = path.is_absolute().then(|| path.canonicalize().ok()).flatten();
        let own = real.as_deref().zip(self.root.as_deref());
        if let Some(name) = own.and_then(|(real, root)| real.strip_prefix(root).ok()) {
            return name == self.name;
        }
        let path = real.as_deref().unwrap_or(path);
        let names = path.components().rev().take_while(|it| matches!(it, Component::Normal(_)));
        let ending: PathBuf = names.collect::<Vec<_>>().into_iter().rev().collect();
        let is_whole =
            path.is_absolute() && !path.components().any(|it| it == Component::ParentDir);
        path.ends_with(&self.name) || !is_whole && self.name.ends_with(ending)
    }

    /// Whether `line` is one of them.
    pub fn has(&self, line: u32) -> bool {
        self.lines.iter().any(|lines| lines.contains(&line))
    }
}

impl Focus {
    /// Whether it names no code.
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.files.is_empty()
    }

    /// Whether `name` stands for `function`, whose namespace and parameters it may leave out.
    pub fn names(name: &str, function: &str) -> bool {
        let bare = function.split_once('(').map_or(function, |it| it.0);
        let before = [function, bare].into_iter().filter_map(|it| it.strip_suffix(name));
        before.into_iter().any(|before| before.is_empty() || before.ends_with("::"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_in_any_checkout() {
        let file = FocusedFile { name: "src/ftp/auth.c".into(), root: None, lines: Vec::new() };
        for (path, expected) in [
            ("/ci/job-7/src/ftp/auth.c", true),
            ("/ci/build/../src/ftp/auth.c", true),
            ("./auth.c", true),
            ("../ftp/auth.c", true),
            ("/ci/job-7/tests/auth.c", false),
            ("http/auth.c", false),
        ] {
            assert_eq!(file.is(path.as_ref()), expected, "{path}");
        }
    }

    #[test]
    fn a_function_needs_no_namespace_and_no_parameters() {
        assert!(Focus::names("read", "ns::Parser::read(int)") && Focus::names("read", "read"));
        assert!(!Focus::names("read", "thread") && !Focus::names("Parser", "Parser::read()"));
    }
}
