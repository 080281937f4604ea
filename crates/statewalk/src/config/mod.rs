//! `statewalk.toml`. It only adds arguments to the command line, so every option has a key.

mod file;
mod keys;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::parser::ValueSource;
use clap::{
    Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches, value_parser,
};
use statewalk_campaign::{Campaign, hide_logins};
use statewalk_model::text::quoted;

use crate::cli::{Cli, TargetOptions};
use crate::output;
use file::Setting;

const DEFAULT_FILE: &str = "statewalk.toml";
const CONFIG: &str = "config";
const NO_CONFIG: &str = "no-config";
const DIRECTORY: &str = "directory";
/// The commands that read no file. `aflnet` must mean what it means to AFLNet.
const UNCONFIGURED: [&str; 6] = ["aflnet", "completions", "header", "man", "native", "worker"];

/// The whole command line, with the options that choose a file.
pub fn command() -> Command {
    Cli::command().mut_subcommands(|command| {
        if UNCONFIGURED.contains(&command.get_name()) {
            return command;
        }
        let config = Arg::new(CONFIG)
            .long(CONFIG)
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Take options from this file [default: statewalk.toml, if there is one here]");
        let no_config = Arg::new(NO_CONFIG)
            .long(NO_CONFIG)
            .action(ArgAction::SetTrue)
            .conflicts_with(CONFIG)
            .help("Ignore statewalk.toml");
        command.next_help_heading("Configuration").args([config, no_config])
    })
}

/// This process's arguments, completed from the file. Exits if they are wrong, or ask for help.
pub fn parse() -> Result<Cli> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    // What is missing may be in the file, and any other error comes up again below.
    if let Ok(typed) = command().ignore_errors(true).try_get_matches_from(&words)
        && let Some((name, typed)) = typed.subcommand()
        && let Some(path) = chosen_file(name, typed)
    {
        let mut root = command();
        root.build();
        let settings = file::read(&path, &root)?;
        let command = root.find_subcommand(name).context("the command is unknown")?;
        add(&mut words, command, &select(&settings, command, typed), typed, &path)?;
    }
    let parsed = command().try_get_matches_from(words).and_then(|it| Cli::from_arg_matches(&it));
    parsed.map_err(|error| {
        let text = error.to_string();
        if !error.use_stderr() || hide_logins(&text) == text {
            error.exit()
        }
        anyhow!("{}", text.trim_start_matches("error: ").trim_end())
    })
}

fn chosen_file(command: &str, typed: &ArgMatches) -> Option<PathBuf> {
    if UNCONFIGURED.contains(&command) || is_typed(typed, NO_CONFIG) {
        return None;
    }
    // A link that leads nowhere is an error, and not the absence of a file.
    let default = || Some(PathBuf::from(DEFAULT_FILE)).filter(|p| p.symlink_metadata().is_ok());
    typed.get_one(CONFIG).cloned().or_else(default)
}

fn is_typed(typed: &ArgMatches, id: &str) -> bool {
    typed.value_source(id) == Some(ValueSource::CommandLine)
}

type Chosen<'a> = Vec<(&'a Arg, Option<&'a [OsString]>)>;

/// The command line outranks the command's table, which outranks the top of the file.
fn select<'a>(settings: &'a [Setting], command: &'a Command, typed: &ArgMatches) -> Chosen<'a> {
    let clash = |a: &Arg, b: &Arg| {
        let forbids = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
        // `--join` has two meanings, and each takes the first value that is for it.
        a.get_id() == b.get_id() && a.get_id() != "join" || forbids(a, b) || forbids(b, a)
    };
    let mut taken: Vec<_> =
        command.get_arguments().filter(|arg| is_typed(typed, arg.get_id().as_str())).collect();
    let mut chosen = Chosen::new();
    let mut take = |rank: Chosen<'a>, chosen: &mut Chosen<'a>| {
        let first = chosen.len();
        chosen.extend(rank.into_iter().filter(|(arg, _)| !taken.iter().any(|t| clash(arg, t))));
        taken.extend(chosen[first..].iter().map(|(arg, _)| *arg));
    };

    let is_own = |s: &&Setting| s.table.is_some_and(|t| t.get_name() == command.get_name());
    let own = settings.iter().filter(is_own).filter_map(|setting| {
        Some((keys::of(command).find(|arg| *arg == setting.arg)?, setting.values.as_deref()))
    });
    take(own.collect(), &mut chosen);

    let is_recorded = has_recorded_target(command, typed);
    let of_target = TargetOptions::augment_args(Command::new("target"));
    let is_of_target =
        |arg: &Arg| arg.is_last_set() || keys::of(&of_target).any(|a| a.get_id() == arg.get_id());
    let shared = settings.iter().filter(|setting| setting.table.is_none()).filter_map(|setting| {
        let arg = keys::of(command).find(|arg| keys::means_the_same(setting.arg, arg))?;
        let is_spare = is_recorded && is_of_target(arg)
            || arg.is_positional() && keys::is_campaign(arg) && has_inputs(command, typed);
        (!is_spare).then_some((arg, setting.values.as_deref()))
    });
    take(shared.collect(), &mut chosen);
    chosen.retain(|(_, values)| values.is_none_or(|values| !values.is_empty()));
    chosen
}

