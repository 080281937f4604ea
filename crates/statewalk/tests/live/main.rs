//! Live peers, clients as targets, stages, and the instructions that bypass the kernel.

#[path = "../support/mod.rs"]
mod support;

mod plaintext;

use std::fs;
use std::path::Path;
use std::process::Command;

use support::{Bench, Ended, puzzles};

const OVERFLOW: &str = "heap-buffer-overflow in obey";

/// `./server` is instrumented and `./plain` is not.
fn wrapped() -> Bench {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/wrapped.c");
    let bench = Bench::new();
    bench.compile(&source, "address", "-o server");
    bench.compile_plain(&source, "plain");
    bench
}

fn with_peer(bench: &Bench, arguments: &str, peer: &str, target: &str) -> Ended {
    let mut command = bench.command(arguments);
    command.args(["--peer", peer, "--"]).args(target.split(' ')).output().unwrap().into()
}

#[test]
fn the_peers_input_is_mutated_inside_the_cipher() {
    let bench = wrapped();
    bench.write("input", "HELLO\nagain\n");
    with_peer(&bench, "check --peer-input input", "./plain tunnel", "./server")
        .exits(0)
        .says("> input \"again\\n\"")
        .says("peer | heard fine")
        .omits("warning");
    let run = "run -o out --seed 1 --runs 20000 --stop-on-finding --peer-input input";
    with_peer(&bench, run, "./plain tunnel", "./server").exits(1).says(OVERFLOW);
    let folder = &bench.findings("out")[0].1;
    let read = |name| fs::read_to_string(bench.path(folder).join(name)).unwrap();
    assert!(read("edits").contains("input \"CRASH"), "{}", read("edits"));
    assert!(read("edits").len() < read("original-edits").len());
    assert!(!read("conversation").contains("input") && !read("conversation").contains("CRASH"));

    // The new build has another key stream, so only the edits still work.
    let source = include_str!("wrapped.c")
        .replace("getrandom(&key", "getrandom(line, 8, 0), getrandom(&key");
    bench.write("rebuilt.c", &source);
    bench.compile(&bench.path("rebuilt.c"), "address", "-o rebuilt");
    bench
        .statewalk(&format!("replay {folder} -- ./rebuilt"))
        .exits(1)
        .says("did not reproduce")
        .says("but with live flights it fails");
    bench.statewalk(&format!("replay {folder}/edits -- ./rebuilt")).exits(1).says(OVERFLOW);
    fs::remove_file(bench.path("plain")).unwrap();
    bench.statewalk(&format!("replay {folder}")).exits(1).says(OVERFLOW);
    bench.statewalk(&format!("replay {folder}/edits")).exits(2).says("cannot load the peer");
}

#[test]
fn a_finding_keeps_the_variables_that_only_its_literal_bytes_need() {
    let bench = wrapped();
    let nonce = "getrandom(&key, sizeof key, 0)";
    let salted = format!("{nonce}, key += !getenv(\"SALT\")");
    bench.write("salted.c", &include_str!("wrapped.c").replace(nonce, &salted));
    bench.compile(&bench.path("salted.c"), "address", "-o salted");
    bench.write("input", "CRASH\n");
    let mut run =
        bench.command("run -o out --seed 1 --runs 50 --stop-on-finding --peer-input input");
    run.args(["--peer", "./plain tunnel", "--", "./salted"]).env("SALT", "1");
    Ended::from(run.output().unwrap()).exits(1);
    let replay = format!("replay {}", bench.findings("out")[0].1);
    bench.statewalk(&replay).exits(1).says(OVERFLOW).omits("did not reproduce");
}

#[test]
fn a_patched_peer_hands_over_what_it_will_encrypt() {
    let bench = wrapped();
    with_peer(&bench, "check", "./plain hooked", "./server")
        .exits(0)
        .says("in the peer's buffer: \"HELLO you");
    let run = "run -o out --seed 1 --runs 20000 --stop-on-finding";
    with_peer(&bench, run, "./plain hooked", "./server").exits(1).says(OVERFLOW);
    bench.statewalk(&format!("replay {}", bench.findings("out")[0].1)).exits(1).says(OVERFLOW);
}

