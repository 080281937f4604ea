//! Plays a plan against the real program on the real kernel.
//!
//! The command starts a helper for each play. The helper forks into new namespaces, where it is
//! the first process, so that everything in them ends when it does.

mod channel;
mod channels;
mod deaths;
mod debugging;
mod descriptors;
mod dialling;
mod files;
mod fill;
mod idleness;
mod leak_check;
mod limits;
mod network;
mod pause;
mod plan;
mod player;
mod processes;
mod recording;
mod rounds;
mod sandbox;
mod script;
mod served;
mod settling;
mod sockets;
mod transcript;
mod waits;
mod watch;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};
use statewalk_campaign::WholeTarget;
use statewalk_machine::PostMortem;
use statewalk_machine::native::inherit_nothing;
use statewalk_model::text::printable;

pub use debugging::debug;
pub use plan::Plan;
pub use recording::{Recording, record};
pub use script::write as write_script;
pub use watch::is_error;

/// What a helper gets beyond its time limit, to set up and to clean up.
const GRACE: Duration = Duration::from_secs(20);

/// One native replay.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The program to start.
    pub target: WholeTarget,
    /// What to do to it.
    pub plan: Plan,
    /// Whether it gets a private network and file overlay.
    pub is_isolated: bool,
    /// The most time for all of it.
    pub timeout: Duration,
    /// Whether the sanitizer records where memory was allocated.
    pub detailed: bool,
    /// Whether the emulated run hung. Only then is a target that sleeps looked at.
    pub expects_hang: bool,
    /// Whether the limits that the target sets on its own memory hold.
    pub keeps_memory_limits: bool,
    /// Whether LeakSanitizer is asked at the end.
    pub checks_leaks: bool,
    /// Whether a debugger takes over before the last move.
    pub is_debugged: bool,
}

impl Job {
    /// A process has one tracer, and both the leak check and a debugger must be that.
    fn is_traced(&self) -> bool {
        !self.checks_leaks && !self.is_debugged
    }
}

/// Why a play ended.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of `Failure`")]
pub enum Ending {
    /// All was played, or the target exited.
    Completed,
    /// A sanitizer wrote a report.
    Sanitizer,
    /// A fatal signal.
    Signal { number: i32, address: u64, stack: Option<Box<PostMortem>> },
    /// One thread at several moments.
    Looping(Vec<PostMortem>),
    /// The threads that wait for a lock or for time to pass.
    Asleep(Vec<PostMortem>),
    /// The target passed its memory limit.
    OutOfMemory { bytes: u64, stack: Option<Box<PostMortem>> },
    /// The plan could not be followed to its end, for this reason.
    Stuck(String),
}

/// What a native replay has shown.
#[derive(Serialize, Deserialize)]
pub struct Replayed {
    /// Its lines.
    pub transcript: Vec<String>,
    /// What sanitizers wrote, for each process.
    pub reports: Vec<Vec<u8>>,
    /// Why it ended.
    pub ending: Ending,
    /// What a check can be confirmed by.
    pub signs: Signs,
}

/// What the target has done in a play, besides failing.
#[derive(Default, Serialize, Deserialize)]
pub struct Signs {
    /// The last that it sent between two moves.
    pub last_reply: Vec<u8>,
    /// The end of all that it printed.
    pub output: Vec<u8>,
    /// Its status, if it has exited.
    pub status: Option<i32>,
    /// Whether the socket that it served is gone.
    pub is_deaf: bool,
}

/// The helper, and the file of its standard error.
fn start_helper() -> Result<(Child, File)> {
    // The target can reach the helper's descriptors through /proc, so the helper gets none of the
    // caller's either, not even standard error.
    let complaints = File::from(memfd_create("helper", MemfdFlags::CLOEXEC)?);
    let mut command = Command::new("/proc/self/exe");
    command.arg0("statewalk").args(["native", &std::process::id().to_string()]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone()?);
    let helper = inherit_nothing(&mut command)
        .and_then(|()| command.spawn())
        .context("cannot start a helper; statewalk needs /proc to be mounted")?;
    Ok((helper, complaints))
}

/// Has a helper do `job`. It ends with the thread that calls this, so that must be the main one.
pub fn play(job: &Job) -> Result<Replayed> {
    let (mut helper, mut complaints) = start_helper()?;
    let pipes = helper.stdin.take().zip(helper.stdout.take());
    let (mut input, mut output) = pipes.context("the helper has no pipe")?;
    let (text, (sender, receiver)) = (serde_json::to_vec(job)?, std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let mut answer = Vec::new();
        // A helper that has died gives no answer, which is reported below.
        let _ = input.write_all(&text);
        drop(input);
        let _ = output.read_to_end(&mut answer);
        let _ = sender.send(answer);
    });
    let answer = receiver.recv_timeout(job.timeout.saturating_add(GRACE));
    if answer.is_err() {
        let _ = helper.kill();
    }
    let status = helper.wait()?;
    let answer = answer.context("the native replay overran --native-timeout, and was killed")?;
    let played: Result<Replayed, String> = serde_json::from_slice(&answer).map_err(|_| {
        let mut text = Vec::new();
        let _ = complaints.rewind().and_then(|()| complaints.read_to_end(&mut text));
        anyhow!("the process that watched the target died ({status})\n{}", printable(&text))
    })?;
    played.map_err(|error| anyhow!(error))
}

/// The helper.
pub fn main(parent: i32) -> Result<()> {
    let mut text = Vec::new();
    std::io::stdin().read_to_end(&mut text)?;
    let job: Job = serde_json::from_slice(&text).context("a helper is started by `replay`")?;
    if let Some(played) = help(&job, parent).transpose() {
        let answer = serde_json::to_vec(&played.map_err(|error| format!("{error:#}")))?;
        std::io::stdout().write_all(&answer)?;
        std::io::stdout().flush()?;
    }
    Ok(())
}

/// Gives nothing in a process whose child has given the answer.
fn help(job: &Job, parent: i32) -> Result<Option<Replayed>> {
    let target = job.plan.variant.applied_to(&job.target.restore());
    let is_harness = job.plan.input == plan::Input::Function;
    let launch = statewalk_runner::launch(&target, job.detailed, is_harness)
        .map_err(|error| anyhow!(error))?;
    let Some(host) = sandbox::enter(job, &target, parent)? else { return Ok(None) };
    player::play(job, &target, &launch, host).map(Some)
}
