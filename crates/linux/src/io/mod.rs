//! The calls that work on any kind of descriptor.

mod control;
mod splice;
mod transfer;

pub(crate) use control::*;
pub(crate) use splice::{splice, tee};
pub(crate) use transfer::*;
