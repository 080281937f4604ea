//! The options that choose state variables and shape their tree.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use statewalk_conversation::read_names;
use statewalk_model::text::{grouped, quoted};
use statewalk_model::{ResponseCodes, Target};
use statewalk_search::StateOptions;

use crate::options::units;
use crate::output;

const MOST_NODES: u64 = 1_000_000_000;
const MOST_ENTRIES: u64 = 10_000_000;

#[derive(Args)]
#[command(next_help_heading = "States")]
pub struct VariableOptions {
    /// Do not watch these state variables
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    block_variable: Vec<String>,
    /// A file of variables not to watch, one on each line, such as SGFuzz's block list
    #[arg(long, value_name = "FILE")]
    block_list: Vec<PathBuf>,
    /// Watch these variables too, and bear with their noise
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    add_variable: Vec<String>,
    /// Watch these variables and no others
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only_variable: Vec<String>,
    /// Count this protocol's response codes as states, or none [default: auto, a guess where
    /// there is no other state]
    #[arg(long, value_name = "NAME", value_parser = protocol)]
    pub protocol: Option<ResponseCodes>,
}

impl VariableOptions {
    /// Adds these choices to those that `target` has from a campaign, which they outrank.
    pub fn apply(&self, target: &mut Target) -> Result<()> {
        let tidy = |names: &[String]| -> Vec<String> {
            names.iter().map(|name| name.trim().to_owned()).filter(|n| !n.is_empty()).collect()
        };
        let [mut block, add, only] =
            [&self.block_variable, &self.add_variable, &self.only_variable].map(|list| tidy(list));
        ensure!(
            only.is_empty() == self.only_variable.is_empty(),
            "--only-variable needs a name; `statewalk states` lists them"
        );
        for path in &self.block_list {
            let names = read_names(path)?;
            if names.is_empty() {
                output::warning(&format!("{} holds no names", quoted(path)));
            }
            block.extend(names);
        }
        let selection = &mut target.variables;
        if !only.is_empty() {
            *selection = Default::default();
            selection.only = only;
        }
        selection.block.retain(|name| !add.contains(name));
        selection.block.extend(block);
        selection.add.extend(add);
        target.responses = self.protocol.unwrap_or(target.responses);
        Ok(())
    }
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "States")]
pub struct RepeatCaps {
    /// How often one value of a variable may extend a run's path through the state tree
    #[arg(long, value_name = "N", value_parser = repeats)]
    #[arg(default_value_t = StateOptions::default().repeats)]
    state_repeats: u8,
    /// The same within one step
    #[arg(long, value_name = "N", value_parser = repeats)]
    #[arg(default_value_t = StateOptions::default().repeats_per_step)]
    state_repeats_per_step: u8,
}

impl RepeatCaps {
    pub fn options(self) -> StateOptions {
        StateOptions {
            repeats: self.state_repeats,
            repeats_per_step: self.state_repeats_per_step,
            ..StateOptions::default()
        }
    }
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "States")]
pub struct TreeOptions {
    #[command(flatten)]
    caps: RepeatCaps,
    /// The most nodes in the state tree
    #[arg(long, value_name = "N", value_parser = |text: &str| up_to(text, MOST_NODES))]
    #[arg(default_value_t = StateOptions::default().nodes)]
    state_nodes: usize,
    /// The most corpus entries that are kept only for state
    #[arg(long, value_name = "N", value_parser = |text: &str| up_to(text, MOST_ENTRIES))]
    #[arg(default_value_t = StateOptions::default().entries)]
    state_entries: usize,
}

impl TreeOptions {
    pub fn options(self) -> StateOptions {
        let mut options = self.caps.options();
        (options.nodes, options.entries) = (self.state_nodes, self.state_entries);
        options
    }
}

fn protocol(text: &str) -> Result<ResponseCodes, String> {
    text.parse().map_err(|error| format!("{error}, none or auto"))
}

fn repeats(text: &str) -> Result<u8, String> {
    up_to(text, u8::MAX.into()).map(|number| number as u8)
}

fn up_to(text: &str, most: u64) -> Result<usize, String> {
    let number = units::count(text).ok().filter(|number| (1..=most).contains(number));
    number.map(|n| n as usize).ok_or_else(|| format!("give a number from 1 to {}", grouped(most)))
}
