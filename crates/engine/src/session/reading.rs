//! The experiment that tells whether a variable is state: does a later message read it?
//!
//! The same steps are played from a snapshot, and from one in which the variable has another value.

use std::hash::{DefaultHasher, Hash, Hasher};

use statewalk_conversation::Step;
use statewalk_model::states::Shape;
use statewalk_model::{Effort, RunOptions, StateChange};
use statewalk_runner::{Runner, Snapshot};

use super::Session;

/// The fuel for a step. A target that loops for its altered variable has read it.
const FUEL: u64 = 20_000_000;
/// Once an experiment has cost this many nanoseconds, it plays no further steps.
const MOST_COST: u64 = 20_000_000;
/// So many of a conversation's own next steps are played.
const OWN_STEPS: usize = 8;

/// The most steps that are remembered for one variable. Values with no name must leave room.
const MOST_WITNESSES: usize = 8;
const MOST_UNNAMED_WITNESSES: usize = 2;

/// A step of a conversation that left a variable with a value.
#[derive(Clone, Copy)]
pub struct Witness {
    pub conversation: usize,
    pub step: usize,
    pub change: StateChange,
}

impl Witness {
    /// Joins one variable's `witnesses`, unless they have its value or its step. Offer the last
    /// change of a step first.
    pub fn offer(self, witnesses: &mut Vec<Self>) {
        let place = |it: &Self| (it.conversation, it.step);
        let is_like = |it: &Self| it.change.value == self.change.value || place(it) == place(&self);
        let most = if self.change.named { MOST_WITNESSES } else { MOST_UNNAMED_WITNESSES };
        if witnesses.len() < most && !witnesses.iter().any(is_like) {
            witnesses.push(self);
        }
    }
}

impl Session {
    /// Whether `variable`, as step `at` of `steps` leaves it, makes a difference to the steps after
    /// that, to the same step again, to a hang-up, or to one of some other `messages`.
    pub fn is_read<'a>(
        &mut self,
        variable: u32,
        (steps, at): (&[Step], usize),
        messages: impl Iterator<Item = &'a [u8]>,
    ) -> bool {
        if !self.runner.variables()[variable as usize].has_place {
            // With no address there is no experiment, and the compiler wrapper's choice stands.
            return true;
        }
        // A worker that dies in an altered target must not blame the conversation.
        self.board.set_running(&[]);
        let runner = &mut self.runner;
        let Some(usual) = runner.snapshot(&steps[..=at]) else { return false };
        let Some(altered) = runner.altered(&usual, variable) else { return false };
        let connection = steps[..=at].iter().rev().find_map(Step::connection).unwrap_or(0);
        let rest = Step::split_check(&steps[at + 1..]).0.iter().take(OWN_STEPS).cloned().collect();
        let own = [rest, vec![steps[at].clone()], vec![Step::Close { connection }]];
        let others = messages.map(|bytes| vec![Step::Send { connection, bytes: bytes.into() }]);
        let start = runner.spent();
        for next in own.into_iter().chain(others).filter(|it| !it.is_empty()) {
            let [a, b] = [&usual, &altered].map(|from| behaviour(runner, from, &next, variable));
            if a.zip(b).is_some_and(|(a, b)| a.differs_from(&b)) {
                return true;
            } else if runner.spent() - start > MOST_COST {
                break;
            }
        }
        false
    }
}

struct Behaviour {
    /// Of the edges, the replies and the changes of state.
    hash: u64,
    /// The first change of a bit or a handler that was altered. Those are logged only where they
    /// differ from before, so that a mere write shows in one run and not in the other.
    own: Option<i64>,
}

impl Behaviour {
    fn differs_from(&self, other: &Self) -> bool {
        self.hash != other.hash || self.own.zip(other.own).is_some_and(|(a, b)| a != b)
    }
}

/// None if the run may not repeat.
fn behaviour(
    runner: &mut Runner,
    from: &Snapshot,
    steps: &[Step],
    variable: u32,
) -> Option<Behaviour> {
    let is_relative =
        matches!(runner.variables()[variable as usize].shape, Shape::Bit(_) | Shape::Handler);
    let is_own = |change: &&StateChange| is_relative && change.variable == variable;
    let options = RunOptions { effort: Effort::Quick { fuel: FUEL }, ..RunOptions::default() };
    let run = Some(runner.run(from, steps, options)).filter(|run| !run.tainted)?;
    let mut hasher = DefaultHasher::new();
    (&run.hits, &run.replies).hash(&mut hasher);
    run.states.iter().filter(|it| !is_own(it)).for_each(|change| change.hash(&mut hasher));
    Some(Behaviour {
        hash: hasher.finish(),
        own: run.states.iter().find(is_own).map(|it| it.value),
    })
}
