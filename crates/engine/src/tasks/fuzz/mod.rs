//! The loop of a campaign.

mod acceptance;
mod backlog;
mod checks;
mod direction;
mod earlier;
mod free_lookup;
mod inbox;
mod player;
mod prefix;
mod protocol;
mod recheck;
mod remainder;
mod reporter;
mod samples;
mod share;
mod stack_check;
mod stages;
mod state_trials;
mod suspects;
mod variable_check;
mod variants;

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Once;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Listen, Role, Variant};
use statewalk_runner::{Reset, Snapshot};
use statewalk_search::variants::Rules;
use statewalk_search::{Checkpoint, Search, Technique};

use super::{Kind, Task};
use crate::board::Counters;
use crate::outbox::warn;
use crate::session::stability::Sampler;
use crate::session::{Session, diagnosis};
use crate::usage;
use acceptance::AcceptanceCheck;
use backlog::Pace;
use checks::accumulation::{self, Accumulation};
use checks::{Appetite, Checks};
use direction::Direction;
pub use direction::{DirectionOptions, Reached};
use inbox::Inbox;
use player::RunnerPlayer;
pub use protocol::Options;
use protocol::send;
pub(crate) use protocol::{Event, News, StartingPoint};
use recheck::recheck;
use remainder::Remainder;
use reporter::Reporter;
use stack_check::StackCheck;
use stages::StageClock;
use state_trials::StateTrials;
use suspects::{Attended, Suspects};
use variable_check::VariableCheck;
pub use variants::VariantOptions;
use variants::Variants;

/// How many runs pass between looks at the unsupported calls, as a look allocates.
const CALLS_PERIOD: u64 = 4096;
/// The same for the clock, while the stage stays, and for the finds of other workers.
const CLOCK_PERIOD: u64 = 256;
/// With this many conversations waiting to be played, no more are taken from other workers.
const MOST_WAITING: usize = 256;
/// So many of the oldest entries stand in where a campaign is continued without its seeds.
const STAND_INS: usize = 16;

/// One worker's part in a campaign. Its output is the most memory that it has used.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fuzz {
    pub options: Options,
    pub start: StartingPoint,
}

impl Task for Fuzz {
    const KIND: Kind = Kind::Fuzz;
    type Event = Event;
    type Output = u64;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.options.seeds.iter_mut().chain(&mut self.options.prefix)
    }
}

