//! Tells which connection got each part of a step's reply, and what the target dialled.

use std::rc::Rc;

use statewalk_model::{Connection, FIRST_REVERSED, Piece, StepRecord};

use crate::session::Session;

/// Past so many pieces in a step, datagrams for one connection are joined as a stream's writes are.
const MOST_APART: usize = 64;

/// What the target sent during start-up. It is part of the first step's reply.
pub(crate) struct Greeting {
    bytes: Vec<u8>,
    pieces: Vec<Piece>,
}

impl Session {
    pub fn keep_greeting(&mut self) {
        let mut pieces = Vec::new();
        self.add_pieces(&mut pieces, 0);
        let bytes = self.outside.replies.clone();
        self.world.greeting = Some(Rc::new(Greeting { bytes, pieces }));
    }

    /// Starts a step's reply with the greeting, if no step has had that yet.
    pub fn repeat_greeting(&mut self, record: &mut StepRecord) {
        let Some(greeting) = self.world.greeting.take() else { return };
        let start = self.outside.replies.len();
        self.outside.replies.extend_from_slice(&greeting.bytes);
        if self.wants_pieces() {
            let moved = |Piece { connection, bytes }: &Piece| Piece {
                connection: *connection,
                bytes: start + bytes.start..start + bytes.end,
            };
            record.traffic.pieces.extend(greeting.pieces.iter().map(moved));
        }
    }

    /// Most runs have one connection and no transcript, and are spared the work.
    fn wants_pieces(&self) -> bool {
        self.options.output
            || !self.checker.chosen.rules.is_empty()
            || self.world.connections.len() > FIRST_REVERSED.into()
    }

    /// Ends a step whose reply begins at `start`.
    pub fn record_traffic(&mut self, record: &mut StepRecord, start: usize) {
        let traffic = &mut record.traffic;
        if self.wants_pieces() || !self.new_dials.is_empty() {
            self.add_pieces(&mut traffic.pieces, start);
        }
        traffic.dialled = std::mem::take(&mut self.new_dials);
        traffic.refused = self.world.kernel.take_refusals();
        traffic.refused_paths = self.world.kernel.take_refused_paths();
        traffic.unheard = std::mem::take(&mut self.outside.unheard);
    }

    fn add_pieces(&self, pieces: &mut Vec<Piece>, mut start: usize) {
        let open = (0..=Connection::MAX).zip(&self.world.connections);
        let open: Vec<_> = open.filter_map(|(number, it)| Some((number, it.client()?))).collect();
        for &(serial, end) in &self.outside.reply_ends {
            let bytes = std::mem::replace(&mut start, end)..end;
            // The mark at the start of a step has no client.
            let Some(&(connection, client)) = open.iter().find(|(_, it)| it.serial() == serial)
            else {
                continue;
            };
            let is_apart = client.keeps_boundaries() && pieces.len() < MOST_APART;
            match pieces.last_mut().filter(|it| it.connection == connection && !is_apart) {
                Some(last) if last.bytes.end == bytes.start => last.bytes.end = end,
                _ => pieces.push(Piece { connection, bytes }),
            }
        }
    }
}
