//! Takes conversations from whatever a user has: captures, AFLNet's files, corpora and text.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::{
    Carrier, Conversation, MAX_FILE_BYTES, Protocol, ReadError, SeedFormat, Split, capture, files,
    raw,
};

/// Enough of a file to tell a capture by, even after gzip's header.
const HEAD_BYTES: u64 = 4096;

/// How to import.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImportOptions {
    /// Where messages end. The default is a guess.
    pub split: Option<Split>,
    /// What becomes of raw files when `split` is a guess.
    pub raw: RawFiles,
    /// Never mend text that seems typed in an editor.
    pub keep_bytes: bool,
    /// Take only this server's port from a capture.
    pub port: Option<u16>,
    /// Take every server in a capture, where `port` names none, and not only the likeliest.
    pub takes_every_port: bool,
    /// Whose messages to take from a capture.
    pub side: Side,
    /// Which flows of a capture make one conversation.
    pub join: Join,
    /// The target's transport, if it is known.
    pub carrier: Option<Carrier>,
    /// The target's port, which is preferred if a capture has it.
    pub likely_port: Option<u16>,
    /// The target's protocol, if it is known.
    pub likely_protocol: Option<Protocol>,
}

/// What becomes of a raw file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RawFiles {
    /// The file is one message, byte for byte.
    #[default]
    AsTheyAre,
    /// As `AsTheyAre`, plus a second conversation if `Cut` would give a different one.
    Both,
    /// The file is split into messages, and its line endings and encoding are corrected.
    Cut,
}

/// One of the two ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    /// The one that dials, whose messages are for fuzzing a server.
    #[default]
    Client,
    /// The one that answers, whose messages are for fuzzing a client.
    Server,
}

/// Which flows between two hosts are one client's. FTP's data connections always go with theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Join {
    /// Flows that are open at the same time.
    #[default]
    Overlapping,
    /// All flows between the two hosts.
    Host,
    /// Each flow is a client of its own.
    None,
}

/// A conversation from a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// What the file was taken for.
    pub format: SeedFormat,
    /// Its steps.
    pub conversation: Conversation,
    /// How the conversation was made, such as `cut as ftp, a guess`.
    pub origin: String,
}

/// What happens as a file is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// The file holds this conversation.
    Found(Found),
    /// Something was guessed, changed or left out. Show this to the user.
    Note(String),
    /// This many more of its bytes have been read.
    Read(u64),
}

/// Reads a file or a pipe. Success means that at least one conversation was reported.
pub fn import_file(
    path: &Path,
    options: &ImportOptions,
    report: &mut dyn FnMut(Report),
) -> Result<(), ReadError> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    File::open(path)
        .map_err(|error| format!("cannot read it: {error}"))
        .and_then(|file| import(file, &name, options, report))
        .map_err(|why| ReadError::new(path, why))
}

/// As [`import_file`], for the content of a file with this `name`.
pub fn import(
    mut input: impl Read,
    name: &str,
    options: &ImportOptions,
    report: &mut dyn FnMut(Report),
) -> Result<(), String> {
    let failed = |error| format!("cannot read it: {error}");
    let mut content = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut content).map_err(failed)?;
    if let Some(is_gzip) = capture::is_capture(&content) {
        return capture::read(content.chain(input), is_gzip, options, report);
    }
    if let Some(program) = capture::other_format(&content).filter(|_| options.split.is_none()) {
        return Err(format!(
            "it is a capture in the format of {program}; convert it with `editcap -F pcap FILE \
             FILE.pcap`, or give --split if it is raw"
        ));
    }
    if name.split('.').skip(1).any(|ending| ["pcap", "pcapng"].contains(&ending))
        && !content.is_empty()
        && !crate::format::is_conversation(&content)
    {
        let doubt = "it is named like a capture, but is no pcap or pcapng, plain or in gzip";
        if options.raw == RawFiles::Cut && options.split.is_none() {
            return Err(format!("{doubt}; convert it with editcap, or give --split if it is raw"));
        }
        report(Report::Note(format!("{doubt}, so it is read as a seed")));
    }
    input.take(MAX_FILE_BYTES).read_to_end(&mut content).map_err(failed)?;
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB; split it", MAX_FILE_BYTES >> 20));
    }
    report(Report::Read(content.len() as u64));
    raw::read(&content, is_libfuzzer_name(name), options, report)
}

/// libFuzzer names an input by its SHA-1, after a word such as `crash-`.
fn is_libfuzzer_name(name: &str) -> bool {
    let hash = name.rsplit('-').next().unwrap_or_default();
    hash.len() == 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The seed files in a folder, by name, or for each why it is none. Of AFLNet's output folder
/// these are the queue and, if `with_failures`, the crashes and hangs.
pub fn seed_files(
    folder: &Path,
    with_failures: bool,
) -> Result<Vec<Result<PathBuf, ReadError>>, ReadError> {
    let mut members = files::list(folder)?;
    // With -M and -S, each fuzzer has a folder in the output folder.
    let mut outputs = vec![folder.to_owned()];
    if members.iter().all(|member| member.is_dir()) && !is_afl_output(folder) {
        outputs.clone_from(&members);
    }
    outputs.retain(|output| is_afl_output(output));
    if !outputs.is_empty() {
        members.clear();
    }
    for output in outputs {
        let list = |name: &str| match output.join(name) {
            path if path.is_dir() => files::list(&path),
            _ => Ok(Vec::new()),
        };
        // AFLNet writes the replayable form only when it is aware of states.
        let framed = output.join("replayable-queue");
        let is_only_raw =
            |path: &PathBuf| path.file_name().is_some_and(|n| !framed.join(n).exists());
        members.extend(list("replayable-queue")?);
        members.extend(list("queue")?.into_iter().filter(is_only_raw));
        if with_failures {
            for name in ["replayable-crashes", "replayable-hangs", "crashes", "hangs"] {
                members
                    .extend(list(name)?.into_iter().filter(|path| !path.ends_with("README.txt")));
            }
        }
    }
    Ok(members.into_iter().map(|path| files::check_member(&path).map(|()| path)).collect())
}

fn is_afl_output(folder: &Path) -> bool {
    folder.join("replayable-queue").is_dir()
        || folder.join("queue").is_dir() && folder.join("fuzzer_stats").is_file()
}
