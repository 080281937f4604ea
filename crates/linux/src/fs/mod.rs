//! Files: the host's, under an in-memory layer that takes every write.
//!
//! A [`node::Node`] is a file as it first appeared: on the host, in the synthesized `/dev`,
//! `/proc` and `/sys`, or empty when the target made it. Whatever has changed since is in the
//! [`FileSystem`], which is part of the kernel value and so is rewound with it. Only `host`
//! makes real system calls, and they only read.

mod attributes;
mod contents;
mod context;
mod devices;
mod file_watch;
mod folders;
mod host;
mod layer;
mod locks;
mod names;
mod node;
mod open;
mod permissions;
mod placement;
mod process_files;
mod resolve;
mod sanitizer_files;
mod served;
pub(crate) mod sharing;
mod status;
mod synthetic;
mod transfer;
mod variant;
mod watches;

pub(crate) use attributes::*;
pub(crate) use context::*;
pub use file_watch::FileWatch;
pub(crate) use folders::getdents64;
pub(crate) use host::HostFiles;
pub(crate) use layer::FileSystem;
pub(crate) use locks::*;
pub(crate) use names::*;
pub(crate) use open::*;
pub(crate) use placement::place;
pub(crate) use served::Lookups;
pub(crate) use status::*;
pub(crate) use transfer::*;
pub(crate) use variant::vary;
pub(crate) use watches::*;
