//! Repeats what leaves something behind in the target, until a table or a set overflows.
//!
//! Each candidate is *screened* with a few rounds, which tell whether the target grows. Then it
//! *ages* the target with a thousand or more, and a short search starts from there.

mod aged_search;
mod candidates;

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use statewalk_conversation::Conversation;
use statewalk_model::{Check, FUEL_COST, Failure, Outcome, Role};
use statewalk_runner::{Growth, Snapshot};
use statewalk_search::{Config, Entry, Search, Technique};

use super::super::share::Share;
use super::super::stack_check::SWITCH_COST;
use super::super::suspects::Suspects;
use super::trial::STEP_FUEL;
use crate::session::Session;
use aged_search::{Aged, AgedSearches};
use candidates::{Candidate, MOST_STEPS, Shape, is_plain};

/// It gets 3% of the cost, and starts with enough for the seeds of a small target.
const PERCENT: u64 = 3;
const ADVANCE: u64 = 120_000_000;
/// Whether there is work is asked once in so many runs.
const PERIOD: u64 = 256;
/// Before so many runs nearly any edge is new to the campaign, whatever the age of the target.
const FIRST_RUNS: u64 = 2_048;
/// The first aging passes 1,000 and 1,024. A later one passes 4,096 and 10,000.
const ROUNDS: u32 = 1_100;
const MORE_ROUNDS: u32 = 10_100;
/// What measuring the target costs in a screening.
const MEASURING_COST: u64 = 300_000;
/// What a step costs beyond its fuel, and for each client that stays.
const STEP_COST: u64 = 2_000;
const CLIENT_COST: u64 = 30;
/// No aging costs more than this, about 20 seconds.
const MOST_COST: u64 = 20_000_000_000;
/// A search from an aged snapshot may cost as much as the aging, and at least this.
const LEAST_SEARCH_COST: u64 = 15_000_000;
/// So many candidates wait in each queue, and so many are remembered.
const MOST_WAITING: usize = 128;
const MOST_REMEMBERED: usize = 1 << 16;

/// The queues of candidates that wait to age the target, in the order in which they are served.
#[derive(Clone, Copy)]
enum Queue {
    /// The target's heap or holdings grow as they have for no other candidate.
    NewGrowth,
    /// They grow in a known way. Or it writes to new bytes, as a sanitizer's caches do too.
    LikelyGrowth,
    /// All others, as a counter may still overflow. And those that have had a turn already.
    Spare,
}

/// A candidate that has been screened.
struct Waiting {
    candidate: Candidate,
    growth: Growth,
    rounds: u32,
    /// What one round is expected to cost.
    round_cost: u64,
}

impl Waiting {
    fn cost(&self) -> u64 {
        self.round_cost.saturating_mul(self.rounds.into())
    }
}

pub struct Accumulation {
    /// Those that the options and the kind of target allow. With none, it does nothing.
    shapes: Vec<Shape>,
    /// The indices of the entries whose candidates are yet to be made.
    entries: VecDeque<usize>,
    unscreened: VecDeque<Candidate>,
    /// The hashes of the candidates that have been screened, and of the growths that they showed.
    seen: HashSet<u64>,
    queues: [VecDeque<Waiting>; 3],
    /// The sessions that have made the target grow, one after another.
    mixture: Option<Waiting>,
    searches: AgedSearches,
    share: Share,
    /// The part of that which screening has taken.
    screening_cost: u64,
}

/// What a trial works with.
pub struct Context<'a> {
    pub session: &'a mut Session,
    pub search: &'a Search<Snapshot>,
    pub suspects: &'a mut Suspects,
    /// Whether a conversation has ended an earlier worker.
    pub is_fatal: &'a dyn Fn(&Conversation) -> bool,
}

impl Accumulation {
    pub fn new(session: &Session, config: &Config, dictionary: &[Vec<u8>]) -> Self {
        let is_on = config.uses(Technique::Repetition)
            && config.stages.pinned.is_none()
            && !session.is_live()
            && !matches!(session.runner.startup().role, Role::Harness | Role::Function);
        let has_clients = is_on && session.runner.outlives_clients();
        let shapes = [
            (Shape::Message, is_on),
            (Shape::Session, has_clients && config.uses(Technique::Disconnects)),
            (Shape::Crowd, has_clients && config.uses(Technique::Clients)),
        ];
        Self {
            shapes: shapes.into_iter().filter_map(|(it, is_on)| is_on.then_some(it)).collect(),
            entries: VecDeque::new(),
            unscreened: VecDeque::new(),
            seen: HashSet::new(),
            queues: Default::default(),
            mixture: None,
            searches: AgedSearches::new(config, dictionary),
            share: Share::new(PERCENT, ADVANCE),
            screening_cost: 0,
        }
    }

    pub fn add(&mut self, index: usize, entry: &Entry) {
        if !self.shapes.is_empty() && (entry.is_seed || entry.is_discovery) && is_plain(entry) {
            self.entries.push_back(index);
        }
    }

