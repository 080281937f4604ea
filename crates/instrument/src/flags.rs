//! Turns the build's arguments into the compiler's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::invocation::{Argument, Invocation, Product};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::shim;

pub(crate) const STATIC: [&str; 3] = ["-static", "--static", "-static-pie"];

/// These follow the build's own flags, and so overrule them.
const ALWAYS: [&str; 6] = [
    "-g",
    "-fno-omit-frame-pointer",
    // A tail call would take its caller off a finding's stack. With gcc, the shim also knows a
    // block by where its callback returns to.
    "-fno-optimize-sibling-calls",
    // The linker's --wrap does not see calls that are still bitcode.
    "-fno-lto",
    // A `switch` that becomes a table of values has no edges and compares with no case.
    "-fno-jump-tables",
    // The checking variants of libc's functions get past the sanitizers.
    "-U_FORTIFY_SOURCE",
];

const FOR_CLANG: [&str; 4] = [
    // Pruning also drops the callback of a loop's own comparison, and a loop without one would
    // spin without using fuel.
    "-fsanitize-coverage=inline-8bit-counters,trace-cmp,no-prune",
    "-Qunused-arguments",
    // Flags that were meant for gcc must not fail a build that has -Werror.
    "-Wno-unknown-warning-option",
    "-Wno-ignored-optimization-argument",
];

/// LLVM would make one call of two that look alike, which then has no line, and two bugs one.
const LLVM_KEEPING_CALLS: [&str; 3] =
    ["-enable-tail-merge", "-sink-common-insts", "-hoist-common-insts"];

const FOR_GCC: [&str; 6] = [
    "-fsanitize-coverage=trace-pc,trace-cmp",
    "-fno-tree-switch-conversion",
    // These keep alike calls and functions apart, as `LLVM_KEEPING_CALLS` does.
    "-fno-crossjumping",
    "-fno-tree-tail-merge",
    "-fno-ipa-icf",
    // A function that is split in two is on a stack twice, as its own caller.
    "-fno-partial-inlining",
];

/// As a shared library beside ASan's, gcc's UBSan ignores `log_path`, and its reports would be lost.
const GCC_STATIC_RUNTIMES: [&str; 3] = ["-static-libasan", "-static-libubsan", "-rdynamic"];

/// The arguments that make the same product, instrumented. A final link needs the `shim`.
pub(crate) fn instrumented(
    invocation: &Invocation,
    sanitizers: Sanitizers,
    is_gcc: bool,
    include: &Path,
    shim: Option<&Path>,
) -> Vec<OsString> {
    let product = invocation.product();
    let mut added: Vec<OsString> = ALWAYS.map(OsString::from).into();
    added.extend(if is_gcc { &FOR_GCC[..] } else { &FOR_CLANG }.iter().map(OsString::from));
    added.extend(["-D__STATEWALK__".into(), "-idirafter".into(), include.into()]);
    added.extend(shim::WRAPPED.map(|name| format!("-fno-builtin-{name}").into()));
    if !invocation.has_prefix("-O") {
        added.push("-O1".into());
    }
    added.extend(sanitizers.flags(is_gcc).into_iter().map(OsString::from));
    let sanitized = sanitizers.any() || invocation.has_prefix("-fsanitize=");
    if is_gcc && shim.is_some() && sanitizers.undefined && sanitizers.base == Sanitizer::Address {
        added.extend(GCC_STATIC_RUNTIMES.map(OsString::from));
    }
    // Coverage alone would bring in UBSan's runtime, with its signal handlers.
    if !is_gcc && (!sanitized || product == Product::Relocatable) {
        added.push("-fno-sanitize-link-runtime".into());
    }
    if !is_gcc && product == Product::Relocatable && sanitizers.base == Sanitizer::Address {
        // clang 14 would still link part of ASan's runtime, so only the compiler proper is told.
        added.extend(["-fno-sanitize=address", "-Xclang", "-fsanitize=address"].map(Into::into));
    }

    if !is_gcc {
        added.extend(recorded_flags(invocation, &added));
        // LLVM refuses an option that is given twice.
        let is_given = |option: &str| {
            let mut words = invocation.arguments.iter().flat_map(Argument::words);
            words.any(|word| word.to_string_lossy().contains(option))
        };
        for option in LLVM_KEEPING_CALLS.into_iter().filter(|option| !is_given(option)) {
            added.extend(["-mllvm".into(), format!("{option}=false").into()]);
        }
    }

    let mut args = Vec::new();
    if let Some(shim) = shim {
        // First, so that the build's own libraries can still satisfy it, and out of reach of `-x`.
        args.extend(["-Xlinker".into(), shim.into()]);
        let wrapped = shim::WRAPPED.iter().chain(&shim::REPLACED);
        args.extend(wrapped.map(|name| format!("-Wl,--wrap={name}").into()));
        if product == Product::Executable && sanitizers.base == Sanitizer::Address {
            // A weak definition would lose to the runtime's, and a strong one clash with a target's.
            // `--defsym` would clash too, if it came before the inputs.
            added.push("-Wl,--defsym=__lsan_default_options=__statewalk_leak_options".into());
        }
    }
    // Only inputs may follow `--`.
    let end = invocation.arguments.iter().position(|argument| argument.word == "--");
    let (options, inputs) =
        invocation.arguments.split_at(end.unwrap_or(invocation.arguments.len()));
    let has_runtime = sanitized && product == Product::Executable;
    keep(options, sanitized, has_runtime, &mut args);
    args.extend(added);
    keep(inputs, sanitized, has_runtime, &mut args);
    args
}

