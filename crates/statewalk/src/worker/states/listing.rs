//! Lists a target's variables.

use anyhow::Result;
use serde_json::{Value, json};
use statewalk_runner::{RunOptions, Site, StateKind, Variable};

use super::{shown, warn_of_selection};
use crate::protocol::Message;
use crate::units::{counted, grouped};
use crate::worker::{Session, diagnosis, print, send};

/// Without `--all`, so many of a variable's values and sites are shown.
const MOST_VALUES: usize = 24;
const MOST_SITES: usize = 6;
const WIDTH: usize = 100;
/// The columns before a row's text.
const INDENT: usize = 14;

pub fn list(session: &mut Session, all: bool, as_json: bool) -> Result<()> {
    diagnosis::require_coverage(session)?;
    // Annotations and response codes are known only once they have been reported.
    if let Some(start) = session.runner.snapshot(&[]) {
        let probe = diagnosis::probe(session);
        session.board.set_running(&probe.steps);
        session.runner.run(&start, &probe.steps, RunOptions::default());
    }
    warn_of_selection(session);
    let mut variables: Vec<_> = session.runner.variables().iter().collect();
    variables.sort_by_key(|variable| (!variable.watched, &variable.name));
    let (watched, others) = variables.split_at(variables.partition_point(|v| v.watched));
    if as_json {
        let listed = if all { &variables[..] } else { watched };
        let listed: Vec<_> = listed.iter().map(|variable| to_json(variable)).collect();
        let object =
            json!({ "watched": watched.len(), "unwatched": others.len(), "variables": listed });
        send(&Message::Json(serde_json::to_string_pretty(&object)?));
    } else {
        print(text(watched, others, all));
    }
    Ok(())
}

fn text(watched: &[&Variable], others: &[&Variable], all: bool) -> String {
    let mut blocks: Vec<_> = watched.iter().map(|variable| describe(variable, all)).collect();
    if all && !others.is_empty() {
        let lines = others.iter().map(|v| shown(&format!("    {}: {}", v.name, v.reason)));
        blocks.push(format!("not watched\n{}", lines.collect::<Vec<_>>().join("\n")));
    }
    let own = watched.iter().filter(|variable| variable.kind != StateKind::Response).count();
    let mut ending = vec![match own {
        0 => "no state variable is watched".into(),
        count => format!("watching {}", counted(count as u64, "state variable")),
    }];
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

fn describe(variable: &Variable, all: bool) -> String {
    let mut lines = vec![shown(&variable.name)];
    let mut row = |label: &str, texts: Vec<String>| {
        for (index, text) in texts.iter().enumerate() {
            let label = if index == 0 { format!("    {label}") } else { String::new() };
            lines.push(format!("{label:INDENT$}{}", shown(text)));
        }
    };
    let first = |mut items: Vec<String>, most: usize| {
        if !all && items.len() > most + 1 {
            let more = items.split_off(most).len();
            items.push(format!("and {} more, which --all shows", grouped(more as u64)));
        }
        items
    };
    row("why", vec![variable.reason.into()]);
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
    let site = |s: &Site| json!({ "file": s.file, "line": s.line, "function": s.function });
    json!({
        "name": variable.name,
        "kind": format!("{:?}", variable.kind).to_lowercase(),
        "watched": variable.watched,
        "reason": variable.reason,
        "types": variable.type_names,
        "values": values.collect::<Vec<_>>(),
        "sites": variable.sites.iter().map(site).collect::<Vec<_>>(),
    })
}
