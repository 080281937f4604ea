//! A temporary folder in which to compile.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// Every version of clang that is installed.
pub fn clangs() -> BTreeSet<PathBuf> {
    let path = env::var_os("PATH").unwrap();
    let names = ["clang".to_owned()].into_iter().chain((14..40).map(|n| format!("clang-{n}")));
    let found: BTreeSet<_> = names
        .filter_map(|name| {
            env::split_paths(&path).find_map(|it| it.join(&name).canonicalize().ok())
        })
        .collect();
    assert!(!found.is_empty(), "install clang and libclang-rt-dev");
    found
}

pub struct Project {
    folder: TempDir,
    clang: Option<PathBuf>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self { folder, clang: None }
    }

    pub fn with_clang(self, clang: &Path) -> Self {
        Self { clang: Some(clang.to_owned()), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn mentions(&self, name: &str, text: &str) -> bool {
        String::from_utf8_lossy(&self.read(name)).contains(text)
    }

    /// Runs a shell script that must succeed, and returns all that it printed.
    pub fn run(&self, script: &str) -> String {
        let (success, output) = self.shell(script);
        assert!(success, "{script}\n{output}");
        output
    }

    /// Runs a shell script that must fail, and returns all that it printed.
    pub fn fail(&self, script: &str) -> String {
        let (success, output) = self.shell(script);
        assert!(!success, "{script}\n{output}");
        output
    }

    pub fn need(&self, tool: &str, package: &str) {
        assert!(self.shell(&format!("command -v {tool}")).0, "install {package}");
    }

    fn shell(&self, script: &str) -> (bool, String) {
        let programs = Path::new(env!("CARGO_BIN_EXE_statewalk-cc")).parent().unwrap();
        let inherited = env::var_os("PATH").unwrap();
        let path = [programs.to_owned()].into_iter().chain(env::split_paths(&inherited));
        let output = Command::new("sh")
            .args(["-ec", &format!("exec 2>&1\n{script}")])
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", env::join_paths(path).unwrap())
            .env("HOME", self.folder.path())
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .envs(self.clang.iter().map(|clang| ("STATEWALK_CLANG", clang)))
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
