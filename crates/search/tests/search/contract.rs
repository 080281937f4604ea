//! What a caller can rely on, whatever the target.

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Comparison, Outcome};
use statewalk_search::{Config, Event, JobYield, Search, Technique};

use crate::mock::{CRASH, Guest, Memory, Mock, Server, campaign, conversation, seeded};

/// Has an edge for each kind of leading byte at each stage, and hangs up on some.
fn maze(guest: &mut Guest<'_>, message: &[u8]) {
    for &byte in message.iter().take(6) {
        guest.edge(1 + guest.memory.stage * 32 + u32::from(byte / 8));
    }
    if guest.strcmp(message.trim_ascii_end(), "NEXT") {
        guest.memory.stage = (guest.memory.stage + 1) % 4;
    }
    guest.memory.closed = guest.branch(message.starts_with(b"Q"));
}

fn conversations(search: &Search<Memory>) -> Vec<Conversation> {
    search.corpus().iter().map(|entry| entry.conversation.clone()).collect()
}

#[test]
fn the_same_seed_gives_the_same_corpus() {
    let corpus = |seed| conversations(&campaign(seeded(seed), vec![], maze, 10_000).0);
    assert_eq!(corpus(1), corpus(1));
    assert_ne!(corpus(1), corpus(2));
}

#[test]
fn each_call_plays_the_one_run_that_it_announced() {
    let seeds = vec![conversation(&["NEXT", "abc", "NEXT", "def"])];
    let (mut search, mut mock) = (Search::new(seeded(0), seeds, vec![]), Mock::new(maze));
    let (mut id, mut prefix, mut added, mut messages) = (0, Vec::new(), 0, 0);
    for run in 1..=10_000 {
        let mut announced = Vec::new();
        let event = search.step_with(&mut mock, |attempt| {
            if attempt.prefix_id != id {
                (id, prefix) = (attempt.prefix_id, attempt.prefix.to_vec());
            }
            announced = [&prefix, attempt.steps].concat();
        });
        messages += mock.last.messages;
        assert_eq!((mock.runs, &mock.played), (run, &announced));
        if let Some(event) = event {
            assert_eq!(event, Event::Added { index: added });
            added += 1;
        }
    }
    let stats = search.stats();
    assert_eq!((stats.runs, stats.messages, stats.corpus), (10_000, messages, added));
    assert!(stats.seed_edges > 0 && stats.edges > 4 * stats.seed_edges, "{stats:?}");
}

#[test]
fn the_corpus_replays_to_its_edges_and_skips_no_step() {
    let seeds = vec![conversation(&["NEXT", "QUIT", "unheard"])];
    let (search, mock) = campaign(seeded(0), seeds, maze, 20_000);
    assert_eq!(search.corpus()[0].conversation, conversation(&["NEXT", "QUIT"]));
    let mut edges = std::collections::BTreeSet::new();
    for entry in search.corpus() {
        let run = mock.replay(&entry.conversation.steps);
        assert!(entry.mutated_at < run.steps.len() && run.steps.iter().all(|step| !step.skipped));
        edges.extend(run.hits.iter().map(|hit| hit.edge));
    }
    assert_eq!(edges.len(), search.stats().edges);
}

#[test]
fn tainted_runs_are_never_kept() {
    let server: Server = |guest, message| {
        maze(guest, message);
        guest.run.tainted |= message.len() % 2 == 1;
    };
    let (search, mock) = campaign(seeded(0), vec![conversation(&["odd"])], server, 10_000);
    assert!(search.corpus().len() > 20);
    assert!(search.corpus().iter().all(|entry| !mock.replay(&entry.conversation.steps).tainted));
}

#[test]
fn a_new_entry_is_trimmed_and_gets_its_tail() {
    let server: Server = |guest, message| {
        guest.compare(Comparison::MEMORY, &message[..message.len().min(4)], b"OPEN");
    };
    let found = |without: &[Technique]| {
        let config = Config { without: without.iter().copied().collect(), ..Config::default() };
        let seeds = vec![conversation(&[&"shut".repeat(64), &"tail".repeat(99)])];
        let steps = conversations(&campaign(config, seeds, server, 200).0).remove(1).steps;
        assert_eq!(steps[1], Step::send("tail".repeat(99)));
        steps[0].message().map_or(0, <[u8]>::len)
    };
    assert!(found(&[]) <= 12);
    assert_eq!(found(&[Technique::Trimming]), 256);
}

