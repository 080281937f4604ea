//! Plays the batch's step unchanged, logs what the target compares, and tries the edits that may
//! pass those comparisons. The unchanged run is made even `--without comparisons`.

use statewalk_model::{Effort, Outcome, Run};

use super::{Context, Job};
use crate::config::Technique;
use crate::encodings::{Decoded, concerns};
use crate::feedback::{hits, signature};
use crate::mutate::{Mutation, Mutator};
use crate::schedule::Plan;
use crate::tuning::{CLIMBS, FIRST_EDITS, LATER_EDITS};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// Plays the step as it is, to see that quick effort is enough and what it compares.
    Baseline,
    /// Logs the comparisons again, after the message has been changed.
    Log,
    /// Tries the solver's edit with this index.
    Edit(usize),
    #[default]
    Done,
}

#[derive(Default)]
pub struct Solve {
    phase: Phase,
    compares: bool,
    /// The edges of the logged run, and the most fuel that a run on those edges has used.
    signature: u64,
    fuel: u64,
    /// The edit that used that fuel: it went further round a loop, such as over a keyword's bytes.
    best: Option<usize>,
    /// How often such an edit has been kept and the comparisons logged again.
    climbs: usize,
    /// If it edits the contents of a region, rather than the batch's message: that region, and its
    /// contents with the edits that were kept.
    within: Option<(Decoded, Vec<u8>)>,
}

impl Solve {
    /// Starts on the contents of a region that the target is known to decode.
    pub fn within(decoded: Decoded) -> Self {
        let contents = decoded.contents.clone();
        Self {
            phase: Phase::Log,
            compares: true,
            within: Some((decoded, contents)),
            ..Self::default()
        }
    }

    pub fn is_at_baseline(&self) -> bool {
        self.phase == Phase::Baseline
    }

    pub fn is_over(&self) -> bool {
        self.phase == Phase::Done
    }

    /// Whether the next run must log its comparisons.
    pub fn needs_log(&self) -> bool {
        self.compares && matches!(self.phase, Phase::Baseline | Phase::Log)
    }

    /// Has the solver make edits from the comparisons of `run`.
    fn solve(&mut self, cx: &mut Context<'_>, run: &Run) -> Phase {
        (self.signature, self.fuel) = edges_and_fuel(run);
        let log = if run.tainted { &[][..] } else { &run.comparisons };
        let is_first = cx.batch.choice.first && self.climbs == 0;
        let most = if is_first { FIRST_EDITS } else { LATER_EDITS };
        let Mutator { solver, tokens, random, fields, mix, .. } = &mut *cx.mutator;
        let concerning: Vec<_>;
        let (message, log) = match &self.within {
            Some((_, contents)) => {
                concerning = log.iter().filter(|it| concerns(it, contents)).copied().collect();
                (contents, &concerning[..])
            }
            None => (&cx.batch.message, log),
        };
        let layout = mix.has(Mutation::Fields).then(|| fields.layout(message));
        solver.solve((message, layout.as_deref()), log, most, tokens, random);
        self.go_to(0, cx)
    }

    /// Moves to the edit with `index`. After the last, it keeps the best and logs again.
    fn go_to(&mut self, index: usize, cx: &mut Context<'_>) -> Phase {
        let edits = cx.mutator.solver.edits();
        if index < edits.len() {
            Phase::Edit(index)
        } else if let Some(best) = self.best.take().filter(|_| self.climbs < CLIMBS) {
            edits[best].apply(self.within.as_mut().map_or(&mut cx.batch.message, |(_, it)| it));
            self.climbs += 1;
            Phase::Log
        } else {
            Phase::Done
        }
    }

    fn observe_baseline(&mut self, cx: &mut Context<'_>, run: &Run) -> Phase {
        let batch = &mut *cx.batch;
        cx.mutator.fields.begin(&batch.message, &run.comparisons);
        if run.outcome == Outcome::Cut && run.dead_end.is_none() && batch.effort != Effort::Full {
            if batch.choice.extends || batch.budget.is_slow {
                return Phase::Done;
            }
            // If the entry's own step needs more fuel, so will its mutants.
            batch.effort = Effort::Full;
            Phase::Baseline
        } else if self.compares && !batch.choice.first && cx.mutator.random.coin() {
            // An earlier batch has logged this message's comparisons. A mutated copy reaches others,
            // and has fewer equal bytes, so it is clearer which of them an operand came from.
            cx.mutator.mutate_bytes(&mut batch.message, cx.donors);
            Phase::Log
        } else {
            self.solve(cx, run)
        }
    }
}

fn edges_and_fuel(run: &Run) -> (u64, u64) {
    let last = run.steps.last().filter(|_| !run.tainted);
    last.map_or((0, 0), |step| (signature(hits(run, step)), step.fuel))
}

impl Job for Solve {
    fn begin(&mut self, cx: &mut Context<'_>) {
        cx.mutator.solver.reset();
        let has_message = cx.batch.source[0].message().is_some();
        *self = Self {
            phase: if cx.batch.choice.plan == Plan::Mutate { Phase::Baseline } else { Phase::Done },
            compares: cx.config.uses(Technique::Comparisons) && has_message,
            ..Self::default()
        };
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let edited = self.within.as_ref().map_or(&cx.batch.message, |(_, contents)| contents);
        match self.phase {
            Phase::Baseline => cx.draft.push(&cx.batch.source[0]),
            Phase::Log => cx.draft.send(cx.batch.route(), edited),
            Phase::Edit(index) => {
                cx.draft.send(cx.batch.route(), edited);
                if let Some(message) = cx.draft.last_message() {
                    let layout = cx.mutator.fields.layout(edited);
                    cx.mutator.solver.edits()[index].apply_exactly(&layout, message);
                }
            }
            Phase::Done => return false,
        }
        if let Some((decoded, _)) = &self.within
            && let Some(message) = cx.draft.last_message()
        {
            *message = decoded.message_with(message, &mut cx.mutator.fields);
        }
        true
    }

    fn observe(&mut self, cx: &mut Context<'_>, run: &Run) {
        self.phase = match self.phase {
            Phase::Baseline => self.observe_baseline(cx, run),
            Phase::Log => self.solve(cx, run),
            Phase::Edit(index) => {
                let (edges, fuel) = edges_and_fuel(run);
                // A longer message burns more fuel without getting anywhere.
                let same_size = cx.mutator.solver.edits()[index].keeps_size();
                if same_size && edges == self.signature && fuel > self.fuel {
                    (self.best, self.fuel) = (Some(index), fuel);
                }
                self.go_to(index + 1, cx)
            }
            Phase::Done => Phase::Done,
        };
    }
}
