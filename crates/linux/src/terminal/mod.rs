//! Pseudo-terminals, for a server that gives its client a shell and for a peer such as `expect`.
//!
//! Flow control and the stopping of background jobs are not emulated, and a `VMIN` above 1 acts as 1.

mod control;
mod discipline;

pub(crate) use control::ioctl;
use linux_raw_sys::general as abi;
use syscalls::Errno;

use self::discipline::Discipline;
use crate::Kernel;
use crate::buffers::{Buffers, Source};
use crate::call::{Call, Reply, Stop};
use crate::events::{Edges, would_block};
use crate::files::{Events, FileId, Object};
use crate::fs::{self, OpenNode};
use crate::process::Process;
use crate::signal::{self, Info, Recipient};
use crate::time::SECOND;
use crate::wait::Wait;

/// About how much Linux holds in each direction before a write blocks.
const CAPACITY: usize = 16 << 10;
/// Linux's default for `kernel.pty.max`.
const MOST_TERMINALS: usize = 4096;

/// It lasts as long as one of its ends is open.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terminal {
    discipline: Discipline,
    is_unlocked: bool,
    is_hung_up: bool,
    /// How many files are open on the program's side, once there has been one.
    programs: Option<u32>,
    /// The session that it controls, and the group in that session's foreground.
    foreground: Option<(i32, i32)>,
    /// Its `winsize`.
    size: [u16; 4],
    /// `TIOCPKT`: each read of the master starts with a byte of status.
    is_in_packets: bool,
    /// Both ends share these, so an edge-triggered watch may fire with nothing to do.
    edges: Edges,
}

#[derive(Clone, Debug)]
pub(crate) struct TerminalEnd {
    /// Its index in [`Kernel::terminals`], and its name in `/dev/pts`.
    number: usize,
    is_master: bool,
    pub name: OpenNode,
}

impl Kernel {
    /// The names in `/dev/pts`.
    pub(crate) fn terminal_numbers(&self) -> impl Iterator<Item = usize> {
        self.terminals.iter().filter(|(_, it)| !it.is_hung_up).map(|(number, _)| number)
    }

    /// Whether the target has a pseudo-terminal that no program has opened.
    pub fn has_unused_terminal(&self) -> bool {
        self.terminals.iter().any(|(_, terminal)| terminal.programs.is_none())
    }

    /// The number of the terminal that controls `session`.
    pub(crate) fn controlling_terminal(&self, session: i32) -> Option<usize> {
        let controls = |it: &Terminal| it.foreground.is_some_and(|(own, _)| own == session);
        self.terminals.iter().find(|(_, it)| controls(it)).map(|(number, _)| number)
    }

    /// The process with this id has ended. If it led a session, that loses its terminal.
    pub(crate) fn release_terminal(&mut self, id: i32) {
        if let Some(number) = self.controlling_terminal(id) {
            self.signal_foreground(number, abi::SIGHUP);
            self.terminals[number].foreground = None;
        }
    }

    fn signal_processes(&mut self, signal: u32, is_chosen: impl Fn(&Process) -> bool) {
        let chosen = self.processes.iter().filter(|(_, it)| is_chosen(it) && it.status.is_none());
        for process in chosen.map(|(index, _)| index).collect::<Vec<_>>() {
            signal::send(self, Recipient::Process(process), Info::from_kernel(signal));
        }
    }

    fn signal_foreground(&mut self, number: usize, signal: u32) {
        if let Some((_, group)) = self.terminals[number].foreground {
            self.signal_processes(signal, |process| process.group == group);
        }
    }
}

/// Opens `/dev/ptmx`.
pub(crate) fn open_master(call: &mut Call, name: OpenNode, flags: u32) -> Reply {
    if call.kernel.terminals.iter().count() >= MOST_TERMINALS {
        return Err(Errno::ENOSPC.into());
    }
    let number = call.kernel.terminals.insert(Terminal::default());
    fs::renew_terminal(call, number);
    Ok(call.open(Object::Terminal(TerminalEnd { number, is_master: true, name }), flags)? as u64)
}

/// Opens the program's side. Unless `flags` forbid it, that becomes a session leader's terminal.
pub(crate) fn open_program_side(
    call: &mut Call,
    number: usize,
    name: OpenNode,
    flags: u32,
) -> Reply {
    call.kernel
        .terminals
        .get(number)
        .filter(|it| it.is_unlocked && !it.is_hung_up)
        .ok_or(Errno::EIO)?;
    *call.kernel.terminals[number].programs.get_or_insert(0) += 1;
    if flags & abi::O_NOCTTY == 0 && fs::is_readable(flags) {
        let _ = control::take(call, number);
    }
    let end = TerminalEnd { number, is_master: false, name };
    Ok(call.open(Object::Terminal(end), flags & !abi::O_NOCTTY)? as u64)
}