pub(crate) fn perform(session: &mut Session, Fuzz { options, start: point }: Fuzz) -> Result<u64> {
    let StartingPoint {
        folder,
        earlier,
        remainder,
        suspected,
        fatal,
        unchecked,
        known,
        inherited,
        saves_states,
        is_sharing,
    } = point;
    let options = Rc::new(options);
    let mut direction = Direction::new(session, &options.direction);
    let is_fatal = {
        let (options, fatal) = (options.clone(), Rc::<[_]>::from(fatal));
        move |steps: &Conversation| fatal.iter().any(|played| options.plays_as(steps, played))
    };
    let mut variants = Variants::new(session, &options.variants, options.config.seed)?;
    let is_barred = {
        let (rules, is_fatal) = (Rc::new(variants.rules().clone()), is_fatal.clone());
        move |it: &Conversation| {
            is_fatal(it) || Variant::of(&it.steps).is_some_and(|it| !rules.tolerates(it))
        }
    };
    let oldest = earlier.iter().take(STAND_INS).cloned().collect();
    let oldest: Vec<_> =
        earlier::conversations(oldest, session.secrets.clone(), &is_barred).collect();
    session.require_peer(oldest.iter().flat_map(|entry| &entry.steps))?;
    let has_stand_ins = options.seeds.is_empty() && !oldest.is_empty();
    let mut seeds = if has_stand_ins { oldest } else { options.seeds.clone() };
    seeds.retain(|seed| !is_fatal(seed));

    // Publish that seeds are waiting. If this worker then dies, the supervisor blames the seed that
    // was being played, and starts another worker without it.
    let behind = u64::from(!earlier.is_empty());
    let mut counters =
        Counters { waiting: seeds.len() as u64 + behind, behind, ..Counters::default() };
    session.board.set_counters(&counters);
    let mut acceptance = saves_states.then(|| AcceptanceCheck::new(&seeds));
    let mut search = start(session, &options, seeds)?;
    let build = session.build();
    let basis = earlier::basis(&build, session, &options);
    send(Event::Started { socket: session.runner.startup().role.to_string(), build });
    let mut suspects = Suspects::new(known, options.ignored.clone());
    let fixed = recheck(session, &mut suspects, unchecked)?;
    suspects
        .excused
        .extend(inherited.into_iter().filter(|it| !fixed.contains(&it.0)).map(|it| it.1));
    let fixed =
        fixed.iter().map(|it| earlier::steps_file(it.as_ref(), session.is_live())).collect();
    earlier::conversations(fixed, session.secrets.clone(), &is_barred)
        .for_each(|it| search.revisit(it));
    send(Event::Rechecked);
    for suspect in earlier::conversations(suspected, session.secrets.clone(), &is_barred) {
        if !suspect.steps.is_empty() && session.require_peer(suspect.steps.iter()).is_ok() {
            suspects.add_saved(suspect);
        }
    }

    let mut checkpoint = earlier::checkpoint(folder.as_ref(), &basis);
    let age = checkpoint.as_ref().map_or(0, Checkpoint::runs);
    let (is_live, warning) = (session.is_live(), Rc::new(Once::new()));
    let is_unfit = move |entry: &Conversation| {
        let lacks_peer = !is_live && entry.steps.iter().any(Step::is_live);
        if lacks_peer {
            warning.call_once(|| {
                warn("entries that forward live flights are left out; add `--peer 'COMMAND'`")
            });
        }
        lacks_peer || is_barred(entry)
    };
    let mut remainder = Remainder::new(
        earlier::conversations(remainder, session.secrets.clone(), is_unfit.clone()),
        direction.is_some(),
    );
    let mut search =
        search.continuing(age, earlier::conversations(earlier, session.secrets.clone(), is_unfit));
    let mut sampler = Sampler::default();
    let mut stack_check = StackCheck::new(session);
    let mut checks = Checks::new(session, &options.config);
    let mut appetite = Appetite::new(session);
    let mut accumulation = Accumulation::new(session, &options.config, &options.dictionary);
    let mut variable_check = saves_states.then(VariableCheck::new);
    let mut state_trials = StateTrials::new();
    let mut reporter = Reporter::new(basis, saves_states);
    let mut clock = StageClock::default();
    let mut inbox = is_sharing.then(Inbox::open).transpose()?;
    let (mut retired_at, mut pinned) = (None, options.config.stages.pinned);
    let (mut has_caught_up, mut is_full, mut has_last_record) = (false, false, false);
    let (mut calls, failed_variant) = (HashSet::new(), Once::new());
    while !(options.stop_on_finding && suspects.has_new)
        && options.runs != Some(counters.runs)
        && !session.board.stop_requested()
    {
        let mut drafted = 0;
        let event = search.step_with(&mut RunnerPlayer(&mut session.runner), |next| {
            drafted = next.steps.len();
            clock.announce(next);
            session.board.set_attempt(next);
        });
        let (stats, run) = (search.stats(), session.runner.last_run());
        counters.exits += u64::from(run.has_exited);
        checks.observe(run, &session.board);
        direction.iter_mut().for_each(|direction| direction.observe(run));
        if options.sends_samples && event.is_none() {
            samples::offer(stats.runs, run, &session.board);
        }
        appetite.observe(run, &session.board, drafted);
        if !has_caught_up && run.has_failed_start() {
            failed_variant.call_once(|| warn(diagnosis::FAILED_VARIANT));
        }
        match event {
            Some(statewalk_search::Event::Added { index }) => {
                let entry = &search.corpus()[index];
                send(Event::Entry {
                    steps: entry.conversation.clone(),
                    is_shared: entry.is_discovery,
                });
                // A sample of a slow entry would take seconds, and the CPU timer may sway it.
                if !entry.is_slow() {
                    sampler.add(index);
                }
                stack_check.add(index, entry);
                checks.add(index, entry);
                appetite.add(entry);
                state_trials.add(index, &search);
                accumulation.add(index, entry);
                acceptance.iter_mut().for_each(|check| check.add_entry(entry));
                variants.add(&entry.conversation);
                variable_check.iter_mut().for_each(|check| check.add(session, entry));
                session.runner.reserve(search.bytes());
            }
            Some(statewalk_search::Event::Failed { conversation, .. }) => {
                suspects.judge(session, &conversation, search.stage());
                search.mark_known();
            }
            Some(statewalk_search::Event::Costly { conversation }) => {
                suspects.add_costly(conversation, search.stage())
            }
            None => {}
        }
        let is_ending = options.runs == Some(stats.runs) || session.board.is_end_near();
        let due = (stats.cost, is_ending);
        state_trials.run_if_due(session, &mut search, stats.cost);
        if is_ending && has_caught_up && !std::mem::replace(&mut has_last_record, true) {
            // The work that remains may outlast the campaign's time.
            reporter.report(session, &mut search);
        }
        stack_check.play_if_due(session, search.corpus(), &mut suspects, due)?;
        checks.play_if_due(session, search.corpus(), &mut suspects, due)?;
        appetite.climb_if_due(session, &mut suspects, due);
        accumulation.play_if_due(accumulation::Context {
            session,
            search: &search,
            suspects: &mut suspects,
            is_fatal: &is_fatal,
        });
        acceptance.iter_mut().for_each(|check| check.run_if_due(session, due));
        let pace = if is_ending { Pace::All } else { Pace::Shared(stats.cost) };
        work_off(&mut suspects, pace, &options, session, &mut search, &mut clock)?;
        if let Some(check) =
            variable_check.as_mut().filter(|_| stats.pending_seeds == 0 || is_ending)
        {
            check.run_if_due(session, due);
        }
        if options.runs != Some(stats.runs) {
            variants.try_if_due(session, &mut search, &is_fatal);
        }
        let sampled = sampler.sample_if_due(session, search.corpus(), stats.cost)?;
        if stats.pending_seeds == 0 {
            // Seeds keep every breakpoint, so that the cheapest way to each block is known.
            if retired_at.replace(stats.edges) != Some(stats.edges) || sampled {
                session.runner.retire_blocks(|edge| search.has_reached(edge));
            }
            if !std::mem::replace(&mut has_caught_up, true) {
                checkpoint
                    .take()
                    .into_iter()
                    .for_each(|it| search.learn(it, session.runner.variables()));
                send(Event::CaughtUp);
            }
            remainder.feed(&mut search);
        }
        counters = Counters {
            runs: stats.runs,
            messages: stats.messages,
            edges: stats.edges as u64,
            seed_edges: if has_stand_ins { 0 } else { stats.seed_edges as u64 },
            total_edges: session.runner.edge_count() as u64,
            variants: variants.count() as u64,
            failures: stats.failed,
            unreproduced: suspects.unreproduced,
            ignored: suspects.ignored_runs,
            samples: sampler.samples,
            stable_samples: sampler.stable,
            states: search.states().counts().into(),
            waiting: stats.pending_seeds as u64,
            behind: if has_caught_up { 0 } else { behind },
            ..counters
        };
        session.board.set_counters(&counters);
        if counters.behind == 0 {
            reporter.report_if_due(session, &mut search, stats.cost);
            direction.iter_mut().for_each(|direction| direction.report_if_due(session, &search));
        }
        clock.follow(&search, counters.runs.is_multiple_of(CLOCK_PERIOD));
        if let Some(stage) = pinned.take_if(|_| search.stage().is_some()) {
            require_stage(stage, &search)?;
        }
        if let Some(inbox) = &mut inbox
            && has_caught_up
            && counters.runs.is_multiple_of(CLOCK_PERIOD)
        {
            take_news(inbox, session, &mut search, &mut suspects, variants.rules(), &mut counters)?;
        }
        if counters.runs % CALLS_PERIOD == 1 {
            session.require_intact_code()?;
            name_new_calls(session, &mut calls);
            if search.is_full() && !std::mem::replace(&mut is_full, true) {
                session.runner.reserve(search.bytes());
                warn(FULL);
            }
        }
    }
    direction.iter_mut().for_each(|direction| direction.report(session, &search));
    if options.stop_on_finding && suspects.has_new {
        work_off(&mut suspects, Pace::Minimizing, &options, session, &mut search, &mut clock)?;
    }
    name_new_calls(session, &mut calls);
    // Part of the corpus must not take the place of the records of all of it.
    if counters.behind == 0 {
        reporter.report(session, &mut search);
    }
    clock.report(&search);
    Ok(usage::peak_memory("self"))
}

