//! A whole input of the fuzzer.

use crate::Step;

/// A list of steps, played against a target that has just started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conversation {
    /// The steps, in order.
    pub steps: Vec<Step>,
}

impl Conversation {
    /// More flights than any handshake has. Steps that find none waiting are skipped.
    const FLIGHTS: usize = 48;
    /// The most messages that [`Self::live`] can give a peer.
    pub const MAX_INPUTS: usize = crate::MAX_STEPS / (Self::FLIGHTS + 1) - 2;

    /// Forwards every flight as it is, those of a TLS library too, and gives the peer each of
    /// `inputs` when all is quiet.
    pub fn live(inputs: &[Vec<u8>]) -> Self {
        let end = (!inputs.is_empty()).then_some(Step::EndInput);
        let flights = || std::iter::repeat_n(Step::FORWARD, Self::FLIGHTS);
        let inputs = inputs.iter().cloned().map(Step::Input).chain(end);
        let rest = inputs.flat_map(|input| [input].into_iter().chain(flights()));
        Self { steps: [Step::Plaintext].into_iter().chain(flights()).chain(rest).collect() }
    }
}
