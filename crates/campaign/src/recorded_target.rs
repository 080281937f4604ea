//! A target as it is written down beside a finding.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};
use statewalk_conversation::UnknownProtocol;
use statewalk_runner::{
    Covered, Placement, ResponseCodes, RoleChoice, Selection, Target, Transport,
};

/// Linux passes a program no longer environment string than this.
const LONGEST_VALUE: usize = 128 << 10;

/// A variable whose name holds one of these is taken for a secret.
const SECRET_FRAGMENTS: &[&str] = &[
    "SECRET",
    "TOKEN",
    "PASS",
    "KEY",
    "CREDENTIAL",
    "AUTH",
    "COOKIE",
    "SESSION",
    "PRIVATE",
    "SIGNATURE",
    "WEBHOOK",
    "JWT",
    "PSK",
    "_PWD",
];
/// The same, for fragments that are too short to mean anything inside a word.
const SECRET_WORDS: &[&str] = &["PAT", "PIN", "PW", "DSN", "SALT", "CREDS"];

/// A [`Target`] that is fit to share: it lacks the values of variables that look like secrets.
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
    environment: Vec<(OsText, Value)>,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Value {
    Plain(OsText),
    Withheld { withheld_bytes: usize },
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
    /// Records `target`.
    pub fn new(target: &Target) -> Self {
        let variable = |(name, value): &(OsString, OsString)| {
            let value = if looks_secret(&name.to_string_lossy(), &value.to_string_lossy()) {
                Value::Withheld { withheld_bytes: value.len() }
            } else {
                Value::Plain(OsText::new(value))
            };
            (OsText::new(name), value)
        };
        let transport = target.listen.transport.map(|transport| match transport {
            Transport::Udp => TransportName::Udp,
            Transport::Unix => TransportName::Unix,
            _ => TransportName::Tcp,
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
            environment: target.environment.iter().map(variable).collect(),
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

    /// The target again. A withheld value comes from this process's environment, or else is
    /// filler of the same length, which keeps every address on the target's stack as it was.
    pub fn restore(&self) -> std::io::Result<Target> {
        let variable = |(name, value): &(OsText, Value)| {
            let name = name.restore();
            let value = match value {
                Value::Plain(text) => text.restore(),
                Value::Withheld { withheld_bytes } => std::env::var_os(&name)
                    .unwrap_or_else(|| "x".repeat(LONGEST_VALUE.min(*withheld_bytes)).into()),
            };
            (name, value)
        };
        let mut target = Target::new(self.command.iter().map(OsText::restore).collect())?;
        target.environment = self.environment.iter().map(variable).collect();
        target.directory = self.directory.restore().into();
        target.user = self.user;
        target.group = self.group;
        target.is_user_chosen = self.user_chosen;
        let placement = |[path, source]: &[OsText; 2]| Placement {
            path: path.restore().into(),
            source: source.restore().into(),
        };
        target.files = self.files.iter().map(placement).collect();
        target.seed = self.seed;
        target.clock = self.clock;
        target.listen.port = self.listen.port;
        target.listen.transport = self.listen.transport.map(|name| match name {
            TransportName::Tcp => Transport::Tcp,
            TransportName::Udp => Transport::Udp,
            TransportName::Unix => Transport::Unix,
        });
        target.limits.fuel = self.limits.fuel;
        target.limits.memory = self.limits.memory;
        target.limits.snapshot_memory = self.limits.snapshot_memory;
        let Variables { block, add, only } = self.variables.clone();
        target.variables = Selection { block, add, only };
        target.covered = Covered { add: self.cover.clone(), skip: self.no_cover.clone() };
        target.responses = self.protocol.0;
        target.role = self.role.0;
        target.peer = self.peer.as_ref().map(|peer| peer.iter().map(OsText::restore).collect());
        Ok(target)
    }
}

fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let url_with_login = value
        .split("://")
        .skip(1)
        .any(|rest| rest.split('/').next().is_some_and(|authority| authority.contains('@')));
    let value = value.to_ascii_lowercase();
    SECRET_FRAGMENTS.iter().any(|fragment| name.contains(fragment))
        || name.split('_').any(|word| SECRET_WORDS.contains(&word))
        || url_with_login
        || ["private key-----", "password=", "token=", "bearer "].iter().any(|s| value.contains(s))
}