/// Confirms and minimizes as much as `pace` allows.
fn work_off(
    suspects: &mut Suspects,
    pace: Pace,
    options: &Options,
    session: &mut Session,
    search: &mut Search<Snapshot>,
    clock: &mut StageClock,
) -> Result<()> {
    loop {
        let is_last = options.stop_on_finding && suspects.has_new;
        match suspects.attend(session, if is_last { Pace::Minimizing } else { pace })? {
            None => return Ok(()),
            Some(Attended::Finding(stage)) => clock.count_finding(stage),
            Some(Attended::Harmless(conversation)) => search.add_seed(conversation),
            Some(Attended::Other) => {}
        }
        if session.board.stop_requested() {
            return Ok(());
        }
    }
}

const FULL: &str = "the corpus and the state tree have taken their half of --worker-memory\n\
    From now on only new edges, values and transitions are kept. To keep more, continue with a larger limit.";

/// A search of `seeds`, if the target is fit for one.
fn start(
    session: &mut Session,
    options: &Options,
    mut seeds: Vec<Conversation>,
) -> Result<Search<Snapshot>> {
    if session.is_live() && !seeds.iter().flat_map(|seed| &seed.steps).any(Step::is_live) {
        seeds.insert(0, diagnosis::probe(session));
    }
    if !options.config.uses(Technique::Plaintext) {
        seeds.iter_mut().for_each(|seed| seed.steps.retain(|step| *step != Step::Plaintext));
    }
    diagnosis::require_coverage(session)?;
    diagnosis::require_reading(session, &seeds)?;
    session.allow_slow_steps(seeds.iter());
    session.prepare_checks(&seeds)?;
    diagnosis::warn_of_slow_peer(session);
    let prefix = match &options.prefix {
        Some(prefix) => prefix::effective(session, &prefix.steps, options.config.stages.pinned)?,
        None => Vec::new(),
    };
    let mut config = options.config.clone();
    let startup = session.runner.startup();
    if session.is_live() || startup.role == Role::Function {
        config.without.extend([Technique::Sockets, Technique::Backends, Technique::Sources]);
    } else if session.target.listen != Listen::default() {
        config.without.insert(Technique::Sockets);
    }
    let at_start = startup.traffic.clone();
    if config.without.contains(&Technique::Rewinding) {
        session.runner.set_reset(Reset::Fork);
    } else if config.without.contains(&Technique::Snapshots) {
        session.runner.set_reset(Reset::FirstSnapshot);
    }
    let search = Search::new(config, seeds, options.dictionary.clone())
        .with_variants(&options.variants.given)
        .with_fixed_start(prefix)
        .with_trials()
        .with_goal(direction::goal(session, &options.direction)?)
        .with_refused_at_start(&at_start)
        .with_words(session.new_words(&mut HashSet::new()))
        .with_memory(session.target.limits.snapshot_memory / 2);
    Ok(if options.fail_calls { search.with_failing_calls() } else { search })
}

