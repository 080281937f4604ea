//! Response codes as states, for a target that has no others.

use std::fmt;
use std::str::FromStr;

use statewalk_conversation::{Carrier, Protocol, UnknownProtocol};

use crate::session::Session;
use crate::{Role, StateKind, Transport, Variable};

/// What the variable is called.
const NAME: &str = "response";
/// The most codes that are taken from one step.
const MOST_CODES: usize = 64;

/// Whether the codes in a target's replies count as states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResponseCodes {
    /// If no variable is watched after start-up, and until a conversation reports a state.
    #[default]
    Fallback,
    /// Never.
    Off,
    /// Always, in this protocol.
    Of(Protocol),
}

impl fmt::Display for ResponseCodes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Fallback => "auto",
            Self::Off => "none",
            Self::Of(protocol) => protocol.name(),
        })
    }
}

impl FromStr for ResponseCodes {
    type Err = UnknownProtocol;

    fn from_str(text: &str) -> Result<Self, UnknownProtocol> {
        let is_text = |choice: &Self| choice.to_string().eq_ignore_ascii_case(text.trim());
        [Self::Fallback, Self::Off]
            .into_iter()
            .find(is_text)
            .map_or_else(|| text.parse().map(Self::Of), Ok)
    }
}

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

impl Responses {
    /// `variables` are those after the first start-up, before any run has added to them.
    pub fn new(choice: ResponseCodes, variables: &[Variable]) -> Self {
        match choice {
            ResponseCodes::Of(protocol) => Self::Forced(protocol),
            ResponseCodes::Fallback
                if !variables.iter().any(|v| v.watched && v.kind != StateKind::Response) =>
            {
                Self::Guessed(None)
            }
            _ => Self::Ignored,
        }
    }
}

impl Session {
    /// Ends a step whose reply and changes of state begin at these places in the run's lists.
    pub(crate) fn report_response_codes(&mut self, reply: usize, changes: usize) {
        let (responses, outside) = (&mut self.world.responses, &mut self.outside);
        let served = self.role.and_then(Role::served);
        if served.is_none() && self.role != Some(Role::Inetd) {
            return;
        }
        let reply = &outside.replies[reply..];
        let carrier = match served.map(|endpoint| endpoint.transport) {
            Some(Transport::Udp) => Carrier::Datagrams,
            _ => Carrier::Stream,
        };
        let protocol = match responses {
            Responses::Ignored => None,
            Responses::Forced(protocol) => Some(*protocol),
            Responses::Guessed(_) if outside.states.changes.len() > changes => {
                *responses = Responses::Ignored;
                None
            }
            Responses::Guessed(shown) => {
                *shown = shown.or_else(|| Protocol::of_reply(carrier, reply));
                shown.or_else(|| Protocol::of_port(carrier, served?.address.port()))
            }
        };
        let Some(protocol) = protocol else { return };
        let mut taken = 0;
        protocol.response_codes(carrier, reply, |code| {
            taken += 1;
            if taken <= MOST_CODES {
                outside.states.report(NAME, StateKind::Response, code.into());
            }
        });
    }
}
