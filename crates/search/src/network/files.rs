//! Makes the files that messages ask for.
//!
//! A message seldom names a file that exists, so the code that serves one would be reached only by
//! luck. A conversation in which a lookup fails is played again with a file there, and with a folder.

use rustc_hash::FxHashSet;
use statewalk_conversation::{ServedFile, Step};
use statewalk_model::Run;

use crate::feedback::{hits, signature};
use crate::tuning::MAX_STEPS;

/// Two lines, since servers convert line ends and resume at offsets.
const CONTENTS: &[u8] = b"first line\nsecond line\n";
/// Of the paths that one step misses, so many are tried.
const MOST_PATHS: usize = 2;
/// A target may look for ever more files once some exist.
const MOST_FILES: usize = 4;

#[derive(Default)]
pub struct Files {
    /// The steps that have been followed up, by their edges.
    followed: FxHashSet<u64>,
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
        let mut made = Vec::new();
        let created = || prefix.iter().chain(steps).filter(|it| matches!(it, Step::Create(_)));
        for (index, record) in run.steps.iter().enumerate().take(steps.len()) {
            if record.missing.is_empty()
                || prefix.len() + index < fixed
                || prefix.len() + steps.len() >= MAX_STEPS
                || created().count() >= MOST_FILES
                || !self.followed.insert(signature(hits(run, record)))
            {
                continue;
            }
            let (before, rest) = steps.split_at(index);
            for path in record.missing.iter().take(MOST_PATHS) {
                for contents in [Some(CONTENTS.into()), None] {
                    let create =
                        Step::Create(Box::new(ServedFile { path: path.clone(), contents }));
                    made.push([prefix, before, &[create], rest].concat());
                }
            }
        }
        made
    }
}
