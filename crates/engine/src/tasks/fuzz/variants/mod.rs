//! Starts the target with the variants that the search proposes, and plays the corpus with each.

mod inputs;
mod pace;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use statewalk_conversation::Conversation;
use statewalk_model::{Effort, Outcome, RunOptions, Setting, Step, Variant};
use statewalk_runner::Snapshot;
use statewalk_search::variants::{Clues, Explorer, Proposal, Rules};
use statewalk_search::{Player, Search};

use super::player::RunnerPlayer;
use crate::session::Session;
use crate::session::surroundings::fewest;
pub use inputs::VariantOptions;
use pace::{MILLISECOND, Pace};

/// What is spent on playing the corpus with a variant whose start took no new edge, and with one
/// that did. Each conversation that reaches something new earns the first again.
const PROBE_COSTS: [u64; 2] = [4 * MILLISECOND, 40 * MILLISECOND];
const MOST_PROBE_COST: u64 = 400 * MILLISECOND;
const PROBE: RunOptions = RunOptions {
    effort: Effort::Quick { fuel: 1_000_000 },
    comparisons: false,
    output: false,
    stops_at_dead_ends: true,
};
/// A parent is one of so many latest discoveries that have a variant.
const PARENTS: usize = 64;
/// So many of the oldest entries, which are the seeds, are played besides the favoured ones.
const OLDEST: usize = 64;

pub struct Variants {
    explorer: Explorer,
    /// The modules whose words the explorer has.
    modules: HashSet<PathBuf>,
    /// The edges of conversations that have been handed to the search, which may not have played them yet.
    claimed: HashSet<u32>,
    /// The user's variants whose sockets and backends the search has been told of.
    met: HashSet<Variant>,
    /// The variants of the corpus.
    kept: HashSet<Variant>,
    pace: Pace,
    /// Counts draws, so that each variant gets other conversations.
    turn: usize,
}

impl Variants {
    /// Fails if the target does not read a file that is to be varied, or start with a given variant.
    pub fn new(session: &mut Session, options: &VariantOptions, seed: u64) -> Result<Self> {
        let rules = options.rules(session)?;
        let (mut modules, mut usual, mut words, mut samples) = Default::default();
        if rules.varies() {
            usual = session.runner.try_variant(&Variant::default(), false).0;
            (words, samples) = (session.new_words(&mut modules), options.samples(session));
        }
        let mut explorer =
            Explorer::new(rules, seed, &usual, &words, samples, statewalk_campaign::looks_secret);
        if options.has_arguments {
            let help = ["--help", "-h"].map(|option| {
                let settings = vec![Setting::Arguments(vec![option.into()])];
                session.runner.try_variant(&Variant { settings }, false).0.output
            });
            explorer.add_arguments(&help.join(&b'\n'));
        }
        let (claimed, met, kept) = Default::default();
        Ok(Self { explorer, modules, claimed, met, kept, pace: Pace::default(), turn: 0 })
    }

    /// Notes a new entry of the corpus.
    pub fn add(&mut self, entry: &Conversation) {
        let new = Variant::of(&entry.steps).filter(|it| !self.kept.contains(it));
        self.kept.extend(new.cloned());
    }

    /// How many different variants the corpus has.
    pub fn count(&self) -> usize {
        self.kept.len()
    }

    pub fn rules(&self) -> &Rules {
        self.explorer.rules()
    }

    /// Makes a batch of trials if their share allows. One that `is_fatal` has killed a worker.
    pub fn try_if_due(
        &mut self,
        session: &mut Session,
        search: &mut Search<Snapshot>,
        is_fatal: impl Fn(&Conversation) -> bool,
    ) {
        let (rules, stats) = (self.explorer.rules(), search.stats());
        if !rules.varies() && rules.given.is_empty() || stats.pending_seeds > 0 {
            return;
        }
        let mut is_due = self.pace.is_due(&stats, self.claimed.len(), rules.varies());
        while is_due && !session.board.stop_requested() {
            let before = session.runner.spent();
            self.make_trial(session, search, &is_fatal);
            is_due = self.pace.charge(session.runner.spent().saturating_sub(before));
        }
    }

    fn make_trial(
        &mut self,
        session: &mut Session,
        search: &mut Search<Snapshot>,
        is_fatal: impl Fn(&Conversation) -> bool,
    ) {
        self.turn += 1;
        let discoveries = search.corpus().iter().rev().filter(|entry| entry.is_discovery);
        let parents = discoveries.filter_map(|entry| Variant::of(&entry.conversation.steps));
        let parent = parents.take(1 + self.turn % PARENTS).last();
        let Some(proposal) = self.explorer.propose(parent) else { return };
        let start = Conversation { steps: vec![proposal.variant.step()] };
        if is_fatal(&start) {
            return;
        }
        session.board.set_running(&start.steps);
        let before = session.runner.spent();
        let is_given = self.rules().given.contains(&proposal.variant);
        let (snapshot, is_noticed) = match is_given {
            // It may serve another socket, and be slow to start.
            true => (session.runner.snapshot(&start.steps), true),
            false => self.start(session, &proposal),
        };
        let Some(snapshot) = snapshot else { return };
        if is_noticed && (!is_given || self.met.insert(proposal.variant.clone())) {
            meet_network(session, search, &proposal.variant, &snapshot);
        }
        // A dear start is not worth making for a few conversations.
        let budget =
            PROBE_COSTS[usize::from(is_noticed)].max((session.runner.spent() - before) / 2);
        let finds = self.probe(session, search, (&start.steps, &snapshot), budget, is_fatal);
        if finds.is_empty() {
            return;
        }
        drop(snapshot);
        let variant =
            if is_given { proposal.variant } else { trim(session, proposal.variant, &finds) };
        let start = Vec::from_iter((!variant.settings.is_empty()).then(|| variant.step()));
        for Find { steps, .. } in finds {
            search.add_find([start.clone(), steps].concat());
        }
        self.explorer.reward(variant);
        self.pace.reward();
    }

