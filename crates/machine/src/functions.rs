//! Where a file's functions are, by the tables that stay when it is stripped.

use std::ops::Range;

use object::elf::{self, ProgramHeader64};
use object::{LittleEndian as Le, Object, ObjectSection, RelocationFlags};

use crate::HostFile;

/// The only form of `.eh_frame_hdr` that linkers write: 32-bit offsets.
const TABLE_FORM: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
/// What Go's table of functions starts with, since Go 1.18 and since 1.20.
const GO_FORMS: [[u8; 4]; 2] = [[0xf0, 0xff, 0xff, 0xff], [0xf1, 0xff, 0xff, 0xff]];
/// Where the start of the text is in that table.
const GO_TABLE_TEXT: usize = 24;
/// Where the start of the text is in `runtime.moduledata`: after a pointer, six slices and three words.
const GO_MODULE_TEXT: usize = 8 * (1 + 6 * 3 + 3);

/// Reads `length` bytes at `offset`, or fewer if the file ends first.
pub(crate) fn read(file: &HostFile, offset: u64, length: u64) -> Vec<u8> {
    let mut bytes = vec![0; length.min(file.size()) as usize];
    let length = file.read_at(offset, &mut bytes);
    bytes.truncate(length);
    bytes
}

pub(crate) fn is_code(header: &ProgramHeader64<Le>) -> bool {
    header.p_type.get(Le) == elf::PT_LOAD && header.p_flags.get(Le).contains(elf::PF_X)
}

/// The addresses of the functions in the unwind tables, in order.
pub(crate) fn unwindable(
    file: &HostFile,
    headers: &[ProgramHeader64<Le>],
) -> Option<Vec<Range<u64>>> {
    let of_kind = |kind| headers.iter().filter(move |header| header.p_type.get(Le) == kind);
    let header = of_kind(elf::PT_GNU_EH_FRAME).next()?;
    let table = header.p_vaddr.get(Le);
    // The descriptions lie in the table's segment.
    let segment = of_kind(elf::PT_LOAD).rfind(|segment| segment.p_vaddr.get(Le) <= table)?;
    let bytes = read(file, segment.p_offset.get(Le), segment.p_filesz.get(Le));
    let at = |address: u64| bytes.get(address.checked_sub(segment.p_vaddr.get(Le))? as usize..);
    let word = |address: u64| Some(i64::from(i32::from_le_bytes(*at(address)?.first_chunk()?)));

    at(table)?.strip_prefix(&TABLE_FORM)?;
    let rows = (12..header.p_filesz.get(Le).min(bytes.len() as u64)).step_by(8);
    let function = |row: u64| {
        let start = table.wrapping_add_signed(word(row)?);
        // A description has its function's start and size after two words, in the usual encoding.
        let field = table.wrapping_add_signed(word(row.wrapping_add(4))?).wrapping_add(8);
        let end = start.checked_add(word(field.wrapping_add(4))?.try_into().ok()?)?;
        (field.wrapping_add_signed(word(field)?) == start).then_some(start..end)
    };
    Some(rows.filter_map(|row| function(table.wrapping_add(row))).collect())
}

/// The addresses of the functions of a Go program, which has a table of its own.
pub(crate) fn of_go(file: &[u8]) -> Option<Vec<Range<u64>>> {
    let file = object::File::parse(file).ok()?;
    let table = file.section_by_name(".gopclntab")?.data().ok()?;
    let field =
        |index: usize| Some(u64::from_le_bytes(*table.get(8 + 8 * index..)?.first_chunk()?));
    if !GO_FORMS.contains(table.first_chunk()?) {
        return None;
    }
    let (count, rows) = (field(0)?, field(7)?);
    // Since Go 1.26 the table has 0 there, and the module's description has a section of its own.
    let text = pointer(&file, ".gopclntab", GO_TABLE_TEXT)
        .or_else(|| pointer(&file, ".go.module", GO_MODULE_TEXT))?;
    // One more row marks the end of the last function.
    let rows = table.get(rows as usize..)?.as_chunks::<8>().0.get(..=count as usize)?;
    let start = |row: &[u8; 8]| text.wrapping_add(u64::from_le_bytes(*row) & u64::from(u32::MAX));
    Some(rows.windows(2).map(|pair| start(&pair[0])..start(&pair[1])).collect())
}

/// The address that is stored at `offset` in a section, or that the loader will store there.
fn pointer(file: &object::File, section: &str, offset: usize) -> Option<u64> {
    let section = file.section_by_name(section)?;
    let stored = u64::from_le_bytes(*section.data().ok()?.get(offset..)?.first_chunk()?);
    let relocated = || {
        let place = section.address().wrapping_add(offset as u64);
        let (_, relocation) = file.dynamic_relocations()?.find(|(it, _)| *it == place)?;
        let is_relative =
            relocation.flags() == RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE };
        is_relative.then(|| relocation.addend() as u64)
    };
    (stored != 0).then_some(stored).or_else(relocated)
}
