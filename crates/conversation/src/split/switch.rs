//! Notices where a stream goes on in another protocol: after STARTTLS, or an upgrade to WebSocket.

use super::LengthField;
use crate::protocol::textual;

/// What a stream is spoken in after the change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Tls,
    WebSocket,
}

impl Switch {
    /// The protocol of `rest`, if it is no longer that of the message `before` it.
    pub fn at(before: &[u8], rest: &[u8]) -> Option<Self> {
        // A record with a ClientHello or a ServerHello, which no text has.
        if matches!(rest, [22, 3, 0..=4, _, _, 1 | 2, 0, _, _, 3, ..]) {
            return Some(Self::Tls);
        }
        // A refused upgrade is followed by more HTTP, which is no frame.
        let is_frame = matches!(rest, [1 | 2 | 0x41 | 0x42 | 0x81 | 0x82 | 0x88..=0x8a | 0xc1 | 0xc2, second, ..]
            if !second.is_ascii_uppercase() || rest[0] >= 0x80);
        (is_frame && asks_for_websocket(before)).then_some(Self::WebSocket)
    }

    /// The size of the message that `rest` begins with.
    pub fn size(self, rest: &[u8]) -> Option<usize> {
        match self {
            Self::Tls => LengthField::big_endian(2, 3)
                .size(rest)
                .filter(|_| matches!(rest, [20..=24, 3, ..])),
            Self::WebSocket => {
                let second = *rest.get(1)?;
                let unmasked = match second & 0x7f {
                    126 => LengthField::big_endian(2, 2).size(rest)?,
                    127 => LengthField::big_endian(8, 2).size(rest)?,
                    length => 2 + usize::from(length),
                };
                unmasked.checked_add(if second & 0x80 == 0 { 0 } else { 4 })
            }
        }
    }
}

fn asks_for_websocket(mut message: &[u8]) -> bool {
    std::iter::from_fn(|| textual::line(&mut message)).any(|line| {
        let (name, value) = line.split_at(line.len().min("upgrade:".len()));
        name.eq_ignore_ascii_case(b"upgrade:")
            && value.trim_ascii().eq_ignore_ascii_case(b"websocket")
    })
}
