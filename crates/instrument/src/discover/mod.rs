//! Finds the assignments in one source file with libclang, and rewrites its preprocessed text.
//!
//! Both texts are parsed. The preprocessed one gives the places to edit, also inside macros; the
//! original gives the names of `#define`d constants, and tells whether there are warnings to show.

mod edit;
mod locals;
mod macros;
mod names;
mod places;
pub(crate) mod pragmas;
mod prelude;
pub(crate) mod raw_strings;
mod survey;
mod tree;
mod types;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::{fs, thread};

use clang::diagnostic::Severity;
use clang::{Clang, Index, Unsaved};

use prelude::Dialect;
use survey::Survey;
use tree::Function;

/// Makes the wrapper do this instead of compiling. The language, the source, its preprocessed copy
/// and the compiler's options follow.
pub(crate) const OPTION: &str = "--statewalk-discover";

/// Printed when the file has nothing to record.
pub(crate) const UNCHANGED: &str = "unchanged";
/// Printed when the copy was rewritten and the original has no warnings.
pub(crate) const QUIET: &str = "quiet";

/// Trees are walked by recursion, and a chain of `else if` is as deep as it is long.
const STACK: usize = 256 << 20;

pub(crate) fn main(args: &[OsString]) -> ExitCode {
    let args: Option<Vec<_>> = args.iter().map(|arg| arg.to_str().map(String::from)).collect();
    let work = move || match args.as_deref() {
        Some([language, source, copy, options @ ..]) => rewrite(language, source, copy, options),
        _ => Err("an argument is missing or is not UTF-8".into()),
    };
    match thread::Builder::new().stack_size(STACK).spawn(work).map(|thread| thread.join()) {
        Ok(Ok(Ok(verdict))) if io::stdout().write_all(verdict.as_bytes()).is_ok() => {
            return ExitCode::SUCCESS;
        }
        Ok(Ok(Err(problem))) => drop(writeln!(io::stderr(), "{problem}")),
        _ => {}
    }
    ExitCode::FAILURE
}

fn rewrite(
    language: &str,
    source: &str,
    copy: &str,
    options: &[String],
) -> Result<&'static str, String> {
    let is_cxx = language == "c++";
    let text = fs::read(copy).map_err(|error| error.to_string())?;
    // The process is about to end, and freeing a large tree takes time.
    let index = &*Box::leak(Box::new(Index::new(Box::leak(Box::new(Clang::new()?)), false, false)));
    let parse = |path: &str, options: &[String]| {
        let unit = index.parser(path).arguments(options).parse();
        unit.map(|unit| &*Box::leak(Box::new(unit))).map_err(|error| error.to_string())
    };

    let plain_options = for_preprocessed(options, is_cxx);
    let preprocessed = parse(copy, &plain_options)?;
    let diagnostics = preprocessed.get_diagnostics();
    if let Some(error) = diagnostics.iter().find(|it| it.get_severity() >= Severity::Error) {
        let (file, line, _) = error.get_location().get_presumed_location();
        return Err(format!("{file}:{line}: {}", error.get_text()));
    }
    let functions = tree::functions(preprocessed.get_entity());
    if functions.is_empty() {
        return Ok(UNCHANGED);
    }
    let original = parse(source, options)?;
    let twins = tree::functions(original.get_entity());
    if twins.len() != functions.len() {
        return Err("it has other functions once it is preprocessed".into());
    }

    let mut survey = Survey::new(&text, is_cxx);
    for (function, twin) in functions.into_iter().zip(twins) {
        survey.function(&Function::new(function, twin, &text));
    }
    if survey.record.is_empty() {
        return Ok(UNCHANGED);
    }
    let dialect = if is_cxx { cxx_dialect(index, copy, &plain_options)? } else { Dialect::C };
    let rewritten = edit::apply(&text, &survey.wraps, &survey.record.encode(), dialect);
    fs::write(copy, rewritten).map_err(|error| error.to_string())?;
    Ok(if original.get_diagnostics().is_empty() { QUIET } else { "warnings" })
}

/// Asks libclang which C++ the `options` choose. It reads a text of ours in place of `path`.
fn cxx_dialect(index: &Index, path: &str, options: &[String]) -> Result<Dialect, String> {
    let question = [Unsaved::new(path, "#if __cplusplus >= 201103L\nint yes;\n#endif\n")];
    let unit = index.parser(path).arguments(options).unsaved(&question).parse();
    let answers = unit.as_ref().map_err(ToString::to_string)?.get_entity().get_children();
    let is_modern = answers.iter().any(|it| it.get_name().is_some_and(|name| name == "yes"));
    Ok(if is_modern { Dialect::Cxx11 } else { Dialect::Cxx98 })
}

/// libclang takes no preprocessed input as such, so nothing may be defined or included again.
fn for_preprocessed(options: &[String], is_cxx: bool) -> Vec<String> {
    let mut kept = Vec::new();
    let mut options = options.iter().peekable();
    while let Some(option) = options.next() {
        let includes =
            |it: &&String| ["-include", "-include-pch", "-imacros"].contains(&it.as_str());
        if option == "-D" || includes(&option) {
            options.next();
        } else if option == "-Xclang" && options.next_if(includes).is_some() {
            options.nth(1);
        } else if !["-D", "-Wp,", "-include", "--include=", "-imacros"]
            .iter()
            .any(|it| option.starts_with(it))
        {
            kept.push(option.clone());
        }
    }
    let language = if is_cxx { "-xc++" } else { "-xc" };
    kept.extend(["-undef", "-w", "-Wno-everything", language].map(String::from));
    kept
}
