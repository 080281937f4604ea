//! What can become of a connection besides its next message.

use statewalk_conversation::Step;
use strum::VariantArray;

use super::{Material, Mutation, Mutator};
use crate::draft::{Draft, Route};

#[derive(Clone, Copy, VariantArray)]
pub enum WayOut {
    /// The same request again.
    Again,
    Close,
    /// It closes, and logs in again.
    Reconnect,
    Timeout,
    /// A second client logs in, and makes the same request.
    SecondClient,
    /// The messages that followed in the conversation, which most often end the state in order.
    Rest,
}

impl WayOut {
    pub const ALL: &[Self] = Self::VARIANTS;
}

impl Mutator {
    /// Adds the steps with which `route` takes `way` after the message `last`, unless the options or
    /// the target rule that out.
    pub fn leave(
        &mut self,
        way: WayOut,
        draft: &mut Draft,
        (route, last): (Route, &Step),
        material: Material<'_>,
    ) -> bool {
        let (before, connection) = (draft.len(), route.connection());
        let can = |mutation| self.mix.has(mutation) && material.surroundings.has_connections;
        match way {
            WayOut::Again => draft.push_on(route, last),
            WayOut::Close if can(Mutation::Disconnect) => draft.push(&Step::Close { connection }),
            WayOut::Reconnect if can(Mutation::Disconnect) => {
                draft.push(&Step::Close { connection });
                self.log_in(draft, connection, material);
            }
            WayOut::Timeout => self.perhaps_wait(draft, 100),
            WayOut::SecondClient if can(Mutation::Clients) => {
                let other = self.other_client(draft, material);
                draft.push_on(other, last);
            }
            WayOut::Rest => {
                let rest = material.source[1..].iter().take_while(|it| it.message().is_some());
                rest.for_each(|step| draft.push(step));
            }
            WayOut::Close | WayOut::Reconnect | WayOut::SecondClient => {}
        }
        draft.len() > before
    }
}
