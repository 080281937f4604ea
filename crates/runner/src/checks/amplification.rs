//! A small message that costs much memory or work. A cost counts only if a lower number in a
//! message takes it away on the same path through the code, or if it grows faster than the message.

use statewalk_linux::Topic;
use statewalk_machine::PostMortem;
use statewalk_model::text::{counted, grouped};
use statewalk_model::{AmplificationLimit, Effort, FUEL_COST, Failure, Outcome, RunOptions, Step};

use super::Violation;
use super::lab::Lab;
use crate::Runner;
use crate::session::Session;

/// With a lower number, the cost must fall below the limit divided by this.
const LOWER_DIVISOR: u64 = 8;
/// So many lower numbers are tried, in the latest messages first.
const MOST_TRIALS: usize = 48;
/// A message is cut to these fractions. Each costs 4 times the last if the cost is linear, and 16
/// times if it is quadratic.
const FRACTIONS: [usize; 3] = [64, 16, 4];
const FASTER: u64 = 7;
/// When the conversation is played for its record, its last step gets at least so much fuel.
const LEAST_FUEL: u64 = 1_000_000;

/// Makes other forms of a message. It takes the search's knowledge of lengths, which lies above this crate.
#[derive(Clone, Copy)]
pub struct Reshaping {
    /// The message with each of its numbers in turn made small.
    pub lowered: fn(&[u8]) -> Vec<Vec<u8>>,
    /// The message with what it repeats divided by a number.
    pub shortened: fn(&[u8], usize) -> Option<Vec<u8>>,
}

/// What each step of a play may take.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    fuel: u64,
    /// The bytes that the target may have written in all.
    memory: u64,
}

/// How a step has passed the limit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Excess {
    Touched,
    Work,
    Reserved(u64),
}

/// What the last step of a conversation has cost.
struct Measured {
    excess: Option<Excess>,
    fuel: u64,
    edges: Vec<u32>,
    /// The call that reserved the most.
    reserver: Option<PostMortem>,
    /// The heap before the step.
    heap: Option<u64>,
}

impl Session {
    pub(super) fn play_within(&mut self, bounds: Bounds, steps: &[Step], options: RunOptions) {
        // No step is a suspected hang before it has had that fuel.
        let allowed = std::mem::replace(&mut self.allowed_fuel, bounds.fuel.saturating_mul(2));
        self.machine.memory_limit = bounds.memory.min(self.limits.memory);
        self.play_steps(
            steps,
            RunOptions { effort: Effort::Quick { fuel: bounds.fuel }, ..options },
        );
        (self.allowed_fuel, self.machine.memory_limit) = (allowed, self.limits.memory);
    }
}

impl Runner {
    /// Lets the check for amplification work.
    pub fn set_reshaping(&mut self, reshaping: Reshaping) {
        self.session.checker.reshaping = Some(reshaping);
    }
}

/// Leaves the target as the last step has.
fn measure(lab: &mut Lab, steps: &[Step], limit: AmplificationLimit) -> Option<Measured> {
    let (earlier, last) = steps.split_at(steps.len().checked_sub(1)?);
    // A sanitizer writes to its shadow of memory that is only reserved.
    let mut shadow = None;
    loop {
        let needed =
            lab.replay(earlier)?.steps.iter().map(|step| 2 * step.fuel).fold(LEAST_FUEL, u64::max);
        let heap = lab.heap_bytes();
        let memory = lab.session.machine.resident_bytes() + limit.memory + shadow.unwrap_or(0);
        let bounds = Bounds { fuel: limit.fuel, memory };
        lab.bounds = Some(Bounds { fuel: needed, memory });
        let play = |lab: &mut Lab| lab.session.play_within(bounds, last, RunOptions::default());
        let largest =
            lab.noting(Topic::Reservations, play).1.into_iter().max_by_key(|call| call.reserved);
        let (run, session) = (&lab.session.run, &*lab.session);
        let record = run.steps.last()?;
        let excess = match run.outcome {
            Outcome::Failed(Failure::OutOfMemory { .. }) if shadow.is_none() => {
                let is_full =
                    session.machine.has_full_shadow(session.world.kernel.last_stack_pointer()?);
                shadow = Some(if is_full {
                    record.reserved.saturating_mul(3)
                } else {
                    record.reserved / 4
                });
                continue;
            }
            Outcome::Failed(Failure::OutOfMemory { .. }) => Some(Excess::Touched),
            Outcome::Cut => Some(Excess::Work),
            Outcome::Completed => largest
                .as_ref()
                .map(|it| it.reserved)
                .filter(|&it| it >= limit.memory)
                .map(Excess::Reserved),
            Outcome::Exited(_) | Outcome::Failed(_) => return None,
        };
        let edges = run.hits.iter().map(|hit| hit.edge).collect();
        let reserver = largest.map(|call| call.thread.into());
        return Some(Measured { excess, fuel: record.fuel, edges, reserver, heap });
    }
}

fn with_message(steps: &[Step], index: usize, message: Vec<u8>) -> Vec<Step> {
    let mut steps = steps.to_vec();
    steps[index].message_mut().into_iter().for_each(|it| it.clone_from(&message));
    steps
}

