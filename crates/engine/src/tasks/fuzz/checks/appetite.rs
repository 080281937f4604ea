//! Climbs towards amplification, with memory and work as the feedback.
//!
//! Each path through the code keeps the record of what a message has cost on it. A message that
//! doubles a record has its numbers raised, and one that repeats a piece has that piece multiplied,
//! for as long as the cost follows.

use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{AmplificationLimit, Check, Effort, Outcome, Run, RunOptions};
use statewalk_search::Entry;
use statewalk_search::reshape::{Repetition, raised};

use super::super::share::Share;
use super::super::suspects::Suspects;
use super::samples::last_path;
use super::{BATCH_COST, LAST_COST};
use crate::board::Board;
use crate::session::Session;

const SHARE: Share = Share::new(1, 100_000_000);
/// Costs are counted in these parts of the limit.
const WHOLE: u64 = 1 << 16;
/// A step is worth a look from this cost on.
const NOTABLE: u64 = WHOLE / 512;
/// While it climbs, a step is cut at this fraction of the limit on work.
const PROBE_DIVISOR: u64 = 16;
/// How often the numbers of a message are raised, and how many of them are tried each time.
const MOST_RAISES: usize = 10;
const MOST_FORMS: usize = 32;
/// The sizes that a repeated piece is given, each 4 times the last, and in tenths, how many times
/// the cost must grow with each. A linear part hides a quadratic one at first.
const SIZES: [usize; 3] = [512, 2048, 8192];
const FASTER: [u64; 3] = [0, 45, 60];
const MOST_WAITING: usize = 64;
/// Past so many paths or pieces, they are forgotten.
const MOST_REMEMBERED: usize = 1 << 16;

pub struct Appetite {
    limit: Option<AmplificationLimit>,
    /// For the hash of a step's edges, the logarithm of its highest cost.
    records: HashMap<u64, u32>,
    /// The conversations that have broken a record by their work.
    costly: Records,
    /// Those that have by their memory. They have a share of their own, as one climb for work can
    /// cost as much as thousands of theirs.
    greedy: Records,
    memory_share: Share,
    /// The pieces that have been multiplied, each as the first byte of its message, its own first
    /// byte, its length and its last byte.
    pieces: HashSet<[u8; 4]>,
    /// Those of seeds and discoveries, and the others.
    repeating: [VecDeque<(Rc<Conversation>, Repetition)>; 2],
    /// Which of the two queues has the next turn.
    is_costly_next: bool,
    share: Share,
    reserve: u64,
}

/// Conversations with their costs, the dearest last.
type Records = Vec<(u64, Conversation)>;

/// The work and the memory of the last step of `run`, in parts of `limit`.
fn parts(run: &Run, limit: AmplificationLimit) -> (u64, u64) {
    let part = |used: u64, limit: u64| used.saturating_mul(WHOLE) / limit.max(1);
    run.steps
        .last()
        .map_or((0, 0), |it| (part(it.fuel, limit.fuel), part(it.reserved, limit.memory)))
}

fn cost(run: &Run, limit: AmplificationLimit) -> u64 {
    let (work, memory) = parts(run, limit);
    work.max(memory)
}

/// Does a `climb`, and has the check judge its summit. Gives what that is to be charged.
fn ascend(
    session: &mut Session,
    suspects: &mut Suspects,
    climb: impl FnOnce(&mut Session) -> Option<Conversation>,
) -> u64 {
    let (before, bugs) = (session.runner.spent(), suspects.new_bugs());
    if let Some(mut summit) = climb(session) {
        summit.steps.push(Step::Check(Check::Amplification));
        session.play_whole(&summit.steps);
        suspects.judge(session, &summit, None);
    }
    if suspects.new_bugs() == bugs { session.runner.spent() - before } else { 0 }
}

impl Appetite {
    pub fn new(session: &Session) -> Self {
        let checks = &session.target.checks;
        let limit = checks.has(Check::Amplification).then_some(checks.amplification);
        let (records, costly, greedy, pieces, repeating) = Default::default();
        Self {
            limit,
            records,
            costly,
            greedy,
            memory_share: SHARE,
            pieces,
            repeating,
            is_costly_next: true,
            share: SHARE,
            reserve: LAST_COST,
        }
    }

