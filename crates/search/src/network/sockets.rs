//! The first conversations on a socket that the search has not opened yet.

use statewalk_conversation::{Destination, Step};
use statewalk_model::{Transport, Variant};

use crate::corpus::Corpus;
use crate::mutate::connection_for;
use crate::player::Surroundings;
use crate::seeds::STARTERS;

/// A target that opens ever new sockets gets first conversations for only so many.
const MOST_SOCKETS: usize = 32;
/// The messages of so many of the oldest entries, which as a rule are seeds, are tried on a socket.
const MODELS: usize = 8;

#[derive(Default)]
pub struct Sockets {
    known: Vec<Destination>,
}

impl Sockets {
    /// Looks at the snapshot between `prefix` and `rest`, once for each such point.
    pub fn derive(
        &mut self,
        corpus: &Corpus,
        (prefix, rest): (&[Step], &[Step]),
        surroundings: &Surroundings,
    ) -> Vec<Vec<Step>> {
        let (variant, _) = Variant::split(prefix);
        let mut made = Vec::new();
        for (index, &to) in surroundings.sockets.iter().enumerate() {
            let connection = connection_for(index);
            let open = [Step::Open { connection, to }];
            if to == Destination::USUAL {
                if rest.first().and_then(Step::message).is_some() {
                    // The next message starts a download, or an upload that ends with a hang-up.
                    let upload = [
                        Step::Send { connection, bytes: STARTERS[0].into() },
                        Step::Close { connection },
                    ];
                    made.push([prefix, &open, rest].concat());
                    made.push([prefix, &open, &rest[..1], &upload, &rest[1..]].concat());
                }
            } else if self.known.len() < MOST_SOCKETS && !self.known.contains(&to) {
                self.known.push(to);
                let is_other_carrier =
                    (to.transport == Some(Transport::Udp)) == surroundings.has_streams;
                for messages in sessions(corpus, is_other_carrier) {
                    // Connection 0 alone suits a server that serves one client at a time.
                    for (before, connection) in [(variant, 0), (prefix, connection)] {
                        let sends =
                            messages.iter().map(|it| Step::Send { connection, bytes: it.clone() });
                        let open = [Step::Open { connection, to }];
                        made.push(before.iter().cloned().chain(open).chain(sends).collect());
                    }
                }
            }
        }
        made
    }
}

/// What a first client might say, in each framing.
fn sessions(corpus: &Corpus, is_other_carrier: bool) -> Vec<Vec<Vec<u8>>> {
    let mut all = Vec::new();
    for entry in corpus.entries.iter().take(MODELS) {
        let steps =
            entry.conversation.steps.iter().skip(corpus.fixed_count(&entry.conversation.steps));
        let own = steps.filter(|step| matches!(step, Step::Send { connection: 0, .. }));
        let messages: Vec<_> = own.filter_map(Step::message).map(Vec::from).collect();
        if is_other_carrier {
            all.push(messages.iter().map(|message| reframed(message)).collect());
        }
        all.push(messages);
    }
    all.extend(STARTERS.map(|message| vec![message.into()]));
    all
}

/// A datagram as a stream carries it, after its length in two bytes, or the reverse. DNS, RTP and
/// OpenVPN do so. Other protocols need no framing, or have a length that mutation can mend.
fn reframed(message: &[u8]) -> Vec<u8> {
    match message.split_first_chunk() {
        Some((&length, rest)) if usize::from(u16::from_be_bytes(length)) == rest.len() => {
            rest.into()
        }
        _ => [&(message.len() as u16).to_be_bytes(), message].concat(),
    }
}
