//! Has a client come from another host or port, which access rules and reply addresses depend on.

use statewalk_conversation::{Connection, Step};

use super::{Material, Mutation, Mutator};
use crate::draft::{Draft, Route, Service};
use crate::tuning::{MAX_MESSAGE, MOST_CLIENTS};

/// The newcomer repeats at most so many of the session's messages.
const MOST_REPEATED: usize = 12;

impl Mutator {
    /// Plays the step's session again from elsewhere, in place of the first client or beside it.
    pub(super) fn change_source(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, own) = (&material.source[0], material.route());
        let mut connection = own.connection();
        let may_replace = material.prefix.is_empty() || self.mix.has(Mutation::Disconnect);
        let must_join = !may_replace || material.service() == Service::Backend;
        if must_join && !self.mix.has(Mutation::Clients) {
            return draft.push(step);
        } else if must_join || self.mix.has(Mutation::Clients) && self.random.coin() {
            draft.push(step);
            connection = ((usize::from(connection) + 1) % MOST_CLIENTS) as Connection;
        }
        let sources = &material.surroundings.sources;
        draft.push(&Step::From(sources[self.random.below(sources.len())]));
        draft.push(&Step::Open { connection, to: material.service().destination() });

        let is_own = |step: &Step| Route::of(step) == own;
        let opened =
            material.prefix.iter().rposition(|it| matches!(it, Step::Open { .. }) && is_own(it));
        let session = material.prefix[opened.unwrap_or(0)..].iter().filter(|it| is_own(it));
        let earlier = session.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
        for message in earlier.take(MOST_REPEATED).chain(step.message()) {
            draft.send(Route::Connection(connection), message);
        }
    }
}
