//! Runs x86-64 Linux programs inside this process and rewinds their memory.
//!
//! The [`Machine`] is used as a hypervisor is: [`Machine::run`] executes a [`Context`] until it
//! traps. An address space is a value, a [`Space`], and [`Machine::activate`] makes any of them
//! the live one by applying the difference. Nothing here knows what a system call means.
//!
//! A guest shares this process's address space. The interface is safe against every argument,
//! and against a guest's faults, but not against a guest that writes to the host's own memory.
#![allow(unsafe_code)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("statewalk runs on x86-64 Linux only");

mod allocator;
mod arch;
mod breakpoints;
mod fork;
mod functions;
mod hooks;
mod host_file;
mod loader;
mod machine;
mod memory;
pub mod native;
mod post_mortem;
mod shared_buffer;
mod tripwires;

pub use allocator::{Allocator, heap_bytes};
pub use arch::{
    CodeSection, Context, CoreFile, Draw, Dying, Fault, HUGE_BLOCK, RandomSites, Registers,
    Stretch, asan, dwarf, edge_offsets, stretches,
};
pub use breakpoints::{Breakpoints, ModuleChoice};
pub use fork::{Child, Forked};
pub use hooks::{HookChoice, Hooks, Library};
pub use host_file::HostFile;
pub use loader::{Arguments, Executable, Image, LoadError};
pub use machine::{HostError, Machine, Trap};
pub use memory::{
    Backing, BadAddress, Bank, Excerpt, MapError, Mapping, PAGE, Protection, Space, USER_END,
    WINDOW, saved_bytes,
};
pub use post_mortem::{Module, PostMortem};
pub use shared_buffer::SharedBuffer;
pub use tripwires::Tripwires;
