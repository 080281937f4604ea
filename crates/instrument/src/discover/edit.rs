//! Writes the text that is compiled in a source's place.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::types::INTEGERS;
use crate::states::record::SECTION;

/// By the start and the end of the right-hand side.
pub(super) type Wraps = BTreeMap<(usize, usize), Wrap>;

/// How to log one assignment.
pub(super) struct Wrap {
    pub key: u64,
    /// The place in [`INTEGERS`] of the type to convert to. Without one, C++ deduces the type.
    pub integer: Option<usize>,
    /// The width of an unsigned bit-field.
    pub bits: Option<usize>,
}

const PRELUDE: &str = include_str!("prelude.h");

pub(super) fn apply(text: &[u8], wraps: &Wraps, facts: &str, is_cxx: bool) -> Vec<u8> {
    let mut insertions = Vec::new();
    for (&(start, end), wrap) in wraps {
        insertions.extend([(start, opening(wrap, is_cxx)), (end, "))".into())]);
    }
    insertions.sort_by_key(|(offset, _)| *offset);
    let mut edited = Vec::with_capacity(text.len() + 64 * wraps.len());
    let mut done = 0;
    for (offset, insertion) in insertions {
        edited.extend(&text[done..offset]);
        edited.extend(insertion.as_bytes());
        done = offset;
    }
    edited.extend(&text[done..]);

    let mut out = Vec::with_capacity(edited.len() + 2 * facts.len());
    for (number, line) in edited.split(|&byte| byte == b'\n').enumerate() {
        // The first line names the file for the debugger, and must stay first.
        if number == 0 {
            silence(line, &mut out);
            out.extend(PRELUDE.as_bytes());
            let used: BTreeSet<_> = wraps.values().filter_map(|wrap| wrap.integer).collect();
            for index in used.into_iter().filter(|_| !is_cxx) {
                let _ =
                    writeln!(out, "__STATEWALK_LOGGER({}, __statewalk_{index})", INTEGERS[index].1);
            }
        }
        silence(line, &mut out);
    }
    section(facts, &mut out);
    out
}

fn opening(wrap: &Wrap, is_cxx: bool) -> String {
    let key = format!("{:#x}UL", wrap.key);
    let Some(index) = wrap.integer else { return format!(" ::__statewalk_any({key}, (") };
    let name = match INTEGERS[index].1 {
        "_Bool" if is_cxx => "bool",
        name => name,
    };
    let bits = wrap.bits.filter(|_| index != 0);
    let mask =
        bits.map(|bits| format!("{:#x}UL & ({name})", (1u64 << bits) - 1)).unwrap_or_default();
    if is_cxx {
        format!(" ::__statewalk_as<{name}>({key}, {mask}(")
    } else {
        format!(" __statewalk_{index}({key}, {mask}(")
    }
}

/// Copies a line, so that the compiler says nothing of it that it has said of the original.
fn silence(line: &[u8], out: &mut Vec<u8>) {
    let is_marker = line.starts_with(b"# ") && line.get(2).is_some_and(u8::is_ascii_digit);
    if !line.starts_with(b"#pragma message") && !line.starts_with(b"#pragma GCC warning") {
        out.extend(line);
    }
    // Flag 3 makes what follows a system header.
    if is_marker && !line.ends_with(b" 3") && !line.ends_with(b" 4") {
        out.extend(b" 3");
    }
    out.push(b'\n');
}

/// A section without flags is not loaded, and linkers keep it.
fn section(facts: &str, out: &mut Vec<u8>) {
    let _ = write!(out, r#"__asm__(".pushsection {SECTION},\"\",@progbits\n.ascii \""#);
    for byte in facts.bytes() {
        if (byte.is_ascii_graphic() || byte == b' ') && !b"\"\\?".contains(&byte) {
            out.push(byte);
        } else {
            let _ = write!(out, r"\\{byte:03o}");
        }
    }
    let _ = writeln!(out, r#"\"\n.popsection");"#);
}
