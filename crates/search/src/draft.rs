//! The steps of the next run, in buffers that are used again.

use statewalk_conversation::{Connection, Destination, Edit, FIRST_REVERSED, Step};

/// Where a step's bytes go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Connection(Connection),
    /// The peer's standard input.
    Input,
    /// In place of the next flight.
    Flight,
}

impl Route {
    pub fn of(step: &Step) -> Self {
        match *step {
            Step::Input(_) | Step::EndInput => Self::Input,
            Step::Forward(_) => Self::Flight,
            _ => Self::Connection(step.connection().unwrap_or(0)),
        }
    }

    /// Its connection, or the usual one.
    pub fn connection(self) -> Connection {
        if let Self::Connection(connection) = self { connection } else { 0 }
    }
}

/// Who is at the target's end of a route, and so which protocol is likely spoken on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Socket(Destination),
    /// Something that the target has dialled.
    Backend,
}

impl Service {
    pub const USUAL: Self = Self::Socket(Destination::USUAL);

    /// The service that `route` leads to, once the steps `before` have been played.
    pub fn of(route: Route, before: &[Step]) -> Self {
        let own = route.connection();
        if own >= FIRST_REVERSED {
            return Self::Backend;
        }
        let opened = before.iter().rev().find_map(|step| match *step {
            Step::Open { connection, to } if connection == own => Some(to),
            _ => None,
        });
        Self::Socket(opened.unwrap_or_default())
    }

    /// Where a client opens it. For a backend that is the usual socket, which leads to it.
    pub fn destination(self) -> Destination {
        if let Self::Socket(to) = self { to } else { Destination::USUAL }
    }
}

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
            let bytes = self.last_message().map(std::mem::take);
            self.spare.extend(bytes);
            self.steps.pop();
        }
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    pub fn send(&mut self, route: Route, message: &[u8]) {
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(message);
        self.steps.push(match route {
            Route::Connection(connection) => Step::Send { connection, bytes },
            Route::Input => Step::Input(bytes),
            Route::Flight => Step::Forward(Edit::Replace(bytes)),
        });
    }

    pub fn push(&mut self, step: &Step) {
        self.push_on(Route::of(step), step);
    }

    /// Adds `step`, with its message, if it has one, changed by `edit`.
    pub fn push_edited(&mut self, step: &Step, edit: impl FnOnce(&mut Vec<u8>)) {
        self.push(step);
        if let Some(message) = self.last_message() {
            edit(message);
        }
    }

    /// Adds `step`, moved to another route.
    pub fn push_on(&mut self, route: Route, step: &Step) {
        let connection = route.connection();
        match (step, step.message()) {
            (_, Some(bytes)) => self.send(route, bytes),
            (&Step::Open { to, .. }, _) => self.steps.push(Step::Open { connection, to }),
            (Step::Shutdown { .. }, _) => self.steps.push(Step::Shutdown { connection }),
            (Step::Close { .. }, _) => self.steps.push(Step::Close { connection }),
            (&Step::Stall { room, .. }, _) => self.steps.push(Step::Stall { connection, room }),
            (Step::Resume { .. }, _) => self.steps.push(Step::Resume { connection }),
            (other, _) => self.steps.push(other.clone()),
        }
    }

    pub fn extend(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| self.push(step));
    }

    pub fn insert(&mut self, index: usize, step: &Step) {
        self.steps.insert(index, step.clone());
    }

    pub fn messages(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        self.steps.iter_mut().filter_map(Step::message_mut)
    }

    /// Adds steps that pass on as many flights as they are.
    pub fn forward(&mut self, flights: usize) {
        self.steps.extend(std::iter::repeat_n(Step::FORWARD, flights));
    }

    /// The bytes of the last step, if it sends any.
    pub fn last_message(&mut self) -> Option<&mut Vec<u8>> {
        self.steps.last_mut()?.message_mut()
    }
}

/// The bytes of all messages in `steps`.
pub fn size_of_messages(steps: &[Step]) -> usize {
    steps.iter().filter_map(Step::message).map(<[u8]>::len).sum()
}
