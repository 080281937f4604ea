//! The size of the message that some bytes begin with, by each protocol's specification.

use super::LengthField;
use crate::protocol::textual::{self, Body};
use crate::{Carrier, Protocol};

const SSH_NEW_KEYS: u8 = 21;
/// The sizes of the MACs in use. Which one was agreed is not known from one side alone.
const SSH_MACS: [usize; 7] = [0, 8, 12, 16, 20, 32, 64];
const NTP_BYTES: usize = 48;
const TFTP_BLOCK: usize = 512;
pub const DHCP_OPTIONS: usize = 240;

/// How far an SSH session has come.
#[derive(Clone, Copy, Default)]
pub enum Ssh {
    #[default]
    Banner,
    Clear,
    NewKeys,
    Mac(usize),
    Encrypted,
}

/// The size may be more than `rest` has.
pub fn size(protocol: Protocol, carrier: Carrier, rest: &[u8], ssh: &mut Ssh) -> Option<usize> {
    let field = |width, offset| LengthField::big_endian(width, offset).size(rest);
    match protocol {
        Protocol::Ftp | Protocol::Smtp => through(rest, b"\r\n").or_else(|| through(rest, b"\n")),
        Protocol::Rtsp if rest.starts_with(b"$") => field(2, 2),
        Protocol::Http | Protocol::Ipp | Protocol::Rtsp | Protocol::Sip => request(protocol, rest),
        Protocol::Tls => field(2, 3).filter(|_| matches!(rest, [20..=24, 3, ..])),
        Protocol::Dtls12 => field(2, 11).filter(|_| matches!(rest, [20..=25, 0xfe, ..])),
        Protocol::Ssh => ssh_packet(rest, ssh),
        Protocol::Dicom => field(4, 2),
        Protocol::Mqtt => LengthField::MQTT.size(rest),
        Protocol::Dns if carrier == Carrier::Stream => field(2, 0).filter(|&size| size >= 14),
        Protocol::Dns => dns(rest),
        Protocol::Tftp => tftp(rest),
        Protocol::Dhcp => dhcp(rest),
        Protocol::Ntp | Protocol::Sntp => ntp(rest),
        Protocol::Snmp => snmp(rest),
    }
}

/// Up to and including the first `delimiter`.
pub fn through(rest: &[u8], delimiter: &[u8]) -> Option<usize> {
    Some(memchr::memmem::find(rest, delimiter)? + delimiter.len())
}

/// A request or response of HTTP or its kin, with its body.
fn request(protocol: Protocol, whole: &[u8]) -> Option<usize> {
    let mut rest = whole;
    while textual::line(&mut rest)?.is_empty() {}
    let body = textual::headers(protocol == Protocol::Sip, &mut rest);
    let head = &whole[..whole.len() - rest.len()];
    if !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        return None;
    }
    match body {
        Body::Sized(length) => head.len().checked_add(length),
        Body::Chunked => {
            textual::skip_chunks(&mut rest);
            // Trailers.
            while !textual::line(&mut rest)?.is_empty() {}
            Some(whole.len() - rest.len())
        }
        Body::Unstated => {
            // Such a response lasts until the connection closes.
            let code = textual::status(textual::HTTP, head);
            let is_open = code.is_some_and(|code| !matches!(code, 100..200 | 204 | 304));
            (!is_open || rest.is_empty() || rest.starts_with(textual::HTTP)).then_some(head.len())
        }
    }
}

fn ssh_packet(rest: &[u8], state: &mut Ssh) -> Option<usize> {
    let sized = |rest: &[u8], mac| {
        let size = LengthField::big_endian(4, 0).size(rest)? + mac;
        (6 + mac..=rest.len()).contains(&size).then_some(size)
    };
    if let Ssh::NewKeys = state {
        // Some ciphers leave the length in the clear. Then one size of MAC accounts for all.
        let fits = |&mac: &usize| {
            let after = |rest: &&'_ [u8]| sized(rest, mac);
            let mut left = rest;
            while let Some(size) = after(&left) {
                left = &left[size..];
            }
            left.is_empty()
        };
        *state = SSH_MACS.into_iter().find(fits).map_or(Ssh::Encrypted, Ssh::Mac);
    }
    match *state {
        Ssh::Banner if !rest.starts_with(b"\0") => {
            if rest.starts_with(b"SSH-") {
                *state = Ssh::Clear;
            }
            through(rest, b"\n")
        }
        Ssh::Banner | Ssh::Clear => {
            let size = sized(rest, 0)?;
            *state = if rest[5] == SSH_NEW_KEYS { Ssh::NewKeys } else { Ssh::Clear };
            Some(size)
        }
        Ssh::Mac(mac) => sized(rest, mac),
        Ssh::NewKeys | Ssh::Encrypted => None,
    }
}

/// The questions, and the records that follow them, such as EDNS's.
fn dns(bytes: &[u8]) -> Option<usize> {
    let word = |at: usize| Some(usize::from(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?)));
    let after_name = |mut at: usize| loop {
        match *bytes.get(at)? {
            0 => return Some(at + 1),
            label @ 1..64 => at += 1 + usize::from(label),
            0xc0.. => return Some(at + 2),
            _ => return None,
        }
    };
    let mut at = 12;
    for _ in 0..word(4)? {
        at = after_name(at)? + 4;
    }
    for _ in 0..word(6)? + word(8)? + word(10)? {
        at = after_name(at)? + 10;
        at += word(at - 2)?;
    }
    Some(at)
}

fn tftp(bytes: &[u8]) -> Option<usize> {
    let after_string = |at: usize| Some(at + through(bytes.get(at..)?, b"\0")?);
    // The next message starts with a zero, which no option's name does.
    let after_options = |mut at: usize| {
        while bytes.get(at).is_some_and(|&byte| byte != 0) {
            at = after_string(after_string(at)?)?;
        }
        Some(at)
    };
    match bytes {
        [0, 1 | 2, ..] => after_options(after_string(after_string(2)?)?),
        [0, 3, _, _, ..] => Some(bytes.len().min(4 + TFTP_BLOCK)),
        [0, 4, ..] => Some(4),
        [0, 5, ..] => after_string(4),
        [0, 6, ..] => after_options(2),
        _ => None,
    }
}

/// Through the end option and the padding after it.
fn dhcp(bytes: &[u8]) -> Option<usize> {
    let mut at = DHCP_OPTIONS;
    loop {
        at += match *bytes.get(at)? {
            0 => 1,
            255 => return Some(at + 1 + bytes[at + 1..].iter().take_while(|&&b| b == 0).count()),
            _ => 2 + usize::from(*bytes.get(at + 1)?),
        };
    }
}

/// Extensions and MACs have no mark, so a file with any is left whole.
fn ntp(bytes: &[u8]) -> Option<usize> {
    match bytes.first()? & 7 {
        // A control message, padded to four bytes.
        6 => Some(LengthField::big_endian(2, 10).size(bytes)?.next_multiple_of(4)),
        1..=5 if bytes.len().is_multiple_of(NTP_BYTES) => Some(NTP_BYTES),
        _ => None,
    }
}

/// One sequence in BER.
fn snmp(bytes: &[u8]) -> Option<usize> {
    match *bytes {
        [0x30, short @ ..=0x7f, ..] => Some(2 + usize::from(short)),
        [0x30, long @ 0x81..=0x84, ..] => {
            LengthField::big_endian(usize::from(long & 0x7f), 2).size(bytes)
        }
        _ => None,
    }
}
