//! Builds a libFuzzer harness as a target.

use std::ffi::OsString;

use crate::compiler::Compiler;
use crate::{Error, shim};

const SOURCE: &str = concat!(
    include_str!("harness_report.c"),
    include_str!("harness_leaks.c"),
    include_str!("harness.c")
);
/// The functions of LeakSanitizer's interface that the harness's own check for leaks must see.
const WRAPPED: [&str; 5] =
    ["disable", "enable", "ignore_object", "register_root_region", "unregister_root_region"];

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

/// The arguments that link our own `main`.
pub(crate) fn link_arguments(compiler: &Compiler) -> Result<Vec<OsString>, Error> {
    let object = shim::compile(compiler, "harness", SOURCE)?;
    let wrapped = WRAPPED.map(|name| format!("-Wl,--wrap=__lsan_{name}").into());
    Ok(["-Xlinker".into(), object.into()].into_iter().chain(wrapped).collect())
}
