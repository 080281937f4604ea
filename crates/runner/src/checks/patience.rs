//! Tells a step that is slow from one that never ends, once it has used up the hang budget.

use rustc_hash::FxHashMap;
use statewalk_linux::{Activity, Budget, CALL_FUEL, Pause, control};
use statewalk_machine::PostMortem;
use statewalk_model::{Comparison, Failure, Outcome};

use crate::session::Session;

/// With [`Effort::Patient`](statewalk_model::Effort::Patient), every step gets this many hang budgets.
pub const PATIENCE: u64 = 10;
/// The last of them are watched for signs of progress.
const WATCHED: usize = 4;
/// A step that shows such signs gets this many more. At the default that is five seconds of a
/// build without instrumentation.
pub(crate) const EXTENSION: u64 = 240;
/// One that changes more than a counter or two, as backtracking does, gets this many.
const SHORT_EXTENSION: u64 = 60;
const SHORT_CHURN: usize = 6;
/// Processor time has a wider margin to begin with, and is extended by this fraction of those.
const TIMED_DIVISOR: u64 = 8;
/// A step that has written to so many new bytes of memory is still filling it.
const GROWTH: u64 = 16 << 20;
/// A loop that changes this many bytes of memory all the time computes something, such as a hash.
/// One that is merely counting its rounds changes a few.
const CHURN: usize = 32;
/// Enough turns for the clock to be hurried through an hour.
const HURRY_FUEL: u64 = 10_000_000;
/// How often a hang is stopped to see which function it never leaves.
const MOMENTS: u64 = 16;
/// An outer loop may make very few of the comparisons. So the thread is also stopped at each of so
/// many in a row, and the one with the least on its stack counts as a moment.
const SINGLE_STEPS: u32 = 30_000;

/// The operands of the first comparison at each site, in each of the watched budgets.
#[derive(Default)]
struct Operands(FxHashMap<u32, [Option<[u64; 2]>; WATCHED]>);

impl Operands {
    fn note(&mut self, budget: usize, log: &[Comparison]) {
        let is_integer =
            |it: &&Comparison| matches!(it.kind, Comparison::INTEGER | Comparison::CONSTANT);
        for comparison in log.iter().filter(is_integer) {
            let value = |index| {
                comparison.operand(index).iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
            };
            let mask = u64::MAX >> (64 - 8 * comparison.operand(0).len().clamp(1, 8));
            // Either operand may be the one that moves, and it may have to wrap around.
            let distances = [value(0).wrapping_sub(value(1)), value(1).wrapping_sub(value(0))];
            let slot = &mut self.0.entry(comparison.site).or_default()[budget];
            slot.get_or_insert(distances.map(|distance| distance & mask));
        }
    }

    /// Whether some counter nears its bound at a steady pace, and will be there in time.
    fn converge(&self) -> bool {
        let converges = |samples: &[Option<[u64; 2]>; WATCHED], way: usize| {
            let gain = |pair: &[Option<[u64; 2]>]| pair[0]?[way].checked_sub(pair[1]?[way]);
            let gains: Vec<u64> = samples.windows(2).map(gain).collect::<Option<_>>()?;
            let (least, most) = (*gains.iter().min()?, *gains.iter().max()?);
            let budgets_left = samples[WATCHED - 1]?[way].checked_div(least)?;
            Some(most / 2 <= least && budgets_left <= EXTENSION)
        };
        self.0.values().any(|samples| (0..2).any(|way| converges(samples, way) == Some(true)))
    }
}

impl Session {
    /// Goes on with a step that has used up one hang budget. It is a hang if this runs out of fuel.
    pub fn outlast(&mut self) -> Pause {
        let resident = self.machine.resident_bytes();
        let pause = self.run_for_budgets(PATIENCE - WATCHED as u64 - 1);
        if pause != Pause::OutOfFuel {
            return pause;
        }
        let contacts = self.outside.activity.contacts;
        // One that fills memory will come to its limit, and comparing all that memory is slow.
        let grows = self.machine.resident_bytes() > resident + GROWTH;
        let mut budgets = match if grows { Ok(EXTENSION) } else { self.watch_for_progress() } {
            Ok(budgets) => budgets,
            Err(pause) => return pause,
        };
        // What another thread sends, such as a heartbeat, is no progress of this one.
        let Activity { contacts: now, talker, .. } = self.outside.activity;
        if now != contacts && talker == self.world.kernel.last_thread() {
            budgets = EXTENSION;
        }
        if budgets > 0 {
            self.renew_budget(budgets / TIMED_DIVISOR);
            let fuel = self.step_fuel.saturating_mul(budgets);
            self.budget.fuel = self.outside.fuel_with_ticks().saturating_add(fuel);
            match self.run_kernel() {
                // It is working through its input, or answering, and both come to an end.
                Pause::OutOfFuel
                    if budgets == EXTENSION && self.outside.activity.contacts != contacts =>
                {
                    return Pause::OutOfEffort;
                }
                Pause::OutOfFuel => {}
                pause => return pause,
            }
        }
        // A loop that counts its rounds while it waits for a time is not seen to spin.
        let hurry = |session: &mut Self| {
            session.budget.hurries = true;
            let pause = session.run_for_budgets(HURRY_FUEL.div_ceil(session.step_fuel.max(1)));
            session.budget.hurries = false;
            pause
        };
        match self.try_out(hurry) {
            Pause::Idle | Pause::Polling => hurry(self),
            Pause::OutOfEffort => Pause::OutOfEffort,
            _ => Pause::OutOfFuel,
        }
    }

