//! The options that say how files become conversations.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use statewalk_campaign::{Address, BadAddress};
use statewalk_conversation::{Carrier, ImportOptions, Join, Protocol, RawFiles, Side, Split};
use statewalk_model::{Listen, ResponseCodes, RoleChoice, Target, Transport};

use crate::options::units;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Seeds")]
pub struct SplitOptions {
    /// Where messages end: a protocol such as ftp, lines, 'delimiter:\r\n', length:u16be@3 or
    /// none [default: auto, a guess]
    #[arg(long, value_name = "RULE", value_parser = rule)]
    split: Option<Rule>,
    /// Do not mend the line endings and encoding of text that seems typed in an editor
    #[arg(long)]
    keep_bytes: bool,
    /// The server to take from a capture: PORT, tcp:PORT or udp:PORT [default: the busiest]
    #[arg(long, value_name = "PORT", value_parser = socket)]
    capture_port: Option<Listen>,
    /// Whose messages to take from a capture [default: client, but server with --role client]
    #[arg(long, value_enum)]
    side: Option<SideName>,
    /// Which connections of one host in a capture make one conversation: overlapping, host or
    /// none [default: overlapping]
    #[arg(long, value_name = "WHAT", value_parser = joined)]
    join: Vec<Joined>,
}

/// Nothing stands for a guess.
#[derive(Clone)]
struct Rule(Option<Split>);

#[derive(Clone, Copy, ValueEnum)]
pub enum SideName {
    Client,
    Server,
}

/// `--join` has two meanings. Only `run` heeds the second, but a configuration file's key is also
/// given to the other commands.
#[derive(Clone)]
enum Joined {
    Connections(Join),
    /// A bad one is refused later, as the parser's errors quote what was typed.
    Fleet(Result<Address, BadAddress>),
}

fn joined(text: &str) -> Result<Joined, &'static str> {
    match text {
        "overlapping" => Ok(Joined::Connections(Join::Overlapping)),
        "host" => Ok(Joined::Connections(Join::Host)),
        "none" => Ok(Joined::Connections(Join::None)),
        _ if text.contains([':', '/', '@']) => Ok(Joined::Fleet(text.parse())),
        _ => Err("choose among overlapping, host, none, or give `run` a fleet's redis://HOST/NAME"),
    }
}

fn rule(text: &str) -> Result<Rule, String> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(Rule(None));
    }
    text.parse().map(Some).map(Rule)
}

/// A port, a transport or both.
pub fn socket(text: &str) -> Result<Listen, String> {
    let socket = units::listen(text).ok().filter(|it| it.transport != Some(Transport::Unix));
    socket.ok_or_else(|| "give PORT, tcp:PORT or udp:PORT".into())
}

pub fn carrier(socket: Listen) -> Option<Carrier> {
    let of = |kind| if kind == Transport::Udp { Carrier::Datagrams } else { Carrier::Stream };
    socket.transport.map(of)
}

/// The side that was named, or else the one that talks to `target`.
pub fn side(named: Option<SideName>, target: Option<&Target>) -> Side {
    match (named, target.map(|target| target.role)) {
        (Some(SideName::Server), _) | (None, Some(RoleChoice::Client)) => Side::Server,
        _ => Side::Client,
    }
}

impl SplitOptions {
    /// Splits as `protocol` does, unless `--split` says otherwise.
    pub fn or_protocol(&mut self, protocol: Protocol) {
        self.split.get_or_insert(Rule(Some(Split::Protocol(protocol))));
    }

    /// Adds values of `--join` that rank below those it has.
    pub fn add_joins<'a>(&mut self, values: impl Iterator<Item = &'a OsString>) {
        self.join.extend(values.filter_map(|value| joined(value.to_str()?).ok()));
    }

    /// The fleet that `--join` names.
    pub fn fleet(&self) -> Result<Option<Address>> {
        let first = self.join.iter().find_map(|joined| match joined {
            Joined::Fleet(address) => Some(address.clone()),
            Joined::Connections(_) => None,
        });
        first.transpose().context("--join")
    }

    /// With a target, a raw file is also played as it is, unless `--split` says otherwise.
    pub fn options(&self, target: Option<&Target>) -> ImportOptions {
        let is_asked = target.is_none() || self.split.is_some();
        let mut options = ImportOptions {
            split: self.split.clone().and_then(|rule| rule.0),
            raw: if is_asked { RawFiles::Cut } else { RawFiles::Both },
            keep_bytes: self.keep_bytes,
            port: self.capture_port.and_then(|socket| socket.port),
            carrier: self.capture_port.and_then(carrier),
            side: side(self.side, target),
            ..ImportOptions::default()
        };
        for joined in self.join.iter().rev() {
            if let Joined::Connections(join) = joined {
                options.join = *join;
            }
        }
        if let Some(target) = target {
            options.carrier = options.carrier.or(carrier(target.listen));
            options.likely_port = target.listen.port;
            if let ResponseCodes::Of(protocol) = target.responses {
                options.likely_protocol = Some(protocol);
            }
        }
        options
    }
}
