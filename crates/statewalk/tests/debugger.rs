//! `replay --core` and `replay --gdb`, with the real gdb.

mod support;

use std::fs::{self, File};
use std::process::Command;

use support::{Bench, Ended};

/// Its lines are numbered from 2.
const SERVER: &str = r#"#include <pthread.h>
#include <sys/wait.h>
int messages; __thread int own = 5; char *note; volatile int spins = 1;
PLANTED static void *idle(void *unused) {
    for (own = 6;;) pause();
    return unused;
}
PLANTED static void fail(const char *message) {
    if (starts_with(message, "HEAP")) OVERFLOW_THE_HEAP();
    if (starts_with(message, "NULL")) *(volatile int *)8 = 1;
    if (starts_with(message, "ABORT")) abort();
    if (starts_with(message, "SPIN")) while (spins != 7) continue;
}
PLANTED static const char *handle(const char *message, size_t length) {
    messages += 40 + (length > 0);
    note = strdup("on the heap");
    if (message[0] == '+' && fork() != 0) return wait(NULL), "done\n";
    if (message[0] == '+') messages = 99, message++;
    fail(message);
    return "ok\n";
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    usleep(1000);
    serve(handle);
}
"#;

fn bench(sanitizer: &str) -> Bench {
    let bench = Bench::new();
    bench.build_server(SERVER, sanitizer);
    bench
}

/// What gdb makes of the core that `message` leaves.
fn inspect(bench: &Bench, message: &str) -> Ended {
    bench.write("input", message);
    bench.statewalk("replay input --hang-budget 100000 --core core -- ./server").exits(1);
    assert!(fs::metadata(bench.path("core")).unwrap().len() < 32 << 20);
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "server", "core"]).current_dir(bench.path(""));
    for command in ["thread apply all bt", "p messages", "p note", "p own", "info shared"] {
        gdb.args(["-ex", command]);
    }
    Ended::from(gdb.output().expect("gdb is missing: run scripts/setup tests")).exits(0)
}

#[track_caller]
fn has_frame(gdb: &Ended, function: &str, line: u32) {
    let is_it = |row: &str| {
        row.contains(&format!(" {function} (")) && row.ends_with(&format!("server.c:{line}"))
    };
    // A long frame goes on in an indented line.
    assert!(
        gdb.stdout.replace("\n    ", " ").lines().any(is_it),
        "no {function} at {line} in:\n{}",
        gdb.stdout
    );
}

#[test]
fn every_kind_of_failure_shows_with_all_threads() {
    for (sanitizer, failures) in [
        ("address", &[("HEAP", 10), ("NULL", 11)][..]),
        ("none", &[("NULL", 11), ("ABORT", 12), ("SPIN", 13)]),
    ] {
        let bench = bench(sanitizer);
        for &(message, line) in failures {
            let gdb = inspect(&bench, message);
            has_frame(&gdb, "fail", line);
            has_frame(&gdb, "handle", 20);
            has_frame(&gdb, "idle", 6);
            let gdb = gdb.says("$1 = 41").says("\"on the heap\"").says("$3 = 5").says("libc.so.6");
            if message == "NULL" {
                gdb.says("signal SIGSEGV").omits("signal handler called");
            }
        }
    }
}

#[test]
fn the_core_is_of_the_process_that_failed() {
    let gdb = inspect(&bench("address"), "+HEAP");
    has_frame(&gdb, "fail", 10);
    gdb.says("$1 = 99").omits(" idle (");
}

#[test]
fn gdb_is_opened_only_on_a_failure() {
    let bench = bench("none");
    bench.write("input", "NULL");
    bench.write("typed", "print messages + 1\n");
    let mut replay = bench.command("replay input --gdb -- ./server");
    let ended =
        Ended::from(replay.stdin(File::open(bench.path("typed")).unwrap()).output().unwrap());
    has_frame(&ended.exits(1).says("$1 = 42"), "fail", 11);

    let mut replay = bench.command("replay input --gdb -- ./server");
    Ended::from(replay.env("PATH", "/nowhere").output().unwrap())
        .exits(2)
        .says("gdb is not installed");
    bench.statewalk("replay . --gdb -- ./server").exits(2).says("take one finding or file");
    bench.write("input", "FINE");
    bench.statewalk("replay input --gdb --core core -- ./server").exits(0).says("no core file");
    assert!(!bench.path("core").exists());
}

fn typed(bench: &Bench, arguments: &str, commands: &str) -> Ended {
    bench.write("typed", commands);
    let mut replay = bench.command(arguments);
    replay.stdin(File::open(bench.path("typed")).unwrap()).output().unwrap().into()
}

#[test]
fn gdb_opens_in_the_frame_that_failed() {
    let bench = bench("address");
    bench.write("input", "HEAP");
    typed(&bench, "replay input --gdb -- ./server", "info frame\n").exits(1).says(" in fail (");
}

#[test]
fn a_native_target_can_be_stepped_to_its_failure() {
    let bench = bench("address");
    bench.write("input", "statewalk conversation 1\nsend \"FINE\"\nsend \"HEAP\"\n");
    let commands = "print messages\nnext\ninfo line\ncontinue\nbacktrace\n";
    let ended = typed(&bench, "replay input --native --gdb -- ./server", commands);
    if !support::native::can_isolate(None) {
        ended.exits(2).says("does not let statewalk isolate");
        return;
    }
    ended.exits(1).says("Temporary breakpoint 1, ").says("$1 = 82").says("__asan_on_error");
}

#[test]
fn a_native_target_keeps_its_own_limit_for_a_finding_about_memory() {
    let bench = Bench::new();
    bench.build_server(
        r#"#include <sys/mman.h>
        #include <sys/resource.h>
        PLANTED static const char *handle(const char *message, size_t length) {
            setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 23, 1 << 23});
            char *block = mmap(0, 1 << 27, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (block != MAP_FAILED) memset(block, 1, 1 << 27), sleep(1);
            return length ? message : "";
        }
        int main(void) { serve(handle); }"#,
        "none",
    );
    bench.write("input", "GO");
    bench.statewalk("replay input --memory-limit 64M -- ./server").exits(1).says("out-of-memory");
    let ended = typed(&bench, "replay input --memory-limit 64M --native --gdb -- ./server", "");
    ended.exits(2).says(match support::native::can_isolate(None) {
        true => "the real target does not fail",
        false => "does not let statewalk isolate",
    });
}
