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

/// What a test expects of a finding's native replay. The text is the report's "Depends on" line.
#[derive(Clone, Copy)]
pub enum Natively<'a> {
    /// It reproduces, and depends on nothing.
    Reproduces,
    /// It reproduces, as the real kernel happens to give it what it depends on.
    ReproducesDespite(&'a str),
    /// It is played to its end, and the target does not fail.
    DoesNotReproduce(&'a str),
    /// It is played to its end. Whether the target fails is up to the real scheduler.
    MayReproduce(&'a str),
    /// It has a step that only statewalk can play.
    IsNotPlayed(&'a str),
    /// It depends on nothing, and only statewalk can do its check.
    NeedsStatewalk,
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
            // Only their owner can read the records of a target.
            assert!(
                Command::new("chmod")
                    .args(["-R", "a+r"])
                    .arg(self.path(""))
                    .status()
                    .unwrap()
                    .success()
            );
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

    /// The native replay of the finding in `folder`, whose cause is `cause`, ends as `expected`:
    /// by its exit status, on the terminal and in `native.json`.
    pub fn assert_native(&self, folder: &str, cause: &str, expected: Natively) {
        let (dependence, statuses): (_, &[i32]) = match expected {
            Natively::Reproduces => (None, &[1]),
            Natively::ReproducesDespite(on) => (Some(on), &[1]),
            Natively::DoesNotReproduce(on) => (Some(on), &[0]),
            Natively::MayReproduce(on) => (Some(on), &[0, 1]),
            Natively::IsNotPlayed(on) => (Some(on), &[2]),
            Natively::NeedsStatewalk => (None, &[2]),
        };
        let report = fs::read_to_string(self.path(folder).join("report.txt")).unwrap();
        let named = report.lines().find_map(|line| line.strip_prefix("Depends on: "));
        assert_eq!(named, dependence, "{report}");
        let file = self.path(folder).join("native.json");
        fs::set_permissions(self.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
        for user in users() {
            let _ = fs::remove_file(&file);
            let ended = self.natively(user, &format!("--allow-diverged {folder}"));
            let is_refused = !can_isolate(user) && ended.stderr.contains("is another machine");
            let allowed = if is_refused { &[2] } else { statuses };
            let status = ended.status.filter(|it| allowed.contains(it)).unwrap_or(allowed[0]);
            ended.exits(status).says(&match status {
                0 => format!(
                    "did not reproduce natively: the target did not fail; the finding depends on {}",
                    dependence.unwrap()
                ),
                1 => format!("\nreproduced natively: {cause}"),
                _ => "not played natively: ".into(),
            });
            let record: serde_json::Value =
                serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            assert_eq!(record["reproduced"], status == 1);
            assert_eq!(record["played"], status != 2);
        }
    }
}
