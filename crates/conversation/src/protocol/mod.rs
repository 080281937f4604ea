//! The protocols that AFLNet knows, and the codes in their replies.

mod binary;
pub(crate) mod datagrams;
mod guess;
mod recognize;
pub(crate) mod textual;

pub use guess::{of_port, of_reply};
pub use recognize::{of_session, usual_carrier};
use statewalk_model::Protocol;

/// How bytes travel, which changes the framing of some protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// TCP.
    Stream,
    /// UDP.
    Datagrams,
}

/// Calls `found` with the code of each response in `reply`, which may be any bytes. Where a
/// response has no length of its own, as in a datagram, only the first is read.
pub fn response_codes(
    protocol: Protocol,
    carrier: Carrier,
    reply: &[u8],
    mut found: impl FnMut(u16),
) {
    let found = &mut found;
    match protocol {
        Protocol::Ftp | Protocol::Smtp => textual::three_digits(reply, found),
        Protocol::Http | Protocol::Ipp => textual::status_lines(textual::HTTP, reply, found),
        Protocol::Rtsp => textual::status_lines(textual::RTSP, reply, found),
        Protocol::Sip => textual::status_lines(textual::SIP, reply, found),
        Protocol::Tls => frames(reply, binary::tls).for_each(found),
        Protocol::Dtls12 => frames(reply, binary::dtls).for_each(found),
        Protocol::Ssh => binary::ssh(reply, found),
        Protocol::Dicom => frames(reply, binary::dicom).for_each(found),
        Protocol::Mqtt => frames(reply, binary::mqtt).for_each(found),
        Protocol::Dns if carrier == Carrier::Stream => {
            frames(reply, binary::dns_over_tcp).for_each(found);
        }
        Protocol::Dns => datagrams::dns(reply).into_iter().for_each(found),
        Protocol::Tftp => datagrams::tftp(reply).into_iter().for_each(found),
        Protocol::Dhcp => datagrams::dhcp(reply).into_iter().for_each(found),
        Protocol::Ntp | Protocol::Sntp => datagrams::ntp(reply).into_iter().for_each(found),
        Protocol::Snmp => datagrams::snmp(reply).into_iter().for_each(found),
    }
}

/// The code of the response that some bytes begin with, and its length, which they may lack.
type Frame = Option<(u16, usize)>;

/// The codes of responses that follow one another, up to the first that makes no sense.
fn frames(mut rest: &[u8], read: fn(&[u8]) -> Frame) -> impl Iterator<Item = u16> {
    std::iter::from_fn(move || {
        let (code, length) = read(rest)?;
        rest = skip(rest, length);
        Some(code)
    })
}

fn skip(bytes: &[u8], length: usize) -> &[u8] {
    bytes.get(length..).unwrap_or_default()
}
