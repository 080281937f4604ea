//! Testing a change: baselines, aiming at a diff, comparing two builds, and the script for CI.

mod against;
mod aiming;
mod init;
mod life;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use support::{Bench, Ended};

impl Bench {
    /// Runs `script` with this build of statewalk in PATH.
    fn shell(&self, script: &str) -> Ended {
        let programs = Path::new(env!("CARGO_BIN_EXE_statewalk")).parent().unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).current_dir(self.path(""));
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env("STATEWALK_CLANG", "clang-14").env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        shell.env("REPOSITORY", support::puzzles().join("../.."));
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GITHUB_STEP_SUMMARY");
        for role in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@invalid");
        }
        shell.output().unwrap().into()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn seed(&self, name: &str, messages: &[&str]) {
        let steps: String = messages.iter().map(|it| format!("send \"{it}\\n\"\n")).collect();
        self.write(name, &format!("statewalk conversation 1\n{steps}"));
    }
}
