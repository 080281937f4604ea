//! Makes the files that messages ask for.
//!
//! A message seldom names a file that exists, so the code that serves one would be reached only by
//! luck. A conversation in which a lookup fails is played again with a file there, and with a folder.
//!
//! The target's own files must be left alone, and a message may hold the name of one by chance. So
//! the name is first changed in the message, to see whether the lookup follows it.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use statewalk_conversation::{ServedFile, Step};
use statewalk_model::{Missing, Run};

use crate::feedback::{hits, signature};
use crate::tuning::MAX_STEPS;

/// Two lines, since servers convert line ends and resume at offsets.
const CONTENTS: &[u8] = b"first line\nsecond line\n";
/// Of the paths that one step misses, so many are tried.
const MOST_PATHS: usize = 2;
/// A target may look for ever more files once some exist.
const MOST_FILES: usize = 4;

/// A conversation in which a name has been changed, while it waits to be played.
struct Trial {
    /// The name that its last step should miss.
    name: Vec<u8>,
    /// What to play if it does.
    with_files: Vec<Vec<Step>>,
}

#[derive(Default)]
pub struct Files {
    /// The steps that have been followed up, by their edges.
    followed: FxHashSet<u64>,
    /// By the hash of their steps.
    trials: FxHashMap<u64, Trial>,
}

impl Files {
    /// Looks at a `run` of `steps` after `prefix`, of which the first `fixed` steps cannot change.
    pub fn derive(
        &mut self,
        prefix: &[Step],
        fixed: usize,
        steps: &[Step],
        run: &Run,
    ) -> Vec<Vec<Step>> {
        if !self.trials.is_empty()
            && let Some(Trial { name, with_files }) =
                self.trials.remove(&FxBuildHasher.hash_one([prefix, steps].concat()))
        {
            let mut missing = run.steps.last().into_iter().flat_map(|record| &record.missing);
            return if missing.any(|it| it.name == name) { with_files } else { Vec::new() };
        }
        let mut made = Vec::new();
        let created = || prefix.iter().chain(steps).filter(|it| matches!(it, Step::Create(_)));
        for (index, record) in run.steps.iter().enumerate().take(steps.len()) {
            if !record.missing.is_empty()
                && prefix.len() + index >= fixed
                && prefix.len() + steps.len() < MAX_STEPS
                && created().count() < MOST_FILES
                && self.followed.insert(signature(hits(run, record)))
            {
                let (before, rest) = ([prefix, &steps[..index]].concat(), &steps[index..]);
                let missing = record.missing.iter().take(MOST_PATHS);
                made.extend(missing.filter_map(|it| self.plan_trial(&before, rest, it)));
            }
        }
        made
    }

    /// The first of `rest` is the step that missed a path.
    fn plan_trial(
        &mut self,
        before: &[Step],
        rest: &[Step],
        missing: &Missing,
    ) -> Option<Vec<Step>> {
        let (mut step, mut name) = (rest[0].clone(), missing.name.clone());
        let message = step.message_mut()?;
        let at = message.windows(name.len()).rposition(|it| it == name)?;
        // A letter or digit stays one, so that the name passes the same checks.
        let changed = name.iter().position(u8::is_ascii_alphanumeric).unwrap_or(0);
        name[changed] = match name[changed] {
            last @ (b'9' | b'z' | b'Z') => last - 1,
            other if other.is_ascii_alphanumeric() => other + 1,
            _ => b'a',
        };
        message[at + changed] = name[changed];
        let with = |contents| {
            let file = ServedFile { path: missing.path.clone(), contents };
            [before, &[Step::Create(Box::new(file))], rest].concat()
        };
        let steps = [before, &[step]].concat();
        // Two paths with one name, such as "a" and "a/index.html", share a trial.
        let trial = self.trials.entry(FxBuildHasher.hash_one(&steps[..]));
        let with_files = &mut trial.or_insert(Trial { name, with_files: Vec::new() }).with_files;
        let is_new = with_files.is_empty();
        with_files.extend([with(Some(CONTENTS.into())), with(None)]);
        is_new.then_some(steps)
    }
}
