//! The process that holds the target. It has one thread, and writes no file.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetError};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};
use statewalk_campaign::{Secrets, WholeTarget};

use crate::board::Board;
use crate::outbox;
use crate::session::Session;
use crate::tasks::{self, Kind, Task};

/// Does the task that is on the board with this `descriptor`, for the process `parent`.
pub fn main(descriptor: i32, parent: i32) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(Pid::as_raw(getppid()) == parent, "a worker is started by its supervisor");
    std::panic::set_hook(Box::new(|panic| outbox::die(panic.to_string().replace('\n', " "))));
    let board = Board::inherit(descriptor).context("cannot share memory with the supervisor")?;
    match board.kind()? {
        Kind::Check => work(board, tasks::check::perform),
        Kind::CoreFile => work(board, tasks::core_file::perform),
        Kind::Cover => work(board, tasks::cover::perform),
        Kind::CountEdges => work(board, tasks::count_edges::perform),
        Kind::Fuzz => work(board, tasks::fuzz::perform),
        Kind::ListVariables => work(board, tasks::list_variables::perform),
        Kind::MeasureStates => work(board, tasks::measure_states::perform),
        Kind::Minimize => work(board, tasks::minimize::perform),
        Kind::Observe => work(board, tasks::observe::perform),
        Kind::Survey => work(board, tasks::survey::perform),
        Kind::Record => work(board, tasks::record::perform),
        Kind::PlanNative => work(board, tasks::plan_native::perform),
        Kind::Replay => work(board, tasks::replay::perform),
    }
    Ok(())
}

fn work<T: Task>(board: Board, perform: fn(&mut Session, T) -> Result<T::Output>) {
    let attempt = || {
        let (target, mut task): (WholeTarget, T) = board.task()?;
        let target = target.restore();
        let secrets = Rc::new(Secrets::of(&target));
        outbox::set_secrets(secrets.clone());
        for conversation in task.conversations() {
            conversation.steps = secrets.reveal_steps(&conversation.steps);
        }
        // This is a second line of defence, so a host that lacks or refuses it is no error.
        let _ = confine();
        let mut session = Session::start(target, board, secrets)?;
        session.require_peer(task.conversations().flat_map(|it| &it.steps))?;
        perform(&mut session, task)
    };
    outbox::finish(attempt());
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
