//! A length in a message's header.

use std::fmt;
use std::str::FromStr;

/// A field that counts the bytes after it, written `TYPE[@OFFSET][+N|-N]` as in `u16be@3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LengthField {
    kind: Kind,
    offset: u16,
    /// How many more bytes follow than the field says.
    extra: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Big(usize),
    Little(usize),
    /// Seven bits in each byte, lowest first, as in MQTT and Protocol Buffers.
    Varint,
}

const KINDS: [(&str, Kind); 10] = [
    ("u8", Kind::Big(1)),
    ("u16be", Kind::Big(2)),
    ("u16le", Kind::Little(2)),
    ("u24be", Kind::Big(3)),
    ("u24le", Kind::Little(3)),
    ("u32be", Kind::Big(4)),
    ("u32le", Kind::Little(4)),
    ("u64be", Kind::Big(8)),
    ("u64le", Kind::Little(8)),
    ("varint", Kind::Varint),
];

impl LengthField {
    pub(crate) const MQTT: Self = Self { kind: Kind::Varint, offset: 1, extra: 0 };

    pub(crate) const fn big_endian(width: usize, offset: u16) -> Self {
        Self { kind: Kind::Big(width), offset, extra: 0 }
    }

    /// The size of the message that `bytes` begin with, which they may lack.
    pub(crate) fn size(self, bytes: &[u8]) -> Option<usize> {
        let field = bytes.get(self.offset.into()..)?;
        let push = |sum: u64, byte: &u8| sum << 8 | u64::from(*byte);
        let (width, value) = match self.kind {
            Kind::Big(width) => (width, field.get(..width)?.iter().fold(0, push)),
            Kind::Little(width) => (width, field.get(..width)?.iter().rfold(0, push)),
            Kind::Varint => {
                let width = 1 + field.iter().take(5).position(|byte| byte & 0x80 == 0)?;
                let push = |sum: u64, byte: &u8| sum << 7 | u64::from(byte & 0x7f);
                (width, field[..width].iter().rfold(0, push))
            }
        };
        let body = usize::try_from(value.checked_add_signed(self.extra.into())?).ok()?;
        body.checked_add(usize::from(self.offset) + width)
    }
}

impl FromStr for LengthField {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (rest, extra) = match text.find(['+', '-']) {
                Some(at) => (&text[..at], text[at..].trim().parse().ok()?),
                None => (text, 0),
            };
            let (name, offset) = rest.split_once('@').unwrap_or((rest, "0"));
            let (_, kind) = KINDS.iter().find(|kind| kind.0.eq_ignore_ascii_case(name.trim()))?;
            Some(Self { kind: *kind, offset: offset.trim().parse().ok()?, extra })
        };
        read().ok_or_else(|| {
            format!(
                "write length:TYPE[@OFFSET][+N|-N], as in length:u16be@3; TYPE is one of {}",
                KINDS.map(|kind| kind.0).join(", ")
            )
        })
    }
}

impl fmt::Display for LengthField {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = KINDS.iter().find(|kind| kind.1 == self.kind).map_or("", |kind| kind.0);
        write!(out, "{name}@{}", self.offset)?;
        if self.extra == 0 { Ok(()) } else { write!(out, "{:+}", self.extra) }
    }
}
