//! Puts an ELF program, its interpreter and its first stack into an empty address space.

use std::ops::Range;
use std::rc::Rc;

use linux_raw_sys::auxvec as aux;
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, ProgramHeader64};
use zerocopy::IntoBytes;

use crate::{
    Backing, BadAddress, Context, HostFile, Machine, MapError, Mapping, PAGE, Protection, Space,
    USER_END,
};

/// The main thread's stack, as with the usual `ulimit -s`.
const STACK_BYTES: u64 = 8 << 20;
/// Nothing is placed this close below the stack, so that an overflow faults.
const STACK_GUARD: u64 = 16 << 20;
/// The arguments and environment are padded to a multiple of this. Stack addresses then do not
/// depend on them, and a finding replays under another environment.
const ARGUMENT_BLOCK: u64 = 64 << 10;
/// Linux's limit on the arguments and environment: a quarter of the stack.
const MOST_ARGUMENT_BYTES: u64 = STACK_BYTES / 4;
/// Enough for a signal frame with the largest FPU image.
const MINIMUM_SIGNAL_STACK: u64 = 3632;

/// Why a program cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file is no ELF program.
    #[error("it is not an ELF executable")]
    NotElf,
    /// The file is for another architecture.
    #[error("it is not built for 64-bit x86")]
    WrongMachine,
    /// The ELF headers contradict each other or the file's size.
    #[error("it is truncated or malformed; build it again")]
    Malformed,
    /// The arguments and environment are too long.
    #[error("its arguments and environment take more than 2 MiB")]
    TooManyArguments,
    /// Its segments cannot be mapped.
    #[error(transparent)]
    Map(#[from] MapError),
}

impl From<BadAddress> for LoadError {
    fn from(_: BadAddress) -> Self {
        Self::Malformed
    }
}

#[derive(Debug)]
struct Segment {
    address: u64,
    offset: u64,
    file_size: u64,
    memory_size: u64,
    protection: Protection,
}

/// An ELF file that has been checked.
#[derive(Debug)]
pub struct Executable {
    file: Rc<HostFile>,
    relocatable: bool,
    entry: u64,
    /// The address and number of its program headers.
    headers: (u64, u64),
    /// The pages that its segments span.
    extent: Range<u64>,
    segments: Vec<Segment>,
    interpreter: Option<Vec<u8>>,
    /// Whether it runs code on its stack, as gcc's nested functions do.
    has_executable_stack: bool,
}

fn read_exactly(file: &HostFile, offset: u64, length: usize) -> Result<Vec<u8>, LoadError> {
    let mut bytes = vec![0; length];
    if file.read_at(offset, &mut bytes) == length { Ok(bytes) } else { Err(LoadError::Malformed) }
}

fn file_header(file: &HostFile) -> Result<FileHeader64<Le>, LoadError> {
    let bytes =
        read_exactly(file, 0, size_of::<FileHeader64<Le>>()).map_err(|_| LoadError::NotElf)?;
    let (header, _) =
        object::from_bytes::<FileHeader64<Le>>(&bytes).map_err(|()| LoadError::NotElf)?;
    if header.e_ident.magic != elf::ELFMAG {
        Err(LoadError::NotElf)
    } else if header.e_ident.class != elf::ELFCLASS64 || header.e_machine.get(Le) != elf::EM_X86_64
    {
        Err(LoadError::WrongMachine)
    } else if ![elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type.get(Le)) {
        Err(LoadError::NotElf)
    } else {
        Ok(*header)
    }
}

pub(crate) fn program_headers(file: &HostFile) -> Result<Vec<ProgramHeader64<Le>>, LoadError> {
    let header = file_header(file)?;
    let count = usize::from(header.e_phnum.get(Le));
    let table =
        read_exactly(file, header.e_phoff.get(Le), count * size_of::<ProgramHeader64<Le>>())?;
    Ok(object::slice_from_bytes(&table, count).map_err(|()| LoadError::Malformed)?.0.into())
}