#[test]
fn a_client_is_fuzzed_against_a_live_server() {
    let bench = wrapped();
    with_peer(&bench, "check", "./plain", "./server fetch")
        .exits(0)
        .says("dialled tcp://127.0.0.1:7777");
    let run = "run -o out --seed 1 --runs 40000 --stop-on-finding";
    with_peer(&bench, run, "./plain", "./server fetch").exits(1).says(OVERFLOW);
    bench.statewalk(&format!("replay {}", bench.findings("out")[0].1)).exits(1).says(OVERFLOW);
}

#[test]
fn a_peer_that_crashes_is_no_finding_and_one_with_a_sanitizer_works() {
    let bench = wrapped();
    with_peer(&bench, "check", "./plain fragile", "./server").exits(0).says("to the target: close");
    with_peer(&bench, "check", "./server fragile", "./server")
        .exits(0)
        .says("to the target: close")
        .says("needs addresses that the target has too")
        .omits("unstable");
}

#[test]
fn flights_are_dropped_repeated_replaced_and_edited() {
    let bench = wrapped();
    let steps = "statewalk conversation 1\nforward\nforward repeat\nforward drop\nforward 0..1 \"\" 2..2 \"!\"\nforward \"x\"\n";
    bench.write("steps", steps);
    let shown = with_peer(&bench, "replay steps", "./plain once", "./server").exits(0).stdout;
    let flights: Vec<_> = shown
        .lines()
        .filter(|line| line.starts_with("  to ") || line.starts_with("  kept"))
        .collect();
    let sent = flights[1].strip_prefix("  to the target: ").unwrap();
    assert_eq!(flights[0], "  to the peer: 8 bytes");
    assert_eq!(flights[2], format!("  kept from the target: {sent}"));
    assert!(flights[3].starts_with("  to the peer: send") && flights[3].contains('!'), "{shown}");
    bench.statewalk("replay steps -- ./server").exits(2).says("add `--peer");
}

#[test]
fn a_peer_that_does_not_talk_is_explained() {
    let bench = wrapped();
    let check = |peer| with_peer(&bench, "check", peer, "./server").exits(2);
    check("./missing").says("cannot load the peer");
    check("true").says("the peer ended during start-up").says("listens on tcp://127.0.0.1:7777");
    check("./plain").says("the peer never dialled");
    check("./plain tunnel").says("--peer-input");
    check("./plain 'tunnel").says("a quote is not closed");
    check("./plain tunnel < input").says("no shell reads it");
    bench.write("other.c", &include_str!("wrapped.c").replace("htons(PORT)", "htons(7778)"));
    bench.compile_plain(&bench.path("other.c"), "other");
    check("./other once").says("the peer dialled tcp://127.0.0.1:7778").says("nobody is there");
}

