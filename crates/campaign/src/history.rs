//! A campaign's numbers over time, across every `statewalk run` in its folder.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Error, Status, afl, stored};

const HISTORY: &str = "history.jsonl";

/// Samples are this many seconds apart, or this share of the campaign's age if that is more.
const SHORTEST_PERIOD: f64 = 0.5;
const PERIOD_SHARE: f64 = 1.0 / 500.0;
/// At so many samples they are thinned to about half, which is still more than a chart can show.
const MOST_SAMPLES: usize = 2000;
/// The seconds between rewrites of AFL's files, as in AFL.
const AFL_PERIOD: f64 = 5.0;

/// The numbers at one moment. Times of day are Unix times, and 0 stands for never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The time that the campaign has run, all its parts together.
    pub seconds: f64,
    /// Which `statewalk run` in the folder this is, from 1.
    pub part: u64,
    /// The time of day.
    pub time: u64,
    /// The runs of all parts.
    pub runs: u64,
    /// The edges reached. Like the states, they start again with each build of the target.
    pub edges: u64,
    /// The edges in the target.
    pub total_edges: u64,
    /// The conversations in `corpus/`.
    pub corpus: u64,
    /// As in [`Status`].
    pub state_values: u64,
    /// As in [`Status`].
    pub state_transitions: u64,
    /// As in [`Status`].
    pub state_sequences: u64,
    /// The findings other than hangs.
    pub crashes: u64,
    /// The findings that are hangs.
    pub hangs: u64,
    /// When the corpus last grew.
    pub last_entry: u64,
    /// When `crashes` last grew.
    pub last_crash: u64,
    /// When `hangs` last grew.
    pub last_hang: u64,
}

impl Sample {
    /// The runs a second between an earlier sample and this one.
    pub fn rate_since(&self, earlier: &Self) -> f64 {
        let seconds = self.seconds - earlier.seconds;
        if seconds > 0.0 { self.runs.saturating_sub(earlier.runs) as f64 / seconds } else { 0.0 }
    }
}

/// The writer of a folder's history and of AFL's statistics. Its owner must hold the folder open
/// as a [`crate::Campaign`], which keeps other writers out.
pub struct History {
    folder: PathBuf,
    program: String,
    /// What the file holds. There is always a first.
    samples: Vec<Sample>,
    /// The end of the parts before this one, less what the status has carried over from them.
    base: Sample,
    latest: Sample,
    /// Whether the file has been rewritten, and so ends in a whole line.
    appendable: bool,
    afl_due: f64,
}

impl History {
    /// Begins a new part, of a campaign that now has `status`. Nothing is written yet.
    pub fn open(folder: &Path, program: &str, status: &Status) -> Result<Self, Error> {
        let mut samples = Self::read(folder)?;
        let base = samples.last().copied().unwrap_or_default();
        let mut history = Self {
            folder: folder.into(),
            program: program.into(),
            samples: Vec::new(),
            base: Sample {
                seconds: (base.seconds - status.elapsed_seconds).max(0.0),
                runs: base.runs.saturating_sub(status.runs),
                ..base
            },
            latest: base,
            appendable: false,
            afl_due: 0.0,
        };
        // What the folder holds already is no news.
        let Sample { last_entry, last_crash, last_hang, seconds, .. } = base;
        history.latest =
            Sample { last_entry, last_crash, last_hang, seconds, ..history.sample(status) };
        if samples.is_empty() {
            samples.push(history.latest);
        }
        history.samples = samples;
        Ok(history)
    }

    /// The samples of the campaign in `folder`, which may be running, oldest first. A line that
    /// is torn or out of order is passed over.
    pub fn read(folder: &Path) -> Result<Vec<Sample>, Error> {
        let file = folder.join(HISTORY);
        let mut samples: Vec<Sample> = Vec::new();
        for line in stored::read_text(&file)?.unwrap_or_default().lines() {
            let sample =
                stored::unless_damaged(stored::parse::<Sample>(line.as_bytes(), &file).map(Some))?;
            let end = samples.last().map_or(0.0, |last| last.seconds);
            samples.extend(sample.filter(|sample| sample.seconds >= end));
        }
        Ok(samples)
    }

