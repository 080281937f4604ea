//! Each program in tests/conformance must print the same on Linux and under statewalk.
//!
//! `CONFORMANCE=name` runs only that one.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use statewalk_model::{Outcome, Target};
use statewalk_runner::Runner;

fn sources() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance");
    let mut sources: Vec<PathBuf> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    sources
}

/// What differs, if anything.
fn compare(source: &Path, flags: &[&str]) -> Option<String> {
    let [built, native, emulated] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let program = built.path().join(source.file_stem().unwrap());
    let mut compiler = Command::new("cc");
    compiler.args(["-pthread", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]).args(flags);
    let compiled = compiler.arg(source).arg("-o").arg(&program).arg("-lm").status();
    assert!(compiled.expect("cc is missing: install gcc").success(), "{source:?} does not compile");

    let mut command = Command::new("timeout");
    command.arg("60").arg(&program).current_dir(native.path());
    let linux = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output().unwrap();
    let status = linux.status.code().or(linux.status.signal().map(|signal| 128 + signal)).unwrap();
    assert!(!linux.stdout.is_empty(), "{source:?} prints nothing");

    let mut target = Target::new(vec![program.into()]).unwrap();
    target.directory = emulated.path().to_owned();
    let run = Runner::run_to_exit(&target).unwrap();
    assert_eq!(emulated.path().read_dir().unwrap().count(), 0, "{source:?} wrote to the host");
    if run.output == linux.stdout && run.outcome == Outcome::Exited(status) {
        return None;
    }
    let [expected, actual] =
        [&linux.stdout, &run.output].map(|bytes| String::from_utf8_lossy(bytes));
    let mut difference = format!(
        "{} {flags:?}: status {status} on Linux, {:?} here\n",
        source.display(),
        run.outcome
    );
    let pairs = expected.lines().zip(actual.lines().chain(std::iter::repeat("(nothing)")));
    for (line, (expected, actual)) in pairs.enumerate().filter(|(_, (a, b))| a != b).take(20) {
        difference +=
            &format!("  {}: Linux:     {expected}\n  {0}: statewalk: {actual}\n", line + 1);
    }
    Some(difference)
}

#[test]
fn programs_print_the_same() {
    let only = std::env::var_os("CONFORMANCE");
    let mut sources = sources();
    sources.retain(|source| only.is_none() || source.file_stem() == only.as_deref());
    assert!(!sources.is_empty());
    let differences: Vec<String> =
        sources.iter().filter_map(|source| compare(source, &[])).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn fixed_address_and_static_programs_load() {
    let source = sources().into_iter().find(|source| source.ends_with("threads.c")).unwrap();
    for flags in [["-no-pie"], ["-static"], ["-static-pie"]] {
        if let Some(difference) = compare(&source, &flags) {
            panic!("{difference}");
        }
    }
}
