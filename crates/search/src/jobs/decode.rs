//! Tests whether the target decodes a part of the batch's message, and then works on that part's
//! contents: first with the edits that may pass comparisons, then at random.
//!
//! It reads the logs that other jobs have asked for, so it makes no run until it has a suspect. It
//! then goes before the edits of the message itself, which could take the whole batch.

use rustc_hash::FxHashMap;
use statewalk_conversation::Step;
use statewalk_model::{Comparison, Run};

use super::solve::Solve;
use super::{Context, Job};
use crate::encodings::{
    Decoded, Kind, KnownRegions, Region, Suspect, only_difference, suspects, suspects_from_flip,
};
use crate::mutate::Solver;

/// The most suspects that one batch tests.
const MOST_TESTS: usize = 6;
/// A comparison that has failed so many tests of one encoding, and passed none, gets no more.
const MOST_REFUTATIONS: u8 = 2;
/// While no encoding is known, one in so many batches is searched, beside each point's first.
const SEARCHED_BATCHES: u64 = 8;
/// The random mutants of a region's contents in one batch.
const MUTANTS: usize = 24;
/// Chance of [`Decoded::has_rare_padding`], after a point's first batch.
const RARE_PADDING_CHANCE: usize = 30;

#[derive(Default)]
enum Phase {
    /// Keeps the logs of the jobs before it.
    Watch,
    /// Looks for suspects in them.
    Search,
    /// Takes the next suspect.
    Pick,
    Test(Suspect, Decoded),
    Solve(Decoded, Box<Solve>),
    /// Has so many random mutants left to make.
    Mutate(Decoded, usize),
    #[default]
    Done,
}

#[derive(Default)]
pub struct Decode {
    phase: Phase,
    /// The batch's message, as it was last logged.
    message: Vec<u8>,
    log: Vec<Comparison>,
    /// A stack: the last is tested next.
    suspects: Vec<Suspect>,
    /// The regions that need no test. They come after the suspects, which may show a better form.
    recognized: Vec<Region>,
    known: KnownRegions,
    /// The mutator's own solver is in the middle of its edits, so this takes its place for a while.
    solver: Solver,
    tests: usize,
    batches: u64,
    /// How often each comparison has failed a test of each encoding. `None` once it has passed one.
    refutations: FxHashMap<(u32, Kind), Option<u8>>,
    knows_encoding: bool,
}

impl Decode {
    /// Whether the next run must log its comparisons.
    pub fn needs_log(&self) -> bool {
        match &self.phase {
            Phase::Test(..) => true,
            Phase::Solve(_, solve) => solve.needs_log(),
            Phase::Watch | Phase::Search | Phase::Pick | Phase::Mutate(..) | Phase::Done => false,
        }
    }

    /// Takes another job's run, which may have logged the batch's message or that with a byte changed.
    pub fn watch(&mut self, cx: &Context<'_>, run: &Run) {
        let is_logged = matches!(self.phase, Phase::Watch) && !run.comparisons.is_empty();
        let sent = cx.draft.steps().first().and_then(Step::message);
        let Some(sent) = sent.filter(|_| is_logged && !run.tainted) else { return };
        if sent == cx.batch.message {
            if sent != self.message {
                sent.clone_into(&mut self.message);
                self.log.clone_from(&run.comparisons);
                self.suspects.clear();
            }
        } else if self.suspects.len() < MOST_TESTS
            && let Some(flip) = only_difference(&self.message, sent)
        {
            self.suspects.extend(suspects_from_flip(
                &self.message,
                flip,
                [&self.log, &run.comparisons],
            ));
        }
    }

    /// Says that the batch's message has been logged, if it ever will be.
    pub fn stop_watching(&mut self) {
        if matches!(self.phase, Phase::Watch) {
            self.phase = Phase::Search;
        }
    }

    fn pick(&mut self, cx: &mut Context<'_>) -> Phase {
        while self.tests < MOST_TESTS
            && let Some(suspect) = self.suspects.pop()
        {
            let refutations = self.refutations.get(&(suspect.site, suspect.region.kind));
            if refutations.copied().flatten().is_none_or(|count| count < MOST_REFUTATIONS)
                && let Some(decoded) = Decoded::new(&self.message, suspect.region.clone())
            {
                self.tests += 1;
                return Phase::Test(suspect, decoded);
            }
        }
        let decoded = self.recognized.pop().and_then(|it| Decoded::new(&self.message, it));
        decoded.map_or(Phase::Done, |decoded| self.enter(cx, decoded))
    }

