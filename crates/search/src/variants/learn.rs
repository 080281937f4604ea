//! Draws the next trials from how a start has gone.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_model::{Setting, TrialStart, Variant};

use super::agenda::{Context, Promise, Purpose, Trial};
use super::complaint::{self, Complaint};
use super::kin::kin;
use super::slot::{Place, Slot, Takes};
use super::values::{self, ADDRESS, Value, WORD};
use super::vocabulary::{ascii, is_name, tidy, words_in};
use super::{Clues, Explorer, Proposal, usage};

/// So many settings may be added to one with which the target does not start.
const MOST_REPAIRS: usize = 3;
/// Related names are tried beside a variant with at most so many names.
const MOST_BESIDE: usize = 4;
/// The most words in a value.
const MOST_WORDS: usize = 6;
/// A value that has never been taken is given up after so many names.
const MOST_REFUSALS: u32 = 60;
/// A shorter name is in an error message by chance.
const SHORTEST_MENTIONED: usize = 4;
/// More lines are the program's help, which names every option.
const LONGEST_COMPLAINT: usize = 6;
/// With fewer options in its help, a program is asked for every letter.
const FEWEST_OPTIONS: usize = 3;

#[derive(Default)]
pub struct Knowledge {
    /// The edges that any start has taken.
    edges: FxHashSet<u32>,
    /// What the usual start prints.
    usual_lines: Vec<String>,
    /// What the target says to an unknown name in each slot.
    refusals: FxHashMap<usize, Complaint>,
    /// The names that it knows, each with its slot, and those with which it has started.
    names: Vec<(usize, Rc<str>)>,
    viable: FxHashSet<(usize, Rc<str>)>,
    /// All names that it has shown to know, tried or not.
    certain: BTreeSet<String>,
    /// How often each value has been refused, or None once it has been taken.
    values: FxHashMap<String, Option<u32>>,
    /// The sets of names beside which related ones have been tried.
    tried_beside: FxHashSet<Vec<String>>,
    /// The failed starts that have been followed up.
    repaired: FxHashSet<(Rc<str>, Vec<String>, bool)>,
}

/// What a start has shown, in the terms of its trial.
struct Outcome<'a> {
    trial: &'a Trial,
    settings: &'a [Setting],
    start: &'a TrialStart,
    clues: &'a Clues,
    /// What it printed, and the usual start does not.
    lines: Vec<String>,
    has_new_edges: bool,
}

impl Knowledge {
    pub fn of(usual: &TrialStart) -> Self {
        let (edges, usual_lines) =
            (usual.edges.iter().copied().collect(), complaint::lines(&usual.output));
        Self { edges, usual_lines, ..Self::default() }
    }

    pub fn is_worth(&self, trial: &Trial) -> bool {
        match &trial.purpose {
            Purpose::Set(value) => {
                self.values.get(&value.text).copied().flatten().is_none_or(|it| it < MOST_REFUSALS)
            }
            // A name that needs no other setting is not tried again with each of them.
            Purpose::Values { .. }
                if !trial.context.settings.is_empty() && trial.stem.text.is_empty() =>
            {
                trial.context.is_fruitful
                    || !trial.context.complaint.0.is_empty()
                    || !self.viable.contains(&(trial.slot, trial.name.clone()))
            }
            _ => true,
        }
    }
}

