//! Makes a conversation smaller, one removal at a time, while a trial says that it still serves.
//!
//! Removals go from the end to the start, so the snapshots before them stay valid for a whole pass.

use statewalk_conversation::{Edit, Step};
use statewalk_model::{Counter, Repeat, Variant};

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
pub fn shrink(steps: &[Step], mut trial: impl FnMut(&[Step], usize) -> Trial) -> Vec<Vec<Step>> {
    let mut shrinker = Shrinker { steps: steps.into(), trial: &mut trial };
    let first_pass = shrinker.drop_steps().and_then(|()| shrinker.drop_settings());
    let mut forms = vec![shrinker.steps.clone()];
    // What was reached within the budget stands.
    let _ = first_pass.and_then(|()| shrinker.finish());
    forms.push(shrinker.steps);
    forms.dedup();
    forms.retain(|form| form != steps);
    forms
}

struct Shrinker<'a> {
    steps: Vec<Step>,
    trial: &'a mut dyn FnMut(&[Step], usize) -> Trial,
}

impl Shrinker<'_> {
    /// One removal can make way for another, so this goes round until none is left.
    fn finish(&mut self) -> Result<(), OutOfBudget> {
        loop {
            let before = self.steps.clone();
            self.undo_edits()?;
            self.shrink_repeats()?;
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

    /// Fewer rounds come first, as they make every later trial cheaper.
    fn shrink_repeats(&mut self) -> Result<(), OutOfBudget> {
        for index in (0..self.steps.len()).rev() {
            let Some(once) = self.repeat(index).map(|it| it.with_times(1)) else { continue };
            let round = once.steps.iter().map(|step| once.counter.step_in(step, 1).into_owned());
            let mut plain = self.steps.clone();
            plain.splice(index..=index, round);
            if !self.offer(plain, index)? {
                self.lower_count(index)?;
                self.shrink_round(index)?;
            }
        }
        Ok(())
    }

    /// Finds the least count by halving. If the rounds end the conversation, they are left as they
    /// are: one play tells how many it takes.
    fn lower_count(&mut self, index: usize) -> Result<(), OutOfBudget> {
        let mut too_few = 0;
        let mut is_first = true;
        while let Some(repeat) = self.repeat(index).filter(|it| it.times > too_few + 1)
            && index + 1 < self.steps.len()
        {
            // In a second pass the count is mostly the least already.
            let times = if is_first { repeat.times - 1 } else { too_few.midpoint(repeat.times) };
            is_first = false;
            if !self.offer_step(index, repeat.with_times(times).step())? {
                too_few = times;
            }
        }
        Ok(())
    }

    /// Shrinks the steps of a round as a conversation of their own.
    fn shrink_round(&mut self, index: usize) -> Result<(), OutOfBudget> {
        let Some(repeat) = self.repeat(index).cloned() else { return Ok(()) };
        let mut spent = Ok(());
        shrink(&repeat.steps, |steps, _| {
            let is_counting = repeat.counter.is_in(steps);
            let counter = if is_counting { repeat.counter.clone() } else { Counter::default() };
            let smaller = Repeat { times: repeat.times, counter, steps: steps.into() };
            match self.offer_step(index, smaller.step()) {
                Ok(true) => Trial::Serves(steps.len()),
                Ok(false) => Trial::Fails,
                Err(over) => {
                    spent = Err(over);
                    Trial::OutOfBudget
                }
            }
        });
        spent
    }

    fn repeat(&self, index: usize) -> Option<&Repeat> {
        if let Step::Repeat(repeat) = self.steps.get(index)? { Some(repeat) } else { None }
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
