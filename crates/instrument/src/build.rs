//! Runs a build command with the wrapper as its compiler.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, iter};

use crate::compiler::{self, Compiler, WRAPPER};
use crate::sanitizer::{self, Sanitizer, Sanitizers};
use crate::{Error, cache, compiler_cache, go, rewrite, rust, shim};

const CXX_WRAPPER: &str = "statewalk-c++";
const GCC_PREFIX: &str = "gcc-";

/// The names that a Makefile which ignores `CC` is likely to use.
const ALIASES: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

/// Runs `command` with `CC` and `CXX` set to the wrapper, which also stands in for the usual
/// compilers on PATH.
///
/// With no `sanitizers`, `STATEWALK_SANITIZER` decides, or else the choice that the project was
/// configured with, or else ASan. For Cargo and Go it is none.
pub fn build(
    command: &[OsString],
    sanitizers: &[Sanitizer],
    wants_gcc: bool,
) -> Result<ExitStatus, Error> {
    let (program, args) = command.split_first().ok_or(Error::NoCommand)?;
    let is_memory_safe = rust::is_cargo(program) || go::is_go(program);
    let chosen = match sanitizers {
        [] => {
            let none = Sanitizers { base: Sanitizer::None, undefined: false };
            Sanitizers::from_environment()?.or(is_memory_safe.then_some(none))
        }
        list => Some(Sanitizers::combine(list)?),
    };
    // Fail here, where the message is seen, and not in a log of configure's.
    let compiler = Compiler::find(wants_gcc)?;
    compiler.check_runtime(chosen.unwrap_or_default())?;
    shim::object(&compiler)?;

    let folder = link_folder(chosen.unwrap_or_default(), compiler.is_gcc)?;
    let inherited = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    let path = env::join_paths(iter::once(folder.clone()).chain(env::split_paths(&inherited)))
        .map_err(|_| Error::ColonInCache(folder.clone()))?;
    // Builds paste `$CC` into shell commands unquoted.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte);
    let plain = folder.as_os_str().as_encoded_bytes().iter().all(is_plain);
    let wrapper = |name: &str| if plain { folder.join(name) } else { name.into() };

    let mut build = Command::new(program);
    build.args(args).env("PATH", path).env(compiler.variable(), compiler.path());
    build.env("CC", wrapper(WRAPPER)).env("CXX", wrapper(CXX_WRAPPER));
    rust::prepare(&mut build, &folder);
    go::prepare(&mut build);
    compiler_cache::prepare(&mut build, &folder);
    if let Some(chosen) = chosen {
        build.env(sanitizer::VARIABLE, chosen.to_string());
    }
    // Once, and not from each compiler, where a configure script may take it for a failure.
    if rewrite::is_wanted()
        && !compiler.is_gcc
        && !is_memory_safe
        && let Err(problem) = compiler.library()
    {
        let _ = writeln!(
            io::stderr(),
            "statewalk: warning: no state variables will be found: {problem}"
        );
        build.env(rewrite::VARIABLE, "off");
    }
    build.status().map_err(Error::io("run", program))
}

/// A lasting folder of links to the wrapper. Its name holds the choices, so a project that
/// remembers its compiler's path remembers them too.
fn link_folder(sanitizers: Sanitizers, is_gcc: bool) -> Result<PathBuf, Error> {
    let wrapper = find_wrapper().ok_or(Error::NoWrapper)?;
    let installation = cache::folder()?.join(format!("bin-{}", cache::key(&wrapper)));
    let folder = installation.join(format!("{}{sanitizers}", if is_gcc { GCC_PREFIX } else { "" }));
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    for name in [CXX_WRAPPER, rust::WRAPPER].iter().chain(&ALIASES) {
        let link = folder.join(name);
        match symlink(&wrapper, &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(Error::io("create", link)(error));
            }
            _ => {}
        }
    }
    // sccache takes links that have their target's name for one compiler, and runs only the first.
    let script = folder.join(WRAPPER);
    let link = folder.join(ALIASES[0]);
    let link = link.as_os_str().as_encoded_bytes().split(|&byte| byte == b'\'').collect::<Vec<_>>();
    let text = [&b"#!/bin/sh\nexec '"[..], &link.join(&br"'\''"[..]), b"' \"$@\"\n"].concat();
    if fs::read(&script).ok().as_ref() != Some(&text) {
        cache::write(&script, text, 0o755)?;
    }
    Ok(folder)
}

/// The sanitizers that a path in a [`link_folder`] stands for, and whether it stands for gcc.
pub(crate) fn choices_of_link(link: &Path) -> Option<(Sanitizers, bool)> {
    let folder = link.parent()?;
    folder.parent()?.file_name()?.to_str()?.strip_prefix("bin-")?;
    let name = folder.file_name()?.to_str()?;
    Some((name.trim_start_matches(GCC_PREFIX).parse().ok()?, name.starts_with(GCC_PREFIX)))
}

pub(crate) fn find_wrapper() -> Option<PathBuf> {
    let beside = env::current_exe().ok().map(|program| program.with_file_name(WRAPPER));
    let found = beside.filter(|path| compiler::is_program(path));
    found.or_else(|| compiler::on_path(WRAPPER.as_ref()))?.canonicalize().ok()
}
