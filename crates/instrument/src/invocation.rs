//! Reads a compiler's command line, as far as the wrapper needs to.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// Options whose value is the next argument, which must not be taken for an input.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-o", "-x", "-D", "-U", "-I", "-L", "-l", "-B", "-F", "-T", "-e", "-u", "-z",
    "-MF", "-MT", "-MQ", "-MJ", "-include", "-include-pch", "-imacros", "-isystem", "-iquote",
    "-idirafter", "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-isysroot", "-ivfsoverlay",
    "-Xlinker", "-Xclang", "-Xassembler", "-Xpreprocessor", "-Xanalyzer", "-mllvm", "-target",
    "-arch", "-rpath", "-resource-dir", "--param", "--sysroot", "--config", "--output",
    "--serialize-diagnostics",
];

/// What autoconf and nginx call the programs with which they try out the compiler.
const PROBE_NAMES: [&str; 2] = ["conftest", "autotest"];
/// Folders in which CMake and meson try out the compiler.
const PROBE_FOLDERS: [&str; 3] = ["CMakeTmp", "CMakeScratch", "meson-private"];

/// The names of standard input.
const STANDARD_INPUT: [&str; 2] = ["-", "/dev/stdin"];

/// One argument, with its value if that is a separate one.
#[derive(Debug)]
pub(crate) struct Argument {
    pub word: OsString,
    pub value: Option<OsString>,
    pub input: Option<Input>,
    /// What the last `-x` up to here said, or `none`.
    pub language: String,
}

/// What kind of file an argument names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Source,
    Header,
    Assembly,
    /// An object or a library.
    Linkable,
}

/// What the command makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Product {
    /// Nothing that has C or C++ in it: a version, an assembled file, code for another processor.
    Other,
    /// Preprocessed text, dependencies, a precompiled header, assembly or an object.
    Unlinked,
    /// Objects joined by `-r`.
    Relocatable,
    SharedLibrary,
    Executable,
}

#[derive(Debug)]
pub(crate) struct Invocation {
    pub arguments: Vec<Argument>,
}

impl Invocation {
    pub fn parse(args: &[OsString]) -> Self {
        let mut arguments = Vec::new();
        let mut language = String::from("none");
        let mut args = args.iter().cloned();
        while let Some(word) = args.next() {
            let text = word.to_string_lossy();
            let value = if TAKE_A_VALUE.contains(&&*text) { args.next() } else { None };
            if let Some(joined) = text.strip_prefix("-x") {
                language = value.as_deref().map_or(joined.into(), OsStr::to_string_lossy).into();
            }
            let input = if text == "-" || !text.starts_with('-') {
                Some(classify(Path::new(&word), &language))
            } else {
                text.starts_with("-l").then_some(Input::Linkable)
            };
            arguments.push(Argument { word, value, input, language: language.clone() });
        }
        Self { arguments }
    }

    pub fn has(&self, options: &[&str]) -> bool {
        self.arguments.iter().any(|argument| options.iter().any(|option| argument.word == *option))
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.arguments.iter().any(|argument| argument.starts_with(prefix))
    }

    /// The arguments as they were given, and then `options`, but before any `--`.
    pub fn with(&self, options: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
        let end = self.arguments.iter().position(|argument| argument.word == "--");
        let (before, after) = self.arguments.split_at(end.unwrap_or(self.arguments.len()));
        let before = before.iter().flat_map(Argument::words);
        before.chain(options).chain(after.iter().flat_map(Argument::words)).collect()
    }

    /// What `-o` names.
    pub fn output(&self) -> Option<&Path> {
        self.arguments.iter().rev().find_map(Argument::output)
    }

    pub fn reads_standard_input(&self) -> bool {
        self.has(&STANDARD_INPUT)
    }

    /// Whether an input other than standard input can be read only once.
    pub fn reads_a_pipe(&self) -> bool {
        let inputs = self.arguments.iter().filter(|argument| argument.input.is_some());
        let named = inputs.filter(|input| STANDARD_INPUT.iter().all(|name| input.word != *name));
        named.flat_map(|input| Path::new(&input.word).metadata()).any(|it| it.file_type().is_fifo())
    }

    fn has_input(&self, kinds: &[Input]) -> bool {
        self.arguments.iter().filter_map(|argument| argument.input).any(|it| kinds.contains(&it))
    }

    fn tells_linker(&self, options: &[&str]) -> bool {
        let mut words = self.arguments.iter().flat_map(Argument::linker_words);
        words.any(|word| options.iter().any(|option| option.as_bytes() == word))
    }

