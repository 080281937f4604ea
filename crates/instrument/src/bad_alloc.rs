//! Lets a sanitized C++ program catch the failure of a huge allocation, as it can without a sanitizer.

use std::ffi::OsString;

use crate::compiler::Compiler;
use crate::invocation::Invocation;
use crate::{Error, shim};

const SOURCE: &str = include_str!("bad_alloc.c");

/// The forms of `operator new` and `operator new[]` that throw.
const NEW: [&str; 4] = ["_Znwm", "_Znam", "_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"];
/// libstdc++ compiles `std::string` into itself, where its calls of `operator new` cannot be
/// wrapped. These are the methods that take a length, each with the C name of that argument.
const STRING: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
const STRING_METHODS: [(&str, char); 7] = [
    ("7reserveEm", 'b'),
    ("6resizeEm", 'b'),
    ("6resizeEmc", 'b'),
    ("6appendEmc", 'b'),
    ("6assignEmc", 'b'),
    ("12_M_constructEmc", 'b'),
    ("14_M_replace_auxEmmmc", 'd'),
];

/// The arguments that link the guards into a C++ module.
pub(crate) fn link_arguments(
    compiler: &Compiler,
    invocation: &Invocation,
) -> Result<Vec<OsString>, Error> {
    let mut guards = Vec::from(NEW.map(|name| (name.to_owned(), format!("GUARD_NEW({name})\n"))));
    // These references are weak, as libc++ lacks the methods, so they take nothing from an archive.
    if !invocation.has(&["-static-libstdc++"]) {
        guards.extend(STRING_METHODS.map(|(method, length)| {
            (format!("{STRING}{method}"), format!("GUARD_STRING({STRING}{method}, {length})\n"))
        }));
    }
    let source: String =
        [SOURCE].into_iter().chain(guards.iter().map(|(_, line)| &**line)).collect();
    let object = shim::compile(compiler, "bad_alloc", &source)?;
    let wrapped = guards.iter().map(|(name, _)| format!("-Wl,--wrap={name}").into());
    Ok(["-Xlinker".into(), object.into()].into_iter().chain(wrapped).collect())
}
