//! The text and the links of `/proc`.

use std::os::unix::ffi::OsStrExt;

use linux_raw_sys::general as abi;
use statewalk_machine::{Backing, PAGE, Protection};
use syscalls::Errno;
use zerocopy::IntoBytes;

use super::devices::Device;
use super::node::{Kind, Node, ROOT_NUMBER, child_number, components};
use super::synthetic::Subject;
use super::{context, open};
use crate::buffers::Source;
use crate::call::{Call, Reply};
use crate::descriptors::Fd;
use crate::files::Object;
use crate::process::{Ids, Process};
use crate::system::PROCESSORS;
use crate::time::{Clock, Instant, SECOND};

/// The clock ticks in a second, as `AT_CLKTCK` gives them.
const TICKS: u64 = 100;

/// The column after which a line of `maps` has its path.
const MAPS_PATH_COLUMN: usize = 72;

/// What every process is said to have in memory. The truth depends on the worker's past.
const RESIDENT_PAGES: u64 = 2048;

fn process<'a>(call: &'a Call, subject: Subject) -> Reply<&'a Process> {
    Ok(&call.kernel.processes[call.kernel.process_index(subject.process).ok_or(Errno::ESRCH)?])
}

fn thread_index(call: &Call, subject: Subject) -> Option<usize> {
    call.kernel
        .threads
        .iter()
        .find(|(_, thread)| thread.id == subject.thread)
        .map(|(index, _)| index)
}

fn thread_name(call: &Call, subject: Subject) -> Vec<u8> {
    let name = thread_index(call, subject).map_or([0; 16], |index| call.kernel.threads[index].name);
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

fn thread_count(call: &Call, subject: Subject) -> usize {
    let process = call.kernel.process_index(subject.process);
    call.kernel.threads.iter().filter(|(_, thread)| Some(thread.process) == process).count()
}

fn run_state(call: &Call, subject: Subject) -> &'static str {
    match thread_index(call, subject) {
        None => "Z (zombie)",
        Some(index) if call.kernel.is_stopped(&call.kernel.threads[index]) => "T (stopped)",
        Some(index) if index != call.thread && call.kernel.threads[index].blocked.is_some() => {
            "S (sleeping)"
        }
        Some(_) => "R (running)",
    }
}

/// The size of the caller's address space, which stands in for that of any process.
fn mapped_bytes(call: &Call) -> u64 {
    call.machine.mappings().iter().map(|mapping| mapping.end - mapping.start).sum()
}

fn plain_link(target: &[u8]) -> Reply<Kind> {
    Ok(Kind::Link { target: target.into(), direct: None })
}

fn link_to(call: &Call, node: Node) -> Reply<Kind> {
    let fs = &call.kernel.fs;
    let target = match node.kind {
        Kind::Anonymous(_, abi::S_IFSOCK) => format!("socket:[{}]", node.number).into_bytes(),
        Kind::Anonymous(_, abi::S_IFIFO)
        | Kind::Device(Device::Input | Device::Output | Device::Report) => {
            format!("pipe:[{}]", node.number).into_bytes()
        }
        Kind::Device(Device::Watcher) => b"anon_inode:inotify".into(),
        Kind::Anonymous(file, _) => match call.kernel.files.get(file).map(|file| &file.object) {
            Some(Object::Epoll(_)) => b"anon_inode:[eventpoll]".into(),
            Some(Object::Timer(_)) => b"anon_inode:[timerfd]".into(),
            Some(Object::Signals(_)) => b"anon_inode:[signalfd]".into(),
            _ => b"anon_inode:[eventfd]".into(),
        },
        _ => {
            let remark: &[u8] = if fs.state(&node).links == 0 { b" (deleted)" } else { b"" };
            [&fs.path(&node, &context::root_folder(call)), remark].concat()
        }
    };
    Ok(Kind::Link { target: target.into(), direct: Some(node) })
}

pub(super) fn own_process(call: &mut Call, _: Subject) -> Reply<Kind> {
    plain_link(call.process().id.to_string().as_bytes())
}

pub(super) fn own_thread(call: &mut Call, _: Subject) -> Reply<Kind> {
    plain_link(format!("{}/task/{}", call.process().id, call.thread().id).as_bytes())
}

pub(super) fn exe(call: &mut Call, subject: Subject) -> Reply<Kind> {
    let program = &process(call, subject)?.program;
    let direct = program.node.as_ref().map(|open| open.node.clone());
    Ok(Kind::Link { target: program.path[..].into(), direct })
}