fn take_news(
    inbox: &mut Inbox,
    session: &mut Session,
    search: &mut Search<Snapshot>,
    suspects: &mut Suspects,
    rules: &Rules,
    counters: &mut Counters,
) -> Result<()> {
    let is_allowed = |it: &Conversation| Variant::of(&it.steps).is_none_or(|it| rules.allows(it));
    let enough = counters.foreign + News::MOST_WEIGHT;
    for _ in search.stats().pending_seeds..MOST_WAITING {
        let Some(news) = inbox.take()? else { break };
        counters.foreign += news.weight();
        counters.checkpoints += u64::from(matches!(news, News::Checkpoint(_)));
        match news {
            News::Entry(stored) => {
                search.add_seed(Conversation { steps: session.secrets.reveal_steps(&stored.steps) })
            }
            News::Foreign { steps, .. } if !is_allowed(&session.secrets.reveal_foreign(&steps)) => {
            }
            News::Foreign { steps, is_finding: false } => {
                search.add_seed(session.secrets.reveal_foreign(&steps))
            }
            News::Finding(cause) => suspects.add_known(*cause),
            News::Checkpoint(checkpoint) => search.learn(*checkpoint, session.runner.variables()),
            News::Foreign { steps, is_finding: true } => {
                let conversation = session.secrets.reveal_foreign(&steps);
                suspects.prove_foreign(session, &conversation)?;
                // That may have been slow, and the campaign may be over.
                break;
            }
        }
        if counters.foreign >= enough {
            break;
        }
    }
    Ok(())
}

/// Fails if no seed has the step that `--stage` names.
fn require_stage(index: usize, search: &Search<Snapshot>) -> Result<()> {
    let stage = index + 1;
    let longest =
        search.corpus().iter().map(|entry| entry.conversation.steps.len()).max().unwrap_or(0);
    if stage > longest {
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
            send(Event::UnsupportedCall(call));
        }
    }
}
