//! What passes between a target and its peer.

use crate::{Edit, MAX_MESSAGE_BYTES, Step};

/// One of the two programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The program under test.
    Target,
    /// The one that talks to it.
    Peer,
}

/// What one side has done and the other has yet to see, or a buffer that a side has handed over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flight {
    /// Who runs when it is forwarded.
    pub to: Side,
    /// The step that has the same effect there. For a buffer, that is a [`Step::Forward`].
    pub step: Step,
}

impl Flight {
    /// The step that has the effect of forwarding it with `edit`, if that has any.
    pub fn edited(&self, edit: &Edit) -> Option<Step> {
        let is_buffer = matches!(self.step, Step::Forward(_));
        let mut step = self.step.clone();
        if let Some((flight, bytes)) = self.step.message().zip(step.message_mut()) {
            bytes.clear();
            edit.apply(flight, bytes);
            if is_buffer && *edit == Edit::Repeat {
                bytes.extend_from_slice(flight);
            }
            bytes.truncate(MAX_MESSAGE_BYTES);
        }
        (is_buffer || *edit != Edit::Drop).then_some(step)
    }
}
