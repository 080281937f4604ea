//! The compiler wrapper and the C shim that it links into targets.

pub mod abi;
mod build;
mod cache;
mod clang;
mod compile;
mod discover;
mod error;
mod flags;
mod harness;
mod invocation;
mod response;
mod rewrite;
mod sanitizer;
mod shim;
pub mod states;

pub use build::build;
pub use clang::Language;
pub use compile::{compile, compile_with, wrapper_main};
pub use error::Error;
pub use sanitizer::Sanitizer;