    /// Does what its share allows.
    #[inline]
    pub fn play_if_due(&mut self, mut cx: Context) {
        let stats = cx.search.stats();
        if !stats.runs.is_multiple_of(PERIOD) || stats.runs < FIRST_RUNS || stats.pending_seeds > 0
        {
            return;
        }
        let (allowance, before) = (self.share.allowance(stats.cost), self.share.spent());
        while let Some(credit) = self.share.credit(stats.cost)
            && !cx.session.board.stop_requested()
            && !cx.session.board.is_end_near()
        {
            let start = cx.session.runner.spent();
            // One aging must not take all that the others have waited for.
            let most = (allowance / 2).min(MOST_COST);
            let next = self.next_to_age(most, credit);
            let can_screen = !self.unscreened.is_empty() || !self.entries.is_empty();
            // Leaving the search's snapshot has a cost, so small pieces of work wait for each other.
            let is_worth_leaving = self.share.spent() > before || credit >= 10 * SWITCH_COST;
            let extra = match next {
                _ if !is_worth_leaving => break,
                _ if can_screen && (next.is_none() || self.screening_cost <= allowance / 3) => {
                    self.screen_next(&mut cx);
                    self.screening_cost += cx.session.runner.spent() - start + MEASURING_COST;
                    MEASURING_COST
                }
                Some((queue, at)) if self.queues[queue][at].cost() <= credit => {
                    let waiting = self.queues[queue].remove(at);
                    waiting.map_or(0, |it| self.age(it, most, &mut cx))
                }
                _ => break,
            };
            self.share.charge(cx.session.runner.spent() - start + extra);
        }
        if self.share.spent() > before {
            self.share.charge(SWITCH_COST);
        }
    }

    /// The queue and the place of the first candidate that costs at most `most`. The advance is
    /// not for spare ones.
    fn next_to_age(&self, most: u64, credit: u64) -> Option<(usize, usize)> {
        let served = self.queues.len() - usize::from(credit < ADVANCE);
        let first = |queue: &VecDeque<Waiting>| queue.iter().position(|it| it.cost() <= most);
        (0..served).find_map(|queue| Some((queue, first(&self.queues[queue])?)))
    }

    fn enqueue(&mut self, queue: Queue, waiting: Waiting) {
        let queue = &mut self.queues[queue as usize];
        if queue.len() < MOST_WAITING {
            queue.push_back(waiting);
        }
    }

    fn is_new(&mut self, key: impl std::hash::Hash) -> bool {
        if self.seen.len() >= MOST_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(BuildHasherDefault::<DefaultHasher>::new().hash_one(key))
    }

    fn screen_next(&mut self, cx: &mut Context) {
        let Some(candidate) = self.unscreened.pop_front() else {
            let Some(index) = self.entries.pop_front() else { return };
            let entry = &cx.search.corpus()[index];
            cx.session.board.set_running(&entry.conversation.steps);
            let mut all = Candidate::all_of(entry, &self.shapes, &mut cx.session.runner);
            // First messages are many, and their crowds are alike.
            let is_greeted = |it: &Candidate| it.repeat.steps[0].message().is_some();
            all.retain(|it| entry.is_seed || it.shape != Shape::Crowd || !is_greeted(it));
            all.retain(|it| self.is_new((&it.before, &it.repeat)));
            return self.unscreened.extend(all);
        };
        let Some(start) = cx.start_of(&candidate, Growth::ROUNDS) else { return };
        let fuel = STEP_FUEL * u64::from(Growth::ROUNDS);
        let growth = cx.session.runner.growth(&start, &candidate.repeat, fuel);
        cx.judge(&candidate, Growth::ROUNDS, candidate.shape == Shape::Crowd);
        let steps = candidate.repeat.steps.len() as u64;
        let round_cost =
            cx.session.runner.last_run().cost / u64::from(Growth::ROUNDS) + steps * STEP_COST;
        let is_counting = !candidate.repeat.counter.0.is_empty();
        let is_sure = growth.is_some_and(|it| it.holdings > 0 || it.heap > 0);
        let grows = growth.is_some_and(|it| it != Growth::default());
        if !is_sure && !is_counting {
            self.unscreened.extend(candidate.with_counters(cx.search.fixed_start()));
        }
        let Some(growth) = growth else { return };
        // The bytes that are written vary too much to tell one table from another.
        let written = growth.written.checked_ilog2().filter(|_| !is_sure);
        let kind = (candidate.shape, growth.holdings, growth.heap, written);
        let queue = match (is_sure, grows && self.is_new(kind)) {
            (true, true) => Queue::NewGrowth,
            (true, false) | (false, true) => Queue::LikelyGrowth,
            (false, false) if is_counting || candidate.shape == Shape::Crowd => return,
            (false, false) => Queue::Spare,
        };
        self.enqueue(queue, Waiting { candidate, growth, rounds: ROUNDS, round_cost });
    }

