//! What a module's debug information says besides lines: where a function is declared, and how a
//! source file was compiled.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::Context;
use gimli::{AttributeValue, EndianRcSlice, LittleEndian, Reader, SectionId, UnitOffset, UnitRef};
use object::{Object, ObjectSection};

type Bytes = EndianRcSlice<LittleEndian>;

/// An inlined function points to its definition, and that may point to a declaration.
const MOST_LINKS: usize = 4;

pub(crate) struct DebugInfo {
    dwarf: gimli::Dwarf<Bytes>,
    context: Context<Bytes>,
}

/// One source file that was given to a compiler.
pub(crate) struct Unit {
    pub source: PathBuf,
    /// The compiler, and the flags that it noted.
    pub producer: String,
}

impl DebugInfo {
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let section = |id: SectionId| {
            let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
            let found = file.section_by_name(id.name()).filter(|_| is_needed);
            let data = found.map(|it| it.uncompressed_data()).transpose()?.unwrap_or_default();
            Ok::<_, object::Error>(Bytes::new(Rc::from(data), LittleEndian))
        };
        let sections = gimli::DwarfSections::load(section).ok()?;
        let dwarf = || sections.borrow(Bytes::clone);
        Some(Self { dwarf: dwarf(), context: Context::from_dwarf(dwarf()).ok()? })
    }

    /// The line that declares the function at `address`, or the one `depth` inlined calls outwards.
    pub fn declared_line(&self, address: u64, depth: usize) -> Option<u32> {
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads()?;
        let mut frames = self.context.find_frames(address).skip_all_loads().ok()?;
        let frame = std::iter::from_fn(|| frames.next().ok()?).nth(depth)?;
        let mut offset: UnitOffset = frame.dw_die_offset?;
        for _ in 0..MOST_LINKS {
            let entry = unit.entry(offset).ok()?;
            if let Some(line) = entry.attr_value(gimli::DW_AT_decl_line) {
                return line.udata_value()?.try_into().ok();
            }
            let link = entry.attr_value(gimli::DW_AT_abstract_origin);
            let link = link.or_else(|| entry.attr_value(gimli::DW_AT_specification))?;
            let AttributeValue::UnitRef(next) = link else { return None };
            offset = next;
        }
        None
    }

    /// The unit that holds the code at `address`.
    pub fn unit_at(&self, address: u64) -> Option<Unit> {
        Unit::of(self.context.find_dwarf_and_unit(address).skip_all_loads()?)
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> {
        let mut headers = self.dwarf.units();
        std::iter::from_fn(move || headers.next().ok()?)
            .filter_map(|header| Unit::of(self.dwarf.unit(header).ok()?.unit_ref(&self.dwarf)))
    }
}

impl Unit {
    fn of(unit: UnitRef<'_, Bytes>) -> Option<Self> {
        let text = |bytes: &Bytes| Some(bytes.to_string_lossy().ok()?.into_owned());
        let mut entries = unit.entries();
        let producer = entries.next_dfs().ok()??.attr_value(gimli::DW_AT_producer)?;
        let folder = unit.comp_dir.as_ref().and_then(text).unwrap_or_default();
        Some(Self {
            source: Path::new(&folder).join(text(unit.name.as_ref()?)?),
            producer: text(&unit.attr_string(producer).ok()?)?,
        })
    }
}
