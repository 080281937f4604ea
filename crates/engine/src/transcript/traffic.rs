//! The lines that tell who got what the target sent, and what it dialled.

use statewalk_model::text::escape;
use statewalk_model::{Piece, Run, StepRecord, Traffic, Transport};

use super::REPLY;

/// A line for each piece, with its connection unless that is 0, as a step has it.
pub fn replies(run: &Run, record: &StepRecord) -> Vec<String> {
    let whole = [Piece { connection: 0, bytes: record.reply.clone() }];
    let pieces = match &record.traffic.pieces[..] {
        [] if !record.reply.is_empty() => &whole,
        pieces => pieces,
    };
    let line = |Piece { connection, bytes }: &Piece| {
        // The end of a very long reply is not kept.
        let bytes = run.replies.get(bytes.start..bytes.end.min(record.reply.end))?;
        let number = if *connection == 0 { String::new() } else { format!("{connection} ") };
        Some(format!("{REPLY}{number}\"{}\"", escape(bytes)))
    };
    pieces.iter().filter_map(line).collect()
}

pub fn dials(traffic: &Traffic) -> impl Iterator<Item = String> {
    traffic.dialled.iter().map(|(connection, to)| match to.transport {
        Transport::Unix => format!("  dialled a Unix socket, as connection {connection}"),
        _ => format!("  dialled {to}, as connection {connection}"),
    })
}

pub fn refusals(traffic: &Traffic) -> Vec<String> {
    let mut lines = Vec::new();
    for to in &traffic.refused {
        if traffic.unheard.iter().all(|(other, _)| other != to) {
            lines.push(format!("  dialled {to}, where nobody listens"));
        }
    }
    for path in &traffic.refused_paths {
        lines.push(format!("  dialled \"{}\", where nobody listens", escape(path)));
    }
    for (to, bytes) in &traffic.unheard {
        lines.push(format!("  sent to {to}, where nobody listens: \"{}\"", escape(bytes)));
    }
    lines
}
