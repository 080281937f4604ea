//! AFLNet's replayable form: each message follows its length, in 32 bits, little-endian.

use crate::{Conversation, Step};

impl Conversation {
    /// The messages of connection 0 in AFLNet's replayable form, which can hold no other step.
    pub fn to_replayable(&self) -> Vec<u8> {
        let mut content = Vec::new();
        for step in &self.steps {
            if let Step::Send { connection: 0, bytes } = step {
                content.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                content.extend_from_slice(bytes);
            }
        }
        content
    }
}

/// The messages that `rest` starts with, and what is left after them.
pub(crate) fn messages(mut rest: &[u8]) -> (Vec<&[u8]>, &[u8]) {
    let mut messages = Vec::new();
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((message, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
    {
        messages.push(message);
        rest = after;
    }
    (messages, rest)
}
