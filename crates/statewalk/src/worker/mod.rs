//! The process that holds the target. It has one thread, and writes no file.

mod backlog;
mod check;
mod core_file;
mod cover;
mod coverage;
mod dependence;
mod diagnosis;
mod earlier;
mod examine;
mod free_lookup;
mod fuzz;
mod minimize;
mod news;
mod outbox;
mod prefix;
mod proof;
mod recheck;
mod record;
mod references;
mod rehearse;
mod replay;
mod share;
mod shrink;
mod slow_steps;
mod stability;
mod stack_check;
mod stages;
mod states;
mod surroundings;
mod suspects;
mod transcript;
mod variable_check;
mod verdict;

use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetError};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};
use statewalk_campaign::{Inventory, Secrets, Triage};
use statewalk_conversation::Step;
use statewalk_runner::{Role, Run, RunOptions, Runner, StartError, Target};

pub use dependence::LABEL as DEPENDENCE_LABEL;
use outbox::{print, send, warn};
pub use transcript::hide as hide_in_transcript;

use crate::board::Board;
use crate::cli::WorkerArgs;
use crate::output::quoted;
use crate::protocol::{Job, Message, Steps, Task};
use crate::supervisor::usage;

/// A target that has started, and what every task needs beside it.
struct Session {
    target: Target,
    runner: Runner,
    triage: Triage,
    board: Board,
    secrets: Rc<Secrets>,
}

impl Session {
    /// The triage, which reads the files that the target has loaded by now.
    fn triage(&mut self) -> &mut Triage {
        self.triage.follow(&self.runner);
        &mut self.triage
    }

    fn inventory(&mut self) -> Inventory {
        let modules = self.runner.startup().modules.clone();
        self.triage().inventory(&modules)
    }

    /// Fails if a program or library has been written to in place, which changes the running code.
    fn require_intact_code(&self) -> Result<()> {
        let Some(file) = self.runner.code_files().find(|file| file.is_overwritten()) else {
            return Ok(());
        };
        bail!(
            "{} was overwritten while it ran\n\
             Run the same command again to carry on with it. Remove such a file before you copy \
             another onto its name.",
            quoted(file.path())
        )
    }

    /// Whether flights come from a peer or a harness.
    fn is_live(&self) -> bool {
        self.target.peer.is_some() || self.runner.startup().role == Role::Harness
    }

    /// Fails if some of `steps` need a peer that is not there.
    fn require_peer<'a>(&self, mut steps: impl Iterator<Item = &'a Step>) -> Result<()> {
        let advice = "a conversation forwards live flights; add `--peer 'COMMAND'`";
        ensure!(self.is_live() || !steps.any(Step::is_live), advice);
        Ok(())
    }

    fn run_fresh(&mut self, steps: &[Step], options: RunOptions, detailed: bool) -> Result<&Run> {
        self.board.set_running(steps);
        let played = self.runner.run_fresh(steps, options, detailed);
        played.map_err(|error| failed_restart(&error, &self.target, &mut self.triage))
    }

    fn run_detailed(&mut self, steps: &[Step], options: RunOptions) -> Result<&Run> {
        self.board.set_running(steps);
        let played = self.runner.run_detailed(steps, options);
        played.map_err(|error| failed_restart(&error, &self.target, &mut self.triage))
    }
}

fn failed_restart(error: &StartError, target: &Target, triage: &mut Triage) -> anyhow::Error {
    let why = diagnosis::failed_start(error, target, triage);
    anyhow!("the target no longer starts; have its files changed?\n{why}")
}

pub fn main(args: &WorkerArgs) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(Pid::as_raw(getppid()) == args.supervisor, "a worker is started by its supervisor");
    std::panic::set_hook(Box::new(|panic| {
        send(&Message::Panic(panic.to_string().replace('\n', " ")));
        std::process::exit(crate::COULD_NOT_RUN.into());
    }));
    send(&match work(args) {
        Ok(found) => Message::Finished { found, peak_memory: usage::peak_memory("self") },
        Err(error) => Message::Error(format!("{error:#}")),
    });
    Ok(())
}

fn work(args: &WorkerArgs) -> Result<bool> {
    let board = Board::inherit(args.board).context("cannot share memory with the supervisor")?;
    let Job { target, mut task } = board.job()?;
    let target = target.restore()?;
    let secrets = Rc::new(Secrets::of(&target));
    outbox::set_secrets(secrets.clone());
    for Steps(conversation) in task.conversations_mut() {
        conversation.steps = secrets.reveal_steps(&conversation.steps);
    }
    // This is a second line of defence, so a host that lacks or refuses it is no error.
    let _ = confine();
    let mut triage = Triage::new(&target.directory);
    // This may execute the worker again, so nothing is sent before it.
    let runner = Runner::start(&target)
        .map_err(|error| anyhow!(diagnosis::failed_start(&error, &target, &mut triage)))?;
    let mut session = Session { target, runner, triage, board, secrets };
    session.require_peer(task.conversations_mut().into_iter().flat_map(|steps| &steps.0.steps))?;
    match task {
        Task::Rehearse { conversations } => rehearse::rehearse(&mut session, &conversations),
        Task::Record { seeds } => record::record(&mut session, seeds),
        Task::Check { seeds, ignored } => check::check(&mut session, seeds, &ignored),
        Task::Minimize { steps, expected, runs } => {
            minimize::minimize(&mut session, &steps.0.steps, expected.as_ref(), runs)
                .map(|()| false)
        }
        Task::Cover { corpus } => {
            session.allow_slow_steps(corpus.iter().map(|entry| &entry.0));
            cover::cover(&mut session, &corpus).map(|()| false)
        }
        Task::Fuzz(task, briefing) => fuzz::fuzz(&mut session, *task, briefing),
        Task::Replay { steps, expected, file } => {
            replay::replay(&mut session, &steps.0, expected, file.as_ref().map(AsRef::as_ref))
        }
        Task::Core { steps, cause } => {
            core_file::send_core(&mut session, &steps.0.steps, &cause).map(|()| true)
        }
        Task::Coverage { corpus } => coverage::count(&mut session, &corpus).map(|()| false),
        Task::ListVariables { all, json } => states::list(&mut session, all, json).map(|()| false),
        Task::MeasureStates { corpus, caps, json } => {
            session.allow_slow_steps(corpus.iter().map(|entry| &entry.0));
            states::measure(&mut session, &corpus, caps.options(), json).map(|()| false)
        }
    }
}

/// Gives up writing to the file system and using TCP, in case a call ever slips past the emulation.
fn confine() -> Result<(), RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_write(ABI::V4))?
        .handle_access(AccessNet::from_all(ABI::V4))?
        .create()?
        .restrict_self()
        .map(drop)
}
