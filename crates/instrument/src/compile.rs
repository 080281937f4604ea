//! One call of the compiler.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

use crate::compiler::{Compiler, Language};
use crate::compiler_cache::Caller;
use crate::driver::Driver;
use crate::invocation::{Invocation, Product};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::{
    Error, bad_alloc, build, conflicts, discover, flags, harness, link, response, rewrite, rust,
    shim,
};

/// The `main` of the compiler wrapper. It compiles C++ if its name ends in `++` or `cxx`.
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
    let driver = Driver::new(&compiler, language, expanded != args);
    if invocation.product() == Product::Other {
        return driver.run(&expanded, Command::status);
    }
    // A sanitizer's runtime defines functions such as `crypt` and links libm, so a probe that had
    // it would find what is not there. A procedural macro that had it would not load.
    let is_plain = invocation.is_probe(&env::current_dir().unwrap_or_default())
        || env::var_os(rust::PLAIN_VARIABLE).is_some();
    let cache = Caller::find(&invocation)?;
    let invocation = Invocation::parse(&invocation.with(cache.iter().flat_map(Caller::options)));
    let status = make(&driver, &invocation, sanitizers, is_plain)?;
    if let Some(cache) = cache.filter(|_| status.success() && invocation.has(&["-E"])) {
        cache.stamp(&invocation, &compiler, (sanitizers, is_plain))?;
    }
    Ok(status)
}

/// Makes the product of `invocation`, instrumented unless it `is_plain` and can be linked so.
fn make(
    driver: &Driver,
    invocation: &Invocation,
    sanitizers: Sanitizers,
    is_plain: bool,
) -> Result<ExitStatus, Error> {
    let (compiler, product) = (driver.compiler, invocation.product());
    let links = matches!(product, Product::Executable | Product::SharedLibrary);
    if is_plain {
        let args = invocation.with([]);
        if !links {
            return driver.run(&args, Command::status);
        }
        if let Some(status) = driver.link_plain(&args)? {
            return Ok(status);
        }
    }

    if links && sanitizers.any() && invocation.has(&flags::STATIC) {
        let note = "linking dynamically, as sanitizers need; `--sanitizer none` keeps -static";
        let _ = writeln!(io::stderr(), "statewalk-cc: note: {note}");
    }
    let shim = links.then(|| shim::object(compiler)).transpose()?;
    let include = shim::include_folder()?;
    let mut own = conflicts::remove(invocation, sanitizers, compiler.is_gcc);
    if harness::remove_libfuzzer(&mut own) && product == Product::Executable {
        own.splice(..0, harness::link_arguments(compiler)?);
    }
    if links && matches!(driver.language, Language::Cxx) && sanitizers.base != Sanitizer::None {
        own.splice(..0, bad_alloc::link_arguments(compiler, invocation)?);
    }
    let args = flags::instrumented(
        &Invocation::parse(&own),
        sanitizers,
        compiler.is_gcc,
        &include,
        shim.as_deref(),
    );
    if !links {
        return Ok(rewrite::compile(driver, &args)?.status);
    }
    let status = link::link(driver, &args)?;
    if !status.success() {
        compiler.check_runtime(sanitizers)?;
    }
    Ok(status)
}
