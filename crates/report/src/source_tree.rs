//! Finds a source file whose folder the debug information does not tell.
//!
//! A reproducible build replaces the compiler's folder with `.`, so after a recursive `make` all
//! that is known of `src/auth.c` is `auth.c`.

use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The folder may turn out to be a whole home or disk.
const MOST_ENTRIES: usize = 200_000;

/// The root of the git repository that `path` is in.
pub(crate) fn repository_around(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    // In a worktree or a submodule, `.git` is a file.
    path.ancestors().find(|folder| folder.join(".git").exists()).map(Into::into)
}

/// The files below a folder, which are listed only once one is looked for.
pub(crate) struct SourceTree {
    root: PathBuf,
    /// The shallowest first.
    by_name: OnceCell<HashMap<OsString, Vec<PathBuf>>>,
}

impl SourceTree {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), by_name: OnceCell::new() }
    }

    /// The file whose path ends in `relative` and that has `function` at `line`. Of several, it is
    /// the one that names the function closest above the line: a test often has its subject's name.
    pub fn find(&self, relative: &Path, function: &str, line: u32) -> Option<&Path> {
        let ending: PathBuf = relative.components().filter(is_name).collect();
        let same_name = self.by_name.get_or_init(|| self.list()).get(ending.file_name()?)?;
        let files = same_name.iter().filter(|file| file.ends_with(&ending));
        let word = last_word(function)?;
        let near = files.filter_map(|file| Some((distance(file, word, line)?, file.as_path())));
        near.min_by_key(|&(distance, _)| distance).map(|(_, file)| file)
    }

    fn list(&self) -> HashMap<OsString, Vec<PathBuf>> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        let (mut folders, mut left) = (VecDeque::from([self.root.clone()]), MOST_ENTRIES);
        while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let mut entries: Vec<_> = entries.take(left).collect();
            left -= entries.len();
            entries.sort_by_cached_key(fs::DirEntry::file_name);
            for entry in entries {
                match entry.file_type() {
                    _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                    Ok(kind) if kind.is_dir() => folders.push_back(entry.path()),
                    Ok(kind) if kind.is_file() => {
                        by_name.entry(entry.file_name()).or_default().push(entry.path());
                    }
                    _ => {}
                }
            }
        }
        by_name
    }
}

fn is_name(part: &Component) -> bool {
    matches!(part, Component::Normal(_))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `read` for `ns::Parser::read(int)`, and `Parser` for `Parser<char>::read()`.
fn last_word(function: &str) -> Option<&str> {
    words(function.trim_start_matches("(anonymous namespace)").split(['(', '<']).next()?)
        .next_back()
}

/// How many lines above `line` the file last has `word`.
fn distance(file: &Path, word: &str, line: u32) -> Option<usize> {
    let bytes = fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    lines.get(..line as usize)?.iter().rev().position(|line| words(line).any(|it| it == word))
}

/// Whether `file` names `function` at or above `line`, as it does unless it is another file by now.
pub(crate) fn is_above(file: &Path, function: &str, line: u32) -> bool {
    // The name of a closure or a lambda ends in a word of the compiler's.
    let mut names = words(function.split('(').next().unwrap_or(function));
    names.any(|word| distance(file, word, line).is_some())
}
