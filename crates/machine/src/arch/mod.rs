//! What knows the registers and the instructions of x86-64.

pub(crate) mod blocks;
mod calls;
mod context;
mod core_file;
pub(crate) mod cpu;
mod entropy;
mod flow;
mod registers;
mod shadow;
pub(crate) mod shortcut;
mod switch;
pub(crate) mod trace;
pub(crate) mod trampoline;

pub use calls::CodeSection;
pub(crate) use calls::plain_instruction_length;
pub use context::Context;
pub use core_file::{CoreFile, Dying};
pub use cpu::Fault;
pub use entropy::{Draw, RandomSites};
pub use flow::{Stretch, edge_offsets, stretches};
pub use registers::{Registers, dwarf};
pub use shadow::{HUGE_BLOCK, asan};
pub(crate) use switch::direct_entry;
