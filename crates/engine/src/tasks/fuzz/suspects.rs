//! Turns the failures of a campaign into findings, one for each bug.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use statewalk_campaign::Campaign;
use statewalk_conversation::Conversation;
use statewalk_model::{FUEL_COST, Failure, Outcome};
use statewalk_runner::PATIENCE;
use statewalk_symbols::Cause;

use super::backlog::{Backlog, COSTLY, Pace, Suspect, Work};
use super::free_lookup::FreeLookup;
use super::protocol::{Event, send};
use crate::findings::Ignored;
use crate::findings::minimize::{AUTOMATIC_RUNS, Budget};
use crate::findings::proof::Confirmed;
use crate::session::Session;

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

/// The failures that have come up.
pub struct Suspects {
    /// Those that have been saved, and still fail.
    known: Vec<Cause>,
    /// How often each of the others has been seen, by its key and stack.
    sightings: HashMap<(String, String), u64>,
    /// The keys of suspected hangs that came to an end.
    slow: HashSet<String>,
    /// The work on new bugs.
    backlog: Backlog,
    /// The work on other stacks of known bugs. One bug may have hundreds, so it gets less time.
    repeats: Backlog,
    frees: FreeLookup,
    ignored: Ignored,
    pub ignored_runs: u64,
    pub unreproduced: u64,
    /// Whether it has made a finding that the folder did not have as failing.
    pub has_new: bool,
    /// The bugs that never count as such, as the baseline has them.
    pub excused: Vec<Cause>,
}

impl Suspects {
    pub fn new(known: Vec<Cause>, ignored: Ignored) -> Self {
        Self {
            known,
            sightings: HashMap::new(),
            slow: HashSet::new(),
            backlog: Backlog::new(25, 64),
            repeats: Backlog::new(3, Campaign::MOST_FAILURES),
            frees: FreeLookup::default(),
            ignored,
            ignored_runs: 0,
            unreproduced: 0,
            has_new: false,
            excused: Vec::new(),
        }
    }

    /// Notes a failure that the folder holds, and that still fails.
    pub fn add_known(&mut self, cause: Cause) {
        self.ignored.follow(&cause);
        self.known.push(cause);
    }

    pub fn knows_bug(&self, cause: &Cause) -> bool {
        self.known.iter().any(|known| known.is_same_bug(cause))
    }

    /// Whether the folder has this failure, or can take no more of its bug.
    fn knows_failure(&self, cause: &Cause) -> bool {
        let same = || self.known.iter().filter(|known| known.is_same_bug(cause));
        same().any(|known| known.is_same_failure(cause))
            || same().count() >= Campaign::MOST_FAILURES
    }

    /// How many suspects of new bugs wait. An experiment that adds one has done what it is for, so it is
    /// not charged: it may cost minutes of its check's share.
    pub fn new_bugs(&self) -> usize {
        self.backlog.suspects().len()
    }

    fn waiting(&self) -> impl Iterator<Item = &Suspect> {
        self.backlog.suspects().iter().chain(self.repeats.suspects())
    }

    /// Takes the last run, which played `conversation`, for a suspect if it has failed in a new way.
    pub fn judge(
        &mut self,
        session: &mut Session,
        conversation: &Conversation,
        stage: Option<usize>,
    ) {
        let Some(evidence) = session.evidence() else { return };
        let need = session.runner.last_run().cost.saturating_mul(NEED_FACTOR);
        let cause = session.cause(&evidence);
        let cause = self.frees.complete(session, &conversation.steps, cause);
        let is_waiting =
            |it: &Suspect| it.cause.as_ref().is_some_and(|it| it.is_same_failure(&cause));
        if self.ignores(&cause) || self.knows_failure(&cause) || self.waiting().any(is_waiting) {
            return;
        }
        // A fresh start costs thousands of runs, so a cause that never reproduces gets ever fewer.
        let sightings = self.sightings.entry((cause.key.clone(), cause.stack.clone())).or_default();
        *sightings += 1;
        if sightings.is_power_of_two() {
            // A hang or an experiment may take seconds for each play, so it waits until that is affordable.
            let is_slow = matches!(evidence.failure, Failure::Hang | Failure::Violation { .. });
            let need = if is_slow { need } else { 0 };
            let conversation = conversation.clone();
            self.add(Suspect { conversation, cause: Some(cause), stage, need });
        }
    }

    fn add(&mut self, suspect: Suspect) {
        let is_repeat = suspect.cause.as_ref().is_some_and(|cause| {
            let mut others = self.backlog.suspects().iter().filter_map(|it| it.cause.as_ref());
            self.knows_bug(cause) || others.any(|other| other.is_same_bug(cause))
        });
        if is_repeat { &mut self.repeats } else { &mut self.backlog }.add_suspect(suspect);
        self.announce();
    }