impl TerminalEnd {
    pub fn edges(&self, kernel: &Kernel) -> Edges {
        kernel.terminals[self.number].edges
    }

    pub fn readiness(&self, kernel: &Kernel) -> Events {
        let terminal = &kernel.terminals[self.number];
        if terminal.is_hung_up {
            return Events::READABLE | Events::WRITABLE | Events::ERR | Events::HUP;
        }
        let Discipline { typed, shown, .. } = &terminal.discipline;
        let mut events = Events::empty();
        events.set(
            Events::READABLE,
            if self.is_master { !shown.is_empty() } else { !typed.is_empty() },
        );
        events.set(Events::WRITABLE, self.room(terminal) > 0);
        events.set(Events::HUP, self.is_master && terminal.programs == Some(0));
        events
    }

    fn room(&self, Terminal { discipline, .. }: &Terminal) -> usize {
        // An end of file takes room too.
        let typed = || discipline.unread() + discipline.typed.len();
        CAPACITY.saturating_sub(if self.is_master { typed() } else { discipline.shown.len() })
    }

    pub fn read(&self, call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
        let terminal = &call.kernel.terminals[self.number];
        if buffers.len() == 0 || terminal.is_hung_up {
            return Ok(0);
        } else if !self.readiness(call.kernel).intersects(Events::READABLE) {
            return self.await_input(call, file);
        }
        let Terminal { discipline, edges, is_in_packets, .. } =
            &mut call.kernel.terminals[self.number];
        let count = if self.is_master {
            let status = if *is_in_packets { buffers.fill(call.machine, 0, &[0])? } else { 0 };
            let count = buffers.fill(call.machine, status, discipline.shown.make_contiguous())?;
            discipline.shown.drain(..count);
            status + count
        } else {
            let count = buffers.fill(call.machine, 0, &discipline.typed[0])?;
            discipline.typed[0].drain(..count);
            discipline.typed.pop_front_if(|line| line.is_empty());
            count
        };
        edges.note_output();
        Ok(count as u64)
    }

    fn await_input(&self, call: &Call, file: FileId) -> Reply {
        let terminal = &call.kernel.terminals[self.number];
        let settings = terminal.discipline.settings;
        if self.is_master && terminal.programs == Some(0) {
            return Err(Errno::EIO.into());
        }
        let may_time_out =
            !self.is_master && !settings.has(abi::ICANON) && settings.character(abi::VMIN) == 0;
        match would_block(call.kernel, file, Events::IN) {
            Stop::Blocked(_) if may_time_out => {
                let tenths = u64::from(settings.character(abi::VTIME));
                let deadline = call.deadline(Some(tenths * SECOND / 10));
                if call.is_due(deadline) {
                    Ok(0)
                } else {
                    Err(Wait::file(file, Events::IN, deadline).into())
                }
            }
            stop => Err(stop),
        }
    }

    pub fn write(&self, call: &mut Call, file: FileId, source: Source) -> Reply {
        let terminal = &call.kernel.terminals[self.number];
        if terminal.is_hung_up {
            return Err(Errno::EIO.into());
        }
        let resumable = matches!(source, Source::Guest(_));
        let mut done = if resumable { call.attempt.progress as usize } else { 0 };
        let mut bytes = Vec::new();
        done += source.drain(call.machine, done, self.room(terminal), &mut bytes)?;
        call.outside.charge_copy(bytes.len());
        for byte in bytes {
            let Terminal { discipline, edges, .. } = &mut call.kernel.terminals[self.number];
            edges.note_input();
            if !self.is_master {
                discipline.show(byte);
            } else if let Some(signal) = discipline.press(byte) {
                call.kernel.signal_foreground(self.number, signal);
            }
        }
        // Linux drops an echo that nobody reads.
        call.kernel.terminals[self.number].discipline.shown.truncate(2 * CAPACITY);
        match would_block(call.kernel, file, Events::OUT) {
            _ if done == source.len() => Ok(done as u64),
            stop @ Stop::Blocked(_) if resumable => {
                call.attempt.progress = done as u64;
                Err(stop)
            }
            stop if done == 0 => Err(stop),
            _ => Ok(done as u64),
        }
    }

    pub fn close(&self, kernel: &mut Kernel) {
        let terminal = &mut kernel.terminals[self.number];
        terminal.edges.note_state();
        terminal.is_hung_up |= self.is_master;
        terminal.programs = terminal.programs.map(|count| count - u32::from(!self.is_master));
        let is_gone = terminal.is_hung_up && terminal.programs.unwrap_or(0) == 0;
        if let Some((session, _)) = terminal.foreground.take_if(|_| self.is_master) {
            kernel.signal_processes(abi::SIGHUP, |process| process.id == session);
        }
        if is_gone {
            kernel.terminals.remove(self.number);
        }
    }
}
