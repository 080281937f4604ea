//! The target's processes, as /proc shows them: all that descend from this one.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use procfs_core::FromRead;
use procfs_core::process::{
    FDTarget, MMPermissions, MMapPath, MemoryMap, MemoryMaps, Stat, Status,
};
use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, Signal, WaitOptions, kill_process, pidfd_getfd, pidfd_open,
    wait,
};
use statewalk_machine::dwarf::STACK_POINTER;
use statewalk_machine::native::{self, Thread};
use statewalk_machine::{Module, PostMortem};
use statewalk_model::OperatorSignal;

/// How much of a stack is kept: enough for hundreds of frames.
const STACK_BYTES: u64 = 256 << 10;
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

/// The library refuses a file that is not UTF-8, as the name of a thread or a path may not be.
fn read<T: FromRead>(path: String) -> Option<T> {
    T::from_read(String::from_utf8_lossy(&fs::read(path).ok()?).as_bytes()).ok()
}

pub fn status(thread: Thread) -> Option<Status> {
    read(format!("/proc/{}/status", thread.0))
}

/// `file` is `maps`, or `smaps` for their sizes too.
fn maps(thread: Thread, file: &str) -> Vec<MemoryMap> {
    read(format!("/proc/{}/{file}", thread.0)).map_or(Vec::new(), |maps: MemoryMaps| maps.0)
}

fn numbers(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Parents come before their children.
pub fn all() -> Vec<i32> {
    below(std::process::id() as i32)
}

/// The same for the descendants of any process.
pub fn below(ancestor: i32) -> Vec<i32> {
    let parent = |id: i32| Some((id, read::<Stat>(format!("/proc/{id}/stat"))?.ppid));
    let mut others: Vec<_> = numbers("/proc").filter_map(parent).collect();
    let (mut found, mut next) = (vec![ancestor], 0);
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
        let status: Status = read(format!("/proc/{process}/task/{id}/status"))?;
        let stat: Stat = read(format!("/proc/{process}/task/{id}/stat"))?;
        // The state must be from the same reading as the count of switches.
        let state = status.state.chars().next().filter(|state| !['Z', 'X'].contains(state))?;
        Some(Activity {
            thread: Thread(id),
            process,
            is_blocked: ['S', 'T'].contains(&state),
            is_in_trace_stop: state == 't',
            switches: status.voluntary_ctxt_switches.unwrap_or(0),
            cpu: tick * (stat.utime + stat.stime) as u32,
            memory: (status.rssanon.unwrap_or(0) + status.rssshmem.unwrap_or(0)) << 10,
        })
    };
    let of =
        |process| numbers(&format!("/proc/{process}/task")).filter_map(move |id| look(process, id));
    all().into_iter().flat_map(of).collect()
}

/// The inode that a link in /proc/PID/fd names, if that is a socket's.
pub fn socket_inode(link: &Path) -> Option<u64> {
    let Ok(FDTarget::Socket(inode)) = link.to_str()?.parse() else { return None };
    Some(inode)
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
    let (mut shadow, mut rest) = (0, 0);
    for map in maps(thread, "smaps") {
        let sum = if SHADOWS.contains(&map.address.0) { &mut shadow } else { &mut rest };
        *sum += map.extension.map.get("Rss").unwrap_or(&0);
    }
    if shadow > 4 * rest { rest } else { rest + shadow }
}

/// The variables that its program was started with.
pub fn environment(thread: Thread) -> Vec<Vec<u8>> {
    let text = fs::read(format!("/proc/{}/environ", thread.0)).unwrap_or_default();
    text.split(|&byte| byte == 0).map(Vec::from).collect()
}

pub fn has_executable_stack(thread: Thread) -> bool {
    let mut all = maps(thread, "maps").into_iter();
    all.any(|map| map.pathname == MMapPath::Stack && map.perms.contains(MMPermissions::EXECUTE))
}

/// The files that are mapped.
pub fn mappings(thread: Thread) -> Vec<Mapping> {
    let of_file = |map: MemoryMap| {
        let MMapPath::Path(path) = map.pathname else { return None };
        let path = path.to_str().filter(|path| path.starts_with('/'))?.into();
        let ((start, end), is_code) = (map.address, map.perms.contains(MMPermissions::EXECUTE));
        Some(Mapping { start, end, offset: map.offset, is_code, path })
    };
    maps(thread, "maps").into_iter().filter_map(of_file).collect()
}

/// `thread` must be traced and stopped.
pub fn stack(thread: Thread) -> Option<PostMortem> {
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
    let code = code
        .map(|Mapping { path, start, end, offset, .. }| Module {
            path: path.into(),
            start,
            end,
            offset,
        })
        .collect();
    Some(PostMortem { registers, stack: bytes, modules: code, calls: Vec::new() })
}

/// Signals the oldest that has not ended, which is a server's main one.
pub fn signal_main(signal: OperatorSignal) {
    let main = threads().first().and_then(|seen| Pid::from_raw(seen.process));
    if let Some((main, signal)) = main.zip(Signal::from_named_raw(signal as i32)) {
        // It may have ended meanwhile.
        let _ = kill_process(main, signal);
    }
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
