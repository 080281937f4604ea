//! Tells a protocol from the start of what one side has sent.

use super::datagrams::DHCP_COOKIE;
use crate::split::frames::{self, DHCP_OPTIONS};
use crate::{Carrier, Protocol};

/// Commands that POP3, IRC and the like do not share.
const FTP_VERBS: [&str; 24] = [
    "SYST", "PWD", "CWD", "CDUP", "PASV", "EPSV", "PORT", "EPRT", "STOR", "STOU", "APPE", "MKD",
    "RMD", "NLST", "MLSD", "MLST", "FEAT", "RNFR", "SITE", "MDTM", "STRU", "ABOR", "XPWD", "OPTS",
];
/// These show that a session which starts with USER or PASS is POP3 or IRC.
const OTHER_VERBS: [&str; 6] = ["UIDL", "TOP", "CAPA", "APOP", "NICK", "RSET"];
/// How many lines are looked at.
const LINES: usize = 200;

/// The protocol of a session that starts with `bytes`, if they have its marks.
pub fn of_session(bytes: &[u8]) -> Option<Protocol> {
    let frame = |protocol, carrier, bytes: &[u8]| {
        let size = frames::size(protocol, carrier, bytes, &mut Default::default());
        size.filter(|&size| size <= bytes.len())
    };
    let is_whole = |protocol| frame(protocol, Carrier::Datagrams, bytes).is_some();
    let is_dns = |bytes: &[u8]| {
        matches!(bytes, [_, _, _, _, 0, 1, 0, _, 0, _, 0, _, 0..64, ..])
            && frame(Protocol::Dns, Carrier::Datagrams, bytes).is_some()
    };
    let has = |most: usize, word: &[u8]| {
        let mut start = bytes[..bytes.len().min(most)].windows(word.len());
        start.any(|window| window.eq_ignore_ascii_case(word))
    };
    Some(match bytes {
        [b'S', b'S', b'H', b'-', ..] => Protocol::Ssh,
        [22, 3, 0..=4, _, _, 1 | 2, ..] => Protocol::Tls,
        [22, 0xfe, 0xfd | 0xff, 0, 0, ..] => Protocol::Dtls12,
        [0x10, ..] if has(12, b"\0\x04MQTT") || has(14, b"\0\x06MQIsdp") => Protocol::Mqtt,
        [1 | 2, 0, 0, 0, _, _, 0, 1, 0, 0, b' '..=b'~', ..] => Protocol::Dicom,
        [1 | 2, ..] if bytes.get(DHCP_OPTIONS - 4..DHCP_OPTIONS) == Some(&DHCP_COOKIE) => {
            Protocol::Dhcp
        }
        [0x30, ..=0x7f, 2, 1, 0..=3, 4 | 0x30, ..]
        | [0x30, 0x81, _, 2, 1, 0..=3, 4 | 0x30, ..]
        | [0x30, 0x82, _, _, 2, 1, 0..=3, 4 | 0x30, ..] => Protocol::Snmp,
        [0, 1 | 2, ..] if has(512, b"\0octet\0") || has(512, b"\0netascii\0") => Protocol::Tftp,
        _ if is_dns(bytes) => Protocol::Dns,
        [_, _, message @ ..]
            if is_dns(message) && frame(Protocol::Dns, Carrier::Stream, bytes).is_some() =>
        {
            Protocol::Dns
        }
        // A client's mode, in version 3 or 4, and a stratum.
        [first, 0..=8 | 16, ..]
            if matches!(first & 0x3f, 0x1b | 0x23) && is_whole(Protocol::Ntp) =>
        {
            Protocol::Ntp
        }
        _ => return of_text(bytes),
    })
}

/// How `protocol` usually travels.
pub fn usual_carrier(protocol: Protocol) -> Carrier {
    use Protocol::{Dhcp, Dns, Dtls12, Ntp, Sip, Snmp, Sntp, Tftp};
    match protocol {
        Dhcp | Dns | Dtls12 | Ntp | Sip | Snmp | Sntp | Tftp => Carrier::Datagrams,
        _ => Carrier::Stream,
    }
}

fn of_text(bytes: &[u8]) -> Option<Protocol> {
    let lines = || {
        let lines = bytes.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty()).take(LINES)
    };
    let first = lines().next()?;
    let last_word = first.rsplit(u8::is_ascii_whitespace).next()?;
    let kin = [("HTTP/1", Protocol::Http), ("RTSP/", Protocol::Rtsp), ("SIP/2", Protocol::Sip)];
    for (mark, protocol) in kin {
        if first.starts_with(mark.as_bytes()) || last_word.starts_with(mark.as_bytes()) {
            return Some(protocol);
        }
    }
    let is_among = |line: &[u8], verbs: &[&str]| {
        let verb = line.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        verbs.iter().any(|known| verb.eq_ignore_ascii_case(known.as_bytes()))
    };
    let has = |verbs: &[&str]| lines().any(|line| is_among(line, verbs));
    if is_among(first, &["EHLO", "HELO", "LHLO"]) {
        Some(Protocol::Smtp)
    } else if has(&["USER"]) && has(&FTP_VERBS)
        || is_among(first, &["USER"]) && has(&["PASS"]) && !has(&OTHER_VERBS)
    {
        Some(Protocol::Ftp)
    } else if first.starts_with(b"220") {
        super::of_reply(Carrier::Stream, &[first, b"\n"].concat())
    } else {
        None
    }
}
