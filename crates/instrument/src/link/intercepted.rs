//! Lists the functions that a sanitizer's runtime intercepts and libc does not have.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::compiler::Compiler;
use crate::invocation::Invocation;
use crate::{Error, cache};

/// A program has these without asking once it has a runtime, or once it is C++.
#[rustfmt::skip]
const ALWAYS_LINKED: [&str; 9] = [
    "libc.so.6", "libc_nonshared.a", "ld-linux-x86-64.so.2", "libm.so.6", "libpthread.so.0",
    "libdl.so.2", "librt.so.1", "libgcc_s.so.1", "libstdc++.so.6",
];

/// The functions that the runtimes of `invocation` intercept and libc lacks. The list is cached.
pub(super) fn beyond_libc(
    compiler: &Compiler,
    invocation: &Invocation,
) -> Result<BTreeSet<String>, Error> {
    let flags = invocation.arguments.iter().filter(|argument| argument.starts_with("-fsanitize="));
    let flags: Vec<OsString> = flags.map(|argument| argument.word.clone()).collect();
    if flags.is_empty() {
        return Ok(BTreeSet::new());
    }
    let key = cache::key((&flags, ALWAYS_LINKED, compiler.path(), compiler.modified()));
    let list = cache::folder()?.join(format!("intercepted-{key}"));
    if let Ok(text) = fs::read_to_string(&list) {
        return Ok(text.lines().map(String::from).collect());
    }

    let mut names = BTreeSet::new();
    for runtime in compiler.runtimes(&flags)? {
        let symbols = symbols(&runtime)?;
        let functions = symbols.iter().filter_map(|name| name.strip_prefix("__interceptor_"));
        names.extend(functions.filter(|name| symbols.contains(*name)).map(String::from));
    }
    // A runtime that is missing now may be installed later.
    if names.is_empty() {
        return Ok(names);
    }
    for library in ALWAYS_LINKED.iter().filter_map(|name| compiler.file(name)) {
        names = &names - &symbols(&library)?;
    }
    // C++ runtimes define these, and it is for the compiler to choose among them.
    names.retain(|name| !name.starts_with("__cxa_"));
    cache::write(&list, names.iter().map(|name| format!("{name}\n")).collect::<String>(), 0o644)?;
    Ok(names)
}

/// What a new program can get from a library.
fn symbols(library: &Path) -> Result<BTreeSet<String>, Error> {
    let is_archive = library.extension().is_some_and(|ending| ending == "a");
    let mut nm = Command::new("nm");
    nm.args(["--portability", "--defined-only", if is_archive { "-g" } else { "-D" }]).arg(library);
    let output = nm.output().map_err(Error::io("run binutils'", "nm"))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let names = text.lines().filter_map(|line| line.split(' ').next()?.split("@@").next());
    // A single `@` marks a version that is kept for old programs.
    Ok(names.filter(|name| !name.contains('@')).map(String::from).collect())
}
