//! The calls that work on any kind of descriptor.

mod control;
mod transfer;

pub(crate) use control::*;
pub(crate) use transfer::*;