    fn run_for_budgets(&mut self, budgets: u64) -> Pause {
        self.renew_budget(budgets);
        self.run_kernel()
    }

    /// The further budgets that the step deserves, unless it pauses first.
    fn watch_for_progress(&mut self) -> Result<u64, Pause> {
        let (mut operands, mut least, mut most) = (Operands::default(), CHURN, 0);
        let (calls, fuel) = (self.outside.calls, self.outside.fuel_with_ticks());
        for budget in 0..WATCHED {
            let before = self.machine.capture();
            let shared = control(&mut self.machine);
            (shared.log_comparisons, shared.comparison_count) = (1, 0);
            shared.site_counts.fill(0);
            let pause = self.run_for_budgets(1);
            let shared = control(&mut self.machine);
            let count = std::mem::take(&mut shared.comparison_count) as usize;
            operands.note(budget, shared.comparisons.get(..count).unwrap_or_default());
            shared.log_comparisons = self.options.comparisons.into();
            if pause != Pause::OutOfFuel {
                return Err(pause);
            }
            let changed = self.world.kernel.changed_bytes(&mut self.machine, &before, CHURN);
            (least, most) = (least.min(changed), most.max(changed));
        }
        // An event loop that keeps waking for nothing changes its clocks and its stack as well.
        let in_calls = (self.outside.calls - calls) * CALL_FUEL;
        let computes = in_calls < (self.outside.fuel_with_ticks() - fuel) / 8;
        Ok(if computes && least == CHURN || operands.converge() {
            EXTENSION
        } else if computes && most >= SHORT_CHURN {
            SHORT_EXTENSION
        } else {
            0
        })
    }

    /// The thread that has hung in the last run, stopped at more points of its loop.
    pub fn moments(&mut self) -> Vec<PostMortem> {
        let (mut moments, looping) = (Vec::new(), self.world.kernel.last_thread());
        if let Outcome::Failed(Failure::Violation { .. }) = self.run.outcome {
            return self.checker.blamed.iter().skip(1).cloned().collect();
        } else if self.is_stuck {
            return moments;
        }
        let ticks = self.outside.ticks;
        for index in 1..=MOMENTS {
            // The gaps are uneven, so that they match the period of no loop.
            match self.loop_on(7 * index.pow(4) + index, looping) {
                Some(true) => moments.extend(self.inspect()),
                Some(false) => {}
                None => break,
            }
        }
        let mut outermost = (None, None);
        for _ in 0..SINGLE_STEPS {
            // A loop with no comparison cannot be stopped so.
            let is_looping = (self.outside.ticks == ticks).then(|| self.loop_on(0, looping));
            let Some(Some(is_looping)) = is_looping else { break };
            let pointer = self.world.kernel.last_stack_pointer();
            if is_looping && pointer > outermost.0 {
                outermost = (pointer, self.inspect());
            }
        }
        moments.extend(outermost.1);
        self.collect_coverage();
        moments
    }

    /// Runs a target that loops for `fuel` more. Says whether it stops in `thread`, unless the
    /// loop has ended.
    fn loop_on(&mut self, fuel: u64, thread: Option<i32>) -> Option<bool> {
        self.budget = Budget::ENDLESS;
        self.renew_budget(1);
        self.budget.fuel = self.outside.fuel_with_ticks() + fuel;
        let is_looping = matches!(self.run_kernel(), Pause::OutOfFuel | Pause::Spinning);
        is_looping.then(|| self.world.kernel.last_thread() == thread)
    }

    fn inspect(&mut self) -> Option<PostMortem> {
        self.world.kernel.inspect(&mut self.machine, &mut self.outside).map(PostMortem::from)
    }
}
