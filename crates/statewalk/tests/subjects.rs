//! Real servers, fetched from the system's package sources and fuzzed unpatched.

mod support;

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use support::{Bench, Ended};

/// apt locks its lists.
static FETCHING: Mutex<()> = Mutex::new(());

/// The campaign must reach `growth` times the edges of the seeds, and `variables` must be watched.
fn fuzz(name: &str, growth: f64, variables: &[&str]) {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("subjects");
    let mut build =
        Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/subjects/build"));
    build
        .arg(name)
        .env("STATEWALK", env!("CARGO_BIN_EXE_statewalk"))
        .env("STATEWALK_CACHE", &cache);
    let built = FETCHING.lock().map(|_lock| build.output()).unwrap();
    Ended::from(built.unwrap()).exits(0);

    let log = std::fs::read(cache.join(format!("subjects/{name}.log"))).unwrap();
    assert!(!String::from_utf8_lossy(&log).contains("statewalk-cc: warning"), "see {name}.log");

    let subject = cache.join("subjects").join(name);
    let target = std::fs::read_to_string(subject.join("command")).unwrap();
    let bench = Bench::new();
    let statewalk = |arguments: &str| {
        let mut command = bench.command(arguments);
        command.arg("-i").arg(subject.join("seeds")).arg("--").args(target.lines());
        Ended::from(command.output().unwrap())
    };
    statewalk("check").exits(0).says("\n< \"").omits("unstable").omits("unsupported");
    let listed = bench.command("states --json --").args(target.lines()).output().unwrap();
    let listed: serde_json::Value = serde_json::from_slice(&listed.stdout).unwrap();
    for name in variables {
        let mut found = listed["variables"].as_array().unwrap().iter();
        assert!(found.any(|it| it["name"] == *name && it["watched"] == true), "{name}: {listed}");
    }
    for out in ["first", "second"] {
        let ended = statewalk(&format!("run --seed 1 --runs 150000 -o {out}"));
        assert!(matches!(ended.status, Some(0 | 1)), "{}", ended.stderr);
    }

    let status = bench.status("first");
    let number = |key: &str| status[key].as_f64().unwrap();
    assert!(number("edges") > growth * number("seed_edges"), "{status}");
    assert!(number("stability") >= 0.99 && number("stability_samples") >= 8.0, "{status}");
    assert!(bench.files("first/corpus") == bench.files("second/corpus"), "the corpora differ");
}

#[test]
fn mosquitto_over_tcp() {
    fuzz("mosquitto", 1.5, &["mosquitto.state", "mosquitto_client_msg.state"]);
}

#[test]
fn dnsmasq_over_udp() {
    // Most of what its seeds miss needs answers from upstream, or DHCP.
    fuzz("dnsmasq", 1.1, &[]);
}

#[test]
fn memcached_with_threads() {
    fuzz("memcached", 1.5, &["conn.state"]);
}
