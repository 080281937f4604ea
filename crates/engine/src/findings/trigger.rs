//! Explains what a finding needs in order to fail. Each of its steps, bytes, states and settings is
//! changed in turn, and it is played again.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::ops::Range;

use statewalk_conversation::Step;
use statewalk_model::text::{counted, escape, printable_line};
use statewalk_model::{Outcome, RunOptions, Variant};

use super::minimize::{Budget, Trials, needs_detail};
use super::proof::Confirmed;
use super::settings;
use super::shrink::Trial;
use crate::session::Session;
use crate::transcript;

/// The runs for one finding. A slow one counts as several.
const RUNS: u64 = 600;
/// So many of the variables that were changed last are tried.
const MOST_VARIABLES: usize = 24;
/// So many bytes of a part of a message are shown, and so many characters of a step.
const SHOWN_BYTES: usize = 32;
const SHOWN_STEP: usize = 120;

/// A form of the conversation that does not fail.
struct Passing {
    /// How many of the finding's edges it takes.
    shared: usize,
    steps: Vec<Step>,
    change: String,
}

struct Experiment<'a> {
    session: &'a mut Session,
    found: &'a Confirmed,
    trials: Trials<'a>,
    budget: Budget,
    nearest: Option<Passing>,
}

impl Session {
    /// The name and the text of a finding's file that tells it, with its secrets hidden.
    pub fn explain(&mut self, found: &Confirmed) -> (String, String) {
        let (trials, budget) = (Trials::of(found), Budget::of(RUNS));
        let mut it = Experiment { session: self, found, trials, budget, nearest: None };
        let parts = [it.settings(), it.states(), it.steps(), it.nearest()];
        let [settings, states, steps, nearest] = parts;
        (
            "trigger.txt".into(),
            transcript::hide(&(steps + &states + &settings + &nearest), &self.secrets),
        )
    }
}

fn shortened(text: String) -> String {
    if text.chars().count() > SHOWN_STEP {
        text.chars().take(SHOWN_STEP).chain("...".chars()).collect()
    } else {
        text
    }
}

