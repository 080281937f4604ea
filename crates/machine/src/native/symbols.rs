//! Finds a function that a module exports.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};

/// How far the function `name` is from the start of the module whose file holds `bytes`.
pub fn function_offset(bytes: &[u8], name: &str) -> Option<u64> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
    let mut symbols = file.dynamic_symbols().chain(file.symbols());
    let symbol = symbols.find(|symbol| symbol.is_definition() && symbol.name() == Ok(name))?;
    let start = file.segments().map(|segment| segment.address()).min()?;
    symbol.address().checked_sub(start - start % crate::PAGE)
}
