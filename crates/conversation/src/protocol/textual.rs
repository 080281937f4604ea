//! Replies that are lines of text.

use super::skip;

pub const HTTP: &[u8] = b"HTTP/";
pub const RTSP: &[u8] = b"RTSP/";
pub const SIP: &[u8] = b"SIP/";

/// Takes a line off `rest`, and gives it without its ending.
pub fn line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let line = rest.split_inclusive(|&byte| byte == b'\n').next()?;
    *rest = &rest[line.len()..];
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    Some(line.strip_suffix(b"\r").unwrap_or(line))
}

/// A code of three digits, and whether a hyphen says that more lines belong to it.
pub fn leading_code(line: &[u8]) -> Option<(u16, bool)> {
    let (digits @ [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9'], rest) = line.split_first_chunk()? else {
        return None;
    };
    let code = digits.iter().fold(0, |code, digit| code * 10 + u16::from(digit - b'0'));
    matches!(rest, [] | [b' ' | b'-' | b'\r' | b'\n', ..]).then(|| (code, rest.starts_with(b"-")))
}

/// FTP and SMTP. A reply of several lines counts once, and ends at a line with its own code.
pub fn three_digits(mut rest: &[u8], mut found: impl FnMut(u16)) {
    let mut unfinished = None;
    while let Some(line) = line(&mut rest) {
        let Some((code, goes_on)) = leading_code(line) else { continue };
        if unfinished.is_none() {
            found(code);
        }
        if unfinished.is_none_or(|first| first == code) {
            unfinished = goes_on.then_some(code);
        }
    }
}

/// The code in the status line that `bytes` begin with.
pub fn status(protocol: &[u8], bytes: &[u8]) -> Option<u16> {
    let after = bytes.strip_prefix(protocol)?;
    let version = after.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    leading_code(after[version..].strip_prefix(b" ")?).map(|(code, _)| code)
}

/// HTTP and its kin. Bodies are skipped, since they may quote a status line.
pub fn status_lines(protocol: &[u8], mut rest: &[u8], mut found: impl FnMut(u16)) {
    loop {
        // RTSP interleaves media with its responses.
        while let (RTSP, &[b'$', _channel, high, low, ..]) = (protocol, rest) {
            rest = skip(rest, 4 + usize::from(u16::from_be_bytes([high, low])));
        }
        let Some(first) = line(&mut rest) else { return };
        let Some(code) = status(protocol, first) else { continue };
        found(code);
        let body = headers(protocol == SIP, &mut rest);
        // The answer to HEAD has a length and no body, and the request is not known here.
        let is_bare = protocol == HTTP
            && (matches!(code, 100..200 | 204 | 304) || status(HTTP, rest).is_some());
        match body {
            _ if is_bare => {}
            Body::Chunked => skip_chunks(&mut rest),
            Body::Sized(length) => rest = skip(rest, length),
            Body::Unstated if protocol == HTTP => return,
            Body::Unstated => {}
        }
    }
}

pub enum Body {
    Unstated,
    Sized(usize),
    Chunked,
}

pub fn headers(is_sip: bool, rest: &mut &[u8]) -> Body {
    let mut body = Body::Unstated;
    while let Some(header @ [_, ..]) = line(rest) {
        let Some(colon) = header.iter().position(|&byte| byte == b':') else { continue };
        let is = |name: &[u8]| header[..colon].trim_ascii().eq_ignore_ascii_case(name);
        let value = header[colon + 1..].trim_ascii();
        if is(b"transfer-encoding") {
            let last = value.rsplit(|&byte| byte == b',').next().unwrap_or_default();
            if last.trim_ascii().eq_ignore_ascii_case(b"chunked") {
                body = Body::Chunked;
            }
        } else if (is(b"content-length") || is_sip && is(b"l"))
            && let (Body::Unstated, Some(length)) = (&body, crate::text::number(value))
        {
            body = Body::Sized(length);
        }
    }
    body
}

pub fn chunk_size(line: &[u8]) -> Option<usize> {
    let (digits, _) = crate::text::take(line, u8::is_ascii_hexdigit);
    usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

pub fn skip_chunks(rest: &mut &[u8]) {
    while let Some(length @ 1..) = line(rest).and_then(chunk_size) {
        *rest = skip(rest, length);
        line(rest);
    }
}
