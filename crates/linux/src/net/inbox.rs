//! What a socket has been sent and has not yet read.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::control::{Identity, Marks};
use super::name::Name;
use crate::files::FileId;
use crate::time::Instant;

/// What Linux charges for a packet beside its bytes, roughly. It bounds a flood of empty ones.
pub(super) const OVERHEAD: usize = 768;

/// A datagram, or a stretch of a stream.
#[derive(Clone, Debug, Default)]
pub(super) struct Packet {
    pub bytes: Vec<u8>,
    pub from: Option<Name>,
    /// Where a UDP datagram was sent to.
    pub to: Option<SocketAddr>,
    /// The index of the interface that a datagram to a group came in by.
    pub interface: Option<u32>,
    pub marks: Marks,
    pub sent: Instant,
    /// Who sent it, on a Unix socket.
    pub sender: Identity,
    /// The files passed with it. It holds a reference to each.
    pub rights: Vec<FileId>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Inbox {
    packets: VecDeque<Packet>,
    /// How much of the first packet has been read.
    offset: usize,
    unread: usize,
}

impl Inbox {
    pub fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    /// Whether no packet has been read in part.
    pub fn is_at_start(&self) -> bool {
        self.offset == 0
    }

    pub fn unread(&self) -> usize {
        self.unread
    }

    /// What counts against the socket's capacity.
    pub fn weight(&self) -> usize {
        self.unread + self.packets.len() * OVERHEAD
    }

    pub fn first(&self) -> Option<&Packet> {
        self.packets.front()
    }

    pub fn next_length(&self) -> usize {
        self.iter().next().map_or(0, |(_, bytes)| bytes.len())
    }

    /// The packets, each with its unread bytes.
    pub fn iter(&self) -> impl Iterator<Item = (&Packet, &[u8])> {
        let mut offset = self.offset;
        self.packets
            .iter()
            .map(move |packet| (packet, &packet.bytes[std::mem::take(&mut offset)..]))
    }

    pub fn push(&mut self, packet: Packet, is_stream: bool) {
        self.unread += packet.bytes.len();
        // A packet that is being read does not grow, or it might never be freed.
        let may_join =
            is_stream && packet.rights.is_empty() && (self.offset == 0 || self.packets.len() > 1);
        match self.packets.back_mut() {
            Some(last) if may_join && last.rights.is_empty() && last.sender == packet.sender => {
                last.bytes.extend_from_slice(&packet.bytes);
            }
            _ => self.packets.push_back(packet),
        }
    }

    pub fn pop(&mut self) -> Option<Packet> {
        let packet = self.packets.pop_front()?;
        self.unread -= packet.bytes.len() - std::mem::take(&mut self.offset);
        Some(packet)
    }

    /// Drops `count` bytes of a stream, whose reader has taken over the files that came with them.
    pub fn consume(&mut self, mut count: usize) {
        while count > 0
            && let Some(first) = self.packets.front_mut()
        {
            first.rights.clear();
            let taken = count.min(first.bytes.len() - self.offset);
            count -= taken;
            self.offset += taken;
            self.unread -= taken;
            if self.offset == first.bytes.len() {
                self.pop();
            }
        }
    }
}
