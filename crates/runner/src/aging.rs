//! Measures what the rounds of a `repeat` leave behind in the target, and plays many of them
//! within bounds.

use std::ops::Range;

use statewalk_linux::Holding;
use statewalk_machine::{Space, asan, saved_bytes};
use statewalk_model::{Connection, Effort, Outcome, Repeat, Run, RunOptions, Step};

use crate::session::Session;
use crate::{Runner, Snapshot};

/// Growth is measured after a first round, which fills caches, and then twice after so many more.
const SPAN: u32 = 4;
/// Where ASan keeps small blocks, in old and new versions. It never uses a freed block again at
/// once, so any target writes to ever new bytes there.
const ASAN_HEAPS: Range<u64> = 0x5000_0000_0000..0x6400_0000_0000;
/// A target that writes more new bytes than this in a few rounds is not looked at more closely.
const MOST_WRITTEN: usize = 1 << 16;
/// Half of the threads that the emulated kernel allows. Linux would not refuse the next one.
const MOST_THREADS: usize = 512;

/// What a few rounds add to a target, after as many others have added some too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Growth {
    /// Descriptors, threads and processes.
    pub holdings: u64,
    /// Bytes in the blocks of ASan's heap.
    pub heap: u64,
    /// Bytes elsewhere that have changed for the first time, as in a static table.
    pub written: u64,
}

impl Growth {
    /// The rounds that it takes to measure.
    pub const ROUNDS: u32 = 1 + 2 * SPAN;

    fn between([first, second, third]: [Self; 3]) -> Self {
        // A few bytes come and go by chance, as in a clock or a counter.
        let steady = |of: fn(&Self) -> u64| match of(&third).checked_sub(of(&second)) {
            Some(more) if more >= SPAN.into() && of(&second) > of(&first) => more,
            _ => 0,
        };
        Self {
            holdings: steady(|it| it.holdings),
            heap: steady(|it| it.heap),
            written: steady(|it| it.written),
        }
    }
}

/// How far [`Runner::age`] has got.
#[derive(Clone, Copy)]
pub struct Aging {
    /// The rounds that were begun.
    pub rounds: u32,
    /// About the bytes of memory that they have added.
    pub bytes: u64,
}

impl Session {
    /// The target's totals. `first` is its memory when they were first taken.
    fn totals(&mut self, first: &mut Option<Space>) -> Growth {
        let Self { world, machine, outside, .. } = self;
        let holdings = world.kernel.holdings();
        let heap = world.kernel.heap_bytes(machine, outside).unwrap_or(0);
        let processes = holdings.iter().filter(|it| matches!(it, Holding::Process(_))).count();
        let written = match first {
            // The live memory may be that of another process now.
            _ if processes > 1 => 0,
            Some(first) => machine.changed_bytes(first, &[asan::SHADOW, ASAN_HEAPS], MOST_WRITTEN),
            None => {
                *first = Some(machine.capture());
                0
            }
        };
        Growth { holdings: holdings.len() as u64, heap, written: written as u64 }
    }

    /// Plays `repeat` from `start` as a run of its own. Gives the rounds that it has begun.
    fn play_rounds(
        &mut self,
        start: &Snapshot,
        repeat: &Repeat,
        fuel: u64,
        goes_on: impl FnMut(&mut Self) -> bool,
    ) -> u32 {
        self.rewind(&start.world);
        self.begin(RunOptions { effort: Effort::Quick { fuel }, ..RunOptions::default() });
        self.world.is_fresh = false;
        let played = self.repeat(repeat, self.limits.fuel.max(self.allowed_fuel), goes_on);
        self.finish(played);
        self.run.steps.last().and_then(|it| it.rounds.as_ref()).map_or(0, |it| it.played)
    }
}

impl Runner {
    /// What the rounds of `repeat` leave behind, if the target takes [`Growth::ROUNDS`] of them
    /// within `fuel`.
    pub fn growth(&mut self, from: &Snapshot, repeat: &Repeat, fuel: u64) -> Option<Growth> {
        let (mut totals, mut first, mut rounds) = (Vec::new(), None, 0);
        self.session.play_rounds(from, &repeat.with_times(Growth::ROUNDS), fuel, |session| {
            if rounds % SPAN == 0 {
                totals.push(session.totals(&mut first));
            }
            rounds += 1;
            true
        });
        totals.try_into().ok().map(Growth::between)
    }

    /// Plays `repeat` from `from`, and ends it after the round in which it has burnt `fuel`, has
    /// added `most_bytes` of memory, has come near the limit of threads, or `is_stopped`.
    pub fn age(
        &mut self,
        from: &Snapshot,
        repeat: &Repeat,
        (fuel, most_bytes): (u64, u64),
        is_stopped: impl Fn() -> bool,
    ) -> Aging {
        let (end, mut first, mut bytes) = (self.session.outside.effort() + fuel, None, 0);
        // The round that passes `fuel` is played to its end, unless that is a hang.
        let spare = self.session.limits.fuel.saturating_mul(2);
        let rounds =
            self.session.play_rounds(from, repeat, fuel.saturating_add(spare), |session| {
                // The pages of other processes are among those that are saved.
                let now = [session.machine.resident_bytes(), saved_bytes()];
                let first: [u64; 2] = *first.get_or_insert(now);
                bytes = now[0].saturating_sub(first[0]).max(now[1].saturating_sub(first[1]));
                session.outside.effort() < end
                    && bytes < most_bytes
                    && session.world.kernel.thread_count() < MOST_THREADS
                    && !is_stopped()
            });
        Aging { rounds, bytes }
    }

    /// The target as the last run has left it, if it has survived. The tree does not hold it.
    pub fn snapshot_of_last_run(&mut self) -> Option<Snapshot> {
        let Run { outcome, tainted, .. } = self.session.run;
        (outcome == Outcome::Completed && !tainted).then(|| Snapshot::of(&mut self.session))
    }

    /// The snapshot after `steps` from `from`, if the target survives them. The tree does not hold it.
    pub fn snapshot_after(
        &mut self,
        from: &Snapshot,
        steps: &[Step],
        options: RunOptions,
    ) -> Option<Snapshot> {
        self.session.rewind(&from.world);
        self.session.play(steps, options);
        self.snapshot_of_last_run()
    }

    /// Whether the last run has left some process of the target at or near its limit of descriptors.
    pub fn lacks_descriptors(&self) -> bool {
        self.session.world.kernel.lacks_descriptors()
    }

    /// Whether the target is a server that still listens when its clients have left.
    pub fn outlives_clients(&self) -> bool {
        self.session.checker.is_lasting
    }
}

impl Snapshot {
    /// The connections that have not been closed by a step.
    pub fn open_connections(&self) -> impl Iterator<Item = Connection> {
        let all = (0..=Connection::MAX).zip(&self.world.connections);
        all.filter(|(_, state)| state.client().is_some()).map(|(number, _)| number)
    }

    /// The descriptors, threads and processes that the target holds.
    pub fn holding_count(&self) -> usize {
        self.world.kernel.holdings().len()
    }
}
