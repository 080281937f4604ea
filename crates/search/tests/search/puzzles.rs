//! Planted bugs, each found from no seed at all unless it says otherwise.

use statewalk_model::{Comparison, Failure};
use statewalk_search::{Config, Search, Technique};

use crate::mock::{CRASH, Guest, Server, campaign, conversation, first_failure, seeded};

fn solve(server: Server, runs: u64, failure: Failure) {
    for seed in 0..5 {
        let search = Search::new(seeded(seed), Vec::new(), Vec::new());
        assert_eq!(first_failure(search, server, runs), Some(failure), "seed {seed}");
    }
}

fn split(line: &[u8]) -> (&[u8], &[u8]) {
    let space = line.iter().position(|&byte| byte == b' ').unwrap_or(line.len());
    (&line[..space], line[space..].trim_ascii_start())
}

fn magic_numbers(guest: &mut Guest<'_>, message: &[u8]) {
    let &[a, b, c, d, e, f, g, h, ..] = message else { return };
    let hit = guest.is(u32::from_be_bytes([a, b, c, d]), 0xdead_beef)
        && guest.is(u16::from_le_bytes([e, f]).into(), 0x7a31)
        && guest.is(i16::from_be_bytes([g, h]) as u32, -12345i32 as u32);
    guest.crash_if(hit);
}

#[test]
fn integers_of_either_order_width_and_sign() {
    solve(magic_numbers, 10_000, CRASH);
}

#[test]
fn magic_numbers_need_comparisons() {
    let config = Config { without: [Technique::Comparisons].into(), ..Config::default() };
    assert_eq!(first_failure(Search::new(config, vec![], vec![]), magic_numbers, 10_000), None);
}

#[test]
fn keywords_in_order_with_folded_case_and_a_decimal_argument() {
    let server: Server = |guest, message| {
        let Some(line) = guest.line(message) else { return };
        let (verb, argument) = split(&line);
        let (verb, stage) = (verb.to_ascii_uppercase(), guest.memory.stage);
        if guest.strcmp(&verb, "AUTHENTICATE") && guest.strcmp(argument, "open-sesame") {
            guest.memory.stage = 1;
        } else if guest.strcmp(&verb, "GO") && guest.is(stage, 1) {
            guest.memory.stage = 2;
        } else if guest.strcmp(&verb, "SIZE") && guest.is(stage, 2) {
            let size = str::from_utf8(argument).ok().and_then(|text| text.parse().ok());
            let hit = guest.branch(size.is_some()) && guest.is(size.unwrap_or(0), 7_654_321);
            guest.crash_if(hit);
        }
    };
    solve(server, 60_000, CRASH);
}

#[test]
fn a_value_that_is_stored_and_compared_a_step_later() {
    let server: Server = |guest, message| {
        let stored = guest.memory.stage;
        if let [b'=', a, b, c, d, ..] = *message {
            guest.memory.stage = u32::from_le_bytes([a, b, c, d]);
        } else if guest.strcmp(message, "check") && guest.is(stored & 0xff, 0x5a) {
            let hit = guest.is(stored, 0x1234_565a);
            guest.crash_if(hit);
        }
    };
    let seeds = vec![conversation(&["=abcd", "check"])];
    assert_eq!(first_failure(Search::new(seeded(0), seeds, vec![]), server, 400_000), Some(CRASH));
}

#[test]
fn a_keyword_behind_a_length_byte() {
    let server: Server = |guest, message| {
        let [kind, length, body @ ..] = message else { return };
        let hit = guest.branch(usize::from(*length) == body.len())
            && guest.is((*kind).into(), 0x42)
            && guest.strcmp(body, "a rather long password");
        guest.crash_if(hit);
    };
    solve(server, 10_000, CRASH);
}

#[test]
fn memcmp_past_the_end_of_the_message() {
    let server: Server = |guest, message| {
        let mut buffer = message.to_vec();
        buffer.resize(100, 0);
        let hit = guest.compare(Comparison::MEMORY, &buffer[..28], b"the first twenty-eight bytes")
            && guest.compare(Comparison::MEMORY, b"and twenty more, too", &buffer[28..48]);
        guest.crash_if(hit);
    };
    solve(server, 10_000, CRASH);
}

#[test]
fn a_keyword_checked_bytewise_in_a_loop() {
    let server: Server = |guest, message| {
        let keyword = b"\x89LoNg-MaGiC\xf0\x9f";
        let byte = |at: usize| message.get(at).copied().unwrap_or(0).into();
        let hit = keyword.iter().enumerate().all(|(at, &wanted)| guest.is(byte(at), wanted.into()));
        guest.crash_if(hit);
    };
    solve(server, 60_000, CRASH);
}

#[test]
fn an_overflow_with_no_coverage_on_the_way() {
    let server: Server = |guest, message| {
        let Some(line) = guest.line(message) else { return };
        let (verb, argument) = split(&line);
        let hit = guest.strcmp(verb, "NAME") && argument.len() > 512;
        guest.crash_if(hit);
    };
    solve(server, 60_000, CRASH);
}

#[test]
fn a_hang() {
    let server: Server = |guest, message| {
        if guest.strcmp(message.trim_ascii_end(), "SPIN") {
            guest.hang();
        }
    };
    solve(server, 2_000, Failure::Hang);
}

#[test]
fn a_token_that_only_the_dictionary_has() {
    let server: Server = |guest, message| guest.crash_if(message.starts_with(b"XYZZY-42"));
    let search = |without: &[Technique]| {
        let config = Config { without: without.iter().copied().collect(), ..Config::default() };
        Search::new(config, Vec::new(), vec![b"XYZZY-42".to_vec()])
    };
    assert_eq!(first_failure(search(&[]), server, 2_000), Some(CRASH));
    assert_eq!(first_failure(search(&[Technique::Dictionary]), server, 2_000), None);
}

#[test]
fn the_messages_of_a_raw_session_in_another_order() {
    let server: Server = |guest, message| {
        let mut line = guest.line(message);
        while let Some(text) = line {
            if guest.branch(text == b"allocate") {
                guest.memory.stage = 1;
            } else if guest.branch(text == b"release" && guest.memory.stage == 1) {
                guest.memory.stage = 2;
            } else if guest.branch(text == b"employ") {
                guest.crash_if(guest.memory.stage == 2);
            }
            line = guest.line(b"");
        }
    };
    let seeds = vec![conversation(&["allocate\r\nemploy\r\nrelease\r\n"])];
    assert_eq!(first_failure(Search::new(seeded(0), seeds, vec![]), server, 10_000), Some(CRASH));
}

/// Thousands of orders of threads each have an edge of their own, and the goal is a thousand of
/// them. A target that has one thread at its snapshots seldom gets another order at first.
#[test]
fn a_rare_mutation_that_pays_gets_the_time() {
    let server: Server = |guest, _| {
        if let Some(order) = guest.memory.order {
            guest.edge(1 + order % 4096);
        }
    };
    let edges = |without: &[Technique], runs| {
        // Trimming each of those entries would take most of the runs.
        let without = without.iter().copied().chain([Technique::Trimming]).collect();
        let config = Config { without, ..seeded(1) };
        campaign(config, vec![conversation(&["knock"])], server, runs).0.stats().edges
    };
    let (with, without) = (edges(&[], 60_000), edges(&[Technique::MutatorYield], 600_000));
    assert!(with >= 1000 && without < 1000, "{with} and {without}");
}
