//! Experiments with what surrounds the target: its variables and its files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use statewalk_campaign::{Campaign, NeededFile, RecordedTarget, Secrets, filler};
use statewalk_model::Target;
use statewalk_runner::FileWatch;

use super::Session;

pub type Variable = (OsString, OsString);

/// What libc reads for itself. It differs from host to host, and is no part of the target's setup.
#[rustfmt::skip]
const SYSTEM_FILES: [&str; 21] = [
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/locale", "/usr/share/zoneinfo",
    "/etc/gai.conf", "/etc/group", "/etc/host.conf", "/etc/hosts", "/etc/ld.so.cache",
    "/etc/locale.alias", "/etc/localtime", "/etc/machine-id", "/etc/nsswitch.conf", "/etc/passwd",
    "/etc/protocols", "/etc/resolv.conf", "/etc/services", "/etc/shadow", "/etc/ssl/certs",
];

/// What the target has used of the host's files, besides those of the system.
pub struct UsedFiles {
    pub read: Vec<ReadFile>,
    /// The others that it found, as they are recorded.
    pub found: Vec<String>,
}

/// A file that the target has read, and where the host has it.
pub struct ReadFile {
    pub path: PathBuf,
    pub file: NeededFile,
}

fn is_system_file(path: &Path) -> bool {
    SYSTEM_FILES.iter().chain(&["/dev", "/proc", "/sys"]).any(|system| path.starts_with(system))
}

impl Session {
    /// Does `experiment`, in which fresh starts are of `target`.
    pub fn as_target<T>(&mut self, target: Target, experiment: impl FnOnce(&mut Self) -> T) -> T {
        let usual = self.runner.enter(target.clone());
        let secrets = std::mem::replace(&mut self.secrets, Rc::new(Secrets::of(&target)));
        let target = std::mem::replace(&mut self.target, target);
        let result = experiment(self);
        (self.target, self.secrets) = (target, secrets);
        self.runner.leave(usual);
        result
    }

    /// Does `experiment` with the `hidden` files missing, and tells which others were used.
    pub fn watching_files<T>(
        &mut self,
        hidden: Vec<PathBuf>,
        experiment: impl FnOnce(&mut Self) -> T,
    ) -> (T, UsedFiles) {
        self.runner.watch_files(FileWatch::hiding(move |path| hidden.iter().any(|it| it == path)));
        let result = experiment(self);
        let (directory, mut files) = (&self.target.directory, Vec::new());
        let mut found = self.runner.end_file_watch(|path, contents| {
            if !is_system_file(path) {
                let file = NeededFile::new(path, contents, directory);
                files.push(ReadFile { path: path.into(), file });
            }
        });
        // The way to its own folder changes with a move, and a campaign's folder with every run.
        found.retain(|path| {
            !is_system_file(path) && !directory.starts_with(path) && !Campaign::is_at(path)
        });
        let found = found.iter().map(|path| NeededFile::name(path, directory)).collect();
        (result, UsedFiles { read: files, found })
    }

    /// The fewest variables, besides those that are `known` to be needed, with which the target
    /// still `behaves`. Each has filler for its value where that serves too.
    pub fn needed_variables(
        &mut self,
        known: &[Variable],
        mut behaves: impl FnMut(&mut Self) -> bool,
    ) -> Vec<Variable> {
        let mut serves = |session: &mut Self, variables: &[Variable]| {
            let mut target = session.target.clone();
            target.environment = [known, variables].concat();
            session.as_target(target, |session| behaves(session) && session.runner.has_usual_role())
        };
        let mut others = self.target.environment.clone();
        others.retain(|(name, _)| known.iter().all(|(other, _)| other != name));
        let mut needed = fewest(others, |variables| serves(self, variables));
        for index in 0..needed.len() {
            let mut masked = needed.clone();
            masked[index].1 = filler(masked[index].1.len());
            if serves(self, &masked) {
                needed = masked;
            }
        }
        needed
    }

    /// The target as it is stored, with these of its variables.
    pub fn record_with(&self, variables: &[Variable]) -> RecordedTarget {
        let mut record = RecordedTarget::new(&self.target);
        variables.iter().for_each(|(name, value)| record.require_variable(name, value));
        record
    }
}

/// A part of `items` that `serves`, as all of them do, and from which no item can go.
pub fn fewest<T: Clone>(mut items: Vec<T>, mut serves: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut size = items.len();
    while !items.is_empty() {
        let mut start = 0;
        while start < items.len() {
            let rest = [&items[..start], &items[items.len().min(start + size)..]].concat();
            if serves(&rest) {
                items = rest;
            } else {
                start += size;
            }
        }
        if size == 1 {
            break;
        }
        size = size.div_ceil(2).min(items.len().div_ceil(2)).max(1);
    }
    items
}

#[cfg(test)]
mod tests {
    use super::fewest;

    #[test]
    fn only_what_is_needed_is_left() {
        for needed in [&[][..], &[0], &[59], &[3, 4, 41]] {
            let mut trials = 0;
            let serves = |items: &[u8]| {
                trials += 1;
                needed.iter().all(|item| items.contains(item))
            };
            assert_eq!(fewest((0..60).collect(), serves), needed);
            assert!(trials <= 1 + 13 * needed.len(), "{trials} for {needed:?}");
        }
    }
}
