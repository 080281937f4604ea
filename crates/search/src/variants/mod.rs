//! Proposes variants of the target's configuration, and learns from how it starts with each.
//!
//! No format is known here. A new setting is written with the punctuation of the present ones. A
//! made-up word in place of a name or a value shows what the target expects there, and how it
//! refuses what it does not know. docs/internals/variants.md has the whole method.

mod agenda;
mod blocks;
mod complaint;
mod kin;
mod layout;
mod learn;
mod pool;
mod rules;
mod samples;
mod slot;
mod statement;
mod usage;
mod values;
mod vocabulary;

use statewalk_model::{Setting, TrialStart, Variant};

use crate::random::Random;
use agenda::{Agenda, Promise, Purpose, Trial};
use layout::Layout;
use learn::Knowledge;
use pool::Pool;
pub use rules::{Rules, VariedFile};
pub use samples::SampleFile;
use samples::Samples;
use slot::{Place, Slot};
use statement::Statement;
use vocabulary::{Vocabulary, is_name};

/// Chance of a mixture of known settings, while single ones are still on the agenda.
const MIX_CHANCE: usize = 20;
/// Chance, once the agenda is empty, that any word of the target is tried as a name.
const GUESS_CHANCE: usize = 40;
/// Chance that a mixture builds on the variant of an entry of the corpus.
const PARENT_CHANCE: usize = 70;
/// Chance that one of the user's variants is taken, to play the corpus with it.
const GIVEN_CHANCE: usize = 5;
/// After so many proposals in a row that have been tried before, nothing is proposed for now.
const MOST_REPEATS: usize = 200;

/// The variant to try next.
pub struct Proposal {
    /// Its settings.
    pub variant: Variant,
    /// Whether it has the marker, whose way through start-up is then wanted.
    pub has_marker: bool,
    trial: Option<Trial>,
}

/// What the caller has found out, besides the start itself.
#[derive(Default)]
pub struct Clues {
    /// The words of the modules that this start was the first to load.
    pub words: Vec<Vec<u8>>,
    /// What would have led to a file that exists, in the marker's place.
    pub file_names: Vec<String>,
}

/// The search among configurations.
pub struct Explorer {
    rules: Rules,
    random: Random,
    vocabulary: Vocabulary,
    samples: Samples,
    slots: Vec<Slot>,
    agenda: Agenda,
    knowledge: Knowledge,
    pool: Pool,
    /// Whether the value of a name looks secret. A sample's is then not used as it is.
    looks_secret: fn(&str, &str) -> bool,
}

impl Explorer {
    /// `usual` is the start with no variant, and `words` are those of the target's files.
    pub fn new(
        rules: Rules,
        seed: u64,
        usual: &TrialStart,
        words: &[Vec<u8>],
        samples: Vec<SampleFile>,
        looks_secret: fn(&str, &str) -> bool,
    ) -> Self {
        let (vocabulary, slots, agenda, pool) = Default::default();
        let (random, knowledge) = (Random::new(seed), Knowledge::of(usual));
        let mut new = Self {
            rules,
            random,
            vocabulary,
            samples: Samples::default(),
            slots,
            agenda,
            knowledge,
            pool,
            looks_secret,
        };
        new.vocabulary.add(words);
        samples.into_iter().for_each(|file| new.samples.add(file));
        for file in new.rules.files.clone() {
            new.add_file(Layout::of(&file.path, &file.contents));
        }
        new
    }

    /// The rules, with all that has been learnt of which options mean the same.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// `parent` is the variant of some entry of the corpus.
    pub fn propose(&mut self, parent: Option<&Variant>) -> Option<Proposal> {
        let takes_given = !self.rules.varies() || self.random.chance(GIVEN_CHANCE);
        if let Some(given) = self.random.pick(&self.rules.given).filter(|_| takes_given) {
            return Some(Proposal { variant: given.clone(), has_marker: false, trial: None });
        }
        (0..MOST_REPEATS).find_map(|_| {
            let trial = self.next_trial();
            let settings = match &trial {
                Some(trial) => trial.settings(&self.slots),
                None => self.mixture(parent),
            };
            let purpose = trial.as_ref().map(|trial| &trial.purpose);
            let has_marker = matches!(purpose, Some(Purpose::Names | Purpose::Values { .. }));
            let variant = Variant { settings };
            let is_wanted = !variant.settings.is_empty()
                && self.rules.tolerates(&variant)
                && self.agenda.is_new(&variant.settings);
            is_wanted.then_some(Proposal { variant, has_marker, trial })
        })
    }

