//! Memory that a child process can write and its parent can read after the child has died.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr;

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{MapFlags, ProtFlags};

/// A fixed number of bytes behind a descriptor that children inherit.
#[derive(Debug)]
pub struct SharedBuffer {
    descriptor: OwnedFd,
    start: *mut u8,
    length: usize,
}

impl SharedBuffer {
    /// A buffer of `length` zeros.
    pub fn create(length: usize) -> io::Result<Self> {
        let descriptor = rustix::fs::memfd_create("statewalk", MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&descriptor, length as u64)?;
        rustix::fs::fcntl_add_seals(&descriptor, SealFlags::SHRINK)?;
        Self::map(descriptor)
    }

    /// The buffer whose [`Self::descriptor`] a parent passed on.
    pub fn inherit(descriptor: RawFd) -> io::Result<Self> {
        // SAFETY: duplicating any number is harmless, and the duplicate is ours alone.
        let duplicate = unsafe {
            match libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) {
                -1 => return Err(io::Error::last_os_error()),
                duplicate => <OwnedFd as std::os::fd::FromRawFd>::from_raw_fd(duplicate),
            }
        };
        if !rustix::fs::fcntl_get_seals(&duplicate)?.contains(SealFlags::SHRINK) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Self::map(duplicate)
    }

    fn map(descriptor: OwnedFd) -> io::Result<Self> {
        let file = File::from(descriptor);
        let length = file.metadata()?.len() as usize;
        // SAFETY: a new mapping replaces nothing, and the seal keeps the file from shrinking.
        let start = unsafe {
            rustix::mm::mmap(
                ptr::null_mut(),
                length,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::SHARED,
                &file,
                0,
            )?
        };
        Ok(Self { descriptor: file.into(), start: start.cast(), length })
    }

    /// The number to give to [`Self::inherit`] in a child.
    pub fn descriptor(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }

    /// Copies `bytes` in at `offset`. What falls past the end is dropped.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let offset = offset.min(self.length);
        let count = bytes.len().min(self.length - offset);
        // SAFETY: the range is inside the mapping, to which no reference is ever made.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(offset), count) };
    }

    /// Copies out from `offset`. What falls past the end is left as it was.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        let offset = offset.min(self.length);
        let count = bytes.len().min(self.length - offset);
        // SAFETY: as in `write`.
        unsafe { ptr::copy_nonoverlapping(self.start.add(offset), bytes.as_mut_ptr(), count) };
    }
}

impl AsFd for SharedBuffer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours and is not used again.
        let _ = unsafe { rustix::mm::munmap(self.start.cast(), self.length) };
    }
}
