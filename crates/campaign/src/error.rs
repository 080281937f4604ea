//! What can be wrong with a campaign folder.

use std::io;
use std::path::{Path, PathBuf};

/// A campaign folder could not be read or written. Each message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder holds something else.
    #[error("{0} is not empty and is no campaign folder; name a new or empty folder with -o")]
    Occupied(PathBuf),
    /// There is no campaign to read.
    #[error("{0} is no campaign folder; name the folder that `statewalk run` wrote to")]
    Missing(PathBuf),
    /// The folder to write to is this baseline's, or lies in it.
    #[error("{0} is never written to; name a folder outside it with -o")]
    InBaseline(PathBuf),
    /// Another process holds the lock.
    #[error("another statewalk is running in {0}; stop it, or name another folder with -o")]
    Busy(PathBuf),
    /// The folder, or a file in it, is from a later release.
    #[error("{path} has format {version}, which this statewalk cannot read; upgrade statewalk")]
    Version {
        /// The folder or the file.
        path: PathBuf,
        /// Its format.
        version: u32,
    },
    /// A file does not hold what statewalk wrote to it.
    #[error("{path} is damaged ({reason}); repair it, or move it away")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The operating system refused.
    #[error("cannot {action} {path}: {cause}{}", advice(cause))]
    Io {
        /// A verb.
        action: &'static str,
        /// Its object.
        path: PathBuf,
        /// The refusal.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; what was saved before is whole, so make room and run the same command again"
        }
        _ => "",
    }
}