/// What `steps` cost with another `message` at `index`, if that is well within `limit`.
fn cheap_form(
    lab: &mut Lab,
    steps: &[Step],
    (index, message): (usize, Vec<u8>),
    limit: AmplificationLimit,
) -> Option<Measured> {
    let lower = AmplificationLimit {
        memory: limit.memory / LOWER_DIVISOR,
        fuel: limit.fuel / LOWER_DIVISOR,
    };
    measure(lab, &with_message(steps, index, message), lower).filter(|it| it.excess.is_none())
}

/// The messages of `steps` with their indices, the latest first.
fn messages(steps: &[Step]) -> impl Iterator<Item = (usize, &[u8])> {
    steps.iter().enumerate().rev().filter_map(|(at, step)| Some((at, step.message()?)))
}

/// A sentence that says so, if the work of `steps` grows faster than one of their messages.
fn follows_size(lab: &mut Lab, steps: &[Step], limit: AmplificationLimit) -> Option<String> {
    let shortened = lab.session.checker.reshaping?.shortened;
    messages(steps).find_map(|(index, message)| {
        let fuels = FRACTIONS
            .map(|it| Some(cheap_form(lab, steps, (index, shortened(message, it)?), limit)?.fuel));
        let times = fuels
            .windows(2)
            .filter_map(|it| Some(it[1]? / it[0]?.max(1)))
            .max()
            .filter(|&it| it >= FASTER)?;
        Some(format!(
            "The cost grows faster than a message: one that is 4 times as long takes {times} \
             times the work."
        ))
    })
}

/// The same if the cost of `steps`, which have taken `edges`, follows a number in a message.
fn follows_number(
    lab: &mut Lab,
    steps: &[Step],
    edges: &[u32],
    limit: AmplificationLimit,
) -> Option<String> {
    let lowered = lab.session.checker.reshaping?.lowered;
    let forms = messages(steps)
        .flat_map(|(at, message)| lowered(message).into_iter().map(move |it| (at, message, it)));
    forms.take(MOST_TRIALS).find_map(|(index, message, form)| {
        let at = message.iter().zip(&form).take_while(|(one, other)| one == other).count();
        let measured = cheap_form(lab, steps, (index, form), limit)?;
        edges.iter().all(|edge| measured.edges.binary_search(edge).is_ok()).then_some(())?;
        let near = super::excerpt(&message[at.saturating_sub(8)..message.len().min(at + 16)]);
        Some(format!(
            "The cost follows the number near {near}: with a lower one, the same code runs and \
             is cheap."
        ))
    })
}

pub(super) fn find(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let limit = lab.session.checker.chosen.amplification;
    // Each of its plays has a bound of its own.
    lab.most_effort = u64::MAX;
    let sent: usize = steps.iter().filter_map(Step::message).map(<[u8]>::len).sum();
    steps.last()?.message().filter(|_| sent <= AmplificationLimit::MOST_SENT)?;
    let mut measured = measure(lab, steps, limit)?;
    let below =
        Some(measured.fuel).filter(|&it| measured.excess.is_none() && it >= limit.lead_fuel());
    if let Some(fuel) = below {
        // That stops it in the middle of its work.
        measured = measure(lab, steps, AmplificationLimit { fuel: fuel / 2, ..limit })?;
    }
    let Measured { excess, edges, reserver, heap, .. } = measured;
    let (excess, bounds) = (excess?, lab.bounds);
    let mut stacks = Vec::from_iter(
        reserver.filter(|_| excess != Excess::Work).or_else(|| lab.session.post_mortem()),
    );
    let mebibytes = |bytes: u64| format!("{} MiB", grouped(bytes >> 20));
    let (cost, doubt) = match excess {
        Excess::Touched => {
            // ASan holds freed blocks back, which an ordinary allocator would use again.
            let is_freed =
                lab.heap_bytes().zip(heap).is_some_and(|(now, then)| now < then + limit.memory / 2);
            (
                format!("use more than {}", mebibytes(limit.memory)),
                is_freed.then_some("it may not need all that memory at once"),
            )
        }
        Excess::Work => {
            stacks.extend(lab.session.moments());
            let time = grouped(below.unwrap_or(limit.fuel) * FUEL_COST / 1_000_000);
            (
                format!("work for more than {time} ms"),
                below.map(|_| "only a longer message would pass the limit"),
            )
        }
        Excess::Reserved(bytes) => (
            format!("reserve {}", mebibytes(bytes)),
            Some("the target has not touched that memory"),
        ),
    };
    let follows = follows_size(lab, steps, limit)
        .or_else(|| below.is_none().then(|| follows_number(lab, steps, &edges, limit))?)?;
    lab.bounds = bounds;
    let has_breakpoints = lab.session.machine.breakpoints.choice.is_some();
    let blind = has_breakpoints
        .then_some("the target's code cannot be followed exactly without instrumentation");
    let evidence = format!("{} make the target {cost}.\n{follows}", counted(sent as u64, "byte"));
    Some(
        Violation { is_lead: false, evidence, stacks }
            .unless(doubt.or(blind).or(lab.session.doubt_of_variant())),
    )
}
