//! Takes in what the other workers of a campaign have found, without ever waiting for it.

use std::io::{self, BufRead, ErrorKind, StdinLock};

use super::protocol::News;

pub struct Inbox {
    input: StdinLock<'static>,
    /// As much of the next line as has come.
    line: Vec<u8>,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        rustix::io::ioctl_fionbio(io::stdin(), true)?;
        Ok(Self { input: io::stdin().lock(), line: Vec::new() })
    }

    /// The next piece of news, if all of it is there.
    pub fn take(&mut self) -> io::Result<Option<News>> {
        match self.input.read_until(b'\n', &mut self.line) {
            Ok(_) if self.line.ends_with(b"\n") => {
                Ok(Some(serde_json::from_slice(&std::mem::take(&mut self.line))?))
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
            _ => Ok(None),
        }
    }
}
