//! `states`: lists a target's variables, or measures the states that a corpus reaches.

use anyhow::Result;
use serde_json::{Value, json};
use statewalk_engine::tasks::list_variables::ListVariables;
use statewalk_engine::tasks::measure_states::{Figures, MeasureStates, Measurement};
use statewalk_model::states::Shape;
use statewalk_model::text::{counted, grouped, printable_line};
use statewalk_model::{Site, StateKind, Variable};

use super::stored::Corpus;
use super::tasks::{perform, warn_of_failures};
use crate::options::TargetOptions;
use crate::options::states::RepeatCaps;
use crate::output;
use clap::Args;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
pub struct StatesArgs {
    /// Measure these conversations: a file, a folder of them, or a campaign folder
    #[arg(short = 'i', long = "seeds", value_name = "CORPUS")]
    pub corpus: Vec<PathBuf>,
    /// Also list the variables that are not watched, and every value and assignment
    #[arg(long, conflicts_with = "corpus")]
    pub all: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub options: TargetOptions,
    #[command(flatten)]
    pub caps: RepeatCaps,
    /// The program and its arguments [default: those recorded in the campaign]
    #[arg(help_heading = None, last = true, required_unless_present = "corpus")]
    pub target: Vec<OsString>,
}

/// Without `--all`, so many of a variable's values and sites are shown.
const MOST_VALUES: usize = 24;
const MOST_SITES: usize = 6;
const WIDTH: usize = 100;
/// The columns before a row's text.
const INDENT: usize = 14;

pub fn states(args: &StatesArgs) -> Result<()> {
    if args.corpus.is_empty() {
        return list(
            &perform(&args.options.target(&args.target)?, &ListVariables)?,
            args.all,
            args.json,
        );
    }
    let stored = Corpus::read(&args.corpus, &args.target)?;
    let (corpus, mut target) = (stored.steps(), stored.target);
    // Campaigns that watched different variables must be measured alike.
    (target.variables, target.responses) = Default::default();
    let task = MeasureStates { corpus, options: args.caps.options() };
    let measurement = perform(&args.options.apply(target)?, &task)?;
    warn_of_failures(measurement.failures, "check -i");
    if args.json {
        output::print_json(&serde_json::to_string_pretty(&measurement)?);
    } else {
        output::print(&table(&measurement));
    }
    Ok(())
}

fn table(measurement: &Measurement) -> String {
    let mut lines = vec![format!(
        "played {}, and reached {} of {}\n",
        counted(measurement.conversations as u64, "conversation"),
        grouped(measurement.edges as u64),
        counted(measurement.total_edges as u64, "edge"),
    )];
    if measurement.variables.is_empty() {
        lines.push("no state variable changed; `statewalk states -- TARGET` lists them".into());
    } else {
        lines.push("      nodes  sequences   values  transitions  variable".into());
        let (read, unread): (Vec<_>, Vec<_>) =
            measurement.variables.iter().partition(|it| it.is_read);
        lines.extend(read.iter().map(|one| row(&one.figures, &one.name)));
        if !unread.is_empty() {
            lines.push("no later message was seen to read these, so they may be no state:".into());
            lines.extend(unread.iter().map(|one| row(&one.figures, &one.name)));
        }
        lines.push(row(&measurement.figures, "(all together)"));
    }
    lines.join("\n")
}

fn row(figures: &Figures, name: &str) -> String {
    let Figures { state_nodes, state_sequences, state_values, state_transitions } = *figures;
    let [nodes, sequences, values, transitions] =
        [state_nodes, state_sequences, state_values, state_transitions]
            .map(|it| grouped(it as u64));
    format!("{nodes:>11}{sequences:>11}{values:>9}{transitions:>13}  {}", printable_line(name))
}

fn list(variables: &[Variable], all: bool, as_json: bool) -> Result<()> {
    let mut variables: Vec<_> = variables.iter().collect();
    variables.sort_by_key(|variable| (!variable.watched, &variable.name));
    let (watched, others) = variables.split_at(variables.partition_point(|v| v.watched));
    if as_json {
        let listed = if all { &variables[..] } else { watched };
        let listed: Vec<_> = listed.iter().map(|variable| to_json(variable)).collect();
        let object =
            json!({ "watched": watched.len(), "unwatched": others.len(), "variables": listed });
        output::print_json(&serde_json::to_string_pretty(&object)?);
    } else {
        output::print(&text(watched, others, all));
    }
    Ok(())
}

