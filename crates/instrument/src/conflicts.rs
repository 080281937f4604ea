//! Removes the build's own checks and hardening where they cannot be combined with ours.

use std::ffi::OsString;

use crate::invocation::Invocation;
use crate::sanitizer::{Sanitizer, Sanitizers};

/// These need link-time optimization, or a runtime that excludes the others. Their names may go on,
/// as in `cfi-icall`.
const HARDENING: [&str; 5] = ["cfi", "kcfi", "safe-stack", "shadow-call-stack", "scudo"];

/// Each of these takes over the heap or the address space, so a program can have only one.
#[rustfmt::skip]
const EXCLUSIVE: [&str; 11] = [
    "address", "memory", "thread", "leak", "hwaddress", "kernel-address", "kernel-memory",
    "dataflow", "realtime", "type", "numerical",
];

/// These are parts of ASan.
const NEED_ADDRESS: [&str; 2] = ["pointer-compare", "pointer-subtract"];

/// The starts of options that belong to [`HARDENING`], need link-time optimization, or replace the
/// runtime with one that writes no report.
const OPTIONS: [&str; 5] = [
    "-fsanitize-cfi-",
    "-fsanitize-kcfi-",
    "-fwhole-program-vtables",
    "-fvirtual-function-elimination",
    "-fsanitize-minimal-runtime",
];

/// The starts of hardening options that a build for gcc may have, and clang refuses.
#[rustfmt::skip]
const ONLY_FOR_GCC: [&str; 6] = [
    "-fhardened", "-fharden-", "-fvtable-verify=", "-mindirect-branch=",
    "-mindirect-branch-register", "-mfunction-return=thunk",
];

/// The arguments of `invocation` that go with `ours`.
pub(crate) fn remove(invocation: &Invocation, ours: Sanitizers, is_gcc: bool) -> Vec<OsString> {
    let mut kept = Vec::new();
    for argument in &invocation.arguments {
        let is_among = |starts: &[&str]| starts.iter().any(|start| argument.starts_with(start));
        if let Some(list) = argument.word.to_str().and_then(|it| it.strip_prefix("-fsanitize=")) {
            let names: Vec<_> = list.split(',').filter(|name| !excludes(ours, name)).collect();
            if !names.is_empty() {
                kept.push(format!("-fsanitize={}", names.join(",")).into());
            }
        } else if !is_among(&OPTIONS) && (is_gcc || !is_among(&ONLY_FOR_GCC)) {
            kept.extend(argument.words());
        }
    }
    kept
}

fn excludes(ours: Sanitizers, name: &str) -> bool {
    HARDENING.iter().any(|start| name.starts_with(start))
        || (ours.base != Sanitizer::None && EXCLUSIVE.contains(&name))
        || (ours.base == Sanitizer::Memory && NEED_ADDRESS.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invocation::tests::parse;

    #[test]
    fn a_builds_other_checks_stay() {
        let line = parse("-fsanitize=cfi-icall,bounds,thread -fsanitize=safe-stack -o -fhardened");
        let kept = |ours: &str| remove(&line, ours.parse().unwrap(), false).join(" ".as_ref());
        assert_eq!(kept("address"), "-fsanitize=bounds -o -fhardened");
        assert_eq!(kept("none"), "-fsanitize=bounds,thread -o -fhardened");
    }
}