impl Executable {
    /// Reads the headers of `file`.
    pub fn parse(file: Rc<HostFile>) -> Result<Self, LoadError> {
        let (header, table) = (file_header(&file)?, program_headers(&file)?);
        let (kind, table_offset, count) =
            (header.e_type.get(Le), header.e_phoff.get(Le), table.len());
        let (mut segments, mut interpreter) = (Vec::new(), None);
        let mut has_executable_stack = false;
        for entry in &table {
            match entry.p_type.get(Le) {
                elf::PT_LOAD if entry.p_memsz.get(Le) > 0 => {
                    segments.push(Segment::new(entry, &file)?)
                }
                elf::PT_INTERP => {
                    let length = entry.p_filesz.get(Le).min(PAGE) as usize;
                    let path = read_exactly(&file, entry.p_offset.get(Le), length)?;
                    interpreter = Some(path.into_iter().take_while(|&byte| byte != 0).collect());
                }
                elf::PT_GNU_STACK => {
                    has_executable_stack = entry.p_flags.get(Le).contains(elf::PF_X)
                }
                _ => {}
            }
        }
        let start =
            segments.iter().map(|segment| segment.address).min().ok_or(LoadError::Malformed)?;
        let end = segments
            .iter()
            .fold(start, |end, segment| end.max(segment.address + segment.memory_size));
        let table_address = segments
            .iter()
            .find(|segment| {
                (segment.offset..segment.offset + segment.file_size).contains(&table_offset)
            })
            .map_or(0, |segment| segment.address + (table_offset - segment.offset));
        Ok(Self {
            relocatable: kind == elf::ET_DYN,
            entry: header.e_entry.get(Le),
            headers: (table_address, count as u64),
            extent: start / PAGE * PAGE..end.next_multiple_of(PAGE),
            segments,
            interpreter,
            has_executable_stack,
            file,
        })
    }

    /// The path of the dynamic loader that it asks for.
    pub fn interpreter(&self) -> Option<&[u8]> {
        self.interpreter.as_deref()
    }

    /// The address of a symbol, once the file is mapped from `start` on.
    fn locate(&self, symbol: &str, start: u64) -> Option<u64> {
        let bytes = read_exactly(&self.file, 0, self.file.size() as usize).ok()?;
        start.checked_add(crate::native::function_offset(&bytes, symbol)?)
    }

    /// Maps the segments from `start` on, if they can move, and gives what was added to their addresses.
    fn map(&self, machine: &mut Machine, start: u64) -> Result<u64, LoadError> {
        let bias = if self.relocatable { start.wrapping_sub(self.extent.start) } else { 0 };
        for segment in &self.segments {
            let address = segment.address.wrapping_add(bias);
            let first = address / PAGE * PAGE;
            let file_end = address + segment.file_size;
            let end = (address + segment.memory_size).next_multiple_of(PAGE);
            machine.map(Mapping::anonymous(first..end, segment.protection))?;
            if segment.file_size == 0 {
                continue;
            }
            let mapped = first..file_end.next_multiple_of(PAGE);
            let backing = Backing::File {
                file: self.file.clone(),
                offset: segment.offset - (address - first),
            };
            machine.map(Mapping {
                backing,
                ..Mapping::anonymous(mapped.clone(), segment.protection)
            })?;
            if segment.memory_size > segment.file_size
                && segment.protection.contains(Protection::WRITE)
            {
                machine.write(file_end, &vec![0; (mapped.end - file_end) as usize])?;
            }
        }
        Ok(bias)
    }
}

impl Segment {
    fn new(entry: &ProgramHeader64<Le>, file: &HostFile) -> Result<Self, LoadError> {
        let mut protection = Protection::empty();
        for (flag, allowed) in [
            (elf::PF_R, Protection::READ),
            (elf::PF_W, Protection::WRITE),
            (elf::PF_X, Protection::EXECUTE),
        ] {
            protection.set(allowed, entry.p_flags.get(Le).contains(flag));
        }
        let segment = Self {
            address: entry.p_vaddr.get(Le),
            offset: entry.p_offset.get(Le),
            file_size: entry.p_filesz.get(Le),
            memory_size: entry.p_memsz.get(Le),
            protection,
        };
        let sound = segment.file_size <= segment.memory_size
            && segment.address.saturating_add(segment.memory_size) < USER_END
            && (segment.file_size == 0
                || segment.offset.saturating_add(segment.file_size) <= file.size()
                    && segment.address % PAGE == segment.offset % PAGE);
        if sound { Ok(segment) } else { Err(LoadError::Malformed) }
    }
}

/// What a new program finds on its stack.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    /// The path that it was started by.
    pub path: &'a [u8],
    /// `argv`.
    pub arguments: &'a [Vec<u8>],
    /// `envp`, each as `NAME=value`.
    pub environment: &'a [Vec<u8>],
    /// The real and effective user, then the same for the group.
    pub ids: [u32; 4],
    /// What libc makes its stack and pointer guards from.
    pub random: [u8; 16],
}

/// A program that is ready to run.
pub struct Image {
    /// The registers of the first thread.
    pub context: Context,
    /// Its stack.
    pub stack: Range<u64>,
    /// Where `brk` starts.
    pub heap: u64,
    /// Its auxiliary vector.
    pub auxiliary: Vec<u64>,
    /// Where glibc's dynamic loader keeps its settings, if the program has that loader.
    pub loader_settings: Option<u64>,
}

