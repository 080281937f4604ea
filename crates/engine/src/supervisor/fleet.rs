//! The supervisor's dealings with other machines.

use anyhow::{Result, bail};
use statewalk_campaign::{Campaign, FindingSummary, FleetEvent};
use statewalk_conversation::{Conversation, read_conversation};
use statewalk_symbols::Cause;

use super::{Supervisor, Update};
use crate::tasks::fuzz::News;

const TOO_LARGE: &str = "a conversation is too large to be sent to other machines, and stays here";

impl Supervisor<'_> {
    /// Exchanges numbers, shows what has happened, and hands out what has arrived.
    pub(super) fn exchange_with_fleet(&mut self) -> Result<()> {
        let Some(fleet) = &self.fleet else { return Ok(()) };
        fleet.exchange(&mut self.status);
        while let Some(event) = fleet.event() {
            if let (FleetEvent::Refused(why), Some(fleet)) = (&event, &self.status.fleet) {
                bail!("cannot join {}: {why}", fleet.address);
            }
            (self.show)(Update::Fleet(event, &self.status));
        }
        let next = || {
            fleet
                .arrival()
                .map(|it| News::Foreign { steps: it.conversation, is_finding: it.is_finding })
        };
        while let Some(news) = self.held.take().or_else(next) {
            let is_fatal = matches!(&news, News::Foreign { steps, .. } if self.pool.fatal.iter().any(|it| self.options.plays_as(steps, it)));
            if !is_fatal && !self.pool.hand_over(&news) {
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