fn text(watched: &[&Variable], others: &[&Variable], all: bool) -> String {
    let is_whole =
        |it: &&Variable| all || it.shape == Shape::Value || it.kind != StateKind::Assigned;
    let (whole, named): (Vec<_>, Vec<_>) = watched.iter().copied().partition(is_whole);
    let mut blocks: Vec<_> = whole.iter().map(|variable| describe(variable, all)).collect();
    blocks.extend(names_by_shape(&named));
    if all && !others.is_empty() {
        let lines = others.iter().map(|v| printable_line(format!("    {}: {}", v.name, v.reason)));
        blocks.push(format!("not watched\n{}", lines.collect::<Vec<_>>().join("\n")));
    }
    let own = watched.iter().filter(|variable| variable.kind != StateKind::Response).count();
    let mut ending = vec![match own {
        0 => "no state variable is watched".into(),
        count => format!("watching {} that may hold state", counted(count as u64, "variable")),
    }];
    if watched.iter().any(|it| it.kind == StateKind::Assigned) {
        ending.push(
            "a campaign follows those that outlast a message and are read by a later one; \
             -i SEEDS shows which"
                .into(),
        );
    }
    if !others.is_empty() {
        let count = counted(others.len() as u64, "other");
        let hint = if all { "" } else { "; --all lists them" };
        ending.push(format!("{count} can be added with --add-variable NAME{hint}"));
    }
    if own == 0 {
        ending.push(
            "Response codes stand in where the protocol is recognized, or named with --protocol.\n\
             To report a state by hand, include <statewalk.h>, call statewalk_state(\"name\", \
             value) and build again.\n\
             An annotation is listed once it is reached: -i SEEDS shows those that seeds reach."
                .into(),
        );
    }
    blocks.push(ending.join("\n"));
    blocks.join("\n\n")
}

/// A large program has hundreds of these, so only their names are shown.
fn names_by_shape(variables: &[&Variable]) -> Vec<String> {
    let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for variable in variables {
        let (heading, name) = match (variable.shape, variable.name.rsplit_once('.')) {
            (Shape::Bit(_), Some((word, bit))) => (format!("bits of {word}"), bit),
            (Shape::Handler, _) => ("pointers to functions".into(), &*variable.name),
            _ => ("flags".into(), &*variable.name),
        };
        groups.entry(heading).or_default().push(name.into());
    }
    let block = |(heading, names): (String, Vec<String>)| {
        let lines = wrap(&names).into_iter().map(|line| format!("    {line}"));
        [heading].into_iter().chain(lines).map(printable_line).collect::<Vec<_>>().join("\n")
    };
    groups.into_iter().map(block).collect()
}

fn describe(variable: &Variable, all: bool) -> String {
    let mut lines = vec![printable_line(&variable.name)];
    let mut row = |label: &str, texts: Vec<String>| {
        for (index, text) in texts.iter().enumerate() {
            let label = if index == 0 { format!("    {label}") } else { String::new() };
            lines.push(format!("{label:INDENT$}{}", printable_line(text)));
        }
    };
    let first = |mut items: Vec<String>, most: usize| {
        if !all && items.len() > most + 1 {
            let more = items.split_off(most).len();
            items.push(format!("and {} more, which --all shows", grouped(more as u64)));
        }
        items
    };
    row("why", vec![variable.reason.to_string()]);
    row("type", wrap(&variable.type_names));
    let values = variable.values.iter().map(|(value, name)| format!("{name}={value}"));
    row("values", wrap(&first(values.collect(), MOST_VALUES)));
    let place = |Site { file, line, function }: &Site| format!("{file}:{line} in {function}");
    row("assigned", first(variable.sites.iter().map(place).collect(), MOST_SITES));
    lines.join("\n")
}

/// Joins `items` with commas, in lines that fit beside a label.
fn wrap(items: &[String]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        if let Some(line) = lines.last_mut() {
            line.push(',');
            if INDENT + line.len() + item.len() + 2 <= WIDTH {
                *line += &format!(" {item}");
                continue;
            }
        }
        lines.push(item.clone());
    }
    lines
}

fn to_json(variable: &Variable) -> Value {
    let values = variable.values.iter().map(|(value, name)| json!({"name": name, "value": value}));
    json!({
        "name": variable.name,
        "kind": variable.kind,
        "watched": variable.watched,
        "reason": variable.reason,
        "types": variable.type_names,
        "values": values.collect::<Vec<_>>(),
        "sites": variable.sites,
    })
}
