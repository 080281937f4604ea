//! Tells a bug from a target that only does as a variant's number says. With `timeout 2147483647`
//! it may well wait for years, and with `max_size 0` take any amount of memory.

use statewalk_model::{Setting, Step, Variant};
use statewalk_runner::Variation;

use super::proof::Confirmed;
use crate::session::Session;

/// No target runs out of time or memory because a setting has this value.
const MODERATE: &[u8] = b"100";

/// `text` with each number that is large, negative or 0 made moderate. The last two often mean no limit.
fn moderated(text: &[u8]) -> Vec<u8> {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:/".contains(byte);
    let words = text.chunk_by(|a, b| is_inside(a) == is_inside(b));
    let is_extreme = |word: &[u8]| {
        let number = str::from_utf8(word).ok().and_then(|word| word.parse::<i64>().ok());
        number.is_some_and(|number| !(1..=100).contains(&number))
    };
    words.flat_map(|word| if is_extreme(word) { MODERATE } else { word }).copied().collect()
}

impl Session {
    /// Whether `found` is a hang or a lack of memory that goes away with moderate numbers in one of the
    /// settings that statewalk has made up.
    pub fn follows_limit(&mut self, found: &Confirmed) -> bool {
        let is_of_resources = ["hang", "out-of-memory"].contains(&&*found.cause.kind);
        let Some(variant) = Variant::of(&found.steps).filter(|_| is_of_resources) else {
            return false;
        };
        (0..variant.settings.len()).any(|index| {
            let mut moderate = variant.clone();
            match &mut moderate.settings[index] {
                Setting::Add { text, .. } => *text = moderated(text),
                Setting::Edit { splice, .. } => splice.bytes = moderated(&splice.bytes),
                Setting::Arguments(words) => words.iter_mut().for_each(|it| *it = moderated(it)),
                Setting::Command(_) | Setting::Variable { .. } | Setting::Create(_) => {}
            }
            let steps: Vec<Step> = [&[moderate.step()], &found.steps[1..]].concat();
            moderate != *variant
                && !self.fails_as(&steps, &found.cause, Variation::Seed(0), |_| true)
                // A number that the target refuses shows nothing.
                && !self.runner.last_run().has_failed_start()
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_numbers_that_are_extreme_change() {
        let text = b"a=-1,0 5 1048576; 127.0.0.1:5999 v0";
        assert_eq!(super::moderated(text), b"a=100,100 5 100; 127.0.0.1:5999 v0");
    }
}
