//! Walks the stack of a thread that has stopped. Nothing on that stack is trusted.

use std::os::unix::ffi::OsStrExt;

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian,
    Register, RegisterRule, UnwindContext, UnwindSection,
};
use statewalk_machine::PostMortem;
use statewalk_machine::dwarf::{FRAME_POINTER, INSTRUCTION_POINTER, Registers, STACK_POINTER};

use crate::image::Image;
use crate::symbols::{Site, Symbols};

/// As deep as a sanitizer goes, which shows several turns of any recursion.
const DEEPEST: usize = 256;

/// The instructions that are under way in `thread`, innermost first.
pub(crate) fn stack(symbols: &mut Symbols, thread: &PostMortem) -> Vec<Site> {
    if !thread.calls.is_empty() {
        return thread.calls.iter().map(|&address| locate(symbols, thread, address)).collect();
    }
    let mut context = UnwindContext::new();
    let mut registers = thread.registers;
    let mut sites = Vec::new();
    while sites.len() < DEEPEST {
        // A return address belongs to the line after the call, or even to the next function.
        let address = registers[INSTRUCTION_POINTER].wrapping_sub(u64::from(!sites.is_empty()));
        let site = locate(symbols, thread, address);
        let caller = match site.image {
            Some(index) => {
                by_table(symbols.image(index), site.address, &registers, thread, &mut context)
                    .or_else(|| as_leaf(&registers, thread).filter(|_| sites.is_empty()))
                    .or_else(|| by_frame_pointer(&registers, thread))
            }
            // A call through a wild pointer has pushed its return address and nothing else.
            None if sites.is_empty() => returning(&registers, registers[STACK_POINTER], thread),
            None => break,
        };
        sites.push(site);
        match caller {
            Some(caller) if caller[STACK_POINTER] > registers[STACK_POINTER] => registers = caller,
            _ => break,
        }
    }
    sites
}

fn locate(symbols: &mut Symbols, thread: &PostMortem, address: u64) -> Site {
    let module = thread.modules.iter().find(|module| (module.start..module.end).contains(&address));
    let Some(module) = module else { return Site { image: None, address } };
    let index = symbols.index(module.path.as_os_str().as_bytes());
    let offset = module.offset.wrapping_add(address - module.start);
    Site { image: Some(index), address: symbols.image(index).address_of(offset).unwrap_or(offset) }
}

fn word(thread: &PostMortem, address: u64) -> Option<u64> {
    let offset = usize::try_from(address.checked_sub(thread.registers[STACK_POINTER])?).ok()?;
    Some(u64::from_le_bytes(*thread.stack.get(offset..)?.first_chunk()?))
}

/// The registers after returning to the address that is stored at `slot`.
fn returning(registers: &Registers, slot: u64, thread: &PostMortem) -> Option<Registers> {
    let mut caller = *registers;
    caller[INSTRUCTION_POINTER] = word(thread, slot)?;
    caller[STACK_POINTER] = slot.checked_add(8)?;
    Some(caller)
}

/// For code that has no frame and no table, such as glibc's `clone` around its system call.
fn as_leaf(registers: &Registers, thread: &PostMortem) -> Option<Registers> {
    let caller = returning(registers, registers[STACK_POINTER], thread)?;
    let address = caller[INSTRUCTION_POINTER];
    thread.modules.iter().any(|it| (it.start..it.end).contains(&address)).then_some(caller)
}

fn by_frame_pointer(registers: &Registers, thread: &PostMortem) -> Option<Registers> {
    let frame = registers[FRAME_POINTER];
    let mut caller = returning(registers, frame.checked_add(8)?, thread)?;
    caller[FRAME_POINTER] = word(thread, frame)?;
    Some(caller)
}

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// What the unwind tables say of the function at `address`, with what is needed to read that.
fn description(
    image: &Image,
    address: u64,
) -> Option<(FrameDescriptionEntry<Bytes<'_>>, EhFrame<Bytes<'_>>, BaseAddresses)> {
    let section = image.eh_frame.as_ref()?;
    let frames = EhFrame::new(&section.bytes, LittleEndian);
    let mut bases = BaseAddresses::default().set_eh_frame(section.address);
    let entry = if let Some(header) = &image.eh_frame_header {
        bases = bases.set_eh_frame_hdr(header.address);
        let header = EhFrameHdr::new(&header.bytes, LittleEndian).parse(&bases, 8).ok()?;
        header.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset)
    } else {
        frames.fde_for_address(&bases, address, EhFrame::cie_from_offset)
    };
    Some((entry.ok()?, frames, bases))
}

/// The start and the size of the function at `address`.
pub(crate) fn function_extent(image: &Image, address: u64) -> Option<(u64, u64)> {
    description(image, address).map(|(entry, ..)| (entry.initial_address(), entry.len()))
}

fn by_table(
    image: &Image,
    address: u64,
    registers: &Registers,
    thread: &PostMortem,
    context: &mut UnwindContext<usize>,
) -> Option<Registers> {
    let (entry, frames, bases) = description(image, address)?;
    let row = entry.unwind_info_for_address(&frames, &bases, context, address).ok()?;
    let value = |register: Register| registers.get(usize::from(register.0)).copied();
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    let base = value(register)?.wrapping_add_signed(offset);
    let mut caller = *registers;
    caller[STACK_POINTER] = base;
    // The outermost frame has no rule for this, and 0 is in no module, which ends the walk.
    caller[INSTRUCTION_POINTER] = 0;
    for (register, rule) in row.registers() {
        let restored = match *rule {
            RegisterRule::Offset(offset) => word(thread, base.wrapping_add_signed(offset)),
            RegisterRule::ValOffset(offset) => Some(base.wrapping_add_signed(offset)),
            RegisterRule::Register(other) => value(other),
            _ => None,
        };
        if let (Some(slot), Some(restored)) = (caller.get_mut(usize::from(register.0)), restored) {
            *slot = restored;
        }
    }
    Some(caller)
}
