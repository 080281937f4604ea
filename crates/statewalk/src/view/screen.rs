//! The terminal behind standard error.
//!
//! The dashboard is on the alternate screen, so what was printed before it is there after it.
//! The terminal's modes are never changed, so Ctrl-C stays a signal.

use std::io::{self, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use rustix::termios::{tcgetpgrp, tcgetwinsize};
use signal_hook::consts::{SIGQUIT, SIGTSTP};

const ENTER: &str = "\x1b[?1049h\x1b[?25l";
const LEAVE: &str = "\x1b[0m\x1b[?25h\x1b[?1049l";
const ERASE: &str = "\x1b[2J";
const HOME: &str = "\x1b[H";
/// Only changes are sent, but every so many pictures all is, to cover what was typed over it.
const REPAINT_PERIOD: u32 = 8;
/// A larger terminal gets a dashboard of this size, which bounds the work.
const MOST_COLUMNS: u16 = 200;
const MOST_ROWS: u16 = 60;

/// Whether the alternate screen is up. The panic hook needs to know too.
static ENTERED: AtomicBool = AtomicBool::new(false);

fn send(text: &str) {
    let _ = stderr().write_all(text.as_bytes());
}

fn leave() {
    if ENTERED.swap(false, Ordering::Relaxed) {
        send(LEAVE);
    }
}

/// Dropping it leaves the terminal as it was found.
pub struct Screen {
    dumb: bool,
    /// The picture that is up, and how many were sent since it was last painted whole.
    shown: Option<(Buffer, u32)>,
    line_shown: bool,
    /// The signals of Ctrl-Z and Ctrl-\, which wait until the terminal has been given back.
    signals: Vec<(i32, Arc<AtomicBool>)>,
}

impl Screen {
    pub fn new() -> Self {
        let dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { dumb, shown: None, line_shown: false, signals: Vec::new() }
    }

    /// The room to draw in. There is none in a log, and none for a job in the background.
    pub fn area(&self) -> Option<Rect> {
        let size = tcgetwinsize(stderr()).ok().filter(|_| !self.dumb)?;
        let behind = tcgetpgrp(stderr()).is_ok_and(|group| group != rustix::process::getpgrp());
        (!behind)
            .then(|| Rect::new(0, 0, size.ws_col.min(MOST_COLUMNS), size.ws_row.min(MOST_ROWS)))
    }

    pub fn show(&mut self, picture: Buffer) {
        let mut bytes = Vec::new();
        if self.shown.is_none() {
            self.clear();
            self.guard();
            ENTERED.store(true, Ordering::Relaxed);
            bytes.extend(ENTER.bytes());
        }
        let usable = |(old, age): &(Buffer, u32)| old.area == picture.area && *age < REPAINT_PERIOD;
        let (old, age) = self.shown.take().filter(usable).unwrap_or_else(|| {
            bytes.extend(ERASE.bytes());
            (Buffer::empty(picture.area), 0)
        });
        let drawn: io::Result<()> =
            CrosstermBackend::new(&mut bytes).draw(old.diff(&picture).into_iter());
        // From there, a press of Enter does not scroll.
        bytes.extend(HOME.bytes());
        let _ = drawn.and_then(|()| stderr().write_all(&bytes));
        self.shown = Some((picture, age + 1));
    }

    /// Shows one line in place of the last.
    pub fn show_line(&mut self, line: &str) {
        self.shown = None;
        leave();
        // Wrapping is off while it is drawn, or a narrow terminal would scroll.
        send(&format!("\r\x1b[?7l{line}\x1b[K\x1b[?7h"));
        self.line_shown = true;
    }

    pub fn clear(&mut self) {
        self.shown = None;
        leave();
        if std::mem::take(&mut self.line_shown) {
            send("\r\x1b[K");
        }
    }

    /// Stops or ends the process if a key has asked for that.
    pub fn obey_signals(&mut self) {
        let raised = self.signals.iter().find(|(_, flag)| flag.swap(false, Ordering::Relaxed));
        if let Some(&(signal, _)) = raised {
            self.clear();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }

    fn guard(&mut self) {
        static GUARDED: Once = Once::new();
        GUARDED.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                leave();
                report(panic);
            }));
            for signal in [SIGTSTP, SIGQUIT] {
                let flag = Arc::new(AtomicBool::new(false));
                if signal_hook::flag::register(signal, Arc::clone(&flag)).is_ok() {
                    self.signals.push((signal, flag));
                }
            }
        });
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.clear();
    }
}
