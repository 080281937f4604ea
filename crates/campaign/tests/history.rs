//! The history of a campaign, on a clock that the test turns.

use std::fs;
use std::path::Path;

use statewalk_campaign::{History, Sample, Status};
use tempfile::TempDir;

fn at(seconds: f64) -> Status {
    Status { elapsed_seconds: seconds, runs: (seconds * 100.0) as u64, ..Status::default() }
}

fn part(folder: &Path, moments: impl Iterator<Item = f64>, end: f64) {
    let mut history = History::open(folder, "server", &at(0.0)).unwrap();
    moments.for_each(|seconds| history.record(&at(seconds)).unwrap());
    history.finish(&at(end)).unwrap();
}

#[test]
fn a_later_part_continues_after_a_torn_line() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("history.jsonl");
    part(folder.path(), [1.0, 1.1, 2.0].into_iter(), 3.0);
    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, &text[..text.len() - 20]).unwrap();
    assert_eq!(History::read(folder.path()).unwrap().len(), 3);

    part(folder.path(), [1.0].into_iter(), 4.0);
    let samples = History::read(folder.path()).unwrap();
    let seen: Vec<_> = samples.iter().map(|s| (s.part, s.seconds, s.runs)).collect();
    assert_eq!(seen, [(1, 0.0, 0), (1, 1.0, 100), (1, 2.0, 200), (2, 3.0, 300), (2, 6.0, 600)]);
    assert_eq!(fs::read_to_string(&file).unwrap().lines().count(), 5);
}

#[test]
fn a_month_stays_small_and_evenly_covered() {
    let folder = TempDir::new().unwrap();
    let month = 30.0 * 86400.0;
    let line = |minutes: u32| {
        let sample = Sample { seconds: f64::from(minutes) * 60.0, ..Sample::default() };
        serde_json::to_string(&sample).unwrap() + "\n"
    };
    let earlier: String = (0..=29 * 1440).step_by(20).map(line).collect();
    fs::write(folder.path().join("history.jsonl"), earlier).unwrap();
    part(folder.path(), (1..24).map(|hours| f64::from(hours) * 3600.0), 86400.0);
    let samples = History::read(folder.path()).unwrap();
    assert!(samples.len() < 1100, "{}", samples.len());
    assert_eq!((samples[0].seconds, samples.last().unwrap().seconds), (0.0, month));
    assert!(samples.windows(2).all(|pair| pair[1].seconds - pair[0].seconds < month / 100.0));
    assert!(fs::metadata(folder.path().join("history.jsonl")).unwrap().len() < 1 << 20);
}
