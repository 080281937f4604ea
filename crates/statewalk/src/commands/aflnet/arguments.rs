//! AFLNet's command line: that of `run`, with AFLNet's letters added.

use std::ffi::OsString;
use std::net::IpAddr;

use crate::commands::run::RunArgs;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use statewalk_conversation::Protocol;
use statewalk_model::Listen;

use crate::options::units;

/// AFL's own limit.
const LONGEST_NAME: usize = 32;

/// The flags that change nothing: the letter, the name of its value if it has one, and why.
const RETIRED: [(&str, Option<&str>, &str); 21] = [
    ("t", Some("MS"), "is not needed: a hang is told by work done, which --hang-budget sets"),
    ("D", Some("USEC"), "is not needed: statewalk sees when the server is ready"),
    ("W", Some("MS"), "is not needed: statewalk sees when a reply is complete"),
    ("w", Some("USEC"), "is not needed: no real socket is waited for"),
    ("K", None, "is not needed: the server is rewound after each run"),
    ("E", None, "is not needed: states always guide the search"),
    ("R", None, "is not needed: whole messages are always mutated too"),
    ("F", None, "is not needed: each run goes on until the server has settled"),
    ("c", Some("SCRIPT"), "is not needed, and is not run: the server's writes stay in memory"),
    ("q", Some("N"), "is not needed: the search chooses states by itself"),
    ("s", Some("N"), "is not needed: the search chooses seeds by itself"),
    ("b", Some("N"), "is not needed: both edges and states are feedback"),
    ("h", Some("N"), "is not needed: the search has its own schedule"),
    ("d", None, "is not needed: there is no deterministic phase to skip"),
    ("e", Some("NETNS"), "is not needed: the server's network is emulated, and private"),
    ("l", Some("PORT"), "is ignored: statewalk chooses the client's port"),
    ("Q", None, "is not needed: a stock binary gets coverage from breakpoints"),
    ("n", None, "is ignored: coverage is always used"),
    ("C", None, "is ignored: there is no mode that explores crashes"),
    ("B", Some("FILE"), "is ignored: coverage is learnt from the seeds"),
    ("T", Some("TEXT"), "is ignored: the display has no banner to set"),
];

#[derive(Args)]
#[command(disable_help_flag = true, mut_arg("target", as_getopt_would))]
#[command(mut_arg("seeds", |arg| arg.help("A seed file or a folder of them, or - to resume")))]
pub struct AflnetArgs {
    /// The server's socket, such as tcp://127.0.0.1/8554
    #[arg(short = 'N', value_name = "ADDRESS", value_parser = address, conflicts_with = "listen")]
    pub address: Option<Listen>,
    /// The protocol, such as FTP: how raw seeds are split, and whose response codes are states
    #[arg(short = 'P', value_name = "PROTOCOL")]
    pub spoken: Option<Protocol>,
    /// The memory limit in MiB, or none for the default
    #[arg(short = 'm', value_name = "MB", value_parser = memory, conflicts_with = "memory_limit")]
    pub memory: Option<Memory>,
    /// Work in OUT/NAME, and start from what the other campaigns in OUT have found
    #[arg(short = 'M', visible_short_alias = 'S', value_name = "NAME", value_parser = instance)]
    pub instance: Option<String>,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
    #[command(flatten)]
    pub retired: Retired,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Clone, Copy)]
pub enum Memory {
    Unlimited,
    Bytes(u64),
}

/// A note for each flag that was given and changes nothing.
pub struct Retired(pub Vec<String>);

