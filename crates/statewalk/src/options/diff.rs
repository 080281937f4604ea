//! The lines that differ from a revision, as git tells them.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use statewalk_model::text::quoted;
use statewalk_symbols::FocusedFile;

/// The user's configuration must not change the form of the output.
#[rustfmt::skip]
const DIFF: [&str; 11] = [
    "-c", "core.quotePath=false", "diff", "--unified=0", "--inter-hunk-context=0", "--find-renames",
    "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--ignore-space-change",
];
/// The lengths of a string in a changed line that is worth sending.
const TOKEN_LENGTHS: std::ops::RangeInclusive<usize> = 2..=32;
const MOST_TOKENS: usize = 200;

/// What a working tree has changed.
#[derive(Default)]
pub struct Diff {
    pub files: Vec<FocusedFile>,
    /// The strings in the lines of source that it has added.
    pub tokens: Vec<Vec<u8>>,
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = match Command::new("git").args(arguments).current_dir(folder).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("git is not installed; install it, or name the code with --focus")
        }
        output => output.context("cannot run git")?,
    };
    match String::from_utf8_lossy(&output.stderr).lines().next() {
        _ if output.status.success() => Ok(output.stdout),
        Some(why) => bail!("git says: {why}"),
        None => bail!("it has no commit in common with HEAD"),
    }
}

impl Diff {
    /// From where the current branch has left `revision`, to the files as they are now.
    pub fn since(revision: &str) -> Result<Self> {
        let option = format!("--diff {}", quoted(revision));
        let root = git(".".as_ref(), &["rev-parse", "--show-toplevel"])
            .with_context(|| format!("{option} must be run in a git repository"))?;
        let root = Path::new(OsStr::from_bytes(root.trim_ascii_end())).canonicalize()?;
        let base = git(&root, &["merge-base", "--end-of-options", revision, "HEAD"]).with_context(|| {
            format!("{option} needs that revision and its history; check its name, and in a shallow clone run `git fetch --unshallow`")
        })?;
        let base = String::from_utf8_lossy(base.trim_ascii());
        let mut diff = Self::parse(
            &git(&root, &[&DIFF[..], &[&base, "--"]].concat()).context(option.clone())?,
        );
        let new =
            git(&root, &["ls-files", "--others", "--exclude-standard", "-z"]).context(option)?;
        let new = new.split(|&byte| byte == 0).map(|name| PathBuf::from(OsStr::from_bytes(name)));
        let whole = |name| FocusedFile { name, root: None, lines: vec![1..=u32::MAX] };
        // A campaign's folder is thousands of new files with no ending.
        diff.files.extend(new.filter(|name| name.extension().is_some()).map(whole));
        // A name that is not UTF-8 is in no debug information that can be read.
        diff.files.retain(|file| file.name.to_str().is_some() && !file.lines.is_empty());
        diff.files.iter_mut().for_each(|file| file.root = Some(root.clone()));
        Ok(diff)
    }

    fn parse(text: &[u8]) -> Self {
        let (mut diff, mut is_in_header) = (Self::default(), false);
        for line in text.split(|&byte| byte == b'\n') {
            if line.starts_with(b"diff --git ") {
                is_in_header = true;
            } else if let Some(name) = line.strip_prefix(b"+++ ").filter(|_| is_in_header) {
                diff.files.push(FocusedFile {
                    name: unquoted(name),
                    root: None,
                    lines: Vec::new(),
                });
            } else if let Some(header) = line.strip_prefix(b"@@ ") {
                is_in_header = false;
                let file = diff.files.last_mut().filter(|file| file.name != Path::new("/dev/null"));
                file.into_iter().for_each(|file| file.lines.extend(new_lines(header)));
            } else if let Some(added) = line.strip_prefix(b"+") {
                let is_source = diff.files.last().is_some_and(|file| is_source(&file.name));
                let strings = added.split(|&byte| byte == b'"').skip(1).step_by(2);
                let is_word = |it: &&[u8]| TOKEN_LENGTHS.contains(&it.len()) && !it.contains(&b'%');
                diff.tokens.extend(strings.filter(|it| is_source && is_word(it)).map(Vec::from));
            }
        }
        diff.tokens.sort();
        diff.tokens.dedup();
        diff.tokens.truncate(MOST_TOKENS);
        diff
    }
}

fn is_source(name: &Path) -> bool {
    let endings = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "rs", "go"];
    name.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known))
}

/// The lines of a hunk whose header goes on as `-3,2 +3,4 @@`. Where it only removes some, they are
/// those on either side.
fn new_lines(header: &[u8]) -> Option<std::ops::RangeInclusive<u32>> {
    let new = str::from_utf8(header.split(|&byte| byte == b' ').nth(1)?).ok()?.strip_prefix('+')?;
    let (start, count) = new.split_once(',').unwrap_or((new, "1"));
    let (start, count): (u32, u32) = (start.parse().ok()?, count.parse().ok()?);
    Some(start..=start.saturating_add(count.checked_sub(1).unwrap_or(1)))
}

/// git ends a name that has a blank with a tab, and quotes one that has a quote or a backslash.
fn unquoted(name: &[u8]) -> PathBuf {
    let name = String::from_utf8_lossy(name.strip_suffix(b"\t").unwrap_or(name));
    serde_json::from_str::<String>(&name).unwrap_or_else(|_| name.into()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_give_their_new_lines_whatever_those_hold() {
        let text = "diff --git a b.c a b.c\n--- a b.c\t\n+++ a b.c\t\n@@ -3 +3,2 @@ f(\"x\")\n-old\n\
            +++ \"NEW\", \"%d\"\n+@@ -1 +90 @@\n@@ -9,2 +9,0 @@\n-a\n-b\n\
            diff --git gone.c gone.c\n--- gone.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\
            diff --git q q\n--- /dev/null\n+++ \"q\\\"r.c\"\n@@ -0,0 +1 @@\n+y\n";
        let diff = Diff::parse(text.as_bytes());
        let files: Vec<_> =
            diff.files.iter().map(|it| (it.name.to_str().unwrap(), &it.lines[..])).collect();
        assert_eq!(
            files,
            [("a b.c", &[3..=4, 9..=10][..]), ("/dev/null", &[]), ("q\"r.c", &[1..=1])]
        );
        assert_eq!(diff.tokens, [b"NEW"]);
    }
}
