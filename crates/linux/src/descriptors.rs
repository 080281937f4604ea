//! A process's table of descriptors.

use std::rc::Rc;

use linux_raw_sys::general::{O_CLOEXEC, RLIMIT_NOFILE};
use syscalls::Errno;

use crate::call::{Call, Reply};
use crate::files::{FileId, Object};

/// A descriptor's number, as the guest passed it.
pub(crate) type Fd = i32;

/// One entry of the table. It holds a reference to its file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    pub file: FileId,
    pub close_on_exec: bool,
}

/// Descriptors by number.
#[derive(Clone, Debug, Default)]
pub(crate) struct Descriptors {
    slots: Rc<Vec<Option<Descriptor>>>,
}

impl Descriptors {
    pub fn get(&self, fd: Fd) -> Option<Descriptor> {
        *self.slots.get(usize::try_from(fd).ok()?)?
    }

    /// Sets or clears a descriptor within the limit. The caller releases the one returned.
    pub fn replace(&mut self, fd: Fd, descriptor: Option<Descriptor>) -> Option<Descriptor> {
        let index = usize::try_from(fd).ok()?;
        let slots = Rc::make_mut(&mut self.slots);
        if index >= slots.len() {
            descriptor?;
            slots.resize(index + 1, None);
        }
        std::mem::replace(&mut slots[index], descriptor)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fd, Descriptor)> {
        (0..).zip(self.slots.iter()).filter_map(|(fd, slot)| Some((fd, (*slot)?)))
    }
}

impl Call<'_> {
    /// The file behind a descriptor, or EBADF.
    pub fn file(&self, fd: Fd) -> Reply<FileId> {
        Ok(self.process().descriptors.get(fd).ok_or(Errno::EBADF)?.file)
    }

    /// One more than the highest descriptor that the caller may have.
    pub fn descriptor_limit(&self) -> Fd {
        self.process().limit(RLIMIT_NOFILE).min(Fd::MAX as u64) as Fd
    }

    /// The lowest free descriptor from `lowest` up, or EMFILE.
    pub fn free_descriptor(&self, lowest: Fd) -> Reply<Fd> {
        let table = &self.process().descriptors;
        Ok((lowest..self.descriptor_limit())
            .find(|&fd| table.get(fd).is_none())
            .ok_or(Errno::EMFILE)?)
    }

    /// Gives the caller's reference to `file` to a new descriptor. On EMFILE it is released.
    pub fn install(&mut self, file: FileId, lowest: Fd, close_on_exec: bool) -> Reply<Fd> {
        let fd = self.free_descriptor(lowest).inspect_err(|_| self.kernel.release(file))?;
        self.process_mut().descriptors.replace(fd, Some(Descriptor { file, close_on_exec }));
        Ok(fd)
    }

    /// Opens `object` under a new descriptor. `flags` may include `O_CLOEXEC`.
    pub fn open(&mut self, object: Object, flags: u32) -> Reply<Fd> {
        let file = self.kernel.open(object, flags & !O_CLOEXEC);
        self.install(file, 0, flags & O_CLOEXEC != 0)
    }
}
