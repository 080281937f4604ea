//! Turns the failures of a campaign into findings, one for each cause.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use statewalk_campaign::{Campaign, Cause, Evidence, Verdict};
use statewalk_conversation::Conversation;

use super::minimize::AUTOMATIC_RUNS;
use super::{Session, send, verdict};
use crate::ignore::Ignored;
use crate::protocol::{Message, Steps};

/// The causes that have come up, by key.
#[derive(Default)]
pub struct Suspects {
    pub reported: HashSet<String>,
    /// Those of the folder's findings, which are left as they are.
    saved: Vec<String>,
    /// How often each of the others has been seen.
    sightings: HashMap<String, u64>,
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

    /// Deals with the run that has just failed. Says whether it is the first report of its cause.
    pub fn judge(&mut self, session: &mut Session, conversation: Conversation) -> Result<bool> {
        let Some(evidence) = Evidence::gather(&mut session.runner) else { return Ok(false) };
        let suspected = session.cause(&evidence, &conversation.steps);
        if self.reported.contains(&suspected.key) || self.ignores(&suspected) {
            return Ok(false);
        }
        // A fresh start costs thousands of runs, so a cause that never reproduces gets ever fewer.
        let sightings = self.sightings.entry(suspected.key.clone()).or_default();
        *sightings += 1;
        if !sightings.is_power_of_two() {
            return Ok(false);
        }
        send(&Message::Suspect(Some(Steps(conversation.clone()))));
        let is_first = self.prove(session, &conversation, Some(&suspected))?;
        send(&Message::Suspect(None));
        Ok(is_first)
    }

    /// The same for a conversation that is said to fail.
    pub fn prove(
        &mut self,
        session: &mut Session,
        conversation: &Conversation,
        suspected: Option<&Cause>,
    ) -> Result<bool> {
        let Some(found) = session.confirm(&conversation.steps, suspected)? else {
            self.unreproduced += u64::from(suspected.is_some());
            return Ok(false);
        };
        if self.ignores(&found.cause) || !self.reported.insert(found.cause.key.clone()) {
            return Ok(false);
        }
        // It is saved before it is minimized, as this worker may not live to the end of that.
        send(&Message::Finding(session.complete(&found)?));
        if !self.saved.contains(&found.cause.key) {
            self.has_new = true;
            if !found.is_ruinous()
                && let Some(smaller) = session.minimize(&found, AUTOMATIC_RUNS)?
            {
                send(&Message::Minimized(session.complete(&smaller)?));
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
