//! Compiles rewritten copies of a command's sources in their place.
//!
//! A copy is preprocessed text that claims to be a system header throughout, so the compiler has
//! no warnings for it. Those, and dependency files, come from the original. If anything fails, the
//! command runs as it was given, and only what that prints is shown.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use crate::compiler::{Language, Library};
use crate::discover::{pragmas, raw_strings};
use crate::driver::Driver;
use crate::invocation::{Argument, Input, Invocation};
use crate::{Error, build, discover};

/// The variable that turns rewriting off.
pub(crate) const VARIABLE: &str = "STATEWALK_DISCOVERY";

/// These make no code, or count the lines of the text as it was written.
#[rustfmt::skip]
const LEFT_ALONE: [&str; 11] = [
    "-E", "-M", "-MM", "-fsyntax-only", "--analyze", "--precompile", "-###",
    "-fcoverage-mapping", "--coverage", "-coverage", "-ftest-coverage",
];

/// These would record the copy's name, or cannot work from preprocessed text.
const UNSUPPORTED: [&str; 5] =
    ["-MJ", "-save-temps", "--serialize-diagnostics", "-fmodules", "-traditional"];

/// These choose a product, or would change the form of preprocessed text.
const NOT_FOR_PARSING: [&str; 10] =
    ["-c", "-S", "--", "-v", "-P", "-C", "-CC", "-dD", "-dI", "-dM"];

pub(crate) fn is_wanted() -> bool {
    !env::var_os(VARIABLE).is_some_and(|value| value == "off" || value == "0")
}

/// Runs the compiler with `args`, with assignments logged in each source that allows it. The output
/// is as from [`Driver::finish`].
pub(crate) fn compile(driver: &Driver, args: &[OsString]) -> Result<Output, Error> {
    let invocation = Invocation::parse(args);
    let sources = sources(&invocation, driver.language);
    if sources.is_empty() || driver.compiler.is_gcc {
        return driver.finish(args);
    }
    let mut problems = Vec::new();
    let attempt =
        Rewriter::new(driver, &invocation).and_then(|it| it.compile(&sources, &mut problems));
    let mut output = match attempt {
        Ok(Some(output)) => output,
        Ok(None) => driver.finish(args)?,
        Err(problem) => {
            problems = sources.iter().map(|source| (source.path, problem.clone())).collect();
            driver.finish(args)?
        }
    };
    if output.status.success() {
        for (path, problem) in problems {
            let problem = problem.replace(char::is_control, " ");
            let warning = format!("the state variables in {path:?} are not tracked: {problem}");
            let _ = writeln!(output.stderr, "statewalk-cc: warning: {warning}");
        }
    }
    Ok(driver.deliver(output))
}

/// A C or C++ file that is still to be preprocessed.
struct Source<'a> {
    /// Its place among the arguments.
    index: usize,
    path: &'a Path,
    /// As `-x` names it.
    language: &'static str,
}

fn sources(invocation: &Invocation, driver: Language) -> Vec<Source<'_>> {
    let inputs = invocation.arguments.iter().enumerate();
    let inputs = inputs.filter(|(_, it)| matches!(it.input, Some(Input::Source | Input::Assembly)));
    // A pipe can be read only once.
    let are_files = inputs.clone().all(|(_, it)| it.word != "-" && Path::new(&it.word).is_file());
    if !is_wanted() || !are_files || invocation.has(&LEFT_ALONE) {
        return Vec::new();
    }
    let sources = inputs.filter_map(|(index, argument)| {
        let path = Path::new(&argument.word);
        let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default();
        let language = match (&*argument.language, extension) {
            ("c", _) => "c",
            ("none", "c") if driver == Language::C => "c",
            ("c++", _) => "c++",
            ("none", "c" | "C" | "cc" | "CC" | "cp" | "cpp" | "CPP" | "cxx" | "CXX" | "c++") => {
                "c++"
            }
            _ => return None,
        };
        Some(Source { index, path, language })
    });
    sources.collect()
}

