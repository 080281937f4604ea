//! The tables and keys of a configuration file, which are the commands and their options.

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, Command};

use super::{CONFIG, NO_CONFIG};
use crate::cli::DEFAULT_OUT;

/// The command whose options stand at the top of the file.
pub const MAIN_COMMAND: &str = "run";
/// The share of two names that must agree for one to be suggested for the other.
const NEAR: f64 = 0.6;

pub fn is_configurable(command: &Command) -> bool {
    command.get_arguments().any(|arg| arg.get_id() == CONFIG)
}

pub fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or(arg.get_id().as_str())
}

/// The arguments that a file may give. What a command works on, such as a finding, is not one.
pub fn of(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| {
        let is_meta = [CONFIG, NO_CONFIG].contains(&arg.get_id().as_str())
            || matches!(arg.get_action(), ArgAction::Help | ArgAction::Version);
        !is_meta && (arg.get_long().is_some() || arg.is_last_set() || is_campaign(arg))
    })
}

pub fn is_campaign(arg: &Arg) -> bool {
    arg.get_default_values() == [DEFAULT_OUT] || arg.is_positional() && arg.get_id() == "out"
}

/// Whether `other` means to its command what `main` means to `run`. The name alone does not
/// tell: `record --out` is a folder of seeds, and `states --seeds` is a corpus.
pub fn means_the_same(main: &Arg, other: &Arg) -> bool {
    if is_campaign(main) {
        return is_campaign(other);
    }
    main.get_id() == other.get_id()
        && main.get_long() == other.get_long()
        && main.get_value_names() == other.get_value_names()
        && main.get_default_values() == other.get_default_values()
        && main.get_value_parser().type_id() == other.get_value_parser().type_id()
}

pub fn table<'a>(root: &'a Command, name: &str) -> Result<&'a Command> {
    let tables = || root.get_subcommands().filter(|command| is_configurable(command));
    if let Some(command) = tables().find(|command| command.get_name() == name) {
        return Ok(command);
    }
    if find(root, MAIN_COMMAND, name).is_ok() {
        bail!("`{name}` is a key and not a table; write {name} = ... above the first table");
    }
    let names: Vec<_> = tables().map(Command::get_name).collect();
    match nearest(name, &names) {
        Some(near) => bail!("there is no table [{name}]; did you mean [{near}]?"),
        None => bail!("there is no table [{name}]; choose among {}", names.join(", ")),
    }
}

pub fn find<'a>(root: &'a Command, command: &str, key: &str) -> Result<&'a Arg> {
    let tidy = key.replace('_', "-");
    // The file may have come with someone else's sources.
    if tidy == "no-isolation" {
        bail!("`{key}` accepts a risk, so it must be typed on the command line");
    }
    let lookup = |command: &'a Command| of(command).find(|arg| name(arg) == tidy);
    let own = root.find_subcommand(command);
    if let Some(arg) = own.and_then(lookup) {
        return Ok(arg);
    }
    let own: Vec<_> = own.into_iter().flat_map(of).collect();
    let others = root.get_subcommands().filter(|other| is_configurable(other));
    let homes: Vec<_> = others
        .filter(|other| lookup(other).is_some())
        .map(|other| format!("[{}]", other.get_name()))
        .collect();
    let bare = tidy.trim_start_matches('-');
    let by_letter = own.iter().find(|arg| arg.get_short().is_some_and(|c| bare.chars().eq([c])));
    let names: Vec<_> = own.iter().map(|arg| name(arg)).collect();
    let advice = match by_letter.map(|arg| name(arg)).or_else(|| nearest(bare, &names)) {
        _ if !homes.is_empty() => format!("it belongs under {}", homes.join(" or ")),
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("`statewalk {command} --help` lists the options"),
    };
    bail!("`{key}` is no option of {command}; {advice}")
}

fn nearest<'a>(given: &str, names: &[&'a str]) -> Option<&'a str> {
    // Comparing takes time by the product of the lengths.
    let given: String = given.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        let akin = given.len() > 2 && (name.starts_with(&given) || given.starts_with(name));
        strsim::normalized_damerau_levenshtein(&given, name).max(if akin { NEAR } else { 0.0 })
    };
    let near = names.iter().copied().filter(|name| likeness(name) >= NEAR);
    near.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
