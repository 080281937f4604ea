//! Turns the code that the user has named into the search's goal, and tells which of it has run.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use statewalk_model::{Outcome, Run};
use statewalk_runner::Snapshot;
use statewalk_search::{Goal, Search};
use statewalk_symbols::{EdgeMap, Focus};

use super::protocol::{Event, send};
use crate::outbox::note;
use crate::session::Session;

/// The cost of the search between two reports of the edges that it has reached.
const PERIOD: u64 = 1_000_000_000;

/// What a campaign is directed at.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DirectionOptions {
    /// The code.
    pub focus: Focus,
    /// Those of its functions and files that were named one by one, and so must have code.
    pub required: Vec<String>,
}

pub struct Direction {
    /// The edges of start-up and of failed runs, which the corpus lacks.
    others: Vec<bool>,
    due: u64,
}

impl Direction {
    /// None if there is no focus. Nothing must have been played yet, so that the last run is start-up.
    pub fn new(session: &Session, options: &DirectionOptions) -> Option<Self> {
        let mut direction =
            (!options.focus.is_empty()).then(|| Self { others: Vec::new(), due: 0 })?;
        direction.add(session.runner.last_run());
        Some(direction)
    }

    fn add(&mut self, run: &Run) {
        for edge in run.hits.iter().map(|hit| hit.edge as usize) {
            self.others.resize(self.others.len().max(edge + 1), false);
            self.others[edge] = true;
        }
    }

    pub fn observe(&mut self, run: &Run) {
        if matches!(run.outcome, Outcome::Failed(_)) {
            self.add(run);
        }
    }

    pub fn report_if_due(&mut self, session: &Session, search: &Search<Snapshot>) {
        if search.stats().cost >= self.due {
            self.report(session, search);
        }
    }

    pub fn report(&mut self, session: &Session, search: &Search<Snapshot>) {
        self.due = search.stats().cost.saturating_add(PERIOD);
        let is_reached =
            |edge: usize| self.others.get(edge) == Some(&true) || search.has_reached(edge as u32);
        let by_module = |is_counted: &dyn Fn(usize) -> bool| {
            session.by_module(
                (0..session.runner.edge_count()).map(|it| is_counted(it).into()).collect(),
            )
        };
        let later = by_module(&|edge| search.has_reached(edge as u32));
        send(Event::Reached(Box::new(Reached { all: by_module(&is_reached), later })));
    }
}

/// For each edge, 1 if it has been taken.
#[derive(Serialize, Deserialize)]
pub struct Reached {
    /// By start-up or by any run.
    pub all: Vec<statewalk_model::ModuleCounts>,
    /// By the corpus.
    pub later: Vec<statewalk_model::ModuleCounts>,
}

impl Reached {
    /// Adds what another worker has reached. It may have loaded libraries in another order.
    pub(crate) fn add(&mut self, other: Self) {
        for (own, other) in [(&mut self.all, other.all), (&mut self.later, other.later)] {
            for module in other {
                match own.iter_mut().find(|it| it.path == module.path) {
                    Some(same) => {
                        same.counts.iter_mut().zip(module.counts).for_each(|(a, b)| *a |= b)
                    }
                    None => own.push(module),
                }
            }
        }
    }
}

/// The edges of the focus, in the modules that the target starts with.
pub fn goal(session: &Session, options: &DirectionOptions) -> Result<Goal> {
    let (mut goal, mut first, mut missing) = (Goal::default(), 0, options.required.clone());
    let loaded = session.runner.loaded_code();
    for (path, count) in session.runner.edges_by_module().filter(|_| !options.focus.is_empty()) {
        let map = path.and_then(|it| EdgeMap::read(&session.runner.lasting_path(it), count).ok());
        if let Some(map) = map {
            let focused = map.focused(&options.focus);
            missing.retain(|name| !focused.names.contains(name));
            let moved =
                |edges: Vec<u32>| edges.into_iter().map(|edge| first + edge).collect::<Vec<_>>();
            let neighbours = map.neighbours(&focused.edges).into_iter();
            goal.neighbours.extend(neighbours.map(|(edge, near)| (first + edge, moved(near))));
            goal.edges.extend(moved(focused.edges));
            goal.kin.extend(moved(focused.kin));
            for module in loaded.iter().filter(|it| Some(&*it.path) == path) {
                let own = module.offset..module.offset + (module.end - module.start);
                let address = |offset: u64| (module.start + (offset - own.start)) as u32;
                let within = focused.offsets.iter().filter(|it| own.contains(&it.start));
                goal.code.extend(within.map(|it| address(it.start)..address(it.end)));
            }
        }
        first += count as u32;
    }
    if let Some(name) = missing.first() {
        bail!(
            "--focus {name}: the target has no code there, or on those lines\n\
             Name a function, or a source file and a line in a function, and build with `statewalk build`."
        );
    } else if goal.edges.is_empty() && !options.focus.is_empty() {
        note("no changed line is code of the target, so the search goes everywhere");
    }
    Ok(goal)
}
