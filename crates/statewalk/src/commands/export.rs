//! `export`: writes conversations for other tools.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use statewalk_campaign::Campaign;
use statewalk_conversation::{Carrier, ImportOptions, Step, Wire, protocol};
use statewalk_model::{Listen, Transport};

use super::saving::Saver;
use super::sources::Source;
use crate::options::split::{self, SideName};

/// No dissector claims it.
const UNKNOWN_PORT: u16 = 14_000;

#[derive(Args)]
pub struct ExportArgs {
    /// Conversations in any seed format, folders of them, campaigns or findings
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The folder to add to
    #[arg(short, long, value_name = "FOLDER")]
    out: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value = "replayable")]
    format: Format,
    /// The server in a pcap: PORT, tcp:PORT or udp:PORT [default: the campaign's --listen, or a guess]
    #[arg(long, value_name = "PORT", value_parser = split::socket)]
    port: Option<Listen>,
    /// Who sends the messages in a pcap [default: client, but server after --role client]
    #[arg(long, value_enum)]
    side: Option<SideName>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// AFLNet's: each message follows its length
    Replayable,
    /// For tcpdump and Wireshark
    Pcap,
}

pub fn export(args: &ExportArgs) -> Result<()> {
    let is_pcap = args.format == Format::Pcap;
    let mut saver = Saver::new(&args.out, if is_pcap { ".pcap" } else { ".raw" });
    saver.each(&args.files, &ImportOptions::default(), |source| {
        let conversation = &source.found.conversation.spelt_out()?;
        let fits = |step: &&Step| match step {
            Step::Send { connection, .. } => is_pcap || *connection == 0,
            Step::From(_) => is_pcap,
            Step::Open { to, .. }
                if matches!(to.transport, Some(Transport::Unix | Transport::Sctp)) =>
            {
                false
            }
            Step::Stall { .. } | Step::Resume { .. } | Step::ListenUnix(_) | Step::Variant(_) => {
                false
            }
            _ => is_pcap && !step.is_live() && !step.is_modifier(),
        };
        let kept = || conversation.steps.iter().filter(fits);
        if !kept().any(|step| step.message().is_some()) {
            return Err("it sends no message that this format can hold".into());
        }
        let summary = match (kept().count(), conversation.steps.len()) {
            (kept, all) if kept == all => "every step".into(),
            (kept, all) if matches!(conversation.steps[0], Step::Variant(_)) => {
                format!("{kept} of {all} steps; the format cannot hold the settings that it needs")
            }
            (kept, all) => format!("{kept} of {all} steps; the format cannot hold the others"),
        };
        let content = match args.format {
            Format::Replayable => conversation.to_replayable(),
            Format::Pcap => conversation.to_pcap(wire(args, source))?,
        };
        Ok((content, summary))
    })
}

fn wire(args: &ExportArgs, source: &Source) -> Wire {
    let target = Campaign::target_of(source.file).ok().flatten().map(|it| it.restore());
    let recorded = target.as_ref().map(|target| target.listen);
    let recorded = recorded.filter(|socket| socket.transport != Some(Transport::Unix));
    let sockets = || args.port.into_iter().chain(recorded);
    let steps = Step::flattened(&source.found.conversation.steps);
    let session: Vec<u8> = steps.filter_map(Step::message).flatten().copied().collect();
    let protocol = protocol::of_session(&session);
    let carrier = sockets().find_map(split::carrier);
    let carrier = carrier.or(protocol.map(protocol::usual_carrier)).unwrap_or(Carrier::Stream);
    let is_usual = |port: &u16| protocol.is_some() && protocol::of_port(carrier, *port) == protocol;
    let port =
        sockets().find_map(|socket| socket.port).or_else(|| (1..UNKNOWN_PORT).find(is_usual));
    let side = split::side(args.side, target.as_ref());
    Wire { carrier, port: port.unwrap_or(UNKNOWN_PORT), side }
}
