//! Packet captures: from a file to packets, to flows, to conversations, and back.

mod assemble;
mod file;
mod flows;
mod fragments;
mod legs;
mod links;
mod packet;
mod stream;
mod write;

use std::io::Read;

pub(crate) use file::{is_capture, other_format};
pub use write::Wire;

use crate::import::{Found, ImportOptions, Report};

/// Reports the conversations in a capture, or says why there is none.
pub(crate) fn read(
    input: impl Read,
    is_gzip: bool,
    options: &ImportOptions,
    report: &mut dyn FnMut(Report),
) -> Result<(), String> {
    let mut flows = flows::Flows::new(options);
    let mut decoder = packet::Decoder::new(options.port.or(options.likely_port));
    let mut frames = 0u64;
    let early_end = file::read(input, is_gzip, &mut |bytes| report(Report::Read(bytes)), |frame| {
        frames += 1;
        decoder.decode(&frame, |packet| flows.add(&packet));
        !flows.is_full()
    });
    let mut notes: Vec<String> = early_end.into_iter().chain(decoder.notes()).collect();
    if flows.is_full() {
        notes.push(format!(
            "only its first {frames} packets are read, as they fill the {} MiB that are kept of a \
             capture; choose a port with --capture-port, or cut it with editcap",
            flows::MOST_BYTES >> 20
        ));
    }
    let mut count = 0;
    let mut found = |found: Found| {
        count += 1;
        report(Report::Found(found));
    };
    let lack = assemble::conversations(&mut flows, options, &mut notes, &mut found);
    if count > 0 {
        notes.into_iter().for_each(|note| report(Report::Note(note)));
        return Ok(());
    }
    let lack = if frames == 0 { "it has no packets".into() } else { lack };
    notes.insert(0, format!("nothing can be taken from this packet capture: {lack}"));
    Err(notes.join("; "))
}
