//! Replies that are records with a length.
//!
//! Ciphertext must give no code, or every run would seem to reach a new state.

use super::{Frame, datagrams, frames, skip};

const CHANGE_CIPHER_SPEC: u8 = 20;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const HEARTBEAT: u8 = 24;
const LAST_HANDSHAKE_TYPE: u8 = 25;

/// SSH's identification line has no number, so it gets one that no packet has.
const SSH_BANNER: u16 = 256;
const SSH_NEW_KEYS: u16 = 21;
/// RFC 4253 has every implementation take packets of this size, and few send more.
const LONGEST_SSH_PACKET: usize = 35_000;

fn length(high: u8, low: u8) -> usize {
    u16::from_be_bytes([high, low]).into()
}

/// The record's type in the high byte. The low byte is the type of its first handshake message
/// or the description of its alert, where that is in the clear.
fn record_code(kind: u8, length: usize, body: &[u8]) -> u16 {
    let detail = match (kind, body) {
        (ALERT, &[_level, description, ..]) if length == 2 => description,
        // In ciphertext, these bytes would hardly spell a message that about fits its record.
        (HANDSHAKE, &[message @ ..=LAST_HANDSHAKE_TYPE, 0, high, low, ..])
            if self::length(high, low) < length || length >= 512 =>
        {
            message
        }
        _ => 0,
    };
    u16::from_be_bytes([kind, detail])
}

pub fn tls(bytes: &[u8]) -> Frame {
    let &[kind @ CHANGE_CIPHER_SPEC..=HEARTBEAT, 3, 0..=4, high, low, ref body @ ..] = bytes else {
        return None;
    };
    let length = length(high, low);
    Some((record_code(kind, length, &body[..length.min(body.len())]), 5 + length))
}

pub fn dtls(bytes: &[u8]) -> Frame {
    let (header, body) = bytes.split_first_chunk::<13>()?;
    let &[kind @ CHANGE_CIPHER_SPEC..=HEARTBEAT, 0xfe, 0xfd | 0xff, .., high, low] = header else {
        return None;
    };
    let length = length(high, low);
    // Every epoch but the first is encrypted.
    let detail = match (kind, &header[3..5], &body[..length.min(body.len())]) {
        (ALERT, [0, 0], &[_, detail, ..]) | (HANDSHAKE, [0, 0], &[detail, ..]) => detail,
        _ => 0,
    };
    Some((u16::from_be_bytes([kind, detail]), 13 + length))
}

pub fn ssh(mut rest: &[u8], mut found: impl FnMut(u16)) {
    // A server may send other lines before its identification.
    let mut text = rest;
    for line in rest.split_inclusive(|&byte| byte == b'\n').take_while(|line| !line.contains(&0)) {
        text = &text[line.len()..];
        if line.starts_with(b"SSH-") {
            found(SSH_BANNER);
            rest = text;
            break;
        }
    }
    for code in frames(rest, ssh_packet) {
        found(code);
        if code == SSH_NEW_KEYS {
            break;
        }
    }
}

/// A cipher that leaves the length in the clear pads without it, and so fails the test here.
fn ssh_packet(bytes: &[u8]) -> Frame {
    let &[0, 0, high, low, padding @ 4..=u8::MAX, message, ..] = bytes else { return None };
    let whole = 4 + length(high, low);
    let fits = (6 + usize::from(padding)..=LONGEST_SSH_PACKET).contains(&whole);
    (fits && whole.is_multiple_of(8)).then_some((message.into(), whole))
}

pub fn dicom(bytes: &[u8]) -> Frame {
    let &[kind @ 1..=7, _, a, b, c, d, ..] = bytes else { return None };
    Some((kind.into(), 6 + u32::from_be_bytes([a, b, c, d]) as usize))
}

pub fn mqtt(bytes: &[u8]) -> Frame {
    let (&first @ 0x10.., rest) = bytes.split_first()? else { return None };
    let digits = 1 + rest.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let length = rest[..digits].iter().rfold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    Some(((first >> 4).into(), 1 + digits + length))
}

pub fn dns_over_tcp(bytes: &[u8]) -> Frame {
    let &[high, low, ..] = bytes else { return None };
    Some((datagrams::dns(skip(bytes, 2))?, 2 + length(high, low)))
}
