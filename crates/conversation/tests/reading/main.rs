//! Captures, raw sessions and typed text.

mod captures;
mod fuzzing;
mod harness;
mod splitting;
mod tunnels;

use proptest::test_runner::{Config, RngSeed};
use statewalk_conversation::{Conversation, ImportOptions, RawFiles, Report, import};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The conversations in `content`, and the notes or the error.
fn read(content: &[u8], choose: impl Fn(&mut ImportOptions)) -> (Vec<Conversation>, String) {
    let mut options = ImportOptions { raw: RawFiles::Cut, ..ImportOptions::default() };
    choose(&mut options);
    let (mut all, mut notes) = (Vec::new(), String::new());
    let result = import(content, "file", &options, &mut |report| match report {
        Report::Found(found) => all.push(found.conversation),
        Report::Note(note) => notes += &note,
        Report::Read(_) => {}
    });
    (all, result.err().unwrap_or(notes))
}
