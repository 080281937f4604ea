//! Prepares conversations for a native replay.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_native::Plan;
use statewalk_symbols::Cause;

use super::{Kind, Task};
use crate::session::Session;

/// Gives the plan for playing each conversation natively, and how it fails under statewalk.
#[derive(Serialize, Deserialize)]
pub struct PlanNative {
    /// The conversations.
    pub corpus: Vec<Conversation>,
}

impl Task for PlanNative {
    const KIND: Kind = Kind::PlanNative;
    type Event = ();
    type Output = Vec<(Plan, Option<Cause>)>;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.corpus.iter_mut()
    }
}

pub(crate) fn perform(
    session: &mut Session,
    task: PlanNative,
) -> Result<Vec<(Plan, Option<Cause>)>> {
    task.corpus.iter().map(|conversation| session.plan(&conversation.steps)).collect()
}