impl Explorer {
    /// Learns from the `start` with the variant of `proposal`. Returns whether that start has taken
    /// edges that none took before, which shows that the target has noticed a setting.
    pub fn observe(&mut self, proposal: &Proposal, start: &TrialStart, clues: &Clues) -> bool {
        let known = self.knowledge.edges.len();
        self.knowledge.edges.extend(&start.edges);
        let has_new_edges = self.knowledge.edges.len() > known;
        let new_words = self.vocabulary.add(&clues.words).to_vec();
        let Some(trial) = &proposal.trial else { return has_new_edges };
        let mut lines = complaint::lines(&start.output);
        lines.retain(|line| !self.knowledge.usual_lines.contains(line));
        let settings = &proposal.variant.settings;
        let outcome = Outcome { trial, settings, start, clues, lines, has_new_edges };
        match trial.purpose {
            Purpose::Names => self.learn_names(&outcome),
            Purpose::Values { is_known } if self.is_noticed(&outcome, is_known) => {
                self.learn_values(&outcome);
                self.follow_up(&outcome, &new_words);
            }
            Purpose::Values { .. } => {}
            Purpose::Set(_) | Purpose::Whole(_) => self.follow_up(&outcome, &new_words),
        }
        has_new_edges
    }

    /// Plans to find out whether `name` is known, and what it takes.
    fn ask(
        &mut self,
        promise: Promise,
        context: &Rc<Context>,
        slot: usize,
        name: &str,
        is_known: bool,
    ) {
        self.knowledge.certain.extend(is_known.then(|| name.into()));
        let trial = Trial::new(slot, name, Purpose::Values { is_known });
        self.agenda.add(promise, Trial { context: context.clone(), ..trial });
    }

    /// Plans to try the names that belong with `settings` again, together with those.
    /// A setting often means nothing until another has turned its feature on.
    pub(super) fn try_beside(&mut self, settings: &[Setting]) {
        let own: Vec<_> = settings.iter().filter_map(super::pool::name).collect();
        let mut sorted = own.clone();
        sorted.sort_unstable();
        if own.len() > MOST_BESIDE || !self.knowledge.tried_beside.insert(sorted) {
            return;
        }
        let context =
            Context { settings: settings.into(), is_fruitful: true, ..Context::default() };
        let (context, names) = (Rc::new(context), self.knowledge.names.clone());
        let all: Vec<_> = names.iter().map(|(_, name)| &**name).collect();
        let related: Vec<_> =
            own.iter().flat_map(|it| kin(it, &all, &self.samples.names)).collect();
        for (slot, name) in &names {
            if related.contains(&&**name) && own.iter().all(|it| it != &**name) {
                self.ask(Promise::Shown, &context, *slot, name, true);
            }
        }
    }

    /// The program's own words that it compared with the marker. Any other may be the user's secret.
    fn compared(&self, start: &TrialStart) -> Vec<String> {
        let all = start.compared.iter().map(|word| tidy(&ascii(word)).to_owned());
        all.filter(|word| self.vocabulary.has(word)).collect()
    }

    /// Has it add arguments, given what the target prints when it is asked for `help`.
    pub fn add_arguments(&mut self, help: &[u8]) {
        let paragraphs = usage::paragraphs(&ascii(help), &self.vocabulary);
        usage::examples(&ascii(help))
            .for_each(|(name, value)| self.samples.add_value(name, "=", value));
        let (context, first) = (&Rc::default(), self.slots.len());
        for between in [" ", "="] {
            self.add_slot(Slot::argument("--", between), TrialStart::MARKER);
        }
        if paragraphs.len() < FEWEST_OPTIONS {
            for letter in ('a'..='z').chain('A'..='Z') {
                self.ask(Promise::Likely, context, first, &format!("-{letter}"), false);
            }
        }
        for usage::Paragraph { options, uses_equals, is_flag, suboptions } in paragraphs {
            self.rules.add_aliases(&options);
            let Some(option) = options.iter().max_by_key(|option| option.len()) else { continue };
            let slot = first + usize::from(uses_equals && option.len() > 2);
            if is_flag {
                self.agenda
                    .add(Promise::Shown, Trial::new(slot, option, Purpose::Set(Value::default())));
            }
            // Some programs leave the value out of their help.
            self.ask(
                if is_flag { Promise::Guessed } else { Promise::Shown },
                context,
                slot,
                option,
                true,
            );
            let before = format!("{option} ");
            if suboptions.len() > 1 && self.slots.iter().all(|slot| slot.before != before) {
                let slot = self.add_slot(Slot::argument(&before, "="), TrialStart::MARKER);
                suboptions
                    .iter()
                    .for_each(|name| self.ask(Promise::Shown, context, slot, name, true));
            }
        }
    }

