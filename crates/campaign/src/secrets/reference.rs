//! The text that stands for a secret, or for a piece of one, in a stored message.

use std::ops::Range;

use statewalk_conversation::SECRET_MARK;

use super::remnants::SHORTEST;

/// A reference as it is written in a message.
pub(super) struct Reference<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
    pub is_whole: bool,
    /// Of its own text.
    pub length: usize,
}

impl<'a> Reference<'a> {
    const LONGEST: usize = 256;

    /// The reference to `range` of the value `name`, which has `size` bytes.
    pub fn write(name: &str, range: &Range<usize>, size: usize) -> String {
        let part = if range.len() == size { size.to_string() } else { format!("{range:?}") };
        format!("{SECRET_MARK}{name}:{part}}}")
    }

    /// The reference with which `text` starts, if it starts with one.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let rest = text.strip_prefix(SECRET_MARK.as_bytes())?;
        let end = rest.iter().take(Self::LONGEST).position(|&byte| byte == b'}')?;
        let (name, part) = str::from_utf8(&rest[..end]).ok()?.rsplit_once(':')?;
        let (start, stop) = part.split_once("..").unwrap_or(("0", part));
        let (range, is_whole) = (start.parse().ok()?..stop.parse().ok()?, !part.contains(".."));
        (range.len() >= SHORTEST).then_some(Self {
            name,
            range,
            is_whole,
            length: SECRET_MARK.len() + end + 1,
        })
    }
}
