//! Response codes as states, for a target that has no others.

use statewalk_conversation::{Protocol, protocol};
use statewalk_model::states::Shape;
use statewalk_model::{ResponseCodes, StateKind, Variable};

use crate::session::Session;

/// What the variable is called.
const NAME: &str = "response";
/// The most codes that are taken from one step.
const MOST_CODES: usize = 64;

/// How one conversation's replies are read. It is part of a snapshot, so that no run depends on
/// what another has seen.
#[derive(Clone, Copy, Default)]
pub(crate) enum Responses {
    #[default]
    Ignored,
    /// With the protocol that a reply has shown, once one has.
    Guessed(Option<Protocol>),
    Forced(Protocol),
}

/// Any program has flags and handlers, and they may tell less than its replies do.
fn replaces_codes(variable: &Variable) -> bool {
    let is_candidate = variable.kind == StateKind::Assigned && variable.shape != Shape::Value;
    variable.watched && variable.kind != StateKind::Response && !is_candidate
}

impl Responses {
    /// `variables` are those after the first start-up, before any run has added to them.
    pub fn new(choice: ResponseCodes, variables: &[Variable]) -> Self {
        match choice {
            ResponseCodes::Of(protocol) => Self::Forced(protocol),
            ResponseCodes::Fallback if !variables.iter().any(replaces_codes) => Self::Guessed(None),
            _ => Self::Ignored,
        }
    }
}

impl Session {
    /// Ends a step whose reply and changes of state begin at these places in the run's lists.
    pub(crate) fn report_response_codes(&mut self, reply: usize, changes: usize) {
        let owner = self.world.objects.speaker;
        let (responses, outside) = (&mut self.world.responses, &mut self.outside);
        let served = self.driver.served();
        let Some(carrier) = self.driver.reply_carrier() else { return };
        let reply = &outside.replies[reply..];
        let mut changed = outside.states.changes.iter().skip(changes);
        let has_own_state =
            changed.any(|it| replaces_codes(&outside.states.variables()[it.variable as usize]));
        let protocol = match responses {
            Responses::Ignored => None,
            Responses::Forced(protocol) => Some(*protocol),
            Responses::Guessed(_) if has_own_state => {
                *responses = Responses::Ignored;
                None
            }
            Responses::Guessed(shown) => {
                *shown = shown.or_else(|| protocol::of_reply(carrier, reply));
                shown.or_else(|| protocol::of_port(carrier, served?.address.port()))
            }
        };
        let Some(protocol) = protocol else { return };
        let mut taken = 0;
        protocol::response_codes(protocol, carrier, reply, |code| {
            taken += 1;
            if taken <= MOST_CODES {
                outside.states.report(NAME, StateKind::Response, code.into(), owner);
            }
        });
    }
}
