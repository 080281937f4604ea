//! A short search of its own, whose runs all start from an aged snapshot.
//!
//! It is shown only the edges that the campaign has never reached, so it keeps and mutates what
//! age has opened. Its entries are dropped at its end: each would cost every check all the rounds.

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Effort, Failure, Run, RunOptions, Variant};
use statewalk_runner::Snapshot;
use statewalk_search::{Config, Entry, Event, Player, Search, Surroundings, Technique};

use super::super::trial::{OPTIONS, STEP_FUEL};
use super::candidates::{Candidate, Shape, is_plain};
use crate::session::Session;
use crate::tasks::fuzz::player::RunnerPlayer;
use crate::tasks::fuzz::suspects::Suspects;

/// So many of the campaign's entries are played, and the first few are mutated whatever they reach.
const ENTRIES: usize = 128;
const MUTATED: usize = 4;
/// A search that keeps reaching new edges gets up to so many times its budget.
const MOST_BUDGETS: u64 = 3;
/// What the search spends on a run besides playing it, and the kernel on each thing that it holds.
const RUN_COST: u64 = 4_000;
const HOLDING_COST: u64 = 100;
/// What the campaign explores by itself, or what would make every mutant seem new.
const LEFT_OUT: [Technique; 6] = {
    use Technique::*;
    [States, Stages, Sockets, Backends, Files, Signals]
};

/// What aged searches share.
pub struct AgedSearches {
    config: Config,
    dictionary: Vec<Vec<u8>>,
    /// The index of the entry that the next one starts with.
    next_entry: usize,
}

/// A target that has been aged.
pub struct Aged<'a> {
    pub candidate: &'a Candidate,
    /// The steps that led there.
    pub steps: &'a [Step],
    pub snapshot: Snapshot,
    /// Which failures are to be reported.
    pub counts: &'a dyn Fn(Failure) -> bool,
}

impl AgedSearches {
    pub fn new(config: &Config, dictionary: &[Vec<u8>]) -> Self {
        let mut config = config.clone();
        config.without.extend(LEFT_OUT);
        Self { config, dictionary: dictionary.into(), next_entry: 0 }
    }

    /// Searches from `aged` until it has cost `budget` with no new edge. Gives what it has cost
    /// beyond its runs.
    pub fn search(
        &mut self,
        session: &mut Session,
        campaign: &Search<Snapshot>,
        suspects: &mut Suspects,
        aged: &Aged,
        budget: u64,
    ) -> u64 {
        let mut seeds = self.seeds(aged.candidate, campaign.corpus());
        let others = seeds.split_off(seeds.len().min(MUTATED));
        let (mut shown_whole, mut shown) = (seeds.len(), Run::default());
        self.config.seed = self.config.seed.wrapping_add(1);
        let mut search = Search::new(self.config.clone(), seeds, self.dictionary.clone())
            .with_fixed_start(campaign.fixed_start().into());
        others.into_iter().for_each(|seed| search.add_seed(seed));
        let overhead = RUN_COST + HOLDING_COST * aged.snapshot.holding_count() as u64;
        let (start, mut end, mut extra) = (session.runner.spent(), budget, 0);
        while !session.board.stop_requested() && !session.board.is_end_near() {
            let Session { runner, board, .. } = session;
            let is_whole = shown_whole > 0;
            shown_whole -= usize::from(is_whole);
            let mut player = AgedPlayer {
                player: RunnerPlayer(runner),
                start: &aged.snapshot,
                campaign: (!is_whole).then_some(campaign),
                shown: &mut shown,
            };
            let edges = search.stats().edges;
            let event = search.step_with(&mut player, |next| {
                board.set_running(&[aged.steps, next.prefix, next.steps].concat());
            });
            if let Some(Event::Failed { conversation, failure }) = event {
                if (aged.counts)(failure) {
                    let whole = Conversation { steps: [aged.steps, &conversation.steps].concat() };
                    suspects.judge(session, &whole, None);
                }
                search.mark_known();
            }
            extra += overhead;
            let spent = session.runner.spent() - start + extra;
            if search.stats().edges > edges && !is_whole {
                end = (spent + budget).min(budget * MOST_BUDGETS);
            }
            if spent >= end {
                break;
            }
        }
        extra
    }

    /// One more round, and the next few of the entries that have made a discovery.
    fn seeds(&mut self, candidate: &Candidate, corpus: &[Entry]) -> Vec<Conversation> {
        let round = &candidate.repeat;
        let own = round.steps.iter().filter(|step| !matches!(step, Step::Detach { .. }));
        let mut seeds =
            vec![own.map(|it| round.counter.step_in(it, 1).into_owned()).collect::<Vec<_>>()];
        let first = self.next_entry.min(corpus.len());
        let indices = (first..corpus.len()).chain(0..first);
        let is_fit = |it: &Entry| (it.is_seed || it.is_discovery) && is_plain(it);
        for (turn, index) in indices.filter(|&it| is_fit(&corpus[it])).take(ENTRIES).enumerate() {
            // The next search mutates the entries after those that this one does.
            self.next_entry = if turn < MUTATED { index + 1 } else { self.next_entry };
            let steps = Variant::split(&corpus[index].conversation.steps).1;
            // What has piled up may belong to the connection, which is in mid-conversation.
            seeds.push(match (candidate.shape, steps.last()) {
                (Shape::Message, Some(last)) if !corpus[index].is_seed => vec![last.clone()],
                _ => steps.into(),
            });
        }
        seeds.into_iter().map(|steps| Conversation { steps }).collect()
    }
}

/// A player whose target has just started when it is at the aged snapshot.
struct AgedPlayer<'a> {
    player: RunnerPlayer<'a>,
    start: &'a Snapshot,
    /// The search whose edges are hidden.
    campaign: Option<&'a Search<Snapshot>>,
    shown: &'a mut Run,
}

impl Player for AgedPlayer<'_> {
    type Snapshot = Snapshot;

    fn snapshot(&mut self, steps: &[Step]) -> Option<Snapshot> {
        if steps.is_empty() {
            return Some(self.start.clone());
        }
        self.player.0.snapshot_after(self.start, steps, OPTIONS)
    }

    fn run(&mut self, from: &Snapshot, steps: &[Step], options: RunOptions) -> &Run {
        // Work on a long list may be slow, so no step gets as far as to be suspected of a hang.
        let fuel = if let Effort::Quick { fuel } = options.effort { fuel } else { STEP_FUEL };
        let effort = Effort::Quick { fuel: fuel.min(STEP_FUEL) };
        let run = self.player.run(from, steps, RunOptions { effort, ..options });
        let Some(campaign) = self.campaign else { return run };
        self.shown.clone_from(run);
        let Run { hits, steps, .. } = &mut *self.shown;
        hits.clear();
        for step in steps {
            let (first, own) = (hits.len(), run.hits[step.hits.clone()].iter());
            hits.extend(own.filter(|hit| !campaign.has_reached(hit.edge)));
            step.hits = first..hits.len();
        }
        self.shown
    }

    fn surroundings(&self, snapshot: &Snapshot) -> Surroundings {
        self.player.surroundings(snapshot)
    }
}
