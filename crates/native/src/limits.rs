//! Holds the real target to its limits of memory and of processor time.

use std::time::Duration;

use statewalk_machine::native::Thread;
use statewalk_model::Target;

use crate::processes::{self, Activity};
use crate::watch::Watch;
use crate::{Ending, Job};

/// The processor time that makes a hang, for each unit of the budget: ten budgets at 10 ns.
const NANOSECONDS_PER_FUEL: u64 = 100;
/// A step that came to an end in the emulated run gets this many times that.
const SLOW_WORK: u64 = 15;
const SHORTEST_HANG: Duration = Duration::from_secs(1);
/// A target whose memory has grown by this much is on its way to the memory limit, and not hung.
const GROWTH: u64 = 64 << 20;
/// How often a loop is stopped to see where it is, and how long it runs in between.
const MOMENTS: usize = 16;
const MOMENT_GAP: Duration = Duration::from_millis(3);

pub struct Limits {
    memory: u64,
    /// The processor time of one move. A target that polls has no such limit.
    time: Option<Duration>,
    is_traced: bool,
    /// The time that each thread had used when the move began.
    at_move: Vec<(Thread, Duration)>,
    peak_memory: u64,
}

impl Limits {
    pub fn new(job: &Job, target: &Target) -> Self {
        let patience = if job.expects_hang { 1 } else { SLOW_WORK };
        let budget = target.limits.fuel.saturating_mul(NANOSECONDS_PER_FUEL * patience);
        let polls = !job.expects_hang && job.plan.moves.iter().any(|made| made.polls);
        let is_traced = !job.checks_leaks;
        Self {
            memory: target.limits.memory,
            time: (is_traced && !polls).then(|| Duration::from_nanos(budget).max(SHORTEST_HANG)),
            is_traced,
            at_move: Vec::new(),
            peak_memory: 0,
        }
    }

    /// Counts processor time from now.
    pub fn renew(&mut self, threads: &[Activity]) {
        self.at_move = threads.iter().map(|seen| (seen.thread, seen.cpu)).collect();
    }

    /// How the play ends, if the target is over a limit. Start-up may take any time.
    pub fn enforce(
        &mut self,
        threads: &[Activity],
        watch: &mut Watch,
        is_started: bool,
    ) -> Option<Ending> {
        let used = |seen: &Activity| {
            let before = self.at_move.iter().find(|(thread, _)| *thread == seen.thread);
            seen.cpu.saturating_sub(before.map(|(_, cpu)| *cpu).unwrap_or_default())
        };
        let largest = threads.iter().max_by_key(|seen| (seen.memory, used(seen)))?;
        let (bytes, thread) = (largest.memory, largest.thread);
        if bytes > self.memory && processes::memory_in_use(thread) > self.memory {
            let stack = self.is_traced.then(|| watch.inspect(thread)).flatten().map(Box::new);
            return Some(watch.failure().unwrap_or(Ending::OutOfMemory { bytes, stack }));
        }
        if bytes > self.peak_memory + GROWTH {
            self.peak_memory = bytes;
            self.renew(threads);
            return None;
        }
        if !is_started || threads.iter().map(used).sum::<Duration>() <= self.time? {
            return None;
        }
        let busiest = threads.iter().max_by_key(|seen| used(seen))?.thread;
        Some(watch.failure().unwrap_or_else(|| {
            let moment = |_| {
                std::thread::sleep(MOMENT_GAP);
                watch.inspect(busiest)
            };
            Ending::Looping((0..MOMENTS).filter_map(moment).collect())
        }))
    }
}
