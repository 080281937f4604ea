//! Gives each new entry to the checks that are too dear for every run.

mod appetite;
mod payloads;
mod samples;

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::{Result, bail};
pub use appetite::Appetite;
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{
    Ban, Check, Effort, OperatorSignal, Outcome, Run, RunOptions, Trace, Transport,
};
use statewalk_search::reshape::unfinished;
use statewalk_search::{Config, Entry, Technique};

use super::share::Share;
use super::stack_check::SWITCH_COST;
use super::suspects::Suspects;
use crate::board::Board;
use crate::findings::minimize::needs_allocations;
use crate::findings::verdict::closes;
use crate::session::Session;
use payloads::Payloads;
use samples::{Sample, Samples};

/// They get 2% of the cost, and start with enough for the first entries of a small target.
const SHARE: Share = Share::new(2, 150_000_000);
/// Leaving the search's snapshot has a cost, so the trials wait for this much credit.
const BATCH_COST: u64 = 10 * SWITCH_COST;
/// What may be spent on seeds and discoveries when a campaign is about to end.
const LAST_COST: u64 = 500_000_000;
/// A step that takes more than this ends its trial.
const STEP_FUEL: u64 = 4_000_000;
/// So many random samples wait for one trial.
const MOST_SAMPLES: usize = 16;
const OPTIONS: RunOptions = RunOptions {
    effort: Effort::Quick { fuel: STEP_FUEL },
    comparisons: false,
    output: false,
    stops_at_dead_ends: false,
};

/// What is done with an entry.
#[derive(Clone, Copy)]
enum Trial {
    /// It is played to its end, and then its clients may leave.
    Ending {
        leaves: bool,
    },
    /// The operator signals the target after it.
    Signal(OperatorSignal),
    Experiment(Check),
    /// If it ends with a request in two parts, a third comes between them without end.
    Parts,
    /// Where it names a path or a command, it names a planted one instead.
    Payloads(Check),
}

/// A conversation that waits for a trial.
#[derive(Clone)]
enum Waiting {
    /// Its index in the corpus.
    Entry(usize),
    Sample(Rc<[Step]>),
}

/// The conversations that wait for one trial. The lane that has spent least goes next, so that a check
/// which is slow on some target does not hold up the others.
struct Lane {
    trial: Trial,
    /// Seeds and discoveries, other entries, and random samples.
    queues: [VecDeque<Waiting>; 3],
    spent: u64,
}

pub struct Checks {
    lanes: Vec<Lane>,
    payloads: Payloads,
    samples: Samples,
    share: Share,
    /// What is left of [`LAST_COST`].
    reserve: u64,
}

impl Checks {
    /// Like the search, the trials do only what `config` allows.
    pub fn new(session: &mut Session, config: &Config) -> Self {
        use Check::*;
        let is_server = session.runner.startup().role.served().is_some();
        let mut trials = vec![
            Trial::Ending { leaves: config.uses(Technique::Disconnects) },
            Trial::Experiment(Disclosure),
        ];
        trials.extend([PathTraversal, CommandInjection].map(Trial::Payloads));
        if is_server {
            trials.extend([MemoryLeak, DescriptorLeak, Hang, Flood].map(Trial::Experiment));
            trials.push(Trial::Parts);
        }
        if session.runner.covered_modules().next().is_some() {
            trials.push(Trial::Experiment(Exception));
        }
        let start = session.runner.snapshot(&[]).filter(|_| config.uses(Technique::Signals));
        trials.extend(start.iter().flat_map(|start| start.signals()).map(Trial::Signal));
        trials.retain(|trial| match *trial {
            Trial::Experiment(check) | Trial::Payloads(check) => session.target.checks.has(check),
            Trial::Parts => session.target.checks.has(Flood),
            Trial::Ending { .. } | Trial::Signal(_) => true,
        });
        let lanes =
            trials.into_iter().map(|trial| Lane { trial, queues: Default::default(), spent: 0 });
        Self {
            lanes: lanes.collect(),
            payloads: Payloads::default(),
            samples: Samples::new(),
            share: SHARE,
            reserve: LAST_COST,
        }
    }

