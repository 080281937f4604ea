//! Tells the supervisor of a campaign's demotions, its states and its schedule.

use std::collections::{BTreeMap, HashSet};

use statewalk_campaign::{Demoted, StateMachine, StateRecord, Unreached};
use statewalk_model::Variable;
use statewalk_model::states::{Lifetime, Shape};
use statewalk_runner::Snapshot;
use statewalk_search::{Search, StateSpace};

use super::protocol::{Event, Schedule, send};
use crate::session::{Session, warn_of_selection};
use crate::transcript::value_name;

/// The cost of the search between two records, in about nanoseconds: so much, and so much for
/// each node, transition and mutation point. Saving and sharing one takes about a hundredth of that.
const PERIOD: u64 = 2_000_000_000;
const PERIOD_PER_ITEM: u64 = 100_000;

pub struct Reporter {
    announced: HashSet<u32>,
    /// The cost at which the next record is due.
    due: u64,
    names_checked: bool,
    basis: String,
    /// Whether the folder keeps this worker's states.
    saves_states: bool,
}

impl Reporter {
    pub fn new(basis: String, saves_states: bool) -> Self {
        Self { announced: HashSet::new(), due: PERIOD, names_checked: false, basis, saves_states }
    }

    /// Called after every run, with what the search has cost so far.
    #[inline]
    pub fn report_if_due(&mut self, session: &Session, search: &mut Search<Snapshot>, cost: u64) {
        if search.states().counts().demoted > self.announced.len() {
            self.announce(session.runner.variables(), search.states());
        }
        if cost >= self.due {
            let items = self.report(session, search);
            self.due = cost.saturating_add(PERIOD + items * PERIOD_PER_ITEM);
        }
    }

    /// Returns the size of what was sent.
    pub fn report(&mut self, session: &Session, search: &mut Search<Snapshot>) -> u64 {
        if !std::mem::replace(&mut self.names_checked, true) {
            warn_of_selection(session);
        }
        let variables = session.runner.variables();
        self.announce(variables, search.states());
        if self.saves_states {
            send(Event::States(record(variables, search.states())));
        }
        let checkpoint = search.checkpoint(variables);
        let items = checkpoint.size() as u64;
        send(Event::Schedule(Box::new(Schedule { basis: self.basis.clone(), checkpoint })));
        items
    }

    fn announce(&mut self, variables: &[Variable], space: &StateSpace) {
        for (index, why) in space.demotions().filter(|(index, _)| self.announced.insert(*index)) {
            let variable = &variables[index as usize];
            let demoted = Demoted { name: variable.name.clone(), reason: why.to_string() };
            send(Event::Demoted(demoted, variable.kind));
        }
    }
}

fn record(variables: &[Variable], space: &StateSpace) -> StateRecord {
    let demotions: BTreeMap<_, _> = space.demotions().collect();
    // The runner's list also holds the many variables that are not watched.
    let mut positions = vec![0; variables.len()];
    let mut machines = Vec::new();
    for arrows in space.transitions().chunk_by(|a, b| a.variable == b.variable) {
        let index = arrows[0].variable;
        let variable = &variables[index as usize];
        positions[index as usize] = machines.len() as u32;
        machines.push(StateMachine {
            name: variable.name.clone(),
            demoted: demotions.get(&index).map(ToString::to_string),
            values: arrows.iter().map(|a| (a.to, value_name(variable, a.to))).collect(),
            transitions: arrows.iter().map(|arrow| (arrow.from, arrow.to, arrow.count)).collect(),
        });
    }
    let nodes = space.kept_nodes().map(|node| {
        (node.id, node.parent, positions[node.variable as usize], node.value, node.hits)
    });
    let mut record = StateRecord::new(machines, nodes.collect());
    let missed = |(index, variable): (u32, &Variable)| {
        let machine = record.variables.get(positions[index as usize] as usize);
        let machine = machine.filter(|machine| machine.name == variable.name);
        // Runs may have given any other variable values that were not recorded.
        let is_untouched = variable.lifetime == Lifetime::Unknown && variable.shape == Shape::Value;
        if !variable.watched || !(is_untouched || machine.is_some() && space.is_followed(index)) {
            return None;
        }
        let mut values = variable.values.clone();
        values.retain(|value, _| machine.is_none_or(|machine| !machine.values.contains_key(value)));
        (!values.is_empty()).then(|| Unreached { name: variable.name.clone(), values })
    };
    record.unreached = Some((0..).zip(variables).filter_map(missed).collect());
    record
}
