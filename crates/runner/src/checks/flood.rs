//! One message, sent without end on one connection. A limit that is merely high looks the same as
//! none, so this gives only leads.

use statewalk_machine::PostMortem;
use statewalk_model::Step;
use statewalk_model::text::grouped;

use super::lab::Lab;
use super::{Violation, excerpt, leaks};
use crate::session::Session;

/// The copies in the first burst. Each later burst has as many as all before it.
const FIRST_BURST: usize = 8;
/// A flood must go on for so many copies, and if it is of memory, take so many bytes.
const LEAST_COPIES: usize = 8192;
const LEAST_BYTES: u64 = 256 << 10;
const MOST_COPIES: usize = 65536;
const DOUBT: Option<&str> = Some("the target may have a limit that is higher still");

/// Sends `step` so many `times`, if the target takes them all. Says whether it has answered.
fn burst(lab: &mut Lab, step: &Step, times: usize) -> Option<bool> {
    let copies = vec![step.clone(); FIRST_BURST];
    (0..times / FIRST_BURST).try_fold(false, |is_answered, _| {
        let run = lab.play(&copies)?;
        let last = run.steps.last().filter(|it| !it.skipped && !it.closed && it.unread == 0)?;
        Some(is_answered || !last.reply.is_empty())
    })
}

/// The copies of `step` for which the heap kept growing, its growth, and who allocated most of that.
fn pile_up(lab: &mut Lab, step: &Step) -> Option<(usize, u64, Option<PostMortem>)> {
    let (first, mut copies) = (lab.heap_bytes()?, FIRST_BURST);
    let mut last = first;
    while copies < MOST_COPIES {
        let mark = lab.mark_heap();
        burst(lab, step, copies)?;
        last = lab.heap_bytes().filter(|&now| now > last)?;
        copies *= 2;
        if copies >= LEAST_COPIES && last - first >= LEAST_BYTES {
            let now = lab.mark_heap();
            let largest = leaks::groups(lab.blocks_between([&mark, &now]).into_iter());
            return Some((
                copies,
                last - first,
                largest.into_iter().flatten().next().map(|it| it.origin),
            ));
        }
    }
    None
}

/// The last message piles up in memory: with no answer, or because its answers are not read.
/// A message that is answered and stored is a request to store it.
fn memory(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let step @ &Step::Send { connection, ref bytes } = steps.last()? else { return None };
    lab.heap_bytes()?;
    lab.replay(steps)?;
    let is_answered = burst(lab, step, FIRST_BURST)?;
    if is_answered {
        let before = lab.heap_bytes()?;
        burst(lab, step, FIRST_BURST)?;
        lab.heap_bytes().filter(|&now| now <= before)?;
        let client = lab.session.connection(connection).client()?;
        lab.session.world.kernel.clog(client).then_some(())?;
    }
    let (copies, grown, origin) = pile_up(lab, step)?;
    let client = if is_answered { "that does not read its replies" } else { "that gets no reply" };
    let evidence = format!(
        "A client {client} can send {} again and again. After {} copies the target holds {} more \
         bytes, and is still taking them. Most are allocated by the calls below.",
        excerpt(bytes),
        grouped(copies as u64),
        grouped(grown),
    );
    Some(Violation::finding(evidence, origin).unless(DOUBT))
}

/// The last three messages are the parts of one request, and it may have any number of the second.
fn endless_request(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let [before @ .., start, part @ Step::Send { bytes, .. }, end @ Step::Send { .. }] = steps
    else {
        return None;
    };
    let run = lab.replay(steps)?;
    let [.., started, continued, ended] = &run.steps[..] else { return None };
    let is_silent =
        start.message().is_some() && started.reply.is_empty() && continued.reply.is_empty();
    let answer = Some(ended.reply.len()).filter(|&length| is_silent && length > 0)?;
    // A request of its own would get that answer again, and with nothing before it.
    let reply_to_end = |lab: &mut Lab| Some(lab.play(std::slice::from_ref(end))?.replies.len());
    reply_to_end(lab).filter(|&length| length != answer)?;
    lab.replay(before)?;
    reply_to_end(lab).filter(|&length| length != answer)?;

    // What is ignored outside a request too is no part of one.
    let alone = lab.replay(&[before, std::slice::from_ref(part)].concat())?.steps.last()?;
    (alone.closed || !alone.reply.is_empty()).then_some(())?;

    lab.replay(&steps[..steps.len() - 1])?;
    for _ in 0..LEAST_COPIES / FIRST_BURST {
        burst(lab, part, FIRST_BURST).filter(|is_answered| !is_answered)?;
    }
    // One call reads every kind of request, so only the state tells them apart.
    let Session { world, machine, outside, run, .. } = &mut *lab.session;
    let state = run.states.iter().rfind(|it| it.named).map_or(String::new(), |change| {
        let variable = &outside.states.variables()[change.variable as usize];
        format!("State: {} = {}\n", variable.name, variable.value_name(change.value))
    });
    outside.activity.reader.into_iter().for_each(|reader| world.kernel.blame(reader));
    let stack = world.kernel.inspect(machine, outside);
    reply_to_end(lab).filter(|&length| length > 0)?;
    let evidence = format!(
        "{state}One request can go on without end. The target has taken {} copies of its part {} \
         without a word, and then answered it.",
        grouped(LEAST_COPIES as u64),
        excerpt(bytes),
    );
    Some(Violation::finding(evidence, stack).unless(DOUBT))
}

pub(super) fn find(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    endless_request(lab, steps).or_else(|| memory(lab, steps))
}
