//! The live address space as an ELF core file, laid out as Linux would dump it.
//!
//! Only pages that no file has are stored. So a sanitizer's terabytes of shadow take as much room
//! as was written to them.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use linux_raw_sys::auxvec::AT_ENTRY;
use zerocopy::{Immutable, IntoBytes};

use crate::{Backing, Context, Excerpt, Machine, Mapping, PAGE, Protection, Registers, Space};

/// From `elf.h`.
const IDENTITY: [u8; 16] = *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
const ET_CORE: u16 = 4;
const EM_X86_64: u16 = 62;
const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const PN_XNUM: usize = 0xffff;
const NT_PRSTATUS: u32 = 1;
const NT_FPREGSET: u32 = 2;
const NT_PRPSINFO: u32 = 3;
const NT_AUXV: u32 = 6;
const NT_SIGINFO: u32 = 0x5349_4749;
const NT_FILE: u32 = 0x4649_4c45;
const FILE_HEADER: u16 = 64;
const PROGRAM_HEADER: u16 = 56;
const SECTION_HEADER: u16 = 64;
/// The part of an XSAVE image that has the x87 and SSE registers.
const LEGACY_FPU: usize = 512;
/// The selectors of a 64-bit program's code and stack.
const USER_CS: u64 = 0x33;
const USER_SS: u64 = 0x2b;

/// What a core file says of a process, beside its memory.
pub struct Dying<'a> {
    /// Its id, and those of its parent, group and session.
    pub ids: [i32; 4],
    /// The signal that it got, or 0.
    pub signal: u32,
    /// The address that faulted, or 0.
    pub address: u64,
    /// The name of the thread that failed.
    pub name: [u8; 16],
    /// Its command line.
    pub arguments: &'a [Vec<u8>],
    /// Its auxiliary vector, by which a debugger finds the program and its libraries.
    pub auxiliary: &'a [u64],
    /// Each thread with its id. The one that failed comes first.
    pub threads: Vec<(i32, &'a Context)>,
}

/// A process at one moment, for a debugger.
pub struct CoreFile {
    /// The executable that it ran.
    pub program: Option<PathBuf>,
    /// The contents of the file.
    pub bytes: Vec<u8>,
}

struct Segment {
    range: Range<u64>,
    protection: Protection,
    /// How much of it is in the file, from its start.
    stored: u64,
}

/// Appends values as they are in memory.
macro_rules! put {
    ($out:expr, $($value:expr),+) => { $($out.extend_from_slice(bytes_of(&$value));)+ };
}

fn bytes_of<T: IntoBytes + Immutable + ?Sized>(value: &T) -> &[u8] {
    value.as_bytes()
}

impl Machine {
    /// The core file of `process`, whose memory must be the live one.
    pub fn core_file(&mut self, process: &Dying) -> CoreFile {
        let space = self.capture();
        let segments: Vec<_> =
            self.mappings().iter().flat_map(|mapping| self.segments(mapping, &space)).collect();
        let notes = notes(process, self.mappings());

        // With too many segments for the file's header, a section's header has their number.
        let count = segments.len() + 1;
        let sections = u16::from(count >= PN_XNUM);
        let table = u64::from(FILE_HEADER + sections * SECTION_HEADER);
        let mut out = Vec::new();
        put!(out, IDENTITY, ET_CORE, EM_X86_64, 1u32, 0u64, table);
        put!(out, u64::from(sections * FILE_HEADER), 0u32, FILE_HEADER, PROGRAM_HEADER);
        put!(out, count.min(PN_XNUM) as u16, sections * SECTION_HEADER, sections, 0u16);
        if sections > 0 {
            put!(out, [0u64; 4], 1u64, 0u32, count as u32, [0u64; 2]);
        }
        let notes_at = table + count as u64 * u64::from(PROGRAM_HEADER);
        put!(out, PT_NOTE, 0u32, [notes_at, 0, 0, notes.len() as u64, 0, 4]);
        let pages_at = (notes_at + notes.len() as u64).next_multiple_of(PAGE);
        let mut offset = pages_at;
        for Segment { range, protection, stored } in &segments {
            let ways = [Protection::EXECUTE, Protection::WRITE, Protection::READ];
            let flags: u32 =
                (0..).zip(ways).map(|(bit, way)| u32::from(protection.contains(way)) << bit).sum();
            let size = range.end - range.start;
            put!(out, PT_LOAD, flags, [offset, range.start, 0, *stored, size, PAGE]);
            offset += stored;
        }
        out.extend(notes);
        out.resize(pages_at as usize, 0);
        for Segment { range, stored, .. } in &segments {
            out.extend(self.view(range.start, *stored as usize).unwrap_or_default());
        }

        let entry = process.auxiliary.chunks_exact(2).find(|pair| pair[0] == AT_ENTRY.into());
        let code = entry.and_then(|pair| self.overlapping(&(pair[1]..pair[1] + 1)).first());
        let program = code.and_then(|mapping| match &mapping.backing {
            Backing::File { file, .. } => Some(file.path().to_owned()),
            Backing::Zero => None,
        });
        CoreFile { program, bytes: out }
    }