    /// Says that conversations have reached new edges with `variant`.
    pub fn reward(&mut self, variant: Variant) {
        if !variant.settings.is_empty() && !self.pool.fruitful.contains(&variant.settings) {
            self.try_beside(&variant.settings);
            self.pool.fruitful.push(variant.settings);
        }
    }

    /// None stands for a mixture.
    fn next_trial(&mut self) -> Option<Trial> {
        if self.pool.can_mix() && self.random.chance(MIX_CHANCE) {
            return None;
        }
        while let Some(trial) = self.agenda.take(&mut self.random) {
            if self.knowledge.is_worth(&trial) {
                return Some(trial);
            }
        }
        if self.pool.can_mix() && !self.random.chance(GUESS_CHANCE) {
            return None;
        }
        let slot = self.random.below(self.slots.len());
        let name = self.random.pick(&self.vocabulary.words).filter(|word| is_name(word))?;
        Some(match self.slots.get(slot)?.owner() {
            None => Trial::new(slot, name, Purpose::Values { is_known: false }),
            Some(owner) if self.rules.is_pinned(owner) => return None,
            Some(owner) => {
                let value = values::Value::string(name, &self.slots[slot].style);
                let is_list = matches!(self.slots[slot].takes, slot::Takes::Item { .. });
                is_list.then(|| Trial::new(slot, owner, Purpose::Set(value)))?
            }
        })
    }

    fn mixture(&mut self, parent: Option<&Variant>) -> Vec<Setting> {
        let parent = parent.filter(|_| self.random.chance(PARENT_CHANCE));
        self.pool.mix(parent.map_or(&[], |it| &it.settings), &mut self.random)
    }

    /// Returns its index. `marker` is a name that the target cannot know.
    fn add_slot(&mut self, slot: Slot, marker: &str) -> usize {
        let index = self.slots.len();
        match slot.owner() {
            None => {
                self.agenda.add(Promise::First, Trial::new(index, marker, Purpose::Names));
            }
            Some(name) if !self.rules.is_pinned(name) => {
                self.agenda.add(
                    Promise::Shown,
                    Trial::new(index, name, Purpose::Values { is_known: true }),
                );
            }
            Some(_) => {}
        }
        self.slots.push(slot);
        index
    }

    fn add_file(&mut self, Layout { slots, names, removals }: Layout) {
        let first = self.slots.len();
        // Where all names have a dot, one without may be taken for a variable.
        let has_dots = !names.is_empty() && names.iter().all(|(name, _)| name.contains('.'));
        let marker = vec![TrialStart::MARKER; 1 + usize::from(has_dots)].join(".");
        slots.into_iter().for_each(|slot| _ = self.add_slot(slot, &marker));
        for (name, slot) in names {
            let trial = Trial::new(first + slot, &name, Purpose::Values { is_known: true });
            self.agenda.add(Promise::Shown, trial);
        }
        for removal in removals {
            self.agenda.add(Promise::Likely, Trial::new(first, "", Purpose::Whole(removal)));
        }
        let is_end = |slot: &Slot| matches!(slot.place, Place::End(_));
        if let Some(slot) = (first..self.slots.len()).find(|&slot| is_end(&self.slots[slot])) {
            self.add_blocks(slot);
        }
    }

    /// Plans to add those blocks of the samples to `slot` whose settings the target may know.
    fn add_blocks(&mut self, slot: usize) {
        let Place::End(path) = &self.slots[slot].place else { return };
        for block in &self.samples.blocks {
            let statements = || block.settings.iter().filter_map(|line| Statement::of(line));
            let Some(known) = statements().find(|it| self.vocabulary.has(it.name)) else {
                continue;
            };
            let safe = |line: &String| match Statement::of(line) {
                Some(it) => line.replacen(it.value, &self.without_secrets(it.name, it.value), 1),
                None => self.without_secrets("", line),
            };
            let text = block.lines().iter().map(safe).collect::<Vec<_>>().join("\n").into();
            let purpose = Purpose::Whole(Setting::Add { path: path.to_vec(), text });
            self.agenda.add(Promise::Likely, Trial::new(slot, known.name, purpose));
        }
    }
}
