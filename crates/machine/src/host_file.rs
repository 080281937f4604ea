//! A regular file of the host, open for reading only.

use std::cell::OnceCell;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use rustix::fs::{MemfdFlags, StatVfsMountFlags};

use crate::{RandomSites, SharedBuffer};

/// A file that a guest can read and map.
#[derive(Debug)]
pub struct HostFile {
    file: File,
    path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
    random_sites: OnceCell<RandomSites>,
    /// Whether `path` leads to it, and so stands for these contents alone.
    pub(crate) is_at_path: bool,
    /// What the host maps in its place.
    copy: Option<Rc<SharedBuffer>>,
}

impl HostFile {
    /// Opens `path`, which must be a regular file.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Without these flags, a FIFO or a terminal put in the file's place would have an effect.
        let file = OpenOptions::new()
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::from_raw_os_error(libc::EACCES));
        }
        Ok(Self {
            file,
            path: path.to_owned(),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            random_sites: OnceCell::new(),
            is_at_path: true,
            copy: None,
        })
    }

    /// A file that holds `bytes` and is in no folder, though it goes by `path`.
    pub fn in_memory(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let file = File::from(rustix::fs::memfd_create("program", MemfdFlags::CLOEXEC)?);
        file.write_all_at(bytes, 0)?;
        let size = bytes.len() as u64;
        Ok(Self {
            file,
            path: path.to_owned(),
            size,
            modified: None,
            random_sites: OnceCell::new(),
            is_at_path: false,
            copy: None,
        })
    }

    /// The same file, which reads as before but is mapped from `copy`.
    pub(crate) fn mapped_from(&self, copy: Rc<SharedBuffer>) -> io::Result<Self> {
        Ok(Self {
            file: self.file.try_clone()?,
            path: self.path.clone(),
            size: self.size,
            modified: self.modified,
            random_sites: OnceCell::new(),
            is_at_path: self.is_at_path,
            copy: Some(copy),
        })
    }

    /// Whether its mappings follow a copy that changes.
    pub(crate) fn has_breakpoints(&self) -> bool {
        self.copy.is_some()
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path that leads to this very file while it is open, even if its name has been removed or
    /// given to a new build.
    pub fn lasting_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// Whether it has been written to since it was opened, as by `cp` onto its name.
    pub fn is_overwritten(&self) -> bool {
        let now = self.file.metadata().and_then(|metadata| metadata.modified());
        self.modified.is_some_and(|then| now.is_ok_and(|now| now != then))
    }

    /// Its length when it was opened.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Where its code takes random numbers from the processor.
    pub fn random_sites(&self) -> &RandomSites {
        self.random_sites.get_or_init(|| RandomSites::find(self))
    }

    /// Reads as much as there is from `offset`, and says how much. An error ends the file.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let wanted = buffer.len().min(self.size.saturating_sub(offset) as usize);
        let mut done = 0;
        while done < wanted {
            match self.file.read_at(&mut buffer[done..wanted], offset + done as u64) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
                Ok(count) => done += count,
            }
        }
        done
    }

    /// Whether its file system lets it be mapped as code.
    pub(crate) fn may_execute(&self) -> bool {
        rustix::fs::fstatvfs(&self.file)
            .is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.copy.as_ref().map_or(self.file.as_fd(), |copy| copy.as_fd())
    }
}
