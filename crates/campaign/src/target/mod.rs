//! A target as it is written down beside a finding.

mod environment;
mod whereabouts;
mod whole;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};
use statewalk_model::{
    Checks, Covered, Placement, ResponseCodes, RoleChoice, Selection, Target, Transport,
    UnknownProtocol,
};

use environment::Value;
pub use environment::filler;
pub use whereabouts::Whereabouts;
pub(crate) use whereabouts::replace_folder;
pub use whole::WholeTarget;

/// A [`Target`] with only the variables that it has been shown to need, and no secret among them.
/// Its arguments are whole, so only its owner may read the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedTarget {
    command: Vec<OsText>,
    directory: OsText,
    user: u32,
    group: u32,
    #[serde(default)]
    user_chosen: bool,
    /// Each path, and the host's file for it. The contents may be keys, so they are left out.
    #[serde(default)]
    files: Vec<[OsText; 2]>,
    seed: u64,
    #[serde(default = "unrecorded_clock")]
    clock: u64,
    listen: Listen,
    limits: Limits,
    #[serde(default)]
    variables: Variables,
    #[serde(default)]
    cover: Vec<String>,
    #[serde(default)]
    no_cover: Vec<String>,
    #[serde(default)]
    protocol: ProtocolName,
    #[serde(default)]
    role: RoleName,
    #[serde(default)]
    peer: Option<Vec<OsText>>,
    #[serde(default)]
    checks: Checks,
    environment: Vec<(OsText, Value)>,
    /// The folder that this record was written to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    saved_in: Option<OsText>,
    #[serde(skip)]
    whereabouts: Whereabouts,
    #[serde(skip)]
    is_at_home: bool,
}

/// A record without a date is of a target whose clock started on 15 January 2027, at 08:00 UTC.
fn unrecorded_clock() -> u64 {
    1_800_000_000
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Listen {
    transport: Option<TransportName>,
    port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TransportName {
    Tcp,
    Udp,
    Unix,
    Sctp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct RoleName(#[serde(with = "RoleNames")] RoleChoice);

#[derive(Serialize, Deserialize)]
#[serde(remote = "RoleChoice", rename_all = "lowercase")]
enum RoleNames {
    Auto,
    Server,
    Client,
    Inetd,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Limits {
    fuel: u64,
    memory: u64,
    snapshot_memory: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Variables {
    block: Vec<String>,
    add: Vec<String>,
    only: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct ProtocolName(ResponseCodes);

impl From<ProtocolName> for String {
    fn from(name: ProtocolName) -> Self {
        name.0.to_string()
    }
}

impl TryFrom<String> for ProtocolName {
    type Error = UnknownProtocol;

    fn try_from(name: String) -> Result<Self, UnknownProtocol> {
        name.parse().map(Self)
    }
}

/// JSON strings are Unicode, and arguments and paths need not be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum OsText {
    Text(String),
    Bytes(Vec<u8>),
}

impl OsText {
    fn new(text: &OsStr) -> Self {
        text.to_str().map_or_else(|| Self::Bytes(text.as_bytes().into()), |t| Self::Text(t.into()))
    }

    fn restore(&self) -> OsString {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()),
        }
    }
}

impl RecordedTarget {
    /// Records all of `target` but its environment.
    pub fn new(target: &Target) -> Self {
        let transport = target.listen.transport.map(|transport| match transport {
            Transport::Udp => TransportName::Udp,
            Transport::Unix => TransportName::Unix,
            Transport::Tcp => TransportName::Tcp,
            Transport::Sctp => TransportName::Sctp,
        });
        let paths =
            |file: &Placement| [&file.path, &file.source].map(|path| OsText::new(path.as_os_str()));
        let words = |words: &Vec<OsString>| words.iter().map(|word| OsText::new(word)).collect();
        let Selection { block, add, only } = target.variables.clone();
        Self {
            command: words(&target.command),
            role: RoleName(target.role),
            peer: target.peer.as_ref().map(words),
            directory: OsText::new(target.directory.as_os_str()),
            user: target.user,
            group: target.group,
            user_chosen: target.is_user_chosen,
            files: target.files.iter().map(paths).collect(),
            seed: target.seed,
            clock: target.clock,
            listen: Listen { transport, port: target.listen.port },
            limits: Limits {
                fuel: target.limits.fuel,
                memory: target.limits.memory,
                snapshot_memory: target.limits.snapshot_memory,
            },
            variables: Variables { block, add, only },
            cover: target.covered.add.clone(),
            no_cover: target.covered.skip.clone(),
            protocol: ProtocolName(target.responses),
            checks: target.checks.clone(),
            environment: Vec::new(),
            saved_in: None,
            whereabouts: Whereabouts::Unmoved,
            is_at_home: false,
        }
    }

    /// Its [`Target::clock`].
    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// The file name of the program.
    pub fn program_name(&self) -> String {
        let program = self.command.first().map(OsText::restore).unwrap_or_default();
        program.to_string_lossy().rsplit('/').next().unwrap_or_default().into()
    }

    /// Whether `now` has the recorded arguments, wherever the files lie that they name.
    pub fn has_arguments_of(&self, now: &Target) -> bool {
        let mut pairs = self.command.iter().zip(&now.command).skip(1);
        self.command.len() == now.command.len()
            && pairs.all(|(then, now)| is_same_word(&then.restore(), now))
    }

    /// The target again. A secret comes from this process's environment.
    pub fn restore(&self) -> Target {
        let words = |words: &Vec<OsText>| words.iter().map(OsText::restore).collect();
        let placement = |[path, source]: &[OsText; 2]| Placement {
            path: path.restore().into(),
            source: source.restore().into(),
        };
        let transport = self.listen.transport.map(|name| match name {
            TransportName::Tcp => Transport::Tcp,
            TransportName::Udp => Transport::Udp,
            TransportName::Unix => Transport::Unix,
            TransportName::Sctp => Transport::Sctp,
        });
        let Limits { fuel, memory, snapshot_memory } = self.limits;
        let Variables { block, add, only } = self.variables.clone();
        Target {
            command: words(&self.command),
            environment: self.environment(&std::env::vars_os().collect::<Vec<_>>()),
            directory: self.directory.restore().into(),
            user: self.user,
            group: self.group,
            is_user_chosen: self.user_chosen,
            files: self.files.iter().map(placement).collect(),
            seed: self.seed,
            clock: self.clock,
            listen: statewalk_model::Listen { transport, port: self.listen.port },
            limits: statewalk_model::Limits { fuel, memory, snapshot_memory },
            variables: Selection { block, add, only },
            covered: Covered { add: self.cover.clone(), skip: self.no_cover.clone() },
            responses: self.protocol.0,
            role: self.role.0,
            peer: self.peer.as_ref().map(words),
            checks: self.checks.clone(),
        }
    }
}

/// Whether two arguments or values differ at most in the folders of their paths, as those of two
/// checkouts do. What is in a file that they name is compared by itself.
fn is_same_word(one: &OsStr, other: &OsStr) -> bool {
    fn names(word: &OsStr) -> impl Iterator<Item = &[u8]> {
        word.as_bytes().split(|byte| b"=:,".contains(byte)).map(|part| match part {
            // This is what follows the scheme of a URL.
            [b'/', b'/', ..] => part,
            [b'/' | b'.', ..] => {
                part.rsplit(|&byte| byte == b'/').find(|it| !it.is_empty()).unwrap_or(part)
            }
            _ => part,
        })
    }
    names(one).eq(names(other))
}