pub(super) fn cwd(call: &mut Call, subject: Subject) -> Reply<Kind> {
    let folder = process(call, subject)?.fs.clone().working(&mut call.outside.host)?;
    link_to(call, folder)
}

pub(super) fn root(call: &mut Call, subject: Subject) -> Reply<Kind> {
    link_to(call, process(call, subject)?.fs.root(&call.outside.host))
}

pub(super) fn descriptor(call: &Call, subject: Subject, fd: Fd) -> Reply<Kind> {
    let descriptor = process(call, subject)?.descriptors.get(fd).ok_or(Errno::ENOENT)?;
    link_to(call, open::node_of(call, descriptor.file))
}

fn terminated(strings: &[Vec<u8>]) -> Vec<u8> {
    strings.iter().flat_map(|string| string.iter().copied().chain([0])).collect()
}

pub(super) fn cmdline(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    Ok(terminated(&process(call, subject)?.program.arguments))
}

pub(super) fn environ(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    Ok(terminated(&process(call, subject)?.program.environment))
}

pub(super) fn auxv(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    Ok(process(call, subject)?.program.auxiliary.as_bytes().to_vec())
}

pub(super) fn comm(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    Ok([&thread_name(call, subject)[..], b"\n"].concat())
}

pub(super) fn set_comm(call: &mut Call, subject: Subject, source: Source) -> Reply<usize> {
    let index = thread_index(call, subject).ok_or(Errno::ESRCH)?;
    let (mut name, mut given) = ([0; 16], Vec::new());
    let length = source.drain(call.machine, 0, name.len() - 1, &mut given)?;
    name[..length].copy_from_slice(&given);
    call.kernel.threads[index].name = name;
    Ok(source.len())
}

pub(super) fn maps(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    if subject.process != call.process().id {
        call.outside.note_unsupported(format_args!("/proc/PID/maps of another process"));
        return Err(Errno::EACCES.into());
    }
    let layout = &call.process().layout;
    let mut text = Vec::new();
    for mapping in call.machine.mappings() {
        let overlaps =
            |range: &std::ops::Range<u64>| range.start < mapping.end && mapping.start < range.end;
        let (offset, device, inode, name): (_, _, _, &[u8]) = match &mapping.backing {
            Backing::File { file, offset } => {
                let path = file.path().as_os_str().as_bytes();
                (*offset, "08:01", components(path).fold(ROOT_NUMBER, child_number), path)
            }
            _ if overlaps(&layout.stack) => (0, "00:00", 0, b"[stack]"),
            _ if overlaps(&layout.heap) => (0, "00:00", 0, b"[heap]"),
            _ => (0, "00:00", 0, b""),
        };
        let letter = |bit, letter| if mapping.protection.contains(bit) { letter } else { '-' };
        let line = format!(
            "{:08x}-{:08x} {}{}{}{} {offset:08x} {device} {inode} ",
            mapping.start,
            mapping.end,
            letter(Protection::READ, 'r'),
            letter(Protection::WRITE, 'w'),
            letter(Protection::EXECUTE, 'x'),
            if mapping.shared { 's' } else { 'p' },
        );
        text.extend_from_slice(line.as_bytes());
        if !name.is_empty() {
            text.resize(text.len() + MAPS_PATH_COLUMN.saturating_sub(line.len()) + 1, b' ');
        }
        for &byte in name {
            if byte == b'\n' { text.extend_from_slice(b"\\012") } else { text.push(byte) }
        }
        text.push(b'\n');
    }
    Ok(text)
}

pub(super) fn stat(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    let process = process(call, subject)?;
    // The fields after the state, numbered as in proc_pid_stat(5).
    let fields = (4..=52).map(|field| match field {
        4 => process.parent.into(),
        5 => process.group.into(),
        6 => process.session.into(),
        8 => -1,
        14 => (call.kernel.cpu_clock().reading(call.kernel.now) / (SECOND / TICKS)).into(),
        18 => 20,
        20 => thread_count(call, subject) as i128,
        22 => (Clock::Monotonic.reading(Instant::default()) / (SECOND / TICKS)).into(),
        23 => mapped_bytes(call).into(),
        24 => RESIDENT_PAGES.into(),
        25 => process.limit(abi::RLIMIT_RSS).into(),
        28 => (process.layout.stack.end - 8).into(),
        38 => abi::SIGCHLD.into(),
        47 => process.layout.heap.start.into(),
        _ => 0,
    });
    let fields = fields.map(|value: i128| value.to_string()).collect::<Vec<_>>().join(" ");
    let rest = format!(") {} {fields}\n", &run_state(call, subject)[..1]);
    Ok([format!("{} (", subject.thread).into_bytes(), thread_name(call, subject), rest.into()]
        .concat())
}