/// Whether -i was typed, which takes the place of a campaign that a command would read.
fn has_inputs(command: &Command, typed: &ArgMatches) -> bool {
    let mut inputs = command.get_arguments().filter(|arg| arg.get_short() == Some('i'));
    inputs.any(|arg| is_typed(typed, arg.get_id().as_str()))
}

/// Whether the command works on a campaign or a finding, which knows how its target was run.
fn has_recorded_target(command: &Command, typed: &ArgMatches) -> bool {
    if command.get_arguments().any(|arg| arg.is_last_set() && arg.is_required_set()) {
        return false;
    }
    let is_recorded = |path: &Path| {
        let in_finding = Campaign::target_of(&Campaign::conversation_file(path));
        let mut above = path.ancestors().take(3);
        in_finding.is_ok_and(|target| target.is_some())
            || above.any(|folder| Campaign::read_status(folder).is_ok() && folder != Path::new(""))
    };
    let inputs = command.get_arguments().filter(|arg| file::is_path(arg));
    inputs.filter(|arg| arg.is_positional() || arg.get_short() == Some('i')).any(|arg| {
        let id = arg.get_id().as_str();
        let mut paths = typed.get_many::<PathBuf>(id).into_iter().flatten();
        if is_typed(typed, id) {
            paths.any(|p| is_recorded(p))
        } else {
            keys::is_campaign(arg) && !has_inputs(command, typed)
        }
    })
}

fn add(
    words: &mut Vec<OsString>,
    command: &Command,
    chosen: &Chosen,
    typed: &ArgMatches,
    path: &Path,
) -> Result<()> {
    if chosen.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = chosen.iter().map(|(arg, _)| keys::name(arg)).collect();
    output::note(&format!("using {} for {}", quoted(path), names.join(", ")));

    let mut rest = words.split_off(words.iter().position(|w| w == "--").unwrap_or(words.len()));
    let mut program_folder = None;
    for &(arg, values) in chosen {
        let name = keys::name(arg);
        match values {
            None => words.push(format!("--{name}").into()),
            Some(values) if arg.is_last_set() => {
                rest = [OsString::from("--")].iter().chain(values).cloned().collect();
                program_folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            }
            Some(values) if arg.is_positional() => words.extend(values.iter().map(undashed)),
            Some(values) => words.extend(values.iter().map(|value| option(name, value))),
        }
    }
    // Which of a program's arguments are paths cannot be told, so it starts beside the file.
    if let Some(folder) = program_folder {
        if keys::of(command).all(|arg| arg.get_id() != DIRECTORY) {
            std::env::set_current_dir(folder)
                .with_context(|| format!("cannot enter {}", quoted(folder)))?;
        } else if !names.contains(&DIRECTORY) && !is_typed(typed, DIRECTORY) {
            words.push(option(DIRECTORY, folder));
        }
    }
    words.append(&mut rest);
    Ok(())
}

fn option(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(format!("--{name}="));
    word.push(value);
    word
}

/// A path that cannot be taken for an option.
fn undashed(path: &OsString) -> OsString {
    let lead = if path.as_encoded_bytes().starts_with(b"-") { "." } else { "" };
    Path::new(lead).join(path).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_commands_are_well_formed() {
        super::command().debug_assert();
    }
}
