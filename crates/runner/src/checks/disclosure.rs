//! A reply that holds uninitialized memory, or one of the target's addresses.

use std::ops::Range;

use statewalk_linux::Topic;
use statewalk_model::Step;
use statewalk_model::text::counted;

use super::lab::Lab;
use super::{Violation, contains, excerpt};
use crate::session::Session;

/// What new memory holds in each of the two plays. Both pass through code that expects text.
const FILLS: [u8; 2] = *b"~^";
/// Three of each, in base64.
const IN_BASE64: [&str; 2] = ["fn5+", "Xl5e"];
/// Lower addresses are too much like other numbers.
const ADDRESSES: Range<u64> = 0x5000_0000_0000..1 << 47;
const ADDRESS_DIGITS: usize = 12;

/// The reply to one step.
struct Reply {
    bytes: Vec<u8>,
    /// Where it has an address of the target, and that address.
    address: Option<(usize, u64)>,
}

/// The first address in `reply`, in binary or in hexadecimal, that no step has sent.
fn address_in(session: &Session, reply: &[u8], steps: &[Step]) -> Option<(usize, u64)> {
    let binary = reply.windows(8).map(|it| Some((it, u64::from_le_bytes(it.try_into().ok()?))));
    let text = reply.windows(ADDRESS_DIGITS).map(|it| {
        matches!(it[0], b'5'..=b'7').then_some(())?;
        Some((it, u64::from_str_radix(str::from_utf8(it).ok()?, 16).ok()?))
    });
    binary.enumerate().chain(text.enumerate()).find_map(|(at, found)| {
        let (bytes, address) = found.filter(|it| ADDRESSES.contains(&it.1))?;
        session.machine.view(address, 1).ok()?;
        let is_echo = steps.iter().filter_map(Step::message).any(|it| contains(it, &bytes[..6]));
        (!is_echo).then_some((at, address))
    })
}

/// Does `play` from the start, while new memory holds `fill`.
fn filled<T>(lab: &mut Lab, fill: u8, play: impl FnOnce(&mut Lab) -> Option<T>) -> Option<T> {
    lab.rewind();
    let Session { world, machine, outside, .. } = &mut *lab.session;
    world.kernel.fill_heaps(machine, outside, fill);
    outside.stack_fill = Some(fill);
    // The first connection is older than the fill, and so is what the target keeps for it.
    let is_ready = !lab.session.checker.is_lasting || lab.leave().is_some();
    let played = if is_ready { play(lab) } else { None };
    lab.session.outside.stack_fill = None;
    played
}

fn replies(lab: &mut Lab, steps: &[Step]) -> Option<Vec<Reply>> {
    let reply = |step: &Step| {
        let bytes = lab.play(std::slice::from_ref(step))?.replies.clone();
        Some(Reply { address: address_in(lab.session, &bytes, steps), bytes })
    };
    steps.iter().map(reply).collect()
}

/// Blames the call that sends the byte `at` of the reply to the last of `steps`.
fn violation(lab: &mut Lab, steps: &[Step], at: usize, evidence: String) -> Option<Violation> {
    let (earlier, last) = steps.split_at(steps.len().checked_sub(1)?);
    let calls = filled(lab, FILLS[0], |lab| {
        replies(lab, earlier)?;
        Some(lab.noting(Topic::Writes, |lab| lab.play(last).map(drop)).1)
    })?;
    Some(Violation::finding(
        evidence,
        calls.into_iter().find(|it| it.sent > at).map(|it| it.thread),
    ))
}

/// The fill with `index` in hexadecimal, in base64 and as numbers.
fn encodings(index: usize) -> Vec<String> {
    let fill = FILLS[index];
    let numbers =
        [1, 2, 4, 8].map(|size| (u64::from_le_bytes([fill; 8]) >> (64 - 8 * size)).to_string());
    [format!("{fill:x}"), format!("{fill:X}"), IN_BASE64[index].into()]
        .into_iter()
        .chain(numbers)
        .collect()
}

/// Whether two replies that first differ `at` a place each have their own fill there, encoded alike.
fn shows_fills(replies: [&[u8]; 2], at: usize) -> bool {
    // A group of base64 may begin a little later.
    let places = at.saturating_sub(2)..at + 4;
    encodings(0).iter().zip(encodings(1)).any(|(first, second)| {
        let has = |reply: &[u8], at: usize, form: &str| {
            reply.get(at..).is_some_and(|it| it.starts_with(form.as_bytes()))
        };
        places.clone().any(|place| {
            (place <= at || first == IN_BASE64[0])
                && has(replies[0], place, first)
                && has(replies[1], place, &second)
        })
    })
}

pub(super) fn find(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let first = filled(lab, FILLS[0], |lab| replies(lab, steps))?;
    first.iter().any(|reply| !reply.bytes.is_empty()).then_some(())?;
    let second = filled(lab, FILLS[1], |lab| replies(lab, steps))?;
    let changed = first.iter().zip(&second).position(|(one, other)| one.bytes != other.bytes);
    let Some(index) = changed else {
        let (index, (at, address)) =
            first.iter().enumerate().find_map(|(index, it)| Some((index, it.address?)))?;
        let evidence = format!(
            "A reply holds {address:#x}, which is an address in the target, at byte {at}. It is \
             sent by the calls below."
        );
        return Some(
            violation(lab, &steps[..=index], at, evidence)?
                .unless(Some("the target may mean to tell it")),
        );
    };
    let (reply, other) = (first.into_iter().nth(index)?, &second[index].bytes);
    let pairs = || reply.bytes.iter().zip(other);
    let at = pairs().take_while(|(one, other)| one == other).count();
    let copied = pairs().filter(|&(&one, &other)| [one, other] == FILLS).count();
    // Random bytes differ in one place by just the two fills now and then, but never only so.
    let is_plain = 2 * copied >= pairs().filter(|(one, other)| one != other).count().max(1);
    let what = if is_plain { counted(copied as u64, "byte") } else { "a value".into() };
    let evidence = format!(
        "A reply holds {what} of uninitialized memory, from byte {at} on.\n\
         If new memory is filled with ~, it has {} there.\n\
         If new memory is filled with ^, it has {}.\nIt is sent by the calls below.",
        excerpt(&reply.bytes[at..]),
        excerpt(&other[at..]),
    );
    let is_encoded = shows_fills([&reply.bytes, other], at);
    let doubt = (!is_plain && !is_encoded).then_some("that memory may only seed random numbers");
    Some(violation(lab, &steps[..=index], at, evidence)?.unless(doubt))
}
