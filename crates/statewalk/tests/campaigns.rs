//! What `run` promises about its folder, its findings and its workers.

mod support;

use rustix::process::Signal;
use support::{Bench, eventually, parent, signal};

const HARMLESS: &str = r#"
static const char *handle(const char *message, size_t length) {
    static int level;
    if (starts_with(message, "UP")) level++;
    if (level > 1 && starts_with(message, "DOWN")) return puts("down"), "deep\n";
    return length > 40 ? "long\n" : "ok\n";
}
int main(void) { serve(handle); }
"#;

/// One bug with two ways to it, and a second in the same function.
const TWO_BUGS: &str = r#"
PLANTED static void store(int which) {
    volatile char *volatile block = malloc(8);
    if (which == 1) block[8] = 1;
    if (which == 2) which = block[9];
    free((void *)block);
}
PLANTED static void detour(void) { store(1); }
static const char *handle(const char *message, size_t length) {
    if (message[0] == 'a') store(1);
    if (message[0] == 'b') detour();
    if (message[0] == 'c') store(2);
    return length ? "ok\n" : "";
}
int main(void) { serve(handle); }
"#;

/// Failures that strike at a different instruction for each input.
const WANDERING: &str = r#"
static volatile int sink;
PLANTED static void left(void) { for (int i = 0; i < 5 + sink; i++) sink = 0; }
PLANTED static void right(void) { for (int i = 0; i < 7 + sink; i++) sink = 0; }
PLANTED static void spin(void) { while (!sink) left(), right(); }
PLANTED static void pong(void);
PLANTED static void ping(void) { if (!sink) pong(); }
PLANTED static void pong(void) { if (!sink) ping(); }
static const char *handle(const char *message, size_t length) {
    for (size_t i = 0; i < length; i++) sink = 0;
    if (message[0] == 's') spin();
    if (message[0] == 'i') ping();
    if (message[0] == 'o') pong();
    if (message[0] == 'w') ((void (*)(void))(0x1000 * length))();
    return "ok\n";
}
int main(void) { serve(handle); }
"#;

fn runs(bench: &Bench) -> u64 {
    bench.status("out")["runs"].as_u64().unwrap_or(0)
}

#[test]
fn a_seed_and_a_budget_decide_the_corpus() {
    let bench = Bench::with_server(HARMLESS);
    for out in ["out", "again"] {
        bench.statewalk(&format!("run -o {out} --seed 7 --runs 5000 -- ./server")).exits(0);
    }
    assert_eq!(bench.files("out/corpus"), bench.files("again/corpus"));
    let status = bench.status("out");
    assert_eq!((&status["runs"], &status["stability"]), (&5000.into(), &1.0.into()));
    assert_eq!(status["corpus"], bench.files("out/corpus").len());
    for key in ["messages", "cpu_seconds", "edges", "stability_samples", "peak_memory_bytes"] {
        assert!(status[key].as_f64().unwrap() > 0.0, "{key} in {status}");
    }
    bench.statewalk("replay out/corpus/000001").exits(0).says("no finding");
}

#[test]
fn a_cause_is_saved_once_and_the_campaign_goes_on() {
    let bench = Bench::with_server(TWO_BUGS);
    let mut run = bench.command("run -o out --seed 1 --runs 3000 -- ./server");
    let ended = support::Ended::from(run.env("SOME_TOKEN", "hunter2").output().unwrap());
    ended.exits(1).says("statewalk replay out/findings/heap-buffer-overflow-store-");
    let (findings, corpus) = (bench.findings("out"), bench.files("out/corpus"));
    assert_eq!(findings.len(), 2);
    assert_eq!(runs(&bench), 3000);
    assert!(bench.status("out")["failures"].as_u64().unwrap() > 2);
    assert!(bench.files(&findings[0].1).iter().all(|(_, text)| !text.contains("hunter2")));

    bench.statewalk("run -o out --seed 2 --runs 500 -- ./server").exits(1).says("found again");
    assert_eq!(bench.findings("out"), findings);
    assert!(bench.files("out/corpus").starts_with(&corpus));

    bench.build_server(HARMLESS, "address");
    let replay = format!("replay {}/conversation", findings[0].1);
    bench.statewalk(&replay).exits(0).says("did not reproduce");
    bench.statewalk("run -o out --runs 100 -- ./server").exits(0);
    assert_eq!(bench.findings("out"), findings);
    bench.statewalk("run -o . --runs 100 -- ./server").exits(2).says("no campaign folder");
}

#[test]
fn a_key_does_not_depend_on_where_the_failure_struck() {
    let bench = Bench::new();
    std::fs::create_dir(bench.path("seeds")).unwrap();
    for seed in ["s", "s1", "s1234", "s123456789", "s12345678901234", "i", "o", "w", "w1"] {
        bench.write(&format!("seeds/{seed}"), seed);
    }
    for sanitizer in ["address", "none"] {
        bench.build_server(WANDERING, sanitizer);
        let run = format!("run -i seeds -o {sanitizer} --runs 30 --hang-budget 2M -- ./server");
        bench.statewalk(&run).exits(1);
        let found: Vec<_> = bench.findings(sanitizer).into_iter().map(|found| found.0).collect();
        assert_eq!(found, ["hang in spin", "segv in handle", "stack-overflow in ping"]);
    }
}

#[test]
fn a_killed_worker_is_replaced_and_a_signal_stops_the_campaign() {
    let bench = Bench::with_server(HARMLESS);
    let run = bench.spawn("run -o out -- ./server");
    eventually("the first runs", || (runs(&bench) > 0).then_some(()));
    bench.statewalk("run -o out -- ./server").exits(2).says("another statewalk");
    signal(run.worker(None), Signal::KILL);
    eventually("the death", || (bench.status("out")["worker_deaths"] == 1).then_some(()));
    let before = runs(&bench);
    eventually("more runs", || (runs(&bench) > before).then_some(()));
    signal(run.id(), Signal::INT);
    run.wait().exits(0).says("a worker died").says("out/fatal/000000").says("stability");
    assert!(bench.files("out/fatal")[0].1.starts_with("statewalk conversation"));
    bench.statewalk("run -o out --time 2s -- ./server").exits(0);
}

#[test]
fn deaths_end_in_a_clear_error() {
    let bench =
        Bench::with_server("int main(void) { for (volatile long spin = 1; spin; spin++) {} }");
    let spawn = |command: &str| bench.spawn(&format!("{command} --hang-budget 1000G -- ./server"));
    for (command, deaths, text) in [
        ("check", 1, "the process that held the target died"),
        ("replay server.c", 1, "the process that held the target died"),
        ("run", 5, "workers keep dying"),
    ] {
        let running = spawn(command);
        let mut previous = None;
        for _ in 0..deaths {
            let worker = running.worker(previous);
            signal(worker, Signal::KILL);
            previous = Some(worker);
        }
        running.wait().exits(2).says(text).says("SIGKILL");
    }

    let running = spawn("run");
    let worker = running.worker(None);
    drop(running);
    eventually("the orphan's end", || parent(worker).is_none().then_some(()));
}
