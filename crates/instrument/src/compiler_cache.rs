//! Keeps ccache and sccache from reusing an object that was built with other settings.
//!
//! A cache in front of the wrapper sees neither the flags that the wrapper adds nor the variables
//! that choose them. It does hash the preprocessor's output, so the wrapper adds a stamp of its
//! settings to that. A cache also has a direct mode, in which it hashes the source files and runs no
//! preprocessor. It gives that mode up for a source that includes a file whose meaning may change.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::hash::Hash;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use crate::compiler::{Compiler, Language};
use crate::invocation::Invocation;
use crate::{Error, cache, rewrite};

/// Caches look for this word even in a comment.
const USES_THE_TIME: &str =
    "/* __TIME__ keeps a compiler cache from skipping the preprocessor. */\n";

/// Makes any cache that `build` starts ask the wrapper in `folder` about every file.
pub(crate) fn prepare(build: &mut Command, folder: &Path) {
    // A cache that is told not to check the compiler would directly find a plain compiler's objects.
    build.env("CCACHE_NODIRECT", "1").env_remove("CCACHE_DIRECT").env("SCCACHE_DIRECT", "false");
    // State variables are found only in the original source.
    build.env("CCACHE_CPP2", "1").env_remove("CCACHE_NOCPP2");
    // With this variable, ccache does not look for the compiler on PATH.
    if let Some(own) = env::var_os("CCACHE_PATH")
        && let Ok(path) = env::join_paths(iter::once(folder.into()).chain(env::split_paths(&own)))
    {
        build.env("CCACHE_PATH", path);
    }
}

/// The cache that has started this process.
pub(crate) struct Caller {
    /// A file that turns the direct mode off, if that is on.
    barrier: Option<PathBuf>,
    /// Whether the cache runs no preprocessor at all, and reads the dependency file instead.
    trusts_dependencies: bool,
}

impl Caller {
    /// Looks for a cache, if `invocation` is one of those from which a cache learns about a source.
    pub fn find(invocation: &Invocation) -> Result<Option<Self>, Error> {
        let dependencies = ["-MD", "-MMD", "-Wp,-MD", "-Wp,-MMD"];
        if !invocation.has(&["-E"]) && !dependencies.iter().any(|it| invocation.has_prefix(it)) {
            return Ok(None);
        }
        for program in ancestors() {
            let name = program.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("ccache") {
                return Self::ccache(&program).map(Some);
            } else if name.starts_with("sccache") {
                return Ok(Some(Self { barrier: Some(no_file()), trusts_dependencies: false }));
            }
        }
        Ok(None)
    }

    fn ccache(program: &Path) -> Result<Self, Error> {
        let output = Command::new(program).arg("--show-config").output();
        let config = output.map(|it| it.stdout).unwrap_or_default();
        let config = String::from_utf8_lossy(&config);
        if config.contains("direct_mode = false") {
            return Ok(Self { barrier: None, trusts_dependencies: false });
        }
        // Current versions cache nothing that includes what is no file, so that is the last resort.
        let is_sloppy = config.is_empty() || config.contains("time_macros");
        let barrier = if is_sloppy { no_file() } else { file_that_uses_the_time()? };
        let trusts_dependencies = config.contains("depend_mode = true");
        Ok(Self { barrier: Some(barrier), trusts_dependencies })
    }

    /// The options that get the barrier into a dependency file.
    pub fn options(&self) -> Vec<OsString> {
        let barrier = self.barrier.iter().filter(|_| self.trusts_dependencies);
        barrier.flat_map(|file| ["-include".into(), file.into()]).collect()
    }

    /// Adds the stamp to the text that `invocation` has just preprocessed with these `settings`.
    pub fn stamp(
        &self,
        invocation: &Invocation,
        compiler: &Compiler,
        settings: impl Hash,
    ) -> Result<(), Error> {
        // In blanks, since sccache asks for text without line markers.
        let key = key(compiler, settings)?;
        let bits = key.bytes().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1));
        let mut stamp: String = bits.map(|bit| if bit == 0 { ' ' } else { '\t' }).collect();
        stamp.push('\n');
        if let Some(barrier) = self.barrier.as_ref().filter(|_| !invocation.has(&["-P"])) {
            stamp.insert_str(0, &format!("# 1 \"{}\"\n", barrier.display()));
        }
        match invocation.output().filter(|path| *path != "-") {
            Some(path) => (OpenOptions::new().append(true).open(path))
                .and_then(|mut text| text.write_all(stamp.as_bytes()))
                .map_err(Error::io("write", path)),
            None => io::stdout().write_all(stamp.as_bytes()).map_err(Error::io("write", "-")),
        }
    }
}

/// Sums up all that decides an object, besides its source and its arguments.
fn key(compiler: &Compiler, settings: impl Hash) -> Result<String, Error> {
    let wrapper = env::current_exe().and_then(|path| path.metadata()?.modified()).ok();
    // The compiler's own file may be a script, or another cache.
    let version = compiler.command(Language::C).arg("--version").output();
    let version = version.map_err(Error::io("run", compiler.path()))?.stdout;
    let discovers = rewrite::is_wanted() && !compiler.is_gcc && compiler.library().is_ok();
    Ok(cache::key((settings, wrapper, compiler.modified(), version, discovers)))
}

/// The programs of this process's parent, of its parent, and so on.
fn ancestors() -> impl Iterator<Item = PathBuf> {
    let parent = |process: &u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    let processes = iter::successors(Some(std::os::unix::process::parent_id()), parent);
    processes.flat_map(|process| fs::read_link(format!("/proc/{process}/exe")))
}

fn no_file() -> PathBuf {
    "/dev/null".into()
}

fn file_that_uses_the_time() -> Result<PathBuf, Error> {
    let path = cache::folder()?.join("uses-the-time.h");
    if !path.exists() {
        cache::write(&path, USES_THE_TIME, 0o644)?;
    }
    Ok(path)
}
