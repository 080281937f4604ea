//! What earlier releases have stored must open, whole. Never change a folder in `tests/fixtures`.

use std::path::{Path, PathBuf};
use std::process::Command;

use statewalk_conversation::{Conversation, read_conversation};

use crate::number;
use crate::support::{Bench, puzzles};

fn releases() -> Vec<PathBuf> {
    let all = puzzles().join("../fixtures").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = all.filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

/// The lines of a conversation file that hold steps.
fn steps_in(file: &Path) -> usize {
    std::fs::read_to_string(file).unwrap().lines().count() - 1
}

#[test]
fn stored_conversations_read_as_they_were_written() {
    for release in releases() {
        let own = release.join("conversations").read_dir().into_iter().flatten();
        for file in own.chain(release.join("campaign/corpus").read_dir().unwrap()) {
            let file = file.unwrap().path();
            let read: Conversation = read_conversation(&file).unwrap();
            assert_eq!(read.steps.len(), steps_in(&file), "{file:?}");
            assert_eq!(read.to_string(), std::fs::read_to_string(&file).unwrap(), "{file:?}");
        }
    }
}

#[test]
fn stored_campaigns_open_and_carry_on() {
    for release in releases() {
        let bench = Bench::new();
        let copied = Command::new("cp")
            .arg("-R")
            .arg(release.join("campaign"))
            .arg(bench.path("out"))
            .status();
        assert!(copied.unwrap().success());
        bench.compile(&release.join("server.c"), "address", "-o server");
        let stored = std::fs::read(bench.path("out/status.json")).unwrap();
        let stored: serde_json::Value = serde_json::from_slice(&stored).unwrap();
        let status = bench.status("out");
        for (key, value) in stored.as_object().unwrap().iter().filter(|(key, _)| *key != "format") {
            assert_eq!(&status[key], value, "{key}");
        }
        bench.statewalk("report out").exits(0).omits("warning");
        bench.statewalk("replay out -- ./server").exits(1).says("1 ok, 1 failed");

        let ids = |status: &serde_json::Value| -> Vec<String> {
            status["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].as_str().unwrap().into())
                .collect()
        };
        let ignore = format!("--ignore {}", ids(&stored).join(","));
        bench.statewalk(&format!("run -i out -o other --runs 1000 {ignore} -- ./server")).exits(0);

        let corpus = bench.files("out/corpus");
        let run = bench.statewalk("run -o out --runs 1000 -- ./server");
        run.exits(1).says("fixed: ").says("still failing: ").omits("warning");
        assert_eq!(number(&bench, "out", "runs"), stored["runs"].as_u64().unwrap() + 1000);
        assert_eq!(ids(&bench.status("out")), ids(&stored));
        bench.statewalk(&format!("replay out {ignore}")).exits(0).says("1 ok, 0 failed, 1 ignored");
        assert!(bench.files("out/corpus").starts_with(&corpus));
        let schedule = std::fs::read(bench.path("out/schedule.json")).unwrap();
        let schedule: serde_json::Value = serde_json::from_slice(&schedule).unwrap();
        assert_eq!(schedule["lessons"]["runs"], number(&bench, "out", "runs"));
    }
}
