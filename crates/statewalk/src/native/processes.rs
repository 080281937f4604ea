//! The target's processes, as /proc shows them: all that descend from this one.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, WaitOptions, pidfd_getfd, pidfd_open, wait,
};
use statewalk_machine::native::{self, Thread};

use super::Stack;

/// How much of a stack is kept: enough for hundreds of frames.
const STACK_BYTES: u64 = 256 << 10;
const STACK_POINTER: usize = 7;
/// Where ASan and MSan have their shadows, and a program has nothing else.
const SHADOWS: std::ops::Range<u64> = 0x7fff_8000..0x5000_0000_0000;

pub struct Activity {
    pub thread: Thread,
    pub process: i32,
    pub is_blocked: bool,
    /// Whether it is stopped until this process, its tracer, lets it go on.
    pub is_in_trace_stop: bool,
    /// How often it has blocked.
    pub switches: u64,
    pub cpu: Duration,
    /// The bytes that its process has written to.
    pub memory: u64,
}

pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub is_code: bool,
    pub path: String,
}

fn text(path: String) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn numbers(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// A field of a `stat` file, numbered as in proc(5).
fn field(stat: &str, number: usize) -> Option<u64> {
    stat.rsplit(')').next()?.split_whitespace().nth(number - 3)?.parse().ok()
}

/// Parents come before their children.
pub fn all() -> Vec<i32> {
    let parent = |id: i32| Some((id, field(&text(format!("/proc/{id}/stat"))?, 4)? as i32));
    let mut others: Vec<_> = numbers("/proc").filter_map(parent).collect();
    let (mut found, mut next) = (vec![std::process::id() as i32], 0);
    while let Some(&id) = found.get(next) {
        found.extend(others.extract_if(.., |other| other.1 == id).map(|other| other.0));
        next += 1;
    }
    found.split_off(1)
}

/// The threads that have not ended.
pub fn threads() -> Vec<Activity> {
    let tick = Duration::from_secs(1) / rustix::param::clock_ticks_per_second() as u32;
    let look = |process: i32, id: i32| {
        let status = text(format!("/proc/{process}/task/{id}/status"))?;
        let stat = text(format!("/proc/{process}/task/{id}/stat"))?;
        let word = |name: &str| {
            status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()
        };
        let number = |name| word(name).and_then(|word| word.parse::<u64>().ok()).unwrap_or(0);
        let state = word("State:").filter(|state| !["Z", "X"].contains(state))?;
        Some(Activity {
            thread: Thread(id),
            process,
            is_blocked: ["S", "T"].contains(&state),
            is_in_trace_stop: state == "t",
            switches: number("voluntary_ctxt_switches:"),
            cpu: tick * (field(&stat, 14)? + field(&stat, 15)?) as u32,
            memory: (number("RssAnon:") + number("RssShmem:")) << 10,
        })
    };
    let of =
        |process| numbers(&format!("/proc/{process}/task")).filter_map(move |id| look(process, id));
    all().into_iter().flat_map(of).collect()
}

/// The inode that a link in /proc/PID/fd names, if that is a socket's.
pub fn socket_inode(link: &Path) -> Option<u64> {
    link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// A copy of a process's descriptor. It keeps the file open, so it must not be kept.
pub fn copy_descriptor(process: i32, fd: i32) -> Option<OwnedFd> {
    let process = pidfd_open(Pid::from_raw(process)?, PidfdFlags::empty()).ok()?;
    pidfd_getfd(process, fd, PidfdGetfdFlags::empty()).ok()
}

/// The same for the socket with this inode, if the process has it.
pub fn copy_socket(process: i32, inode: u64) -> Option<OwnedFd> {
    let is_it = |fd: &i32| {
        let link = fs::read_link(format!("/proc/{process}/fd/{fd}"));
        link.is_ok_and(|link| socket_inode(&link) == Some(inode))
    };
    copy_descriptor(process, numbers(&format!("/proc/{process}/fd")).find(is_it)?)
}

/// The inodes of their sockets, each with a process that has it.
pub fn sockets() -> Vec<(u64, i32)> {
    let inode = |process: i32, fd: i32| {
        let link = fs::read_link(format!("/proc/{process}/fd/{fd}")).ok()?;
        Some((socket_inode(&link)?, process))
    };
    let of =
        |process| numbers(&format!("/proc/{process}/fd")).filter_map(move |fd| inode(process, fd));
    all().into_iter().flat_map(of).collect()
}

/// The bytes that its process has in memory, less the sanitizer's shadow if they are mostly that.
/// So it is when a huge block is hardly touched, and an emulated run does not fill that shadow.
pub fn memory_in_use(thread: Thread) -> u64 {
    let (mut shadow, mut rest, mut is_shadow) = (0, 0, false);
    for line in text(format!("/proc/{}/smaps", thread.0)).unwrap_or_default().lines() {
        let start = line.split_once('-').and_then(|(start, _)| u64::from_str_radix(start, 16).ok());
        is_shadow = start.map_or(is_shadow, |start| SHADOWS.contains(&start));
        let size = line.strip_prefix("Rss:").and_then(|it| it.split_whitespace().next());
        *(if is_shadow { &mut shadow } else { &mut rest }) +=
            size.and_then(|it| it.parse::<u64>().ok()).unwrap_or(0);
    }
    (if shadow > 4 * rest { rest } else { rest + shadow }) << 10
}

/// The variables that its program was started with.
pub fn environment(thread: Thread) -> Vec<Vec<u8>> {
    let text = fs::read(format!("/proc/{}/environ", thread.0)).unwrap_or_default();
    text.split(|&byte| byte == 0).map(Vec::from).collect()
}

pub fn has_executable_stack(thread: Thread) -> bool {
    let maps = text(format!("/proc/{}/maps", thread.0)).unwrap_or_default();
    maps.lines().any(|line| line.ends_with("[stack]") && line.contains(" rwx"))
}

/// The files that are mapped.
pub fn mappings(thread: Thread) -> Vec<Mapping> {
    let parse = |line: &str| {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let mut words = line.split(' ');
        let (start, end) = words.next()?.split_once('-')?;
        Some(Mapping {
            start: hex(start)?,
            end: hex(end)?,
            is_code: words.next()?.contains('x'),
            offset: hex(words.next()?)?,
            path: line[line.find('/')?..].into(),
        })
    };
    text(format!("/proc/{}/maps", thread.0)).unwrap_or_default().lines().filter_map(parse).collect()
}

/// `thread` must be traced and stopped.
pub fn stack(thread: Thread) -> Option<Stack> {
    let (registers, memory) = (thread.registers().ok()?, thread.memory().ok()?);
    let (top, page) = (registers[STACK_POINTER], rustix::param::page_size() as u64);
    let mut bytes = Vec::new();
    // After an overflow the first pages are missing, and stay zero.
    while (bytes.len() as u64) < STACK_BYTES {
        let (start, address) = (bytes.len(), top.wrapping_add(bytes.len() as u64));
        bytes.resize(start + (page - address % page) as usize, 0);
        let _ = memory.read_at(&mut bytes[start..], address);
    }
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 8));
    let code = mappings(thread).into_iter().filter(|mapping| mapping.is_code);
    let code = code.map(|found| (found.path, [found.start, found.end, found.offset])).collect();
    Some(Stack { registers: registers.into(), bytes, code })
}

/// Kills and reaps them, and those that they start meanwhile.
pub fn end_all() {
    loop {
        all().into_iter().for_each(native::kill);
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => std::thread::sleep(Duration::from_millis(1)),
            Err(_) => return,
        }
    }
}
