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

use crate::{Job, files, network, served};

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
    let Side::Inside { has_all_ids } = split(target.user, target.group).context(FORBIDDEN)? else {
        return Ok(None);
    };
    setsid()?;
    let identity = has_all_ids.then_some((target.user, target.group));
    let hosts = job.plan.remote_hosts();
    if !hosts.is_empty() {
        network::add_ethernet(&hosts).context(
            "a client comes from another host, and this kernel cannot make a device for that; \
             load its module `dummy` or `bridge`",
        )?;
    }
    let hidden = files::overlay(target, identity.is_some())
        .context("cannot set up a file overlay")
        .context(FORBIDDEN)?;
    files::place(target, identity)?;
    served::vary(&target.directory, &job.plan.variant)?;
    let is_lone_root = identity.is_none() && target.user == 0;
    Ok(Some(Host { identity, is_lone_root, parent: None, hidden }))
}

/// Which of two processes has returned from [`split`].
pub enum Side {
    /// The caller, after the other has ended. It `has_succeeded` if its status was 0.
    Outside { has_succeeded: bool },
    /// The first process of new namespaces, with its network up. It ends with the caller.
    Inside { has_all_ids: bool },
}

/// Forks into new namespaces, where someone other than root has the ids `user` and `group`.
pub fn split(user: u32, group: u32) -> Result<Side> {
    let (mut reader, mut writer) = io::pipe()?;
    if let Some(child) = fork_into_namespaces()? {
        writer.write_all(&[map_ids(child, user, group)?.into()])?;
        let ended = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
        let has_succeeded = ended.is_some_and(|(_, status)| status.exit_status() == Some(0));
        return Ok(Side::Outside { has_succeeded });
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    drop(writer);
    let mut has_all_ids = [0];
    if reader.read_exact(&mut has_all_ids).is_err() {
        // The caller has failed, and says why.
        std::process::exit(1);
    }
    network::raise().context("cannot set up a network")?;
    Ok(Side::Inside { has_all_ids: has_all_ids != [0] })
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

/// Root keeps every id as it is. Anyone else has one, which becomes `user`.
/// Says whether it was the former.
fn map_ids(child: Pid, user: u32, group: u32) -> io::Result<bool> {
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
    fs::write(file("uid_map"), format!("{user} {} 1", geteuid().as_raw()))?;
    fs::write(file("gid_map"), format!("{group} {} 1", getegid().as_raw()))?;
    Ok(false)
}
