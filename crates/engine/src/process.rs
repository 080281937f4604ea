//! A worker, as the process that starts it sees it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use statewalk_campaign::WholeTarget;
use statewalk_model::Target;

use crate::board::Board;
use crate::protocol::{Message, Notice};
use crate::tasks::{Kind, Task};

/// How many messages may wait for a slow disk before the worker does.
const BACKLOG: usize = 1024;
/// How much news may wait for a busy worker. It misses any more.
const NEWS_BACKLOG: usize = 4096;
/// What to tell a user whose worker has died.
pub const ADVICE: &str = "A wild write by the target can do that, as it shares the process: \
    build with AddressSanitizer to catch it. If the host is short of memory, lower \
    --memory-limit. Otherwise this is a bug in statewalk.";

pub enum Received<T: Task> {
    Notice(Notice),
    Event(T::Event),
    Finished(Result<T::Output>),
    Nothing,
    /// The worker ended without saying so, in this way.
    Death(String),
}

/// Dropping it ends the process.
pub struct Worker<T: Task> {
    pub board: Board,
    child: Child,
    messages: Receiver<Message<T::Event, T::Output>>,
    news: SyncSender<Arc<[u8]>>,
}

impl<T: Task> Worker<T> {
    /// The worker dies with the thread that calls this, so that thread must outlive it.
    pub fn spawn(target: &WholeTarget, task: &T) -> Result<Self> {
        let board =
            Board::create(T::KIND, (target, task)).context("cannot share memory with a worker")?;
        // What a dying worker writes would vanish with the dashboard, so it becomes a note.
        let is_campaign = matches!(T::KIND, Kind::Fuzz | Kind::Observe);
        // This name still works when the executable has been replaced on disk.
        let mut child = Command::new("/proc/self/exe")
            .arg0("statewalk")
            .args(["worker", &board.descriptor().to_string(), &std::process::id().to_string()])
            .stdin(if is_campaign { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(if is_campaign { Stdio::piped() } else { Stdio::inherit() })
            // Ctrl-C must reach the supervisor alone, which then stops the worker between runs.
            .process_group(0)
            .spawn()
            .context("cannot start a worker; statewalk needs /proc to be mounted")?;
        let pipe = BufReader::new(child.stdout.take().context("the worker has no pipe")?);
        let (sender, messages) = sync_channel(BACKLOG);
        if let Some(errors) = child.stderr.take() {
            let sender = sender.clone();
            std::thread::spawn(move || {
                let lines = BufReader::new(errors).split(b'\n').map_while(Result::ok);
                lines
                    .map(|line| {
                        Message::Notice(Notice::Note(String::from_utf8_lossy(&line).into()))
                    })
                    .try_for_each(|note| sender.send(note).ok())
            });
        }
        std::thread::spawn(move || {
            let lines = pipe.lines().map_while(Result::ok);
            lines
                .map_while(|line| serde_json::from_str(&line).ok())
                .try_for_each(|m| sender.send(m).ok())
        });
        let (news, lines) = sync_channel::<Arc<[u8]>>(NEWS_BACKLOG);
        if let Some(mut input) = child.stdin.take() {
            std::thread::spawn(move || lines.iter().try_for_each(|line| input.write_all(&line)));
        }
        Ok(Self { board, child, messages, news })
    }

    /// Passes on a line for its standard input, unless it would have to wait.
    pub fn tell(&self, line: &Arc<[u8]>) -> bool {
        self.news.try_send(line.clone()).is_ok()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn receive(&mut self, timeout: Duration) -> Received<T> {
        match self.messages.recv_timeout(timeout) {
            Ok(Message::Panic(text)) => Received::Death(format!("internal error: {text}")),
            Ok(Message::Notice(notice)) => Received::Notice(notice),
            Ok(Message::Event(event)) => Received::Event(event),
            Ok(Message::Finished(result)) => {
                Received::Finished(result.map_err(|text| anyhow!(text)))
            }
            Err(RecvTimeoutError::Timeout) => Received::Nothing,
            Err(RecvTimeoutError::Disconnected) => Received::Death(self.end()),
        }
    }

    /// Kills the process if it still lives, and tells how it ended.
    pub fn end(&mut self) -> String {
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl<T: Task> Drop for Worker<T> {
    fn drop(&mut self) {
        self.end();
    }
}

/// Has a worker of its own do `task`, and passes on what that says on the way.
pub fn perform<T: Task>(
    target: &Target,
    task: &T,
    mut on_notice: impl FnMut(Notice),
    mut on_event: impl FnMut(T::Event) -> Result<()>,
) -> Result<T::Output> {
    let mut worker = Worker::spawn(&WholeTarget::new(target), task)?;
    loop {
        match worker.receive(Duration::MAX) {
            Received::Notice(notice) => on_notice(notice),
            Received::Event(event) => on_event(event)?,
            Received::Finished(result) => return result,
            Received::Nothing => {}
            Received::Death(how) => {
                let running = worker.board.running();
                let during = match running.steps[..] {
                    [] => "during start-up\n".into(),
                    _ => format!("during this conversation:\n{running}"),
                };
                bail!("the process that held the target died ({how}) {during}{ADVICE}")
            }
        }
    }
}
