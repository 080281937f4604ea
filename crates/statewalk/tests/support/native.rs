//! Runs `replay --native` as this user and, where that is root, as one with no privileges.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{Bench, Ended};

const NOBODY: u32 = 65534;
const FORBIDDEN: &str = "does not let statewalk isolate";

/// The users to test as. `None` is this process's own.
pub fn users() -> Vec<Option<u32>> {
    if rustix::process::geteuid().is_root() { vec![None, Some(NOBODY)] } else { vec![None] }
}

/// Whether `user` may make namespaces and mount in them, by a witness other than statewalk.
pub fn can_isolate(user: Option<u32>) -> bool {
    let mut command = Command::new("unshare");
    command.args(["-Urnmpf", "--mount-proc", "true"]);
    if let Some(id) = user {
        command.uid(id).gid(id);
    }
    command.output().expect("unshare is missing: install util-linux").status.success()
}

/// Every puzzle has the same port, so only one at a time may use the host's.
pub fn lock_port() -> File {
    let file = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/port.lock")).unwrap();
    file.lock().unwrap();
    file
}

impl Bench {
    /// `replay --native ARGUMENTS`, with no isolation if the host forbids that.
    pub fn natively(&self, user: Option<u32>, arguments: &str) -> Ended {
        let run = |flag: &str| {
            let arguments = format!("replay --native {flag} {arguments}");
            let Some(id) = user else { return self.statewalk(&arguments) };
            // The build may be in a folder that others cannot enter.
            let (built, near) = (env!("CARGO_BIN_EXE_statewalk"), self.path("statewalk"));
            if !near.exists() && fs::hard_link(built, &near).is_err() {
                fs::copy(built, &near).unwrap();
            }
            fs::set_permissions(self.path(""), fs::Permissions::from_mode(0o755)).unwrap();
            let mut command = Command::new(near);
            command.args(arguments.split_whitespace()).current_dir(self.path(""));
            command.uid(id).gid(id).output().unwrap().into()
        };
        if can_isolate(user) {
            return run("");
        }
        run("").exits(2).says(FORBIDDEN);
        let _port = lock_port();
        run("--no-isolation")
    }

    /// The finding in `folder` reproduces natively, unless its report names a dependence.
    pub fn assert_native(&self, folder: &str, expected: &str) {
        let report = fs::read_to_string(self.path(folder).join("report.txt")).unwrap();
        let record = self.path(folder).join("native.json");
        fs::set_permissions(self.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
        for user in users() {
            let _ = fs::remove_file(&record);
            let ended = self.natively(user, folder);
            if !can_isolate(user) && ended.stderr.contains("is another machine") {
                ended.exits(2);
            } else if !report.contains("\nDepends on: ") {
                ended.exits(1).says(&format!("reproduced natively: {expected}"));
                assert!(fs::read_to_string(&record).unwrap().contains("\"reproduced\": true"));
            }
        }
    }
}
