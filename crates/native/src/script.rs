//! Writes `replay.py`. Whatever comes from the target or its input goes in as a bytes literal.
//! The script is made to be sent to others, so it holds references in place of secrets.

use std::fmt::Write;
use std::time::Duration;

use statewalk_campaign::Secrets;
use statewalk_conversation::Reference;
use statewalk_model::text::escape;
use statewalk_model::{ServedFile, Source, Target};
use statewalk_runner::{Action, Place};
use statewalk_symbols::Cause;

use crate::plan::{Input, Move, Plan};
use crate::rounds::{Passage, passages};

const TEMPLATE: &str = include_str!("replay.py");
/// The template has its own values between two of these lines, so that it can be checked as it is.
const MARK: &str = "# ----\n";
/// Python joins literals that follow one another, so a long message can have short lines.
const BYTES_PER_LINE: usize = 64;

/// A conversation file's escapes mean the same in Python.
fn literal(bytes: &[u8]) -> String {
    let parts: Vec<_> = bytes.chunks(BYTES_PER_LINE).map(escape).collect();
    format!("b\"{}\"", parts.join("\"\n         b\""))
}

fn place(place: &Place, secrets: &Secrets) -> String {
    let (kind, address) = match place {
        Place::Tcp(address) => ("tcp", address),
        Place::Udp(address) => ("udp", address),
        Place::Sctp(address) => ("sctp", address),
        Place::Unix(path) => {
            return format!("Place(\"unix\", path={})", literal(&secrets.hide(path)));
        }
    };
    let host = address.ip().to_canonical();
    let host = match host {
        _ if host.is_loopback() => host.to_string(),
        _ if host.is_ipv4() => "127.0.0.1".into(),
        _ => "::1".into(),
    };
    format!("Place(\"{kind}\", \"{host}\", {})", address.port())
}

/// A Python program that follows `plan` with no need of statewalk. It prints `settings`, which say
/// how to configure the target, and changes none of the reader's files.
pub fn write(
    plan: &Plan,
    cause: &Cause,
    settings: &str,
    target: &Target,
    secrets: &Secrets,
) -> String {
    let input = match plan.input {
        Input::Sockets => "sockets",
        Input::Inetd => "inetd",
        Input::Flights => "flights",
        Input::Function => "function",
    };
    let words: Vec<_> = secrets.public_command(target).iter().map(|word| literal(word)).collect();
    let message = |bytes: &[u8]| literal(&secrets.hide(bytes));
    let mut data = format!(
        "FINDING = ({})\nSETTINGS = ({})\nCOMMAND: List[bytes] = [{}]\nINPUT: str = \"{input}\"\nMOVES: List[Move] = [\n",
        literal(cause.to_string().as_bytes()),
        message(settings.as_bytes()),
        words.join(", ")
    );
    // A hang's last sleep is the hour that it took to call it one.
    let awake = plan.moves.len().saturating_sub((cause.kind == "hang").into());
    for passage in passages(&plan.moves[..awake])
        .into_iter()
        .chain(plan.moves.get(awake).map(|last| Passage::Single(awake, last)))
    {
        match passage {
            Passage::Single(index, made) => data += &line(made, index == awake, secrets),
            Passage::Rounds { first, last, moves } => {
                let lines = moves.iter().map(|made| {
                    format!("    {}", line(&Move { round: None, ..made.clone() }, false, secrets))
                });
                let (counter, lines) = (literal(&first.counter.0), lines.collect::<String>());
                let _ = writeln!(
                    data,
                    "    *rounds({}, {last}, {counter}, [\n{lines}    ]),",
                    first.number
                );
            }
        }
    }
    let mut parts = TEMPLATE.split(MARK);
    let (head, tail) = (parts.next().unwrap_or_default(), parts.nth(1).unwrap_or_default());
    format!("{head}{data}]\n{tail}")
}

/// The line for one move. If the target hangs in it, the script does not wait for its sleep.
fn line(made: &Move, is_hang: bool, secrets: &Secrets) -> String {
    let message = |bytes: &[u8]| literal(&secrets.hide(&made.filled_in(bytes)));
    let mut fields = match &made.action {
        Action::Follow => return String::new(),
        Action::Start => "\"start\"".into(),
        Action::Connect { connection, to, is_new, from } => {
            let action = if *is_new { "connect to new" } else { "connect" };
            let (host, port) = (from.host.map(|it| it.to_string()), from.port.unwrap_or(0));
            let source = match *from == Source::default() {
                true => String::new(),
                false => format!(", source=(\"{}\", {port})", host.unwrap_or_default()),
            };
            format!("\"{action}\", {connection}, place={}{source}", place(to, secrets))
        }
        Action::Accept { connection, at } => {
            format!("\"accept\", {connection}, place={}", place(at, secrets))
        }
        Action::Send { connection, bytes } => {
            format!("\"send\", {connection}, {}", message(bytes))
        }
        Action::Fill { connection, bytes, times } => {
            format!("\"fill\", {connection}, {}, amount={times}", message(bytes))
        }
        Action::Stall { connection, room } => format!("\"stall\", {connection}, amount={room}"),
        Action::Resume { connection } => format!("\"resume\", {connection}"),
        Action::Shutdown { connection } => format!("\"shutdown\", {connection}"),
        Action::Close { connection } => format!("\"close\", {connection}"),
        Action::Detach { connection } => format!("\"detach\", {connection}"),
        Action::CloseDetached => "\"close detached\"".into(),
        Action::Signal(signal) => format!("\"signal\", amount={}", *signal as i32),
        Action::Wait(_) => "\"wait\"".into(),
        Action::Refer(Reference { name, after }) => {
            format!("\"refer\", 0, {}, after={}", message(name), message(after))
        }
        Action::Create(ServedFile { path, contents: None }) => {
            format!("\"folder\", path={}", message(path))
        }
        Action::Create(ServedFile { path, contents: Some(contents) }) => {
            format!("\"file\", 0, {}, path={}", message(contents), message(path))
        }
        Action::Release(bytes) => format!("\"call\", 0, {}", message(bytes)),
    };
    if made.reply > 0 {
        let _ = write!(fields, ", reply={}", made.reply);
    }
    let (time, after) = match made.action {
        Action::Wait(time) => (time, Duration::ZERO),
        _ if is_hang => (Duration::ZERO, Duration::ZERO),
        _ => (made.sleep, made.sleep_after_reply),
    };
    if !time.is_zero() {
        let _ = write!(fields, ", seconds={:.3}", time.as_secs_f64());
    }
    if made.reply > 0 && !after.is_zero() {
        let _ = write!(fields, ", seconds_after={:.3}", after.as_secs_f64());
    }
    if made.has_alarm && !time.is_zero() {
        fields += ", alarm=True";
    }
    if made.follows {
        fields += ", follows=True";
    }
    if made.is_held {
        fields += ", together=True";
    }
    format!("    Move({fields}),\n")
}
