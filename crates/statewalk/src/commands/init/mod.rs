//! `init`: writes a first statewalk.toml for the project in the current folder.

mod project;
mod text;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use statewalk_campaign::looks_secret;
use statewalk_engine::tasks::survey::{Survey, Surveyed};
use statewalk_model::text::quoted;

use super::tasks::perform_with;
use crate::options::plain_target;
use crate::output;

const FILE: &str = "statewalk.toml";

#[derive(Args)]
pub struct InitArgs {
    /// Replace the file if there is one
    #[arg(long)]
    force: bool,
    /// Print the file instead of writing it
    #[arg(long, conflicts_with = "force")]
    print: bool,
    /// The program and its arguments [default: a server that has been built here]
    #[arg(last = true)]
    target: Vec<OsString>,
}

/// A command, and what it does as it starts or why it does not.
struct Tried {
    command: Vec<String>,
    result: Result<Surveyed>,
}

fn survey(command: &[OsString]) -> Tried {
    let result = plain_target(command).and_then(|it| perform_with(&it, &Survey, drop, Ok));
    Tried { command: command.iter().map(|word| word.to_string_lossy().into()).collect(), result }
}

/// The first of `programs` that listens, or else one that dials, or else the first.
fn likeliest(programs: Vec<PathBuf>) -> Option<Tried> {
    let tried = programs.into_iter().map(|program| survey(&[program.into()]));
    tried.min_by_key(|it| {
        it.result.as_ref().map_or((2, true), |it| (it.is_client.into(), !it.is_instrumented))
    })
}

pub fn init(args: &InitArgs) -> Result<()> {
    ensure!(
        args.print || args.force || Path::new(FILE).symlink_metadata().is_err(),
        "{FILE} exists; add --force to replace it, or --print to see what would be written"
    );
    let build = project::build_command();
    let tried = match args.target.is_empty() {
        true => likeliest(project::programs()),
        false => Some(survey(&args.target)),
    };
    let text = text::file(build.as_ref(), tried.as_ref(), project::seeds());
    if args.print {
        output::print(text.trim_end());
        return Ok(());
    }
    fs::write(FILE, text).with_context(|| format!("cannot write {FILE}"))?;
    output::note(&format!("wrote {FILE}"));
    let command = tried.as_ref().map_or(&[][..], |it| &it.command);
    if command.windows(2).any(|pair| looks_secret(&pair[0], &pair[1])) {
        output::warning("an argument looks like a secret; read the file before you commit it");
    }
    let again = "`statewalk init --force -- PROGRAM ARGUMENTS`";
    output::note(&match tried {
        _ if build.is_none() => {
            "no build system is known here; write your build command under [build]".into()
        }
        None => {
            format!("no server has been built here yet; run `statewalk build`, and then {again}")
        }
        Some(Tried { command, result: Err(error) }) => {
            format!(
                "{} did not start: {error:#}\nGive its arguments with {again}.",
                quoted(&command[0])
            )
        }
        Some(Tried { result: Ok(surveyed), .. }) if !surveyed.is_instrumented => {
            "next, clean the build, and run `statewalk build` and `statewalk check`".into()
        }
        Some(_) => "next, run `statewalk check` and `statewalk run`".into(),
    });
    Ok(())
}
