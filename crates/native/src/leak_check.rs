//! Has a process that would never exit run LeakSanitizer's check.

use std::fs;

use anyhow::{Context, Result};
use rustix::process::{Pid, WaitOptions, waitpid};
use statewalk_machine::native::{Thread, function_offset};

use crate::processes;

const CHECK: &str = "__lsan_do_leak_check";

fn find(thread: Thread, name: &str) -> Option<u64> {
    let mut modules = processes::mappings(thread);
    modules.retain(|mapping| mapping.offset == 0);
    modules.dedup_by(|a, b| a.path == b.path);
    modules.iter().find_map(|module| {
        Some(module.start + function_offset(&fs::read(&module.path).ok()?, name)?)
    })
}

pub fn is_possible(thread: Thread) -> bool {
    find(thread, CHECK).is_some()
}

/// Makes a thread check its process and then end it. Says whether the process has the check.
pub fn begin(thread: Thread) -> Result<bool> {
    let Some((check, exit)) = find(thread, CHECK).zip(find(thread, "_exit")) else {
        return Ok(false);
    };
    let divert = || {
        thread.attach()?;
        waitpid(Pid::from_raw(thread.0), WaitOptions::empty())?;
        thread.divert(check, exit)?;
        thread.detach()
    };
    divert().context("cannot attach to the target to start its leak check")?;
    Ok(true)
}