impl Machine {
    /// Replaces the live address space with a new one that holds `program`.
    pub fn load(
        &mut self,
        program: &Executable,
        interpreter: Option<&Executable>,
        arguments: Arguments,
    ) -> Result<Image, LoadError> {
        self.activate(&Space::default());
        let arena = self.arena();
        let stack = arena.end - STACK_BYTES..arena.end;
        let mut protection = Protection::READ | Protection::WRITE;
        protection.set(Protection::EXECUTE, program.has_executable_stack);
        self.map(Mapping::anonymous(stack.clone(), protection))?;
        self.map(Mapping::anonymous(stack.start - STACK_GUARD..stack.start, Protection::empty()))?;

        let bias = program.map(self, arena.start)?;
        let (mut entry, mut interpreter_base) = (program.entry.wrapping_add(bias), 0);
        let mut loader_settings = None;
        if let Some(interpreter) = interpreter {
            let start = self
                .find_free(interpreter.extent.end - interpreter.extent.start)
                .ok_or(MapError::Unavailable)?;
            interpreter_base = interpreter.map(self, start)?;
            loader_settings = interpreter.locate("_rtld_global_ro", start);
            entry = interpreter.entry.wrapping_add(interpreter_base);
        }

        // There is no vDSO, so that reading the clock is a system call like any other.
        let [user, effective_user, group, effective_group] = arguments.ids.map(u64::from);
        let auxiliary = [
            (aux::AT_PHDR, program.headers.0.wrapping_add(bias)),
            (aux::AT_PHENT, size_of::<ProgramHeader64<Le>>() as u64),
            (aux::AT_PHNUM, program.headers.1),
            (aux::AT_BASE, interpreter_base),
            (aux::AT_ENTRY, program.entry.wrapping_add(bias)),
            (aux::AT_PAGESZ, PAGE),
            (aux::AT_CLKTCK, 100),
            (aux::AT_MINSIGSTKSZ, MINIMUM_SIGNAL_STACK),
            (aux::AT_FLAGS, 0),
            (aux::AT_UID, user),
            (aux::AT_EUID, effective_user),
            (aux::AT_GID, group),
            (aux::AT_EGID, effective_group),
            (aux::AT_SECURE, 0),
        ];
        let (pointer, auxiliary) = self.build_stack(stack.end, arguments, &auxiliary)?;
        // A fixed-address program may lie just under a sanitizer's shadow, so its heap goes elsewhere.
        let heap = if program.relocatable {
            program.extent.end.wrapping_add(bias) + PAGE
        } else {
            arena.start
        };
        Ok(Image { context: Context::new(entry, pointer), stack, heap, auxiliary, loader_settings })
    }

    /// Gives the stack pointer and the whole auxiliary vector.
    fn build_stack(
        &mut self,
        top: u64,
        given: Arguments,
        auxiliary: &[(u32, u64)],
    ) -> Result<(u64, Vec<u64>), LoadError> {
        let listed = || given.arguments.iter().chain(given.environment);
        let text_bytes = listed().map(|text| text.len() + 1).sum::<usize>() + given.path.len() + 64;
        let words = listed().count() + 2 * auxiliary.len() + 16;
        let size = ((text_bytes + 8 * words) as u64).next_multiple_of(ARGUMENT_BLOCK);
        if size > MOST_ARGUMENT_BYTES {
            return Err(LoadError::TooManyArguments);
        }

        let text_start = top - text_bytes as u64;
        let mut text = Vec::with_capacity(text_bytes);
        let mut place = |bytes: &[u8]| {
            let address = text_start + text.len() as u64;
            text.extend_from_slice(bytes);
            text.push(0);
            address
        };
        let placed = [
            (aux::AT_RANDOM, place(&given.random)),
            (aux::AT_PLATFORM, place(b"x86_64")),
            (aux::AT_EXECFN, place(given.path)),
        ];
        let mut table = vec![given.arguments.len() as u64];
        for list in [given.arguments, given.environment] {
            table.extend(list.iter().map(|item| place(item)));
            table.push(0);
        }
        let entries = auxiliary.iter().chain(&placed).chain(&[(aux::AT_NULL, 0)]);
        let vector: Vec<u64> = entries.flat_map(|&(key, value)| [u64::from(key), value]).collect();
        table.extend(&vector);
        self.write(text_start, &text)?;
        self.write(top - size, table.as_bytes())?;
        Ok((top - size, vector))
    }
}
