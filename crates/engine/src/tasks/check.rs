//! One pass over the seeds, with everything that could make a campaign fruitless named.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Outcome, Run, RunOptions};
use statewalk_symbols::{Cause, Inventory};

use super::{Kind, Seed, Task};
use crate::findings::Ignored;
use crate::findings::examine::Shown;
use crate::outbox::{emit, hidden_text, transcribe, warn};
use crate::session::stability::{self, Sample};
use crate::session::{self, Session, diagnosis};
use crate::transcript;

/// How many suspected pool allocators are named.
const NAMED_ALLOCATORS: usize = 3;

/// Plays each seed once, with a transcript, and warns of all that could spoil a campaign.
#[derive(Serialize, Deserialize)]
pub struct Check {
    /// Without any, one short message is sent.
    pub seeds: Vec<Seed>,
    /// The failures that do not count.
    pub ignored: Ignored,
}

impl Task for Check {
    const KIND: Kind = Kind::Check;
    type Event = Event;
    type Output = Checked;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.seeds.iter_mut().map(|seed| &mut seed.steps)
    }
}

/// What happens to a seed.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// The seed with this name is next.
    Playing(String),
    /// It has failed, with this report.
    Failed(String),
    /// It has failed in a way that does not count.
    Ignored(Box<Cause>),
}

/// What the seeds did together.
#[derive(Serialize, Deserialize)]
pub struct Checked {
    /// The edges that they reached.
    pub edges: u64,
    /// The edges that the target has.
    pub total_edges: u64,
    /// How many of the conversations made the target fail.
    pub failures: u64,
}

pub(crate) fn perform(
    session: &mut Session,
    Check { mut seeds, ignored }: Check,
) -> Result<Checked> {
    let given = !seeds.is_empty();
    if !given {
        let name = if session.is_live() { "the live conversation" } else { "a probe" };
        seeds.push(Seed { name: name.into(), steps: diagnosis::probe(session) });
    }
    transcribe(&transcript::startup_lines(session.runner.startup()));
    let inventory = session.inventory();
    let (mut edges, has_asan) = (HashSet::new(), inventory.has_asan);
    let (mut failures, mut difference, mut all_turned_away) =
        (0, None, given && !session.is_live());
    for Seed { name, steps: Conversation { steps } } in &seeds {
        emit(Event::Playing(name.clone()));
        let options = RunOptions { output: true, ..RunOptions::default() };
        let run = session.run_fresh(steps, options, false)?.clone();
        edges.extend(run.hits.iter().map(|hit| hit.edge));
        let fails = |run: &Run| matches!(run.outcome, Outcome::Failed(_));
        if fails(&run) || has_asan && fails(session.run_detailed(steps, RunOptions::default())?) {
            let verdict = session.examine(steps, None)?;
            transcribe(&transcript::lines(steps, &verdict.run, session.runner.variables()));
            match verdict.failure {
                Some(Shown { cause, .. }) if ignored.covers(&cause) => {
                    emit(Event::Ignored(Cause::clone(&cause).into()))
                }
                Some(Shown { cause, report, .. }) => {
                    failures += u64::from(!cause.is_lead);
                    emit(Event::Failed(hidden_text(&report)));
                }
                None => warn(format!(
                    "{name} needs more than --hang-budget, so the search will be slow there\n\
                     If it hashes a password, lower the cost of that in the target's configuration."
                )),
            }
            all_turned_away = false;
            continue;
        }
        transcribe(&transcript::lines(steps, &run, session.runner.variables()));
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
    let conversations: Vec<_> = seeds.into_iter().map(|seed| seed.steps).collect();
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
    session::warn_of_selection(session);
    let total_edges = session.runner.edge_count() as u64;
    Ok(Checked { edges: edges.len() as u64, total_edges, failures })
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
    if inventory.is_memory_safe || !session.runner.is_instrumented() {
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
