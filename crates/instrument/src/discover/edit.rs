//! Writes the text that is compiled in a source's place.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use statewalk_model::abi::LoggedState;
use statewalk_model::states::record::SECTION;

use super::places::Place;
use super::prelude::{self, Dialect};
use super::types::{BOOL, INTEGERS};

/// By the start and the end of the expression that is wrapped.
pub(super) type Wraps = BTreeMap<(usize, usize), Wrap>;

/// How to log one assignment.
pub(super) struct Wrap {
    pub key: u64,
    pub place: Place,
    pub form: Form,
}

pub(super) enum Form {
    /// The right-hand side passes through the log.
    Value {
        /// The place in [`INTEGERS`] of the type to convert to. Without one, C++ deduces the type.
        integer: Option<usize>,
        /// The width of an unsigned bit-field.
        bits: Option<usize>,
    },
    /// The left-hand side, which is this text, is logged before the whole assignment.
    Before(String),
}

pub(super) fn apply(text: &[u8], wraps: &Wraps, facts: &str, dialect: Dialect) -> Vec<u8> {
    let mut insertions = Vec::new();
    for (&(start, end), wrap) in wraps {
        let [opening, closing] = around(wrap, dialect != Dialect::C);
        // At one offset, the inner wrap closes first and the outer opens first.
        insertions.push(((start, true, Reverse(end)), opening));
        insertions.push(((end, false, Reverse(start)), closing));
    }
    insertions.sort_by_key(|(order, _)| *order);
    let mut edited = Vec::with_capacity(text.len() + 64 * wraps.len());
    let mut done = 0;
    for ((offset, ..), insertion) in insertions {
        edited.extend(&text[done..offset]);
        edited.extend(insertion.as_bytes());
        done = offset;
    }
    edited.extend(&text[done..]);

    let mut out = Vec::with_capacity(edited.len() + 2 * facts.len());
    let mut raw_string = RawString::default();
    for (number, line) in edited.split(|&byte| byte == b'\n').enumerate() {
        // The first line names the file for the debugger, and must stay first and as it is.
        if number == 0 {
            out.extend([line, b"\n"].concat());
            silence(line, &mut out);
            let used = wraps.values().filter_map(|wrap| match wrap.form {
                Form::Value { integer, .. } => integer,
                Form::Before(_) => None,
            });
            let used = used.collect();
            out.extend(prelude::text(dialect, &used).as_bytes());
        }
        if raw_string.is_open_before(line) {
            out.extend(line);
            out.push(b'\n');
        } else {
            silence(line, &mut out);
        }
    }
    section(facts, &mut out);
    out
}

fn around(wrap: &Wrap, is_cxx: bool) -> [String; 2] {
    let key = format!("{:#x}UL", wrap.key);
    let (address, layout) = (wrap.place.address(), wrap.place.layout());
    let (integer, bits) = match &wrap.form {
        &Form::Value { integer, bits } => (integer, bits),
        Form::Before(left) => {
            let guard = if is_cxx { "__builtin_is_constant_evaluated() ? 0 : ::" } else { "" };
            let layout = layout | LoggedState::BEFORE;
            let arguments = format!("{key}, (long)({left}), (unsigned long){address}, {layout}UL");
            return [format!(" ((void)({guard}__statewalk_store({arguments})), "), ")".into()];
        }
    };
    let closing = format!("), {address}, {layout}UL)");
    let Some(index) = integer else { return [format!(" ::__statewalk_any({key}, ("), closing] };
    let name = match INTEGERS[index].1 {
        "_Bool" if is_cxx => "bool",
        name => name,
    };
    let bits = bits.filter(|_| index != BOOL);
    let mask =
        bits.map(|bits| format!("{:#x}UL & ({name})", (1u64 << bits) - 1)).unwrap_or_default();
    let opening = if is_cxx {
        format!(" ::__statewalk_as<{name}>({key}, {mask}(")
    } else {
        format!(" __statewalk_{index}({key}, {mask}(")
    };
    [opening, closing]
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

/// The end of the raw string literal that is open. Its lines may look like directives.
#[derive(Default)]
pub(super) struct RawString(Option<Vec<u8>>);

impl RawString {
    /// Takes in the next line, and tells whether it starts inside a literal.
    pub fn is_open_before(&mut self, mut line: &[u8]) -> bool {
        let was_open = self.0.is_some();
        let mut is_quoted = false;
        while !line.is_empty() {
            let length = match (&self.0, line) {
                (Some(end), _) if line.starts_with(end) => self.0.take().map_or(1, |end| end.len()),
                (Some(_), _) => 1,
                (_, [b'\\', _, ..]) => 2,
                (_, [b'\'', b'"', b'\'', ..]) if !is_quoted => 3,
                (_, [b'R', b'"', rest @ ..]) if !is_quoted => {
                    let delimiter = rest.split(|&byte| byte == b'(').next().unwrap_or_default();
                    self.0 = Some([b")", delimiter, b"\""].concat());
                    2 + delimiter.len()
                }
                _ => {
                    is_quoted ^= line[0] == b'"';
                    1
                }
            };
            line = &line[length..];
        }
        was_open
    }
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