    fn learn_names(&mut self, Outcome { trial, start, lines, .. }: &Outcome) {
        // A program that prints its help on any mistake has said what matters in the first lines.
        let with_marker = lines.iter().filter(|line| line.contains(TrialStart::MARKER)).take(1);
        let refusal = with_marker.cloned().collect::<Vec<_>>();
        let refusal =
            if refusal.is_empty() { lines.iter().take(1).cloned().collect() } else { refusal };
        self.knowledge.refusals.insert(trial.slot, Complaint(refusal));
        for name in self.compared(start).iter().filter(|name| is_name(name)) {
            self.ask(Promise::Shown, &trial.context, trial.slot, name, true);
        }
        if !matches!(self.slots[trial.slot].place, Place::Arguments) {
            let mut names = self.samples.names.clone();
            names.retain(|name| self.vocabulary.has(name));
            names.iter().for_each(|name| {
                self.ask(Promise::Likely, &trial.context, trial.slot, name, false)
            });
        }
    }

    /// Whether the target has taken the name, or one more word of a value, for something.
    fn is_noticed(&self, outcome: &Outcome, is_known: bool) -> bool {
        let Outcome { trial, start, lines, has_new_edges, .. } = outcome;
        let refusal = self.knowledge.refusals.get(&trial.slot).filter(|it| !it.0.is_empty());
        if trial.context.complaint.is_among(lines) {
            false
        } else if !trial.stem.text.is_empty() {
            *has_new_edges || !self.compared(start).is_empty() && !start.serves
        } else {
            is_known || refusal.map_or(*has_new_edges, |refusal| !refusal.is_among(lines))
        }
    }

    fn learn_values(&mut self, Outcome { trial, start, clues, .. }: &Outcome) {
        let slot = self.slots[trial.slot].clone();
        let (name, style) = (&*trial.name, &*slot.style);
        let strings = |words: &[String]| -> Vec<Value> {
            words.iter().map(|word| Value::string(word, style)).collect()
        };
        let compared = self.compared(start);
        let mut shown = [strings(&compared), strings(&clues.file_names)].concat();
        let (mut likely, mut guessed) = (Vec::new(), Vec::new());
        let paths = values::paths(name, self.samples.file_for(name), style);
        if let Takes::Value { present, .. } | Takes::Item { present, .. } = &slot.takes {
            for word in words_in(present).filter(|word| self.vocabulary.has(word)) {
                shown.extend(strings(&self.vocabulary.siblings(word)));
                guessed.extend(strings(&self.vocabulary.neighbours(word)));
            }
        }
        if !matches!(slot.takes, Takes::Item { .. }) {
            if start.missing.is_empty() { &mut guessed } else { &mut shown }.extend(paths);
            if compared.is_empty() { &mut likely } else { &mut guessed }.extend(values::numbers());
            // What takes the marker as it is, or has named its choices, is seldom any of these.
            let is_unknown = compared.is_empty() && (!start.serves || trial.context.repairs > 0);
            if is_unknown { &mut likely } else { &mut guessed }.extend(values::usual(
                name,
                style,
                &self.vocabulary,
            ));
            guessed.extend(values::extremes());
        }
        if trial.stem.text.is_empty() {
            if slot.takes == Takes::Setting {
                let is_argument = matches!(slot.place, Place::Arguments);
                if is_argument || !start.serves { &mut shown } else { &mut likely }
                    .push(Value::default());
                self.meet_name(trial);
            }
            self.try_samples(trial, &slot);
        }
        // What mends a start is worth as much as what has led to it.
        if trial.context.repairs > 0 {
            shown.append(&mut likely);
        }
        // Each name has had its guesses once, and they are too many to have again with others.
        if trial.context.is_fruitful {
            guessed.retain(|value| value.text.contains(Variant::OWN_PATHS));
            shown.extend(likely.extract_if(.., |value| value.text == "1"));
        }
        for (promise, values) in
            [(Promise::Shown, shown), (Promise::Likely, likely), (Promise::Guessed, guessed)]
        {
            values
                .into_iter()
                .for_each(|it| self.agenda.add(promise, trial.with(Purpose::Set(it))));
        }
    }

