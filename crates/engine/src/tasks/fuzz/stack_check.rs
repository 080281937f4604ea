//! Plays new entries once more, with ASan looking for stack use after return.
//!
//! That check moves every frame to fresh memory, which is too slow for all runs.

use std::collections::VecDeque;

use anyhow::Result;
use statewalk_model::RunOptions;
use statewalk_search::Entry;

use super::share::Share;
use super::suspects::Suspects;
use crate::session::{Session, diagnosis};

/// This check gets 3% of the cost. It starts with enough credit for the seeds and the first
/// entries of a small target.
const SHARE: Share = Share::new(3, 100_000_000);
/// The change to the other start and back costs about this much. So entries are played in batches,
/// which wait for ten times that in credit.
pub const SWITCH_COST: u64 = 2_000_000;
const BATCH_COST: u64 = 10 * SWITCH_COST;
/// What may be spent on seeds and entries with new edges when a campaign is about to end.
const LAST_COST: u64 = 500_000_000;

pub struct StackCheck {
    is_possible: bool,
    /// The entries that are yet to be played: seeds and those with new edges, and the others.
    first: VecDeque<usize>,
    others: VecDeque<usize>,
    share: Share,
    /// What is left of [`LAST_COST`].
    reserve: u64,
}

impl StackCheck {
    pub fn new(session: &mut Session) -> Self {
        let is_possible = session.inventory().has_asan;
        let (first, others) = Default::default();
        Self { is_possible, first, others, share: SHARE, reserve: LAST_COST }
    }

    pub fn add(&mut self, index: usize, entry: &Entry) {
        if self.is_possible {
            let is_first = (entry.is_discovery || entry.is_seed) && !entry.is_slow();
            if is_first { &mut self.first } else { &mut self.others }.push_back(index);
        }
    }

    /// Plays what its share allows when the search has cost `searched`, and if the campaign
    /// `is_ending`, some more.
    pub fn play_if_due(
        &mut self,
        session: &mut Session,
        corpus: &[Entry],
        suspects: &mut Suspects,
        (searched, is_ending): (u64, bool),
    ) -> Result<()> {
        if self.first.is_empty() && self.others.is_empty() {
            return Ok(());
        }
        let mut credit = self.share.credit(searched).unwrap_or(0);
        if is_ending && !self.first.is_empty() {
            credit += std::mem::take(&mut self.reserve);
        }
        if credit < BATCH_COST {
            return Ok(());
        }
        let before = session.runner.spent();
        while session.runner.spent() - before < credit
            && !session.board.stop_requested()
            && let Some(index) = self.first.pop_front().or_else(|| self.others.pop_front())
        {
            let conversation = &corpus[index].conversation;
            session.run_detailed(&conversation.steps, RunOptions::default())?;
            suspects.judge(session, conversation, None);
            if diagnosis::warn_of_returned_frame(session) {
                (self.is_possible, self.first, self.others) = Default::default();
            }
        }
        self.share.charge(SWITCH_COST + session.runner.spent() - before);
        Ok(())
    }
}
