//! From a module's edges to the instructions that ran.
//!
//! No table says where an edge is. So the code is searched for *marks*: the instructions that
//! touch a counter, call gcc's callback, or had a breakpoint.

mod graph;

use std::io;
use std::ops::Range;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use object::{LittleEndian as Le, Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;

use crate::arch::blocks;
use crate::loader::program_headers;
use crate::{HostFile, functions};

const COUNTERS_SECTION: &str = "__sancov_cntrs";
const GCC_CALLBACK: &str = "__sanitizer_cov_trace_pc";
const CALL: u8 = 0xe8;
const CALL_SIZE: usize = 5;
const INT3: u8 = 0xcc;

/// Instructions that run together. Addresses are as the linker has them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// Where they are.
    pub range: Range<u64>,
    /// Where their function starts.
    pub function: u64,
    /// The edge that the first of them counts.
    pub edge: Option<u32>,
    /// The count of that edge, or else of the most taken edge that leads here.
    pub count: u32,
    /// The addresses that they call, and those at which the code may go on.
    pub leads_to: Vec<u64>,
}

/// A segment of code.
struct Code<'a> {
    address: u64,
    offset: u64,
    bytes: &'a [u8],
}

enum Marks {
    /// The addresses of clang's or rustc's counters.
    Counters(Range<u64>),
    /// The edge at each instruction that has one.
    Places(FxHashMap<u64, u32>),
}

/// The code of each function that has edges in the file at `path`, given a count for every edge.
pub fn stretches(path: &Path, counts: &[u32]) -> io::Result<Vec<Stretch>> {
    let file = HostFile::open(path)?;
    let contents = functions::read(&file, 0, u64::MAX);
    let elf = object::File::parse(&*contents).map_err(io::Error::other)?;
    let headers = program_headers(&file).map_err(io::Error::other)?;
    let code: Vec<_> = (headers.iter().filter(|header| functions::is_code(header)))
        .filter_map(|header| {
            let offset = header.p_offset.get(Le);
            let bytes = contents.get(offset as usize..)?.get(..header.p_filesz.get(Le) as usize)?;
            Some(Code { address: header.p_vaddr.get(Le), offset, bytes })
        })
        .collect();

    let placed = |places: Vec<u64>| {
        (places.len() == counts.len()).then(|| Marks::Places(places.into_iter().zip(0..).collect()))
    };
    let marks = (elf.section_by_name(COUNTERS_SECTION))
        .filter(|section| section.size() == counts.len() as u64)
        .map(|section| section.address()..section.address().saturating_add(section.size()))
        .map(Marks::Counters)
        .or_else(|| placed(calls_of(elf.symbol_by_name(GCC_CALLBACK)?.address(), &code)))
        .or_else(|| placed(breakpoints(&file, &contents, &code)))
        .ok_or_else(|| io::Error::other("it is stripped, or has changed since it was loaded"))?;

    let mut known = functions::unwindable(&file, &headers).unwrap_or_default();
    known.extend(functions::of_go(&contents).unwrap_or_default());
    let named = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    known.extend(named.map(|name| name.address()..name.address().saturating_add(name.size())));
    known.retain(|function| !function.is_empty());
    known.sort_by_key(|function| function.start);
    known.dedup_by(|later, earlier| later.start < earlier.end);

    let mut all = Vec::new();
    for function in known {
        let bytes = code.iter().find_map(|code| {
            let start = function.start.checked_sub(code.address)? as usize;
            code.bytes.get(start..)?.get(..(function.end - function.start) as usize)
        });
        let decoder =
            Decoder::with_ip(64, bytes.unwrap_or_default(), function.start, DecoderOptions::NONE);
        let instructions: Vec<_> = decoder.into_iter().collect();
        let edges = marks.edges(&instructions);
        if edges.iter().any(Option::is_some) {
            all.extend(graph::stretches(&instructions, &edges, counts));
        }
    }
    Ok(all)
}

/// Each edge of the file at `path`, which has `count`, with the offset of an instruction that
/// counts it. The compiler may have made several.
pub fn edge_offsets(path: &Path, count: usize) -> io::Result<Vec<(u32, u64)>> {
    let headers = program_headers(&HostFile::open(path)?).map_err(io::Error::other)?;
    let offset_of = |address: u64| {
        headers.iter().filter(|header| functions::is_code(header)).find_map(|header| {
            let within = address.checked_sub(header.p_vaddr.get(Le))?;
            (within < header.p_filesz.get(Le)).then(|| header.p_offset.get(Le) + within)
        })
    };
    let all = stretches(path, &vec![0; count])?;
    Ok(all.iter().filter_map(|it| Some((it.edge?, offset_of(it.range.start)?))).collect())
}

/// As the shim for gcc finds and numbers them: by their bytes alone.
fn calls_of(callback: u64, code: &[Code]) -> Vec<u64> {
    let holds = |code: &&Code| callback.wrapping_sub(code.address) < code.bytes.len() as u64;
    let Some(code) = code.iter().find(holds) else { return Vec::new() };
    let call = |(bytes, address): (&[u8], u64)| {
        let distance = i32::from_le_bytes(*bytes.strip_prefix(&[CALL])?.first_chunk()?);
        let target = (address + CALL_SIZE as u64).wrapping_add_signed(distance.into());
        (target == callback).then_some(address)
    };
    code.bytes.windows(CALL_SIZE).zip(code.address..).filter_map(call).collect()
}

/// As [`Breakpoints`](crate::Breakpoints) numbers them.
fn breakpoints(file: &HostFile, contents: &[u8], code: &[Code]) -> Vec<u64> {
    let address = |offset: u32| {
        code.iter().find_map(|code| {
            let within = u64::from(offset).checked_sub(code.offset)?;
            (*code.bytes.get(within as usize)? != INT3).then(|| code.address + within)
        })
    };
    blocks::find(file, contents).into_iter().filter_map(address).collect()
}

impl Marks {
    /// The edge that each instruction of a function counts.
    fn edges(&self, instructions: &[Instruction]) -> Vec<Option<u32>> {
        let counters = match self {
            Self::Counters(counters) => counters,
            Self::Places(places) => {
                return instructions.iter().map(|next| places.get(&next.ip()).copied()).collect();
            }
        };
        let touched = |next: &Instruction| {
            let is_absolute = next.op_kinds().any(|kind| kind == OpKind::Memory)
                && (next.memory_base(), next.memory_index()) == (Register::None, Register::None);
            let address = next.memory_displacement64();
            ((next.is_ip_rel_memory_operand() || is_absolute) && counters.contains(&address))
                .then(|| (address - counters.start) as u32)
        };
        // The constructor that announces the counters takes their address, and counts nothing.
        let counts =
            |next: &Instruction| next.mnemonic() != Mnemonic::Lea && touched(next).is_some();
        if !instructions.iter().any(counts) {
            return Vec::new();
        }
        // Without optimization a counter is loaded and then stored, and the store is the mark.
        let is_load = |next: &Instruction| {
            next.mnemonic() != Mnemonic::Lea && next.op0_kind() == OpKind::Register
        };
        instructions.iter().map(|next| touched(next).filter(|_| !is_load(next))).collect()
    }
}
