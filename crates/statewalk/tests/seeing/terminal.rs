//! The dashboard, in a terminal that tmux plays.

use crate::support::{Bench, eventually};
use crate::{notes, tool};

/// A tmux server of its own, with a shell in it.
struct Terminal(Bench);

impl Terminal {
    fn new() -> Self {
        let terminal = Self(notes());
        terminal.tmux("-u -f /dev/null new-session -d -x 100 -y 30 sh -i");
        terminal
    }

    fn tmux(&self, arguments: &str) -> String {
        let words: Vec<_> = ["-S", "socket"].into_iter().chain(arguments.split(' ')).collect();
        tool(&self.0, "tmux", &words).exits(0).stdout
    }

    fn enter(&self, line: &str) {
        let line =
            line.replace("STATEWALK", &shlex::try_quote(env!("CARGO_BIN_EXE_statewalk")).unwrap());
        tool(&self.0, "tmux", &["-S", "socket", "send-keys", &line, "Enter"]).exits(0);
    }

    /// Waits for all of `texts`, on the dashboard or else on the restored terminal.
    #[track_caller]
    fn shows(&self, dashboard: bool, texts: &[&str]) -> String {
        let (modes, from) = if dashboard { ("10", "0") } else { ("01", "-") };
        eventually(&format!("{texts:?}"), || {
            let both = format!(
                "display -p #{{alternate_on}}#{{cursor_flag}} ; capture-pane -p -J -S {from}"
            );
            let screen = self.tmux(&both);
            (screen.starts_with(modes) && texts.iter().all(|text| screen.contains(text)))
                .then_some(screen)
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        tool(&self.0, "tmux", &["-S", "socket", "kill-server"]);
    }
}

#[test]
fn the_dashboard_follows_the_terminal_and_gives_it_back() {
    let terminal = Terminal::new();
    terminal.enter("STATEWALK run -i bug --seed 1 -- ./server");
    terminal.shows(true, &["runs a second", "Edges over", "heap-use-after-free"]);
    terminal.tmux("resize-window -x 72 -y 14");
    eventually("no charts", || {
        (!terminal.shows(true, &["Ctrl-C stops"]).contains("Edges over")).then_some(())
    });
    terminal.tmux("resize-window -x 50 -y 10");
    terminal.shows(false, &[" runs  "]);
    terminal.tmux("resize-window -x 100 -y 30");
    terminal.shows(true, &["Edges over"]);

    terminal.tmux("send-keys C-z");
    terminal.shows(false, &["Stopped"]);
    terminal.enter("fg");
    terminal.shows(true, &["Edges over"]);
    terminal.tmux("send-keys C-c");
    let left = terminal.shows(false, &["with --seed 1", "finding: heap-use", "statewalk replay"]);
    assert!(!left.contains('╭'), "{left}");
}

#[test]
fn an_error_is_left_to_be_read() {
    let terminal = Terminal::new();
    terminal.enter("STATEWALK run -o out --seed 1 -- ./server");
    terminal.shows(true, &["runs a second"]);
    let child = |parent: String| tool(&terminal.0, "pgrep", &["-P", parent.trim()]).exits(0).stdout;
    let worker = child(child(terminal.tmux("display -p #{pane_pid}")));
    // The notes of findings may push these words off the dashboard before they are drawn.
    eventually("the worker's words", || {
        std::fs::write(format!("/proc/{}/fd/2", worker.trim()), "last words\n").unwrap();
        terminal.tmux("capture-pane -p").contains("• last words").then_some(())
    });
    std::fs::rename(terminal.0.path("out"), terminal.0.path("gone")).unwrap();
    terminal.shows(false, &["last words", "error: cannot "]);
}

#[test]
fn a_dumb_terminal_gets_no_escapes() {
    let terminal = Terminal::new();
    terminal.tmux("pipe-pane cat>bytes");
    terminal.enter("TERM=dumb STATEWALK run -o out -- ./server");
    // That is first written some pictures into a campaign.
    eventually("a status", || terminal.0.path("out/status.json").exists().then_some(()));
    terminal.tmux("send-keys C-c");
    let bytes = eventually("the summary", || {
        std::fs::read_to_string(terminal.0.path("bytes"))
            .ok()
            .filter(|all| all.contains("peak memory"))
    });
    assert!(!bytes.contains('\x1b'), "{bytes:?}");
}