impl Experiment<'_> {
    /// Whether `steps` fail as the finding does. None if no runs are left. They are as in the finding
    /// up to the one at `changed`. They may be shown only if their `change` is told.
    fn fails(&mut self, steps: Vec<Step>, changed: usize, change: Option<String>) -> Option<bool> {
        // The last step is always played, so that there is a run to look at.
        let Some(last) = steps.len().checked_sub(1) else { return Some(false) };
        match self.session.try_for_cause(&steps, changed.min(last), &self.trials, &mut self.budget)
        {
            Trial::Serves(_) => return Some(true),
            Trial::OutOfBudget => return None,
            Trial::Fails => {}
        }
        let run = self.session.runner.last_run();
        // A run from a snapshot lacks the edges of the steps before it.
        let before = self.found.run.steps.get(changed.min(last)).map_or(0, |it| it.hits.start);
        let hits = run.hits.iter().chain(&self.found.run.hits[..before]).map(|hit| hit.edge);
        let shared =
            hits.filter(|edge| self.trials.edges.contains(edge)).collect::<HashSet<_>>().len();
        if let Some(change) = change
            && run.outcome == Outcome::Completed
            && self.nearest.as_ref().is_none_or(|it| shared >= it.shared)
        {
            self.nearest = Some(Passing { shared, steps, change });
        }
        Some(false)
    }

    fn steps(&mut self) -> String {
        let steps = &self.found.steps;
        let without = |index: usize| [&steps[..index], &steps[index + 1..]].concat();
        let fails: Vec<_> = (0..steps.len())
            .map(|index| {
                self.fails(without(index), index, Some(format!("without step {}", index + 1)))
            })
            .collect();
        // The last message matters most, and the runs may not last for all.
        let mut bytes: Vec<_> = (0..steps.len()).rev().map(|index| self.bytes(index)).collect();
        bytes.reverse();
        let mut text = String::from("Steps:\n");
        for (number, ((step, fails), bytes)) in (1..).zip(steps.iter().zip(fails).zip(bytes)) {
            let verdict = match fails {
                Some(true) => "not needed",
                Some(false) => "needed",
                None => "not tried",
            };
            let hidden = self.session.secrets.hide_steps(std::slice::from_ref(step));
            let shown =
                hidden.iter().flat_map(|it| it.to_string().lines().next().map(String::from));
            let _ =
                writeln!(text, "  {number}. {}\n     {verdict}{bytes}", shortened(shown.collect()));
        }
        text
    }

    /// Which bytes of a step's message cannot be others. Halves that can are not looked into.
    fn bytes(&mut self, index: usize) -> String {
        let Some(message) = self.found.steps[index].message().filter(|it| !it.is_empty()) else {
            return String::new();
        };
        let has_secret = self.session.secrets.hide(message) != message;
        let (mut waiting, mut fixed) =
            (Vec::from_iter(Some(0..message.len())), Vec::<Range<usize>>::new());
        while let Some(range) = waiting.pop() {
            let mut steps = self.found.steps.clone();
            // A letter stays a letter of another name, and a digit becomes a smaller one if it can.
            let other =
                |byte: &mut u8| *byte ^= if matches!(*byte, b'2'..=b'9') { *byte & 0xe } else { 1 };
            steps[index]
                .message_mut()
                .into_iter()
                .for_each(|it| it[range.clone()].iter_mut().for_each(other));
            let change = || match range.len() {
                1 => format!("with byte {} of step {} changed", range.start, index + 1),
                _ => format!(
                    "with bytes {} to {} of step {} changed",
                    range.start,
                    range.end - 1,
                    index + 1
                ),
            };
            // A secret with one byte changed would not be recognized, so no such form is ever shown.
            match (self.fails(steps, index, (!has_secret).then(change)), fixed.last_mut()) {
                (None, _) => return "; no runs were left for its bytes".into(),
                (Some(true), _) => {}
                (Some(false), _) if range.len() > 1 => {
                    let middle = range.start.midpoint(range.end);
                    waiting.extend([middle..range.end, range.start..middle]);
                }
                (Some(false), Some(last)) if last.end == range.start => last.end = range.end,
                (Some(false), _) => fixed.push(range),
            }
        }
        let part = |range: &Range<usize>| match has_secret || range.len() > SHOWN_BYTES {
            true => format!("{} at {}", counted(range.len() as u64, "byte"), range.start),
            false => format!("\"{}\" at {}", escape(&message[range.clone()]), range.start),
        };
        match &fixed[..] {
            [] => "; any one of its bytes may be another".into(),
            [only] if only.len() == message.len() => "; all its bytes matter".into(),
            _ => format!(
                "; these bytes matter: {}",
                fixed.iter().map(part).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    fn settings(&mut self) -> String {
        let (steps, mut needed) = (&self.found.steps, Vec::new());
        let all = Variant::of(steps).map_or(&[][..], |it| &it.settings);
        for (index, setting) in all.iter().enumerate() {
            let settings = [&all[..index], &all[index + 1..]].concat();
            let variant = (!settings.is_empty()).then(|| Variant { settings }.step());
            let fewer = variant.into_iter().chain(steps[1..].iter().cloned()).collect();
            if self.fails(fewer, 0, Some(format!("without setting {}", index + 1))) != Some(true) {
                needed.push(setting.clone());
            }
        }
        match needed.is_empty() {
            true => "Needs no other settings.\n".into(),
            false => {
                settings::describe(&[Variant { settings: needed }.step()], &self.session.target)
            }
        }
    }

    /// The variables that must have their value before the last step.
    fn states(&mut self) -> String {
        let (steps, run) = (&self.found.steps, &self.found.run);
        let (played, _) = Step::split_check(steps);
        let Some(last) = played.len().checked_sub(1).filter(|_| played.len() == steps.len()) else {
            return String::new();
        };
        let before = &run.states[..run.steps.get(last).map_or(0, |it| it.states.start)];
        let mut values = BTreeMap::new();
        for change in before.iter().rev() {
            if values.len() < MOST_VARIABLES {
                values.entry(change.variable).or_insert(change.value);
            }
        }
        // A worker that dies in an altered target must not blame the conversation.
        self.session.board.set_running(&[]);
        let Some(usual) = self.session.runner.snapshot(&steps[..last]) else {
            return String::new();
        };
        let options = RunOptions { effort: self.trials.effort, ..RunOptions::default() };
        let cause = &self.found.cause;
        let mut shows = |session: &mut Session, from| {
            self.budget.charge(session.runner.run(&from, &steps[last..], options));
            let now = session.evidence().map(|it| session.cause(&it));
            // Such a start has no stack of a free, which the key of the finding may have.
            let is_same = |now: &statewalk_symbols::Cause| match needs_detail(cause) {
                true => (&now.kind, &now.function) == (&cause.kind, &cause.function),
                false => now.is_same_bug(cause),
            };
            (!self.budget.is_spent()).then(|| now.is_some_and(|now| is_same(&now)))
        };
        if values.is_empty() || shows(self.session, usual.clone()) != Some(true) {
            return String::new();
        }
        let mut lines = String::new();
        for (index, value) in values {
            let Some(altered) = self.session.runner.altered(&usual, index) else { continue };
            match shows(self.session, altered) {
                None => break,
                Some(true) => {}
                Some(false) => {
                    let variable = &self.session.runner.variables()[index as usize];
                    let line = format!(
                        "  {} = {}",
                        variable.name,
                        transcript::value_name(variable, value)
                    );
                    lines += &(printable_line(line) + "\n");
                }
            }
        }
        match lines.is_empty() {
            true => String::new(),
            false => format!("Needs these states before step {}:\n{lines}", last + 1),
        }
    }

    fn nearest(&mut self) -> String {
        let Some(Passing { steps, change, .. }) = self.nearest.take() else { return String::new() };
        let Some(start) = self.session.runner.snapshot(&[]) else { return String::new() };
        self.session.board.set_running(&steps);
        self.session.runner.run(
            &start,
            &steps,
            RunOptions { output: true, ..RunOptions::default() },
        );
        let lines = transcript::lines(
            &steps,
            self.session.runner.last_run(),
            self.session.runner.variables(),
        );
        let exchanged = lines.iter().filter(|line| line.starts_with(['>', '<']));
        // A line is cut only once its secrets are hidden, or a piece of one would be left.
        let hidden =
            exchanged.map(|line| shortened(transcript::hide(line, &self.session.secrets)) + "\n");
        format!(
            "The nearest conversation that does not fail is the one {change}:\n{}",
            hidden.collect::<String>()
        )
    }
}
