//! The names of the functions that state variables point to.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::ReadCache;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;
use statewalk_machine::{Backing, Machine, Protection};

/// The functions of each module that a handler has pointed into, by their offsets in its file.
#[derive(Debug, Default)]
pub(super) struct Handlers(FxHashMap<PathBuf, FxHashMap<u64, String>>);

impl Handlers {
    /// The function at `address` in the active process. In a stripped file it is named by its offset.
    pub fn name(&mut self, address: u64, machine: &Machine) -> &str {
        let mapping = machine.overlapping(&(address..address.saturating_add(1))).first();
        let Some((start, Backing::File { file, offset })) =
            mapping.map(|it| (it.start, &it.backing))
        else {
            return if address == 0 { "NULL" } else { "(not in a file)" };
        };
        if !self.0.contains_key(file.path()) {
            self.0.insert(file.path().into(), functions(&file.lasting_path()).unwrap_or_default());
        }
        let offset = offset + address - start;
        let names = self.0.get_mut(file.path());
        names.map_or("", |names| names.entry(offset).or_insert_with(|| format!("{offset:#x}")))
    }
}

pub(super) fn is_code(address: u64, machine: &Machine) -> bool {
    let mapping = machine.overlapping(&(address..address.saturating_add(1))).first();
    mapping.is_some_and(|it| it.protection.contains(Protection::EXECUTE))
}

fn functions(module: &Path) -> Option<FxHashMap<u64, String>> {
    let file = ReadCache::new(File::open(module).ok()?);
    let file = object::File::parse(&file).ok()?;
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let named = symbols.filter(|it| it.kind() == SymbolKind::Text).filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let offset = symbol.address().checked_sub(section.address())?;
        let name = addr2line::demangle_auto(symbol.name().ok()?.into(), None);
        Some((offset.checked_add(section.file_range()?.0)?, name.into_owned()))
    });
    Some(named.collect())
}
