//! `statewalk.toml`. Its values become the defaults of the command's options, so every option has
//! a key, and one parser fills the same structs from the file and from the command line.

mod file;
mod keys;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::Resettable;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches};
use statewalk_campaign::{Campaign, hide_logins};
use statewalk_model::text::quoted;

use crate::cli::{self, Cli};
use crate::options::TargetOptions;
use crate::output;
use file::{Config, Setting};

const DEFAULT_FILE: &str = "statewalk.toml";
/// `--join` names a fleet, or says how a capture's flows are joined. So the file's values are
/// added to the typed ones, and each meaning takes the first value of its own kind.
const JOIN: &str = "join";
/// The commands that read no file. `aflnet` must mean what it means to AFLNet.
const UNCONFIGURED: [&str; 7] =
    ["aflnet", "completions", "header", "init", "man", "native", "worker"];
/// Each option that needs another. clap's `requires` would overlook one that is in the file.
const REQUIRES: [(&str, &str); 4] = [
    ("peer-input", "peer"),
    ("leaks", "native"),
    ("no-isolation", "native"),
    ("native-timeout", "native"),
];

#[derive(Args)]
#[command(next_help_heading = "Configuration")]
struct FileOptions {
    /// Take options from this file [default: statewalk.toml, if there is one here]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Ignore statewalk.toml
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
}

/// The whole command line, with the options that choose a file.
pub fn command() -> Command {
    Cli::command().mut_subcommands(|command| match UNCONFIGURED.contains(&command.get_name()) {
        true => command,
        false => FileOptions::augment_args(command),
    })
}

/// This process's arguments, completed from the file. Exits if they are wrong, or ask for help.
pub fn parse() -> Result<Cli> {
    let root = command();
    // What is missing may be in the file, and any other error comes up again in the second pass.
    let first_pass = root.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    let Some((name, typed)) = first_pass.subcommand() else { return parse_with(root) };
    let Some(command) = root.find_subcommand(name) else { return parse_with(root) };
    let settings = match chosen_file(name, typed) {
        Some(path) => settings(&Config::read(path, &root)?, command, typed)?,
        None => Vec::new(),
    };
    let mut cli = parse_with(root.clone().mut_subcommand(name, |it| with_defaults(it, &settings)))?;

    let from_file = settings.iter().map(|setting| &setting.arg);
    let given: Vec<_> = typed_args(command, typed).chain(from_file).map(keys::name).collect();
    for (option, needed) in REQUIRES {
        if given.contains(&option) && !given.contains(&needed) {
            bail!("--{needed} is required with --{option}");
        }
    }
    if let cli::Command::Run(run) = &mut cli.command {
        let joins = settings.iter().filter(|setting| setting.key() == JOIN);
        run.split.add_joins(joins.flat_map(|setting| &setting.values));
    }
    Ok(cli)
}

fn parse_with(root: Command) -> Result<Cli> {
    root.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        if !error.use_stderr() || hide_logins(&text) == text {
            error.exit()
        }
        anyhow!("{}", text.trim_start_matches("error: ").trim_end())
    })
}

fn chosen_file(command: &str, typed: &ArgMatches) -> Option<PathBuf> {
    if UNCONFIGURED.contains(&command) || is_typed(typed, "no_config") {
        return None;
    }
    // A link that leads nowhere is an error, and not the absence of a file.
    let default = || Some(PathBuf::from(DEFAULT_FILE)).filter(|p| p.symlink_metadata().is_ok());
    typed.get_one("config").cloned().or_else(default)
}

fn is_typed(typed: &ArgMatches, id: &str) -> bool {
    typed.value_source(id) == Some(ValueSource::CommandLine)
}

fn typed_args<'a>(command: &'a Command, typed: &ArgMatches) -> impl Iterator<Item = &'a Arg> {
    command.get_arguments().filter(|arg| is_typed(typed, arg.get_id().as_str()))
}

