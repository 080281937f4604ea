//! What is kept of a thread that has failed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Backing, Mapping, Protection, dwarf};

/// One mapping of an executable or a shared library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    /// The file on the host.
    pub path: PathBuf,
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// The offset in the file of `start`.
    pub offset: u64,
}

/// Enough of a failed thread to unwind its stack outside the guest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PostMortem {
    /// For a fault, these are the registers of the faulting instruction, not of a handler.
    pub registers: dwarf::Registers,
    /// The memory from the stack pointer upwards.
    pub stack: Vec<u8>,
    /// The executable mappings.
    pub modules: Vec<Module>,
    /// Where a sanitizer has recorded the stack, an address within each call, innermost first.
    /// The registers and the stack are not used then.
    pub calls: Vec<u64>,
}

impl Module {
    /// The files that are mapped as code.
    pub fn all_of(mappings: &[Mapping]) -> Vec<Self> {
        let code =
            mappings.iter().filter(|mapping| mapping.protection.contains(Protection::EXECUTE));
        code.filter_map(|mapping| match &mapping.backing {
            Backing::File { file, offset } => Some(Self {
                path: file.path().to_owned(),
                start: mapping.start,
                end: mapping.end,
                offset: *offset,
            }),
            Backing::Zero => None,
        })
        .collect()
    }
}
