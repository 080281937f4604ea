//! Makes a conversation smaller, one removal at a time, while a trial says that it still serves.
//!
//! Removals go from the end to the start, so the snapshots before them stay valid for a whole pass.

use statewalk_conversation::{Edit, Step};
use statewalk_model::Variant;

/// A wait of fewer milliseconds is left as it is.
const SHORTEST_HALVED: u32 = 1_000;

/// What became of a candidate.
pub enum Trial {
    /// It serves, and needs only this many of its steps.
    Serves(usize),
    Fails,
    /// It was not played, and no more will be.
    OutOfBudget,
}

struct OutOfBudget;

/// Returns ever smaller forms of `steps`: what dropping steps left, and then the smallest. There
/// are none if nothing can go. `trial` gets a candidate, and how many of its first steps are as
/// they were.
pub fn shrink(steps: &[Step], trial: impl FnMut(&[Step], usize) -> Trial) -> Vec<Vec<Step>> {
    let mut shrinker = Shrinker { steps: steps.into(), trial };
    let first_pass = shrinker.drop_steps().and_then(|()| shrinker.drop_settings());
    let mut forms = vec![shrinker.steps.clone()];
    // What was reached within the budget stands.
    let _ = first_pass.and_then(|()| shrinker.finish());
    forms.push(shrinker.steps);
    forms.dedup();
    forms.retain(|form| form != steps);
    forms
}

struct Shrinker<F> {
    steps: Vec<Step>,
    trial: F,
}

impl<F: FnMut(&[Step], usize) -> Trial> Shrinker<F> {
    /// One removal can make way for another, so this goes round until none is left.
    fn finish(&mut self) -> Result<(), OutOfBudget> {
        loop {
            let before = self.steps.clone();
            self.undo_edits()?;
            self.drop_bytes()?;
            self.shorten_waits()?;
            self.drop_steps()?;
            self.drop_settings()?;
            if self.steps == before {
                return Ok(());
            }
        }
    }

    fn drop_steps(&mut self) -> Result<(), OutOfBudget> {
        for size in halvings(self.steps.len()) {
            let mut end = self.steps.len();
            while end > 0 {
                let start = end.saturating_sub(size);
                if end - start < self.steps.len() && !repeats(&self.steps, start, end) {
                    self.offer([&self.steps[..start], &self.steps[end..]].concat(), start)?;
                }
                end = start.min(self.steps.len());
            }
        }
        Ok(())
    }

    /// The last setting goes with its step, if it can.
    fn drop_settings(&mut self) -> Result<(), OutOfBudget> {
        let settings =
            |steps: &[Step]| Variant::of(steps).map_or(Vec::new(), |it| it.settings.clone());
        for size in halvings(settings(&self.steps).len()) {
            let mut end = settings(&self.steps).len();
            while end > 0 {
                let (start, mut fewer) = (end.saturating_sub(size), settings(&self.steps));
                fewer.drain(start..end);
                if !fewer.is_empty() {
                    self.offer_step(0, Variant { settings: fewer }.step())?;
                }
                end = start;
            }
        }
        Ok(())
    }

    /// Lets live flights pass as they came, wholly or in part.
    fn undo_edits(&mut self) -> Result<(), OutOfBudget> {
        for index in (0..self.steps.len()).rev() {
            let Some(step @ Step::Forward(edit)) = self.steps.get(index) else { continue };
            let mut splices = match edit {
                _ if *step == Step::FORWARD => continue,
                Edit::Splices(splices) if splices.len() > 1 => splices.clone(),
                _ => Vec::new(),
            };
            if self.offer_step(index, Step::FORWARD)? {
                continue;
            }
            for at in (0..splices.len()).rev() {
                let fewer = [&splices[..at], &splices[at + 1..]].concat();
                if self.offer_step(index, Step::Forward(Edit::Splices(fewer.clone())))? {
                    splices = fewer;
                }
            }
        }
        Ok(())
    }

    /// Large pieces of every message come before small pieces of any, as the budget may end.
    fn drop_bytes(&mut self) -> Result<(), OutOfBudget> {
        let longest = self.steps.iter().filter_map(Step::message).map(<[u8]>::len).max();
        for size in halvings(longest.unwrap_or(0)) {
            for index in (0..self.steps.len()).rev() {
                let mut end = self.message(index).len();
                while end >= size && end <= self.message(index).len() {
                    let start = end - size;
                    if !repeats(self.message(index), start, end) {
                        let mut step = self.steps[index].clone();
                        if let Some(bytes) = step.message_mut() {
                            bytes.drain(start..end);
                        }
                        self.offer_step(index, step)?;
                    }
                    end = start;
                }
            }
        }
        Ok(())
    }

    /// A native replay takes as long as the waits say.
    fn shorten_waits(&mut self) -> Result<(), OutOfBudget> {
        for index in (0..self.steps.len()).rev() {
            while let Some(&Step::Wait { milliseconds: time @ SHORTEST_HALVED.. }) = self.steps.get(index)
                // A timer on the real kernel is less punctual, so some time is left to spare.
                && self.offer_step(index, Step::Wait { milliseconds: time / 3 })?
            {
                if !self.offer_step(index, Step::Wait { milliseconds: time / 2 })? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn message(&self, index: usize) -> &[u8] {
        self.steps.get(index).and_then(Step::message).unwrap_or_default()
    }

    fn offer_step(&mut self, index: usize, step: Step) -> Result<bool, OutOfBudget> {
        let mut candidate = self.steps.clone();
        let Some(slot) = candidate.get_mut(index) else { return Ok(false) };
        *slot = step;
        self.offer(candidate, index)
    }

    fn offer(&mut self, mut candidate: Vec<Step>, unchanged: usize) -> Result<bool, OutOfBudget> {
        match (self.trial)(&candidate, unchanged) {
            Trial::Serves(needed) => {
                candidate.truncate(needed);
                self.steps = candidate;
                Ok(true)
            }
            Trial::Fails => Ok(false),
            Trial::OutOfBudget => Err(OutOfBudget),
        }
    }
}

/// The powers of two up to `length`, largest first.
fn halvings(length: usize) -> impl Iterator<Item = usize> {
    (0..length.checked_ilog2().map_or(0, |power| power + 1)).rev().map(|power| 1 << power)
}

/// Whether the piece equals the one after it, whose removal gives the same and has just been tried.
fn repeats<T: PartialEq>(items: &[T], start: usize, end: usize) -> bool {
    items[end..].starts_with(&items[start..end])
}
