//! The loop of a campaign.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use statewalk_campaign::{Cause, Evidence};
use statewalk_conversation::{Conversation, Step};
use statewalk_search::{Config, Event, Search};

use super::minimize::AUTOMATIC_RUNS;
use super::news::Newsstand;
use super::stability::Sampler;
use super::stages::StageClock;
use super::states::Reporter;
use super::{Session, diagnosis, send, warn};
use crate::board::Counters;
use crate::ignore::Ignored;
use crate::protocol::{Fuzz, Message, News, Steps};

/// How many runs pass between looks at the unsupported calls, as a look allocates.
const CALLS_PERIOD: u64 = 4096;
/// The same for the clock, while the stage stays, and for the finds of other workers.
const CLOCK_PERIOD: u64 = 256;
/// With this many conversations waiting to be played, no more are taken from other workers.
const MOST_WAITING: usize = 256;

pub fn fuzz(session: &mut Session, task: Fuzz) -> Result<bool> {
    let mut seeds: Vec<Conversation> = task.seeds.into_iter().map(|seed| seed.0).collect();
    if session.is_live() && !seeds.iter().flat_map(|seed| &seed.steps).any(Step::is_live) {
        seeds.insert(0, diagnosis::probe(session));
    }
    diagnosis::require_coverage(session)?;
    diagnosis::require_reading(session, &seeds)?;
    diagnosis::warn_of_slow_peer(session);
    let prefix = match &task.prefix {
        Some(Steps(prefix)) => super::prefix::effective(session, &prefix.steps, task.stages.stage)?,
        None => Vec::new(),
    };
    send(&Message::Started(session.runner.startup().role.to_string()));

    let without = task.without.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
    let mut search: Search = Search::new(
        Config {
            seed: task.seed,
            without,
            states: task.tree.options(),
            stages: task.stages.options(),
        },
        seeds,
        task.dictionary,
    )
    .with_fixed_start(prefix)
    .with_words(words(session));
    if task.fail_calls {
        search = search.with_failing_calls();
    }
    let mut suspects = Suspects { saved: task.saved, ignored: task.ignored, ..Suspects::default() };
    let mut sampler = Sampler::default();
    let mut reporter = Reporter::new();
    let mut clock = StageClock::default();
    let mut newsstand = task.has_company.then(Newsstand::open).transpose()?;
    let mut retired_at = None;
    let mut calls = HashSet::new();
    let mut counters = Counters::default();
    let (mut enough, mut pinned) = (false, task.stages.stage);
    while !enough && task.runs != Some(counters.runs) && !session.board.stop_requested() {
        let event = search.step_with(&mut session.runner, |next| {
            clock.announce(next);
            session.board.set_attempt(next);
        });
        let stats = search.stats();
        match event {
            Some(Event::Added { index }) => {
                let entry = &search.corpus()[index];
                let steps = Steps(entry.conversation.clone());
                let is_news = entry.is_pioneer && !entry.is_seed;
                send(&if is_news { Message::Pioneer(steps) } else { Message::Entry(steps) });
                sampler.add(index);
                session.runner.reserve(search.bytes());
            }
            Some(Event::Failed { conversation, .. }) => {
                match suspects.judge(session, conversation)? {
                    Some(new) => {
                        clock.count_finding(&search);
                        enough =
                            task.stop_unless.as_ref().is_some_and(|old| !old.contains(&new.key));
                    }
                    None => search.mark_known(),
                }
            }
            None => {}
        }
        let sampled = sampler.sample_if_due(session, search.corpus(), stats.cost)?;
        // Seeds keep every breakpoint, so that the cheapest way to each block is known.
        if stats.pending_seeds == 0
            && (retired_at.replace(stats.edges) != Some(stats.edges) || sampled)
        {
            session.runner.retire_blocks(|edge| search.has_reached(edge));
        }
        counters = Counters {
            runs: stats.runs,
            messages: stats.messages,
            edges: stats.edges as u64,
            seed_edges: stats.seed_edges as u64,
            total_edges: session.runner.edge_count() as u64,
            failures: stats.failed,
            unreproduced: suspects.unreproduced,
            ignored: suspects.ignored_runs,
            samples: sampler.samples,
            stable_samples: sampler.stable,
            states: search.states().counts().into(),
        };
        session.board.set_counters(&counters);
        reporter.report_if_due(session, search.states(), stats.cost);
        clock.follow(&search, counters.runs % CLOCK_PERIOD == 0);
        if let Some(stage) = pinned.take_if(|_| search.stage().is_some()) {
            require_stage(stage, &search)?;
        }
        if let Some(newsstand) = newsstand.as_mut().filter(|_| counters.runs % CLOCK_PERIOD == 0) {
            for _ in stats.pending_seeds..MOST_WAITING {
                match newsstand.take()? {
                    Some(News::Entry(steps)) => search.add_seed(steps.0),
                    Some(News::Finding(key)) => _ = suspects.reported.insert(key),
                    None => break,
                }
            }
        }
        if counters.runs % CALLS_PERIOD == 1 {
            name_new_calls(session, &mut calls);
        }
    }
    name_new_calls(session, &mut calls);
    reporter.report(session, search.states());
    clock.report(&search);
    Ok(!suspects.reported.is_empty())
}

