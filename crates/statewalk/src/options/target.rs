//! The options that say how the target is started.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use statewalk_model::text::quoted;
use statewalk_model::{Listen, RoleChoice, Target};

use super::checks::CheckOptions;
use super::states::VariableOptions;
use super::surroundings::Surroundings;
use super::{PASSWORD_VARIABLE, shell_words, units};

const SHELL: &str = "/bin/sh";

#[derive(Args)]
pub struct TargetOptions {
    /// A client for a server, or a server for a client, as it would be typed in a shell. Repeat it for a backend
    #[arg(long, value_name = "COMMAND", value_parser = peer)]
    peer: Vec<Words>,
    /// How the target takes input [default: a server if it listens, and otherwise a client]
    #[arg(long, value_enum)]
    role: Option<RoleName>,
    /// The socket to talk to: PORT, tcp:PORT, udp:PORT, sctp:PORT or unix:N [default: the first that is bound or dialled]
    #[arg(long, value_name = "SOCKET", value_parser = units::listen)]
    pub listen: Option<Listen>,
    /// The memory past which the target has a finding, such as 512M [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub memory_limit: Option<u64>,
    /// The comparisons in one step past which a hang is suspected [default: 20M]
    #[arg(long, value_name = "N", value_parser = units::budget)]
    hang_budget: Option<u64>,
    /// Also take coverage from these programs or libraries, by breakpoints, such as libssl
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = module)]
    cover: Vec<String>,
    /// Put no breakpoints in these programs or libraries
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = module)]
    no_cover: Vec<String>,
    #[command(flatten)]
    surroundings: Surroundings,
    #[command(flatten)]
    pub variables: VariableOptions,
    #[command(flatten)]
    checks: CheckOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum RoleName {
    Server,
    Client,
    Inetd,
}

#[derive(Clone)]
struct Words(Vec<OsString>);

fn peer(command: &str) -> Result<Words, String> {
    Ok(Words(shell_words(command, "use --peer-input, ")?.into_iter().map(OsString::from).collect()))
}

/// One command that runs all of `peers`. The last has the standard input. Each word stays an
/// argument by itself, so that no shell expands it and a password among them is still recognized.
fn together(peers: &[Words], target: &Target) -> Result<Vec<OsString>> {
    let (mut commands, mut all) = (Vec::new(), Vec::new());
    for Words(words) in peers {
        let program = Target { command: words.clone(), ..target.clone() }
            .program()
            .ok()
            .with_context(|| {
                format!(
                    "the peer {} is no program; give each --peer one whole command, as a string",
                    quoted(&words[0])
                )
            })?;
        let parameters = (1..=words.len()).map(|at| format!("\"${{{}}}\"", all.len() + at));
        commands.push(parameters.collect::<Vec<_>>().join(" "));
        // A bare name would be hidden in transcripts, like any argument that may be a password.
        all.extend([program.into()].into_iter().chain(words[1..].iter().cloned()));
    }
    let script = commands.join(" & ") + "; wait";
    Ok([SHELL, "-c", &script, SHELL].map(OsString::from).into_iter().chain(all).collect())
}

fn module(name: &str) -> Result<String, &'static str> {
    match name.trim() {
        name if name.is_empty() || name.contains('/') => {
            Err("give the start of a file's name, without its folder, such as libssl")
        }
        name => Ok(name.into()),
    }
}

/// `command` as it would run from this shell.
pub fn plain_target(command: &[OsString]) -> Result<Target> {
    Target::new(command.into()).map(without_password).context("cannot find the current folder")
}

/// A target may print its environment, and that would go into transcripts.
fn without_password(mut target: Target) -> Target {
    target.environment.retain(|(name, _)| name != PASSWORD_VARIABLE);
    target
}

impl TargetOptions {
    /// `command` as it would run from this shell, with these options.
    pub fn target(&self, command: &[OsString]) -> Result<Target> {
        self.apply(plain_target(command)?)
    }

    pub fn apply(&self, target: Target) -> Result<Target> {
        let mut target = without_password(target);
        target.listen = self.listen.unwrap_or(target.listen);
        target.limits.memory = self.memory_limit.unwrap_or(target.limits.memory);
        target.limits.fuel = self.hang_budget.unwrap_or(target.limits.fuel);
        target.role = self.role.map_or(target.role, |role| match role {
            RoleName::Server => RoleChoice::Server,
            RoleName::Client => RoleChoice::Client,
            RoleName::Inetd => RoleChoice::Inetd,
        });
        self.surroundings.apply(&mut target)?;
        target.peer = match &self.peer[..] {
            [] => target.peer,
            [only] => Some(only.0.clone()),
            several => Some(together(several, &target)?),
        };
        target.covered.skip.retain(|name| !self.cover.contains(name));
        target.covered.skip.extend_from_slice(&self.no_cover);
        target.covered.add.extend_from_slice(&self.cover);
        self.variables.apply(&mut target)?;
        self.checks.apply(&mut target)?;
        Ok(target)
    }
}
