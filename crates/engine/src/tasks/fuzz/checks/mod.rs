//! Gives each new entry to the checks that are too dear for every run.

pub mod accumulation;
mod appetite;
mod payloads;
mod preparation;
mod samples;
mod trial;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::rc::Rc;

use anyhow::Result;
pub use appetite::Appetite;
use statewalk_conversation::Step;
use statewalk_model::{Check, Run};
use statewalk_search::{Config, Entry, Technique};

use super::share::Share;
use super::stack_check::SWITCH_COST;
use super::suspects::Suspects;
use crate::board::Board;
use crate::session::Session;
use payloads::Payloads;
use samples::{Sample, Samples};
use trial::Trial;

/// They get 3% of the cost, and start with enough for the first entries of a small target.
const SHARE: Share = Share::new(3, 400_000_000);
/// Leaving the search's snapshot has a cost, and the pages that trials write to slow its next runs.
/// So the trials wait for this much credit.
const BATCH_COST: u64 = 10 * SWITCH_COST;
/// What may be spent beyond the share when a campaign is about to end.
const LAST_COST: u64 = 500_000_000;
/// About how often a trial plays its conversation.
const PLAYS: u64 = 8;
/// The index of a lane's queue of random samples.
const SAMPLES: usize = 2;
/// So many random samples wait for one trial.
const MOST_SAMPLES: usize = 16;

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
    /// The entries that were too dear at their turn, cheapest first: what each needs, its lane and its index.
    dear: BinaryHeap<Reverse<(u64, usize, usize)>>,
    payloads: Payloads,
    samples: Samples,
    share: Share,
    /// What all might have cost when the last batch began.
    last_allowance: u64,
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
            dear: BinaryHeap::new(),
            payloads: Payloads::default(),
            samples: Samples::new(),
            share: SHARE,
            last_allowance: 0,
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
        let allowance = self.share.allowance(searched) + if is_ending { LAST_COST } else { 0 };
        let mut credit = allowance.saturating_sub(self.share.spent());
        while let Some(&Reverse((need, lane, index))) = self.dear.peek()
            && need <= credit
        {
            self.dear.pop();
            credit -= need;
            self.lanes[lane].queues[0].push_front(Waiting::Entry(index));
        }
        let has_batch = self.share.credit(searched) >= Some(BATCH_COST);
        let is_due = has_batch || allowance >= self.last_allowance + BATCH_COST;
        if !is_due || self.next(allowance).is_none() {
            return Ok(());
        }
        self.last_allowance = allowance;
        self.share.charge(SWITCH_COST);
        while let Some((lane, queue)) = self.next(allowance)
            && !session.board.stop_requested()
        {
            let waiting = self.lanes[lane].queues[queue].pop_front();
            // An experiment plays its entry many times over, so a dear entry waits until that is affordable.
            if let Some(Waiting::Entry(index)) = waiting {
                let need = corpus[index].cost().saturating_mul(PLAYS);
                if need > (allowance - self.share.spent().min(allowance)).max(BATCH_COST) {
                    // It must still be affordable once the change of snapshot is paid for.
                    self.dear.push(Reverse((need.saturating_add(SWITCH_COST), lane, index)));
                    continue;
                }
            }
            let steps = match &waiting {
                Some(Waiting::Entry(index)) => &corpus[*index].conversation.steps[..],
                Some(Waiting::Sample(steps)) => steps,
                None => break,
            };
            let (before, bugs) = (session.runner.spent(), suspects.new_bugs());
            self.lanes[lane].trial.play(session, steps, &mut self.payloads, suspects)?;
            if suspects.new_bugs() == bugs {
                let spent = session.runner.spent() - before;
                self.lanes[lane].spent += spent;
                self.share.charge(spent);
            }
        }
        Ok(())
    }

    /// The lane and the queue whose turn it is, when all may have cost `allowance`. A lane always
    /// has its equal part of that, whatever another has overdrawn, and keeps half of it for entries.
    fn next(&self, allowance: u64) -> Option<(usize, usize)> {
        let (part, has_credit) =
            (allowance / self.lanes.len() as u64, self.share.spent() < allowance);
        let turn = |(index, lane): (usize, &Lane)| {
            let queue = lane.queues.iter().position(|it| !it.is_empty())?;
            let may = match queue {
                SAMPLES => has_credit && lane.spent < part / 2,
                _ => has_credit || lane.spent < part,
            };
            may.then_some((index, queue))
        };
        let turns = self.lanes.iter().enumerate().filter_map(turn);
        turns.min_by_key(|&(index, queue)| (queue == SAMPLES, self.lanes[index].spent))
    }
}
