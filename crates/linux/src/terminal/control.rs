//! The ioctls of a pseudo-terminal: see ioctl_tty(2).

use linux_raw_sys::general::{SIGINT, SIGQUIT, SIGTSTP, SIGWINCH, TCIFLUSH, TCIOFLUSH};
use linux_raw_sys::ioctl::*;
use syscalls::Errno;

use super::TerminalEnd;
use crate::call::{Address, Call, Reply};
use crate::fs;

/// The two speeds that follow a `termios` in a `termios2`.
const SPEEDS: [u32; 2] = [38_400; 2];

/// Makes a terminal the controlling one of the caller, which must lead a session that has none.
pub(super) fn take(call: &mut Call, number: usize) -> Reply {
    let (id, session, group) = (call.process().id, call.process().session, call.process().group);
    let is_held = call.kernel.terminals[number].foreground.is_some();
    match call.kernel.controlling_terminal(session) {
        Some(own) if own == number && id == session => {}
        None if id == session && !is_held => {
            call.kernel.terminals[number].foreground = Some((session, group))
        }
        _ => return Err(Errno::EPERM.into()),
    }
    Ok(0)
}

pub(crate) fn ioctl(call: &mut Call, end: &TerminalEnd, request: u32, argument: Address) -> Reply {
    let (number, session) = (end.number, call.process().session);
    let terminal = &call.kernel.terminals[number];
    let (settings, size) = (terminal.discipline.settings, terminal.size);
    let foreground = terminal.foreground.filter(|&(own, _)| end.is_master || own == session);
    match request {
        _ if terminal.is_hung_up => return Err(Errno::EIO.into()),
        TCGETS => call.write(argument, &settings)?,
        TCGETS2 => {
            call.write(argument, &settings)?;
            call.write(argument + size_of_val(&settings) as u64, &SPEEDS)?;
        }
        TCSETS | TCSETSW | TCSETSF | TCSETS2 | TCSETSW2 | TCSETSF2 => {
            let settings = call.read(argument)?;
            let terminal = &mut call.kernel.terminals[number];
            if matches!(request, TCSETSF | TCSETSF2) {
                terminal.discipline.discard_input();
            }
            terminal.discipline.change(settings);
            terminal.edges.note_input();
        }
        TCFLSH if matches!(argument as u32, TCIFLUSH | TCIOFLUSH) => {
            let discipline = &mut call.kernel.terminals[number].discipline;
            if end.is_master { discipline.shown.clear() } else { discipline.discard_input() }
        }
        // Output reaches the other end at once, so none is ever left to drain, flush or hold up.
        TCFLSH | TCSBRK | TCSBRKP | TCXONC | TIOCEXCL | TIOCNXCL => {}
        TIOCSETD if call.read::<i32>(argument)? == 0 => {}
        TIOCSIG if end.is_master && [SIGINT, SIGQUIT, SIGTSTP].contains(&(argument as u32)) => {
            call.kernel.signal_foreground(number, argument as u32);
        }
        TIOCOUTQ | TIOCGETD => call.write(argument, &0i32)?,
        FIONREAD => {
            let discipline = &terminal.discipline;
            let unread = if end.is_master { discipline.shown.len() } else { discipline.unread() };
            call.write(argument, &(unread as i32))?;
        }
        TIOCGWINSZ => call.write(argument, &size)?,
        TIOCSWINSZ => {
            call.kernel.terminals[number].size = call.read(argument)?;
            if call.kernel.terminals[number].size != size {
                call.kernel.signal_foreground(number, SIGWINCH);
            }
        }
        TIOCSCTTY => return take(call, number),
        TIOCGPGRP if end.is_master && foreground.is_none() => call.write(argument, &0i32)?,
        TIOCGPGRP => call.write(argument, &foreground.ok_or(Errno::ENOTTY)?.1)?,
        TIOCGSID => call.write(argument, &foreground.ok_or(Errno::ENOTTY)?.0)?,
        TIOCSPGRP => {
            let (session, _) = foreground.ok_or(Errno::ENOTTY)?;
            call.kernel.terminals[number].foreground = Some((session, call.read(argument)?));
        }
        TIOCNOTTY => {
            foreground.ok_or(Errno::ENOTTY)?;
            let is_leader = call.process().id == session;
            call.kernel.terminals[number].foreground.take_if(|_| is_leader);
        }
        TIOCGPTN if end.is_master => call.write(argument, &(number as u32))?,
        TIOCSPTLCK if end.is_master => {
            call.kernel.terminals[number].is_unlocked = call.read::<i32>(argument)? == 0
        }
        TIOCPKT if end.is_master => {
            call.kernel.terminals[number].is_in_packets = call.read::<i32>(argument)? != 0
        }
        TIOCGPTPEER if end.is_master => return fs::open_terminal(call, number, argument as u32),
        TIOCSTI | TIOCSETD | TIOCVHANGUP | TIOCCONS => {
            call.outside.note_unsupported(format_args!("ioctl({request:#x}) on a pseudo-terminal"));
            return Err(Errno::EINVAL.into());
        }
        _ => return Err(Errno::ENOTTY.into()),
    }
    Ok(0)
}
