//! The protocols that have a name, which are those that AFLNet knows.

use std::fmt;
use std::str::FromStr;

/// A protocol whose replies can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// Whether the codes in a target's replies count as states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResponseCodes {
    /// If no variable is watched after start-up, and until a conversation reports a state.
    #[default]
    Fallback,
    /// Never.
    Off,
    /// Always, in this protocol.
    Of(Protocol),
}

impl fmt::Display for ResponseCodes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Fallback => "auto",
            Self::Off => "none",
            Self::Of(protocol) => protocol.name(),
        })
    }
}

impl FromStr for ResponseCodes {
    type Err = UnknownProtocol;

    fn from_str(text: &str) -> Result<Self, UnknownProtocol> {
        let is_text = |choice: &Self| choice.to_string().eq_ignore_ascii_case(text.trim());
        [Self::Fallback, Self::Off]
            .into_iter()
            .find(is_text)
            .map_or_else(|| text.parse().map(Self::Of), Ok)
    }
}
