//! Turns the failures of a campaign into findings, one for each cause.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use statewalk_campaign::{Campaign, Cause, Evidence, Verdict};
use statewalk_conversation::Conversation;
use statewalk_runner::{FUEL_COST, Failure, Outcome, PATIENCE};

use super::backlog::{Backlog, COSTLY, Pace, Suspect, Work};
use super::minimize::AUTOMATIC_RUNS;
use super::proof::Confirmed;
use super::{Session, send, verdict};
use crate::ignore::Ignored;
use crate::protocol::{Message, Steps};

/// A suspect waits for this many times what its run has cost, or what was too little for it.
const NEED_FACTOR: u64 = 4;

/// What has come of a piece of the backlog.
pub enum Attended {
    /// A new finding, from this stage of the search.
    Finding(usize),
    /// A conversation that is costly, but does not fail.
    Harmless(Conversation),
    Other,
}

/// The causes that have come up, by key.
#[derive(Default)]
pub struct Suspects {
    pub reported: HashSet<String>,
    /// Those of the folder's findings, which are left as they are.
    saved: Vec<String>,
    /// How often each of the others has been seen.
    sightings: HashMap<String, u64>,
    /// The keys of suspected hangs that came to an end.
    slow: HashSet<String>,
    backlog: Backlog,
    ignored: Ignored,
    pub ignored_runs: u64,
    pub unreproduced: u64,
    /// Whether it has made a finding that the folder did not have.
    pub has_new: bool,
}

impl Suspects {
    pub fn new(saved: Vec<String>, reported: Vec<String>, ignored: Ignored) -> Self {
        Self { reported: reported.into_iter().collect(), saved, ignored, ..Self::default() }
    }

    /// Gives the folder's findings their verdicts. Each has an id and a folder.
    pub fn recheck(
        &mut self,
        session: &mut Session,
        findings: Vec<(String, OsString)>,
    ) -> Result<()> {
        for (id, folder) in findings {
            let folder = Path::new(&folder);
            if session.board.stop_requested() {
                break;
            }
            let Ok(Some(cause)) = Campaign::cause_of(&Campaign::conversation_file(folder)) else {
                send(&Message::Verdict {
                    id,
                    recheck: Verdict::Diverged.because("it has been moved"),
                });
                continue;
            };
            let recheck = verdict::recheck(session, folder, &cause)?;
            if recheck.verdict != Verdict::Failing {
                self.saved.retain(|key| *key != cause.key);
            } else if !self.ignored.covers(&cause) {
                self.reported.insert(cause.key);
            }
            send(&Message::Verdict { id, recheck });
        }
        Ok(())
    }

    /// Takes the last run, which played `conversation`, for a suspect if it has failed in a new way.
    pub fn judge(
        &mut self,
        session: &mut Session,
        conversation: &Conversation,
        stage: Option<usize>,
    ) {
        let Some(evidence) = Evidence::gather(&mut session.runner) else { return };
        let need = session.runner.last_run().cost.saturating_mul(NEED_FACTOR);
        let cause = session.cause(&evidence);
        let key = &cause.key;
        if self.reported.contains(key) || self.ignores(&cause) || self.backlog.has_suspect(key) {
            return;
        }
        // A fresh start costs thousands of runs, so a cause that never reproduces gets ever fewer.
        let sightings = self.sightings.entry(key.clone()).or_default();
        *sightings += 1;
        if sightings.is_power_of_two() {
            // The run has shown what any other failure costs.
            let need = if evidence.failure == Failure::Hang { need } else { 0 };
            let conversation = conversation.clone();
            self.backlog.add_suspect(Suspect { conversation, cause: Some(cause), stage, need });
        }
    }

    /// Takes a conversation that was stopped for its cost.
    pub fn add_costly(&mut self, conversation: Conversation, stage: Option<usize>) {
        self.backlog.add_suspect(Suspect { conversation, cause: None, stage, need: COSTLY });
    }

    /// Takes a suspect that an earlier worker left. It has waited long enough.
    pub fn add_saved(&mut self, conversation: Conversation) {
        self.backlog.add_suspect(Suspect { conversation, cause: None, stage: None, need: 0 });
    }