    pub fn add(&mut self, index: usize, entry: &Entry) {
        let queue = usize::from(!(entry.is_discovery || entry.is_seed) || entry.is_slow());
        self.lanes.iter_mut().for_each(|lane| lane.queues[queue].push_back(Waiting::Entry(index)));
        // A flood is of the last message, and any message of a seed may be the one.
        let is_flood =
            |it: &&mut Lane| matches!(it.trial, Trial::Experiment(Check::Flood) | Trial::Parts);
        for lane in self.lanes.iter_mut().filter(|it| entry.is_seed && is_flood(it)) {
            let steps = &entry.conversation.steps;
            lane.queues[0].extend((1..steps.len()).map(|end| Waiting::Sample(steps[..end].into())));
        }
    }

    /// Takes each run of the search, whose steps `board` has.
    #[inline]
    pub fn observe(&mut self, run: &Run, board: &Board) {
        let Some(sample) = self.samples.take(run) else { return };
        let mut steps = None;
        for Lane { trial, queues: [first, _, last], .. } in &mut self.lanes {
            let queue = match (&sample, trial) {
                (Sample::Filled, Trial::Experiment(Check::Disclosure)) => first,
                (Sample::Random, Trial::Ending { .. } | Trial::Experiment(_))
                    if last.len() < MOST_SAMPLES =>
                {
                    last
                }
                _ => continue,
            };
            let steps = steps.get_or_insert_with(|| Rc::from(board.running().steps));
            queue.push_back(Waiting::Sample(Rc::clone(steps)));
        }
    }

    /// Does what its share allows when the search has cost `searched`, and if the campaign
    /// `is_ending`, some more.
    pub fn play_if_due(
        &mut self,
        session: &mut Session,
        corpus: &[Entry],
        suspects: &mut Suspects,
        (searched, is_ending): (u64, bool),
    ) -> Result<()> {
        let shared = self.share.credit(searched).unwrap_or(0);
        let reserve = if is_ending { self.reserve } else { 0 };
        if shared + reserve < BATCH_COST || self.next(shared >= BATCH_COST).is_none() {
            return Ok(());
        }
        let start = session.runner.spent();
        loop {
            let before = session.runner.spent();
            let has_credit = before - start < shared + reserve && !session.board.stop_requested();
            let next = self.next(before - start < shared).filter(|_| has_credit);
            let Some((lane, queue)) = next else { break };
            let waiting = self.lanes[lane].queues[queue].pop_front();
            let steps = match &waiting {
                Some(Waiting::Entry(index)) => &corpus[*index].conversation.steps[..],
                Some(Waiting::Sample(steps)) => steps,
                None => break,
            };
            self.try_entry(self.lanes[lane].trial, session, steps, suspects)?;
            self.lanes[lane].spent += session.runner.spent() - before;
        }
        let spent = SWITCH_COST + session.runner.spent() - start;
        let of_reserve = spent.saturating_sub(shared).min(reserve);
        self.reserve -= of_reserve;
        self.share.charge(spent - of_reserve);
        Ok(())
    }

    /// The lane and the queue whose turn it is, of the first queues only unless it `has_share` left.
    fn next(&self, has_share: bool) -> Option<(usize, usize)> {
        (0..if has_share { 3 } else { 1 }).find_map(|queue| {
            let waiting =
                (0..self.lanes.len()).filter(|&at| !self.lanes[at].queues[queue].is_empty());
            Some((waiting.min_by_key(|&at| self.lanes[at].spent)?, queue))
        })
    }

