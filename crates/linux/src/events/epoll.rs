//! `epoll`. There is no list of ready files: each watch asks its file.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::poll::{milliseconds, read_timeout};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::{Events, FileId, Object};
use crate::wait::Wait;

/// Linux allows a chain of this many instances that each watch the next.
const LONGEST_CHAIN: usize = 5;
const ALLOWED_IF_EXCLUSIVE: u32 = abi::EPOLLIN
    | abi::EPOLLOUT
    | abi::EPOLLERR
    | abi::EPOLLHUP
    | abi::EPOLLWAKEUP
    | abi::EPOLLET
    | abi::EPOLLEXCLUSIVE;

/// An `epoll_event`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct GuestEvent {
    events: u32,
    data: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Epoll {
    watches: Rc<Vec<Watch>>,
    /// Where the next wait starts looking, so that a short array starves no watch.
    turn: usize,
    /// Counts additions and modifications, which are edges to an instance that watches this one.
    changes: u64,
}

#[derive(Clone, Copy, Debug)]
struct Watch {
    fd: Fd,
    file: FileId,
    /// Empty once a one-shot watch has fired.
    wanted: Events,
    /// As the guest gave them, `EPOLLET` and the like included.
    flags: u32,
    data: u64,
    /// The file's stamp when this watch, being edge-triggered, last fired.
    seen: Option<u64>,
}

impl Watch {
    fn new(fd: Fd, file: FileId, event: GuestEvent) -> Self {
        let wanted = Events::from_bits_truncate(event.events) | Events::ERR | Events::HUP;
        Self { fd, file, wanted, flags: event.events, data: event.data, seen: None }
    }

    fn stamp(&self, kernel: &Kernel) -> u64 {
        super::stamp(kernel, self.file, self.wanted)
    }

    /// What a wait by `thread` would report now.
    fn found(&self, kernel: &Kernel, thread: usize) -> Events {
        let found = kernel.readiness_for(thread, self.file) & self.wanted;
        let stale = !found.is_empty() && self.seen.is_some_and(|seen| seen == self.stamp(kernel));
        if stale { Events::empty() } else { found }
    }
}

impl Epoll {
    /// The files that can end a wait.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        self.watches.iter().filter(|watch| !watch.wanted.is_empty()).map(|watch| watch.file)
    }

    /// The words that it hands back with events, which may be pointers.
    pub fn data(&self) -> impl Iterator<Item = u64> {
        self.watches.iter().map(|watch| watch.data)
    }

    pub(super) fn readiness(&self, kernel: &Kernel, thread: usize) -> Events {
        let ready = self.watches.iter().any(|watch| !watch.found(kernel, thread).is_empty());
        if ready { Events::READABLE } else { Events::empty() }
    }

    pub(super) fn stamp(&self, kernel: &Kernel) -> u64 {
        let stamps = self.watches.iter().map(|watch| watch.stamp(kernel));
        stamps.fold(self.changes.rotate_right(8), u64::wrapping_add)
    }
}

fn instance(kernel: &Kernel, file: FileId) -> Option<&Epoll> {
    match &kernel.files.get(file)?.object {
        Object::Epoll(epoll) => Some(epoll),
        _ => None,
    }
}

fn instance_mut(kernel: &mut Kernel, file: FileId) -> &mut Epoll {
    match &mut kernel.files[file].object {
        Object::Epoll(epoll) => epoll,
        _ => unreachable!("the file was seen to be an epoll instance"),
    }
}

/// The watches of `file`, of which anything but an instance has none.
fn watches(kernel: &Kernel, file: FileId) -> &[Watch] {
    instance(kernel, file).map_or(&[], |epoll| &epoll.watches)
}

fn is_watching(kernel: &Kernel, epoll: FileId, file: FileId) -> bool {
    watches(kernel, epoll).iter().any(|watch| watch.file == file)
}

/// Drops every watch of a file that is being closed.
pub(crate) fn forget(kernel: &mut Kernel, file: FileId) {
    for epoll in 0..kernel.files.end() {
        if is_watching(kernel, epoll, file) {
            Rc::make_mut(&mut instance_mut(kernel, epoll).watches)
                .retain(|watch| watch.file != file);
        }
    }
}

/// Whether input on `file` would make `epoll` readable.
pub(crate) fn watches_input(kernel: &Kernel, epoll: FileId, file: FileId) -> bool {
    watches(kernel, epoll).iter().any(|watch| {
        watch.wanted.intersects(Events::READABLE)
            && (watch.file == file || watches_input(kernel, watch.file, file))
    })
}

fn reaches(kernel: &Kernel, from: FileId, to: FileId) -> bool {
    from == to || watches(kernel, from).iter().any(|watch| reaches(kernel, watch.file, to))
}

/// The instances in the longest chain that starts at `file`.
fn chain_from(kernel: &Kernel, file: FileId) -> usize {
    instance(kernel, file).map_or(0, |epoll| {
        1 + epoll.watches.iter().map(|watch| chain_from(kernel, watch.file)).max().unwrap_or(0)
    })
}

/// The instances in the longest chain that ends at `epoll`.
fn chain_to(kernel: &Kernel, epoll: FileId) -> usize {
    let watchers = (0..kernel.files.end()).filter(|&other| is_watching(kernel, other, epoll));
    1 + watchers.map(|other| chain_to(kernel, other)).max().unwrap_or(0)
}

