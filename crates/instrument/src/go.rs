//! Has Go's compiler count edges and log comparisons, which it does in its mode for libFuzzer.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

/// That mode calls the functions of the shim, which only the wrapper links in. So Go has the
/// wrapper link, as its C compiler.
const FLAGS: &str = " -gcflags=all=-d=libfuzzer -tags=libfuzzer -ldflags=-linkmode=external";

/// Whether `program` is Go's, or is likely to call that.
pub(crate) fn is_go(program: &OsStr) -> bool {
    Path::new(program).ends_with("go") || Path::new("go.mod").is_file()
}

/// Makes any `go build` that `build` starts instrument its program.
pub(crate) fn prepare(build: &mut Command) {
    if is_go(build.get_program()) {
        let flags: OsString =
            [env::var_os("GOFLAGS").unwrap_or_default(), FLAGS.into()].into_iter().collect();
        build.env("GOFLAGS", flags).env("CGO_ENABLED", "1");
    }
}
