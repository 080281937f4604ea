//! Triage of the logs that real sanitizers write for the errors in `bugs.c`.

#[path = "../../statewalk/tests/support/clang.rs"]
mod clang;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use statewalk_model::Failure;
use statewalk_symbols::{Cause, Evidence, Triage};
use tempfile::TempDir;

const SOURCE: &str = include_str!("bugs.c");
const OPTIONS: &str = "symbolize=0:detect_leaks=0:handle_abort=1:print_stacktrace=1";

struct Bugs {
    folder: TempDir,
    triage: Triage,
}

impl Bugs {
    fn build(compiler: &str, flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let status = Command::new(compiler)
            .args(["-Wall", "-Wextra", "-Werror", "-fno-omit-frame-pointer"])
            .args(flags)
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bugs.c"))
            .arg("-o")
            .arg(folder.path().join("a (b)"))
            .status()
            .unwrap_or_else(|error| panic!("install {compiler} and its runtimes: {error}"));
        assert!(status.success());
        Self { triage: Triage::new(folder.path()), folder }
    }

    fn program(&self) -> PathBuf {
        self.folder.path().join("a (b)")
    }

    fn evidence(&self, bug: &str) -> Evidence {
        let options = ["ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS"].map(|name| (name, OPTIONS));
        let report = Command::new(self.program()).arg(bug).envs(options).output().unwrap().stderr;
        Evidence { failure: Failure::Sanitizer, report, post_mortem: None }
    }

    fn cause(&mut self, bug: &str) -> Rc<Cause> {
        self.triage.cause(&self.evidence(bug), &[])
    }

    fn expect(&mut self, bug: &str, kind: &str, function: &str) {
        let marked = |line: &str| line.ends_with(&format!("// bug: {bug}"));
        let line = SOURCE.lines().position(marked).unwrap() + 1;
        let cause = self.cause(bug);
        assert_eq!((&*cause.kind, &*cause.function), (kind, function), "{bug}");
        assert!(cause.location.as_ref().unwrap().ends_with(&format!("bugs.c:{line}")), "{cause}");
        // This is the key that stored ids are made from.
        assert!(cause.aliases.contains(&format!("{kind} {function} bugs.c:{line}")), "{cause:?}");
    }
}

fn address_errors(mut bugs: Bugs) {
    for (bug, kind, function) in [
        ("first", "heap-buffer-overflow", "two_bugs"),
        ("second", "heap-buffer-overflow", "two_bugs"),
        ("inlined", "heap-buffer-overflow", "poke"),
        ("copy", "heap-buffer-overflow", "main"),
        ("format", "heap-buffer-overflow", "main"),
        ("stack", "stack-buffer-overflow", "main"),
        ("global", "global-buffer-overflow", "main"),
        ("freed", "heap-use-after-free", "main"),
        ("twice", "double-free", "main"),
        ("inside", "bad-free", "main"),
        ("null", "segv", "main"),
        ("assert", "abort", "main"),
        ("die", "abort", "main"),
    ] {
        bugs.expect(bug, kind, function);
    }
    assert_eq!(bugs.cause("huge").key, "out-of-memory main bugs.c");
    let [first, second, detour] = ["first", "second", "detour"].map(|bug| bugs.cause(bug));
    assert!(detour.is_same_bug(&first) && !detour.is_same_failure(&first));
    assert!(!second.is_same_bug(&first));
    for entry in ["ping", "pong"] {
        assert_eq!(bugs.cause(entry).key, "stack-overflow ping bugs.c");
    }
}

#[test]
fn address_errors_from_clang_14() {
    // Its runtime cannot place a position-independent program on hosts with much randomization.
    address_errors(Bugs::build("clang-14", &["-g", "-fsanitize=address", "-no-pie"]));
}

#[test]
fn address_errors_from_the_newest_clang() {
    address_errors(Bugs::build(clang::newest(), &["-g", "-fsanitize=address"]));
}

#[test]
fn address_errors_from_gcc() {
    address_errors(Bugs::build("gcc", &["-g", "-w", "-fsanitize=address", "-no-pie"]));
}

#[test]
fn keys_are_the_same_for_every_compiler() {
    let keys = |compiler, level| {
        let mut bugs = Bugs::build(compiler, &["-g", "-w", "-fsanitize=address", "-no-pie", level]);
        let all =
            ["first", "second", "inlined", "copy", "freed", "twice", "null", "assert", "ping"];
        all.map(|bug| bugs.cause(bug).id())
    };
    let expected = keys("clang-14", "-O0");
    assert_eq!(keys(clang::newest(), "-O0"), expected);
    assert_eq!(keys("gcc", "-O0"), expected);
    assert_eq!(keys("gcc", "-Og"), expected);
}

#[test]
fn undefined_behavior_and_uninitialized_memory() {
    for compiler in ["clang-14", clang::newest(), "gcc"] {
        let mut bugs = Bugs::build(compiler, &["-g", "-w", "-fsanitize=undefined"]);
        bugs.expect("signed", "undefined-behavior", "main");
    }
    let mut bugs = Bugs::build(clang::newest(), &["-g", "-fsanitize=memory"]);
    bugs.expect("unset", "use-of-uninitialized-value", "main");
}

#[test]
fn without_debug_information_symbols_tell_the_target_from_the_runtime() {
    let mut bugs = Bugs::build(clang::newest(), &["-fsanitize=address"]);
    for bug in ["copy", "format", "twice", "assert"] {
        assert_eq!(bugs.cause(bug).function, "main", "{bug}");
    }
    assert_ne!(bugs.cause("first").key, bugs.cause("second").key);
}

#[test]
fn a_known_stack_is_recalled() {
    let mut bugs = Bugs::build(clang::newest(), &["-g", "-fsanitize=address"]);
    assert_eq!(bugs.triage.recall(&bugs.evidence("first")), None);
    let cause = bugs.cause("first");
    assert_eq!(bugs.triage.recall(&bugs.evidence("first")), Some(cause));
    assert_eq!(bugs.triage.recall(&bugs.evidence("second")), None);
}

#[test]
fn every_stack_in_a_report_is_symbolized() {
    let mut bugs = Bugs::build(clang::newest(), &["-g", "-fsanitize=address"]);
    let (evidence, cause) = (bugs.evidence("inlined"), bugs.cause("inlined"));
    let report = bugs.triage.report(&evidence, &cause);
    let report = report.replace(concat!(env!("CARGO_MANIFEST_DIR"), "/"), "");
    let own: Vec<_> = report.lines().filter(|line| line.contains("bugs.c")).collect();
    let golden = [
        "heap-buffer-overflow in poke at tests/bugs.c:15",
        "    #0 poke tests/bugs.c:15",
        "    #1 main tests/bugs.c:46",
        "    #1 main tests/bugs.c:41",
    ];
    assert_eq!(own, golden, "{report}");
    assert!(report.contains("allocated by thread T0 here:\n    #0 malloc"), "{report}");
}
