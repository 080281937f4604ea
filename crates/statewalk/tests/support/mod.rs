//! Builds small targets and runs the `statewalk` command on them, in a temporary folder.
#![allow(dead_code, reason = "each test file uses its own share")]

pub mod clang;
pub mod native;
pub mod readers;
pub mod redis;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub fn puzzles() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/puzzles")
}

/// A command that has ended.
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("statewalk prints only text");
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ended {
    fn both(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}", self.both());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.both().contains(text), "no {text:?} in:\n{}", self.both());
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.both().contains(text), "{text:?} in:\n{}", self.both());
        self
    }
}

/// A folder to work in.
pub struct Bench {
    folder: TempDir,
    clang: &'static str,
}

impl Bench {
    pub fn new() -> Self {
        Self::with_clang("clang-14")
    }

    pub fn with_clang(clang: &'static str) -> Self {
        Self { folder: TempDir::new().unwrap(), clang }
    }

    /// A bench with `./server`, built from `source`, which may use what `puzzle.h` has.
    pub fn with_server(source: &str) -> Self {
        let bench = Self::new();
        bench.build_server(source, "address");
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn build_server(&self, source: &str, sanitizer: &str) {
        self.write("server.c", &format!("#include \"puzzle.h\"\n{source}"));
        self.compile(&self.path("server.c"), sanitizer, "-o server");
    }

    pub fn compile(&self, source: &Path, sanitizer: &str, flags: &str) {
        let compiler =
            if source.extension().is_some_and(|ending| ending == "cc") { "$CXX" } else { "$CC" };
        let script =
            format!(r#"{compiler} -O1 -Wall -Wextra -Werror -pthread -I "$1" "$0" {flags}"#);
        let mut command = self.command(&format!("build --sanitizer {sanitizer} -- sh -c"));
        Ended::from(command.arg(script).arg(source).arg(puzzles()).output().unwrap()).exits(0);
    }

    /// Builds `source` as a stock program would be, with `statewalk.h` at hand.
    pub fn compile_plain(&self, source: &Path, name: &str) {
        let include = Path::new(env!("CARGO_MANIFEST_DIR")).join("../instrument/include");
        let mut command = Command::new(self.clang);
        command.args(["-O1", "-fPIE", "-pie", "-I"]).arg(puzzles()).arg("-I").arg(include);
        let built = command.arg(source).arg("-o").arg(self.path(name)).output();
        Ended::from(built.expect("clang is missing: run scripts/setup tests")).exits(0);
    }

    /// `arguments` are split at blanks. A campaign with a seed also gets a fixed date, so that it
    /// is the same on every day.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_statewalk"));
        let mut words: Vec<_> = arguments.split_whitespace().collect();
        if words.first() == Some(&"run") && words.contains(&"--seed") && !words.contains(&"--clock")
        {
            words.insert(1, "--clock=2027-01-15T08:00:00Z");
        }
        command.args(words).current_dir(self.folder.path());
        command
            .env("STATEWALK_CLANG", self.clang)
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub fn statewalk(&self, arguments: &str) -> Ended {
        self.command(arguments).output().unwrap().into()
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        self.spawn_with(arguments, &[])
    }

    pub fn spawn_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Running {
        let mut command = self.command(arguments);
        command.envs(variables.iter().copied());
        Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// The status of a campaign, or null if it has not begun.
    pub fn status(&self, out: &str) -> serde_json::Value {
        let ended = self.statewalk(&format!("status {out} --json"));
        serde_json::from_str(&ended.stdout).unwrap_or_default()
    }

    /// The findings of a campaign, each as `KIND in FUNCTION` and its folder.
    pub fn findings(&self, out: &str) -> Vec<(String, String)> {
        let describe = |finding: &serde_json::Value| {
            let [kind, function, id] =
                ["kind", "function", "id"].map(|k| finding[k].as_str().unwrap());
            (format!("{kind} in {function}"), format!("{out}/findings/{id}"))
        };
        self.status(out)["findings"].as_array().unwrap().iter().map(describe).collect()
    }

    /// The names and contents of the files in a folder.
    pub fn files(&self, folder: &str) -> Vec<(String, String)> {
        let read = |entry: fs::DirEntry| {
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
        };
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut files: Vec<_> = entries.map(|entry| read(entry.unwrap())).collect();
        files.sort();
        files
    }
}

/// A command in the background, which is killed if its test fails.
pub struct Running(Option<Child>);

impl Running {
    pub fn id(&self) -> i32 {
        self.0.as_ref().unwrap().id() as i32
    }

    /// Waits for a worker of this command other than `previous`.
    pub fn worker(&self, previous: Option<i32>) -> i32 {
        eventually("a worker", || {
            let processes = fs::read_dir("/proc").unwrap();
            let mut ids =
                processes.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            ids.find(|&id| {
                // Until it has executed itself, a child has the arguments of its parent.
                let is_worker = |line: Vec<u8>| line.starts_with(b"statewalk\0worker\0");
                Some(id) != previous
                    && parent(id) == Some(self.id())
                    && fs::read(format!("/proc/{id}/cmdline")).is_ok_and(is_worker)
            })
        })
    }

    pub fn wait(mut self) -> Ended {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The parent of a process that has not ended.
pub fn parent(process: i32) -> Option<i32> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit(')').next()?.split_whitespace();
    fields.next().filter(|&state| state != "Z")?;
    fields.next()?.parse().ok()
}

pub fn signal(process: i32, signal: Signal) {
    kill_process(Pid::from_raw(process).unwrap(), signal).unwrap();
}

/// Polls. The bound only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(value) = poll() {
            return value;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("gave up waiting for {what}");
}
