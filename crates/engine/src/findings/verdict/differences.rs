//! Names what has changed around a failure, besides its code, that could keep it from showing.

use std::collections::HashSet;
use std::path::Path;

use statewalk_campaign::NeededFile;
use statewalk_model::text::printable_line;
use statewalk_model::{Check, Checks};

use super::SavedFailure;
use crate::session::Session;
use crate::session::surroundings::{ReadFile, UsedFiles};

impl SavedFailure {
    /// The first difference in how the target is started, or in the `files` that it has read now.
    pub fn changed_setup(&self, session: &Session, files: &UsedFiles) -> Option<String> {
        let (then, now) = (&self.target, &session.target);
        let socket = session.runner.startup().role.to_string();
        let is_placed = |path: &Path| now.files.iter().any(|file| file.path == path);
        if !self.record.has_arguments_of(now) {
            return Some("it was found with other arguments".into());
        } else if let Some(then) = self.needs.socket.as_ref().filter(|then| **then != socket) {
            return Some(format!("it was found on {then}, and is now played on {socket}"));
        } else if let Some(lost) = then.files.iter().find(|file| !is_placed(&file.path)) {
            let path = printable_line(lost.path.as_os_str().as_encoded_bytes());
            return Some(format!("it was found with --file {path}"));
        } else if self.cause.kind == "hang" && now.limits.fuel > then.limits.fuel {
            return Some("--hang-budget has been raised".into());
        } else if self.cause.kind == "out-of-memory" && now.limits.memory > then.limits.memory {
            return Some("--memory-limit has been raised".into());
        } else if let Some(change) = self.loosened_check(&now.checks) {
            return Some(change);
        }
        let unmet = self.record.unmet_variable(now, self.needs.inferred.is_none());
        unmet
            .or_else(|| self.changed_file(&now.directory, &files.read))
            .or_else(|| self.lost_path(&now.directory, &files.found))
    }

    /// How the checks are now less strict than those that made the failure.
    fn loosened_check(&self, now: &Checks) -> Option<String> {
        let (then, check) = (&self.target.checks, self.cause.kind.parse().ok()?);
        let (old, new) = (then.amplification, now.amplification);
        if !now.has(check) {
            Some(format!("--without {check} leaves its check out"))
        } else if check == Check::Amplification && (new.memory > old.memory || new.fuel > old.fuel)
        {
            Some("--amplification-limit has been raised".into())
        } else {
            let lost = then
                .rules
                .iter()
                .filter(|rule| self.cause.is_of(rule))
                .find(|rule| !now.rules.contains(rule))?;
            Some(format!("it was found with the rule `{lost}`"))
        }
    }

    /// A path that the target found then is there still, or it has `found` one of that name.
    fn lost_path(&self, directory: &Path, found: &[String]) -> Option<String> {
        let names: HashSet<_> = found.iter().map(|path| Path::new(path).file_name()).collect();
        let is_there = |path: &&String| {
            names.contains(&Path::new(path).file_name())
                || directory.join(path).symlink_metadata().is_ok()
        };
        let lost = self.needs.paths.iter().find(|path| !is_there(path))?;
        Some(format!("the target found {lost}, which is gone"))
    }

    fn changed_file(&self, directory: &Path, files: &[ReadFile]) -> Option<String> {
        if self.needs.inferred.is_some() {
            let path = &files.first()?.file.path;
            return Some(format!(
                "the target reads {path}, and the finding has no record of what that held"
            ));
        }
        self.needs.files.iter().filter(|then| !is_code(then)).find_map(|then| {
            if files.iter().any(|now| now.file.digest == then.digest) {
                return None;
            }
            // A fixed target may turn the last message down before it opens the file.
            let unread = || {
                let path = directory.join(&then.path);
                let contents = path.is_file().then(|| std::fs::read(&path).ok())??;
                Some(NeededFile::new(&path, &contents, directory))
            };
            let read = files.iter().map(|now| now.file.clone()).find(|now| now.has_name_of(then));
            match read.or_else(unread) {
                Some(now) if now.digest == then.digest => None,
                Some(now) => Some(format!("the target reads {}, which has changed", now.path)),
                None => Some(format!("the target read {}, which is gone", then.path)),
            }
        })
    }

    /// Why the build that is loaded cannot have shown that the bug is gone.
    pub fn unfit_build(&self, session: &mut Session, files: &[ReadFile]) -> Option<String> {
        const UNCHANGED: &str = "the build has not changed";
        let (then, program) = (&self.needs.build, session.runner.startup().program.clone());
        let is_renamed = self.target.command.first().and_then(|it| Path::new(it).file_name())
            != session.target.command.first().and_then(|it| Path::new(it).file_name());
        if let Some(why) = session.triage().blind_spot(then, &self.cause.kind, &program) {
            return Some(why);
        } else if is_renamed
            && !session.triage().shares_source(then, &program)
            && !session.secrets.is_in_program(own_name(&self.cause.function).as_bytes())
        {
            return Some("it was found in another program".into());
        }
        let Some(inferred) = &self.needs.inferred else {
            let is_edited = |then: &NeededFile| {
                files.iter().any(|now| now.file.has_name_of(then))
                    && files.iter().all(|now| now.file.digest != then.digest)
            };
            let has_edited_code = self.needs.files.iter().filter(|it| is_code(it)).any(is_edited);
            return (!has_edited_code && !session.triage().is_rebuilt(then, &program))
                .then(|| UNCHANGED.into());
        };
        let ids = &inferred.build_ids;
        if inferred.campaign_build.as_ref().is_some_and(|build| *build == session.build())
            || !ids.is_empty() && ids.iter().all(|id| session.triage().has_build_id(id, &program))
        {
            return Some(UNCHANGED.into());
        }
        let is_known = inferred.campaign_build.is_some() || !ids.is_empty() || inferred.has_passed;
        (!is_known).then(|| "the finding has no record of the build that it was found in".into())
    }
}

/// Whether a file is a part of a program in Python or Java, which a fix changes.
fn is_code(file: &NeededFile) -> bool {
    [".py", ".pyc", ".class", ".jar", ".java"].iter().any(|ending| file.path.ends_with(ending))
}

/// A function's name without its scopes and parameters, as any symbol of it has that.
fn own_name(function: &str) -> &str {
    function.split(['(', '<']).next().and_then(|name| name.rsplit("::").next()).unwrap_or(function)
}