    /// The samples so far, the last of which is the latest status.
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().chain(Some(&self.latest).filter(|_| !self.is_saved()))
    }

    /// Takes note of `status`, and writes what is due. It is cheap when nothing is.
    pub fn record(&mut self, status: &Status) -> Result<(), Error> {
        self.advance(status, false)
    }

    /// Ends this part with `status`.
    pub fn finish(&mut self, status: &Status) -> Result<(), Error> {
        self.advance(status, true)
    }

    fn is_saved(&self) -> bool {
        self.samples.last() == Some(&self.latest)
    }

    fn advance(&mut self, status: &Status, is_last: bool) -> Result<(), Error> {
        self.latest = self.sample(status);
        let (now, saved) = (self.latest, self.samples.last().copied().unwrap_or_default());
        let found = (now.crashes, now.hangs) != (saved.crashes, saved.hangs);
        let period = SHORTEST_PERIOD.max(now.seconds * PERIOD_SHARE);
        if is_last || found || now.seconds - saved.seconds >= period {
            self.save()?;
        }
        if is_last || found || now.seconds >= self.afl_due {
            self.afl_due = now.seconds + AFL_PERIOD;
            let samples: Vec<_> = self.samples().copied().collect();
            for (name, text) in afl::files(&self.program, &samples, status) {
                self.replace(name, &text)?;
            }
        }
        Ok(())
    }

    fn sample(&self, status: &Status) -> Sample {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        let hangs = status.findings.iter().filter(|found| found.cause.kind == "hang").count();
        let (crashes, hangs) = ((status.findings.len() - hangs) as u64, hangs as u64);
        let (base, before) = (&self.base, &self.latest);
        let when = |grew: bool, last: u64| if grew { time } else { last };
        let seconds = ((base.seconds + status.elapsed_seconds) * 1000.0).round() / 1000.0;
        Sample {
            seconds: seconds.max(before.seconds),
            part: base.part.saturating_add(1),
            time,
            runs: base.runs.saturating_add(status.runs),
            edges: status.edges,
            total_edges: status.total_edges,
            corpus: status.corpus,
            state_values: status.state_values,
            state_transitions: status.state_transitions,
            state_sequences: status.state_sequences,
            crashes,
            hangs,
            last_entry: when(status.corpus > before.corpus, before.last_entry),
            last_crash: when(crashes > before.crashes, before.last_crash),
            last_hang: when(hangs > before.hangs, before.last_hang),
        }
    }

    fn save(&mut self) -> Result<(), Error> {
        self.samples.push(self.latest);
        if self.samples.len() >= MOST_SAMPLES {
            thin(&mut self.samples);
            self.appendable = false;
        }
        if !std::mem::replace(&mut self.appendable, true) {
            return self
                .replace(HISTORY, &self.samples.iter().map(stored::line).collect::<String>());
        }
        let file = self.folder.join(HISTORY);
        let opened = OpenOptions::new().append(true).create(true).open(&file);
        opened
            .and_then(|mut opened| opened.write_all(stored::line(&self.latest).as_bytes()))
            .map_err(Error::io("write", &file))
    }

    fn replace(&self, name: &str, text: &str) -> Result<(), Error> {
        stored::replace(&self.folder, &self.folder.join(name), text)
    }
}

/// Keeps the first sample, and the last in each of many equal stretches of time.
fn thin(samples: &mut Vec<Sample>) {
    let width = samples.last().map_or(0.0, |last| last.seconds) / (MOST_SAMPLES / 2) as f64;
    let stretch = |sample: &Sample| (sample.seconds / width) as u64;
    let stretches = samples[1..].chunk_by(|a, b| stretch(a) == stretch(b));
    *samples =
        samples.first().into_iter().chain(stretches.filter_map(<[_]>::last)).copied().collect();
}
