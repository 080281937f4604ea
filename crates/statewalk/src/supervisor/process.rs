//! A worker, as its supervisor sees it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::board::Board;
use crate::protocol::{Job, Message, Task};

/// How many messages may wait for a slow disk before the worker does.
const BACKLOG: usize = 1024;
/// How much news may wait for a busy worker. It misses any more.
const NEWS_BACKLOG: usize = 4096;

pub enum Received {
    Message(Message),
    Nothing,
    /// The worker ended without saying so, in this way.
    Death(String),
}

/// Dropping it ends the process.
pub struct Worker {
    pub board: Board,
    child: Child,
    messages: Receiver<Message>,
    news: SyncSender<Arc<[u8]>>,
}

impl Worker {
    /// What to tell a user whose worker has died.
    pub const ADVICE: &str = "A wild write by the target can do that, as it shares the process: \
        build with AddressSanitizer to catch it. If the host is short of memory, lower \
        --memory-limit. Otherwise this is a bug in statewalk.";

    /// The worker dies with the thread that calls this, so that must be the main thread.
    pub fn spawn(job: &Job) -> Result<Self> {
        let board = Board::create(job).context("cannot share memory with a worker")?;
        // What a dying worker writes would vanish with the dashboard, so it becomes a note.
        let is_campaign = matches!(job.task, Task::Fuzz(..));
        let has_company = matches!(&job.task, Task::Fuzz(_, it) if it.has_company);
        // This name still works when the executable has been replaced on disk.
        let mut child = Command::new("/proc/self/exe")
            .arg0("statewalk")
            .args(["worker", &board.descriptor().to_string(), &std::process::id().to_string()])
            .stdin(if has_company { Stdio::piped() } else { Stdio::null() })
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
                    .map(|line| Message::Note(String::from_utf8_lossy(&line).into()))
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

    /// Passes on a line of [`News`](crate::protocol::News), unless it would have to wait.
    pub fn tell(&self, line: &Arc<[u8]>) -> bool {
        self.news.try_send(line.clone()).is_ok()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn receive(&mut self, timeout: Duration) -> Received {
        match self.messages.recv_timeout(timeout) {
            Ok(Message::Panic(text)) => Received::Death(format!("internal error: {text}")),
            Ok(message) => Received::Message(message),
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

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