    pub fn product(&self) -> Product {
        let stops_early = self.has(&["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--analyze"]);
        // libtool and ninja may hide every object in `-Wl,`, but a query has no `-o`.
        let links = self.has_input(&[Input::Source, Input::Assembly, Input::Linkable])
            || (self.has_prefix("-o") && self.tells_linker(&["--whole-archive"]));
        if self.has(&["-m16", "-m32", "-mx32", "-cc1", "-cc1as"]) {
            Product::Other
        } else if stops_early || !links {
            let has_code = self.has_input(&[Input::Source, Input::Header]);
            if has_code { Product::Unlinked } else { Product::Other }
        } else if self.has(&["-r"]) || self.tells_linker(&["-r", "-i", "--relocatable"]) {
            Product::Relocatable
        } else if self.has(&["-shared", "--shared"])
            || self.tells_linker(&["-shared", "-Bshareable"])
        {
            Product::SharedLibrary
        } else {
            Product::Executable
        }
    }

    /// Whether a build system, running in `folder`, is only asking what the compiler can do.
    pub fn is_probe(&self, folder: &Path) -> bool {
        let for_probes =
            |path: &Path| path.iter().any(|part| PROBE_FOLDERS.iter().any(|name| part == *name));
        let mut inputs = self.arguments.iter().filter(|argument| argument.input.is_some());
        for_probes(folder)
            || inputs.any(|argument| {
                let path = Path::new(&argument.word);
                let stem = path.file_stem().unwrap_or_default();
                for_probes(path)
                    || PROBE_NAMES.iter().any(|name| stem == *name)
                    || (path == "/dev/null" && !self.has(&["-E"]))
            })
    }
}

impl Argument {
    /// The argument as it was given.
    pub fn words(&self) -> impl Iterator<Item = OsString> {
        [Some(self.word.clone()), self.value.clone()].into_iter().flatten()
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        self.word.as_encoded_bytes().starts_with(prefix.as_bytes())
    }

    /// The file that this names as the output.
    pub fn output(&self) -> Option<&Path> {
        match self.word.as_bytes() {
            b"-o" | b"--output" => self.value.as_ref().map(Path::new),
            word => {
                let joined = word.strip_prefix(b"--output=").or(word.strip_prefix(b"-o"));
                joined.map(|path| Path::new(OsStr::from_bytes(path)))
            }
        }
    }

    /// What this passes straight to the linker.
    pub fn linker_words(&self) -> Vec<&[u8]> {
        match (self.word.as_encoded_bytes(), &self.value) {
            (b"-Xlinker", Some(value)) => vec![value.as_encoded_bytes()],
            (b"-z", Some(value)) => vec![b"-z", value.as_encoded_bytes()],
            ([b'-', b'W', b'l', b',', list @ ..], _) => list.split(|&byte| byte == b',').collect(),
            _ => vec![],
        }
    }
}

fn classify(path: &Path, language: &str) -> Input {
    match language {
        "none" => match path.extension().and_then(OsStr::to_str).unwrap_or_default() {
            "c" | "i" | "ii" | "C" | "cc" | "CC" | "cp" | "cpp" | "CPP" | "cxx" | "CXX" | "c++"
            | "cppm" | "m" | "mm" => Input::Source,
            "h" | "H" | "hh" | "hpp" | "hxx" => Input::Header,
            "s" | "S" | "asm" => Input::Assembly,
            _ if path == "-" => Input::Source,
            _ => Input::Linkable,
        },
        _ if language.starts_with("assembler") => Input::Assembly,
        _ if language.ends_with("-header") => Input::Header,
        _ => Input::Source,
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn products() {
        for (line, product) in [
            ("", Product::Other),
            ("-v", Product::Other),
            ("-Wl,--version", Product::Other),
            ("-print-search-dirs -isystem include", Product::Other),
            ("-c a.S -o a.c", Product::Other),
            ("-c -x assembler a.c", Product::Other),
            ("-m32 a.c", Product::Other),
            ("-E -", Product::Unlinked),
            ("-MM a.c", Product::Unlinked),
            ("-x c++-header a -o a.pch", Product::Unlinked),
            ("-r a.o", Product::Relocatable),
            ("-nostdlib -Wl,-r a.o", Product::Relocatable),
            ("-shared -o a.so -Wl,--whole-archive,a.a", Product::SharedLibrary),
            ("-v -MD a.c", Product::Executable),
            ("-Xlinker -E a.o", Product::Executable),
            ("-xc -", Product::Executable),
        ] {
            assert_eq!(parse(line).product(), product, "{line}");
        }
    }

    #[test]
    fn probes() {
        let project = Path::new("/project");
        assert!(parse("-o conftest conftest.c").is_probe(project));
        assert!(parse("b/meson-private/tmp1/testfile.c").is_probe(project));
        assert!(parse("a.o").is_probe(Path::new("/b/CMakeFiles/CMakeScratch/TryCompile-x")));
        assert!(!parse("-c server.c -o /dev/null").is_probe(project));
    }
}
