//! Finds the real compiler.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};

use crate::Error;
use crate::sanitizer::Sanitizers;

/// The variable that names the compiler.
pub(crate) const VARIABLE: &str = "STATEWALK_CLANG";

/// The file name of the wrapper's executable.
pub(crate) const WRAPPER: &str = "statewalk-cc";

/// Which of clang's drivers to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// `clang`.
    C,
    /// `clang++`.
    Cxx,
}

pub(crate) struct Clang(PathBuf);

/// The libclang that came with a compiler.
pub(crate) struct Library {
    pub file: PathBuf,
    /// The folder of the compiler's own headers.
    pub resources: PathBuf,
}

impl Library {
    /// `resources` is `lib/clang/VERSION`, and the library is in `lib`.
    fn beside(resources: PathBuf) -> Option<Self> {
        let entries = resources.parent()?.parent()?.read_dir().ok()?;
        let version = resources.file_name()?.to_str()?.split('.').next()?;
        let names = [
            format!("libclang-{version}.so"),
            format!("libclang.so.{version}"),
            "libclang.so".into(),
        ];
        let files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        let is_called = |file: &Path, name: &str| {
            file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(name.as_bytes()))
                && file.is_file()
        };
        let file =
            names.iter().find_map(|name| files.iter().filter(|it| is_called(it, name)).min())?;
        Some(Self { file: file.clone(), resources })
    }
}

impl Clang {
    /// The one in [`VARIABLE`], or else `clang`, or else the newest `clang-N`.
    pub fn find() -> Result<Self, Error> {
        let Some(name) = env::var_os(VARIABLE).filter(|name| !name.is_empty()) else {
            let found = on_path("clang".as_ref()).or_else(|| newest(&search_path()));
            return found.map(Self).ok_or(Error::NoClang);
        };
        let found = if name.as_encoded_bytes().contains(&b'/') {
            path::absolute(&name).ok().filter(|path| is_program(path))
        } else {
            on_path(&name)
        };
        found.filter(|path| !is_wrapper(path)).map(Self).ok_or(Error::BadClang(name.into()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn command(&self, language: Language) -> Command {
        let mut command = Command::new(&self.0);
        // A `clang` that is really ccache looks for the next one on PATH, which must not be us.
        if let (Some(_), Ok(path)) = (env::var_os("PATH"), env::join_paths(search_path())) {
            command.env("PATH", path);
        }
        if language == Language::Cxx {
            command.arg("--driver-mode=g++");
        }
        command
    }

    /// The libclang of the same version, or what to do about its absence.
    pub fn library(&self) -> Result<Library, String> {
        // Asking takes as long as compiling a small file, so look in the usual place first.
        let usual = || {
            let real = self.0.canonicalize().ok()?;
            real.file_name()?.to_str()?.strip_prefix("clang")?;
            let versions = real.parent()?.with_file_name("lib/clang").read_dir().ok()?;
            let mut folders: Vec<_> =
                versions.flatten().flat_map(|it| it.path().canonicalize()).collect();
            folders.dedup();
            Library::beside(folders.pop().filter(|_| folders.is_empty())?)
        };
        let asked = || {
            let output = self.command(Language::C).arg("-print-resource-dir").output().ok()?;
            Library::beside(String::from_utf8(output.stdout).ok()?.trim_end().into())
        };
        usual().or_else(asked).ok_or_else(|| {
            format!(
                "{:?} has no libclang: install it (on Debian and Ubuntu, `apt install libclang-dev`, \
                 or libclang-N-dev for clang-N) or set STATEWALK_DISCOVERY=off",
                self.0
            )
        })
    }

    /// Fails if a runtime library that a link would need is not installed.
    pub fn check_runtime(&self, sanitizers: Sanitizers) -> Result<(), Error> {
        let plan = (self.command(Language::C).args(sanitizers.flags()))
            .args(["-###", "-x", "c", "/dev/null"])
            .output()
            .map_err(Error::io("run", &self.0))?;
        let plan = String::from_utf8_lossy(&plan.stderr);
        let mut runtimes =
            plan.split('"').filter(|word| word.contains("libclang_rt.") && word.ends_with(".a"));
        let Some(file) = runtimes.find(|file| !Path::new(file).exists()) else { return Ok(()) };
        let major = plan.split_once("clang version ").and_then(|(_, rest)| rest.split_once('.'));
        let package = match major {
            Some((major, _)) => format!("libclang-rt-{major}-dev"),
            None => "libclang-rt-dev".to_owned(),
        };
        Err(Error::NoRuntime { file: file.into(), package })
    }
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

fn is_wrapper(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.ends_with(WRAPPER) || real.ends_with("statewalk-cxx"))
}

/// PATH without the folders in which the wrapper stands in for clang.
fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|folder| !is_wrapper(&folder.join("clang"))).collect()
}

pub(crate) fn on_path(name: &OsStr) -> Option<PathBuf> {
    let found = search_path().iter().map(|folder| folder.join(name)).find(|path| is_program(path));
    path::absolute(found?).ok()
}

fn newest(folders: &[PathBuf]) -> Option<PathBuf> {
    let entries = folders.iter().rev().filter_map(|folder| folder.read_dir().ok()).flatten();
    let versions = entries.flatten().filter_map(|entry| {
        let version: u32 = entry.file_name().to_str()?.strip_prefix("clang-")?.parse().ok()?;
        is_program(&entry.path()).then(|| (version, entry.path()))
    });
    path::absolute(versions.max_by_key(|(version, _)| *version)?.1).ok()
}
