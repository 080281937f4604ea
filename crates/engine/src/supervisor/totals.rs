//! Adds up what a campaign's workers have done.

use statewalk_campaign::Status;

use crate::board::{Counters, StateCounters};

/// The totals that `status` shows.
pub fn read(status: &Status) -> Counters {
    Counters {
        runs: status.runs,
        messages: status.messages,
        edges: status.edges,
        seed_edges: status.seed_edges,
        total_edges: status.total_edges,
        variants: status.variants,
        failures: status.failures,
        exits: status.exits,
        unreproduced: status.unreproduced,
        ignored: status.ignored,
        samples: status.stability_samples,
        stable_samples: (status.stability * status.stability_samples as f64).round() as u64,
        states: StateCounters {
            nodes: status.state_nodes,
            sequences: status.state_sequences,
            values: status.state_values,
            transitions: status.state_transitions,
            entries: status.state_entries,
        },
        ..Counters::default()
    }
}

/// Has `status` show `totals`.
pub fn write(totals: &Counters, status: &mut Status) {
    status.runs = totals.runs;
    status.messages = totals.messages;
    status.edges = totals.edges;
    status.seed_edges = totals.seed_edges;
    status.total_edges = totals.total_edges;
    status.state_nodes = totals.states.nodes;
    status.state_sequences = totals.states.sequences;
    status.state_values = totals.states.values;
    status.state_transitions = totals.states.transitions;
    status.state_entries = totals.states.entries;
    status.variants = totals.variants;
    status.failures = totals.failures;
    status.exits = totals.exits;
    status.unreproduced = totals.unreproduced;
    status.ignored = totals.ignored;
    status.stability_samples = totals.samples;
    status.stability = match totals.samples {
        0 => 1.0,
        samples => totals.stable_samples as f64 / samples as f64,
    };
}

/// The totals of a campaign, from those of some of its workers and of one more.
pub fn add(earlier: &Counters, later: &Counters) -> Counters {
    Counters {
        runs: earlier.runs.saturating_add(later.runs),
        messages: earlier.messages.saturating_add(later.messages),
        edges: earlier.edges.max(later.edges),
        seed_edges: earlier.seed_edges.max(later.seed_edges),
        total_edges: earlier.total_edges.max(later.total_edges),
        variants: earlier.variants.max(later.variants),
        failures: earlier.failures.saturating_add(later.failures),
        exits: earlier.exits.saturating_add(later.exits),
        unreproduced: earlier.unreproduced.saturating_add(later.unreproduced),
        ignored: earlier.ignored.saturating_add(later.ignored),
        samples: earlier.samples.saturating_add(later.samples),
        stable_samples: earlier.stable_samples.saturating_add(later.stable_samples),
        // A demotion shrinks a tree, so the larger is not the better.
        states: if later.runs == 0 || later.behind > 0 { earlier.states } else { later.states },
        ..Counters::default()
    }
}
