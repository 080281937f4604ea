//! Memory that each repetition of a conversation leaves allocated.

use std::collections::BTreeMap;

use statewalk_linux::{Block, HeapMark};
use statewalk_model::Step;
use statewalk_model::text::counted;

use super::Violation;
use super::lab::{LONG_WAIT, Lab};
use crate::session::Session;

/// The blocks of so many rounds are looked at. One round before them fills caches, and one after
/// them overwrites the stale pointers on the stack.
const WATCHED_ROUNDS: u64 = 2;
/// Memory that can still be reached must grow for so many more rounds, or it may be a pool.
const FURTHER_ROUNDS: u64 = 128;
/// How many shorter conversations are tried, to tell which of several leaks the last steps cause.
const MOST_SHORTENINGS: usize = 3;

/// What the watched rounds have left.
struct Growth {
    blocks: Vec<Block>,
    /// A store that is told to grow mostly says so, with a count or a new id.
    has_same_replies: bool,
    /// The bytes of the heap before them.
    before: u64,
}

/// The blocks with one stack.
pub(super) type Group = Vec<Block>;

pub(super) fn groups(blocks: impl Iterator<Item = Block>) -> Vec<Group> {
    let mut all = BTreeMap::<_, Group>::new();
    blocks.for_each(|block| all.entry(block.origin.calls.clone()).or_default().push(block));
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by_key(|group| std::cmp::Reverse(bytes(group)));
    all
}

fn bytes(group: &Group) -> u64 {
    group.iter().map(|block| block.size).sum()
}

impl Lab<'_> {
    pub fn mark_heap(&mut self) -> HeapMark {
        self.session.world.kernel.mark_heap(&mut self.session.machine)
    }

    pub fn blocks_between(&mut self, marks: [&HeapMark; 2]) -> Vec<Block> {
        let Session { world, machine, outside, .. } = &mut *self.session;
        world.kernel.blocks_between(marks, machine, outside)
    }

    /// Gives the replies of a round, if that leaves more in the heap than the `last` did.
    fn growing_round(&mut self, steps: &[Step], last: &mut u64) -> Option<Vec<u8>> {
        let replies = self.round(steps)?;
        let now = self.heap_bytes()?;
        (now > std::mem::replace(last, now)).then_some(replies)
    }
}

fn growth(lab: &mut Lab, steps: &[Step]) -> Option<Growth> {
    lab.rewind();
    lab.heap_bytes()?;
    lab.leave()?;
    let mut heap = lab.heap_bytes()?;
    lab.growing_round(steps, &mut heap)?;
    let (before, first) = (heap, lab.mark_heap());
    let replies: Vec<_> =
        (0..WATCHED_ROUNDS).map(|_| lab.growing_round(steps, &mut heap)).collect::<Option<_>>()?;
    let second = lab.mark_heap();
    let has_same_replies = lab.growing_round(steps, &mut heap)? == replies[0];
    Some(Growth { blocks: lab.blocks_between([&first, &second]), has_same_replies, before })
}

/// The blocks that nothing points to, without those that were lost only as parts of others.
fn lost(blocks: Vec<Block>) -> Vec<Group> {
    let is_cycle = blocks.iter().all(|block| block.is_reachable || block.is_part);
    let mut all =
        groups(blocks.into_iter().filter(|it| !it.is_reachable && (is_cycle || !it.is_part)));
    all.retain(|group| group.len() as u64 >= WATCHED_ROUNDS);
    all
}

pub(super) fn find(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let Growth { blocks, has_same_replies, before } = growth(lab, steps)?;
    if blocks.iter().filter(|block| !block.is_reachable).count() < WATCHED_ROUNDS as usize {
        return has_same_replies.then(|| reachable_growth(lab, steps, blocks, before))?;
    }
    let mut leaks = lost(blocks);
    // A leak that every connection has must not hide the others.
    for end in (0..steps.len()).rev().take(MOST_SHORTENINGS) {
        if leaks.len() > 1 {
            let usual = growth(lab, &steps[..end]).map(|it| lost(it.blocks)).unwrap_or_default();
            let is_own =
                |leak: &Group| usual.iter().all(|it| it[0].origin.calls != leak[0].origin.calls);
            if leaks.iter().any(is_own) {
                leaks.retain(is_own);
                break;
            }
        }
    }
    let leak = leaks.into_iter().next()?;
    let evidence = format!(
        "Each time that this conversation is held, the target loses {} in {}: nothing points to \
         them when its clients have left. They were allocated here:",
        counted(bytes(&leak) / WATCHED_ROUNDS, "byte"),
        counted(leak.len() as u64 / WATCHED_ROUNDS, "block"),
    );
    Some(Violation::finding(evidence, leak.into_iter().next().map(|block| block.origin)))
}

fn reachable_growth(
    lab: &mut Lab,
    steps: &[Step],
    blocks: Vec<Block>,
    before: u64,
) -> Option<Violation> {
    let largest = groups(blocks.into_iter()).into_iter().next()?;
    let mut heap = lab.heap_bytes()?;
    (0..FURTHER_ROUNDS).try_for_each(|_| lab.growing_round(steps, &mut heap).map(drop))?;
    lab.wait(LONG_WAIT, |_| false)?;
    // A server may tidy up only when it next has a client.
    lab.round(steps)?;
    let grown = lab.heap_bytes()?.checked_sub(before).filter(|&it| it > (heap - before) / 2)?;
    let rounds = FURTHER_ROUNDS + WATCHED_ROUNDS + 2;
    let evidence = format!(
        "Each time that this conversation is held, the heap grows by {}. That went on \
         for {rounds} times, and time does not free them. Most are allocated by the calls below.",
        counted(grown / rounds, "byte"),
    );
    let found = Violation::finding(evidence, largest.into_iter().next().map(|block| block.origin));
    Some(
        found.unless(Some(
            "the target can still reach that memory, and may have been told to keep it",
        )),
    )
}
