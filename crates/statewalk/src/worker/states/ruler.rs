//! Measures the states that a corpus reaches, with no budget and no demotion.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use statewalk_runner::{Outcome, Run, RunOptions, StepRecord};
use statewalk_search::{StateOptions, StateSpace};

use super::{shown, warn_of_selection};
use crate::protocol::{Message, Steps};
use crate::units::{counted, grouped};
use crate::worker::{Session, diagnosis, print, send, warn};

#[derive(Serialize)]
struct Figures {
    state_nodes: usize,
    state_sequences: usize,
    state_values: usize,
    state_transitions: usize,
}

impl Figures {
    fn of(space: &StateSpace) -> Self {
        let counts = space.counts();
        Self {
            state_nodes: counts.nodes,
            state_sequences: counts.sequences,
            state_values: counts.values,
            state_transitions: counts.transitions,
        }
    }

    fn row(&self, name: &str) -> String {
        let [nodes, sequences, values, transitions] =
            [self.state_nodes, self.state_sequences, self.state_values, self.state_transitions]
                .map(|number| grouped(number as u64));
        format!("{nodes:>11}{sequences:>11}{values:>9}{transitions:>13}  {}", shown(name))
    }
}

/// What would have been measured with this variable alone.
#[derive(Serialize)]
struct VariableFigures {
    name: String,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Measurement {
    conversations: usize,
    failures: u64,
    edges: usize,
    total_edges: usize,
    #[serde(flatten)]
    figures: Figures,
    variables: Vec<VariableFigures>,
}

pub fn measure(
    session: &mut Session,
    corpus: &[Steps],
    options: StateOptions,
    json: bool,
) -> Result<()> {
    diagnosis::require_coverage(session)?;
    let measurement = play(session, corpus, options)?;
    warn_of_selection(session);
    if measurement.failures > 0 {
        let failed = counted(measurement.failures, "conversation");
        warn(format!("the target failed in {failed}, which `statewalk check -i` can show"));
    }
    if json {
        send(&Message::Json(serde_json::to_string_pretty(&measurement)?));
    } else {
        print(table(&measurement));
    }
    Ok(())
}

fn play(session: &mut Session, corpus: &[Steps], options: StateOptions) -> Result<Measurement> {
    let start = session.runner.snapshot(&[]).context("the target has no first snapshot")?;
    let mut together = StateSpace::unbounded(options);
    let mut alone = BTreeMap::new();
    let (mut reached, mut changed, mut share) = (Vec::new(), Vec::new(), Run::default());
    let mut failures = 0;
    for Steps(conversation) in corpus {
        session.board.set_running(&conversation.steps);
        let run = session.runner.run(&start, &conversation.steps, RunOptions::default());
        failures += u64::from(matches!(run.outcome, Outcome::Failed(_)));
        for edge in run.hits.iter().map(|hit| hit.edge as usize) {
            reached.resize(reached.len().max(edge + 1), false);
            reached[edge] = true;
        }
        together.count(run);
        changed.clear();
        changed.extend(run.states.iter().map(|change| change.variable));
        changed.sort_unstable();
        changed.dedup();
        for &variable in &changed {
            keep_only(variable, run, &mut share);
            alone.entry(variable).or_insert_with(|| StateSpace::unbounded(options)).count(&share);
        }
    }
    let figures = |(&index, space): (&u32, _)| VariableFigures {
        name: session.runner.variables()[index as usize].name.clone(),
        figures: Figures::of(space),
    };
    let mut variables: Vec<_> = alone.iter().map(figures).collect();
    // A score, as from IJON_MAX, is no part of the tree.
    variables.retain(|variable| variable.figures.state_values > 0);
    variables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Measurement {
        conversations: corpus.len(),
        failures,
        edges: reached.iter().filter(|&&reached| reached).count(),
        total_edges: session.runner.edge_count(),
        figures: Figures::of(&together),
        variables,
    })
}

/// Fills `share` with the steps of `run` that change `variable`, and with those changes alone.
fn keep_only(variable: u32, run: &Run, share: &mut Run) {
    share.steps.clear();
    share.states.clear();
    for step in &run.steps {
        let start = share.states.len();
        let changes = run.states[step.states.clone()].iter();
        share.states.extend(changes.filter(|change| change.variable == variable));
        if share.states.len() > start {
            share
                .steps
                .push(StepRecord { states: start..share.states.len(), ..Default::default() });
        }
    }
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
        lines.extend(measurement.variables.iter().map(|one| one.figures.row(&one.name)));
        lines.push(measurement.figures.row("(all together)"));
    }
    lines.join("\n")
}
