//! Reads the quoted text that [`escape`](statewalk_model::text::escape) writes.

use crate::text::excerpt;

/// Reads the quoted bytes with which `text` starts. Returns them and what follows.
pub(crate) fn unquote(text: &[u8]) -> Result<(Vec<u8>, &[u8]), String> {
    let Some(mut rest) = text.strip_prefix(b"\"") else {
        return Err(format!("expected bytes in straight double quotes, found {}", excerpt(text)));
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return Err("the closing quote is missing; write a line break as \\n".into()),
            [b'"', after @ ..] => return Ok((bytes, after)),
            [b'\\', after @ ..] => unescape(after)?,
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}

/// Reads what follows a backslash.
pub(crate) fn unescape(text: &[u8]) -> Result<(u8, &[u8]), String> {
    let digit = |at: usize| char::from(*text.get(at)?).to_digit(16);
    match text {
        [b'r', rest @ ..] => Ok((b'\r', rest)),
        [b'n', rest @ ..] => Ok((b'\n', rest)),
        [b't', rest @ ..] => Ok((b'\t', rest)),
        [byte @ (b'\\' | b'"'), rest @ ..] => Ok((*byte, rest)),
        [b'x', ..] => match (digit(1), digit(2)) {
            (Some(high), Some(low)) => Ok(((high * 16 + low) as u8, &text[3..])),
            _ => Err("\\x needs two hexadecimal digits, as in \\x0a".into()),
        },
        _ => Err(format!(
            "a backslash before {} is no escape; use \\r, \\n, \\t, \\\\, \\\" or \\xNN",
            excerpt(&text[..text.len().min(1)])
        )),
    }
}
