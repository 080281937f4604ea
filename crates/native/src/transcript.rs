//! What was said in a play, by both sides, and what the target printed.

use statewalk_conversation::Heard;
use statewalk_model::text::{escape, grouped, printable};
use statewalk_runner::Round;

use crate::Signs;

/// The most of one move's reply and of its output that is shown.
const SHOWN_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Transcript {
    lines: Vec<String>,
    /// What has come since the last line.
    reply: Vec<u8>,
    output: Vec<u8>,
    heard: Heard,
    signs: Signs,
    /// While a `repeat` is played: the index of its step, and where the lines of its first round end.
    repeat: Option<(usize, Option<usize>)>,
}

impl Transcript {
    pub fn say(&mut self, line: String) {
        self.write_down();
        self.lines.push(line);
    }

    /// What follows is `round` of a `repeat`, or is none. Only its first and last round are kept.
    pub fn begin_round(&mut self, round: Option<&Round>) {
        self.write_down();
        let Some(round) = round else {
            let ended = self.repeat.take();
            return self.lines.extend(ended.map(|_| "  after the last round:".into()));
        };
        match &mut self.repeat {
            Some((step, end)) if *step == round.step => {
                self.lines.truncate(*end.get_or_insert(self.lines.len()));
            }
            other => *other = Some((round.step, None)),
        }
        self.lines.push(format!("  round {}:", grouped(round.number.into())));
    }

    pub fn add_reply(&mut self, bytes: &[u8]) {
        keep(&mut self.reply, bytes);
    }

    pub fn add_output(&mut self, bytes: &[u8]) {
        keep(&mut self.output, bytes);
        let all = &mut self.signs.output;
        all.extend(bytes);
        all.drain(..all.len().saturating_sub(SHOWN_BYTES));
    }

    /// All replies so far, for references to them.
    pub fn heard(&mut self) -> &mut Heard {
        self.write_down();
        &mut self.heard
    }

    pub fn finish(mut self) -> (Vec<String>, Signs) {
        self.write_down();
        (self.lines, self.signs)
    }

    fn write_down(&mut self) {
        let output = printable(&std::mem::take(&mut self.output));
        self.lines.extend(output.lines().map(|line| format!("| {line}")));
        if !self.reply.is_empty() {
            self.heard.hear(&self.reply);
            self.lines.push(format!("< \"{}\"", escape(&self.reply)));
            self.signs.last_reply = std::mem::take(&mut self.reply);
        }
    }
}

fn keep(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend(bytes.iter().take(SHOWN_BYTES - kept.len()));
}