    /// A debugger reads what a segment does not store from the mapped file, or else as zeros.
    fn segments(&self, mapping: &Mapping, space: &Space) -> Vec<Segment> {
        let mut pages = Vec::new();
        let is_file = mapping.backing != Backing::Zero;
        Excerpt::default().changes(&space.excerpt(&mapping.range()), |address, bytes| {
            if is_file || bytes.iter().any(|&byte| byte != 0) {
                pages.push(address);
            }
        });
        match &mapping.backing {
            // A debugger would take the rest of a library's data from its sections, unrelocated.
            Backing::File { file, .. } if !file.is_at_path || !pages.is_empty() => {
                pages = mapping.range().step_by(PAGE as usize).collect();
            }
            // The first page has the build id.
            Backing::File { offset: 0, .. } => pages.push(mapping.start),
            _ => {}
        }
        pages.retain(|&page| self.view(page, PAGE as usize).is_ok());
        pages.sort_unstable();

        let from = |start| Segment {
            range: start..mapping.end,
            protection: mapping.protection,
            stored: 0,
        };
        let (mut segments, mut last) = (Vec::new(), from(mapping.start));
        for page in pages {
            if page != last.range.start + last.stored {
                last.range.end = page;
                segments.push(std::mem::replace(&mut last, from(page)));
            }
            last.stored += PAGE;
        }
        segments.push(last);
        segments
    }
}

fn notes(process: &Dying, mappings: &[Mapping]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut note = |kind: u32, contents: &[u8]| {
        put!(out, 5u32, contents.len() as u32, kind, *b"CORE\0\0\0\0", *contents);
        out.resize(out.len().next_multiple_of(4), 0);
    };
    for (index, &(id, context)) in process.threads.iter().enumerate() {
        note(NT_PRSTATUS, &status(process, id, context));
        if index == 0 {
            note(NT_PRPSINFO, &description(process));
            note(NT_SIGINFO, bytes_of(&signal_information(process)));
            note(NT_AUXV, bytes_of(process.auxiliary));
            note(NT_FILE, &files(mappings));
        }
        note(NT_FPREGSET, &context.fpu()[..LEGACY_FPU]);
    }
    out
}

/// `struct elf_prstatus`.
fn status(process: &Dying, id: i32, context: &Context) -> Vec<u8> {
    let Registers { rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, flags, .. } = context.registers;
    let Registers { r8, r9, r10, r11, r12, r13, r14, r15, .. } = context.registers;
    let mut out = Vec::new();
    put!(out, [process.signal, 0, 0, process.signal], [0u64; 2], id, process.ids[1..], [0u64; 8]);
    put!(out, [r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi]);
    put!(
        out,
        [u64::MAX, rip, USER_CS, flags, rsp, USER_SS, context.thread_pointer],
        [0u64; 5],
        1u64
    );
    out
}

/// `struct elf_prpsinfo`.
fn description(process: &Dying) -> Vec<u8> {
    let mut line = process.arguments.join(&b' ');
    line.truncate(79);
    line.resize(80, 0);
    let mut out = Vec::new();
    put!(out, *b"\0R\0\0\0\0\0\0", [0u64; 2], process.ids, process.name, line[..]);
    out
}

/// `siginfo_t`.
fn signal_information(process: &Dying) -> [u64; 16] {
    let mut words = [0; 16];
    (words[0], words[2]) = (process.signal.into(), process.address);
    words
}

fn files(mappings: &[Mapping]) -> Vec<u8> {
    let (mut count, mut ranges, mut names) = (0u64, Vec::new(), Vec::new());
    for mapping in mappings {
        if let Backing::File { file, offset } = &mapping.backing
            && file.is_at_path
        {
            count += 1;
            put!(ranges, [mapping.start, mapping.end, offset / PAGE]);
            put!(names, *file.path().as_os_str().as_bytes(), 0u8);
        }
    }
    [bytes_of(&[count, PAGE]), &ranges, &names].concat()
}
