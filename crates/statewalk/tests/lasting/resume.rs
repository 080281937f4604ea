//! Running again in the same folder.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Bench, eventually, signal};
use crate::{number, vault, write_seed};

fn record(bench: &Bench, name: &str) -> Value {
    serde_json::from_slice(&fs::read(bench.path(name)).unwrap()).unwrap()
}

fn verdicts(bench: &Bench) -> Vec<String> {
    let status = bench.status("out");
    let describe = |it: &Value| format!("{} {}", it["function"], it["verdict"]).replace('"', "");
    status["findings"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn counters_tree_and_schedule_carry_on() {
    let bench = Bench::with_server(&vault(""));
    write_seed(&bench, "seeds/a", &["HELLO", "DOWN", "BYE"]);
    bench.statewalk("run -i seeds -o out --seed 1 --runs 30000 -- ./server").exits(0);
    let (first, schedule) = (bench.status("out"), record(&bench, "out/schedule.json"));
    let hits = || record(&bench, "out/state-tree.json")["nodes"][0][4].as_u64().unwrap();
    let first_hits = hits();

    // It is stopped while it plays the corpus, and then soon after that.
    for (runs, total) in [(2, 30_002), (1000, 31_002)] {
        let run = format!("run -o out --seed 2 --runs {runs} -- ./server");
        bench.statewalk(&run).exits(0).says("carrying on");
        let status = bench.status("out");
        assert_eq!(
            (&status["runs"], &status["earlier_runs"]),
            (&total.into(), &(total - runs).into())
        );
        for key in
            ["messages", "elapsed_seconds", "edges", "seed_edges", "state_nodes", "cpu_seconds"]
        {
            assert!(status[key].as_f64() >= first[key].as_f64(), "{key} in {status}");
        }
        assert!(status["stages"][0]["runs"].as_u64() >= first["stages"][0]["runs"].as_u64());
        assert!(first_hits > 2000 && hits() >= first_hits, "{first_hits}, then {}", hits());
    }
    let spots =
        |schedule: &Value| schedule["lessons"]["schedule"]["spots"].as_array().unwrap().clone();
    let later = spots(&record(&bench, "out/schedule.json"));
    let carried = spots(&schedule).iter().filter(|spot| later.contains(spot)).count();
    assert!(carried * 2 > spots(&schedule).len(), "{carried} of {}", spots(&schedule).len());
    let history = fs::read_to_string(bench.path("out/history.jsonl")).unwrap();
    assert!(history.lines().last().unwrap().contains("\"runs\":31002,"), "{history}");
}

#[test]
fn after_a_rebuild_each_finding_gets_a_verdict() {
    let bench = Bench::with_server(&vault(""));
    write_seed(&bench, "seeds/1", &["sesame"]);
    write_seed(&bench, "seeds/2", &["HELLO", "mellon"]);
    write_seed(&bench, "seeds/3", &["xyzzy!"]);
    bench.statewalk("run -i seeds -o out --runs 100 -- ./server").exits(1);
    let build = bench.status("out")["build"].clone();
    // These few runs play the corpus, and no mutant that might get round a fix.
    let again = || bench.statewalk("run -o out --runs 5 --seed 1 -- ./server");
    again().exits(1).omits("rebuilt");
    assert_eq!(verdicts(&bench), ["first failing", "second failing", "third failing"]);

    let macros =
        "#define WELCOME \"hi\\n\"\n#define FIXED(door, message) (door < 3 && !message[6])";
    bench.build_server(&vault(macros), "address");
    again().exits(1).says("has been rebuilt").says(r#"step 1 now gets "hi\n", not "welcome\n""#);
    assert_eq!(verdicts(&bench), ["first fixed", "second diverged", "third failing"]);
    assert_ne!(bench.status("out")["build"], build);
    bench.statewalk("status out").exits(0).says("    fixed\n").says("    still failing\n");
    bench.statewalk("report out").exits(0);
    assert!(fs::read_to_string(bench.path("out/report.html")).unwrap().contains(">diverged<"));
    let second = &bench.findings("out")[1].1;
    bench.statewalk(&format!("replay {second}")).exits(2).says("diverged: step 1 now gets");

    // The fix does not hold for a longer message, and that is news.
    write_seed(&bench, "longer/1", &["sesame, please"]);
    let run = "run -i longer -o out --runs 1M --stop-on-finding -- ./server";
    bench.statewalk(run).exits(1).says("failing again: heap-buffer-overflow in first");
    assert_eq!(verdicts(&bench), ["first failing", "second diverged", "third failing"]);

    bench.build_server(&vault(""), "none");
    again()
        .exits(0)
        .says("diverged (it was found with AddressSanitizer, which this build lacks)")
        .omits("fixed");

    let unused =
        vault("#pragma clang diagnostic ignored \"-Wunused\"\n#define FIXED(door, message) 1");
    bench.build_server(&unused, "address");
    again().exits(0);
    assert!(verdicts(&bench).iter().all(|verdict| verdict.ends_with("fixed")));

    bench
        .statewalk("run -o out --runs 100 -- ./server -x")
        .exits(0)
        .says("found with other arguments");
    assert!(verdicts(&bench).iter().all(|verdict| verdict.ends_with("diverged")));
}

#[test]
fn workers_never_mix_two_builds() {
    let bench = Bench::with_server(&vault(""));
    let run = bench.spawn("run -o out -- ./server");
    eventually("the start", || bench.path("out/status.json").exists().then_some(()));
    fs::remove_file(bench.path("server")).unwrap();
    bench.build_server(&vault(""), "none");
    signal(run.worker(None), Signal::KILL);
    run.wait().exits(2).says("rebuilt during the campaign");
}

#[test]
fn a_newer_record_is_refused_and_a_damaged_one_is_made_anew() {
    let bench = Bench::with_server(&vault(""));
    write_seed(&bench, "seeds/1", &["HELLO", "sesame"]);
    let run = || bench.statewalk("run -i seeds -o out --runs 500 -- ./server");
    run().exits(1);
    run().exits(1);
    let finding = &bench.findings("out")[0].1;
    let top = [
        "campaign.json",
        "status.json",
        "target.json",
        "state-tree.json",
        "schedule.json",
        "history.jsonl",
    ];
    let below = ["cause.json", "verdict.json"].map(|name| format!("{finding}/{name}"));
    for name in top.map(|name| format!("out/{name}")).iter().chain(&below) {
        let text = fs::read_to_string(bench.path(name)).unwrap();
        let newer =
            text.replace("\"format\": 1", "\"format\": 9").replace("\"format\":1", "\"format\":9");
        assert_ne!(text, newer, "{name} has no version");
        bench.write(name, &newer);
        run().exits(2).says("has format 9").says("upgrade statewalk");
        assert_eq!(fs::read_to_string(bench.path(name)).unwrap(), newer);
        bench.write(name, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    run().exits(1).omits("warning");
    assert_eq!(number(&bench, "out", "runs"), 1500);

    for name in ["status.json", "state-tree.json", "schedule.json"] {
        bench.write(&format!("out/{name}"), "{\"form");
    }
    run().exits(1).says("the counters start from zero").says("the schedule begins anew");
    assert_eq!(number(&bench, "out", "runs"), 500);
}

#[test]
fn a_signal_does_not_wait_for_a_confirmation_and_does_not_lose_it() {
    // Only a fresh start that records allocations is slow.
    let bench = Bench::with_server(
        r#"
static const char *handle(const char *message, size_t length) {
    if (hash_of(message, length) == hash_of("sesame", 6)) OVERFLOW_THE_HEAP();
    return "ok\n";
}
int main(void) {
    if (!strstr(getenv("ASAN_OPTIONS"), "malloc_context_size=0") && getenv("SLOW"))
        for (volatile long spin = 1; spin; spin++) {}
    serve(handle);
}"#,
    );
    write_seed(&bench, "seeds/1", &["sesame"]);
    let run =
        bench.spawn_with("run -i seeds -o out --hang-budget 1000G -- ./server", &[("SLOW", "1")]);
    eventually("the start", || bench.path("out/status.json").exists().then_some(()));
    signal(run.id(), Signal::TERM);
    run.wait().exits(0).says("out/suspects/000000 failed");

    // A run on a build in which it does not fail leaves it for the next.
    fs::rename(bench.path("server"), bench.path("first")).unwrap();
    bench.build_server(
        &vault("#pragma clang diagnostic ignored \"-Wunused\"\n#define FIXED(door, message) 1"),
        "address",
    );
    bench.statewalk("run -o out --runs 100 -- ./server").exits(0);
    bench.statewalk("run -o out --runs 100 -- ./first").exits(1).says("finding: heap-buffer");
    assert_eq!(bench.files("out/suspects"), []);
}
