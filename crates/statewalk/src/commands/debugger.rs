//! `replay --gdb` and `replay --core`.

use std::io::{ErrorKind, Write};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use signal_hook::consts::SIGINT;
use statewalk_conversation::Conversation;
use statewalk_engine::tasks::core_file::CoreFile;
use statewalk_model::Target;
use statewalk_model::text::quoted;
use statewalk_symbols::Cause;

use super::destination;
use super::regression::is_collection;
use super::tasks::perform_with;
use crate::output;

#[derive(Args)]
pub struct DebuggerOptions {
    /// Open the target in gdb, as it was when it failed; with --native, alive and before the last step
    #[arg(long)]
    pub gdb: bool,
    /// Write a core file of the target, as it was when it failed
    #[arg(long, value_name = "FILE")]
    core: Option<PathBuf>,
}

impl DebuggerOptions {
    /// Finds mistakes before anything is played.
    pub(super) fn check(&self, played: &Path) -> Result<()> {
        if self.is_wanted() && is_collection(played) {
            bail!("--gdb and --core take one finding or file; name one in {}", quoted(played));
        }
        let Some(core) = &self.core else { return Ok(()) };
        destination::check(core)?;
        if core.canonicalize().is_ok_and(|core| played.canonicalize().is_ok_and(|it| it == core)) {
            bail!("{} is what is played; name another file to write", quoted(core));
        }
        Ok(())
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.gdb || self.core.is_some()
    }

    /// Does what the options ask for, given how `steps` have just failed.
    pub(super) fn examine(
        &self,
        target: &Target,
        steps: Conversation,
        failure: Option<&Cause>,
    ) -> Result<()> {
        match failure {
            _ if !self.is_wanted() => {}
            Some(cause) => self.dump(target, &CoreFile { steps, cause: cause.clone() })?,
            None => output::note("the target did not fail, so there is no core file"),
        }
        Ok(())
    }

    fn dump(&self, target: &Target, task: &CoreFile) -> Result<()> {
        let kept = self.core.as_deref().map(path::absolute).transpose()?;
        let folder =
            kept.as_deref().and_then(Path::parent).map_or_else(std::env::temp_dir, Into::into);
        let failure = || format!("cannot write a core file in {}", quoted(&folder));
        // Only its owner can read this file, which has the target's environment.
        let mut file =
            tempfile::Builder::new().prefix("core.").tempfile_in(&folder).with_context(failure)?;
        let write = |piece: Vec<u8>| file.write_all(&piece).with_context(failure);
        let executed = perform_with(target, task, drop, write)?;
        let program = target.directory.join(executed.as_ref().unwrap_or(&target.command[0]));
        let Some(kept) = kept else { return open(&program, file.path(), target, &task.cause) };
        if kept.exists() && !kept.is_file() {
            bail!("{} is no regular file; give --core another name", quoted(&kept));
        }
        file.persist(&kept).with_context(failure)?;
        output::note(&format!(
            "wrote a core file; to open it: gdb {} {}",
            quoted(&program),
            quoted(&kept)
        ));
        if self.gdb { open(&program, &kept, target, &task.cause) } else { Ok(()) }
    }
}

fn open(program: &Path, core: &Path, target: &Target, cause: &Cause) -> Result<()> {
    let location = cause.location.as_deref().unwrap_or_default();
    run(target, |gdb| gdb.arg(program).arg(core).env("STATEWALK_LOCATION", location))
}

/// Has gdb follow the target's `processes` until one of them enters `function`.
pub(super) fn attach(processes: &[i32], target: &Target, function: &str) -> Result<()> {
    let processes: Vec<_> = processes.iter().map(ToString::to_string).collect();
    let variables =
        [("STATEWALK_PROCESSES", &*processes.join(" ")), ("STATEWALK_FUNCTION", function)];
    run(target, |gdb| gdb.args(["-ex", "continue"]).envs(variables))
}

fn run(target: &Target, complete: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
    // Ctrl-C is for gdb.
    signal_hook::flag::register(SIGINT, Arc::default())?;
    let mut script = tempfile::Builder::new().suffix(".py").tempfile()?;
    script.write_all(include_bytes!("debugger.py"))?;
    let mut gdb = Command::new("gdb");
    // Libraries may have been loaded by paths that start at the target's folder.
    complete(gdb.arg("-q").arg("-x").arg(script.path()).current_dir(&target.directory));
    match gdb.status() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("gdb is not installed; install it, or use --core FILE and another debugger")
        }
        status => status.map(drop).context("cannot run gdb"),
    }
}
