//! Finds where OpenSSL sends, and edits its handshake messages.
//!
//! The functions are not exported, so they are found through the tables that point to them. What is
//! assumed of those tables and of `WPACKET` is the same in the sources of 1.1.1, 3.0 and 3.5.

use statewalk_machine::Library;
use zerocopy::{FromBytes, IntoBytes};

use super::{DTLS_HEADER, Hook, TLS_HEADER, arguments, three_bytes};
use crate::call::{Address, Call, Reply};

const WORD: u64 = size_of::<u64>() as u64;
/// Each `SSL3_ENC_METHOD` has these labels, with their lengths.
const CLIENT_LABEL: &[u8] = b"client finished";
const SERVER_LABEL: &[u8] = b"server finished";
/// In that table, `close_construct_packet` comes this many words after the client's label.
const CLOSE_AFTER_LABEL: usize = 8;
/// The table starts with this many functions before the label: since 3.2, and until then.
const FUNCTIONS_BEFORE_LABEL: [u64; 2] = [4, 6];
/// In an `SSL_METHOD`, `ssl_write` comes this many words before the pointer to that table.
const WRITE_BEFORE_TABLE: usize = 15;

pub(super) fn hooks(library: &Library) -> Vec<(u64, Hook)> {
    if !library.mentions(CLIENT_LABEL) {
        return Vec::new();
    }
    let is_label = |pair: &[u64], label: &[u8]| {
        pair[1] == label.len() as u64 && library.bytes_at(pair[0]).starts_with(label)
    };
    let are_code = |words: &[u64]| words.iter().all(|&word| library.is_code(word));
    let (data, mut hooks, mut tables) = (library.data(), Vec::new(), Vec::new());
    for (start, words) in &data {
        // A window begins at the last function before the labels, where 1.1.0 has a number.
        for (at, window) in words.windows(CLOSE_AFTER_LABEL + 2).enumerate() {
            let (function, from_label) = window.split_at(1);
            if is_label(from_label, CLIENT_LABEL)
                && is_label(&from_label[2..], SERVER_LABEL)
                && are_code(function)
            {
                hooks.push((from_label[CLOSE_AFTER_LABEL], Hook::OpensslHandshake));
                let label = start + (at as u64 + 1) * WORD;
                tables.extend(FUNCTIONS_BEFORE_LABEL.map(|count| label.wrapping_sub(count * WORD)));
            }
        }
    }
    for window in data.iter().flat_map(|(_, words)| words.windows(WRITE_BEFORE_TABLE + 1)) {
        let (functions, table) = window.split_at(WRITE_BEFORE_TABLE);
        if tables.contains(&table[0]) && are_code(functions) {
            hooks.push((functions[0], Hook::OpensslWrite));
        }
    }
    hooks.sort_unstable_by_key(|&(address, _)| address);
    hooks.dedup();
    hooks
}

/// `WPACKET`, in which a message is built.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Packet {
    buffer: Address,
    _static_buffer: Address,
    position: u64,
    written: u64,
    _most: u64,
    open_part: Address,
}

/// `WPACKET_SUB`: a part of a packet whose length is yet to be filled in.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Part {
    parent: Address,
    _length_at: u64,
    length_size: u64,
    start: u64,
}

/// `BUF_MEM`.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Buffer {
    _length: u64,
    data: Address,
    capacity: u64,
}

/// A message that has been built, at the call of `close_construct_packet(ssl, packet, type)`.
#[derive(Clone, Copy)]
pub(super) struct Handshake {
    packet: Address,
    body: Address,
    data: Address,
    length: u64,
    capacity: u64,
    /// The bytes at the start that are no part of the flight. DTLS writes its header later.
    hidden: u64,
}

impl Handshake {
    /// None for a ChangeCipherSpec, which has no body, and if the structures are not as expected.
    pub(super) fn of(call: &mut Call) -> Option<Self> {
        let [_, address, ..] = arguments(call);
        let packet: Packet = call.read(address).ok()?;
        let body: Part = call.read(packet.open_part).ok()?;
        let Buffer { data, capacity, .. } = call.read(packet.buffer).ok()?;
        let length = packet.written;
        if body.parent == 0
            || packet.position != length
            || !(body.start..=capacity).contains(&length)
        {
            return None;
        }
        let hidden = match (body.start, body.length_size) {
            (DTLS_HEADER, 0) => DTLS_HEADER,
            (TLS_HEADER, 3) => {
                // The library is about to write the same, but the flight needs it now.
                call.write(data.checked_add(1)?, &three_bytes(length - TLS_HEADER)).ok()?;
                0
            }
            _ => return None,
        };
        Some(Self { packet: address, body: packet.open_part, data, length, capacity, hidden })
    }

    pub(super) fn flight(self) -> (Address, u64) {
        (self.data.wrapping_add(self.hidden), self.length - self.hidden)
    }

    pub(super) fn replace(self, call: &mut Call, bytes: &[u8]) -> Reply<()> {
        let bytes = &bytes[..bytes.len().min((self.capacity - self.hidden) as usize)];
        call.write(self.flight().0, bytes)?;
        let length = self.hidden + bytes.len() as u64;
        call.write(self.packet + std::mem::offset_of!(Packet, position) as u64, &[length; 2])?;
        // The header keeps the length that the flight has, right or wrong.
        call.write(self.body + std::mem::offset_of!(Part, length_size) as u64, &0u64)
    }
}
