//! The tables and keys of a configuration file, which are the commands and their options.

use anyhow::{Result, bail};
use clap::{Arg, Command};

use super::UNCONFIGURED;
use crate::options::DEFAULT_OUT;

/// The command whose options stand at the top of the file.
pub const MAIN_COMMAND: &str = "run";
/// The share of two names that must agree for one to be suggested for the other.
const NEAR: f64 = 0.6;

/// The commands that may have a table.
fn tables(root: &Command) -> impl Iterator<Item = &Command> {
    root.get_subcommands().filter(|command| !UNCONFIGURED.contains(&command.get_name()))
}

pub fn name(arg: &Arg) -> &str {
    arg.get_long().unwrap_or(arg.get_id().as_str())
}

/// The arguments that a file may give. What a command works on, such as a finding, is not one.
pub fn of(command: &Command) -> impl Iterator<Item = &Arg> {
    let all = command.get_arguments().filter(|arg| !["config", "no-config"].contains(&name(arg)));
    all.filter(|arg| arg.get_long().is_some() || arg.is_last_set() || is_campaign(arg))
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

pub fn check_table(root: &Command, name: &str) -> Result<()> {
    let names: Vec<_> = tables(root).map(Command::get_name).collect();
    if names.contains(&name) {
        return Ok(());
    }
    if find(root, MAIN_COMMAND, name).is_ok() {
        bail!("`{name}` is a key and not a table; write {name} = ... above the first table");
    }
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
    let homes: Vec<_> = tables(root)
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
