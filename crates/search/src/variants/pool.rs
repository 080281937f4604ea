//! The settings with which the target has started, and mixtures of them.

use statewalk_model::Setting;

use super::vocabulary::{ascii, words_in};
use crate::random::Random;

const MOST_SETTINGS: usize = 40;
const MOST_ADDED: usize = 12;
/// Chance that an addition is taken from the best kind of member that is left.
const BEST_CHANCE: usize = 60;
/// Chance that a name which is there already keeps its line too, as some may be repeated.
const REPEAT_CHANCE: usize = 15;
const DROP_CHANCE: usize = 15;

/// Each member is a setting with all that it needs.
#[derive(Default)]
pub struct Pool {
    /// Conversations have reached new edges with these.
    pub fruitful: Vec<Vec<Setting>>,
    /// Start-up has.
    pub noticed: Vec<Vec<Setting>>,
    /// The target only starts with them.
    pub viable: Vec<Vec<Setting>>,
}

impl Pool {
    pub fn can_mix(&self) -> bool {
        self.noticed.len() + self.viable.len() > 1
    }

    /// `base` with a few more settings.
    pub fn mix(&self, base: &[Setting], random: &mut Random) -> Vec<Setting> {
        let mut mixed = base.to_vec();
        for _ in 0..random.size(MOST_ADDED) {
            let mut better = [&self.fruitful, &self.noticed].into_iter();
            let kind = better.find(|kind| !kind.is_empty() && random.chance(BEST_CHANCE));
            let added = random.pick(kind.unwrap_or(&self.viable));
            let added = added.map_or(&[][..], Vec::as_slice);
            let repeats = random.chance(REPEAT_CHANCE);
            let is_rival = |old: &Setting, new: &Setting| {
                overlap(old, new) || !repeats && name(old).is_some() && name(old) == name(new)
            };
            mixed.retain(|old| added.contains(old) || !added.iter().any(|new| is_rival(old, new)));
            for setting in added {
                mixed.extend((!mixed.contains(setting)).then(|| setting.clone()));
            }
        }
        while mixed.len() > MOST_SETTINGS || mixed.len() > 1 && random.chance(DROP_CHANCE) {
            mixed.remove(random.below(mixed.len()));
        }
        mixed
    }
}

/// Whether one takes out text at which the other is placed.
fn overlap(a: &Setting, b: &Setting) -> bool {
    let (Setting::Edit { splice: one, .. }, Setting::Edit { splice: two, .. }) = (a, b) else {
        return false;
    };
    a.path() == b.path() && one.range.start < two.range.end && two.range.start < one.range.end
}

/// What a new line or a new option sets.
pub fn name(setting: &Setting) -> Option<String> {
    let text = match setting {
        Setting::Add { text, .. } => ascii(text),
        Setting::Edit { splice, .. } if splice.bytes.ends_with(b"\n") => ascii(&splice.bytes),
        // `-o name=value` sets `name`.
        Setting::Arguments(words) => {
            let is_suboption =
                words.len() > 1 && words[1].first().is_some_and(u8::is_ascii_alphabetic);
            ascii(words.get(usize::from(is_suboption))?)
        }
        _ => return None,
    };
    words_in(&text).find(|word| *word != "-").filter(|_| !text.contains("+=")).map(String::from)
}
