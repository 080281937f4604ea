//! The guest's randomness: seeded, and so worthless as a secret.

use linux_raw_sys::general::{GRND_INSECURE, GRND_NONBLOCK, GRND_RANDOM};
use syscalls::Errno;

use crate::call::{Address, Call, Reply};

/// `getrandom` may return fewer bytes than were asked for.
const LONGEST_READ: usize = 1 << 20;

/// One process's stream, from the SplitMix64 generator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]);
        }
    }

    /// A stream for a child.
    pub fn split(&mut self) -> Self {
        Self(self.next())
    }
}

pub(crate) fn getrandom(call: &mut Call, buffer: Address, length: usize, flags: u32) -> Reply {
    const EXCLUSIVE: u32 = GRND_RANDOM | GRND_INSECURE;
    if flags & !(GRND_NONBLOCK | EXCLUSIVE) != 0 || flags & EXCLUSIVE == EXCLUSIVE {
        return Err(Errno::EINVAL.into());
    }
    let mut bytes = vec![0; length.min(LONGEST_READ)];
    call.process_mut().random.fill(&mut bytes);
    call.outside.charge_copy(bytes.len());
    call.write(buffer, &bytes[..])?;
    Ok(bytes.len() as u64)
}
