//! Finds where GnuTLS sends, and edits its handshake messages.
//!
//! No exported function sends a handshake message. But the library hashes one by appending it to a
//! buffer, and then queues the `mbuffer_st` that lies just before its bytes. What is assumed of that
//! structure is from the source of 3.7.

use statewalk_machine::Library;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{DTLS_HEADER, Hook, TLS_HEADER, arguments, pass_copy, three_bytes};
use crate::call::{Address, Call, Reply};

const FUNCTIONS: [(&str, Hook); 2] = [
    ("gnutls_buffer_append_data", Hook::GnutlsHandshake),
    // `gnutls_record_send` calls this.
    ("gnutls_record_send2", Hook::GnutlsWrite),
];
/// How far before a message its [`Extent`] may be. In 3.7 that is 56 bytes.
const DISTANCES: std::ops::RangeInclusive<u64> = 32..=128;
/// Where a DTLS header has the lengths of the message and of the fragment.
const DTLS_LENGTHS: [usize; 2] = [1, 9];

pub(super) fn hooks(library: &Library) -> Vec<(u64, Hook)> {
    let defined = FUNCTIONS.into_iter().filter(|(name, _)| library.mentions(name.as_bytes()));
    defined.filter_map(|(name, hook)| Some((library.function(name)?, hook))).collect()
}

/// The fields of an `mbuffer_st` that say where its bytes are.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Extent {
    data: Address,
    size: u32,
    _padding: u32,
    capacity: u64,
    header: u32,
    _content_type: u32,
}

/// A message that is about to be sent, at the call of `gnutls_buffer_append_data(to, data, size)`.
#[derive(Clone, Copy)]
pub(super) struct Handshake {
    extent: Address,
    data: Address,
    length: u64,
    /// The bytes at the start that are no part of the flight. DTLS writes its header anew.
    hidden: u64,
}

impl Handshake {
    /// None for any of the other things that the library appends.
    pub(super) fn of(call: &Call) -> Option<Self> {
        let [_, data, length, _] = arguments(call);
        let mut places = DISTANCES.step_by(size_of::<u64>()).map_while(|distance| {
            let address = data.checked_sub(distance)?;
            Some((address, call.read::<Extent>(address).ok()?))
        });
        let (extent, found) = places.find(|(_, it)| (it.data, it.size.into()) == (data, length))?;
        let header = u64::from(found.header);
        let hidden = match header {
            TLS_HEADER => 0,
            DTLS_HEADER => header,
            _ => return None,
        };
        let [_, said @ ..]: [u8; 4] = call.read(data).ok()?;
        let is_message = said == three_bytes(length.checked_sub(header)?);
        is_message.then_some(Self { extent, data, length, hidden })
    }

    pub(super) fn flight(self) -> (Address, u64) {
        (self.data + self.hidden, self.length - self.hidden)
    }

    pub(super) fn replace(self, call: &mut Call, bytes: &[u8]) -> Reply<()> {
        let mut message = [call.machine.view(self.data, self.hidden as usize)?, bytes].concat();
        for at in DTLS_LENGTHS.into_iter().filter(|_| self.hidden > 0) {
            message[at..at + 3].copy_from_slice(&three_bytes(bytes.len() as u64));
        }
        let old: Extent = call.read(self.extent)?;
        let stack = call.thread().context.registers.stack_pointer();
        // The library frees only the structure, wherever that says that the bytes are.
        let data = pass_copy(call, &message, stack)?;
        let size = message.len() as u32;
        call.write(self.extent, &Extent { data, size, capacity: size.into(), ..old })
    }
}
