//! Keeps a copy of a campaign's results under AFLNet's names, in the campaign's own folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use statewalk_campaign::Campaign;
use statewalk_conversation::{Conversation, Step, read_conversation};
use statewalk_model::text::quoted;

use crate::output;

const QUEUE: &str = "queue";
pub const REPLAYABLE_QUEUE: &str = "replayable-queue";
const CRASHES: &str = "replayable-crashes";
const HANGS: &str = "replayable-hangs";
const STATE_MACHINE: &str = "ipsm.dot";
const PARTIAL: &str = ".partial-aflnet";
const PERIOD: Duration = Duration::from_secs(2);

/// Copies in the background. It reads the folder as any other reader would.
pub struct Mirror {
    stop: Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Mirror {
    /// This process must hold the campaign in `folder`.
    pub fn start(folder: &Path) -> Self {
        let mut layout = Layout { folder: folder.into(), seen: HashSet::new() };
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            loop {
                // What fails is tried again, and is reported if it still fails at the end.
                let _ = layout.update();
                if stopped.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout) {
                    return layout.update();
                }
            }
        });
        Self { stop, thread }
    }

    /// Brings the copy up to date for the last time.
    pub fn finish(self) -> Result<()> {
        drop(self.stop);
        self.thread.join().map_err(|_| anyhow!("AFLNet's folders could not be written"))?
    }
}

struct Layout {
    folder: PathBuf,
    /// The corpus files that have been copied, and the findings that have been warned of.
    seen: HashSet<PathBuf>,
}

impl Layout {
    fn update(&mut self) -> Result<()> {
        for name in [QUEUE, REPLAYABLE_QUEUE, CRASHES, HANGS] {
            let path = self.folder.join(name);
            fs::create_dir_all(&path)
                .with_context(|| format!("cannot create {}", quoted(&path)))?;
        }
        self.copy_findings()?;
        self.copy_corpus()?;
        match fs::read(self.folder.join("states.dot")) {
            Ok(drawing) => self.write(&self.folder.join(STATE_MACHINE), &drawing),
            Err(_) => Ok(()),
        }
    }

    fn copy_corpus(&mut self) -> Result<()> {
        for file in Campaign::read_corpus(&self.folder)?.into_iter().flat_map(|saved| saved.files) {
            if self.seen.contains(&file) {
                continue;
            }
            // The campaign has already warned of an entry that cannot be read.
            if let (Ok(conversation), Some(number)) = (read_conversation(&file), file.file_name()) {
                let name = format!("id:{}", number.display());
                let raw = conversation.steps.iter().filter_map(Step::message).collect::<Vec<_>>();
                self.write(&self.folder.join(QUEUE).join(&name), &raw.concat())?;
                let replayable = self.folder.join(REPLAYABLE_QUEUE).join(&name);
                self.write(&replayable, &conversation.to_replayable())?;
            }
            self.seen.insert(file);
        }
        Ok(())
    }

    /// A finding is read each time, as minimizing may shorten it.
    fn copy_findings(&mut self) -> Result<()> {
        for finding in Campaign::read_status(&self.folder)?.findings {
            let source = self.folder.join("findings").join(&finding.id);
            let Ok(conversation) = read_conversation(&Campaign::conversation_file(&source)) else {
                continue;
            };
            let kind = if finding.cause.kind == "hang" { HANGS } else { CRASHES };
            let copy = place(&self.folder.join(kind), &finding.id)?;
            self.write(&copy, &conversation.to_replayable())?;
            if !is_only_messages(&conversation) && self.seen.insert(source.clone()) {
                output::warning(&format!(
                    "{} lacks steps that AFLNet's form cannot hold; replay {} instead",
                    quoted(copy),
                    quoted(source)
                ));
            }
        }
        Ok(())
    }

    /// Leaves an equal file alone: ProFuzzBench takes a file's time for that of its discovery.
    fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        if fs::read(path).is_ok_and(|old| old == content) {
            return Ok(());
        }
        let partial = self.folder.join(PARTIAL);
        fs::write(&partial, content)
            .and_then(|()| fs::rename(&partial, path))
            .with_context(|| format!("cannot write {}", quoted(path)))
    }
}

/// The file that a finding has in `folder`, or else one with the next number.
fn place(folder: &Path, id: &str) -> Result<PathBuf> {
    let mut next = 0;
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", quoted(folder)))? {
        let name = entry?.file_name();
        let parts = name.to_str().and_then(|name| name.strip_prefix("id:")?.split_once(','));
        match parts {
            Some((_, known)) if known == id => return Ok(folder.join(&name)),
            Some((number, _)) => next = next.max(number.parse::<u32>().map_or(0, |n| n as u64 + 1)),
            None => {}
        }
    }
    Ok(folder.join(format!("id:{next:06},{id}")))
}

fn is_only_messages(conversation: &Conversation) -> bool {
    conversation.steps.iter().all(|step| matches!(step, Step::Send { connection: 0, .. }))
}
