//! What a terminal does to the bytes that pass through it: editing, echo and line ends.

use std::collections::VecDeque;

use linux_raw_sys::general as abi;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Linux drops what is typed past this in one line.
const LONGEST_LINE: usize = 4095;

/// The kernel's `struct termios`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Settings {
    input: u32,
    output: u32,
    control: u32,
    local: u32,
    line: u8,
    characters: [u8; 19],
}

impl Default for Settings {
    /// Those of a new pseudo-terminal on Linux.
    fn default() -> Self {
        let echo = abi::ECHO | abi::ECHOE | abi::ECHOK | abi::ECHOCTL | abi::ECHOKE;
        Self {
            input: abi::ICRNL | abi::IXON,
            output: abi::OPOST | abi::ONLCR,
            control: abi::B38400 | abi::CS8 | abi::CREAD,
            local: abi::ISIG | abi::ICANON | abi::IEXTEN | echo,
            line: 0,
            characters: *b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0",
        }
    }
}

impl Settings {
    pub fn character(&self, index: u32) -> u8 {
        self.characters[index as usize]
    }

    pub fn has(&self, local_flag: u32) -> bool {
        self.local & local_flag != 0
    }

    /// A zero turns a special character off.
    fn is(&self, index: u32, byte: u8) -> bool {
        byte != 0 && self.character(index) == byte
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Discipline {
    pub settings: Settings,
    /// The line that is being typed.
    line: Vec<u8>,
    /// What the program can read. A read never joins two lines, and an empty one ends the file.
    pub typed: VecDeque<Vec<u8>>,
    /// What the master can read.
    pub shown: VecDeque<u8>,
}

impl Discipline {
    pub fn change(&mut self, settings: Settings) {
        self.settings = settings;
        if !settings.has(abi::ICANON) {
            let all: Vec<u8> = self.typed.drain(..).flatten().chain(self.line.drain(..)).collect();
            self.typed.extend(Some(all).filter(|all| !all.is_empty()));
        }
    }

    pub fn unread(&self) -> usize {
        self.typed.iter().map(Vec::len).sum()
    }

    pub fn discard_input(&mut self) {
        self.line.clear();
        self.typed.clear();
    }

    /// Takes a byte that the program has written.
    pub fn show(&mut self, byte: u8) {
        let maps_newline = abi::OPOST | abi::ONLCR;
        if byte == b'\n' && self.settings.output & maps_newline == maps_newline {
            self.shown.push_back(b'\r');
        }
        self.shown.push_back(byte);
    }

    /// Takes a byte that the master has written. Gives the signal that it stands for, if any.
    pub fn press(&mut self, byte: u8) -> Option<u32> {
        let settings = self.settings;
        let signals =
            [(abi::VINTR, abi::SIGINT), (abi::VQUIT, abi::SIGQUIT), (abi::VSUSP, abi::SIGTSTP)];
        if let Some(&(_, signal)) = signals.iter().find(|(index, _)| settings.is(*index, byte))
            && settings.has(abi::ISIG)
        {
            if !settings.has(abi::NOFLSH) {
                self.discard_input();
            }
            self.echo(byte);
            return Some(signal);
        }
        let byte = match byte {
            b'\r' if settings.input & abi::IGNCR != 0 => return None,
            b'\r' if settings.input & abi::ICRNL != 0 => b'\n',
            b'\n' if settings.input & abi::INLCR != 0 => b'\r',
            other => other,
        };
        if settings.has(abi::ICANON) {
            self.edit(byte);
        } else {
            self.echo(byte);
            match self.typed.back_mut() {
                Some(last) => last.push(byte),
                None => self.typed.push_back(vec![byte]),
            }
        }
        None
    }

    fn edit(&mut self, byte: u8) {
        let settings = self.settings;
        if settings.is(abi::VERASE, byte) || settings.is(abi::VKILL, byte) {
            let kept =
                if settings.is(abi::VKILL, byte) { 0 } else { self.line.len().saturating_sub(1) };
            let erased = self.line.drain(kept..).count();
            if settings.has(abi::ECHO) {
                self.shown.extend(b"\x08 \x08".repeat(erased));
            }
        } else if settings.is(abi::VEOF, byte) {
            self.typed.push_back(std::mem::take(&mut self.line));
        } else if byte == b'\n' || settings.is(abi::VEOL, byte) {
            self.echo(byte);
            self.line.push(byte);
            self.typed.push_back(std::mem::take(&mut self.line));
        } else {
            self.echo(byte);
            self.line.extend((self.line.len() < LONGEST_LINE).then_some(byte));
        }
    }

    fn echo(&mut self, byte: u8) {
        let settings = self.settings;
        let is_line_end = byte == b'\n' && settings.has(abi::ICANON) && settings.has(abi::ECHONL);
        if !settings.has(abi::ECHO) && !is_line_end {
            return;
        }
        if byte.is_ascii_control() && !b"\t\n".contains(&byte) && settings.has(abi::ECHOCTL) {
            self.shown.extend([b'^', byte ^ 0x40]);
        } else {
            self.show(byte);
        }
    }
}
