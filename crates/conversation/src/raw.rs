//! Files that are neither captures nor conversations: raw sessions, and text from an editor.

use crate::format::check_message;
use crate::import::{Found, ImportOptions, RawFiles, Report};
use crate::split::typed;
use crate::{
    Conversation, MAX_STEPS, Protocol, SeedFormat, Split, Step, parse_seed, protocol, replayable,
};

/// `is_one_input` says that the file is known to be no session, as in a libFuzzer corpus.
pub(crate) fn read(
    content: &[u8],
    is_one_input: bool,
    options: &ImportOptions,
    report: &mut dyn FnMut(Report),
) -> Result<(), String> {
    let stored = parse_seed(content).map_err(|why| why.to_string());
    let found = |(format, conversation)| {
        let origin = match format {
            SeedFormat::Conversation => "a conversation file",
            SeedFormat::Replayable => "AFLNet's replayable form",
            _ => "one message",
        };
        Report::Found(Found { format, conversation, origin: origin.into() })
    };
    let is_framed = !content.is_empty() && replayable::messages(content).1.is_empty();
    let is_raw = match (&stored, &options.split) {
        // The protocol's own lengths may look like AFLNet's.
        (Ok((SeedFormat::Replayable, _)), Some(split @ Split::Length(_))) => {
            split.cut(content, None).unframed.is_empty()
        }
        (Ok((format, _)), _) => *format == SeedFormat::Message,
        // Too long for one message, but perhaps not for several.
        (Err(_), _) => {
            !content.is_empty() && !is_framed && !crate::format::is_conversation(content)
        }
    };
    let keeps_original = options.split.is_none() && options.raw != RawFiles::Cut;
    if is_one_input && !keeps_original && options.split.is_none() && !content.is_empty() {
        let conversation = of_messages(&[content])?;
        report(found((SeedFormat::Message, conversation)));
        return Ok(());
    } else if !is_raw || keeps_original && (is_one_input || options.raw == RawFiles::AsTheyAre) {
        return stored.map(found).map(report);
    }
    if looks_cut_short(content) {
        report(Report::Note(
            "it starts like AFLNet's replayable form, but its last length is wrong, so it is read \
             as raw bytes"
                .into(),
        ));
    }
    let Some(cut) = cut(content, options) else { return stored.map(found).map(report) };
    let pieces = cut.split.cut(&cut.bytes, options.carrier);
    let conversation = of_messages(&pieces.messages);
    let original = stored.ok().filter(|_| keeps_original);
    let (is_second, split) = (original.is_some(), &cut.split);
    if let Some(original) = original {
        let is_all = conversation.as_ref().map_or(true, |steps| *steps == original.1);
        report(found(original));
        if is_all {
            return Ok(());
        }
    }
    let conversation = conversation?;
    if !cut.changes.is_empty() {
        let (changes, which) = (cut.changes.join(", "), if is_second { "a copy" } else { "it" });
        let purpose = if *split == Split::None { String::new() } else { format!(" for {split}") };
        report(Report::Note(format!(
            "it seems typed in an editor, so {which} is mended{purpose}: {changes} \
             (--keep-bytes prevents that)"
        )));
    }
    if let Some(&first) = pieces.unframed.first()
        && !matches!(split, Split::None | Split::Protocol(Protocol::Ssh))
        && !is_second
    {
        let size = pieces.messages[first].len();
        report(Report::Note(format!(
            "its last {size} bytes are no whole message by `{split}`, and are kept as one"
        )));
    }
    if let Some(line) = cut.stray_blanks {
        report(Report::Note(format!(
            "line {line} is blank or ends in blanks, which are sent; remove them if not meant"
        )));
    }
    let guessed = if options.split.is_none() { ", a guess" } else { "" };
    let origin = match split {
        Split::None => "one message".into(),
        _ => format!("cut as {split}{guessed}"),
    };
    report(Report::Found(Found { format: SeedFormat::Session, conversation, origin }));
    Ok(())
}

struct Cut {
    split: Split,
    bytes: Vec<u8>,
    changes: typed::Changes,
    stray_blanks: Option<usize>,
}

/// The rule for `content`, and the bytes that were meant.
fn cut(content: &[u8], options: &ImportOptions) -> Option<Cut> {
    let text = typed::text(content);
    let plain = text.as_ref().map_or(content, |text| &text.0);
    let split = options.split.clone().or_else(|| {
        let protocol = options.likely_protocol.or_else(|| protocol::of_session(plain));
        let has_lines = text.is_some() && plain.trim_ascii().contains(&b'\n');
        // The search cuts lines by itself, so a copy of them would add nothing.
        let lines = (has_lines && options.raw == RawFiles::Cut).then(|| b"\n".into());
        protocol.map(Split::Protocol).or(lines.map(Split::Delimiter))
    });
    let Some(split) = split else {
        // There is nothing to cut, but the editor's encoding is no part of the message.
        let may_mend = options.raw == RawFiles::Cut && !options.keep_bytes;
        let (bytes, changes) = text.filter(|(_, changes)| may_mend && !changes.is_empty())?;
        return Some(Cut { split: Split::None, bytes, changes, stray_blanks: None });
    };
    let mended = text.filter(|_| !options.keep_bytes).and_then(|(text, mut changes)| {
        Some((typed::mend(&split, &text, &mut changes).filter(|m| !m.is_empty())?, changes))
    });
    let stray_blanks = mended.as_ref().and_then(|(text, _)| typed::stray_blanks(&split, text));
    let (bytes, changes) = mended.unwrap_or_else(|| (content.into(), Vec::new()));
    Some(Cut { split, bytes, changes, stray_blanks })
}

pub(crate) fn of_messages(messages: &[&[u8]]) -> Result<Conversation, String> {
    if messages.len() > MAX_STEPS {
        return Err(format!("more than {MAX_STEPS} messages; split it"));
    }
    messages.iter().try_for_each(|message| check_message(message))?;
    Ok(Conversation { steps: messages.iter().map(|message| Step::send(*message)).collect() })
}

/// Whether two messages or more have their lengths before them, and then the file breaks off.
fn looks_cut_short(content: &[u8]) -> bool {
    let (messages, rest) = replayable::messages(content);
    !rest.is_empty() && messages.len() > 1 && messages.iter().all(|message| !message.is_empty())
}
