//! What the files in the current folder tell of a project.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

/// The file that shows each build system, with its command. One that makes another's file comes first.
const SYSTEMS: [(&str, &str); 9] = [
    ("Cargo.toml", "cargo build"),
    ("go.mod", "go build -o fuzz-build/ ./..."),
    ("meson.build", "sh -c 'meson setup fuzz-build && ninja -C fuzz-build'"),
    ("CMakeLists.txt", "sh -c 'cmake -B fuzz-build && cmake --build fuzz-build'"),
    ("configure", "sh -c './configure && make'"),
    ("configure.ac", "sh -c 'autoreconf --install && ./configure && make'"),
    ("GNUmakefile", "make"),
    ("Makefile", "make"),
    ("makefile", "make"),
];
/// Folders that hold the build's own tools, tests, or other projects.
const PASSED_OVER: [&str; 10] = [
    "CMakeFiles",
    "meson-private",
    "deps",
    "incremental",
    "node_modules",
    "corpus",
    "t",
    "test",
    "tests",
    "vendor",
];
/// A program that can serve has one of these among its symbols.
const SIGNS: [&[u8]; 3] = [b"\0bind\0", b"\0bind@", b"syscall.Bind"];
const MOST_ENTRIES: usize = 100_000;
const MOST_PROGRAMS: usize = 8;
const LARGEST_PROGRAM: u64 = 1 << 30;

pub struct Build {
    /// The file that it was known by.
    pub file: &'static str,
    pub command: &'static str,
}

pub fn build_command() -> Option<Build> {
    let known = SYSTEMS.into_iter().find(|(file, _)| Path::new(file).is_file());
    known.map(|(file, command)| Build { file, command })
}

pub fn seeds() -> Option<&'static str> {
    ["seeds", "fuzz/seeds", "tests/seeds"].into_iter().find(|it| Path::new(it).is_dir())
}

fn may_serve(path: &Path) -> bool {
    let is_program =
        |it: fs::Metadata| it.permissions().mode() & 0o100 != 0 && it.len() <= LARGEST_PROGRAM;
    let is_library = path.to_string_lossy().contains(".so");
    let bytes = (!is_library && path.metadata().is_ok_and(is_program))
        .then(|| fs::read(path).ok())
        .flatten();
    bytes.is_some_and(|it| {
        it.starts_with(b"\x7fELF") && SIGNS.iter().any(|sign| memmem::find(&it, sign).is_some())
    })
}

/// The programs here that may be servers, the nearest first.
pub fn programs() -> Vec<PathBuf> {
    let (mut folders, mut programs, mut left) =
        (VecDeque::from([PathBuf::from(".")]), Vec::new(), MOST_ENTRIES);
    while let Some(folder) = folders.pop_front().filter(|_| programs.len() < MOST_PROGRAMS) {
        let mut entries: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().take(left).collect();
        left -= entries.len();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            match entry.file_type() {
                _ if name.starts_with('.') || PASSED_OVER.contains(&&*name) => {}
                Ok(kind) if kind.is_dir() => folders.push_back(entry.path()),
                Ok(kind) if kind.is_file() && may_serve(&entry.path()) => {
                    programs.push(entry.path())
                }
                _ => {}
            }
        }
    }
    programs.truncate(MOST_PROGRAMS);
    programs
}