    fn try_entry(
        &mut self,
        trial: Trial,
        session: &mut Session,
        steps: &[Step],
        suspects: &mut Suspects,
    ) -> Result<()> {
        // The experiments repeat a conversation, which a peer would not.
        let literal = steps
            .iter()
            .any(Step::is_live)
            .then(|| Some(session.play_whole(steps)?.literal(steps)));
        let steps =
            literal.as_ref().map_or(steps, |literal| literal.as_deref().unwrap_or_default());
        match trial {
            Trial::Ending { leaves } => {
                return end(
                    session,
                    steps,
                    if leaves { closes(steps) } else { Vec::new() },
                    suspects,
                );
            }
            Trial::Signal(signal) => {
                return end(session, steps, vec![Step::Signal(signal)], suspects);
            }
            Trial::Experiment(check) => _ = experiment(session, steps, check, suspects)?,
            Trial::Parts => {
                for attempt in with_parts(session, steps).unwrap_or_default() {
                    if experiment(session, &attempt, Check::Flood, suspects)? {
                        break;
                    }
                }
            }
            Trial::Payloads(check) => {
                for attempts in self.payloads.for_entry(session, steps, check) {
                    for attempt in attempts {
                        if experiment(session, &attempt, check, suspects)? {
                            break;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Session {
    /// Plays `steps` from the first snapshot.
    fn play_whole(&mut self, steps: &[Step]) -> Option<&Run> {
        self.board.set_running(steps);
        let start = self.runner.snapshot(&[])?;
        Some(self.runner.run(&start, steps, OPTIONS))
    }

    /// Learns from `seeds` what the checks must know of the target.
    pub fn prepare_checks(&mut self, seeds: &[Conversation]) -> Result<()> {
        let is_single = |seed: &Conversation| {
            let run = self.play_whole(&[&seed.steps[..], &closes(&seed.steps)].concat());
            run.is_some_and(|run| run.outcome == Outcome::Exited(0))
        };
        // It serves one conversation, and may tell by its status how that went.
        let singles = seeds.iter().map(is_single).filter(|&it| it).count();
        // On a stream, two visits have shown whether it outlives a client.
        let served = self.runner.startup().role.served();
        let is_udp = served.is_some_and(|it| it.transport == Transport::Udp);
        if singles > 0 && (is_udp || singles == seeds.len()) {
            self.runner.leave_out(Check::Exit);
        }
        for rule in self.target.checks.rules.clone() {
            let Ban::Outside { variable: name, value } = &rule.ban else { continue };
            // An annotation is known only once it has been reached.
            seeds.iter().for_each(|seed| _ = self.play_whole(&seed.steps));
            let named: Vec<_> =
                self.runner.variables().iter().filter(|it| it.answers_to(name)).collect();
            if named.is_empty() {
                bail!(
                    "the rule `{rule}` names no state variable; `statewalk states --all -- TARGET` lists them"
                );
            }
            let values: Vec<_> = named.iter().flat_map(|it| it.values.values().cloned()).collect();
            if value.parse::<i64>().is_err() && !values.contains(value) {
                bail!(
                    "the rule `{rule}` names no value of {name}; give a number, or one of: {}",
                    values.join(", ")
                );
            }
        }
        Ok(())
    }
}

/// `steps` with each guess at a middle part, if only the last of their last two messages is answered.
fn with_parts(session: &mut Session, steps: &[Step]) -> Option<Vec<Vec<Step>>> {
    let [.., Step::Send { .. }, end @ Step::Send { connection, bytes }] = steps else {
        return None;
    };
    let [.., started, ended] = &session.play_whole(steps)?.steps[..] else { return None };
    (started.reply.is_empty() && !ended.reply.is_empty() && !ended.closed).then_some(())?;
    let attempt = |bytes| {
        [&steps[..steps.len() - 1], &[Step::Send { connection: *connection, bytes }, end.clone()]]
            .concat()
    };
    Some(unfinished(bytes).into_iter().map(attempt).collect())
}

/// Plays `steps` and then `ending`, and follows up whatever the cheap checks let pass.
fn end(
    session: &mut Session,
    steps: &[Step],
    ending: Vec<Step>,
    suspects: &mut Suspects,
) -> Result<()> {
    let whole = Conversation { steps: [steps, &ending].concat() };
    let Some(run) = session.play_whole(&whole.steps) else { return Ok(()) };
    let played = &steps[..steps.len().min(run.steps.len())];
    let lead =
        Trace::find(&run.output).map(|trace| trace.check).or(run.has_exited.then_some(Check::Exit));
    match (run.outcome, lead) {
        (Outcome::Failed(_), _) => suspects.judge(session, &whole, None),
        (_, Some(check)) if session.target.checks.has(check) => {
            _ = experiment(session, played, check, suspects)?
        }
        _ => {}
    }
    Ok(())
}

/// Says whether `check` finds anything in `steps`.
fn experiment(
    session: &mut Session,
    steps: &[Step],
    check: Check,
    suspects: &mut Suspects,
) -> Result<bool> {
    let checked = Conversation { steps: [steps, &[Step::Check(check)]].concat() };
    session.board.set_running(&checked.steps);
    if !session.runner.screen(steps, check, STEP_FUEL) {
        return Ok(false);
    } else if needs_allocations(check.name()) {
        session.run_detailed(&checked.steps, OPTIONS)?;
    } else {
        session.play_whole(&checked.steps);
    }
    suspects.judge(session, &checked, None);
    Ok(true)
}
