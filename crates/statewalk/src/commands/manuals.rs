//! `completions` and `man`, both made from the definitions of the commands.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use statewalk_model::text::quoted;

use crate::output;

const PROGRAM: &str = "statewalk";

#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell to complete for
    shell: Shell,
}

#[derive(Args)]
pub struct ManArgs {
    /// The command whose page to print [default: the page that lists them]
    command: Option<String>,
    /// Write every page into this folder instead
    #[arg(short, long, value_name = "FOLDER", conflicts_with = "command")]
    out: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs, whole: &Command) -> Result<()> {
    // The generators would offer hidden commands too.
    let mut shown = Command::new(PROGRAM)
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut shown, PROGRAM, &mut script);
    output::print(String::from_utf8(script)?.trim_end());
    Ok(())
}

pub fn man(args: &ManArgs, whole: Command) -> Result<()> {
    let mut root = whole.disable_help_subcommand(true);
    root.build();
    let commands = || root.get_subcommands().filter(|command| !command.is_hide_set());
    let page = |command: &Command| {
        Man::new(command.clone()).source(format!("{PROGRAM} {}", env!("CARGO_PKG_VERSION")))
    };
    if let Some(folder) = &args.out {
        let write = |command| page(command).generate_to(folder).map(drop);
        return fs::create_dir_all(folder)
            .and_then(|()| commands().chain([&root]).try_for_each(write))
            .with_context(|| format!("cannot write to {}", quoted(folder)));
    }
    let command = match &args.command {
        None => &root,
        Some(name) => commands().find(|command| command.get_name() == name).with_context(|| {
            let names: Vec<_> = commands().map(Command::get_name).collect();
            format!("there is no command {}; choose among {}", quoted(name), names.join(", "))
        })?,
    };
    let mut text = Vec::new();
    page(command).render(&mut text)?;
    output::print(String::from_utf8(text)?.trim_end());
    Ok(())
}
