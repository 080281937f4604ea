//! Finds the real compiler.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use rustix::fs::{Access, access};

use crate::Error;
use crate::sanitizer::{Sanitizer, Sanitizers};

/// The variable that names clang.
const VARIABLE: &str = "STATEWALK_CLANG";
/// The variable that chooses gcc instead, and names it.
const GCC_VARIABLE: &str = "STATEWALK_GCC";

/// The file name of the wrapper's executable.
pub(crate) const WRAPPER: &str = "statewalk-cc";

/// The language, which chooses the compiler driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    /// `clang` or `gcc`.
    C,
    /// `clang++` or `g++`.
    Cxx,
}

pub(crate) struct Compiler {
    path: PathBuf,
    pub is_gcc: bool,
}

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

impl Compiler {
    /// The gcc in [`GCC_VARIABLE`], or else `gcc` if that is wanted. Otherwise the clang in
    /// [`VARIABLE`], or else `clang`, or else the newest `clang-N`.
    pub fn find(wants_gcc: bool) -> Result<Self, Error> {
        let given = |variable| env::var_os(variable).filter(|name| !name.is_empty());
        let gcc = given(GCC_VARIABLE).or_else(|| wants_gcc.then(|| "gcc".into()));
        let is_gcc = gcc.is_some();
        let Some(name) = gcc.or_else(|| given(VARIABLE)) else {
            let found = on_path("clang".as_ref()).or_else(|| newest(&search_path()));
            return found.map(|path| Self { path, is_gcc }).ok_or(Error::NoClang);
        };
        let found = if name.as_encoded_bytes().contains(&b'/') {
            path::absolute(&name).ok().filter(|path| is_program(path))
        } else {
            on_path(&name)
        };
        let is_named_well = !is_gcc
            || name.to_string_lossy().rsplit('/').next().is_some_and(|last| last.contains("gcc"));
        match found.filter(|path| !is_wrapper(path) && is_named_well) {
            Some(path) => Ok(Self { path, is_gcc }),
            None if is_gcc => Err(Error::BadGcc(name.into())),
            None => Err(Error::BadClang(name.into())),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tells this compiler from an earlier one in the same place.
    pub fn modified(&self) -> Option<SystemTime> {
        self.path.metadata().and_then(|file| file.modified()).ok()
    }

    /// The environment variable that names this compiler.
    pub fn variable(&self) -> &'static str {
        if self.is_gcc { GCC_VARIABLE } else { VARIABLE }
    }

    /// gcc has a program of its own for C++, as `g++-12` is beside `gcc-12`.
    pub fn driver(&self, language: Language) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        match name.rsplit_once("gcc").filter(|_| self.is_gcc && language == Language::Cxx) {
            Some((before, after)) => self.path.with_file_name(format!("{before}g++{after}")),
            None => self.path.clone(),
        }
    }

    pub fn command(&self, language: Language) -> Command {
        let mut command = Command::new(self.driver(language));
        // A `clang` that is really ccache looks for the next one on PATH, which must not be us.
        if let (Some(_), Ok(path)) = (env::var_os("PATH"), env::join_paths(search_path())) {
            command.env("PATH", path);
        }
        if language == Language::Cxx && !self.is_gcc {
            command.arg("--driver-mode=g++");
        }
        command
    }

    /// The libclang of the same version, or what to do about its absence.
    pub fn library(&self) -> Result<Library, String> {
        // Asking takes as long as compiling a small file, so look in the usual place first.
        let usual = || {
            let real = self.path.canonicalize().ok()?;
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
                self.path
            )
        })
    }

    /// Where the library with this file name is, if the compiler's own folders have it.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        let output = self.command(Language::C).arg(format!("-print-file-name={name}")).output();
        let path = PathBuf::from(String::from_utf8(output.ok()?.stdout).ok()?.trim_end());
        (path.is_absolute() && path.is_file()).then_some(path)
    }

    /// The commands that would make an executable with `flags`, as `-###` prints them.
    fn plan(&self, flags: &[impl AsRef<OsStr>]) -> Result<String, Error> {
        let plan = (self.command(Language::C).args(flags).args(["-###", "-x", "c", "/dev/null"]))
            .output()
            .map_err(Error::io("run", &self.path))?;
        Ok(String::from_utf8_lossy(&plan.stderr).into_owned())
    }

    /// The sanitizers' runtimes that an executable gets with `flags`.
    pub fn runtimes(&self, flags: &[impl AsRef<OsStr>]) -> Result<Vec<PathBuf>, Error> {
        let plan = self.plan(flags)?;
        if !self.is_gcc {
            return Ok(clang_runtimes(&plan).map(PathBuf::from).collect());
        }
        let libraries = plan.split_whitespace().filter_map(|word| word.strip_prefix("-l"));
        let runtimes = libraries.filter(|name| name.ends_with("san"));
        Ok(runtimes.filter_map(|name| self.file(&format!("lib{name}.so"))).collect())
    }

    /// Fails if a runtime library that a link would need is not installed.
    pub fn check_runtime(&self, sanitizers: Sanitizers) -> Result<(), Error> {
        if self.is_gcc {
            // gcc's runtimes are installed with gcc.
            return if sanitizers.base == Sanitizer::Memory { Err(Error::NoMsan) } else { Ok(()) };
        }
        let plan = self.plan(&sanitizers.flags(false))?;
        let mut runtimes = clang_runtimes(&plan);
        let Some(file) = runtimes.find(|file| !Path::new(file).exists()) else { return Ok(()) };
        let major = plan.split_once("clang version ").and_then(|(_, rest)| rest.split_once('.'));
        let package = match major {
            Some((major, _)) => format!("libclang-rt-{major}-dev"),
            None => "libclang-rt-dev".to_owned(),
        };
        Err(Error::NoRuntime { file: file.into(), package })
    }
}

fn clang_runtimes(plan: &str) -> impl Iterator<Item = &str> {
    plan.split('"').filter(|word| word.contains("libclang_rt.") && word.ends_with(".a"))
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