pub(crate) fn epoll_create(call: &mut Call, size: i32) -> Reply {
    if size <= 0 { Err(Errno::EINVAL.into()) } else { epoll_create1(call, 0) }
}

pub(crate) fn epoll_create1(call: &mut Call, flags: u32) -> Reply {
    if flags & !abi::EPOLL_CLOEXEC != 0 {
        return Err(Errno::EINVAL.into());
    }
    Ok(call.open(Object::Epoll(Epoll::default()), abi::O_RDWR | flags)? as u64)
}

pub(crate) fn epoll_ctl(
    call: &mut Call,
    epoll: Fd,
    operation: u32,
    fd: Fd,
    event: Address,
) -> Reply {
    let event =
        if operation == abi::EPOLL_CTL_DEL { GuestEvent::default() } else { call.read(event)? };
    let (epoll, file) = (call.file(epoll)?, call.file(fd)?);
    let kernel = &mut *call.kernel;
    if matches!(&kernel.files[file].object, Object::Node(open) if !open.can_be_watched()) {
        return Err(Errno::EPERM.into());
    }
    let nested = instance(kernel, file).is_some();
    let wrongly_exclusive = event.events & abi::EPOLLEXCLUSIVE != 0
        && (operation == abi::EPOLL_CTL_MOD || nested || event.events & !ALLOWED_IF_EXCLUSIVE != 0);
    if epoll == file || instance(kernel, epoll).is_none() || wrongly_exclusive {
        return Err(Errno::EINVAL.into());
    }
    if operation == abi::EPOLL_CTL_ADD
        && nested
        && (reaches(kernel, file, epoll)
            || chain_to(kernel, epoll) + chain_from(kernel, file) > LONGEST_CHAIN)
    {
        return Err(Errno::ELOOP.into());
    }
    let epoll = instance_mut(kernel, epoll);
    let watches = Rc::make_mut(&mut epoll.watches);
    match (operation, watches.iter().position(|watch| (watch.fd, watch.file) == (fd, file))) {
        (abi::EPOLL_CTL_ADD, None) => watches.push(Watch::new(fd, file, event)),
        (abi::EPOLL_CTL_ADD, Some(_)) => return Err(Errno::EEXIST.into()),
        (abi::EPOLL_CTL_MOD, Some(index)) if watches[index].flags & abi::EPOLLEXCLUSIVE == 0 => {
            watches[index] = Watch::new(fd, file, event);
        }
        (abi::EPOLL_CTL_DEL, Some(index)) => {
            watches.remove(index);
            return Ok(0);
        }
        (abi::EPOLL_CTL_MOD | abi::EPOLL_CTL_DEL, None) => return Err(Errno::ENOENT.into()),
        _ => return Err(Errno::EINVAL.into()),
    }
    epoll.changes += 1;
    Ok(0)
}

pub(crate) fn epoll_wait(
    call: &mut Call,
    epoll: Fd,
    array: Address,
    room: i32,
    timeout: i32,
) -> Reply {
    wait(call, epoll, array, room, milliseconds(timeout))
}

pub(crate) fn epoll_pwait(
    call: &mut Call,
    epoll: Fd,
    array: Address,
    room: i32,
    timeout: i32,
    mask: Address,
    mask_size: usize,
) -> Reply {
    call.mask_while_waiting(mask, mask_size)?;
    wait(call, epoll, array, room, milliseconds(timeout))
}

pub(crate) fn epoll_pwait2(
    call: &mut Call,
    epoll: Fd,
    array: Address,
    room: i32,
    timeout: Address,
    mask: Address,
    mask_size: usize,
) -> Reply {
    let timeout = read_timeout(call, timeout)?;
    call.mask_while_waiting(mask, mask_size)?;
    wait(call, epoll, array, room, timeout)
}

fn wait(call: &mut Call, epoll: Fd, array: Address, room: i32, timeout: Option<u64>) -> Reply {
    let file = call.file(epoll)?;
    let epoll = instance(call.kernel, file).ok_or(Errno::EINVAL)?;
    if !(1..=i32::MAX / size_of::<GuestEvent>() as i32).contains(&room) {
        return Err(Errno::EINVAL.into());
    }
    let (count, turn) = (epoll.watches.len(), epoll.turn.min(epoll.watches.len()));
    let mut reported = 0;
    for index in (turn..count).chain(0..turn) {
        let mut watch = watches(call.kernel, file)[index];
        let found = watch.found(call.kernel, call.thread);
        if found.is_empty() {
            continue;
        }
        if reported == room as u64 {
            instance_mut(call.kernel, file).turn = index;
            break;
        }
        let at = array.wrapping_add(reported * size_of::<GuestEvent>() as u64);
        if let Err(stop) = call.write(at, &GuestEvent { events: found.bits(), data: watch.data }) {
            return if reported > 0 { Ok(reported) } else { Err(stop) };
        }
        reported += 1;
        if watch.flags & abi::EPOLLONESHOT != 0 {
            watch.wanted = Events::empty();
        } else if watch.flags & abi::EPOLLET != 0 {
            watch.seen = Some(watch.stamp(call.kernel));
        } else {
            continue;
        }
        Rc::make_mut(&mut instance_mut(call.kernel, file).watches)[index] = watch;
    }
    let deadline = call.deadline(timeout);
    if reported > 0 || call.is_due(deadline) {
        return Ok(reported);
    }
    Err(Wait { restartable: false, ..Wait::file(file, Events::IN, deadline) }.into())
}
