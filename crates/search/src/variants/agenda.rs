//! The trials that are yet to be made, the most promising first.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use statewalk_model::{Setting, TrialStart};

use super::complaint::Complaint;
use super::slot::Slot;
use super::values::Value;
use crate::random::Random;

/// Past so many waiting trials, only the most promising are still taken.
const MOST_WAITING: usize = 50_000;

/// The settings that come before the one on trial, as it means nothing without them.
#[derive(Default)]
pub struct Context {
    pub settings: Vec<Setting>,
    /// Why the target does not start with them alone, if it does not.
    pub complaint: Complaint,
    /// How many of them were added to make the target start.
    pub repairs: usize,
    /// Whether conversations have reached new edges with them.
    pub is_fruitful: bool,
}

/// What a trial is for.
#[derive(Clone)]
pub enum Purpose {
    /// Has the marker for a name, to show the names that the target knows and how it refuses others.
    Names,
    /// Has the marker for a value, to show whether the name is known and what it takes.
    Values { is_known: bool },
    /// Tries a value.
    Set(Value),
    /// Tries a setting as it is.
    Whole(Setting),
}

#[derive(Clone)]
pub struct Trial {
    pub context: Rc<Context>,
    pub slot: usize,
    pub name: Rc<str>,
    /// The first words of the value, which are known to be good, with a separator after them.
    pub stem: Value,
    pub purpose: Purpose,
}

impl Trial {
    pub fn new(slot: usize, name: &str, purpose: Purpose) -> Self {
        Self { context: Rc::default(), slot, name: name.into(), stem: Value::default(), purpose }
    }

    /// The same name in the same place, for another purpose.
    pub fn with(&self, purpose: Purpose) -> Self {
        Self { purpose, ..self.clone() }
    }

    /// The whole value, with its stem.
    pub fn value(&self, slots: &[Slot]) -> Value {
        let last = match &self.purpose {
            Purpose::Whole(_) => Value::default(),
            Purpose::Names => Value::bare("1"),
            Purpose::Values { .. } => Value::string(TrialStart::MARKER, &slots[self.slot].style),
            Purpose::Set(value) => value.clone(),
        };
        Value {
            text: self.stem.text.clone() + &last.text,
            made: last.made.or(self.stem.made.clone()),
        }
    }

    /// Those of its context, and then its own.
    pub fn settings(&self, slots: &[Slot]) -> Vec<Setting> {
        let Value { text, made } = self.value(slots);
        let own = match &self.purpose {
            Purpose::Whole(setting) => setting.clone(),
            _ => slots[self.slot].write(&self.name, &text),
        };
        self.context
            .settings
            .iter()
            .cloned()
            .chain(made.map(Setting::Create))
            .chain([own])
            .collect()
    }
}

/// How soon a trial is made.
#[derive(Clone, Copy)]
pub enum Promise {
    /// The others depend on it.
    First,
    /// The target or a sample has shown it.
    Shown,
    Likely,
    Guessed,
}

#[derive(Default)]
pub struct Agenda {
    by_promise: [Vec<Trial>; 4],
    /// The hashes of the settings of all trials so far.
    seen: FxHashSet<u64>,
}

impl Agenda {
    pub fn add(&mut self, promise: Promise, trial: Trial) {
        let waiting = &mut self.by_promise[promise as usize];
        waiting.extend((waiting.len() < MOST_WAITING).then_some(trial));
    }

    /// Workers have seeds of their own, and so take different trials.
    pub fn take(&mut self, random: &mut Random) -> Option<Trial> {
        let waiting = self.by_promise.iter_mut().find(|waiting| !waiting.is_empty())?;
        Some(waiting.swap_remove(random.below(waiting.len())))
    }

    /// Whether this is the first time that `settings` are tried.
    pub fn is_new(&mut self, settings: &[Setting]) -> bool {
        self.seen.insert(std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, settings))
    }
}
