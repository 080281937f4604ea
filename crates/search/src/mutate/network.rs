//! Brings the target's other sockets, and its backends, into a conversation.

use statewalk_conversation::{Connection, Destination, Step};

use super::circumstances::is_open;
use super::{Material, Mutator};
use crate::draft::{Draft, Route, Service};
use crate::tuning::{DONOR_MUTATION_CHANCE, MOST_CLIENTS};

/// So many connections are kept for other sockets. With more sockets than that, some share one.
const SOCKET_CONNECTIONS: usize = 16;

// Chances, in percent.

/// The other party speaks before the step. Mostly it reacts to the step instead.
const FIRST_CHANCE: usize = 25;
/// The step's own connection goes on afterwards, to see what has changed.
const GO_ON_CHANCE: usize = 30;
/// A backend answers late, so that the target's timeouts and retries fire.
const DELAY_CHANCE: usize = 8;
/// A backend hangs up in place of an answer, or after one.
const DROP_CHANCE: usize = 15;
/// The backend that answers is one of the newest two: the last to be dialled, or the next.
const NEWEST_CHANCE: usize = 80;

/// The connection for the socket with this index among the target's other ones.
pub fn connection_for(index: usize) -> Connection {
    (MOST_CLIENTS + index % SOCKET_CONNECTIONS) as Connection
}

impl Mutator {
    pub(super) fn use_other_socket(&mut self, draft: &mut Draft, material: Material<'_>) {
        let sockets = &material.surroundings.sockets;
        let index = self.random.below(sockets.len());
        let (connection, to) = match sockets[index] {
            own if Service::Socket(own) == material.service() => (1, Destination::USUAL),
            other => (connection_for(index), other),
        };
        let (route, service) = (Route::Connection(connection), Service::Socket(to));
        self.around_step(draft, material, |mutator, draft| {
            let donor = material.donors.draw_for(route, service, &mut mutator.random);
            if is_open(connection, material.prefix.iter())
                && Service::of(route, material.prefix) == service
            {
                draft.send(route, donor.message());
                mutator.mutate_last(draft, material, DONOR_MUTATION_CHANCE);
            } else {
                mutator.open_like(draft, connection, to, donor, material);
            }
        });
    }

    pub(super) fn act_as_backend(&mut self, draft: &mut Draft, material: Material<'_>) {
        let all = &material.surroundings.backends;
        let among = if self.random.chance(NEWEST_CHANCE) { all.len().min(2) } else { all.len() };
        let connection = all[all.len() - 1 - self.random.below(among)];
        let route = Route::Connection(connection);
        self.around_step(draft, material, |mutator, draft| {
            mutator.perhaps_wait(draft, DELAY_CHANCE);
            let drops = mutator.hangs_up(DROP_CHANCE);
            if !drops || mutator.random.coin() {
                let donor = material.donors.draw_for(route, Service::Backend, &mut mutator.random);
                draft.send(route, donor.message());
                mutator.mutate_last(draft, material, DONOR_MUTATION_CHANCE);
            }
            if drops {
                draft.push(&Step::Close { connection });
            }
        });
    }

    /// Drafts the batch's step, with what `other` drafts before or after it.
    fn around_step(
        &mut self,
        draft: &mut Draft,
        material: Material<'_>,
        other: impl FnOnce(&mut Self, &mut Draft),
    ) {
        if self.random.chance(FIRST_CHANCE) {
            other(self, draft);
            return draft.push(&material.source[0]);
        }
        draft.push(&material.source[0]);
        other(self, draft);
        if self.random.chance(GO_ON_CHANCE) {
            self.borrow(draft, material.route(), material, 0);
        }
    }
}
