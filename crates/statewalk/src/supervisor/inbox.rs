//! What the supervisor does with each thing that a worker tells it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use statewalk_campaign::{Campaign, Fleet, Recheck, Saved, Verdict, printable_line};

use super::Supervisor;
use crate::output::quoted;
use crate::protocol::{Message, News, Proof};
use crate::units::counted;

const FOUND_AGAIN: &str = "found again";

impl Supervisor<'_> {
    pub(super) fn handle(&mut self, seat: usize, message: Message) -> Result<()> {
        match message {
            Message::Started { socket, build } if !self.started => self.begin(&socket, build)?,
            Message::Started { build, .. } if build != self.status.build => bail!(
                "the target was rebuilt during the campaign, and a new worker has loaded that build\n\
                 Run the same command again to carry on with it."
            ),
            Message::Verdict { id, recheck } => self.add_verdict(seat, &id, recheck)?,
            Message::Checked if !self.is_manned && !self.is_ending => {
                self.is_manned = true;
                self.unchecked.clear();
                self.start_workers(1..self.crew.seats.len())?;
            }
            Message::CaughtUp if seat == 0 => self.crew.forget_edges(),
            Message::Note(text) => self.view.note(&text),
            Message::Warning(text) => self.warn(text),
            Message::UnsupportedCall(name) if !self.status.unsupported_calls.contains(&name) => {
                self.status.unsupported_calls.push(name);
            }
            Message::Demotion { demoted, remedy }
                if self.status.demoted_variables.iter().all(|old| old.name != demoted.name) =>
            {
                let name = printable_line(demoted.name.as_bytes());
                self.view.note(&format!("demoted {name}: {}\n{remedy}", demoted.reason));
                self.status.demoted_variables.push(demoted);
            }
            Message::States(states) => self.campaign.set_states(&states)?,
            Message::Schedule(schedule) => {
                // The workers learn from each other, so one record does for all.
                if seat == 0 {
                    self.campaign.set_schedule(&schedule)?;
                }
                if !self.is_ending {
                    self.crew.pass_on(seat, schedule.lessons);
                }
            }
            Message::Stages { stages, switch_seconds } => {
                self.crew.seats[seat].stages = (stages, switch_seconds);
            }
            Message::Pioneer(steps) => {
                let before = self.campaign.corpus_size();
                self.campaign.add_to_corpus(&steps.0)?;
                self.offer_entry(&steps.0);
                // Every worker gets what the folder had already.
                if self.campaign.corpus_size() > before {
                    self.crew.spread(seat, &News::Entry(steps));
                }
            }
            Message::Entry(steps) => self.campaign.add_to_corpus(&steps.0)?,
            Message::Suspects(all) => self.crew.seats[seat].suspects = all,
            Message::Explained(steps) => self.campaign.remove_suspect(&steps.0)?,
            Message::Finding { proof, is_own } => self.add_finding(seat, *proof, is_own)?,
            Message::Minimized(proof) => {
                if let Some(folder) = self.campaign.failure_folder(&proof.cause) {
                    self.replace_failure(&folder, *proof, "unminimized");
                }
            }
            Message::Refreshed { folder, proof } => {
                self.task.ignored.follow(&proof.cause);
                self.replace_failure(folder.as_ref(), *proof, "as an earlier build had it");
            }
            Message::Recorded(target) => self.campaign.set_target(&target)?,
            Message::Error(text) => bail!(text),
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, socket: &str, build: String) -> Result<()> {
        self.started = true;
        self.campaign.set_target(&self.target.record)?;
        let (seed, folder) = (self.task.seed, quoted(self.folder));
        let clock = crate::date::show(self.target.record.clock());
        self.view.note(&format!(
            "fuzzing {socket} with --seed {seed} --clock {clock}, writing to {folder}"
        ));
        let before = std::mem::replace(&mut self.status.build, build);
        self.is_rebuilt = before != self.status.build;
        if self.is_rebuilt {
            self.crew.forget_build();
            self.campaign.forget_verdicts()?;
        }
        if self.status.corpus > 0 {
            let corpus = counted(self.status.corpus, "conversation");
            self.view.note(&match self.is_rebuilt && !before.is_empty() {
                true => format!(
                    "the target has been rebuilt, so the corpus of {corpus} is measured again"
                ),
                false => format!("carrying on with a corpus of {corpus}"),
            });
        }
        self.refresh();
        self.fleet =
            self.address.take().map(|address| Fleet::join(address, self.folder, &self.status));
        Ok(())
    }

    pub(super) fn add_verdict(&mut self, seat: usize, id: &str, recheck: Recheck) -> Result<()> {
        self.unchecked.retain(|other| other != id);
        self.campaign.set_verdict(id, recheck.clone())?;
        let Some(finding) = self.campaign.findings().iter().find(|it| it.id == id).cloned() else {
            return Ok(());
        };
        let is_as_before = !self.is_rebuilt && recheck == Verdict::Failing.because("");
        let label = if is_as_before { FOUND_AGAIN.into() } else { recheck.to_string() };
        self.view.note(&format!("{label}: {}", finding.cause));
        self.crew.seats[seat].note_progress();
        if finding.is_open() && !finding.causes().all(|cause| self.task.ignored.covers(cause)) {
            self.has_found = true;
            self.offer_saved(&finding);
        }
        Ok(())
    }

    fn replace_failure(&mut self, folder: &Path, proof: Proof, otherwise: &str) {
        // The finding is safe as it was, and its owner may have moved it by now.
        if let Err(error) = self.campaign.replace_failure(folder, &proof.finding()) {
            self.warn(format!("a finding stays {otherwise}: {error}"));
        }
    }

    fn add_finding(&mut self, seat: usize, proof: Proof, is_own: bool) -> Result<()> {
        let failure = proof.finding();
        let (cause, steps) = (&failure.cause, &failure.conversation);
        let unsaved = || {
            format!("{cause} could not be saved. This conversation shows it:\n{steps}The reason")
        };
        let is_new_place = !(self.campaign.findings().iter().flat_map(|finding| finding.causes()))
            .any(|it| (&it.kind, &it.location) == (&cause.kind, &cause.location));
        let saved = self.campaign.add_failure(&failure).with_context(unsaved)?;
        self.has_found = true;
        match saved {
            Saved::New if is_own => self.view.note(&format!("finding: {cause}")),
            Saved::New => self.view.note(&format!("finding from another machine: {cause}")),
            Saved::Reopened => self.view.note(&format!("failing again: {cause}")),
            Saved::Joined if is_new_place => self.view.note(&format!("the same bug: {cause}")),
            Saved::Joined => {}
            Saved::Known => return Ok(()),
            Saved::TooMany => {
                let most = Campaign::MOST_FAILURES;
                self.warn(format!(
                    "a finding has {most} failures with different stacks, and keeps no more"
                ));
            }
        }
        self.crew.spread(seat, &News::Finding(Box::new(cause.clone())));
        self.offer_finding(failure.edits.as_ref().unwrap_or(steps), cause);
        if self.task.stop_on_finding
            && matches!(saved, Saved::New | Saved::Reopened)
            && !self.is_ending
        {
            // This one stops by itself, once it has minimized the finding.
            self.stop_workers(Some(seat));
        }
        Ok(())
    }
}
