//! What a campaign looks like in a terminal or a log.

mod dashboard;
mod fleet;
mod lines;
mod screen;

use std::collections::VecDeque;
use std::path::Path;

use statewalk_campaign::{History, Status};

use crate::output::{self, quoted};
use dashboard::Dashboard;
pub use fleet::fleet;
pub use lines::summary;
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
    folder: String,
    /// The newest is first.
    notes: VecDeque<String>,
    /// The elapsed time and the runs at the last picture, for the current rate.
    last: (f64, u64),
    /// The edges, and the elapsed time when they last grew.
    last_edge: (u64, f64),
    stopping: bool,
}

impl View {
    pub fn new(program: String, folder: &Path, status: &Status) -> Self {
        Self {
            screen: Screen::new(),
            program,
            folder: quoted(folder),
            notes: VecDeque::new(),
            last: (status.elapsed_seconds, status.runs),
            last_edge: (0, status.elapsed_seconds),
            stopping: false,
        }
    }

    pub fn update(&mut self, status: &Status, history: &History) {
        self.screen.obey_signals();
        if status.edges > self.last_edge.0 {
            self.last_edge = (status.edges, status.elapsed_seconds);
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
                    folder: &self.folder,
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
    pub fn note(&mut self, text: &str) {
        self.clear();
        output::note(text);
        self.notes.push_front(text.into());
        self.notes.truncate(MOST_NOTES);
    }

    /// Says from now on that the campaign is about to end.
    pub fn announce_stop(&mut self) {
        self.stopping = true;
    }

    /// Makes way for other output.
    pub fn clear(&mut self) {
        self.screen.clear();
    }
}
