//! Kills and full disks.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use statewalk_conversation::Conversation;

use crate::support::{Bench, Ended, signal};
use crate::{number, vault, write_seed};

fn bench_with_bugs() -> Bench {
    let bench = Bench::with_server(&vault(""));
    write_seed(&bench, "seeds/1", &["HELLO", "DOWN", "BYE", "sesame and more"]);
    write_seed(&bench, "seeds/2", &["BYE", "HELLO", "mellon and more"]);
    bench
}

/// Checks all that `log` and the status announce, and returns the corpus.
fn check(bench: &Bench, out: &str, log: &str) -> Vec<(String, String)> {
    bench.statewalk(&format!("status {out}")).exits(0);
    let corpus = bench.files(&format!("{out}/corpus"));
    assert!(corpus.len() as u64 >= number(bench, out, "corpus"));
    for (name, text) in &corpus {
        assert!(text.ends_with('\n') && Conversation::parse(text.as_bytes()).is_ok(), "{name}");
    }
    let replayed = bench.statewalk(&format!("replay {out}")).says(" 0 ok").says(" 0 not played");
    for cause in log.lines().filter_map(|line| line.strip_prefix("finding: ")) {
        assert!(replayed.stdout.contains(cause), "{cause} is lost");
    }
    corpus
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let bench = bench_with_bugs();
    for (round, delays) in [[0, 40, 90, 400], [20, 150, 250, 60]].iter().enumerate() {
        let (out, mut before) = (format!("out{round}"), Vec::new());
        for (index, &delay) in delays.iter().enumerate() {
            let run = bench.spawn(&format!("run -i seeds -o {out} -j 2 -- ./server"));
            let worker = run.worker(None);
            std::thread::sleep(Duration::from_millis(delay));
            if index % 2 == round {
                signal(worker, Signal::KILL);
                run.worker(Some(worker));
            }
            signal(run.id(), Signal::KILL);
            let corpus = check(&bench, &out, &run.wait().stderr);
            assert!(corpus.starts_with(&before));
            before = corpus;
        }
        bench.statewalk(&format!("run -i seeds -o {out} --runs 500 -- ./server")).exits(1);
        assert_eq!(bench.findings(&out).len(), 2);
    }
}

#[test]
fn a_minimization_that_was_cut_off_is_finished() {
    let bench = bench_with_bugs();
    bench.statewalk("run -i seeds/2 -o out --runs 50 -- ./server").exits(1);
    let folder = &bench.findings("out")[0].1;
    let whole = bench.files(folder);
    fs::create_dir(bench.path(folder).join(".replacement")).unwrap();
    let file = |name: &str| bench.path(folder).join(name);
    fs::rename(file("conversation"), file(".replacement/conversation")).unwrap();
    fs::copy(file("original"), file("conversation")).unwrap();
    bench.statewalk(&format!("replay {folder}")).exits(1);

    bench.statewalk("run -o out --runs 50 -- ./server").exits(1);
    fs::remove_file(file("verdict.json")).unwrap();
    assert_eq!(bench.files(folder), whole);
}

#[test]
fn a_full_disk_is_named_and_the_campaign_goes_on_afterwards() {
    let bench = bench_with_bugs();
    fs::create_dir(bench.path("disk")).unwrap();
    let mut logs = String::new();
    for size in [16, 48, 112] {
        let out = format!("out{size}");
        let script = format!(
            "mount -t tmpfs -o size={size}k none disk && \"$0\" run -i seeds -o disk --runs 1M -- ./server; \
             status=$?; cp -R disk {out}; exit $status"
        );
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", &script, env!("CARGO_BIN_EXE_statewalk")]);
        let output = command.current_dir(bench.path("")).output();
        let full = Ended::from(output.expect("unshare is missing: run scripts/setup tests"));
        let log = full.exits(2).says("No space left on device").says("make room").stderr;
        check(&bench, &out, &log);
        assert!(!bench.path(&out).join(".partial-finding").exists());
        bench.statewalk(&format!("run -i seeds -o {out} --runs 500 -- ./server")).exits(1);
        logs += &log;
    }
    assert!(logs.contains("This conversation shows it:\nstatewalk conversation 1\nsend"), "{logs}");
}
