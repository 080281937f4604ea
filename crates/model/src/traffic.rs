//! Where a target's bytes went in one step, and what it dialled.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Connection, Endpoint};

/// What one step showed of the target's network.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// The step's reply, by connection. It is filled in if the run keeps its output, or the target
    /// has a backend.
    pub pieces: Vec<Piece>,
    /// The dials that were answered, each with the connection that it became.
    pub dialled: Vec<(Connection, Endpoint)>,
    /// Where the target dialled or sent datagrams, and nobody listened.
    pub refused: Vec<Endpoint>,
    /// The paths of the Unix sockets that it dialled in vain.
    pub refused_paths: Vec<Vec<u8>>,
    /// The datagrams that nobody got, if the run keeps its output.
    pub unheard: Vec<(Endpoint, Vec<u8>)>,
}

/// One datagram, or what went to one stream with nothing for another connection in between.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// Who got it.
    pub connection: Connection,
    /// Its place in [`Run::replies`](crate::Run::replies).
    pub bytes: Range<usize>,
}
