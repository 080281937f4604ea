//! What the kernel needs or produces that no rewind takes back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use statewalk_machine::HostFile;
use statewalk_model::Endpoint;

use crate::fs::{HostFiles, Lookups};
use crate::net::StepTraffic;
use crate::shim::{Coverage, States};

/// Sanitizers are told to log to this path, to which they add a dot and the process id. What
/// they write there becomes [`Outside::report`], whatever the target did to its standard error.
pub const REPORT_PATH: &str = "/dev/statewalk-report";

/// The most that is kept of each stream between two clearings. The rest is dropped.
pub(crate) const STREAM_CAPACITY: usize = 4 << 20;

/// Each step keeps this many bytes of replies even when the run's buffer is full, so that a long
/// stream does not hide later replies.
const LEAST_KEPT_REPLY: usize = 4 << 10;

/// A transcript shows so many of the datagrams in a step that nobody got.
const MOST_UNHEARD: usize = 8;

/// The world outside the kernel value.
#[derive(Default)]
pub struct Outside {
    /// What the guest has sent to the fuzzer's connections.
    pub replies: Vec<u8>,
    /// Where in `replies` those of the current step begin.
    pub reply_start: usize,
    /// For each piece of `replies`: the serial number of its client, and where it ends.
    pub reply_ends: Vec<(u64, usize)>,
    /// The datagrams of the current step that nobody got, if `keep_output` is set.
    pub unheard: Vec<(Endpoint, Vec<u8>)>,
    /// The most progress that it has reported.
    pub progress: u64,
    /// What it has printed.
    pub output: Vec<u8>,
    /// Whether a transcript is wanted.
    pub keep_output: bool,
    /// What sanitizers have reported.
    pub report: Vec<u8>,
    /// The core files taken, if any are wanted.
    pub cores: Option<crate::Cores>,
    /// Who is told of the files that the target opens, if anybody is.
    pub file_watch: Option<crate::FileWatch>,
    /// The calls that a check has asked to be told of, if it has.
    pub journal: Option<crate::Journal>,
    /// What each system call fills the unused part of its caller's stack with, for a check. Once for
    /// each step is too little, as a sanitizer's `read` covers that part with a large frame.
    pub stack_fill: Option<u8>,
    /// The nanoseconds that each system call takes beyond the usual, for an experiment.
    pub call_delay: u64,
    /// How the target has left, or stopped listening, since this was last reset.
    pub departure: crate::Departure,
    pub(crate) allocators: crate::heap::Allocators,
    /// The calls, and variants of calls, that were asked for and are not emulated.
    pub unsupported: BTreeSet<String>,
    /// The call that was last made to fail, and its error.
    pub failed_call: Option<(&'static str, &'static str)>,
    /// The fuel burnt so far. Handlers add to it for work that grows with their arguments.
    pub fuel: u64,
    /// The bytes of writable memory asked for so far.
    pub reserved: u64,
    /// The same, with a huge block counted as what it costs.
    pub mapped: u64,
    /// The mappings of the process that was changed to, summed over all changes so far.
    pub switched: u64,
    /// How often the CPU timer has found a thread running with no trap in sight.
    pub ticks: u64,
    pub(crate) excuses: crate::ticks::Excuses,
    /// The edges taken.
    pub coverage: Coverage,
    /// The state variables, and their changes.
    pub states: States,
    /// What threads have done with the outside world since this was last reset.
    pub activity: crate::Activity,
    /// The system calls made so far.
    pub calls: u64,
    /// Whether the CPU timer has taken the processor from a thread.
    pub tainted: bool,
    /// What the fuzzer's clients have been sent in the current step.
    pub(crate) traffic: StepTraffic,
    /// The names that it has looked up in vain.
    pub(crate) lookups: Lookups,
    /// The host's files, each as it was when it was first looked at.
    pub(crate) host: HostFiles,
}

impl Outside {
    /// The programs and libraries that the target has opened in any run, as they were then.
    pub fn code_files(&self) -> impl Iterator<Item = &Rc<HostFile>> {
        self.host.code_files()
    }

    /// Where the program or library that was loaded from `path` can be read, even after a rebuild.
    pub fn lasting_path(&self, path: &Path) -> PathBuf {
        let loaded = self.code_files().find(|file| file.path() == path);
        loaded.map_or_else(|| path.into(), |file| file.lasting_path())
    }

    /// Ends a step: forgets whose the replies are, and those of them that are past their capacity.
    pub fn end_replies(&mut self) {
        let start = std::mem::take(&mut self.reply_start);
        self.replies.truncate(STREAM_CAPACITY.max(start + LEAST_KEPT_REPLY));
        self.traffic = StepTraffic::default();
        self.reply_ends.clear();
        self.unheard.clear();
        self.lookups.clear();
    }

    pub(crate) fn note_unheard(&mut self, to: Endpoint, bytes: &[u8]) {
        if self.keep_output && self.unheard.len() < MOST_UNHEARD {
            self.unheard.push((to, bytes.into()));
        }
    }

    /// Notes something that is not emulated, such as `ioctl(0x5401)`, to be named to the user.
    pub(crate) fn note_unsupported(&mut self, what: std::fmt::Arguments) {
        // Arguments can come from the input, so there may be no end of variants.
        if self.unsupported.len() < 64 {
            self.unsupported.insert(what.to_string());
        }
    }

    /// Charges for copying `bytes`, so that a flood of output runs out of fuel like any loop.
    pub(crate) fn charge_copy(&mut self, bytes: usize) {
        self.fuel += bytes as u64 / 32;
    }
}
