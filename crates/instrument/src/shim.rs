//! Compiles the shim, once for each compiler.

use std::fs;
use std::path::PathBuf;

use crate::clang::{Clang, Language};
use crate::{Error, cache};

const SOURCE: &str = include_str!("shim.c");

/// Without `-fno-builtin`, clang would turn the shim's loops into calls that sanitizers intercept.
const FLAGS: [&str; 5] = ["-O2", "-fPIC", "-fno-builtin", "-fno-stack-protector", "-c"];

/// The functions of libc whose operands the shim logs.
pub(crate) const WRAPPED: [&str; 9] = [
    "memcmp",
    "bcmp",
    "strcmp",
    "strncmp",
    "strcasecmp",
    "strncasecmp",
    "strstr",
    "strcasestr",
    "memmem",
];

/// The path of the shim's object file.
pub(crate) fn object(clang: &Clang) -> Result<PathBuf, Error> {
    let folder = cache::folder()?;
    let version = fs::metadata(clang.path()).and_then(|file| file.modified()).ok();
    let key = cache::key((SOURCE, FLAGS, clang.path(), version));
    let object = folder.join(format!("shim-{key}.o"));
    if fs::metadata(&object).is_ok_and(|file| file.len() > 0) {
        return Ok(object);
    }

    // Parallel links may each get here. The rename lets none of them see half a file.
    let scratch = tempfile::tempdir_in(&folder).map_err(Error::io("write to", &folder))?;
    fs::write(scratch.path().join("shim.c"), SOURCE).map_err(Error::io("write to", &folder))?;
    let output = (clang.command(Language::C).current_dir(&scratch).args(FLAGS).arg("shim.c"))
        .output()
        .map_err(Error::io("run", clang.path()))?;
    if !output.status.success() {
        let output = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(Error::Shim { clang: clang.path().to_owned(), output });
    }
    fs::rename(scratch.path().join("shim.o"), &object).map_err(Error::io("write", &object))?;
    Ok(object)
}
