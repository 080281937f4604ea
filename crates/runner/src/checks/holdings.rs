//! Descriptors, threads and children that each repetition of a conversation leaves behind.

use std::mem::discriminant;

use statewalk_linux::{Holding, Topic};
use statewalk_model::Step;
use statewalk_model::text::counted;

use super::Violation;
use super::lab::{LONG_WAIT, Lab, Waited};
use crate::session::Session;

/// A target must come to hold so many more than at first. With fewer, it may be filling a pool.
const ENOUGH: usize = 300;
const KINDS: [(Holding, &str); 3] = [
    (Holding::Process(0), "child"),
    (Holding::Thread(0), "thread"),
    (Holding::Descriptor(0, 0), "descriptor"),
];

fn is_of(kind: usize, holding: &Holding) -> bool {
    discriminant(holding) == discriminant(&KINDS[kind].0)
}

fn counts(session: &Session) -> [usize; KINDS.len()] {
    let all = session.world.kernel.holdings();
    std::array::from_fn(|kind| all.iter().filter(|it| is_of(kind, it)).count())
}

pub(super) fn find(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    lab.leave()?;
    let first = counts(lab.session);
    let (mut last, mut growing) = (first, Vec::from_iter(0..KINDS.len()));
    let mut note_growth = |lab: &Lab| {
        let before = std::mem::replace(&mut last, counts(lab.session));
        growing.retain(|&kind| last[kind] > before[kind]);
        growing.first().map(|&kind| (kind, last[kind], last[kind] - before[kind]))
    };
    let mut replies = Vec::new();
    for _ in 0..2 {
        replies = lab.round(steps)?;
        note_growth(lab)?;
    }
    let held = lab.session.world.kernel.holdings();
    let (played, calls) = lab.noting(Topic::Holdings, |lab| lab.play(steps).map(drop));
    played.and_then(|()| lab.leave())?;
    let (kind, mut count, each) = note_growth(lab)?;
    let kept = &lab.session.world.kernel.holdings() - &held;
    // A number may have been used several times, and only its last use has lasted.
    let leaked = kept.iter().find(|it| is_of(kind, it))?;
    let call = calls.into_iter().rfind(|call| call.made.contains(leaked));

    let lets_go = |lab: &mut Lab, count: usize| {
        let waited = lab.wait(LONG_WAIT, |session| counts(session)[kind] < count)?;
        // A server may tidy up only when it next has a client.
        (waited != Waited::Happened).then(|| lab.round(steps))??;
        (counts(lab.session)[kind] > count).then_some(waited)
    };
    lets_go(lab, count)?;
    let (mut rounds, mut has_same_replies) = (4, false);
    while count < first[kind] + ENOUGH {
        let new = lab.round(steps)?;
        has_same_replies |= std::mem::replace(&mut replies, new) == replies;
        count = note_growth(lab).filter(|it| it.0 == kind)?.1;
        rounds += 1;
    }
    let waited = lets_go(lab, count)?;
    let evidence = format!(
        "Each time that this conversation is held, the target keeps {}. After {rounds} times it \
         has {} more than at first, and time does not end them. They were made by the calls below.",
        if kind == 0 && each > 1 {
            format!("{each} children")
        } else {
            counted(each as u64, KINDS[kind].1)
        },
        count - first[kind],
    );
    let is_pending = lab.session.world.kernel.has_pending_request();
    let doubt = is_pending.then_some("the requests still wait for something that may come");
    // What was made on request is mostly answered with a count, a new id or a new port.
    let doubt =
        doubt
            .or((!has_same_replies)
                .then_some("each reply is new, as for something that was asked for"));
    let doubt = doubt.or(lab.session.doubt_of_variant());
    Some(Violation::finding(evidence, call.map(|it| it.thread)).unless(doubt.or(waited.doubt())))
}