impl Args for Retired {
    fn augment_args(command: Command) -> Command {
        command.args(RETIRED.map(|(letter, value, why)| {
            let arg = Arg::new(letter).short(letter.chars().next()).overrides_with(letter);
            let arg = arg.help(format!("It {why}")).help_heading("Accepted and without effect");
            match value {
                Some(name) => arg.value_name(name).value_parser(clap::value_parser!(OsString)),
                None => arg.action(ArgAction::SetTrue),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Retired {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = RETIRED.iter().filter(|(letter, value, _)| match value {
            Some(_) => matches.contains_id(letter),
            None => matches.get_flag(letter),
        });
        Ok(Self(given.map(|(letter, _, why)| format!("-{letter} {why}")).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// The first word that is no option begins the target's command, with or without `--`.
fn as_getopt_would(target: Arg) -> Arg {
    target.last(false).trailing_var_arg(true)
}

/// No name is looked up, so nothing is asked of the network either.
fn address(text: &str) -> Result<Listen, String> {
    let form = "give tcp://127.0.0.1/PORT or udp://127.0.0.1/PORT";
    let lower = text.trim().to_ascii_lowercase();
    let rest = lower.strip_prefix("tcp://").or(lower.strip_prefix("udp://")).ok_or(form)?;
    let (host, _) = rest.split_once('/').or(rest.rsplit_once(':')).ok_or(form)?;
    let number = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    if host != "localhost" && !number.is_ok_and(|ip| ip.to_canonical().is_loopback()) {
        return Err(format!(
            "{host:?} is not a loopback address, and statewalk tests only a server that it starts itself; {form}"
        ));
    }
    units::listen(text).ok().filter(|listen| listen.port != Some(0)).ok_or(form.into())
}

fn memory(text: &str) -> Result<Memory, String> {
    match text {
        "none" | "0" => Ok(Memory::Unlimited),
        _ => units::size(text).map(Memory::Bytes).map_err(|why| format!("{why}, or none")),
    }
}

/// `-M NAME:1/3` shares out AFL's deterministic phase, which statewalk has none of.
fn instance(text: &str) -> Result<String, String> {
    let name = text.split(':').next().unwrap_or_default();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_plain && (1..=LONGEST_NAME).contains(&name.len()) {
        return Ok(name.into());
    }
    Err(format!("give a name of up to {LONGEST_NAME} letters, digits, _ and -"))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: AflnetArgs,
    }

    fn parse(line: &str) -> Result<AflnetArgs, String> {
        let words = ["aflnet"].into_iter().chain(line.split(' '));
        Line::try_parse_from(words).map(|line| line.args).map_err(|error| error.to_string())
    }

    #[test]
    fn options_end_where_the_target_begins() {
        for gap in ["", "-- "] {
            let line =
                format!("-dEK -i - -oout -t5000+ -h 2 -S b {gap}./ftpd -c conf -- -d --help");
            let args = parse(&line).unwrap();
            assert_eq!(args.run.target, ["./ftpd", "-c", "conf", "--", "-d", "--help"]);
            let flags: Vec<_> = args.retired.0.iter().map(|note| &note[..2]).collect();
            assert_eq!(flags, ["-t", "-K", "-E", "-h", "-d"]);
            assert_eq!((args.run.out.to_str(), args.instance.as_deref()), (Some("out"), Some("b")));
        }
    }

    #[test]
    fn only_loopback_is_parsed() {
        for host in ["127.0.0.1", "127.1.2.3", "localhost", "::1", "[::1]"] {
            let args = parse(&format!("-N udp://{host}/53 x")).unwrap();
            assert_eq!(args.address, units::listen("udp:53").ok());
        }
        for host in ["192.0.2.1", "0.0.0.0", "::", "127.0.0.1.invalid", "localhost@a.invalid", ""] {
            let error = parse(&format!("-N tcp://{host}/21 x")).err().unwrap();
            assert!(error.contains("is not a loopback address"), "{error}");
        }
        for bad in ["21", "tcp://127.0.0.1", "tcp://127.0.0.1/0", "sctp://127.0.0.1/1"] {
            assert!(address(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_instance_stays_in_its_folder() {
        assert_eq!(instance("main:1/3").as_deref(), Ok("main"));
        assert!(instance("../up").is_err() && instance("").is_err());
    }
}