    /// Takes each run of the search, whose steps `board` has. So many were `drafted` for it.
    #[inline]
    pub fn observe(&mut self, run: &Run, board: &Board, drafted: usize) {
        let Some(limit) = self.limit else { return };
        let (cost, is_cut) = (cost(run, limit), run.outcome == Outcome::Cut);
        if cost < NOTABLE && !is_cut
            || run.dead_end.is_some()
            || !is_cut && run.outcome != Outcome::Completed
        {
            return;
        }
        if self.records.len() == MOST_REMEMBERED {
            self.records.clear();
        }
        let record = self.records.entry(last_path(run));
        let (record, magnitude) = (record.or_default(), cost.max(1).ilog2() + 1);
        if *record < magnitude {
            *record = magnitude;
            let (mut conversation, unplayed) =
                (board.running(), drafted.saturating_sub(run.steps.len()));
            conversation.steps.truncate(conversation.steps.len().saturating_sub(unplayed));
            if matches!(conversation.steps.last(), Some(Step::Send { .. })) {
                let (work, memory) = parts(run, limit);
                let list = if memory > work { &mut self.greedy } else { &mut self.costly };
                list.insert(list.partition_point(|(other, _)| *other < cost), (cost, conversation));
                list.drain(..list.len().saturating_sub(MOST_WAITING));
            }
        }
    }

    /// Takes each new entry.
    pub fn add(&mut self, entry: &Entry) {
        let steps = &entry.conversation.steps;
        // Any other entry ends with what is new in it.
        let first = if entry.is_seed { 1 } else { steps.len() };
        (first..=steps.len())
            .for_each(|end| self.add_last(&steps[..end], entry.is_seed || entry.is_discovery));
    }

    fn add_last(&mut self, steps: &[Step], is_first: bool) {
        let Some(Step::Send { bytes, .. }) = steps.last() else { return };
        if self.limit.is_none() || bytes.len() > SIZES[1] || self.pieces.len() >= MOST_REMEMBERED {
            return;
        }
        let lists = if is_first { Repetition::of_lists(bytes) } else { Vec::new() };
        let mut shared = None;
        for piece in Repetition::of(bytes).into_iter().chain(lists) {
            let unit = piece.unit(bytes);
            if self.pieces.insert([bytes[0], unit[0], unit.len() as u8, unit[unit.len() - 1]]) {
                let conversation =
                    shared.get_or_insert_with(|| Rc::new(Conversation { steps: steps.into() }));
                self.repeating[usize::from(!is_first)].push_back((Rc::clone(conversation), piece));
            }
        }
    }

    fn has_pieces(&self) -> bool {
        self.repeating.iter().any(|queue| !queue.is_empty())
    }

    fn climb_for_memory(
        &mut self,
        session: &mut Session,
        suspects: &mut Suspects,
        (searched, is_ending): (u64, bool),
    ) {
        let allowance =
            self.memory_share.allowance(searched) + if is_ending { LAST_COST } else { 0 };
        let is_due = allowance >= self.memory_share.spent().saturating_add(BATCH_COST);
        let Some(limit) = self.limit.filter(|_| is_due) else { return };
        while self.memory_share.spent() < allowance
            && !session.board.stop_requested()
            && let Some((_, it)) = self.greedy.pop()
        {
            let climb = |session: &mut Session| Climb::new(session, it, limit)?.by_numbers();
            self.memory_share.charge(ascend(session, suspects, climb));
        }
    }

    /// Climbs as far as its share allows when the search has cost `searched`, and if the campaign
    /// `is_ending`, some more.
    pub fn climb_if_due(
        &mut self,
        session: &mut Session,
        suspects: &mut Suspects,
        (searched, is_ending): (u64, bool),
    ) {
        self.climb_for_memory(session, suspects, (searched, is_ending));
        let is_due =
            is_ending && self.reserve > 0 || self.share.credit(searched) >= Some(BATCH_COST);
        let Some(limit) = self.limit.filter(|_| is_due) else { return };
        while (self.has_pieces() || !self.costly.is_empty()) && !session.board.stop_requested() {
            let has_share = self.share.credit(searched).is_some();
            if !(has_share || is_ending && self.reserve > 0) {
                return;
            }
            self.is_costly_next =
                !self.has_pieces() || !self.is_costly_next && !self.costly.is_empty();
            let spent = ascend(session, suspects, |session| match self.is_costly_next {
                true => Climb::new(session, self.costly.pop()?.1, limit)?.by_numbers(),
                false => {
                    let (it, piece) = self.repeating.iter_mut().find_map(VecDeque::pop_front)?;
                    Climb::new(session, Rc::unwrap_or_clone(it), limit)?.by_size(piece)
                }
            });
            match has_share {
                true => self.share.charge(spent),
                false => self.reserve = self.reserve.saturating_sub(spent),
            }
        }
    }
}

