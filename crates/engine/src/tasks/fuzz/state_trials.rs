//! Decides which variables a campaign follows, by [experiment](Session::is_read) on its entries.

use std::collections::BTreeMap;

use statewalk_model::states::Shape;
use statewalk_runner::Snapshot;
use statewalk_search::{Entry, Search};

use super::share::Share;
use crate::session::Session;
use crate::session::reading::Witness;

/// The advance lets the variables of the seeds be tried before the search has begun.
const SHARE: Share = Share::new(2, 400_000_000);
/// So many other messages are tried in one experiment.
const MESSAGES: usize = 12;
const LONGEST_MESSAGE: usize = 4096;

#[derive(Default)]
struct Trial {
    witnesses: Vec<Witness>,
    /// How many of those have had an experiment.
    tried: usize,
    /// The experiments that showed nothing, and how many messages were known at the last.
    failures: usize,
    messages: usize,
}

impl Trial {
    /// Each witness gets an experiment. After that, half as many messages again must be known.
    fn is_due(&self, messages: usize) -> bool {
        self.tried < self.witnesses.len() || messages > self.messages + self.messages / 2
    }

    fn next_witness(&mut self) -> Witness {
        let count = self.witnesses.len();
        let index = if self.tried < count { self.tried } else { self.failures % count };
        self.tried = count.min(self.tried + 1);
        self.witnesses[index]
    }
}

pub struct StateTrials {
    trials: BTreeMap<u32, Trial>,
    /// The steps that found something, as an entry and a step of it.
    messages: Vec<(usize, usize)>,
    /// How many of those have been tried, by all experiments together.
    turn: usize,
    has_news: bool,
    share: Share,
}

impl StateTrials {
    pub fn new() -> Self {
        let (trials, messages) = Default::default();
        Self { trials, messages, turn: 0, has_news: false, share: SHARE }
    }

    /// Takes the entry at `index`, which is new.
    pub fn add(&mut self, index: usize, search: &Search<Snapshot>) {
        let entry = &search.corpus()[index];
        let own = entry.changes().enumerate().skip(entry.mutated_at);
        for (step, changes) in own.filter(|_| entry.is_discovery) {
            let message = entry.conversation.steps[step].message();
            if (entry.is_seed || step == entry.mutated_at)
                && message.is_some_and(|it| it.len() <= LONGEST_MESSAGE)
            {
                self.messages.push((index, step));
            }
            for change in changes.iter().rev().filter(|it| search.states().is_on_trial(it.variable))
            {
                let witnesses = &mut self.trials.entry(change.variable).or_default().witnesses;
                Witness { conversation: index, step, change: *change }.offer(witnesses);
            }
            self.has_news = true;
        }
    }

    /// Makes the experiments that its share allows when the search has cost `searched`.
    pub fn run_if_due(
        &mut self,
        session: &mut Session,
        search: &mut Search<Snapshot>,
        searched: u64,
    ) {
        while self.has_news && self.share.credit(searched).is_some() {
            self.trials.retain(|&variable, _| search.states().is_on_trial(variable));
            let variables = session.runner.variables();
            let due = self.trials.iter_mut().filter(|(_, it)| it.is_due(self.messages.len()));
            // Few flags are state, and most enums.
            let is_flag = |variable: u32| variables[variable as usize].shape == Shape::Flag;
            let Some((&variable, trial)) =
                due.min_by_key(|(it, trial)| (trial.failures, is_flag(**it)))
            else {
                self.has_news = false;
                return;
            };
            let Witness { conversation: entry, step, .. } = trial.next_witness();
            let corpus = search.corpus();
            let count = MESSAGES.min(self.messages.len());
            let messages = (self.turn..self.turn + count)
                .filter_map(|turn| message(corpus, self.messages[turn % self.messages.len()]));
            let (before, steps) = (session.runner.spent(), &corpus[entry].conversation.steps);
            let is_state = session.is_read(variable, (steps, step), messages);
            (trial.failures, trial.messages) = (trial.failures + 1, self.messages.len());
            self.turn += count;
            self.share.charge(session.runner.spent() - before);
            if is_state {
                search.prove(variable);
            }
        }
    }
}

fn message(corpus: &[Entry], (entry, step): (usize, usize)) -> Option<&[u8]> {
    Some(&corpus[entry].conversation.steps[step]).filter(|it| !it.is_live())?.message()
}
