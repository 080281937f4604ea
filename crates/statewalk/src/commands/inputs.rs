//! Reads what the command line names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use statewalk_campaign::Campaign;
use statewalk_conversation::{Conversation, ImportOptions, SeedFormat, Step, read_conversation};
use statewalk_engine::tasks::Seed;
use statewalk_model::Target;
use statewalk_model::text::quoted;
use statewalk_search::split_session;

use super::sources::{self, Source};
use crate::output;

/// libtool names itself within this much of a wrapper.
const SCRIPT_HEAD: u64 = 1024;

/// The conversations at `paths`, with each raw file as one message.
pub fn seeds(paths: &[PathBuf]) -> Result<Vec<Seed>> {
    seeds_with(paths, &ImportOptions::default())
}

pub fn seeds_with(paths: &[PathBuf], options: &ImportOptions) -> Result<Vec<Seed>> {
    let mut all = Vec::new();
    for path in paths {
        sources::read(path, options, false, |source| {
            all.push(named(source));
            Ok(())
        })?;
    }
    Ok(all)
}

pub fn named(Source { file, number, found }: Source) -> Seed {
    let name = if number > 1 || found.format == SeedFormat::Capture {
        format!("{} ({})", quoted(file), found.origin)
    } else {
        quoted(file)
    };
    Seed { name, steps: found.conversation }
}

/// The seeds at `recorded`, and a live conversation for each of the peer's inputs at `inputs`.
pub fn all_seeds(
    recorded: &[PathBuf],
    options: &ImportOptions,
    inputs: &[PathBuf],
) -> Result<Vec<Seed>> {
    let mut all = seeds_with(recorded, options)?;
    for Seed { name, steps: given } in seeds(inputs)? {
        let mut messages: Vec<&[u8]> = given.steps.iter().filter_map(Step::message).collect();
        if let [whole] = messages[..] {
            messages = split_session(whole)
                .filter(|parts| parts.len() <= Conversation::MAX_INPUTS)
                .unwrap_or(messages);
        }
        if messages.len() > Conversation::MAX_INPUTS {
            bail!(
                "{name} has more than {} messages for the peer; split it",
                Conversation::MAX_INPUTS
            );
        }
        let messages: Vec<_> = messages.into_iter().map(Vec::from).collect();
        all.push(Seed { name, steps: Conversation::live(&messages) });
    }
    Ok(all)
}

/// The conversations in a campaign's corpus files and findings.
pub fn entries(paths: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = Conversation> {
    paths.into_iter().filter_map(|path| {
        read_conversation(&Campaign::conversation_file(&path))
            .inspect_err(|error| output::warning(&format!("an earlier entry is left out: {error}")))
            .ok()
    })
}

/// A script would have statewalk test the shell.
pub fn refuse_script(target: &Target) -> Result<()> {
    let Some(program) = find_program(target) else { return Ok(()) };
    let mut head = Vec::new();
    // The runner explains a program that cannot be read.
    let _ = File::open(&program).and_then(|file| file.take(SCRIPT_HEAD).read_to_end(&mut head));
    if !head.starts_with(b"#!") {
        return Ok(());
    }
    let name = quoted(&target.command[0]);
    if String::from_utf8_lossy(&head).contains("libtool") {
        bail!(
            "the target is not instrumented: {name} is a libtool wrapper script\n\
             Configure with --disable-shared and build again, or put `libtool --mode=execute` \
             before this statewalk command."
        );
    }
    bail!(
        "the target is not instrumented: {name} is a script\n\
         Name the program that it starts, with the arguments and environment that it gives it."
    )
}

fn find_program(target: &Target) -> Option<PathBuf> {
    let name = target.command.first()?;
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(target.directory.join(name)).filter(|path| path.is_file());
    }
    let (_, path) = target.environment.iter().find(|(variable, _)| variable == "PATH")?;
    let candidate = |folder: PathBuf| target.directory.join(folder).join(Path::new(name));
    std::env::split_paths(path).map(candidate).find(|path| path.is_file())
}
