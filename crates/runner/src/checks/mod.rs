//! Experiments that decide whether a step has failed, where no crash or sanitizer says so.

pub(crate) mod patience;
mod stuck;