    /// The snapshot of a start with `proposal` if the target serves, and whether that took new edges.
    fn start(&mut self, session: &mut Session, proposal: &Proposal) -> (Option<Snapshot>, bool) {
        let (trial, snapshot) = session.runner.try_variant(&proposal.variant, proposal.has_marker);
        let words = session.new_words(&mut self.modules);
        let clues = Clues { words, file_names: inputs::file_names(&trial) };
        (snapshot, self.explorer.observe(proposal, &trial, &clues))
    }

    /// Plays entries of the corpus from the `snapshot` after `start`, and returns those that reach
    /// new edges. One that fails goes to the search at once.
    fn probe(
        &mut self,
        session: &mut Session,
        search: &mut Search<Snapshot>,
        (start, snapshot): (&[Step], &Snapshot),
        mut budget: u64,
        is_fatal: impl Fn(&Conversation) -> bool,
    ) -> Vec<Find> {
        let mut entries: Vec<_> = search.favoured_entries().collect();
        entries.extend((0..search.corpus().len()).take(OLDEST));
        // Each variant gets another order, which is still the same in every campaign.
        let mixer = (self.turn as u64 * 2 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // An entry that was found with some of the same settings goes on where those lead.
        let shared = |entry: usize| {
            let pair =
                Variant::of(&search.corpus()[entry].conversation.steps).zip(Variant::of(start));
            pair.map_or(0, |(its, own)| {
                its.settings.iter().filter(|it| own.settings.contains(it)).count()
            })
        };
        let rank =
            |entry: usize| (entry as u64 + 1).wrapping_mul(mixer) >> (2 * shared(entry).min(3));
        entries.sort_by_cached_key(|&entry| (rank(entry), entry));
        entries.dedup();
        let (mut spent, mut finds) = (0, Vec::new());
        for index in entries {
            let entry = &search.corpus()[index];
            let (_, steps) = Variant::split(&entry.conversation.steps);
            let whole = Conversation { steps: [start, steps].concat() };
            if spent > budget.min(MOST_PROBE_COST) {
                break;
            } else if entry.is_slow() || is_fatal(&whole) {
                continue;
            }
            session.board.set_running(&whole.steps);
            let run = session.runner.run(snapshot, steps, PROBE);
            spent += run.cost;
            if matches!(run.outcome, Outcome::Failed(_)) {
                search.add_seed(whole);
                break;
            }
            let edges = run.hits.iter().map(|hit| hit.edge).filter(|_| run.outcome != Outcome::Cut);
            let edges: Vec<_> =
                edges.filter(|&it| !search.has_reached(it) && self.claimed.insert(it)).collect();
            if !edges.is_empty() {
                finds.push(Find { steps: steps.into(), edges });
                budget += PROBE_COSTS[0];
            }
        }
        finds
    }
}

/// A conversation without its variant, and the edges that it was the first to reach with that.
struct Find {
    steps: Vec<Step>,
    edges: Vec<u32>,
}

/// `variant` with only the settings that `finds` need. Any other would be passed on to all their
/// mutants, and may make each of those slow.
fn trim(session: &mut Session, variant: Variant, finds: &[Find]) -> Variant {
    if variant.settings.len() == 1 {
        return variant;
    }
    let serves = |settings: &[Setting]| {
        let fewer = Variant { settings: settings.into() };
        if session.board.stop_requested() {
            return false;
        }
        session.board.set_running(&[fewer.step()]);
        let Some(snapshot) = session.runner.try_variant(&fewer, false).1 else { return false };
        finds.iter().all(|Find { steps, edges }| {
            let run = session.runner.run(&snapshot, steps, PROBE);
            edges.iter().all(|&edge| run.hits.iter().any(|hit| hit.edge == edge))
        })
    };
    Variant { settings: fewest(variant.settings, serves) }
}

/// Has the search talk to the sockets and the backends that `variant`, which led to `snapshot`, adds.
fn meet_network(
    session: &mut Session,
    search: &mut Search<Snapshot>,
    variant: &Variant,
    snapshot: &Snapshot,
) {
    let (own, usual) = (session.runner.last_startup(), session.runner.startup());
    let mut traffic = own.traffic.clone();
    traffic.refused.retain(|to| !usual.traffic.refused.contains(to));
    traffic.refused_paths.retain(|to| !usual.traffic.refused_paths.contains(to));
    let known = session.runner.snapshot(&[]).map(|it| session.runner.other_sockets(&it));
    let mut surroundings = RunnerPlayer(&mut session.runner).surroundings(snapshot);
    surroundings.sockets.retain(|to| known.iter().flatten().all(|other| other != to));
    search.add_variant(variant, &surroundings, &traffic);
}