    /// Notes a name that the target knows. Those beside it in its files may well be names too.
    fn meet_name(&mut self, trial: &Trial) {
        let known = (trial.slot, trial.name.clone());
        if !self.knowledge.names.contains(&known) {
            self.knowledge.names.push(known);
            self.knowledge.certain.insert(trial.name.to_string());
            let is_plain = !trial.context.complaint.0.is_empty();
            let context = if is_plain { Rc::default() } else { trial.context.clone() };
            for name in self.vocabulary.neighbours(&trial.name) {
                self.ask(Promise::Likely, &context, trial.slot, &name, false);
            }
        }
    }

    fn try_samples(&mut self, trial: &Trial, slot: &Slot) {
        for (between, value) in self.samples.values(&trial.name) {
            let value = self.without_secrets(&trial.name, value);
            let purposes = match slot.takes {
                Takes::Item { .. } => words_in(&value)
                    .map(|item| Purpose::Set(Value::string(item, &slot.style)))
                    .collect(),
                _ if between.contains('+') => {
                    let whole = slot.write_whole(&format!("{}{between}{value}", trial.name));
                    Vec::from_iter((slot.takes == Takes::Setting).then_some(Purpose::Whole(whole)))
                }
                _ => {
                    let file = self.samples.file_for(&trial.name);
                    let own = values::relocated(&trial.name, &value, file).into_iter();
                    own.chain([Value::bare(&value)]).map(Purpose::Set).collect()
                }
            };
            purposes.into_iter().for_each(|it| self.agenda.add(Promise::Shown, trial.with(it)));
        }
    }

    /// A source tree may hold somebody's real configuration.
    pub(super) fn without_secrets(&self, name: &str, value: &str) -> String {
        let is_secret = (self.looks_secret)(name, value);
        let pieces = value.split_inclusive(|it: char| !super::vocabulary::is_name_part(it));
        let piece = |piece: &str| match words_in(piece).next() {
            Some(word) if is_secret && word.len() > 3 && !self.vocabulary.has(word) => {
                piece.replace(word, WORD)
            }
            _ => piece.into(),
        };
        pieces.map(piece).collect()
    }

    fn follow_up(&mut self, outcome: &Outcome, new_words: &[String]) {
        let Outcome { trial, settings, start, lines, has_new_edges, .. } = outcome;
        if let Purpose::Set(value) = &trial.purpose {
            let refusals = self.knowledge.values.entry(value.text.clone()).or_insert(Some(0));
            *refusals = refusals.filter(|_| !start.serves).map(|count| count + 1);
        }
        if !start.serves {
            return self.repair(outcome);
        }
        let refusal = self.knowledge.refusals.get(&trial.slot);
        if refusal.is_some_and(|refusal| refusal.is_among(lines)) {
            return;
        }
        if *has_new_edges { &mut self.pool.noticed } else { &mut self.pool.viable }
            .push(settings.to_vec());
        let is_first = self.knowledge.viable.insert((trial.slot, trial.name.clone()));
        let value = trial.value(&self.slots);
        let context = Rc::new(Context { settings: settings.to_vec(), ..Context::default() });
        let is_mended = trial.context.repairs > 0 && trial.stem.text.is_empty();
        if is_mended && (is_first || matches!(trial.purpose, Purpose::Values { .. })) {
            // Names that were refused so far may belong to the block that has now been opened.
            for (slot, name) in self.knowledge.names.clone() {
                self.ask(Promise::Likely, &context, slot, &name, true);
            }
        }
        if *has_new_edges {
            let mut names: Vec<_> = new_words.iter().filter(|it| is_name(it)).cloned().collect();
            let text = settings.last().map(Setting::to_string).unwrap_or_default();
            let brought = words_in(&text).filter(|word| *word != &*trial.name).last();
            names.extend(brought.map(|word| self.vocabulary.related(word)).unwrap_or_default());
            let blocks = (0..self.slots.len()).filter(|&it| self.slots[it].takes == Takes::Setting);
            for slot in blocks.collect::<Vec<_>>() {
                for name in &names {
                    let promise = if self.samples.values(name).is_empty() {
                        Promise::Likely
                    } else {
                        Promise::Shown
                    };
                    self.ask(promise, &context, slot, name, false);
                }
            }
        }
        if *has_new_edges || is_mended && matches!(trial.purpose, Purpose::Values { .. }) {
            self.extend(trial, value);
        }
    }

