//! What a campaign looks like in a terminal or a log.

mod changes;
mod dashboard;
mod fleet;
mod lines;
mod notes;
mod plateau;
mod screen;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use statewalk_campaign::{History, RecordedTarget, Status};
use statewalk_engine::Update;
use statewalk_model::Target;
use statewalk_model::text::quoted;

use crate::output;
pub use changes::changes;
use dashboard::Dashboard;
pub use fleet::fleet;
pub use lines::summary;
use plateau::Plateau;
use screen::Screen;

/// The seconds between pictures on a terminal, and between status lines in a log.
const LIVE_PERIOD: f64 = 0.5;
const LOG_PERIOD: f64 = 10.0;
/// More than a dashboard has room for.
const MOST_NOTES: usize = 64;

/// The dashboard, or the status line.
pub struct View {
    screen: Screen,
    program: String,
    folder: PathBuf,
    /// Where the target's clock starts.
    clock: u64,
    /// The newest is first.
    notes: VecDeque<String>,
    /// The elapsed time and the runs at the last picture, for the current rate.
    last: (f64, u64),
    /// The edges, and the elapsed time when they last grew.
    last_edge: (u64, f64),
    plateau: Plateau,
    stopping: bool,
}

impl View {
    pub fn new(target: &Target, folder: &Path, is_varied: bool) -> Self {
        Self {
            screen: Screen::new(),
            program: RecordedTarget::new(target).program_name(),
            folder: folder.into(),
            clock: target.clock,
            notes: VecDeque::new(),
            last: (0.0, 0),
            last_edge: (0, 0.0),
            plateau: Plateau::new(target, folder, is_varied),
            stopping: false,
        }
    }

    pub fn show(&mut self, update: Update<'_>) {
        match update {
            Update::Started { socket, status, is_rebuilt } => {
                self.last = (status.earlier_seconds, status.earlier_runs);
                self.last_edge = (0, status.earlier_seconds);
                self.note(&notes::start(socket, status.seed, self.clock, &self.folder));
                if status.corpus > 0 {
                    self.note(&notes::earlier_corpus(status.corpus, is_rebuilt));
                }
            }
            Update::Tick(status, history) => self.draw(status, history),
            Update::Rechecked(cause, None) => self.note(&format!("found again: {cause}")),
            Update::Rechecked(cause, Some(recheck)) => self.note(&format!("{recheck}: {cause}")),
            Update::Failure { cause, saved, is_own } => {
                self.note(&format!("{}: {cause}", notes::failure_label(cause, saved, is_own)));
            }
            Update::Unconfirmed([]) => {}
            Update::Unconfirmed([first, more @ ..]) => {
                self.note(&notes::unconfirmed(first, more.len()))
            }
            Update::Demoted(demoted, kind) => self.note(&notes::demotion(demoted, kind)),
            Update::Fleet(event, status) => self.note(&notes::fleet(event, status)),
            Update::Note(text) => self.note(text),
            Update::Warning(text) => self.note(&format!("warning: {text}")),
            Update::Stopping => self.stopping = true,
            Update::Ended(status) => {
                self.clear();
                output::print(&summary(status, &self.folder));
            }
        }
    }

    fn draw(&mut self, status: &Status, history: &History) {
        self.screen.obey_signals();
        if status.edges > self.last_edge.0 {
            self.last_edge = (status.edges, status.elapsed_seconds);
        }
        let own_seconds = status.elapsed_seconds - status.earlier_seconds;
        if let Some(advice) = self.plateau.advice(status.edges, own_seconds) {
            self.note(&advice);
        }
        let seconds = status.elapsed_seconds - self.last.0;
        if seconds < LIVE_PERIOD {
            return;
        }
        let area = self.screen.area();
        if area.is_none() && seconds < LOG_PERIOD {
            return;
        }
        let rate = (status.runs.saturating_sub(self.last.1) as f64 / seconds) as u64;
        self.last = (status.elapsed_seconds, status.runs);
        match area {
            Some(area) if dashboard::fits(area) => {
                let dashboard = Dashboard {
                    program: &self.program,
                    folder: &quoted(&self.folder),
                    status,
                    history: &history.samples().copied().collect::<Vec<_>>(),
                    notes: self.notes.make_contiguous(),
                    rate,
                    edge_age: status.elapsed_seconds - self.last_edge.1,
                    stopping: self.stopping,
                };
                self.screen.show(dashboard.draw(area));
            }
            Some(_) => self.screen.show_line(&lines::status(status, rate)),
            None => {
                self.clear();
                output::note(&lines::status(status, rate));
            }
        }
    }

    /// Prints `text` where it outlasts the dashboard, and shows it there too.
    fn note(&mut self, text: &str) {
        self.clear();
        output::note(text);
        self.notes.push_front(text.into());
        self.notes.truncate(MOST_NOTES);
    }

    /// Makes way for other output.
    pub fn clear(&mut self) {
        self.screen.clear();
    }
}