fn with_defaults(command: Command, settings: &[Setting]) -> Command {
    // `states` needs no target if it has a corpus.
    let has_corpus = settings.iter().any(|setting| setting.arg.get_id() == "corpus");
    command.mut_args(|mut arg| {
        let own = settings.iter().filter(|setting| setting.arg == arg);
        let values: Vec<_> = own.flat_map(|setting| setting.values.clone()).collect();
        if !values.is_empty() || has_corpus && arg.is_last_set() {
            arg = arg.required(false).required_unless_present(Resettable::Reset);
        }
        if values.is_empty() { arg } else { arg.default_values(values) }
    })
}

/// Selects the settings for `command`, and tells the user which they are.
fn settings(config: &Config, command: &Command, typed: &ArgMatches) -> Result<Vec<Setting>> {
    let mut settings = select(config, command, typed)?;
    if !settings.is_empty() {
        let keys: Vec<_> = settings.iter().map(Setting::key).collect();
        output::note(&format!("using {} for {}", quoted(&config.path), keys.join(", ")));
    }
    // Which of a program's arguments are paths cannot be told, so it starts beside the file.
    let folder = config.folder();
    if folder != "" && settings.iter().any(|setting| setting.arg.is_last_set()) {
        match keys::of(command).find(|arg| arg.get_id() == "directory") {
            Some(arg) if settings.iter().any(|setting| setting.arg == *arg) => {}
            Some(arg) => settings.push(Setting { arg: arg.clone(), values: vec![folder.into()] }),
            None => std::env::set_current_dir(folder)
                .with_context(|| format!("cannot enter {}", quoted(folder)))?,
        }
    }
    Ok(settings)
}

/// The command line outranks the command's table, which outranks the top of the file.
fn select(config: &Config, command: &Command, typed: &ArgMatches) -> Result<Vec<Setting>> {
    let conflict = |a: &Arg, b: &Arg| {
        let forbids = |a, b| command.get_arg_conflicts_with(a).contains(&b);
        forbids(a, b) || forbids(b, a)
    };
    let own = config.tables.get(command.get_name()).cloned().unwrap_or_default();
    let mut higher: Vec<Arg> = typed_args(command, typed).cloned().collect();
    let mut selected: Vec<Setting> = Vec::new();
    for mut rank in [own, shared(config, command, typed)] {
        rank.retain(|Setting { arg, .. }| {
            !higher.iter().any(|other| arg == other && arg.get_id() != JOIN || conflict(arg, other))
        });
        higher.extend(rank.iter().map(|setting| setting.arg.clone()));
        for setting in rank.into_iter().filter(|setting| !setting.values.is_empty()) {
            if let Some(other) = selected.iter().find(|other| conflict(&setting.arg, &other.arg)) {
                let path = quoted(&config.path);
                bail!("{path}: `{}` cannot be used with `{}`", setting.key(), other.key());
            }
            selected.push(setting);
        }
    }
    Ok(selected)
}

/// The keys at the top of the file that apply to `command`, as its own options.
fn shared(config: &Config, command: &Command, typed: &ArgMatches) -> Vec<Setting> {
    let is_recorded = has_recorded_target(command, typed);
    let of_target = TargetOptions::augment_args(Command::new("target"));
    let adopt = |setting: &Setting| {
        let arg = keys::of(command).find(|arg| keys::means_the_same(&setting.arg, arg))?;
        let is_of_target = arg.is_last_set() || keys::of(&of_target).any(|other| other == arg);
        let is_unused = is_recorded && is_of_target
            // A conversation that crashes must still be replayed as such.
            || arg.get_id() == "against" && command.get_name() != keys::MAIN_COMMAND
            || arg.is_positional() && keys::is_campaign(arg) && has_inputs(command, typed);
        (!is_unused).then(|| Setting { arg: arg.clone(), values: setting.values.clone() })
    };
    config.top.iter().filter_map(adopt).collect()
}

/// Whether -i was typed, which takes the place of a campaign that a command would read.
fn has_inputs(command: &Command, typed: &ArgMatches) -> bool {
    typed_args(command, typed).any(|arg| arg.get_short() == Some('i'))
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_commands_are_well_formed() {
        super::command().debug_assert();
        for arg in super::command().get_subcommands().flat_map(super::keys::of) {
            assert!(format!("{arg:?}").contains(" requires: []"), "list {arg:?} in REQUIRES");
        }
    }
}
