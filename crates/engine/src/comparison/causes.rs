//! Minimizes differences, and tells which have the same cause.
//!
//! The code behind a difference runs only where the sides differ. So two differences have one cause
//! if they share an edge that agreeing conversations hardly take. One with no such edge, as when
//! only a constant has changed, is known by its first words.

use anyhow::Result;
use statewalk_campaign::{Recheck, Verdict};
use statewalk_conversation::Step;

use super::pair::{Compared, Pair};
use crate::findings::shrink::{Trial, shrink};

/// Two implementations may differ in hundreds of ways. The first so many are reported.
const MOST_CAUSES: usize = 64;
/// The conversations that are spent on minimizing one.
const MOST_TRIALS: usize = 1500;

struct Known {
    rare: [Vec<u32>; 2],
    shape: String,
}

#[derive(Default)]
pub struct Causes(Vec<Known>);

impl Causes {
    fn has(&self, found: &Compared, steps: &[Step]) -> bool {
        let shape = found.difference.shape(steps);
        self.0.iter().any(|known| {
            let mut sides = known.rare.iter().zip(&found.rare);
            sides.any(|(known, new)| new.iter().any(|edge| known.binary_search(edge).is_ok()))
                || found.rare.iter().all(Vec::is_empty) && known.shape == shape
        })
    }

    fn add(&mut self, found: Compared, steps: &[Step]) {
        self.0.push(Known { shape: found.difference.shape(steps), rare: found.rare });
    }

    /// Takes a difference that has been saved. Gives its verdict.
    pub fn recall(&mut self, pair: &mut Pair, steps: &[Step]) -> Result<Recheck> {
        let Some(seen) = pair.observe(steps)? else {
            return Ok(Verdict::Diverged.because("the two sides can no longer be compared on it"));
        };
        let Some(found) = pair.judge(steps, seen)? else { return Ok(Verdict::Fixed.because("")) };
        // The trials show which of its edges are common.
        let smallest = minimize(pair, steps, &found)?;
        pair.compare(&smallest)?.into_iter().for_each(|found| self.add(found, &smallest));
        Ok(Verdict::Failing.because(""))
    }

    /// The smallest form of `steps`, if they show a difference with a new cause.
    pub fn examine(&mut self, pair: &mut Pair, steps: &[Step]) -> Result<Option<Vec<Step>>> {
        let is_wanted = self.0.len() < MOST_CAUSES;
        let found = if is_wanted { pair.compare(steps)? } else { None };
        let Some(found) = found else { return Ok(None) };
        // Later steps may take the edges of another cause.
        let steps = &steps[..=found.difference.step];
        let Some(found) = pair.compare(steps)?.filter(|it| !self.has(it, steps)) else {
            return Ok(None);
        };
        let smallest = minimize(pair, steps, &found)?;
        let Some(found) = pair.compare(&smallest)?.filter(|it| !self.has(it, &smallest)) else {
            return Ok(None);
        };
        self.add(found, &smallest);
        Ok(Some(smallest))
    }
}

fn minimize(pair: &mut Pair, steps: &[Step], found: &Compared) -> Result<Vec<Step>> {
    let (shape, mut trials, mut failure) = (found.difference.shape(steps), 0..MOST_TRIALS, None);
    let mut forms =
        shrink(steps, |candidate, _| match trials.next().map(|_| pair.compare(candidate)) {
            // The words that count are those of the first form, or a byte that goes would change them.
            Some(Ok(Some(now))) if now.difference.shape(steps) == shape => {
                Trial::Serves(now.difference.step + 1)
            }
            Some(Ok(_)) => Trial::Fails,
            over => {
                failure = over.and_then(Result::err);
                Trial::OutOfBudget
            }
        });
    failure.map_or_else(|| Ok(forms.pop().unwrap_or_else(|| steps.into())), Err)
}
