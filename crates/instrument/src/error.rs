//! Why a build could not be instrumented.

use std::io;
use std::path::{Path, PathBuf};

/// Why the compiler or the build command could not be run. Each message names the next step.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("unknown sanitizer {0:?}: use address, undefined, memory or none")]
    UnknownSanitizer(String),
    #[error("the sanitizers {0} and {1} exclude each other: choose one")]
    ConflictingSanitizers(crate::Sanitizer, crate::Sanitizer),
    #[error(
        "clang is not on PATH: install it (on Debian and Ubuntu, `apt install clang \
         libclang-rt-dev`) or set STATEWALK_CLANG to its path"
    )]
    NoClang,
    #[error("STATEWALK_CLANG is {0:?}, which is not a clang that can be run: correct or unset it")]
    BadClang(PathBuf),
    #[error("{0:?} is not a gcc that can be run: install gcc, or set STATEWALK_GCC to its path")]
    BadGcc(PathBuf),
    #[error("gcc has no MSan: build with clang, or choose another sanitizer")]
    NoMsan,
    #[error(
        "clang's sanitizer runtime {file:?} is missing: install it (`apt install {package}` on \
         Debian and Ubuntu, compiler-rt elsewhere) or build with `--sanitizer none`"
    )]
    NoRuntime { file: PathBuf, package: String },
    #[error(
        "{compiler:?} could not compile statewalk's shim; use clang 14, gcc 12 or later for x86-64:\n{output}"
    )]
    Shim { compiler: PathBuf, output: String },
    #[error("statewalk-cc is neither beside statewalk nor on PATH: install the two together")]
    NoWrapper,
    #[error("no build command was given: try `statewalk build -- make`")]
    NoCommand,
    #[error("there is no private folder to write to: set XDG_CACHE_HOME to one")]
    NoCache,
    #[error("{0:?} cannot go on PATH because it has a colon: set XDG_CACHE_HOME to another folder")]
    ColonInCache(PathBuf),
    #[error("response file {path:?} {problem}")]
    ResponseFile { path: PathBuf, problem: &'static str },
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: impl AsRef<Path>) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.as_ref().to_owned(), cause }
    }
}