#[test]
fn stages_are_counted_and_one_can_be_pinned() {
    let bench = Bench::new();
    bench.compile(&puzzles().join("flights.c"), "address", "-o server");
    let stages = |out: &str, options: &str| {
        bench.statewalk(&format!("run -o {out} --seed 1 --runs 12000 {options} -- ./server"));
        let status = bench.status(out);
        let numbers = |key| {
            status["stages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|stage| stage[key].as_u64().unwrap())
                .collect::<Vec<_>>()
        };
        // The one seed belongs to no stage.
        assert_eq!(numbers("runs").iter().sum::<u64>(), 11_999);
        assert_eq!(
            numbers("edges").iter().sum::<u64>(),
            status["edges"].as_u64().unwrap() - status["seed_edges"].as_u64().unwrap()
        );
        assert_eq!(
            numbers("findings").iter().sum::<u64>(),
            status["findings"].as_array().unwrap().len() as u64
        );
        numbers("stage")
    };
    assert_eq!(stages("all", ""), [1, 2, 3]);
    assert_eq!(stages("turns", "--schedule round-robin --progress reported"), [1, 2, 3]);
    assert_eq!(stages("second", "--stage 2"), [2]);
    bench.statewalk("status all").exits(0).says("first edges");
    bench
        .statewalk("run -o none --runs 100 --stage 4 -- ./server")
        .exits(2)
        .says("there is no stage 4");
}

#[test]
fn harnesses_also_run_by_themselves() {
    let bench = Bench::new();
    bench.compile_plain(&puzzles().join("flights.c"), "flights");
    assert!(Command::new(bench.path("flights")).status().unwrap().success());

    bench.compile(&puzzles().join("libfuzzer.c"), "address", "-fsanitize=fuzzer -o harness");
    let calls = ["OPEN", "DROP", "POKE"];
    calls.iter().for_each(|call| bench.write(call, call));
    let run = |calls: &[&str]| {
        Ended::from(
            Command::new(bench.path("harness"))
                .current_dir(bench.path(""))
                .args(calls)
                .output()
                .unwrap(),
        )
    };
    run(&calls[..2]).exits(0);
    run(&calls).exits(1).says("heap-use-after-free");
    run(&["missing"]).exits(2).says("missing: No such file");
}

#[test]
fn rdtsc_and_rdrand_repeat() {
    let bench = Bench::with_server(
        r#"#include <x86intrin.h>
        __attribute__((target("rdrnd,rdseed"))) static const char *handle(const char *message, size_t length) {
            static char reply[200];
            unsigned long long wide = 0, seed = 0, before = __rdtsc();
            unsigned narrow = 0, processor = 9;
            unsigned short brief = 0;
            int done = _rdrand64_step(&wide) + _rdrand32_step(&narrow) + _rdrand16_step(&brief) + _rdseed64_step(&seed);
            int rises = __rdtscp(&processor) > before;
            snprintf(reply, sizeof reply, "done %d %d %u %d: %llx %x %x %llx %llx", done, rises, processor,
                     wide != seed && wide >> 32 && narrow >> 16 && brief, wide, narrow, brief, seed, before);
            return message && length ? reply : "";
        }
        int main(void) { serve(handle); }"#,
    );
    let check = || {
        bench.statewalk("check -- ./server").exits(0).says("done 4 1 0 1: ").omits("warning").stdout
    };
    assert_eq!(check(), check());

    let bench = Bench::with_server(
        r#"__asm__(".text; bare: rdrand %rax; jnc bare; ret");
        static const char *handle(const char *message, size_t length) { return length ? message : ""; }
        int main(void) { serve(handle); }"#,
    );
    bench.statewalk("check -- ./server").exits(0).says("rdrand or rdseed in ");
}

#[test]
fn a_recording_replays_without_the_peer() {
    let bench = wrapped();
    bench.write("input", "HELLO\n");
    for name in ["seeds/recorded-1", "seeds/recorded-2"] {
        with_peer(&bench, "record -o seeds --peer-input input", "./plain tunnel", "./server")
            .exits(0)
            .says(name);
    }
    bench.write("input", "HELLO\nCRASH\n");
    with_peer(&bench, "record -o seeds --peer-input input", "./plain tunnel", "./server").exits(1);
    bench.statewalk("replay seeds/recorded-2 -- ./server").exits(0).says("> close");
    bench.statewalk("replay seeds/recorded-3 -- ./server").exits(1).says(OVERFLOW);
    bench.statewalk("record -o seeds -- ./server").exits(2).says("--peer");
}

#[test]
fn a_peer_may_start_a_sanitized_program_later() {
    let bench = wrapped();
    let shown =
        with_peer(&bench, "check", "sh -c './plain once; ./server once'", "./server").exits(0);
    let shown = shown
        .says("to the target: open 1")
        .says("to the target: send 1 ")
        .omits("no sanitizer is built in")
        .omits("unstable");
    shown.omits("unsupported");
}

#[test]
fn a_live_campaign_is_not_resumed_without_its_peer() {
    let bench = wrapped();
    with_peer(&bench, "run -o out --runs 50", "./plain once", "./server").exits(0);
    bench.statewalk("run -o out --runs 50 -- ./server").exits(2).says("add `--peer");
    bench.statewalk("replay out/corpus/000000").exits(0).says("to the peer");
}

#[test]
fn a_client_may_abort_when_refused_and_a_harness_may_deadlock() {
    let bench = Bench::new();
    bench.build_server(
        &include_str!("wrapped.c").replace("puts(\"nobody is there\");", "abort();"),
        "address",
    );
    bench.statewalk("check -- ./server once").exits(0).says("dialled tcp://127.0.0.1:7777");

    let source = r#"#include <pthread.h>
        #include <stdint.h>
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
            static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            return data && size && pthread_mutex_lock(&lock);
        }"#;
    bench.write("harness.c", source);
    bench.compile(&bench.path("harness.c"), "address", "-fsanitize=fuzzer -o harness");
    bench.write("steps", "statewalk conversation 1\nsend \"a\"\nsend \"b\"\n");
    bench.statewalk("replay steps -- ./harness").exits(1).says("hang in LLVMFuzzerTestOneInput");
}