pub(super) fn statm(call: &mut Call, _: Subject) -> Reply<Vec<u8>> {
    Ok(format!("{} {RESIDENT_PAGES} 0 0 0 {RESIDENT_PAGES} 0\n", mapped_bytes(call) / PAGE).into())
}

pub(super) fn status(call: &mut Call, subject: Subject) -> Reply<Vec<u8>> {
    let process = process(call, subject)?;
    let credentials = &process.credentials;
    let ids =
        |ids: &Ids| format!("{}\t{}\t{}\t{}", ids.real, ids.effective, ids.saved, ids.filesystem);
    let size = |bytes: u64| format!("{:8} kB", bytes / 1024);
    let groups: Vec<_> = credentials.groups.iter().map(u32::to_string).collect();
    let lines = [
        ("Name", String::from_utf8_lossy(&thread_name(call, subject)).into_owned()),
        ("Umask", format!("{:04o}", process.fs.umask)),
        ("State", run_state(call, subject).into()),
        ("Tgid", process.id.to_string()),
        ("Pid", subject.thread.to_string()),
        ("PPid", process.parent.to_string()),
        ("TracerPid", "0".into()),
        ("Uid", ids(&credentials.user)),
        ("Gid", ids(&credentials.group)),
        ("Groups", groups.join(" ") + " "),
        ("VmPeak", size(mapped_bytes(call))),
        ("VmSize", size(mapped_bytes(call))),
        ("VmHWM", size(RESIDENT_PAGES * PAGE)),
        ("VmRSS", size(RESIDENT_PAGES * PAGE)),
        ("Threads", thread_count(call, subject).to_string()),
        ("Cpus_allowed_list", format!("0-{}", PROCESSORS - 1)),
    ];
    Ok(lines.map(|(name, value)| format!("{name}:\t{value}\n")).concat().into())
}

pub(super) fn cpuinfo(_: &mut Call, _: Subject) -> Reply<Vec<u8>> {
    let describe = |index| {
        format!(
            "processor\t: {index}\nmodel name\t: Virtual CPU\ncpu MHz\t\t: 1000.000\n\
             physical id\t: 0\nsiblings\t: {PROCESSORS}\ncore id\t\t: {index}\n\
             cpu cores\t: {PROCESSORS}\nflags\t\t: fpu tsc cx8 cmov mmx fxsr sse sse2 lm\n\n"
        )
    };
    Ok((0..PROCESSORS).flat_map(|index| describe(index).into_bytes()).collect())
}

pub(super) fn system_stat(call: &mut Call, _: Subject) -> Reply<Vec<u8>> {
    const IDLE: &str = "0 0 0 0 0 0 0 0 0 0";
    let each: String = (0..PROCESSORS).map(|index| format!("cpu{index} {IDLE}\n")).collect();
    let uptime = Clock::Monotonic.reading(Instant::default());
    let booted = call.kernel.boot_time.saturating_sub(uptime) / SECOND;
    Ok(format!("cpu  {IDLE}\n{each}ctxt 0\nbtime {booted}\nprocs_running 1\nprocs_blocked 0\n")
        .into())
}

pub(super) fn uptime(call: &mut Call, _: Subject) -> Reply<Vec<u8>> {
    let hundredths = Clock::Monotonic.reading(call.kernel.now) / (SECOND / 100);
    Ok(format!("{}.{:02} 0.00\n", hundredths / 100, hundredths % 100).into())
}

pub(super) fn uuid(call: &mut Call, _: Subject) -> Reply<Vec<u8>> {
    let mut bytes = [0; 16];
    call.process_mut().random.fill(&mut bytes);
    // The version and variant of a random UUID.
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    let mut text = format!("{:032x}\n", u128::from_be_bytes(bytes));
    for at in [20, 16, 12, 8] {
        text.insert(at, '-');
    }
    Ok(text.into())
}