#[test]
fn a_shallow_hang_gets_a_bounded_share() {
    let server: Server = |guest, message| {
        maze(guest, message);
        if guest.branch(message.contains(&0xff)) {
            guest.hang();
        }
    };
    let (search, mock) = campaign(seeded(0), vec![], server, 100_000);
    let stats = search.stats();
    assert!(stats.failed > 0 && mock.failed_cost < stats.cost * 3 / 10, "{stats:?}");
    assert!(stats.edges > 120, "{stats:?}");
}

#[test]
fn a_known_crash_is_seldom_reported() {
    let server: Server = |guest, message| {
        let hit = guest.strcmp(message.trim_ascii_end(), "BOOM") || message.len() == 3;
        guest.crash_if(hit);
    };
    let (mut search, mut mock) = (Search::new(seeded(0), vec![], vec![]), Mock::new(server));
    let mut reported = 0;
    for _ in 0..50_000 {
        if let Some(Event::Failed { .. }) = search.step(&mut mock) {
            reported += 1;
            search.mark_known();
        }
    }
    let failed = search.stats().failed;
    assert!(reported >= 2 && reported <= 2 + failed / 64, "{reported} of {failed}");
}

#[test]
fn a_failing_seed_is_reported_and_its_start_is_kept() {
    let server: Server = |guest, message| guest.crash_if(message == b"bad");
    let seeds = vec![conversation(&["good", "bad", "late"])];
    let (mut search, mut mock) = (Search::new(seeded(0), seeds, vec![]), Mock::new(server));
    let failed = Event::Failed { conversation: conversation(&["good", "bad"]), failure: CRASH };
    assert_eq!(search.step(&mut mock), Some(failed));
    assert_eq!(search.step(&mut mock), Some(Event::Added { index: 0 }));
    assert_eq!(conversations(&search), [conversation(&["good"])]);
}

#[test]
fn a_later_seed_is_kept_only_for_something_new() {
    let server: Server = |guest, message| _ = guest.branch(message == b"unguessable");
    let (mut search, mut mock) = campaign(seeded(0), vec![], server, 100);
    search.add_seed(conversation(&["ordinary"]));
    search.add_seed(conversation(&["unguessable"]));
    (0..2_000).for_each(|_| _ = search.step(&mut mock));
    assert_eq!(conversations(&search)[1..], [conversation(&["unguessable"])]);
}

#[test]
fn a_target_that_always_ends_is_still_searched() {
    let servers: [Server; 3] = [
        |guest, _| guest.crash_if(true),
        |guest, _| guest.hang(),
        |guest, _| guest.run.outcome = Outcome::Exited(0),
    ];
    for server in servers {
        let seeds = vec![Conversation::default(), conversation(&[""])];
        assert_eq!(campaign(seeded(0), seeds, server, 5_000).1.runs, 5_000);
    }
}

#[test]
fn any_comparison_log_is_survived() {
    let server: Server = |guest, message| {
        maze(guest, message);
        for (at, &byte) in message.iter().enumerate().take(8) {
            let size = |shift: u8| [0, 1, 2, 3, 4, 8, 9, 40][usize::from(byte >> shift & 7)];
            let seen = &message[at..message.len().min(at + size(0))];
            let wanted = [[0x80, 0xff, 0x7f, 0][at % 4]; 40];
            guest.compare(u16::from(byte) % 6, seen, &wanted[..size(at as u8 % 2)]);
        }
    };
    assert_eq!(campaign(seeded(0), vec![], server, 100_000).1.runs, 100_000);
}

#[test]
fn techniques_are_named() {
    for &technique in Technique::ALL {
        assert_eq!(technique.to_string().parse(), Ok(technique));
    }
    assert_eq!(
        "magic".parse::<Technique>().unwrap_err().to_string(),
        "\"magic\" is no technique; choose among comparisons, dictionary, messages, trimming, \
         states, state-entries, state-energy, key-bytes, state-cover, state-trials, \
         stages, fields, checksums, words, \
         references, transplants, clients, disconnects, segments, waits, stalls, thread-orders, \
         failing-calls, mutator-yield, snapshots, rewinding, probes, sweeps, fills, reordering, \
         random-mutants, sockets, backends, sources, files, signals, plaintext, repetition, \
         encodings, approaches, boundaries"
    );
}

