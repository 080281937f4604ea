//! One call of the compiler.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use crate::compiler::{Compiler, Language};
use crate::invocation::{Invocation, Product};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::{Error, build, discover, flags, harness, response, rewrite, rust, shim};

/// Runs the compiler with `args` and instrumentation, with the sanitizers in `STATEWALK_SANITIZER`.
pub fn compile(language: Language, args: &[OsString]) -> Result<ExitStatus, Error> {
    run(language, args, Sanitizers::from_environment()?.unwrap_or_default(), false)
}

/// As [`compile`], with these sanitizers whatever the environment says.
pub fn compile_with(
    language: Language,
    args: &[OsString],
    sanitizers: &[Sanitizer],
) -> Result<ExitStatus, Error> {
    run(language, args, Sanitizers::combine(sanitizers)?, false)
}

/// The whole of a wrapper program. It compiles C++ if it was called by a name that says so.
pub fn wrapper_main() -> ExitCode {
    let mut args = env::args_os();
    let called_as = PathBuf::from(args.next().unwrap_or_default());
    let args: Vec<_> = args.collect();
    if let Some((first, rest)) = args.split_first()
        && first == discover::OPTION
    {
        return discover::main(rest);
    }
    let name = called_as.to_string_lossy();
    let is_cxx = name.ends_with("++") || name.ends_with("cxx");
    let language = if is_cxx { Language::Cxx } else { Language::C };
    let result = Sanitizers::from_environment().and_then(|chosen| {
        if called_as.ends_with(rust::WRAPPER) {
            return rust::compile(&called_as, &args);
        }
        let (remembered, wants_gcc) = build::choices_of_link(&called_as).unzip();
        run(language, &args, chosen.or(remembered).unwrap_or_default(), wants_gcc == Some(true))
    });
    match result {
        Ok(status) => {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            ExitCode::from(code.unwrap_or(1) as u8)
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "statewalk-cc: error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(
    language: Language,
    args: &[OsString],
    sanitizers: Sanitizers,
    wants_gcc: bool,
) -> Result<ExitStatus, Error> {
    let compiler = Compiler::find(wants_gcc)?;
    let expanded = response::expand(args)?;
    let invocation = Invocation::parse(&expanded);
    let product = invocation.product();
    let links = matches!(product, Product::Executable | Product::SharedLibrary);
    let driver = Driver { compiler: &compiler, language, use_response_file: expanded != args };

    if product == Product::Other {
        return driver.run(&expanded, Command::status);
    }
    // A sanitizer's runtime defines functions such as `crypt` and links libm, so a probe that had
    // it would find what is not there. A procedural macro that had it would not load.
    if invocation.is_probe(&env::current_dir().unwrap_or_default())
        || env::var_os(rust::PLAIN_VARIABLE).is_some()
    {
        if !links {
            return driver.run(&expanded, Command::status);
        }
        if let Some(status) = driver.link_plain(&expanded)? {
            return Ok(status);
        }
    }

    if links && sanitizers.any() && invocation.has(&flags::STATIC) {
        let note = "linking dynamically, as sanitizers need; `--sanitizer none` keeps -static";
        let _ = writeln!(io::stderr(), "statewalk-cc: note: {note}");
    }
    let shim = links.then(|| shim::object(&compiler)).transpose()?;
    let include = shim::include_folder()?;
    let mut own = expanded.clone();
    if harness::remove_libfuzzer(&mut own) && product == Product::Executable {
        own.splice(..0, ["-Xlinker".into(), harness::object(&compiler)?.into()]);
    }
    let args = flags::instrumented(
        &Invocation::parse(&own),
        sanitizers,
        compiler.is_gcc,
        &include,
        shim.as_deref(),
    );
    let status = rewrite::compile(&driver, &args)?;
    if links && !status.success() {
        compiler.check_runtime(sanitizers)?;
    }
    Ok(status)
}

/// Starts the real compiler.
pub(crate) struct Driver<'a> {
    pub compiler: &'a Compiler,
    pub language: Language,
    use_response_file: bool,
}

impl Driver<'_> {
    pub fn run<T>(
        &self,
        args: &[OsString],
        start: impl FnOnce(&mut Command) -> io::Result<T>,
    ) -> Result<T, Error> {
        let mut command = self.compiler.command(self.language);
        let file = self.use_response_file.then(|| response::write(args)).transpose()?;
        match &file {
            Some(file) => command.arg(at(file.path())),
            None => command.args(args),
        };
        start(&mut command).map_err(Error::io("run", self.compiler.driver(self.language)))
    }

    /// Links without instrumentation, or gives `None` if a library that has it is in the way.
    fn link_plain(&self, args: &[OsString]) -> Result<Option<ExitStatus>, Error> {
        let output = self.run(args, |command| {
            command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output()
        })?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let runtimes = ["__sanitizer_cov_", "__asan_", "__msan_", "__ubsan_", "__statewalk_"];
        if !output.status.success() && runtimes.iter().any(|prefix| errors.contains(prefix)) {
            return Ok(None);
        }
        let _ = io::stderr().write_all(&output.stderr);
        Ok(Some(output.status))
    }
}

fn at(path: &Path) -> OsString {
    let mut argument = OsString::from("@");
    argument.push(path);
    argument
}
