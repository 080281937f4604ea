//! Adds up what a campaign's workers have done.

use statewalk_campaign::StageStatus;

use crate::board::Counters;

/// The totals of a campaign, from those of some of its workers and of one more.
pub fn add(earlier: &Counters, later: &Counters) -> Counters {
    Counters {
        runs: earlier.runs.saturating_add(later.runs),
        messages: earlier.messages.saturating_add(later.messages),
        edges: earlier.edges.max(later.edges),
        // The seeds of a replacement are the whole corpus.
        seed_edges: if earlier.runs == 0 { later.seed_edges } else { earlier.seed_edges },
        total_edges: earlier.total_edges.max(later.total_edges),
        failures: earlier.failures.saturating_add(later.failures),
        unreproduced: earlier.unreproduced.saturating_add(later.unreproduced),
        ignored: earlier.ignored.saturating_add(later.ignored),
        samples: earlier.samples.saturating_add(later.samples),
        stable_samples: earlier.stable_samples.saturating_add(later.stable_samples),
        // A replacement builds its own tree, and a demotion shrinks one.
        states: if later.runs == 0 { earlier.states } else { later.states },
    }
}

/// The same for each stage.
pub fn add_stages(earlier: &[StageStatus], mut later: Vec<StageStatus>) -> Vec<StageStatus> {
    for old in earlier {
        match later.iter_mut().find(|new| new.stage == old.stage) {
            Some(new) => {
                new.seconds += old.seconds;
                new.runs += old.runs;
                new.edges += old.edges;
                new.findings += old.findings;
            }
            None => later.push(old.clone()),
        }
    }
    later.sort_by_key(|stage| stage.stage);
    later
}