struct Rewriter<'a> {
    driver: &'a Driver<'a>,
    invocation: &'a Invocation,
    library: Library,
    wrapper: PathBuf,
    scratch: tempfile::TempDir,
}

impl<'a> Rewriter<'a> {
    fn new(driver: &'a Driver, invocation: &'a Invocation) -> Result<Self, String> {
        if let Some(option) = UNSUPPORTED.iter().find(|option| invocation.has_prefix(option)) {
            return Err(format!("it is compiled with {option}"));
        }
        if invocation.arguments.iter().any(exempts_files) {
            return Err("a sanitizer's ignore list names files, and would not know the copy".into());
        }
        Ok(Self {
            driver,
            invocation,
            library: driver.compiler.library()?,
            wrapper: build::find_wrapper().ok_or_else(|| Error::NoWrapper.to_string())?,
            scratch: tempfile::tempdir()
                .map_err(|error| format!("no temporary folder: {error}"))?,
        })
    }

    /// Gives `None` if no source has changed.
    fn compile<'s>(
        &self,
        sources: &[Source<'s>],
        problems: &mut Vec<(&'s Path, String)>,
    ) -> Result<Option<Output>, String> {
        let mut copies = Vec::new();
        let mut diagnostics = Vec::new();
        for source in sources {
            match self.rewrite(source, &mut diagnostics) {
                Ok(copy) => copies.extend(copy.map(|copy| (source, copy))),
                Err(problem) => problems.push((source.path, problem)),
            }
        }
        if copies.is_empty() {
            return Ok(None);
        }

        let all_are_copies = copies.len() == sources.len();
        let mut args = vec!["-Wno-gnu-line-marker".into()];
        if self.invocation.has(&["-S"]) {
            // In DWARF 5 only the copy would have a checksum, and the assembler warns of that.
            args.push("-gdwarf-4".into());
        }
        let mut skips_value = false;
        for (index, argument) in self.invocation.arguments.iter().enumerate() {
            if let Some((_, copy)) = copies.iter().find(|(source, _)| source.index == index) {
                // The extension says that it is preprocessed, unless an `-x` is in force.
                let language =
                    |name: &str| (argument.language != "none").then(|| format!("-x{name}").into());
                args.extend(language("none"));
                args.push(copy.into());
                if self.invocation.arguments[index + 1..].iter().any(|it| it.input.is_some()) {
                    args.extend(language(&argument.language));
                }
            } else if all_are_copies && forces_a_header(argument) {
                skips_value = true;
            } else if !std::mem::take(&mut skips_value) {
                args.extend(argument.words());
            }
        }
        let mut output = self.clang(&args, "the rewritten text does not compile")?;
        output.stderr.splice(..0, diagnostics);
        Ok(Some(output))
    }

    /// Makes the copy, unless the source has nothing to record.
    fn rewrite(
        &self,
        source: &Source,
        diagnostics: &mut Vec<u8>,
    ) -> Result<Option<PathBuf>, String> {
        // The compiler names its output after the input.
        let folder = self.scratch.path().join(source.index.to_string());
        fs::create_dir(&folder).map_err(|error| format!("no temporary folder: {error}"))?;
        let copy = folder.join(source.path.file_name().unwrap_or_default());
        let copy = copy.with_extension(if source.language == "c" { "i" } else { "ii" });

        let mut options = self.options(|argument| !is_about_dependencies(argument));
        options.extend(["-x", source.language].map(OsString::from));
        let preprocess =
            ["-E".into(), source.path.into(), "-o".into(), copy.clone().into_os_string()];
        let args = [&options[..], &self.dependency_options(source), &preprocess].concat();
        let preprocessed = self.clang(&args, "it cannot be preprocessed")?;
        let text = fs::read(&copy).map_err(|error| error.to_string())?;
        if pragmas::may_use_macros(&text) {
            let args = [&options[..], &["-E".into(), "-dD".into(), source.path.into()]].concat();
            let defining = self.clang(&args, "it cannot be preprocessed")?.stdout;
            fs::write(&copy, pragmas::expand(&text, &defining)?).map_err(|it| it.to_string())?;
        }

        if source.language != "c" {
            let text = fs::read(&copy).map_err(|error| error.to_string())?;
            fs::write(&copy, raw_strings::realign(&text)).map_err(|error| error.to_string())?;
        }

        // In a process of its own, so that no crash of libclang's is the build's.
        let mut helper = Command::new(&self.wrapper);
        helper.arg(discover::OPTION).arg(source.language).args([source.path, &copy]);
        helper.arg("-resource-dir").arg(&self.library.resources).args(&options);
        let output =
            (helper.env("LIBCLANG_PATH", &self.library.file).stdin(Stdio::null()).output())
                .map_err(|error| format!("cannot run {:?}: {error}", self.wrapper))?;
        let verdict = checked(output, "libclang cannot read it")?.stdout;
        if verdict == discover::UNCHANGED.as_bytes() {
            return Ok(None);
        }
        if verdict != discover::QUIET.as_bytes() || !preprocessed.stderr.is_empty() {
            if io::stderr().is_terminal() {
                options.insert(0, "-fcolor-diagnostics".into());
            }
            options.extend(["-fsyntax-only".into(), source.path.into()]);
            diagnostics.extend(self.clang(&options, "it does not compile")?.stderr);
        }
        Ok(Some(copy))
    }

    /// The `wanted` options, without inputs, outputs and what is for the linker.
    fn options(&self, wanted: impl Fn(&Argument) -> bool) -> Vec<OsString> {
        let options = self.invocation.arguments.iter().filter(|argument| {
            argument.input.is_none()
                && argument.output().is_none()
                && argument.linker_words().is_empty()
                && !argument.starts_with("-x")
                && !NOT_FOR_PARSING.iter().any(|it| argument.word == *it)
        });
        options.filter(|argument| wanted(argument)).flat_map(Argument::words).collect()
    }

    /// Makes preprocessing write the dependency file that the whole command would.
    fn dependency_options(&self, source: &Source) -> Vec<OsString> {
        let has = |prefixes: &[&str]| prefixes.iter().any(|it| self.invocation.has_prefix(it));
        let mut options = self.options(is_about_dependencies);
        if has(&["-MD", "-MMD", "-Wp,-MD", "-Wp,-MMD"]) {
            let output = self.invocation.output();
            let object = Path::new(source.path.file_name().unwrap_or_default()).with_extension("o");
            let target = output.unwrap_or(&object);
            if !has(&["-MF", "-Wp,-MD,", "-Wp,-MMD,"]) {
                options.extend(["-MF".into(), target.with_extension("d").into()]);
            }
            if !has(&["-MT", "-MQ"]) {
                options.extend(["-MQ".into(), target.into()]);
            }
        }
        options
    }

    fn clang(&self, args: &[OsString], failure: &str) -> Result<Output, String> {
        checked(self.driver.run(args, Command::output).map_err(|it| it.to_string())?, failure)
    }
}

fn checked(output: Output, failure: &str) -> Result<Output, String> {
    if output.status.success() {
        return Ok(output);
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors.lines().find(|line| line.contains("error")).or(errors.lines().next());
    Err(format!("{failure} ({})", first.unwrap_or(&output.status.to_string())))
}

fn is_about_dependencies(argument: &Argument) -> bool {
    argument.starts_with("-M") || argument.starts_with("-Wp,-M")
}

/// CMake's way with precompiled headers, which the driver would also apply to preprocessed text.
fn forces_a_header(argument: &Argument) -> bool {
    argument.word == "-Xclang"
        && argument.value.as_ref().is_some_and(|it| it == "-include" || it == "-include-pch")
}

fn exempts_files(argument: &Argument) -> bool {
    let word = argument.word.to_string_lossy();
    let options = ["-fsanitize-ignorelist=", "-fsanitize-blacklist="];
    let list =
        options.iter().find_map(|option| fs::read_to_string(word.strip_prefix(option)?).ok());
    list.is_some_and(|list| list.lines().any(|line| line.starts_with("src:")))
}
