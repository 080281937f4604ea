//! Builds a libFuzzer harness as a target.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::compiler::Compiler;
use crate::{Error, shim};

const SOURCE: &str = include_str!("harness.c");

/// Takes libFuzzer out of each `-fsanitize=`. Says whether its `main` was asked for.
pub(crate) fn remove_libfuzzer(args: &mut Vec<OsString>) -> bool {
    let mut wants_main = false;
    args.retain_mut(|argument| {
        let Some(list) = argument.to_str().and_then(|text| text.strip_prefix("-fsanitize=")) else {
            return true;
        };
        wants_main |= list.split(',').any(|name| name == "fuzzer");
        let others: Vec<_> =
            list.split(',').filter(|name| !["fuzzer", "fuzzer-no-link"].contains(name)).collect();
        let is_left = !others.is_empty();
        *argument = format!("-fsanitize={}", others.join(",")).into();
        is_left
    });
    wants_main
}

/// The path of the object file with our own `main`.
pub(crate) fn object(compiler: &Compiler) -> Result<PathBuf, Error> {
    shim::compile(compiler, "harness", SOURCE)
}
