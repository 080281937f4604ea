//! What the supervisor does with each thing that a worker tells it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use statewalk_campaign::{
    Campaign, Changes, Finding, FindingSummary, Fleet, Recheck, Saved, Verdict,
};

use super::{Supervisor, Update};
use crate::comparison::Urgency;
use crate::tasks::fuzz::{Event, News};

impl Supervisor<'_> {
    pub(super) fn handle(&mut self, slot: usize, event: Event) -> Result<()> {
        match event {
            Event::Started { socket, build } if !self.started => self.begin(&socket, build)?,
            Event::Started { build, .. } if build != self.status.build => bail!(
                "the target was rebuilt during the campaign, and a new worker has loaded that build\n\
                 Run the same command again to carry on with it."
            ),
            Event::Verdict { id, recheck } => self.add_verdict(slot, &id, recheck)?,
            Event::Rechecked if !self.has_all_workers && !self.is_ending => {
                self.has_all_workers = true;
                self.unchecked.clear();
                self.start_workers(1..self.pool.slots.len())?;
            }
            Event::CaughtUp if slot == 0 => {
                self.has_caught_up = true;
                self.pool.forget_edges();
            }
            Event::UnsupportedCall(name) if !self.status.unsupported_calls.contains(&name) => {
                self.status.unsupported_calls.push(name);
            }
            Event::Demoted(demoted, kind)
                if self.status.demoted_variables.iter().all(|old| old.name != demoted.name) =>
            {
                (self.show)(Update::Demoted(&demoted, kind));
                self.status.demoted_variables.push(demoted);
            }
            Event::States(states) => self.campaign.set_states(&states)?,
            Event::Acceptance(table) => table.record(self.folder)?,
            Event::Schedule(schedule) => {
                // The workers learn from each other, so one record does for all.
                if slot == 0 {
                    self.campaign.set_schedule(&schedule)?;
                }
                if !self.is_ending {
                    self.pool.pass_on(slot, schedule.checkpoint);
                }
            }
            Event::Yields(yields) => self.pool.slots[slot].yields = yields,
            Event::Entry { steps, is_shared: true } => {
                let before = self.campaign.corpus_size();
                self.campaign.add_to_corpus(&steps, true)?;
                self.offer_entry(&steps);
                self.comparison.iter().for_each(|it| it.offer(&steps, Urgency::Discovery));
                // Every worker gets what the folder had already.
                if self.campaign.corpus_size() > before {
                    self.pool.spread(slot, &News::Entry(steps));
                }
            }
            Event::Entry { steps, is_shared: false } => {
                self.campaign.add_to_corpus(&steps, false)?;
                self.comparison.iter().for_each(|it| it.offer(&steps, Urgency::Entry));
            }
            Event::Sample(steps) => {
                self.comparison.iter().for_each(|it| it.offer(&steps, Urgency::Sample))
            }
            Event::Reached(reached) => match &mut self.reached {
                Some(known) => known.add(*reached),
                None => self.reached = Some(*reached),
            },
            Event::Suspects(all) => self.pool.slots[slot].suspects = all,
            Event::Explained(steps) => self.campaign.remove_suspect(&steps)?,
            Event::Finding { finding, is_own } => self.add_finding(slot, &finding, is_own)?,
            Event::Minimized(finding) => {
                if let Some(folder) = self.campaign.failure_folder(&finding.cause) {
                    self.replace_failure(&folder, &finding, "unminimized");
                }
            }
            Event::Refreshed { folder, finding } => {
                self.options.ignored.follow(&finding.cause);
                self.replace_failure(folder.as_ref(), &finding, "as an earlier build had it");
            }
            Event::Recorded(target) => self.campaign.set_target(&target)?,
            // Another worker has said so already.
            Event::Started { .. }
            | Event::Rechecked
            | Event::CaughtUp
            | Event::UnsupportedCall(_)
            | Event::Demoted(..) => {}
        }
        Ok(())
    }

    fn begin(&mut self, socket: &str, build: String) -> Result<()> {
        self.started = true;
        self.campaign.set_target(&self.target.record)?;
        Changes::forget(self.folder)?;
        let before = std::mem::replace(&mut self.status.build, build);
        self.is_rebuilt = before != self.status.build;
        if self.is_rebuilt {
            self.pool.forget_build();
            self.campaign.forget_verdicts()?;
        }
        let is_rebuilt = self.is_rebuilt && !before.is_empty();
        (self.show)(Update::Started { socket, status: &self.status, is_rebuilt });
        self.start_comparing();
        self.refresh();
        self.fleet =
            self.address.take().map(|address| Fleet::join(address, self.folder, &self.status));
        Ok(())
    }

    pub(super) fn add_verdict(&mut self, slot: usize, id: &str, recheck: Recheck) -> Result<()> {
        self.unchecked.retain(|other| other != id);
        self.campaign.set_verdict(id, recheck.clone())?;
        let Some(finding) = self.campaign.findings().iter().find(|it| it.id == id).cloned() else {
            return Ok(());
        };
        let is_as_before = !self.is_rebuilt && recheck == Verdict::Failing.because("");
        (self.show)(Update::Rechecked(&finding.cause, Some(&recheck).filter(|_| !is_as_before)));
        self.pool.slots[slot].note_progress();
        let is_ignored = finding.causes().all(|cause| self.options.ignored.covers(cause));
        if finding.is_open() && !finding.cause.is_lead && !is_ignored {
            self.has_found |= finding.counts();
            self.offer_saved(&finding);
        }
        Ok(())
    }

    fn replace_failure(&mut self, folder: &Path, failure: &Finding, otherwise: &str) {
        // The finding is safe as it was, and its owner may have moved it by now.
        if let Err(error) = self.campaign.replace_failure(folder, failure) {
            self.warn(format!("a finding stays {otherwise}: {error}"));
        }
    }

    pub(super) fn add_finding(
        &mut self,
        slot: usize,
        failure: &Finding,
        is_own: bool,
    ) -> Result<()> {
        let (cause, steps) = (&failure.cause, &failure.conversation);
        let unsaved =
            || format!("cannot save {cause}. This conversation shows it:\n{steps}The reason");
        let is_new_place = !(self.campaign.findings().iter().flat_map(|finding| finding.causes()))
            .any(|it| {
                (&it.kind, &it.location, it.is_lead)
                    == (&cause.kind, &cause.location, cause.is_lead)
            });
        let saved = self.campaign.add_failure(failure).with_context(unsaved)?;
        let counts = self.campaign.finding_of(cause).is_some_and(FindingSummary::counts);
        self.has_found |= counts;
        match saved {
            Saved::Known => return Ok(()),
            Saved::Joined if !is_new_place => {}
            Saved::TooMany => {
                let most = Campaign::MOST_FAILURES;
                self.warn(format!(
                    "a finding has {most} failures with different stacks, and keeps no more"
                ));
            }
            _ => (self.show)(Update::Failure { cause, saved, is_own }),
        }
        self.pool.spread(slot, &News::Finding(Box::new(cause.clone())));
        if cause.is_lead {
            return Ok(());
        }
        self.offer_finding(failure.edits.as_ref().unwrap_or(steps), cause);
        if self.options.stop_on_finding
            && counts
            && matches!(saved, Saved::New | Saved::Reopened)
            && !self.is_ending
        {
            // This one stops by itself, once it has minimized the finding.
            self.stop_workers(Some(slot));
        }
        Ok(())
    }
}
