//! What processes have used, from `/proc`. What cannot be read counts as 0.

use std::fmt::Display;
use std::fs;

/// Fields of `/proc/PID/stat`, numbered as in proc(5). The one after each is the system time.
const USER_TIME: usize = 14;
const CHILDREN_USER_TIME: usize = 16;
/// The first field after the command's name, which may itself hold blanks.
const STATE: usize = 3;

fn seconds(process: impl Display, field: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: u64 = fields.skip(field - STATE).take(2).filter_map(|f| f.parse::<u64>().ok()).sum();
    ticks as f64 / rustix::param::clock_ticks_per_second() as f64
}

pub fn cpu_seconds(process: u32) -> f64 {
    seconds(process, USER_TIME)
}

/// The processor time of the children that have been waited for.
pub fn ended_children_cpu_seconds() -> f64 {
    seconds("self", CHILDREN_USER_TIME)
}

/// The most bytes that `process` has had resident.
pub fn peak_memory(process: impl Display) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or(0) << 10
}
