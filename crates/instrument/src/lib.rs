//! The compiler wrapper and the C shim that it links into targets.

mod bad_alloc;
mod build;
mod cache;
mod compile;
mod compiler;
mod compiler_cache;
mod conflicts;
mod discover;
mod driver;
mod error;
mod flags;
mod go;
mod harness;
mod invocation;
mod link;
mod response;
mod rewrite;
mod rust;
mod sanitizer;
mod shim;
mod words;

pub use build::build;
pub use compile::wrapper_main;
pub use error::Error;
pub use sanitizer::Sanitizer;
pub use words::words_of;

/// The text of `statewalk.h`.
pub const HEADER: &str = include_str!("../include/statewalk.h");
