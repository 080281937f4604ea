//! Links so that each function which a sanitizer intercepts still has the real one behind it.
//!
//! A sanitizer's runtime defines functions that libc lacks, such as `crypt`. The linker then sees no
//! need for the library that has them, and the interceptor calls a null pointer. So the linker is
//! asked which of those functions the program uses. If there are any, a trial without the runtime
//! shows where they would have come from, and the program is linked again with those files.

mod intercepted;
mod trace;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Output};

use crate::driver::Driver;
use crate::invocation::{Invocation, Product};
use crate::{Error, rewrite};
use trace::{File, Trace};

/// The libraries that have long come with libc, by the start of their functions' names. A probe that
/// the wrapper does not know finds these functions, so a link that lacks the library is given it.
const COMPANIONS: [(&str, &str); 3] =
    [("crypt", "libcrypt.so.1"), ("__b64_", "libresolv.so.2"), ("dn_", "libresolv.so.2")];

/// A runtime looks for the real functions once, before any plugin can bring their library.
const LOADS_PLUGINS: &str = "dlopen";

/// Runs the compiler with `args`, which are instrumented and make an executable or a shared library.
pub(crate) fn link(driver: &Driver, args: &[OsString]) -> Result<ExitStatus, Error> {
    let invocation = Invocation::parse(args);
    let mut names = intercepted::beyond_libc(driver.compiler, &invocation)?;
    if names.is_empty() || invocation.reads_a_pipe() {
        return Ok(rewrite::compile(driver, args)?.status);
    }
    let driver = &driver.repeatable(&invocation)?;
    let is_executable = invocation.product() == Product::Executable;
    let plugins_need_crypt = is_executable && names.contains("crypt");
    names.extend(plugins_need_crypt.then(|| LOADS_PLUGINS.into()));

    let mut output = rewrite::compile(driver, &invocation.with(trace::options(&names)))?;
    let trace = Trace::take(&mut output, &names);
    names.retain(|name| !trace.is_defined_inside(name));
    if !output.status.success() || !names.iter().any(|name| trace.is_used(name)) {
        return Ok(show(&output));
    }

    let scratch = tempfile::tempdir().map_err(Error::io("write to", std::env::temp_dir()))?;
    let mut repair = Repair { invocation: &invocation, scratch: scratch.path(), words: Vec::new() };
    if names.remove(LOADS_PLUGINS) && trace.is_used(LOADS_PLUGINS) {
        repair.add_companion(driver, "crypt");
    }
    let mut missing = Vec::new();
    if names.iter().any(|name| trace.is_used(name)) {
        let plain = trial(driver, &invocation, &names, scratch.path())?;
        // A member of an archive may bring uses of its own, as `crypt` calls `crypt_r`.
        for name in names.iter().filter(|name| trace.is_used(name) || plain.is_used(name)) {
            if let Some(file) = plain.provider(name) {
                repair.add(file)?;
            } else if !repair.add_companion(driver, name)
                && is_executable
                && plain.is_used_inside(name)
            {
                // Out of the runtime's reach, it is as undefined as with a plain compiler.
                repair.words.push(vec![format!("--wrap={name}").into()]);
                missing.push(name);
            }
        }
    }
    if !repair.words.is_empty() {
        output = rewrite::compile(driver, &repair.arguments())?;
        for name in missing {
            let errors = String::from_utf8_lossy(&output.stderr);
            output.stderr = errors.replace(&format!("__wrap_{name}"), name).into();
        }
    }
    Ok(show(&output))
}

/// Links without a sanitizer's runtime, only to see who defines `names` then.
fn trial(
    driver: &Driver,
    invocation: &Invocation,
    names: &BTreeSet<String>,
    scratch: &Path,
) -> Result<Trace, Error> {
    let options = ["-fno-sanitize=all", "-Wl,--unresolved-symbols=ignore-all", "-o"];
    let options = options.map(OsString::from).into_iter().chain([scratch.join("trial").into()]);
    let mut output = driver.finish(&invocation.with(options.chain(trace::options(names))))?;
    Ok(Trace::take(&mut output, names))
}

fn show(output: &Output) -> ExitStatus {
    let _ = io::stdout().write_all(&output.stdout);
    let _ = io::stderr().write_all(&output.stderr);
    output.status
}

/// What a second link needs besides the arguments of the first.
struct Repair<'a> {
    invocation: &'a Invocation,
    scratch: &'a Path,
    /// For the linker, in groups that may repeat.
    words: Vec<Vec<OsString>>,
}

impl Repair<'_> {
    fn add(&mut self, file: &File) -> Result<(), Error> {
        match file {
            File::Shared(path) => self.add_library(path),
            File::Object(path) => self.words.push(vec![path.into()]),
            // The linker takes no member for a function that the runtime has defined already.
            File::Member { archive, name } => {
                let copy = self.scratch.join(crate::cache::key(file)).with_extension("o");
                let member = Command::new("ar").arg("p").arg(archive).arg(name).output();
                let member = member.map_err(Error::io("run", "ar"))?;
                if !member.status.success() || member.stdout.is_empty() {
                    let cause = io::Error::other(String::from_utf8_lossy(&member.stderr));
                    return Err(Error::io("take a member from", archive)(cause));
                }
                fs::write(&copy, member.stdout).map_err(Error::io("write", &copy))?;
                self.words.push(vec![copy.into()]);
            }
        }
        Ok(())
    }

    fn add_library(&mut self, path: &Path) {
        // A library without a soname is recorded as it was named.
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let option = format!("-l{}", stem.strip_prefix("lib").unwrap_or(&stem));
        let name = if self.invocation.has(&[&option]) { option.into() } else { path.into() };
        let before = ["--push-state", "--no-as-needed", "-Bdynamic"].map(OsString::from);
        self.words.push(before.into_iter().chain([name, "--pop-state".into()]).collect());
    }

    /// Says whether one of the [`COMPANIONS`] has `function`, and is installed.
    fn add_companion(&mut self, driver: &Driver, function: &str) -> bool {
        let companion = COMPANIONS.iter().find(|(start, _)| function.starts_with(start));
        let path = companion.and_then(|(_, name)| driver.compiler.file(name));
        path.inspect(|path| self.add_library(path)).is_some()
    }

    /// The additions go first, so that the build's own libraries can still satisfy them.
    fn arguments(&self) -> Vec<OsString> {
        let mut known = BTreeSet::new();
        let words = self.words.iter().filter(|group| known.insert(*group)).flatten();
        let added = words.flat_map(|word| ["-Xlinker".into(), word.clone()]);
        added.chain(self.invocation.with([])).collect()
    }
}
