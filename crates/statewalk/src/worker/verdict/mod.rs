//! Tells whether a saved failure that has not shown is fixed, or only hidden.

mod differences;
mod experiments;
mod replies;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use statewalk_campaign::{Campaign, Cause, Needs, Recheck, RecordedTarget, Verdict, printable};
use statewalk_conversation::{Step, read_conversation};
use statewalk_runner::{Run, RunOptions, Target};

use super::examine::Examined;
use super::{Session, transcript};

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
        let (needs, target) = (Campaign::needs_of(folder)?, record.restore()?);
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
            .or_else(|| self.unfit_build(session))
            .or_else(|| self.divergence(session, steps, form, &played.run))
            .or_else(|| self.masking_change(session, steps, &played.files));
        if let Some(why) = doubt {
            return Ok(Verdict::Diverged.because(why));
        } else if self.shows_by_chance(session, steps) {
            return Ok(
                Verdict::Failing.because("with other random numbers, time or order of threads")
            );
        }
        Ok(self.aftermath(session, steps, &played.run)?.unwrap_or(Verdict::Fixed.because("")))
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
        let how = match (form, Campaign::transcript_of(&file)) {
            (Form::Transcribed, Ok(Some(saved))) => {
                let lines = transcript::lines(steps, run, session.runner.variables());
                let new =
                    transcript::hide(&printable(lines.join("\n").as_bytes()), &session.secrets);
                let greeting =
                    session.run_fresh(&[Step::open(0)], RunOptions::default(), false).ok();
                let lines = greeting
                    .map_or(0, |run| run.replies.split_inclusive(|&it| it == b'\n').count());
                replies::divergence(&transcript::hide(&saved, &session.secrets), &new, lines)?
            }
            (Form::Transcribed, _) => {
                return Some("it has no transcript to compare the replies with".into());
            }
            (Form::Live, _)
                if read_conversation(&file).is_ok_and(|it| steps.len() >= it.steps.len()) =>
            {
                return None;
            }
            (Form::Other, _) if run.steps.len() == steps.len() && !run.steps.last()?.skipped => {
                return None;
            }
            (Form::Live | Form::Other, _) => "the conversation now ends sooner".into(),
        };
        // The fix of an early free often shows in the step that freed, as by closing the connection.
        let program = session.runner.startup().program.clone();
        (!session.triage().is_free_edited(&self.needs.build, &program)).then_some(how)
    }
}
