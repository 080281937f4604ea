//! One pass over the seeds, with everything that could make a campaign fruitless named.

use std::collections::HashSet;

use anyhow::Result;
use statewalk_campaign::Inventory;
use statewalk_conversation::{Conversation, Step};
use statewalk_runner::{Outcome, Run, RunOptions};

use super::examine::Shown;
use super::stability::{self, Sample};
use super::{Session, diagnosis, print, states, transcript, warn};
use crate::ignore::Ignored;
use crate::protocol::{Seed, Steps};
use crate::units::{counted, grouped};

/// How many suspected pool allocators are named.
const NAMED_ALLOCATORS: usize = 3;

pub fn check(session: &mut Session, mut seeds: Vec<Seed>, ignored: &Ignored) -> Result<bool> {
    let given = !seeds.is_empty();
    if !given {
        let name = if session.is_live() { "the live conversation" } else { "a probe" };
        seeds.push(Seed { name: name.into(), steps: Steps(diagnosis::probe(session)) });
    }
    transcript::startup(session.runner.startup());
    let inventory = session.inventory();
    let (mut edges, has_asan) = (HashSet::new(), inventory.has_asan);
    let (mut failed, mut difference, mut all_turned_away) = (0, None, given && !session.is_live());
    for Seed { name, steps: Steps(Conversation { steps }) } in &seeds {
        print(format!("\nplaying {name}"));
        let options = RunOptions { output: true, ..RunOptions::default() };
        let run = session.run_fresh(steps, options, false)?.clone();
        edges.extend(run.hits.iter().map(|hit| hit.edge));
        let fails = |run: &Run| matches!(run.outcome, Outcome::Failed(_));
        if fails(&run) || has_asan && fails(session.run_detailed(steps, RunOptions::default())?) {
            let verdict = session.examine(steps, None)?;
            transcript::conversation(steps, &verdict.run, session.runner.variables());
            match verdict.failure {
                Some(Shown { cause, .. }) if ignored.covers(&cause) => {
                    print(format!("\nignored: {cause}"))
                }
                Some(Shown { report, .. }) => {
                    failed += 1;
                    print(format!("\n{}", report.trim_end()));
                }
                None => warn(format!(
                    "{name} needs more than --hang-budget, so the search will be slow there\n\
                     If it hashes a password, lower the cost of that in the target's configuration."
                )),
            }
            all_turned_away = false;
            continue;
        }
        transcript::conversation(steps, &run, session.runner.variables());
        // The second comparison shows what the first left behind.
        let played = run.steps.iter().take_while(|step| !step.skipped).count();
        for split in [0, played / 2] {
            if let Sample::Different(what) = stability::compare(session, steps, split, &run) {
                difference = Some(what);
            }
        }
        all_turned_away = all_turned_away && is_turned_away(session, steps, &run);
    }

    diagnosis::warn_of_unsupported_calls(session);
    diagnosis::warn_of_returned_frame(session);
    diagnosis::require_coverage(session)?;
    let conversations: Vec<_> = seeds.into_iter().map(|seed| seed.steps.0).collect();
    diagnosis::require_reading(session, &conversations)?;
    if let Some(what) = difference {
        warn(diagnosis::unstable(what));
    }
    if all_turned_away {
        warn(
            "every seed is turned away at its first message: the target hangs up, or treats it \
             like junk\nCheck that the seeds are for this protocol and socket, and that the \
             target's configuration lets this client in.",
        );
    }
    if let [first, ..] = &session.runner.startup().unrepeatable[..] {
        let all = session.runner.startup().unrepeatable.join(", ");
        let why = if first == "rdtsc" {
            "this host does not let it be trapped"
        } else {
            "code with no unwind tables is not rewritten"
        };
        warn(format!(
            "runs that use this will not repeat, as {why}: {all}\nIf stability is low, turn that source of randomness off in the target."
        ));
    }
    diagnosis::warn_of_slow_peer(session);
    warn_of_blind_spots(session, inventory);
    states::warn_of_selection(session);
    let (reached, total) = (grouped(edges.len() as u64), session.runner.edge_count() as u64);
    let verdict = match failed {
        0 => "the target is ready for `statewalk run`".into(),
        _ => format!("{} failed", counted(failed, "conversation")),
    };
    print(format!("\nreached {reached} of {}; {verdict}", counted(total, "edge")));
    Ok(failed > 0)
}

/// Whether the target hangs up before the seed's second message, or takes the seed for junk.
fn is_turned_away(session: &mut Session, steps: &[Step], run: &Run) -> bool {
    let mut messages = steps.iter().zip(&run.steps).filter(|(step, _)| step.message().is_some());
    let hung_up = messages.next().is_some_and(|(_, first)| first.closed);
    if hung_up && messages.clone().next().is_some() && messages.all(|(_, later)| later.skipped) {
        return true;
    }
    let mut junk = steps.to_vec();
    for step in &mut junk {
        if let Step::Send { bytes, .. } = step {
            // Line ends stay, or a line-based server would never look at the junk.
            bytes.iter_mut().filter(|byte| !b"\r\n".contains(byte)).for_each(|byte| *byte = b'~');
        }
    }
    session.board.set_running(&junk);
    let Some(start) = session.runner.snapshot(&[]) else { return false };
    let answer = session.runner.run(&start, &junk, RunOptions::default());
    let edges: HashSet<_> = answer.hits.iter().map(|hit| hit.edge).collect();
    // A server may accept any first message without a branch, but then it answers and listens on.
    let rebuffed = hung_up || (answer.replies == run.replies);
    rebuffed && run.hits.iter().all(|hit| edges.contains(&hit.edge))
}

fn warn_of_blind_spots(session: &Session, inventory: Inventory) {
    if inventory.rust || !session.runner.is_instrumented() {
        return;
    }
    if !inventory.sanitized {
        warn(
            "no sanitizer is built in, so most memory errors will pass unseen\n\
             Build again with `statewalk build --sanitizer address`.",
        );
    } else if !inventory.pool_allocators.is_empty() {
        let names: Vec<_> = inventory.pool_allocators.into_iter().take(NAMED_ALLOCATORS).collect();
        warn(format!(
            "a pool allocator may hide errors from ASan, which sees only whole blocks: {}\n\
             Use the project's option for allocating with plain malloc, if it has one, or mark \
             the pieces with ASAN_POISON_MEMORY_REGION.",
            names.join(", ")
        ));
    }
}