#[test]
fn any_technique_can_be_left_out() {
    let server: Server = |guest, message| _ = guest.strcmp(message, "word");
    for &technique in Technique::ALL {
        let config = Config { without: [technique].into(), ..Config::default() };
        let (search, mock) = campaign(config, vec![conversation(&["a", "word"])], server, 20_000);
        assert_eq!((search.stats().edges, mock.runs), (3, 20_000), "{technique}");
    }
}

#[test]
fn each_job_has_an_account_and_a_switch() {
    let play = |without: &[Technique]| {
        let config = Config { without: without.iter().copied().collect(), ..seeded(0) };
        campaign(config, vec![conversation(&["\x01\x02abc", "NEXT"])], maze, 20_000).0
    };
    let search = play(&[]);
    let (jobs, stats) = (search.jobs(), search.stats());
    let edges: u64 = jobs.iter().map(|job| job.edges).sum();
    assert_eq!(edges as usize, stats.edges - stats.seed_edges);
    let runs: u64 = jobs.iter().map(|job| job.runs).sum();
    assert_eq!(runs, search.stages().map(|stage| stage.runs).sum::<u64>());
    for name in ["probes", "sweeps", "random-mutants", "trimming"] {
        let runs = |jobs: &[JobYield]| jobs.iter().find(|job| job.name == name).unwrap().runs;
        assert!(runs(&jobs) > 0, "{name}");
        assert_eq!(runs(&play(&[name.parse().unwrap()]).jobs()), 0, "{name}");
    }
}

#[test]
fn a_fixed_start_is_in_every_run_once() {
    let fixed = conversation(&["NEXT", "login"]).steps;
    for seeds in [vec![], vec![conversation(&["NEXT", "login", "abc"]), conversation(&["def"])]] {
        let mut search = Search::new(seeded(0), seeds, vec![]).with_fixed_start(fixed.clone());
        let mut mock = Mock::new(maze);
        for _ in 0..10_000 {
            search.step(&mut mock);
            assert!(mock.played.starts_with(&fixed), "{:?}", mock.played);
        }
        assert_ne!(search.corpus()[1].conversation.steps[2], fixed[0]);
        assert!(search.stats().edges > 4 * search.stats().seed_edges);
    }
}

#[test]
fn a_full_search_keeps_only_new_edges() {
    let mut mock = Mock::new(maze);
    let mut search = Search::new(seeded(1), vec![], vec![]).with_memory(20_000);
    let mut room = None;
    for _ in 0..20_000 {
        search.step(&mut mock);
        room = room.or(search.is_full().then(|| search.corpus().len()));
    }
    let later = &search.corpus()[room.unwrap()..];
    // A discovery may be kept once more, with its connection alone.
    let discoveries = later.iter().filter(|entry| entry.is_discovery).count();
    assert!(discoveries > 0 && later.len() <= 2 * discoveries, "{discoveries} of {}", later.len());
    assert!(search.corpus().len() * 2 < campaign(seeded(1), vec![], maze, 20_000).0.corpus().len());
}

#[test]
fn a_step_with_no_bytes_does_not_hold_the_search() {
    for bare in ["wait 1s", "close", "shutdown"] {
        let seed = format!("statewalk conversation 2\nsend \"a\"\nsend \"b\"\n{bare}");
        let seeds = vec![Conversation::parse(seed.as_bytes()).unwrap()];
        let (search, _) = campaign(seeded(0), seeds, |_, _| {}, 100_000);
        let first = search.stages().next().unwrap();
        assert!(first.runs > 20_000, "{bare}: {} runs", first.runs);
    }
}

#[test]
fn a_derived_conversation_goes_on_from_an_entry_that_begins_alike() {
    let seeds = vec![conversation(&["NEXT", "NEXT", "abc"])];
    let (mut search, mut mock) = (Search::new(seeded(0), seeds, vec![]), Mock::new(maze));
    search.step(&mut mock);
    let derived = conversation(&["NEXT", "NEXT", "\x01", "NEXT"]);
    search.add_find(derived.steps.clone());
    assert_eq!(search.step(&mut mock), Some(Event::Added { index: 1 }));
    assert_eq!((&search.corpus()[1].conversation, mock.last.messages), (&derived, 2));
}
