//! The bytes that an operand would be in a decoded message.

use statewalk_model::Comparison;

/// The bytes at the start of a string that must be in some contents for it to concern them.
const CONCERNING_BYTES: usize = 2;

#[derive(Clone, Debug)]
pub struct Operand {
    pub site: u32,
    pub bytes: Vec<u8>,
    pub is_integer: bool,
    /// Whether it is a string that is compared with one which a URL could not hold as it is.
    pub wants_escape: bool,
}

/// The operands of `comparison` that may come from a message. An integer is given in both byte
/// orders, without the bytes by which it may have been widened.
pub fn operands(comparison: &Comparison) -> impl Iterator<Item = Operand> {
    let (sides, is_integer) = match comparison.kind {
        Comparison::INTEGER => (0..2, true),
        Comparison::CONSTANT => (1..2, true),
        Comparison::MEMORY | Comparison::STRING => (0..2, false),
        Comparison::SEARCH => (0..1, false),
        _ => (0..0, false),
    };
    sides.flat_map(move |side| {
        let (bytes, other) = (comparison.operand(side), comparison.operand(1 - side));
        let bytes = if is_integer { narrowed(bytes) } else { without_final_zeros(bytes) };
        let reversed =
            (is_integer && bytes.len() > 1).then(|| bytes.iter().rev().copied().collect());
        let wants_escape = !is_integer && other.iter().any(|byte| b" %&+#?".contains(byte));
        let forms = (!bytes.is_empty()).then(|| bytes.to_vec()).into_iter().chain(reversed);
        forms.map(move |bytes| Operand { site: comparison.site, bytes, is_integer, wants_escape })
    })
}

/// What `memcmp` saw beyond the end of a string is most often zeros.
fn without_final_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

fn narrowed(integer: &[u8]) -> &[u8] {
    let Some(&top @ (0 | 0xff)) = integer.last() else { return integer };
    &integer[..integer.iter().rposition(|&byte| byte != top).map_or(0, |last| last + 1)]
}

/// Whether an operand of `comparison` may have come from `contents`.
pub fn concerns(comparison: &Comparison, contents: &[u8]) -> bool {
    // An integer may also be a size, or be written in digits. The solver looks for those itself.
    matches!(comparison.kind, Comparison::INTEGER | Comparison::CONSTANT)
        || operands(comparison).any(|Operand { bytes, .. }| {
            let start = bytes[..bytes.len().min(CONCERNING_BYTES)].as_ref();
            contents.windows(start.len()).any(|window| window.eq_ignore_ascii_case(start))
        })
}
