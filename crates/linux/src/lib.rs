//! The emulated kernel, as plain data.
//!
//! A [`Kernel`] is a value: cloning it is a snapshot, and costs a few reference counts. Guest
//! memory and the processor belong to the machine, and whatever must outlive a rewind to the
//! [`Outside`].
#![forbid(unsafe_code)]

mod activity;
mod blockage;
mod buffers;
mod call;
mod cores;
mod crash;
mod departure;
mod descriptors;
mod dispatch;
mod events;
mod failing;
mod files;
mod fs;
mod heap;
mod holdings;
mod io;
mod ipc;
mod journal;
mod kernel;
mod lock_probe;
mod memory;
mod net;
mod outside;
mod process;
mod random;
mod sanitizer;
mod schedule;
mod shim;
mod signal;
mod spinning;
mod stacks;
mod system;
mod table;
mod terminal;
mod ticks;
mod time;
mod tls;
mod turns;
mod wait;

pub use activity::Activity;
pub use blockage::Blockage;
pub use cores::Cores;
pub use crash::Crash;
pub use departure::Departure;
pub use fs::FileWatch;
pub use heap::{Block, HeapMark};
pub use holdings::Holding;
pub use journal::{Journal, Noted, Topic};
pub use kernel::Kernel;
pub use lock_probe::LockProbe;
pub use memory::LARGEST_PROMISE;
pub use net::{Client, ClientStatus};
pub use outside::{Outside, REPORT_PATH};
pub use process::{Launch, LaunchError};
pub use sanitizer::SanitizerOptions;
pub use schedule::{Budget, CALL_FUEL, Pause};
pub use shim::{Coverage, Facts, Held, Objects, States, control};
pub use signal::{Death, Living};
pub use time::Instant;
pub use tls::tls_hooks;
