//! The protocols that AFLNet knows, and the codes in their replies.

mod binary;
pub(crate) mod datagrams;
mod guess;
pub(crate) mod textual;

use std::fmt;
use std::str::FromStr;

/// A protocol whose replies can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named by its protocol")]
pub enum Protocol {
    Dhcp,
    Dicom,
    Dns,
    Dtls12,
    Ftp,
    Http,
    Ipp,
    Mqtt,
    Ntp,
    Rtsp,
    Sip,
    Smtp,
    Snmp,
    Sntp,
    Ssh,
    Tftp,
    Tls,
}

/// How bytes travel, which changes the framing of some protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// TCP.
    Stream,
    /// UDP.
    Datagrams,
}

const NAMES: [(Protocol, &str); 17] = [
    (Protocol::Dhcp, "dhcp"),
    (Protocol::Dicom, "dicom"),
    (Protocol::Dns, "dns"),
    (Protocol::Dtls12, "dtls12"),
    (Protocol::Ftp, "ftp"),
    (Protocol::Http, "http"),
    (Protocol::Ipp, "ipp"),
    (Protocol::Mqtt, "mqtt"),
    (Protocol::Ntp, "ntp"),
    (Protocol::Rtsp, "rtsp"),
    (Protocol::Sip, "sip"),
    (Protocol::Smtp, "smtp"),
    (Protocol::Snmp, "snmp"),
    (Protocol::Sntp, "sntp"),
    (Protocol::Ssh, "ssh"),
    (Protocol::Tftp, "tftp"),
    (Protocol::Tls, "tls"),
];

impl Protocol {
    /// Every protocol, by name.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(protocol, _)| protocol)
    }

    /// AFLNet's name for it, in lower case.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Calls `found` with the code of each response in `reply`, which may be any bytes. Where a
    /// response has no length of its own, as in a datagram, only the first is read.
    pub fn response_codes(self, carrier: Carrier, reply: &[u8], mut found: impl FnMut(u16)) {
        let found = &mut found;
        match self {
            Self::Ftp | Self::Smtp => textual::three_digits(reply, found),
            Self::Http | Self::Ipp => textual::status_lines(textual::HTTP, reply, found),
            Self::Rtsp => textual::status_lines(textual::RTSP, reply, found),
            Self::Sip => textual::status_lines(textual::SIP, reply, found),
            Self::Tls => frames(reply, binary::tls).for_each(found),
            Self::Dtls12 => frames(reply, binary::dtls).for_each(found),
            Self::Ssh => binary::ssh(reply, found),
            Self::Dicom => frames(reply, binary::dicom).for_each(found),
            Self::Mqtt => frames(reply, binary::mqtt).for_each(found),
            Self::Dns if carrier == Carrier::Stream => {
                frames(reply, binary::dns_over_tcp).for_each(found);
            }
            Self::Dns => datagrams::dns(reply).into_iter().for_each(found),
            Self::Tftp => datagrams::tftp(reply).into_iter().for_each(found),
            Self::Dhcp => datagrams::dhcp(reply).into_iter().for_each(found),
            Self::Ntp | Self::Sntp => datagrams::ntp(reply).into_iter().for_each(found),
            Self::Snmp => datagrams::snmp(reply).into_iter().for_each(found),
        }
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

impl fmt::Display for Protocol {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A name that no [`Protocol`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no known protocol; choose among {names}", names = NAMES.map(|n| n.1).join(", "))]
pub struct UnknownProtocol(String);

impl FromStr for Protocol {
    type Err = UnknownProtocol;

    fn from_str(text: &str) -> Result<Self, UnknownProtocol> {
        let is = |name: &str| name.eq_ignore_ascii_case(text.trim());
        let found = Self::all().find(|protocol| is(protocol.name()));
        found.or(is("dtls").then_some(Self::Dtls12)).ok_or_else(|| UnknownProtocol(text.into()))
    }
}