/// Tries other forms of a conversation's last message.
struct Climb<'a> {
    session: &'a mut Session,
    conversation: Conversation,
    snapshot: statewalk_runner::Snapshot,
    limit: AmplificationLimit,
}

impl<'a> Climb<'a> {
    fn new(
        session: &'a mut Session,
        conversation: Conversation,
        limit: AmplificationLimit,
    ) -> Option<Self> {
        session.board.set_running(&conversation.steps);
        let snapshot = session.runner.snapshot(conversation.steps.split_last()?.1)?;
        Some(Self { session, conversation, snapshot, limit })
    }

    fn message(&self) -> Vec<u8> {
        self.conversation.steps.last().and_then(Step::message).unwrap_or_default().into()
    }

    /// Makes `message` the last, and gives its run unless the target fails or exits.
    fn play(&mut self, message: Vec<u8>) -> Option<&Run> {
        let steps = &mut self.conversation.steps;
        *steps.last_mut()?.message_mut()? = message;
        self.session.board.set_running(steps);
        let effort = Effort::Quick { fuel: self.limit.fuel / PROBE_DIVISOR };
        let options = RunOptions { effort, ..RunOptions::default() };
        let run = self.session.runner.run(&self.snapshot, &steps[steps.len() - 1..], options);
        matches!(run.outcome, Outcome::Completed | Outcome::Cut).then_some(run)
    }

    /// One that is cut may cost anything, and counts as the whole limit.
    fn cost_of(&mut self, message: Vec<u8>) -> Option<u64> {
        let limit = self.limit;
        self.play(message)
            .map(|run| if run.outcome == Outcome::Cut { WHOLE } else { cost(run, limit) })
    }

    fn by_numbers(mut self) -> Option<Conversation> {
        let mut height = self.cost_of(self.message())?;
        for _ in 0..MOST_RAISES {
            if height >= WHOLE {
                break;
            }
            let message = self.message();
            let higher = |form| self.cost_of(form).filter(|&cost| cost > 3 * height.max(1));
            height = raised(&message).take(MOST_FORMS).find_map(higher)?;
        }
        // What is cut has passed only a fraction of the limit, so its number is raised further
        // while the target still takes it.
        for _ in 0..2 {
            let (message, is_cut) =
                (self.message(), self.session.runner.last_run().outcome == Outcome::Cut);
            let longer = raised(&message)
                .take(usize::from(is_cut))
                .find(|it| self.cost_of(it.clone()) >= Some(WHOLE));
            if longer.is_none() {
                *self.conversation.steps.last_mut()?.message_mut()? = message;
                break;
            }
        }
        (height >= WHOLE).then_some(self.conversation)
    }

    fn by_size(mut self, piece: Repetition) -> Option<Conversation> {
        let message = self.message();
        let base = self.play(message.clone())?.steps.last()?.fuel;
        piece.with_guesses(&message).find_map(|piece| self.multiply(&message, piece, base))?;
        Some(self.conversation)
    }

    /// Makes the last message a long form of `message`, if the work above `base` grows faster than `piece`.
    fn multiply(&mut self, message: &[u8], piece: Repetition, base: u64) -> Option<()> {
        let mut last = 0;
        for (size, faster) in SIZES.into_iter().zip(FASTER) {
            let run = self.play(piece.resized(message, size))?;
            let added = run.steps.last()?.fuel.saturating_sub(base);
            if run.outcome == Outcome::Cut {
                break;
            } else if 10 * added <= faster * std::mem::replace(&mut last, added) {
                return None;
            }
        }
        let sent: usize = self
            .conversation
            .steps
            .iter()
            .rev()
            .skip(1)
            .filter_map(Step::message)
            .map(<[u8]>::len)
            .sum();
        // Two bytes hold the length of many a field, and the lengths themselves may grow.
        let room =
            (AmplificationLimit::MOST_SENT.checked_sub(sent + message.len() + 16)?).min(65_000);
        let least = self.limit.lead_fuel();
        let is_top = |size: &usize| {
            let last = self.play(piece.resized(message, *size)).and_then(|run| run.steps.last());
            last.is_some_and(|it| it.fuel >= least)
        };
        [room, room / 2, room / 4].into_iter().find(is_top).map(drop)
    }
}
