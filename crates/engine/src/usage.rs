//! What processes have used, from `/proc`. What cannot be read counts as 0.

use std::fmt::Display;

use procfs_core::FromRead;
use procfs_core::process::{Stat, Status};

fn seconds(process: impl Display, ticks: fn(Stat) -> u64) -> f64 {
    let ticks = Stat::from_file(format!("/proc/{process}/stat")).map_or(0, ticks);
    ticks as f64 / rustix::param::clock_ticks_per_second() as f64
}

pub fn cpu_seconds(process: u32) -> f64 {
    seconds(process, |stat| stat.utime + stat.stime)
}

/// The processor time of the children that have been waited for.
pub fn ended_children_cpu_seconds() -> f64 {
    seconds("self", |stat| (stat.cutime + stat.cstime) as u64)
}

/// The most bytes that `process` has had resident.
pub fn peak_memory(process: impl Display) -> u64 {
    let status = Status::from_file(format!("/proc/{process}/status"));
    status.ok().and_then(|status| status.vmhwm).unwrap_or(0) << 10
}
