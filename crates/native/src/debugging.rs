//! Hands the real target to a debugger, just before the last move reaches it.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use statewalk_runner::Action;

use crate::plan::Move;
use crate::player::{Player, Stop};
use crate::{Job, Replayed, processes};

/// The line with which a helper says that its target waits for the debugger.
const READY: &str = "ready\n";
/// A server with more processes has the youngest so many debugged.
const MOST_PROCESSES: usize = 16;
const PAUSE: Duration = Duration::from_millis(10);

/// Plays `job` up to its last move, and calls `debugger` with the target's processes. The move is
/// made once that has attached to them and lets them go on. The target ends when `debugger` returns.
pub fn debug(job: &Job, debugger: impl FnOnce(&[i32]) -> Result<()>) -> Result<()> {
    let (mut helper, _complaints) = crate::start_helper()?;
    let session = || {
        helper
            .stdin
            .take()
            .context("the helper has no pipe")?
            .write_all(&serde_json::to_vec(job)?)?;
        let mut answer = String::new();
        BufReader::new(helper.stdout.as_mut().context("the helper has no pipe")?)
            .read_line(&mut answer)?;
        if answer != READY {
            let played: Result<Replayed, String> = serde_json::from_str(&answer)
                .context("the process that watched the target died")?;
            played.map_err(|error| anyhow!(error))?;
            bail!("the target ended before the last step; `replay --native` shows how");
        }
        let program =
            |process: &str| std::fs::read_link(Path::new("/proc").join(process).join("exe")).ok();
        let mut all = processes::below(helper.id() as i32);
        all.retain(|process| {
            program(&process.to_string()).is_some_and(|it| Some(it) != program("self"))
        });
        debugger(&all[all.len().saturating_sub(MOST_PROCESSES)..])
    };
    let result = { session }();
    // With no isolation, nothing else would end the target.
    for process in processes::below(helper.id() as i32) {
        statewalk_machine::native::kill(process);
    }
    let _ = helper.kill();
    helper.wait()?;
    result
}

/// The index of the move that the debugger is to see arrive.
pub(crate) fn last_move(moves: &[Move]) -> Option<usize> {
    moves.iter().rposition(|made| !matches!(made.action, Action::Accept { .. }))
}

impl Player<'_> {
    /// Makes the last move under a debugger. No limit holds from here on, and the command ends this process.
    pub(crate) fn hand_over(&mut self, last: &Move) -> Result<(), Stop> {
        self.watch.pause.end();
        let mut output = std::io::stdout();
        output
            .write_all(READY.as_bytes())
            .and_then(|()| output.flush())
            .context("the command has ended")?;
        let mut was_stopped = false;
        let mut waiting = Some(last).filter(|it| !matches!(it.action, Action::Wait(_)));
        while !self.watch.has_ended
            && self.host.parent.is_none_or(|it| rustix::process::getppid() == Some(it))
        {
            // A tracer outside the namespace has no id here. But it stops each process as it attaches,
            // for as long as it reads their symbols, and then lets them all go together.
            let is_stopped = processes::threads().iter().any(|it| it.is_in_trace_stop);
            was_stopped |= is_stopped;
            if let Some(last) = waiting.take_if(|_| was_stopped && !is_stopped) {
                self.act(last)?;
            }
            self.serve();
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }
}
