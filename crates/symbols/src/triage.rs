//! From a failed run to its cause.

use std::fmt::Write;
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use statewalk_machine::{HostFile, PostMortem};
use statewalk_model::Failure;
use statewalk_model::text::printable;

use crate::frame::Frame;
use crate::keys::Stacks;
use crate::symbols::{Site, Symbols};
use crate::{Cause, kind, sanitizer_log, unwind, violation};

/// How many stacks are remembered. A smashed stack is different every time.
const CACHE_CAPACITY: usize = 1 << 16;
/// How many frames of an unwound stack a report shows.
pub(crate) const SHOWN_FRAMES: usize = 64;

/// What a failed run left behind.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// How it failed.
    pub failure: Failure,
    /// What a sanitizer wrote, without symbols, or a check's evidence.
    pub report: Vec<u8>,
    /// The thread that failed. It is needed only if the report has no stack.
    pub post_mortem: Option<PostMortem>,
}

impl Evidence {
    /// `post_mortem` is asked only if `report` has no stack.
    pub fn new(
        failure: Failure,
        report: Vec<u8>,
        post_mortem: impl FnOnce() -> Option<PostMortem>,
    ) -> Self {
        let mut evidence = Self { failure, report, post_mortem: None };
        if sanitizer_log::first_stack(evidence.log()).next().is_none() {
            evidence.post_mortem = post_mortem();
        }
        evidence
    }

    /// What a sanitizer wrote. A check's evidence quotes the target, and is never read as that.
    fn log(&self) -> &[u8] {
        if matches!(self.failure, Failure::Violation { .. }) { &[] } else { &self.report }
    }
}

/// Names the causes of failures. Debug information is read when it is first needed, and a stack
/// that was seen before is recognized by its addresses alone.
pub struct Triage {
    pub(crate) symbols: Symbols,
    known: FxHashMap<u64, Rc<Cause>>,
    /// Of the modules, by their indices in `symbols`.
    pub(crate) digests: FxHashMap<usize, String>,
}

impl Triage {
    /// For a target that runs in `directory`, against which its relative paths are resolved.
    pub fn new(directory: &Path) -> Self {
        let (known, digests) = Default::default();
        Self { symbols: Symbols::new(directory), known, digests }
    }

    /// Takes symbols from these very files, which the target has loaded, whatever has their names now.
    pub fn follow<'a>(&mut self, files: impl Iterator<Item = &'a HostFile>) {
        let known = &mut self.symbols.lasting_paths;
        for file in files {
            if !known.contains_key(file.path()) {
                known.insert(file.path().into(), file.lasting_path());
            }
        }
    }

    /// The cause, if a failure with the same kind and stack was given to [`Self::cause`] before.
    pub fn recall(&mut self, evidence: &Evidence) -> Option<Rc<Cause>> {
        let stack = [self.stack(evidence), self.freeing_stack(evidence)].concat();
        self.known.get(&fingerprint(evidence, &stack)).cloned()
    }

    /// The cause of a failure. For a hang, `moments` holds the thread as it was at other times
    /// in the same loop: the function that loops is the deepest that all of them are in.
    pub fn cause(&mut self, evidence: &Evidence, moments: &[PostMortem]) -> Rc<Cause> {
        let qualified = |mut cause: Cause| {
            cause.set_apart(&evidence.distinction());
            Rc::new(Cause { is_lead: evidence.is_lead(), ..cause })
        };
        if let Some(trace) = evidence.trace() {
            return qualified(violation::cause_of(&trace, &self.symbols.directory));
        }
        let kind = kind::kind(evidence);
        let mut stacks = vec![[self.stack(evidence), self.freeing_stack(evidence)].concat()];
        stacks.extend(moments.iter().map(|moment| unwind::stack(&mut self.symbols, moment)));
        let fingerprints: Vec<u64> =
            stacks.iter().map(|stack| fingerprint(evidence, stack)).collect();
        let known = fingerprints.iter().find_map(|print| self.known.get(print)).cloned();
        let cause = known.unwrap_or_else(|| {
            let logged_at = sanitizer_log::source_location(evidence.log());
            qualified(self.stacks(evidence, &stacks[1..]).cause(&self.symbols, &kind, logged_at))
        });
        if self.known.len() >= CACHE_CAPACITY {
            self.known.clear();
        }
        // With no stack, two failures of one kind have one fingerprint but may differ in text.
        for (print, _) in fingerprints.into_iter().zip(&stacks).filter(|(_, s)| !s.is_empty()) {
            self.known.entry(print).or_insert_with(|| cause.clone());
        }
        cause
    }

    /// The report for a person to read, with every stack symbolized.
    pub fn report(&mut self, evidence: &Evidence, cause: &Cause) -> String {
        let mut text = format!("{cause}\n\n");
        if let Some(trace) = evidence.trace() {
            return text + &violation::report_of(&trace, evidence);
        } else if let Failure::Violation { .. } = evidence.failure {
            text += &(printable(&evidence.report) + "\n");
        } else if let Some(sentence) = kind::explanation(evidence.failure) {
            let _ = writeln!(text, "{sentence}");
        }
        let mut number = 0;
        for line in evidence.log().split_inclusive(|&byte| byte == b'\n') {
            let Some(frame) = sanitizer_log::frame(line) else {
                text += &printable(line);
                continue;
            };
            if frame.number == 0 {
                number = 0;
            }
            let site = self.symbols.site(frame.module, frame.offset);
            for frame in self.symbols.frames(site) {
                let _ = writeln!(text, "    #{number} {frame}");
                number += 1;
            }
        }
        if sanitizer_log::first_stack(evidence.log()).next().is_none() {
            let stack = self.stack(evidence);
            let frames = self.frames(&stack);
            for (number, frame) in frames.iter().enumerate().take(SHOWN_FRAMES) {
                let _ = writeln!(text, "    #{number} {frame}");
            }
            if frames.len() > SHOWN_FRAMES {
                text += "    ...\n";
            }
        }
        if !text.ends_with('\n') {
            text.push('\n');
        }
        text
    }

    pub(crate) fn stack(&mut self, evidence: &Evidence) -> Vec<Site> {
        let logged: Vec<Site> = sanitizer_log::first_stack(evidence.log())
            .map(|frame| self.symbols.site(frame.module, frame.offset))
            .collect();
        match &evidence.post_mortem {
            Some(thread) if logged.is_empty() => unwind::stack(&mut self.symbols, thread),
            _ => logged,
        }
    }

    pub(crate) fn freeing_stack(&mut self, evidence: &Evidence) -> Vec<Site> {
        let logged = sanitizer_log::freeing_stack(evidence.log());
        logged.map(|frame| self.symbols.site(frame.module, frame.offset)).collect()
    }

    pub(crate) fn stacks(&mut self, evidence: &Evidence, moments: &[Vec<Site>]) -> Stacks {
        let (failing, freeing) = (self.stack(evidence), self.freeing_stack(evidence));
        let failing = [&failing].into_iter().chain(moments).map(|stack| self.frames(stack));
        Stacks { failing: failing.collect(), freeing: self.frames(&freeing) }
    }

    pub(crate) fn frames(&self, stack: &[Site]) -> Vec<Frame> {
        stack.iter().flat_map(|&site| self.symbols.frames(site)).collect()
    }
}

fn fingerprint(evidence: &Evidence, stack: &[Site]) -> u64 {
    // An address outside every module often comes from the input, and says nothing of the cause.
    let known: Vec<_> = stack.iter().map(|site| site.image.map(|i| (i, site.address))).collect();
    FxBuildHasher.hash_one((kind::kind(evidence), evidence.distinction(), known))
}
