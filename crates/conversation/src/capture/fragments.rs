//! Joins IP fragments.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;

/// The most packets that wait for a part. The oldest makes room.
const MOST_WAITING: usize = 64;
const LARGEST_PACKET: usize = 65_535;

#[derive(Clone, Copy)]
pub struct Fragment {
    pub id: u32,
    pub offset: usize,
    pub is_last: bool,
}

#[derive(Default)]
pub struct Fragments {
    waiting: VecDeque<PartialPacket>,
    given_up: usize,
}

struct PartialPacket {
    key: ((IpAddr, IpAddr), u32),
    parts: BTreeMap<usize, Vec<u8>>,
    held: usize,
    size: Option<usize>,
}

impl Fragments {
    /// Returns the whole payload once every part has come. A truncated part has no `bytes`.
    pub fn add(
        &mut self,
        hosts: (IpAddr, IpAddr),
        fragment: Fragment,
        bytes: Option<&[u8]>,
    ) -> Option<Vec<u8>> {
        let key = (hosts, fragment.id);
        let index = self.waiting.iter().position(|packet| packet.key == key).unwrap_or_else(|| {
            if self.waiting.len() == MOST_WAITING {
                self.waiting.pop_front();
                self.given_up += 1;
            }
            self.waiting.push_back(PartialPacket {
                key,
                parts: BTreeMap::new(),
                held: 0,
                size: None,
            });
            self.waiting.len() - 1
        });
        let (packet, bytes) = (&mut self.waiting[index], bytes?);
        if packet.held + bytes.len() > 2 * LARGEST_PACKET
            || packet.parts.contains_key(&fragment.offset)
        {
            return None;
        }
        packet.parts.insert(fragment.offset, bytes.into());
        packet.held += bytes.len();
        if fragment.is_last {
            packet.size = Some(fragment.offset + bytes.len());
        }
        let size = packet.size.filter(|&size| size <= packet.held)?;
        let mut whole = Vec::new();
        for (offset, part) in &packet.parts {
            let known = whole.len().checked_sub(*offset)?;
            whole.extend_from_slice(part.get(known..).unwrap_or_default());
        }
        whole.truncate(size);
        self.waiting.remove(index);
        Some(whole)
    }

    /// How many packets never became whole.
    pub fn lost(&self) -> usize {
        self.given_up + self.waiting.len()
    }
}
