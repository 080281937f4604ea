//! Reads programs and their debug information: symbols, stacks, and the cause that names a failure.

mod blame;
mod build;
mod cause;
mod debug_file;
mod debug_info;
mod edge_map;
mod fingerprint;
mod focus;
mod frame;
mod image;
mod inventory;
mod keys;
mod kind;
mod sanitizer_log;
mod source;
mod symbols;
mod triage;
mod unwind;
mod violation;

pub use build::{Build, Compiled};
pub use cause::{Cause, Place};
pub use debug_file::load_debug_info;
pub use edge_map::{EdgeMap, Focused};
pub use fingerprint::{build_of, fingerprint, hexadecimal};
pub use focus::{Focus, FocusedFile};
pub use inventory::{Inventory, Language};
pub use source::outline;
pub use symbols::is_toolchain_source;
pub use triage::{Evidence, Triage};
