//! Stands between Cargo and rustc.
//!
//! Flags that are added here leave the user's own as they are, wherever those are set. Cargo
//! passes `--target` for the program and its dependencies, and not for what runs during the build.

mod assignments;
mod discovery;
mod enums;
mod mirror;
mod rewrite;
mod sources;
mod support;
mod types;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use discovery::{Crate, values};

use crate::{Error, cache, response, shim};

/// The name by which the wrapper knows that Cargo has called it.
pub(crate) const WRAPPER: &str = "statewalk-rustc";
/// Set for a rustc whose product the linker is to leave alone.
pub(crate) const PLAIN_VARIABLE: &str = "STATEWALK_PLAIN_LINK";
/// Holds the wrapper that the user had.
const INNER_VARIABLE: &str = "STATEWALK_RUSTC_WRAPPER";
const TARGET_VARIABLE: &str = "CARGO_BUILD_TARGET";
const TARGET: &str = "x86_64-unknown-linux-gnu";

const ALWAYS: [&str; 9] = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=3",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    // As for C: a loop that lost its comparison's callback would use no fuel.
    "-Cllvm-args=-sanitizer-coverage-prune-blocks=0",
    // A short `memcmp` would become loads after the pass has run, and never reach the shim.
    "-Cllvm-args=-max-loads-per-memcmp=0",
    "-Cllvm-args=-max-loads-per-memcmp-opt-size=0",
    "-Cforce-frame-pointers=yes",
    "-Cstrip=none",
];

pub(crate) fn is_cargo(program: &OsStr) -> bool {
    Path::new(program).ends_with("cargo")
}

/// Makes any Cargo that `build` starts call the wrapper in `folder`.
pub(crate) fn prepare(build: &mut Command, folder: &Path) {
    let inner = env::var_os("RUSTC_WRAPPER").filter(|inner| !Path::new(inner).ends_with(WRAPPER));
    build.envs(inner.map(|inner| (INNER_VARIABLE, inner)));
    build.env("RUSTC_WRAPPER", folder.join(WRAPPER));
    // This moves Cargo's products, which a Makefile that calls it would not expect.
    if is_cargo(build.get_program()) && env::var_os(TARGET_VARIABLE).is_none() {
        build.env(TARGET_VARIABLE, TARGET);
        let _ =
            writeln!(io::stderr(), "statewalk: Cargo builds for {TARGET}, into target/{TARGET}");
    }
}

/// Runs `command`, which is rustc and its arguments. `link` is what the wrapper was called by.
pub(crate) fn compile(link: &Path, command: &[OsString]) -> Result<ExitStatus, Error> {
    let inner = env::var_os(INNER_VARIABLE).filter(|inner| !inner.is_empty());
    let program = inner.as_ref().or(command.first()).ok_or(Error::NoCommand)?;
    let with = |command: &[OsString]| {
        let mut rustc = Command::new(program);
        rustc.args(&command[usize::from(inner.is_none())..]);
        rustc
    };
    let mut rustc = with(command);
    if command.last().is_some_and(|last| last == "-vV") {
        // Cargo builds anew when this text changes, and takes no other notice of a wrapper.
        let output = rustc.stderr(Stdio::inherit()).output().map_err(Error::io("run", program))?;
        let logging = crate::rewrite::is_wanted().then_some(support::MODULE);
        let version = format!("statewalk: {}\n", cache::key((link, ALWAYS, shim::SOURCE, logging)));
        let _ = io::stdout().write_all(&[&output.stdout, version.as_bytes()].concat());
        return Ok(output.status);
    }
    let Some(flags) = added(&response::expand(command)?, &link.with_file_name("cc")) else {
        return rustc.env(PLAIN_VARIABLE, "1").status().map_err(Error::io("run", program));
    };
    let whole = [command, &flags].concat();
    let own = Crate::of(&whole).filter(|_| crate::rewrite::is_wanted());
    let warning = match own.map(|own| (own.name, own.compile(with))) {
        Some((_, Ok(Some(status)))) => return Ok(status),
        Some((name, Err(problem))) => {
            Some(format!("the state variables in the crate {name:?} are not tracked: {problem}"))
        }
        Some((_, Ok(None))) | None => None,
    };
    let status = rustc.args(flags).status().map_err(Error::io("run", program))?;
    if let Some(warning) = warning.filter(|_| status.success()) {
        let _ = writeln!(io::stderr(), "statewalk-cc: warning: {warning}");
    }
    Ok(status)
}

/// The flags that instrument a crate, unless it runs during the build or on another processor.
fn added(args: &[OsString], linker: &Path) -> Option<Vec<OsString>> {
    let values = |option| values(args, option);
    values("--target").find(|name| name.starts_with("x86_64-") && name.contains("-linux-"))?;
    let mut flags: Vec<OsString> = ALWAYS.map(Into::into).into();
    flags.push([OsStr::new("-Clinker="), linker.as_os_str()].into_iter().collect());
    if !values("-C").any(|value| ["debuginfo=2", "debuginfo=full"].contains(&value)) {
        flags.push("-Cdebuginfo=1".into());
    }
    // Nothing can then catch a panic. What is linked last decides, so tests can still unwind.
    let is_last = |kind| ["bin", "cdylib", "staticlib"].contains(&kind);
    if values("--crate-type").next().is_some() && values("--crate-type").all(is_last) {
        flags.push("-Cpanic=abort".into());
    }
    Some(flags)
}