    /// Ages the target at a cost of about `most` or less, and searches from there. Gives what that
    /// has cost beyond its runs.
    fn age(&mut self, mut waiting: Waiting, most: u64, cx: &mut Context) -> u64 {
        let Waiting { ref candidate, growth, .. } = waiting;
        let repeat = candidate.repeat.with_times(waiting.rounds);
        let Some(start) = cx.start_of(candidate, repeat.times) else { return 0 };
        let Session { runner, board, target, .. } = &mut *cx.session;
        let (memory, holds) = (target.limits.snapshot_memory / 4, growth.holdings > 0);
        let is_stopped = || board.stop_requested() || board.is_end_near();
        let aging = runner.age(&start, &repeat, (most / FUEL_COST, memory), is_stopped);
        let (run, rounds) = (runner.last_run(), u64::from(aging.rounds));
        let (cost, is_completed) = (run.cost, run.outcome == Outcome::Completed);
        let clients = if candidate.shape == Shape::Crowd { rounds / 2 } else { 0 };
        let mut extra = rounds * repeat.steps.len() as u64 * (STEP_COST + clients * CLIENT_COST);
        cx.judge(candidate, aging.rounds, holds);

        let grows = growth != Growth::default();
        if let Some(snapshot) = grows.then(|| cx.session.runner.snapshot_of_last_run()).flatten() {
            let steps = &candidate.conversation(aging.rounds).steps;
            let aged = Aged { candidate, steps, snapshot, counts: &|it| counts(it, holds) };
            let budget = (cost + extra).min(most / 2).max(LEAST_SEARCH_COST);
            extra += self.searches.search(cx.session, cx.search, cx.suspects, &aged, budget);
        }
        if !is_completed {
            return extra;
        }
        waiting.round_cost = cost / rounds.max(1) + repeat.steps.len() as u64 * STEP_COST;
        if aging.rounds < repeat.times && cost >= most {
            // Its rounds get ever slower. It is played again when the share has grown.
            waiting.round_cost = (3 * most).div_ceil(waiting.rounds.into());
            self.enqueue(Queue::LikelyGrowth, waiting);
        } else if grows {
            self.mix_in(&waiting);
            // The corpus grows, so a later search from the same age has more to try.
            let is_longer = waiting.rounds == ROUNDS && aging.rounds == ROUNDS && !holds;
            let rounds = if is_longer { MORE_ROUNDS } else { ROUNDS };
            self.enqueue(Queue::Spare, Waiting { rounds, ..waiting });
        }
        extra
    }

    /// Adds a session to the mixture, so that some snapshots are aged in many ways at once.
    fn mix_in(&mut self, waiting: &Waiting) {
        let Waiting { candidate: ref new, growth, round_cost, .. } = *waiting;
        if new.shape != Shape::Session || !new.before.is_empty() || !self.is_new(&new.repeat.steps)
        {
            return;
        }
        let mut mixed = Waiting { candidate: new.clone(), growth, rounds: ROUNDS, round_cost };
        let own = &mut mixed.candidate.repeat;
        let fits = |old: &Waiting| {
            let old = &old.candidate.repeat;
            old.steps.len() + own.steps.len() <= MOST_STEPS
                && (old.counter == own.counter
                    || old.counter.0.is_empty()
                    || own.counter.0.is_empty())
        };
        if let Some(old) = self.mixture.take().filter(fits) {
            own.steps.extend(old.candidate.repeat.steps);
            if own.counter.0.is_empty() {
                own.counter = old.candidate.repeat.counter;
            }
            mixed.growth.holdings += old.growth.holdings;
            mixed.round_cost += old.round_cost;
            self.is_new(&mixed.candidate.repeat.steps);
            self.enqueue(Queue::Spare, Waiting { candidate: mixed.candidate.clone(), ..mixed });
        }
        self.mixture = Some(mixed);
    }
}

impl Context<'_> {
    /// The snapshot before the `rounds` of `candidate`, which are about to be played.
    fn start_of(&mut self, candidate: &Candidate, rounds: u32) -> Option<Snapshot> {
        let whole = Some(candidate.conversation(rounds)).filter(|it| !(self.is_fatal)(it))?;
        self.session.board.set_running(&whole.steps);
        self.session.runner.snapshot(&candidate.before)
    }

    /// Takes the last run, which has played so many `rounds` of `candidate`, for a suspect if it is one.
    fn judge(&mut self, candidate: &Candidate, rounds: u32, holds: bool) {
        if let Outcome::Failed(failure) = self.session.runner.last_run().outcome
            && counts(failure, holds)
        {
            self.suspects.judge(self.session, &candidate.conversation(rounds), None);
        }
    }
}

/// Whether `failure` may be a bug, in a target that has been made to store much. One that `holds`
/// ever more descriptors or threads may well wait, or give up, when it has none left.
fn counts(failure: Failure, holds: bool) -> bool {
    match failure {
        Failure::Sanitizer | Failure::Signal { .. } => true,
        Failure::Violation { check, .. } => !holds || check == Check::Panic,
        Failure::Hang => !holds,
        Failure::OutOfMemory { .. } => false,
    }
}
