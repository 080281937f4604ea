//! The supervisor's dealings with other machines.

use anyhow::{Result, bail};
use statewalk_campaign::{Campaign, Cause, FindingSummary, Fleet, FleetEvent};
use statewalk_conversation::{Conversation, read_conversation};

use super::Supervisor;
use crate::protocol::{News, Steps};

const TOO_LARGE: &str = "a conversation is too large to be sent to other machines, and stays here";

impl Supervisor<'_> {
    /// Exchanges numbers, shows what has happened, and hands out what has arrived.
    pub(super) fn attend_fleet(&mut self) -> Result<()> {
        let Some(fleet) = &self.fleet else { return Ok(()) };
        fleet.exchange(&mut self.status);
        let address = self.status.fleet.as_ref().map_or("", |fleet| &fleet.address);
        while let Some(event) = fleet.event() {
            self.view.note(&match event {
                FleetEvent::Joined => format!("sharing finds through {address}"),
                FleetEvent::Lost(why) => format!(
                    "warning: {address} is out of reach ({why})\nFuzzing goes on, and catches up \
                     when it answers. If it should be there, {}.",
                    Fleet::ADVICE
                ),
                FleetEvent::Refused(why) => bail!("cannot join {address}: {why}"),
                FleetEvent::OtherBuild(other) => format!(
                    "warning: {} has another build of the target ({}, and this is {})\nWhat it \
                     finds counts here only if it does the same with this build.",
                    other.name, other.build, self.status.build
                ),
                _ => continue,
            });
        }
        let next = || {
            fleet.arrival().map(|it| News::Foreign {
                steps: Steps(it.conversation),
                is_finding: it.is_finding,
            })
        };
        while let Some(news) = self.held.take().or_else(next) {
            let is_fatal = matches!(&news, News::Foreign { steps, .. } if self.crew.fatal.iter().any(|it| self.task.plays_as(&steps.0, it)));
            if !is_fatal && !self.crew.hand_over(&news) {
                self.held = Some(news);
                break;
            }
        }
        Ok(())
    }

    pub(super) fn offer_entry(&mut self, conversation: &Conversation) {
        if self.fleet.as_ref().is_some_and(|fleet| !fleet.offer_entry(conversation)) {
            self.warn(TOO_LARGE.into());
        }
    }

    pub(super) fn offer_finding(&mut self, conversation: &Conversation, cause: &Cause) {
        if self.fleet.as_ref().is_some_and(|fleet| !fleet.offer_finding(conversation, cause)) {
            self.warn(TOO_LARGE.into());
        }
    }

    pub(super) fn offer_saved(&mut self, finding: &FindingSummary) {
        let folders = Campaign::failure_folders(&self.campaign.finding_folder(finding));
        for (folder, cause) in folders.unwrap_or_default().iter().zip(finding.causes()) {
            let file = Campaign::edits_file(folder).unwrap_or(Campaign::conversation_file(folder));
            if let Ok(conversation) = read_conversation(&file) {
                self.offer_finding(&conversation, cause);
            }
        }
    }
}
