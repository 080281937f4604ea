//! Conversations on disk, together with the target that they were saved for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use statewalk_campaign::{Campaign, RecordedTarget};
use statewalk_conversation::{
    Conversation, ImportOptions, RawFiles, Report, SeedFormat, Step, import_file, read_conversation,
};
use statewalk_engine::tasks::Seed;
use statewalk_model::Target;
use statewalk_model::text::quoted;
use statewalk_symbols::Cause;

use super::disclosure::disclose;
use super::{inputs, sources};
use crate::options::TargetOptions;
use crate::output;

/// A conversation file, with what it is played against and the cause that it was saved for.
pub(super) struct Stored {
    pub steps: Conversation,
    pub target: Target,
    pub expected: Option<Cause>,
}

impl Stored {
    pub fn read(file: &Path, command: &[OsString], options: &TargetOptions) -> Result<Self> {
        sources::refuse_description(file)?;
        let steps = read_conversation(file)?;
        note_if_uncut(file, &steps);
        let recorded = Campaign::target_of(file)?;
        let mut target = choose_target(recorded.as_ref(), command, file)?;
        // Literal bytes replay where the peer is not installed.
        target.peer.take_if(|_| !steps.steps.iter().any(Step::is_live));
        recorded.iter().for_each(|record| disclose(record, &target, command.is_empty()));
        Ok(Self { steps, target: options.apply(target)?, expected: Campaign::cause_of(file)? })
    }
}

/// The conversations in files, folders, findings and campaigns, and what they are played against.
pub(super) struct Corpus {
    pub seeds: Vec<Seed>,
    /// The user's options are yet to be applied.
    pub target: Target,
}

impl Corpus {
    /// Without a `command`, the target is the first that is recorded with any of them.
    pub fn read(paths: &[PathBuf], command: &[OsString]) -> Result<Self> {
        let first = paths.first().context("name a campaign, or give conversations with -i")?;
        let (mut seeds, mut recorded) = (Vec::new(), None);
        let mut is_noted = false;
        for path in paths {
            if let Some(saved) = Campaign::read_corpus(path)? {
                seeds.extend(saved.files.into_iter().filter_map(|file| {
                    Some(Seed { name: quoted(&file), steps: inputs::entries([file]).next()? })
                }));
                recorded = recorded.or(saved.target);
                continue;
            }
            sources::read(path, &ImportOptions::default(), false, |source| {
                // A pipe is in no folder.
                if recorded.is_none() && source.file.is_file() {
                    recorded = Campaign::target_of(source.file)?;
                }
                // One note stands for a whole folder of such files.
                if !is_noted && source.found.format == SeedFormat::Message {
                    is_noted = note_if_uncut(source.file, &source.found.conversation);
                }
                seeds.push(inputs::named(source));
                Ok(())
            })?;
        }
        let target = choose_target(recorded.as_ref(), command, first)?;
        recorded.iter().for_each(|record| disclose(record, &target, command.is_empty()));
        Ok(Self { seeds, target })
    }

    pub fn steps(&self) -> Vec<Conversation> {
        self.seeds.iter().map(|seed| seed.steps.clone()).collect()
    }
}

/// Says so, and returns true, if `file` is `played` as one message where `import` finds several.
fn note_if_uncut(file: &Path, played: &Conversation) -> bool {
    // A pipe cannot be read again.
    if played.steps.len() != 1 || !file.is_file() {
        return false;
    }
    let options = ImportOptions { raw: RawFiles::Cut, ..ImportOptions::default() };
    let mut count = 0;
    // It has been read once, and a failure now costs only the note.
    let _ = import_file(file, &options, &mut |report| {
        if let Report::Found(found) = report {
            count = found.conversation.steps.iter().filter_map(Step::message).count();
        }
    });
    if count > 1 {
        let name = quoted(file);
        output::note_once(&format!(
            "note: {name} is a raw file, so it is played as one message; \
             `statewalk import {name} -o seeds` cuts it into {count}"
        ));
    }
    count > 1
}

/// The target for the conversations at `path`: `command` if there is one, or the recorded one.
fn choose_target(
    recorded: Option<&RecordedTarget>,
    command: &[OsString],
    path: &Path,
) -> Result<Target> {
    let lost = "cannot find the current folder";
    let recorded = recorded.map(|record| record.restore());
    if !command.is_empty() {
        let mut target = Target::new(command.into()).context(lost)?;
        // Another build of the same server, which needs the same settings.
        if let Some(recorded) = recorded {
            target.seed = recorded.seed;
            target.clock = recorded.clock;
            target.listen = recorded.listen;
            target.limits = recorded.limits;
            target.variables = recorded.variables;
            target.checks = recorded.checks;
            target.responses = recorded.responses;
            target.role = recorded.role;
            target.peer = recorded.peer;
            target.files = recorded.files;
            if recorded.is_user_chosen {
                (target.user, target.group) = (recorded.user, recorded.group);
            }
        }
        return Ok(target);
    }
    let Some(recorded) = recorded else {
        bail!("no target is recorded with {}; add `-- TARGET`", quoted(path));
    };
    let folder = quoted(&recorded.directory);
    if !recorded.directory.is_dir() {
        bail!("the target ran in {folder}, which is not here; add `-- TARGET`");
    }
    Ok(recorded)
}
