//! Puts the helper where the target is to run.

use std::fs;
use std::io::{self, Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{
    Pid, Signal, WaitOptions, getegid, geteuid, getpid, getppid, set_child_subreaper,
    set_parent_process_death_signal, setsid, waitpid,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use statewalk_machine::native::fork_into_namespaces;
use statewalk_model::Target;

use crate::{Job, files, network};

const FORBIDDEN: &str = "this host does not let statewalk isolate the target; allow user \
    namespaces, or add --no-isolation to run it on your own files and network";

/// Where the helper finds itself.
pub struct Host {
    /// The user and group to change to, unless the helper's own are the target's.
    pub identity: Option<(u32, u32)>,
    /// The target is root where there is no other user.
    pub is_lone_root: bool,
    /// The command, where no signal tells that it has gone.
    pub parent: Option<Pid>,
    /// Folders of the host that could not be shown.
    pub hidden: Vec<String>,
}

/// Gives nothing in the process that stays outside, once the one inside has ended.
pub fn enter(job: &Job, target: &Target, parent: i32) -> Result<Option<Host>> {
    // Ctrl-C is for the command, and the target is to have no terminal.
    setsid().context("a helper is started by `replay`")?;
    if !job.is_isolated {
        return stay(target, parent).map(Some);
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(Pid::as_raw(getppid()) == parent, "a helper is started by `replay`");
    let (mut reader, mut writer) = io::pipe()?;
    if let Some(child) = fork_into_namespaces().context(FORBIDDEN)? {
        let has_all_ids = map_ids(child, target).context(FORBIDDEN)?;
        writer.write_all(&[has_all_ids.into()])?;
        waitpid(Some(child), WaitOptions::empty())?;
        return Ok(None);
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    drop(writer);
    let mut has_all_ids = [0];
    if reader.read_exact(&mut has_all_ids).is_err() {
        return Ok(None);
    }
    setsid()?;
    let identity = (has_all_ids != [0]).then_some((target.user, target.group));
    network::raise().context("cannot set up a network").context(FORBIDDEN)?;
    let hidden = files::overlay(target, identity.is_some())
        .context("cannot set up a file overlay")
        .context(FORBIDDEN)?;
    files::place(target, identity)?;
    let is_lone_root = identity.is_none() && target.user == 0;
    Ok(Some(Host { identity, is_lone_root, parent: None, hidden }))
}

fn stay(target: &Target, parent: i32) -> Result<Host> {
    ensure!(target.files.is_empty(), "--file needs isolation; drop it, or --no-isolation");
    let is_other = target.is_user_chosen && target.user != geteuid().as_raw();
    if is_other && !geteuid().is_root() {
        bail!("only root can be user {} with no isolation; give --user your own name", target.user);
    }
    set_child_subreaper(Some(getpid()))?;
    // A server may signal its whole group, and this process must live to clean up.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(Host {
        identity: is_other.then_some((target.user, target.group)),
        is_lone_root: false,
        parent: Pid::from_raw(parent),
        hidden: Vec::new(),
    })
}

/// Root keeps every id as it is. Anyone else has one, which becomes the target's.
/// Says whether it was the former.
fn map_ids(child: Pid, target: &Target) -> io::Result<bool> {
    let file = |name: &str| format!("/proc/{}/{name}", child.as_raw_nonzero());
    let same = |name: &str| -> io::Result<String> {
        let own = fs::read_to_string(format!("/proc/self/{name}"))?;
        let range = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, _, count] => format!("{first} {first} {count}\n"),
            _ => String::new(),
        };
        Ok(own.lines().map(range).collect())
    };
    let (users, groups) = (same("uid_map")?, same("gid_map")?);
    if geteuid().is_root() && users != "0 0 1\n" && fs::write(file("uid_map"), users).is_ok() {
        return fs::write(file("gid_map"), groups).map(|()| true);
    }
    fs::write(file("setgroups"), "deny")?;
    fs::write(file("uid_map"), format!("{} {} 1", target.user, geteuid().as_raw()))?;
    fs::write(file("gid_map"), format!("{} {} 1", target.group, getegid().as_raw()))?;
    Ok(false)
}
