//! One of the programs that are compared, in a worker of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use statewalk_campaign::WholeTarget;
use statewalk_model::Target;

use crate::process::{ADVICE, Received, Worker};
use crate::tasks::observe::{Answer, Observe, Request};

/// How often a side that is slow to answer looks whether it is still wanted.
const TICK: Duration = Duration::from_millis(50);

pub struct Side {
    target: WholeTarget,
    task: Observe,
    worker: Worker<Observe>,
    is_over: Arc<AtomicBool>,
}

impl Side {
    /// Its worker ends with the thread that calls this. It stops waiting once that `is_over`.
    pub fn start(target: &Target, task: Observe, is_over: &Arc<AtomicBool>) -> Result<Self> {
        let target = WholeTarget::new(target);
        let mut side =
            Self { worker: Worker::spawn(&target, &task)?, target, task, is_over: is_over.clone() };
        match side.receive()? {
            Ok(_) => Ok(side),
            Err(how) => bail!("the process that held it died during start-up ({how})\n{ADVICE}"),
        }
    }

    pub fn ask(&self, request: &Request) {
        let line = serde_json::to_string(request).unwrap_or_default() + "\n";
        self.worker.tell(&line.into_bytes().into());
    }

    /// None if the program has taken its worker with it. Another then takes its place.
    pub fn answer(&mut self) -> Result<Option<Answer>> {
        let answer = self.receive()?.ok();
        if answer.is_none() {
            *self = Self::start(&self.target.restore(), self.task, &self.is_over)?;
        }
        Ok(answer)
    }

    fn receive(&mut self) -> Result<Result<Answer, String>> {
        loop {
            match self.worker.receive(TICK) {
                _ if self.is_over.load(Ordering::Relaxed) => bail!("the campaign is over"),
                Received::Event(answer) => return Ok(Ok(answer)),
                Received::Death(how) => return Ok(Err(how)),
                Received::Finished(result) => result?,
                Received::Notice(_) | Received::Nothing => {}
            }
        }
    }
}
