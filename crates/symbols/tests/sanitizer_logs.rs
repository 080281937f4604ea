//! Golden tests on stored logs, which `logs/record` made. Their program is not at hand, so they
//! show what is read from the text alone; `triage.rs` covers functions and lines.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use statewalk_model::Failure;
use statewalk_symbols::{Cause, Evidence, Triage};

const KINDS: &[(&str, &str)] = &[
    ("first", "heap-buffer-overflow"),
    ("copy", "heap-buffer-overflow"),
    ("stack", "stack-buffer-overflow"),
    ("global", "global-buffer-overflow"),
    ("freed", "heap-use-after-free"),
    ("twice", "double-free"),
    ("inside", "bad-free"),
    ("null", "segv"),
    ("huge", "out-of-memory"),
    ("assert", "abort"),
    ("ping", "stack-overflow"),
    ("signed", "undefined-behavior"),
    ("unset", "use-of-uninitialized-value"),
];

/// Each log, with the name of its file and its error.
fn logs() -> Vec<(String, String, String)> {
    let mut all = Vec::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs")).unwrap() {
        let file = file.unwrap();
        let name = file.file_name().into_string().unwrap();
        if name.ends_with(".log") {
            for section in fs::read_to_string(file.path()).unwrap().split("### ").skip(1) {
                let (error, log) = section.split_once('\n').unwrap();
                all.push((name.clone(), error.into(), log.into()));
            }
        }
    }
    assert_eq!(all.len(), 51);
    all
}

fn triage(log: &[u8]) -> (Rc<Cause>, String) {
    let evidence = Evidence { failure: Failure::Sanitizer, report: log.into(), post_mortem: None };
    let mut triage = Triage::new(Path::new("/nonexistent"));
    let cause = triage.cause(&evidence, &[]);
    let report = triage.report(&evidence, &cause);
    (cause, report)
}

#[test]
fn every_log_has_the_kind_of_its_error() {
    for (file, error, log) in logs() {
        let kind = KINDS.iter().find(|(name, _)| *name == error).unwrap().1;
        assert_eq!(triage(log.as_bytes()).0.kind, kind, "{error} in {file}");
    }
}

#[test]
fn a_report_keeps_every_line_and_the_place_of_every_frame() {
    for (file, error, log) in logs() {
        let (cause, report) = triage(log.as_bytes());
        let mut expected = format!("{cause}\n\n");
        for line in log.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [number, _, place, ..] if number.starts_with('#') => {
                    writeln!(expected, "    {number} unknown (/nonexistent/{}", &place[1..])
                }
                _ => writeln!(expected, "{line}"),
            }
            .unwrap();
        }
        assert_eq!(report, expected, "{error} in {file}");
    }
}

#[test]
fn a_log_that_is_cut_short_still_has_a_cause() {
    for (file, error, log) in logs() {
        for end in (0..log.len()).step_by(37) {
            assert_ne!(triage(&log.as_bytes()[..end]).0.kind, "", "{error} in {file} at {end}");
        }
    }
}
