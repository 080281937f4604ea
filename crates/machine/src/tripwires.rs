//! Stops a guest at chosen instructions.
//!
//! A tripwire is an `int3` in the host's private copy of a page of code. Like a shortcut, it is no
//! part of any address space. A guest that meets one while they are off runs on unaware.

use std::path::{Path, PathBuf};

use crate::{Backing, Context, Fault, Machine, Mapping, Protection};

const INT3: u8 = 0xcc;

struct Tripwire {
    /// The file that has the instruction, and its offset there.
    path: PathBuf,
    offset: u64,
    /// The number that its trap reports. None after removal, though the `int3` may remain.
    label: Option<u32>,
    /// Where it was last armed.
    address: u64,
    /// The byte that it replaces, once it has been written.
    original: Option<u8>,
}

impl Tripwire {
    /// The tripwire's address, if `mapping` is executable and contains it.
    fn address_in(&self, mapping: &Mapping) -> Option<u64> {
        let Backing::File { file, offset } = &mapping.backing else { return None };
        let address = mapping.start.checked_add(self.offset.checked_sub(*offset)?)?;
        let is_there = mapping.protection.contains(Protection::EXECUTE)
            && address < mapping.end
            && file.path().as_os_str() == self.path.as_os_str();
        is_there.then_some(address)
    }
}

/// The instructions at which guests are to stop.
#[derive(Default)]
pub struct Tripwires {
    /// Whether they stop a guest. [`Machine::arm_tripwires`] must have put them in place.
    pub are_on: bool,
    all: Vec<Tripwire>,
}

impl Tripwires {
    /// Adds a tripwire at the instruction that starts at `offset` in the file at `path`.
    pub fn add(&mut self, path: &Path, offset: u64, label: u32) {
        let label = Some(label);
        match self.all.iter_mut().find(|known| known.offset == offset && known.path == path) {
            Some(known) => known.label = label,
            None => self.all.push(Tripwire {
                path: path.into(),
                offset,
                label,
                address: 0,
                original: None,
            }),
        }
    }

    /// Removes the tripwires that have `label`.
    pub fn remove(&mut self, label: u32) {
        for tripwire in &mut self.all {
            tripwire.label.take_if(|own| *own == label);
        }
        self.all.retain(|tripwire| tripwire.label.is_some() || tripwire.original.is_some());
    }
}

impl Machine {
    /// Turns tripwires on, in the code that the live address space has mapped.
    pub fn arm_tripwires(&mut self) {
        let mut all = std::mem::take(&mut self.tripwires.all);
        for tripwire in all.iter_mut().filter(|tripwire| tripwire.label.is_some()) {
            let last = self.overlapping(&(tripwire.address..tripwire.address + 1));
            let mut mappings = last.iter().chain(self.mappings());
            let Some(address) = mappings.find_map(|mapping| tripwire.address_in(mapping)) else {
                continue;
            };
            tripwire.address = address;
            if let Ok(&[byte]) = self.view(address, 1)
                && byte != INT3
                && self.patch_code(address, INT3)
            {
                tripwire.original = Some(byte);
            }
        }
        self.tripwires = Tripwires { are_on: true, all };
    }

    fn tripwire_at(&self, address: u64) -> Option<usize> {
        let mapping = self.overlapping(&(address..address.checked_add(1)?)).first()?;
        self.tripwires.all.iter().position(|tripwire| tripwire.address_in(mapping) == Some(address))
    }

    /// The label of the tripwire at the thread's next instruction, if that is to stop it.
    pub(crate) fn tripped(&self, context: &Context) -> Option<u32> {
        let index = self
            .tripwires
            .are_on
            .then(|| self.tripwire_at(context.registers.instruction_pointer()))??;
        self.tripwires.all[index].label
    }

    /// If `fault` comes from a tripwire, makes the instruction that it replaced the thread's next.
    /// That instruction is put back, unless the thread is to stop there.
    pub(crate) fn handle_tripwire(&mut self, context: &mut Context, fault: Fault) -> Option<()> {
        if (fault.signal, fault.code) != (libc::SIGTRAP as u32, libc::SI_KERNEL) {
            return None;
        }
        let address = context.registers.breakpoint()?;
        let original = self.tripwires.all[self.tripwire_at(address)?].original?;
        context.registers.jump(address);
        (self.tripped(context).is_some() || self.patch_code(address, original)).then_some(())
    }
}
