//! Reads what `--trace-symbol` makes ld, gold and lld print.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;

/// The starts of the names of sanitizers' runtimes.
const RUNTIMES: [&str; 5] = ["libclang_rt.", "libasan.", "libtsan.", "liblsan.", "libubsan."];

/// The options that make the linker name each file that uses or defines one of `names`.
pub(super) fn options(names: &BTreeSet<String>) -> impl Iterator<Item = OsString> {
    names.iter().map(|name| format!("-Wl,--trace-symbol={name}").into())
}

/// One of the linker's inputs.
#[derive(Debug, Hash, PartialEq)]
pub(super) enum File {
    Shared(PathBuf),
    Object(PathBuf),
    Member { archive: PathBuf, name: String },
}

impl File {
    fn parse(text: &str) -> Self {
        let name = Path::new(text).file_name().unwrap_or_default().to_string_lossy();
        match text.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')) {
            Some((archive, name)) => Self::Member { archive: archive.into(), name: name.into() },
            None if name.ends_with(".so") || name.contains(".so.") => Self::Shared(text.into()),
            None => Self::Object(text.into()),
        }
    }

    fn is_called(&self, start: &str) -> bool {
        let (Self::Shared(path) | Self::Object(path) | Self::Member { archive: path, .. }) = self;
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
    }

    /// Whether its code becomes part of the product.
    fn is_inside(&self) -> bool {
        !matches!(self, Self::Shared(_))
    }
}

/// The files that use and define each function, in the linker's order, without the runtime's.
#[derive(Default)]
pub(super) struct Trace {
    uses: Vec<(String, File)>,
    definitions: Vec<(String, File)>,
}

impl Trace {
    /// Takes the lines about `names` out of `output`.
    pub fn take(output: &mut Output, names: &BTreeSet<String>) -> Self {
        let mut trace = Self::default();
        for stream in [&mut output.stdout, &mut output.stderr] {
            let lines = stream.split_inclusive(|&byte| byte == b'\n');
            let others =
                lines.filter(|line| trace.read(&String::from_utf8_lossy(line), names).is_none());
            *stream = others.flatten().copied().collect();
        }
        trace
    }

    /// Gives `None` if `line` is no part of the trace.
    fn read(&mut self, line: &str, names: &BTreeSet<String>) -> Option<()> {
        let (start, statement) = line.trim_end().rsplit_once(": ")?;
        let (verb, name) = statement.rsplit_once(' ').filter(|(_, name)| names.contains(*name))?;
        let list = match verb {
            "reference to" => &mut self.uses,
            "definition of" | "shared definition of" | "common definition of" => {
                &mut self.definitions
            }
            "lazy definition of" => return Some(()),
            _ => return None,
        };
        let file = File::parse(start.rsplit(": ").next()?);
        // libc keeps some of these for old programs, but no new one can be linked with them.
        if !RUNTIMES.iter().any(|name| file.is_called(name)) && !file.is_called("libc.so") {
            list.push((name.into(), file));
        }
        Some(())
    }

    pub fn is_used(&self, function: &str) -> bool {
        files(&self.uses, function).next().is_some()
    }

    pub fn is_used_inside(&self, function: &str) -> bool {
        files(&self.uses, function).any(File::is_inside)
    }

    pub fn is_defined_inside(&self, function: &str) -> bool {
        files(&self.definitions, function).any(File::is_inside)
    }

    pub fn provider(&self, function: &str) -> Option<&File> {
        files(&self.definitions, function).next()
    }
}

fn files<'a>(list: &'a [(String, File)], function: &str) -> impl Iterator<Item = &'a File> {
    list.iter().filter(move |(name, _)| name == function).map(|(_, file)| file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_linkers_lines_are_read_and_no_others() {
        let error = "a.c:(.text+0x5): undefined reference to `crypt'\n";
        let traced = "/usr/bin/ld: /lib/libasan.so: definition of crypt\n\
                      /usr/bin/ld: a.o: reference to crypt\n";
        let mut output = Output {
            status: Default::default(),
            stdout: b"b.a: lazy definition of crypt\nb.a(c.o): definition of crypt\n".into(),
            stderr: format!("{traced}{error}").into(),
        };
        let trace = Trace::take(&mut output, &["crypt".into()].into());
        assert!(trace.is_used_inside("crypt") && output.stdout.is_empty());
        let member = File::Member { archive: "b.a".into(), name: "c.o".into() };
        assert_eq!(trace.provider("crypt"), Some(&member));
        assert_eq!(output.stderr, error.as_bytes());
    }
}
