//! Tells a protocol from what a server says, or from where it listens.

use super::{Carrier, Protocol, binary, datagrams, textual};

/// The protocol that usually has this port.
pub fn of_port(carrier: Carrier, port: u16) -> Option<Protocol> {
    use Carrier::{Datagrams, Stream};
    Some(match (carrier, port) {
        (Stream, 21 | 2121) => Protocol::Ftp,
        (Stream, 22 | 2222) => Protocol::Ssh,
        (Stream, 25 | 587 | 2525) => Protocol::Smtp,
        (Stream, 80 | 8000 | 8080) => Protocol::Http,
        (Stream, 104 | 11112) => Protocol::Dicom,
        (Stream, 443 | 4433 | 8443) => Protocol::Tls,
        (Stream, 554 | 8554) => Protocol::Rtsp,
        (Stream, 631) => Protocol::Ipp,
        (Stream, 1883) => Protocol::Mqtt,
        (Datagrams, 67) => Protocol::Dhcp,
        (Datagrams, 69) => Protocol::Tftp,
        (Datagrams, 123) => Protocol::Ntp,
        (Datagrams, 161) => Protocol::Snmp,
        (Datagrams, 4433 | 5684) => Protocol::Dtls12,
        (_, 53 | 5353) => Protocol::Dns,
        (_, 5060) => Protocol::Sip,
        _ => return None,
    })
}

/// The protocol of a greeting or a first reply, if that has its marks. IPP passes for HTTP
/// and SNTP for NTP, whose codes they share.
pub fn of_reply(carrier: Carrier, reply: &[u8]) -> Option<Protocol> {
    if textual::status(textual::SIP, reply).is_some() {
        return Some(Protocol::Sip);
    }
    match carrier {
        Carrier::Stream => of_stream(reply),
        Carrier::Datagrams => of_datagram(reply),
    }
}

fn of_stream(reply: &[u8]) -> Option<Protocol> {
    let is_whole = |frame: super::Frame| frame.is_some_and(|(_, length)| length <= reply.len());
    Some(match reply {
        [b'S', b'S', b'H', b'-', ..] => Protocol::Ssh,
        _ if textual::status(textual::HTTP, reply).is_some() => Protocol::Http,
        _ if textual::status(textual::RTSP, reply).is_some() => Protocol::Rtsp,
        [b'1'..=b'5', _, _, b' ' | b'-', .., b'\n'] if textual::leading_code(reply).is_some() => {
            let names_smtp = reply.windows(4).any(|word| word == b"SMTP");
            if names_smtp { Protocol::Smtp } else { Protocol::Ftp }
        }
        _ if binary::tls(reply).is_some() => Protocol::Tls,
        // CONNACK.
        [0x20, 2..0x80, 0 | 1, ..] if is_whole(binary::mqtt(reply)) => Protocol::Mqtt,
        // An association is accepted, rejected or aborted.
        [2, 0, 0, 0, _, _, 0, 1, 0, 0, ..] | [3 | 7, 0, 0, 0, 0, 4, _, _, _, _] => Protocol::Dicom,
        [_, _, message @ ..]
            if looks_like_dns(message) && is_whole(binary::dns_over_tcp(reply)) =>
        {
            Protocol::Dns
        }
        _ => return None,
    })
}

fn of_datagram(reply: &[u8]) -> Option<Protocol> {
    Some(match reply {
        _ if binary::dtls(reply).is_some() => Protocol::Dtls12,
        _ if datagrams::dhcp(reply).is_some() => Protocol::Dhcp,
        _ if datagrams::snmp(reply).is_some() => Protocol::Snmp,
        // First, as a DNS message begins with whichever bytes the client chose.
        _ if looks_like_dns(reply) => Protocol::Dns,
        // The first block, the go-ahead for it, or an error.
        [0, 3, 0, 1, ..] | [0, 4, 0, 0] | [0, 5, 0, 0..=8, .., 0] => Protocol::Tftp,
        // Mode 4 is a server's.
        [_, 0..=16, ..] if reply.len() == 48 && datagrams::ntp(reply) == Some(4) => Protocol::Ntp,
        _ => return None,
    })
}

/// A response with one question, and few records of each kind.
fn looks_like_dns(message: &[u8]) -> bool {
    matches!(message, [_, _, 0x80..=0xff, _, 0, 1, 0, _, 0, _, 0, _, 0..64, ..])
}
