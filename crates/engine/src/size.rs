//! How large a conversation is.

use std::fmt;

use statewalk_conversation::Conversation;
use statewalk_model::text::counted;
use statewalk_search::size_of_messages;

/// Fewer steps make a conversation smaller, and then fewer bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    steps: usize,
    /// Those of its messages.
    bytes: usize,
}

impl Size {
    /// The size of `conversation`.
    pub fn of(conversation: &Conversation) -> Self {
        Self { steps: conversation.steps.len(), bytes: size_of_messages(&conversation.steps) }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [steps, bytes] = [self.steps, self.bytes].map(|count| count as u64);
        write!(out, "{} with {}", counted(steps, "step"), counted(bytes, "byte"))
    }
}