    /// Plans to find out whether a value that was taken may have one more word.
    fn extend(&mut self, trial: &Trial, value: Value) {
        let slot = &self.slots[trial.slot];
        let separator = if slot.between.trim().is_empty() { ' ' } else { ',' };
        let is_open = slot.takes == Takes::Setting
            && slot.style.quote.is_empty()
            && !matches!(slot.place, Place::Arguments)
            && (1..MOST_WORDS).contains(&value.text.split_terminator(separator).count());
        if is_open {
            let stem = Value { text: format!("{}{separator}", value.text), ..value };
            let promise = if trial.context.repairs > 0 { Promise::Shown } else { Promise::Likely };
            self.agenda
                .add(promise, Trial { stem, ..trial.with(Purpose::Values { is_known: false }) });
        }
    }

    /// The known names in `line`, perhaps as plurals, other than that of `trial`.
    fn mentioned(&self, line: &str, trial: &Trial) -> Vec<String> {
        let is_mentioned = |name: &&String| {
            let mut rests = words_in(line).filter_map(|word| word.strip_prefix(name.as_str()));
            name.len() >= SHORTEST_MENTIONED
                && rests.any(|rest| ["", "s", "es", "."].contains(&rest))
        };
        let names = self.knowledge.certain.iter().filter(is_mentioned);
        names.filter(|name| name.as_str() != &*trial.name).cloned().collect()
    }

    /// Plans to add what the target may miss: names in its error message, and a sample's next one.
    fn repair(&mut self, Outcome { trial, settings, lines, .. }: &Outcome) {
        let text = trial.value(&self.slots).text;
        let is_address = text.contains(ADDRESS);
        let is_plausible = is_address || text.is_empty() || text.contains(TrialStart::MARKER);
        let complaint: Vec<_> = lines.iter().take(1).cloned().collect();
        // A message that has the marker in it is about that value, and not about a missing setting.
        if !is_plausible
            || lines.iter().any(|line| line.contains(TrialStart::MARKER))
            || !(1..=LONGEST_COMPLAINT).contains(&lines.len())
            || trial.context.repairs == MOST_REPAIRS
            || !trial.stem.text.is_empty()
            || self.slots[trial.slot].takes != Takes::Setting
            || trial.context.complaint.is_among(lines)
            || !self.knowledge.repaired.insert((trial.name.clone(), complaint.clone(), is_address))
        {
            return;
        }
        let mut names: Vec<_> = lines.iter().flat_map(|line| self.mentioned(line, trial)).collect();
        if names.is_empty()
            && !complaint[0].contains(&*trial.name)
            && self.knowledge.repaired.insert(("".into(), complaint.clone(), false))
        {
            names.extend(self.samples.next(&trial.name).cloned());
        }
        let (settings, repairs) = (settings.to_vec(), trial.context.repairs + 1);
        let context = Rc::new(Context {
            settings,
            complaint: Complaint(complaint),
            repairs,
            is_fruitful: false,
        });
        names.iter().for_each(|name| self.ask(Promise::Shown, &context, trial.slot, name, false));
    }
}