    /// Tells the supervisor of the suspects, which it saves if this worker ends before they are
    /// confirmed. One that has been taken counts until this is next called.
    fn announce(&self) {
        send(Event::Suspects(self.waiting().map(|it| it.conversation.clone()).collect()));
    }

    /// Takes a conversation that was stopped for its cost.
    pub fn add_costly(&mut self, conversation: Conversation, stage: Option<usize>) {
        self.add(Suspect { conversation, cause: None, stage, need: COSTLY });
    }

    /// Takes a suspect that an earlier worker left. It has waited long enough.
    pub fn add_saved(&mut self, conversation: Conversation) {
        self.add(Suspect { conversation, cause: None, stage: None, need: 0 });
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
        // A hang takes seconds to confirm, so at the end it must not hold up cheap failures.
        let need = |backlog: &Backlog| backlog.suspects().first().map_or(u64::MAX, |it| it.need);
        let order = match pace {
            Pace::Minimizing => &[false][..],
            Pace::All if need(&self.repeats) < need(&self.backlog) => &[true, false],
            Pace::All | Pace::Shared(_) => &[false, true],
        };
        let due = order.iter().find_map(|&is_repeat| {
            let backlog = if is_repeat { &mut self.repeats } else { &mut self.backlog };
            Some((backlog.take(pace)?, is_repeat))
        });
        let Some((work, is_repeat)) = due else { return Ok(None) };
        let is_confirming = matches!(work, Work::Confirm(..));
        let attended = match work {
            Work::Confirm(suspect, limit) => {
                let attended = self.confirm(session, suspect, limit)?;
                self.announce();
                attended
            }
            Work::Minimize(found) => {
                let smallest =
                    session.minimize(&found, &mut Budget::of(AUTOMATIC_RUNS))?.unwrap_or(*found);
                let mut finding = session.complete(&smallest)?;
                // An experiment with an altered target may be the end of this worker.
                send(Event::Minimized(finding.clone()));
                finding.attachments.push(session.explain(&smallest));
                send(Event::Minimized(finding));
                Attended::Other
            }
        };
        let backlog = if is_repeat { &mut self.repeats } else { &mut self.backlog };
        let share = if is_confirming { &mut backlog.confirming } else { &mut backlog.minimizing };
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
        if cause.as_ref().is_some_and(|cause| self.knows_failure(cause)) {
            return Ok(Attended::Other);
        }
        // This function was slow before, and did finish. A mutant can always make it slower, so
        // the wait is capped. A true loop there shows no progress, and is found within the cap.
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
                send(Event::Explained(conversation.clone()));
            }
            return Ok(stage.filter(|_| is_first).map_or(Attended::Other, Attended::Finding));
        }
        let is_cut = session.runner.last_run().outcome == Outcome::Cut;
        match (limit.filter(|_| is_cut && !is_slow), cause) {
            (Some(limit), _) => {
                let need = limit.saturating_mul(NEED_FACTOR);
                self.add(Suspect { need, ..suspect });
            }
            (None, None) => return Ok(Attended::Harmless(suspect.conversation)),
            (None, Some(cause)) => {
                self.unreproduced += 1;
                self.slow.extend((cause.kind == "hang").then(|| cause.key.clone()));
            }
        }
        Ok(Attended::Other)
    }

    /// Says whether it is the first report of its bug.
    fn report(&mut self, session: &mut Session, found: Confirmed, is_own: bool) -> Result<bool> {
        if self.ignores(&found.cause)
            || self.knows_failure(&found.cause)
            || session.follows_count(&found)
            || session.follows_limit(&found)
        {
            return Ok(false);
        }
        let is_first = !self.knows_bug(&found.cause);
        let is_excused = self.excused.iter().any(|it| it.is_same_bug(&found.cause));
        self.has_new |= is_first && !found.cause.is_lead && !is_excused;
        self.known.push(found.cause.clone());
        // It is saved before it is minimized, as this worker may not live to the end of that.
        send(Event::Finding { finding: session.first_proof(&found)?, is_own });
        if !found.is_ruinous() {
            let need = session.minimizing_cost(&found);
            if is_first { &mut self.backlog } else { &mut self.repeats }.add_finding(found, need);
        }
        Ok(is_first)
    }

    fn ignores(&mut self, cause: &Cause) -> bool {
        let is_ignored = self.ignored.covers(cause);
        self.ignored_runs += u64::from(is_ignored);
        is_ignored
    }
}