    /// Plays a conversation that another machine says fails.
    pub fn prove_foreign(
        &mut self,
        session: &mut Session,
        conversation: &Conversation,
    ) -> Result<()> {
        if let Some(found) = session.confirm(&conversation.steps, None)? {
            self.report(session, found, false)?;
        }
        Ok(())
    }

    /// Does one piece of the backlog, if any is due.
    pub fn attend(&mut self, session: &mut Session, pace: Pace) -> Result<Option<Attended>> {
        let before = session.runner.spent();
        let (attended, share) = match self.backlog.take(pace) {
            None => return Ok(None),
            Some(Work::Confirm(suspect, limit)) => {
                let attended = self.confirm(session, suspect, limit)?;
                self.backlog.announce();
                (attended, &mut self.backlog.confirming)
            }
            Some(Work::Minimize(found)) => {
                if let Some(smaller) = session.minimize(&found, AUTOMATIC_RUNS)? {
                    send(&Message::Minimized(session.complete(&smaller)?));
                }
                (Attended::Other, &mut self.backlog.minimizing)
            }
        };
        share.charge(session.runner.spent() - before);
        Ok(Some(attended))
    }

    /// Each step may cost `limit`. A suspect for which that is too little waits for more.
    fn confirm(
        &mut self,
        session: &mut Session,
        suspect: Suspect,
        limit: Option<u64>,
    ) -> Result<Attended> {
        let Suspect { ref conversation, ref cause, stage, .. } = suspect;
        let key = cause.as_ref().map(|cause| &cause.key);
        if key.is_some_and(|key| self.reported.contains(key)) {
            return Ok(Attended::Other);
        }
        // Work that has been seen to end is not waited for again while it shows progress: the
        // search can always ask for more of it. A loop in the same function shows none.
        let is_slow = key.is_some_and(|key| self.slow.contains(key));
        let patience = session.target.limits.fuel.saturating_mul(PATIENCE + 2);
        let fuel = if is_slow { Some(patience) } else { limit.map(|cost| cost / FUEL_COST) };
        session.runner.limit_fuel(fuel);
        let found = session.confirm(&conversation.steps, cause.as_deref());
        session.runner.limit_fuel(None);
        if let Some(found) = found? {
            // The patience of a confirmation may show what a seeming hang really is.
            if let Some(cause) = cause.as_ref().filter(|cause| cause.kind == "hang") {
                self.slow.insert(cause.key.clone());
            }
            let is_kept = !self.ignored.covers(&found.cause);
            let is_first = self.report(session, found, true)?;
            if is_kept {
                send(&Message::Explained(Steps(conversation.clone())));
            }
            return Ok(stage.filter(|_| is_first).map_or(Attended::Other, Attended::Finding));
        }
        let is_cut = session.runner.last_run().outcome == Outcome::Cut;
        match (limit.filter(|_| is_cut && !is_slow), cause) {
            (Some(limit), _) => {
                let need = limit.saturating_mul(NEED_FACTOR);
                self.backlog.add_suspect(Suspect { need, ..suspect });
            }
            (None, None) => return Ok(Attended::Harmless(suspect.conversation)),
            (None, Some(cause)) => {
                self.unreproduced += 1;
                self.slow.extend((cause.kind == "hang").then(|| cause.key.clone()));
            }
        }
        Ok(Attended::Other)
    }

    /// Says whether it is the first report of its cause.
    fn report(&mut self, session: &mut Session, found: Confirmed, is_own: bool) -> Result<bool> {
        if self.ignores(&found.cause) || !self.reported.insert(found.cause.key.clone()) {
            return Ok(false);
        }
        // It is saved before it is minimized, as this worker may not live to the end of that.
        send(&Message::Finding { proof: session.complete(&found)?, is_own });
        if !self.saved.contains(&found.cause.key) {
            self.has_new = true;
            if !found.is_ruinous() {
                let need = session.minimizing_cost(&found);
                self.backlog.add_finding(found, need);
            }
        }
        Ok(true)
    }

    fn ignores(&mut self, cause: &Cause) -> bool {
        let is_ignored = self.ignored.covers(cause);
        self.ignored_runs += u64::from(is_ignored);
        is_ignored
    }
}
