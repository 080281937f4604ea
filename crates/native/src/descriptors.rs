//! The limit on descriptors, which decides whether a target gets number 1,024 or `EMFILE`.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The soft limit with which a target starts under statewalk, as in most shells and services.
const USUAL_LIMIT: u64 = 1024;

/// Calls `start` with the usual limit, which the target inherits. The player then has as many as
/// the host allows, for the connections that it keeps open.
pub fn with_usual_limit<T>(start: impl FnOnce() -> T) -> T {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let usual = maximum.map_or(USUAL_LIMIT, |most| most.min(USUAL_LIMIT));
    // Any soft limit up to the hard one is allowed.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(usual), maximum });
    let started = start();
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    started
}
