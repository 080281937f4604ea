//! The supervisor's part in comparing the target with a counterpart.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use statewalk_campaign::{Campaign, Counterpart};
use statewalk_conversation::read_conversation;

use super::{Supervisor, TICK, Update};
use crate::comparison::{Comparison, News, Start};

impl Supervisor<'_> {
    /// Has the campaign's conversations played on `counterpart` too.
    #[must_use]
    pub fn against(mut self, counterpart: Option<Counterpart>) -> Self {
        self.counterpart = counterpart;
        self
    }

    /// Called once the target is known to start.
    pub(super) fn start_comparing(&mut self) {
        let Some(counterpart) = self.counterpart.take() else { return };
        let findings = self.campaign.findings().iter();
        let own = findings.filter(|it| {
            it.cause.kind == Counterpart::KIND && it.cause.is_lead != counterpart.is_strict
        });
        let saved = own.filter_map(|finding| {
            let file = Campaign::conversation_file(&self.campaign.finding_folder(finding));
            Some((finding.id.clone(), read_conversation(&file).ok()?))
        });
        let (target, seeds, saved) =
            (self.target.restore(), self.options.seeds.clone(), saved.collect());
        self.comparison = Some(Comparison::start(Start { target, counterpart, seeds, saved }));
    }

    pub(super) fn take_differences(&mut self) -> Result<()> {
        while let Some(news) = self.comparison.as_ref().and_then(|it| it.news.try_recv().ok()) {
            match news {
                News::Found(finding) if self.options.ignored.covers(&finding.cause) => {}
                News::Found(finding) => {
                    self.add_finding(0, &finding, true)?;
                    // No worker stops by itself for this one.
                    if self.is_ending {
                        self.stop_workers(None);
                    }
                }
                News::Verdict(id, recheck) => self.add_verdict(0, &id, recheck)?,
                News::Note(text) => (self.show)(Update::Note(&text)),
                News::Failed(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// When the runs are used up, what still waits is compared, as long as the `time` lasts.
    pub(super) fn finish_comparing(&mut self, time: Duration) -> Result<()> {
        while self.comparison.as_ref().is_some_and(|it| !it.is_idle())
            && !self.is_ending
            && !self.interrupted.load(Ordering::Relaxed)
            && self.start.elapsed() < time
        {
            std::thread::sleep(TICK);
            self.take_differences()?;
        }
        self.take_differences()
    }
}