/// The words of the modules that have coverage.
fn words(session: &Session) -> Vec<Vec<u8>> {
    let paths = session.runner.edges_by_module().filter_map(|(path, _)| path);
    paths.flat_map(statewalk_instrument::words_of).collect()
}

/// Fails if no seed has the step that `--stage` names.
fn require_stage(stage: u16, search: &Search) -> Result<()> {
    let longest =
        search.corpus().iter().map(|entry| entry.conversation.steps.len()).max().unwrap_or(0);
    if usize::from(stage) > longest {
        bail!(
            "there is no stage {stage}, as the longest seed ends after step {longest}; choose from 1 to {longest}"
        );
    }
    Ok(())
}

fn name_new_calls(session: &Session, named: &mut HashSet<String>) {
    for call in session.runner.unsupported_calls() {
        if named.insert(call.clone()) {
            warn(diagnosis::unsupported(std::slice::from_ref(&call)));
            send(&Message::UnsupportedCall(call));
        }
    }
}

/// The causes that have come up, by key.
#[derive(Default)]
struct Suspects {
    reported: HashSet<String>,
    /// How often each of the others has been seen.
    sightings: HashMap<String, u64>,
    unreproduced: u64,
    /// Those that the folder held before this worker began. They are left as they are.
    saved: Vec<String>,
    ignored: Ignored,
    ignored_runs: u64,
}

impl Suspects {
    /// Deals with the run that has just failed. Returns its cause if that is a new finding.
    fn judge(
        &mut self,
        session: &mut Session,
        conversation: Conversation,
    ) -> Result<Option<Cause>> {
        let Some(evidence) = Evidence::gather(&mut session.runner) else { return Ok(None) };
        let suspected = session.cause(&evidence, &conversation.steps);
        if self.reported.contains(&suspected.key) || self.ignores(&suspected) {
            return Ok(None);
        }
        // A fresh start costs thousands of runs, so a cause that never reproduces gets ever fewer.
        let sightings = self.sightings.entry(suspected.key.clone()).or_default();
        *sightings += 1;
        if !sightings.is_power_of_two() {
            return Ok(None);
        }
        let Some(found) = session.confirm(&conversation.steps, Some(&suspected))? else {
            self.unreproduced += 1;
            return Ok(None);
        };
        if self.ignores(&found.cause) || !self.reported.insert(found.cause.key.clone()) {
            return Ok(None);
        }
        // It is saved before it is minimized, as this worker may not live to the end of that.
        send(&Message::Finding(session.complete(&found)?));
        if !self.saved.contains(&found.cause.key)
            && let Some(smaller) = session.minimize(&found, AUTOMATIC_RUNS)?
        {
            send(&Message::Minimized(session.complete(&smaller)?));
        }
        Ok(Some(found.cause))
    }

    fn ignores(&mut self, cause: &Cause) -> bool {
        let is_ignored = self.ignored.covers(cause);
        self.ignored_runs += u64::from(is_ignored);
        is_ignored
    }
}
