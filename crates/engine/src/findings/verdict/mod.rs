//! Tells whether a saved failure that has not shown is fixed, or only hidden.

mod differences;
mod experiments;
mod replies;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use statewalk_campaign::{Campaign, Needs, Recheck, RecordedTarget, Verdict};
use statewalk_conversation::{Step, read_conversation};
use statewalk_model::text::printable;
use statewalk_model::{Check, Failure, Outcome, Run, RunOptions, Target};
use statewalk_runner::Variation;
use statewalk_symbols::Cause;

pub use experiments::closes;
use replies::Leeway;
pub use replies::{is_date_word, is_version};

use super::examine::Examined;
use super::{counts, spellings};
use crate::session::Session;
use crate::transcript;

/// What the folder of a failure says of it.
pub struct SavedFailure {
    pub folder: PathBuf,
    pub cause: Cause,
    pub needs: Needs,
    pub record: RecordedTarget,
    /// `record`, restored.
    pub target: Target,
}

/// Which of a failure's files has been played.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `conversation`, whose replies the transcript has.
    Transcribed,
    /// `edits`. Their replies change with each build's nonces.
    Live,
    /// Any other, such as `original`.
    Other,
}

impl SavedFailure {
    pub fn read(folder: &Path) -> Result<Self> {
        let file = Campaign::conversation_file(folder);
        let cause = Campaign::cause_of(&file)?.context("it has been moved")?;
        let record = Campaign::target_of(&file)?.context("it has no target.json")?;
        let (needs, target) = (Campaign::needs_of(folder)?, record.restore());
        Ok(Self { folder: folder.into(), cause, needs, record, target })
    }

    /// The verdict, given that `steps` have not failed when they were `played`.
    pub fn judge(
        &self,
        session: &mut Session,
        steps: &[Step],
        form: Form,
        played: &Examined,
    ) -> Result<Recheck> {
        let steps = if form == Form::Live { &played.run.literal(steps) } else { steps };
        let doubt = (self.changed_setup(session, &played.files))
            .or_else(|| self.unfit_build(session, &played.files.read))
            .or_else(|| self.lasting_lead(&played.run))
            .or_else(|| self.divergence(session, steps, form, &played.run))
            .or_else(|| self.masking_change(session, steps, &played.files.read));
        if let Some(why) = doubt {
            return Ok(Verdict::Diverged.because(why));
        } else if self.shows_by_chance(session, steps) {
            return Ok(
                Verdict::Failing.because("with other random numbers, time or order of threads")
            );
        } else if counts::with_more_rounds(steps)
            .is_some_and(|more| self.shows(session, &more, Variation::Seed(0)))
        {
            return Ok(Verdict::Failing.because("with more rounds of its repeat"));
        } else if self.shows_respelled(session, steps) {
            return Ok(Verdict::Failing.because("with another spelling of its path or command"));
        }
        Ok(self.aftermath(session, steps, &played.run)?.unwrap_or(Verdict::Fixed.because("")))
    }

    /// A filter may have learnt just the spelling that was reported.
    fn shows_respelled(&self, session: &mut Session, steps: &[Step]) -> bool {
        let is_same = |it: &Cause| it.kind == self.cause.kind && it.is_lead == self.cause.is_lead;
        let mut all = spellings::respelled(steps).into_iter().flatten();
        all.any(|steps| session.fails_as(&steps, &self.cause, Variation::Seed(0), is_same))
    }

    /// The same check may still object, with a doubt. To catch an exception is to fix it, though,
    /// and a server that exits is dealt with later.
    fn lasting_lead(&self, run: &Run) -> Option<String> {
        let Outcome::Failed(Failure::Violation { check, is_lead: true }) = run.outcome else {
            return None;
        };
        let is_same =
            check.name() == self.cause.kind && ![Check::Exception, Check::Exit].contains(&check);
        is_same.then(|| format!("`check {check}` now gives a lead"))
    }

    /// How `run` fails to get as far as the failure did.
    fn divergence(
        &self,
        session: &mut Session,
        steps: &[Step],
        form: Form,
        run: &Run,
    ) -> Option<String> {
        let file = Campaign::conversation_file(&self.folder);
        let gets_as_far = match (form, Campaign::transcript_of(&file)) {
            (Form::Transcribed, Ok(Some(saved))) => {
                return self.changed_reply(session, &saved, steps, run);
            }
            (Form::Transcribed, _) => {
                return Some("it has no transcript to compare the replies with".into());
            }
            (Form::Live, _) => {
                read_conversation(&file).is_ok_and(|it| steps.len() >= it.steps.len())
            }
            (Form::Other, _) => run.steps.len() == steps.len() && !run.steps.last()?.skipped,
        };
        (!gets_as_far).then(|| "the conversation now ends sooner".into())
    }

    fn changed_reply(
        &self,
        session: &mut Session,
        saved: &str,
        steps: &[Step],
        run: &Run,
    ) -> Option<String> {
        let lines = transcript::lines(steps, run, session.runner.variables());
        let new = printable(lines.join("\n").as_bytes());
        let greeting = session.run_fresh(&[Step::open(0)], RunOptions::default(), false).ok();
        let greeting = greeting.map_or(&[][..], |run| &run.replies);
        let greeting_lines = greeting.split_inclusive(|&byte| byte == b'\n').count();
        // The fix of an early free is often to end the connection there.
        let program = session.runner.startup().program.clone();
        let may_close = session.triage().is_free_edited(&self.needs.build, &program);
        let [saved, new] = [saved, &new].map(|text| transcript::hide(text, &session.secrets));
        replies::divergence(&saved, &new, Leeway { greeting_lines, may_close })
    }
}