    fn judge(
        &mut self,
        cx: &mut Context<'_>,
        suspect: Suspect,
        decoded: Decoded,
        run: &Run,
    ) -> Phase {
        let refutations =
            self.refutations.entry((suspect.site, suspect.region.kind)).or_insert(Some(0));
        if !suspect.is_confirmed_by(&run.comparisons) {
            *refutations = refutations.map(|count| count + 1);
            return Phase::Pick;
        }
        (*refutations, self.knows_encoding) = (None, true);
        self.known.learn(&self.message, &suspect.region);
        self.enter(cx, decoded)
    }

    /// Starts on a region's contents, and drops the other readings of its bytes.
    fn enter(&mut self, cx: &mut Context<'_>, mut decoded: Decoded) -> Phase {
        let own = &decoded.region.range;
        let is_apart = |it: &Region| {
            it.range.start != own.start && (it.range.end <= own.start || own.end <= it.range.start)
        };
        self.suspects.retain(|it| is_apart(&it.region));
        self.recognized.retain(is_apart);
        decoded.has_rare_padding =
            !cx.batch.choice.first && cx.mutator.random.chance(RARE_PADDING_CHANCE);
        self.solver.reset();
        let solve = Solve::within(decoded.clone());
        Phase::Solve(decoded, Box::new(solve))
    }
}

fn with_solver<T>(
    solver: &mut Solver,
    cx: &mut Context<'_>,
    work: impl FnOnce(&mut Context<'_>) -> T,
) -> T {
    std::mem::swap(solver, &mut cx.mutator.solver);
    let result = work(cx);
    std::mem::swap(solver, &mut cx.mutator.solver);
    result
}

impl Job for Decode {
    fn begin(&mut self, cx: &mut Context<'_>) {
        self.batches += 1;
        let is_searched = self.knows_encoding
            || cx.batch.choice.first
            || self.batches.is_multiple_of(SEARCHED_BATCHES);
        // The batches at a boundary are short, and this would take all of each.
        let is_searched = is_searched && cx.batch.choice.to_boundary.is_none();
        self.phase = if is_searched { Phase::Watch } else { Phase::Done };
        self.tests = 0;
        self.message.clear();
        self.log.clear();
        self.suspects.clear();
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        loop {
            let message = match &mut self.phase {
                Phase::Search => {
                    self.suspects.extend(suspects(&self.message, &self.log).into_iter().rev());
                    self.recognized = self.known.find(&self.message);
                    self.recognized.truncate(MOST_TESTS);
                    self.phase = Phase::Pick;
                    continue;
                }
                Phase::Pick | Phase::Mutate(_, 0) => {
                    self.phase = self.pick(cx);
                    continue;
                }
                Phase::Solve(decoded, solve) if solve.is_over() => {
                    self.phase = Phase::Mutate(decoded.clone(), MUTANTS);
                    continue;
                }
                Phase::Solve(_, solve) => {
                    return with_solver(&mut self.solver, cx, |cx| solve.next(cx));
                }
                Phase::Test(suspect, decoded) => suspect.test(decoded, &mut cx.mutator.fields),
                Phase::Mutate(decoded, left) => {
                    *left -= 1;
                    let mut contents = decoded.contents.clone();
                    cx.mutator.mutate_bytes(&mut contents, cx.donors);
                    decoded.message_with(&contents, &mut cx.mutator.fields)
                }
                Phase::Watch | Phase::Done => return false,
            };
            cx.draft.send(cx.batch.route(), &message);
            return true;
        }
    }

    fn observe(&mut self, cx: &mut Context<'_>, run: &Run) {
        self.phase = match std::mem::take(&mut self.phase) {
            Phase::Test(suspect, decoded) => self.judge(cx, suspect, decoded, run),
            Phase::Solve(decoded, mut solve) => {
                with_solver(&mut self.solver, cx, |cx| solve.observe(cx, run));
                Phase::Solve(decoded, solve)
            }
            other => other,
        };
    }
}
