//! What can be learnt of a library or a program that has been stripped: the functions that it
//! exports, and its tables of pointers.

use std::ops::Range;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as Le, Object, ObjectSymbol, RelocationFlags, elf};

use crate::functions::is_code;

const WORD: usize = size_of::<u64>();

/// A file of code. Its addresses are those that the linker gave.
pub struct Library<'a> {
    file: ElfFile64<'a, Le>,
}

impl<'a> Library<'a> {
    pub(super) fn parse(contents: &'a [u8]) -> Option<Self> {
        Some(Self { file: ElfFile64::parse(contents).ok()? })
    }

    /// Whether the file has `text` anywhere. This is quick.
    pub fn mentions(&self, text: &[u8]) -> bool {
        memchr::memmem::find(self.file.data(), text).is_some()
    }

    /// The address of the function that it defines with this name.
    pub fn function(&self, name: &str) -> Option<u64> {
        let mut symbols = self.file.dynamic_symbols().chain(self.file.symbols());
        Some(symbols.find(|it| it.is_definition() && it.name() == Ok(name))?.address())
    }

    /// Whether `address` is in its code.
    pub fn is_code(&self, address: u64) -> bool {
        self.code_offset(address).is_some()
    }

    /// The bytes from `address` to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> &'a [u8] {
        let mut segments = self.segments(|_| true);
        let found = segments.find(|(range, _)| range.contains(&address));
        found.map_or(&[], |(range, bytes)| &bytes[(address - range.start) as usize..])
    }

    /// The address and the words of each segment that is not code, with its pointers filled in.
    pub fn data(&self) -> Vec<(u64, Vec<u64>)> {
        let words = |(range, bytes): (Range<u64>, &[u8])| {
            let skipped = range.start.wrapping_neg() % WORD as u64;
            let (words, _) = bytes.get(skipped as usize..).unwrap_or_default().as_chunks::<WORD>();
            (
                range.start.wrapping_add(skipped),
                words.iter().copied().map(u64::from_le_bytes).collect(),
            )
        };
        let mut data: Vec<(u64, Vec<u64>)> = self.segments(|it| !is_code(it)).map(words).collect();
        let relative = RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE };
        let relocations = self.file.dynamic_relocations().into_iter().flatten();
        for (place, relocation) in relocations.filter(|(_, it)| it.flags() == relative) {
            let word = data.iter_mut().find_map(|(start, words)| {
                words.get_mut(place.checked_sub(*start)? as usize / WORD)
            });
            if let Some(word) = word.filter(|_| !relocation.has_implicit_addend()) {
                *word = relocation.addend() as u64;
            }
        }
        data
    }

    /// Where the code at `address` is in the file.
    pub(super) fn code_offset(&self, address: u64) -> Option<usize> {
        self.file.elf_program_headers().iter().filter(|it| is_code(it)).find_map(|header| {
            let inside = address.checked_sub(header.p_vaddr.get(Le))?;
            let offset = header.p_offset.get(Le).checked_add(inside)?;
            (inside < header.p_filesz.get(Le)).then_some(offset as usize)
        })
    }

    fn segments(
        &self,
        is_chosen: fn(&elf::ProgramHeader64<Le>) -> bool,
    ) -> impl Iterator<Item = (Range<u64>, &'a [u8])> {
        let (contents, headers) = (self.file.data(), self.file.elf_program_headers().iter());
        let loaded = headers.filter(move |it| it.p_type.get(Le) == elf::PT_LOAD && is_chosen(it));
        loaded.filter_map(move |header| {
            let (start, bytes) = (header.p_vaddr.get(Le), header.data(Le, contents).ok()?);
            Some((start..start.checked_add(bytes.len() as u64)?, bytes))
        })
    }
}