/// Has clang note in the debug information, as gcc does by itself, the flags that can hide a bug.
/// A verdict compares them. `-grecord-command-line` would add temporary paths and every macro.
fn recorded_flags(invocation: &Invocation, added: &[OsString]) -> [OsString; 4] {
    let given = invocation.arguments.iter().map(|argument| argument.words().collect::<OsString>());
    let words: Vec<_> =
        given.chain(added.iter().cloned()).filter_map(|it| it.into_string().ok()).collect();
    let is_noted = |(index, word): &(usize, &String)| {
        let starts = ["-O", "-f", "-m", "-DNDEBUG", "-UNDEBUG"];
        let is_for_llvm = index.checked_sub(1).is_some_and(|before| words[before] == "-mllvm");
        (is_for_llvm || starts.iter().any(|start| word.starts_with(start))) && !word.contains('/')
    };
    let flags: Vec<&str> = words.iter().enumerate().filter(is_noted).map(|it| &**it.1).collect();
    ["-Xclang", "-dwarf-debug-flags", "-Xclang", &flags.join(" ")].map(Into::into)
}

/// Copies arguments, except those that would strip symbols or defeat a sanitizer.
fn keep(arguments: &[Argument], sanitized: bool, has_runtime: bool, args: &mut Vec<OsString>) {
    // `-z` and its keyword may be in different arguments.
    let mut after_z = false;
    let mut skips_value = false;
    for argument in arguments {
        let linker_words = argument.linker_words();
        if linker_words.is_empty() {
            let is_static = STATIC.iter().any(|option| argument.word == *option);
            if !(argument.word == "-s" || fortifies(argument) || (sanitized && is_static)) {
                args.extend(argument.words());
            }
        }
        for word in linker_words {
            if std::mem::take(&mut skips_value) {
                continue;
            }
            if let Some(rest) = hiding_option(word).filter(|_| has_runtime) {
                skips_value = rest.is_empty();
                continue;
            }
            let keyword = std::mem::replace(&mut after_z, word == b"-z");
            let dropped = match word {
                b"-z" | b"-s" | b"-S" | b"--strip-all" | b"--strip-debug" => true,
                // A library finds the sanitizer's runtime only once it is loaded.
                b"--no-undefined" | b"-no-undefined" | b"-zdefs" => sanitized,
                b"--no-allow-shlib-undefined" => sanitized,
                b"defs" => sanitized && keyword,
                _ => word.is_empty(),
            };
            if !dropped {
                if keyword {
                    args.extend(["-Xlinker".into(), "-z".into()]);
                }
                args.extend(["-Xlinker".into(), OsStr::from_bytes(word).into()]);
            }
        }
    }
}

/// What follows the option in `word`, if that can hide the runtime's `malloc` from libc. A program
/// would then free blocks that the runtime does not know.
fn hiding_option(word: &[u8]) -> Option<&[u8]> {
    let name = word.strip_prefix(b"--").or(word.strip_prefix(b"-"))?;
    name.strip_prefix(b"exclude-libs").or(name.strip_prefix(b"version-script"))
}

/// Whether this is a spelling of `-D_FORTIFY_SOURCE` that a later `-U` does not undo.
fn fortifies(argument: &Argument) -> bool {
    let word = argument.word.to_string_lossy();
    word.strip_prefix("-Wp,").is_some_and(|list| {
        list.split(',')
            .all(|part| part.get(2..).is_some_and(|it| it.starts_with("_FORTIFY_SOURCE")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invocation::tests::parse;

    fn kept(line: &str, sanitized: bool) -> String {
        let mut args = Vec::new();
        keep(&parse(line).arguments, sanitized, sanitized, &mut args);
        args.join(" ".as_ref()).to_string_lossy().replace("-Xlinker ", "")
    }

    #[test]
    fn only_what_breaks_a_sanitizer_is_dropped() {
        assert_eq!(kept("-Wl,-z,relro,-z,defs,--no-undefined,-E a.o", true), "-z relro -E a.o");
        assert_eq!(kept("-Wl,-z -Wl,defs -Xlinker -z -Xlinker now -z defs", true), "-z now");
        assert_eq!(
            kept("-static -s -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -o -s", true),
            "-o -s"
        );
        assert_eq!(kept("-Wl,--exclude-libs -Wl,ALL,--version-script=a.map,-E", true), "-E");
        assert_eq!(kept("-static -Wl,-z,defs", false), "-static -z defs");
    }

    #[test]
    fn the_builds_optimization_level_stands() {
        let adds_level = |line| {
            instrumented(&parse(line), Sanitizers::default(), false, "".as_ref(), None)
                .contains(&"-O1".into())
        };
        assert!(adds_level("-c a.c"));
        assert!(!adds_level("-O0 -c a.c"));
    }
}
