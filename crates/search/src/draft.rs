//! The steps of the next run, in buffers that are used again.

use statewalk_conversation::{Connection, Step};

#[derive(Default)]
pub struct Draft {
    steps: Vec<Step>,
    spare: Vec<Vec<u8>>,
}

impl Draft {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn truncate(&mut self, len: usize) {
        while self.steps.len() > len {
            if let Some(Step::Send { bytes, .. }) = self.steps.pop() {
                self.spare.push(bytes);
            }
        }
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    pub fn send(&mut self, connection: Connection, message: &[u8]) {
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(message);
        self.steps.push(Step::Send { connection, bytes });
    }

    pub fn push(&mut self, step: &Step) {
        match step {
            Step::Send { connection, bytes } => self.send(*connection, bytes),
            other => self.steps.push(other.clone()),
        }
    }

    /// Adds `step`, moved to another connection.
    pub fn push_on(&mut self, connection: Connection, step: &Step) {
        match step {
            Step::Send { bytes, .. } => self.send(connection, bytes),
            Step::Open { .. } => self.steps.push(Step::Open { connection }),
            Step::Close { .. } => self.steps.push(Step::Close { connection }),
            other => self.push(other),
        }
    }

    pub fn extend(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| self.push(step));
    }

    /// The bytes of the last step, if it sends any.
    pub fn last_message(&mut self) -> Option<&mut Vec<u8>> {
        match self.steps.last_mut() {
            Some(Step::Send { bytes, .. }) => Some(bytes),
            _ => None,
        }
    }
}

/// The connection that `step` acts on, or the usual one.
pub fn connection_of(step: &Step) -> Connection {
    match step {
        Step::Send { connection, .. } | Step::Open { connection } | Step::Close { connection } => {
            *connection
        }
        _ => 0,
    }
}
