//! Times the whole loop on one message, to compare it with a bare loop of running and rewinding.
//!
//!     cargo run --release --example overhead -- RUNS HEX[,HEX...] SERVER ARGUMENTS...
//!
//! The search mutates, and takes all feedback, as ever. But whatever it drafts, the server gets the
//! last message with one to four random bytes changed, from a snapshot after the others.

use std::error::Error;
use std::time::Instant;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Effort, Run, RunOptions, Target};
use statewalk_runner::{Runner, Snapshot};
use statewalk_search::{Config, Player, Search, Technique};

struct OneMessage {
    runner: Runner,
    from: Snapshot,
    message: Vec<u8>,
    runs: u64,
}

impl Player for OneMessage {
    type Snapshot = ();

    fn snapshot(&mut self, _: &[Step]) -> Option<()> {
        Some(())
    }

    fn run(&mut self, (): &(), _: &[Step], options: RunOptions) -> &Run {
        let (mut bytes, mut random) = (self.message.clone(), self.runs);
        for _ in 0..=self.runs % 4 {
            random = (random ^ random >> 29).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            bytes[(random >> 32) as usize % self.message.len()] = (random >> 24) as u8;
        }
        self.runs += 1;
        // The bare loop cuts no run short.
        self.runner.run(&self.from, &[send(bytes)], RunOptions { effort: Effort::Full, ..options })
    }
}

fn send(bytes: Vec<u8>) -> Step {
    Step::Send { connection: 0, bytes }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len().max(1)).step_by(2).map(byte).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [runs, messages, command @ ..] = &arguments[..] else {
        return Err("give RUNS HEX[,HEX...] SERVER ARGUMENTS...".into());
    };
    let runs: u32 = runs.parse()?;
    let messages: Option<Vec<_>> = messages.split(',').map(from_hex).collect();
    let mut messages = messages.ok_or("write each message as pairs of hexadecimal digits")?;
    let message = messages.pop().unwrap_or_default();

    let mut runner = Runner::start(&Target::new(command.iter().map(Into::into).collect())?)?;
    let earlier: Vec<_> = messages.into_iter().map(send).collect();
    let from = runner.snapshot(&earlier).ok_or("the server ended before the last message")?;
    let config = Config { without: [Technique::Messages].into(), ..Config::default() };
    let seed = Conversation { steps: vec![send(message.clone())] };
    let mut search = Search::new(config, vec![seed], Vec::new());
    let mut player = OneMessage { runner, from, message, runs: 0 };

    let start = Instant::now();
    for _ in 0..runs {
        search.step(&mut player);
    }
    println!("{:.0} runs/s", f64::from(runs) / start.elapsed().as_secs_f64());
    Ok(())
}
