//! The guest memory that a read fills or a write drains.

use std::cell::RefCell;

use linux_raw_sys::general::UIO_MAXIOV;
use smallvec::{SmallVec, smallvec};
use statewalk_machine::Machine;
use syscalls::Errno;

use crate::call::{Address, Call, Reply};

/// Linux moves at most this many bytes in one call.
pub(crate) const LONGEST_TRANSFER: usize = 0x7fff_f000;

/// One buffer, or the several of an `iovec` array, seen as one run of bytes.
#[derive(Clone, Debug)]
pub(crate) struct Buffers {
    parts: SmallVec<[(Address, usize); 8]>,
    /// Where the bytes go instead, in a read that the kernel makes for itself.
    kept: Option<RefCell<Vec<u8>>>,
}

impl Buffers {
    pub fn single(address: Address, length: usize) -> Self {
        Self { parts: smallvec![(address, length.min(LONGEST_TRANSFER))], kept: None }
    }

    /// Gives `read` room for `length` bytes that is not the guest's, and returns what it put there.
    pub fn collect(length: usize, read: impl FnOnce(&Self) -> Reply) -> Reply<Vec<u8>> {
        let buffers = Self { kept: Some(RefCell::default()), ..Self::single(0, length) };
        read(&buffers)?;
        Ok(buffers.kept.unwrap_or_default().into_inner())
    }

    /// Reads an array of `count` `iovec`s.
    pub fn vector(call: &Call, array: Address, count: usize) -> Reply<Self> {
        if count > UIO_MAXIOV as usize {
            return Err(Errno::EINVAL.into());
        }
        let mut parts = SmallVec::new();
        let mut room = LONGEST_TRANSFER;
        for index in 0..count as u64 {
            let [address, length]: [u64; 2] = call.read(array.wrapping_add(index * 16))?;
            if (length as i64) < 0 {
                return Err(Errno::EINVAL.into());
            }
            let length = (length as usize).min(room);
            room -= length;
            parts.push((address, length));
        }
        Ok(Self { parts, kept: None })
    }

    pub fn len(&self) -> usize {
        self.parts.iter().map(|&(_, length)| length).sum()
    }

    /// The pieces that make up at most `limit` bytes, starting `skip` bytes in.
    fn pieces(&self, mut skip: usize, mut limit: usize) -> impl Iterator<Item = (Address, usize)> {
        self.parts.iter().filter_map(move |&(address, length)| {
            let skipped = skip.min(length);
            let taken = (length - skipped).min(limit);
            skip -= skipped;
            limit -= taken;
            (taken > 0).then_some((address.wrapping_add(skipped as u64), taken))
        })
    }

    /// Copies as much of `bytes` as fits, starting `skip` bytes in, and says how much that was.
    pub fn fill(&self, machine: &mut Machine, skip: usize, bytes: &[u8]) -> Reply<usize> {
        let mut done = 0;
        for (address, length) in self.pieces(skip, bytes.len()) {
            match &self.kept {
                None => machine.write(address, &bytes[done..done + length])?,
                Some(kept) => kept.borrow_mut().extend_from_slice(&bytes[done..done + length]),
            }
            done += length;
        }
        Ok(done)
    }
}

/// The bytes of a write: the guest's, or those that `sendfile` took from a file.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    Guest(&'a Buffers),
    Kernel(&'a [u8]),
}

impl Source<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Guest(buffers) => buffers.len(),
            Self::Kernel(bytes) => bytes.len(),
        }
    }

    /// Appends at most `limit` bytes to `out`, starting `skip` bytes in, and says how many. On
    /// EFAULT nothing is appended.
    pub fn drain(
        &self,
        machine: &Machine,
        skip: usize,
        limit: usize,
        out: &mut Vec<u8>,
    ) -> Reply<usize> {
        let before = out.len();
        match self {
            Self::Guest(buffers) => {
                for (address, length) in buffers.pieces(skip, limit) {
                    let bytes =
                        machine.view(address, length).inspect_err(|_| out.truncate(before))?;
                    out.extend_from_slice(bytes);
                }
            }
            Self::Kernel(bytes) => {
                let rest = bytes.get(skip..).unwrap_or_default();
                out.extend_from_slice(&rest[..rest.len().min(limit)]);
            }
        }
        Ok(out.len() - before)
    }
}
