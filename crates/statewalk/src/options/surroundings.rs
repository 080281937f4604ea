//! The options that say who the target is, which files it finds, and what day it is.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use statewalk_model::text::quoted;
use statewalk_model::{Placement, Target};

const PASSWD: &str = "/etc/passwd";
/// The trees that the target has its own of, and through which the host's cannot be reached.
const SYNTHESIZED: [&str; 3] = ["/dev", "/proc", "/sys"];

#[derive(Args)]
pub struct Surroundings {
    /// Let the target find a file or folder of yours at PATH, such as /etc/passwd=test-passwd
    #[arg(long = "file", value_name = "PATH=HOSTFILE")]
    placed: Vec<OsString>,
    /// The user that the target believes it is, such as root [default: you]
    #[arg(long, value_name = "NAME|UID")]
    user: Option<String>,
    /// The folder that the target starts in, and from which its command counts [default: this one]
    #[arg(long, value_name = "FOLDER")]
    directory: Option<PathBuf>,
    /// The date at which the target's clock starts, in UTC, such as 2027-01-15T08:00:00Z [default: now, or the recorded one]
    #[arg(long, value_name = "DATE", value_parser = crate::options::date::parse)]
    clock: Option<u64>,
}

impl Surroundings {
    pub fn apply(&self, target: &mut Target) -> Result<()> {
        target.clock = self.clock.unwrap_or(target.clock);
        if let Some(folder) = &self.directory {
            let found = fs::canonicalize(folder).ok().filter(|path| path.is_dir());
            target.directory =
                found.with_context(|| format!("--directory: {} is no folder", quoted(folder)))?;
            for (_, value) in target.environment.iter_mut().filter(|(name, _)| name == "PWD") {
                *value = target.directory.clone().into();
            }
        }
        for argument in &self.placed {
            let new =
                placement(argument).with_context(|| format!("--file {}", quoted(argument)))?;
            target.files.retain(|old| old.path != new.path);
            target.files.push(new);
        }
        // A folder must not hide what an earlier option has placed inside it.
        target.files.sort_by_key(|file| file.path.components().count());
        if let Some(user) = &self.user {
            (target.user, target.group) = identify(user, &target.files)?;
            target.is_user_chosen = true;
        }
        Ok(())
    }
}

fn placement(argument: &OsStr) -> Result<Placement> {
    let mut halves = argument.as_bytes().splitn(2, |&byte| byte == b'=');
    let (Some(path @ [_, ..]), Some(source @ [_, ..])) = (halves.next(), halves.next()) else {
        bail!("give PATH=HOSTFILE, such as /etc/passwd=test-passwd");
    };
    let [path, given] = [path, source].map(|bytes| Path::new(OsStr::from_bytes(bytes)));
    ensure!(path.file_name().is_some(), "PATH must end in a name, and cannot be /, . or ..");
    let unreadable = || format!("cannot read {}; your own file comes after the =", quoted(given));
    let source = fs::canonicalize(given).with_context(unreadable)?;
    if source != Path::new(Placement::EMPTY) {
        ensure!(
            (source.is_file() || source.is_dir())
                && !SYNTHESIZED.iter().any(|tree| source.starts_with(tree)),
            "name a regular file or a folder outside /dev, /proc and /sys, or /dev/null"
        );
        fs::File::open(&source).with_context(unreadable)?;
    }
    Ok(Placement { path: path.components().collect(), source })
}

/// The user's id and group, by the password file that the target will see.
fn identify(user: &str, files: &[Placement]) -> Result<(u32, u32)> {
    let placed = files.iter().rev().find_map(|file| {
        let below = Path::new(PASSWD).strip_prefix(&file.path).ok()?;
        Some(file.source.iter().chain(below).collect())
    });
    let passwd: PathBuf = placed.unwrap_or_else(|| PASSWD.into());
    let text = fs::read(&passwd).unwrap_or_default();
    // The highest number means "no user" in system calls.
    let number = user.parse().ok().filter(|&id| id != u32::MAX);
    let listed = String::from_utf8_lossy(&text).lines().find_map(|line| {
        let [name, _, id, group, ..] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        let ids = (id.parse().ok()?, group.parse().ok()?);
        (name == user || number == Some(ids.0)).then_some(ids)
    });
    listed.or(number.or((user == "root").then_some(0)).map(|id| (id, id))).with_context(|| {
        format!(
            "--user: {} has no user {}; give a number, or place a file that has with --file {PASSWD}=FILE",
            quoted(&passwd),
            quoted(user)
        )
    })
}
