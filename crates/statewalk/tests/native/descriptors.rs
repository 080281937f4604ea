//! The target gets no descriptor of whoever replays a finding.

use std::fs::{self, File};
use std::process::Command;

use crate::support::native::{can_isolate, lock_port};
use crate::support::{Bench, Ended};
use crate::{find, server};

/// Prints where each descriptor of the process leads. In the sandbox, it does so for its parent too.
const LIST: &str = r#"static void list(int process) {
    for (int fd = 0; fd < 64; fd++) {
        char path[64], file[512] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", process, fd);
        if (readlink(path, file, sizeof file - 1) > 0) fprintf(stderr, "has %s\n", file);
    }
}"#;

/// Runs `command` with a file of the caller's as each standard descriptor and as two more.
fn with_private_files(bench: &Bench, command: &str) -> Ended {
    bench.write("private-input", "");
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("exec {command} 7<private-input 9>private-more"));
    shell.arg(env!("CARGO_BIN_EXE_statewalk")).current_dir(bench.path(""));
    shell.stdin(File::open(bench.path("private-input")).unwrap());
    shell.stdout(File::create(bench.path("private-output")).unwrap());
    shell.stderr(File::create(bench.path("private-errors")).unwrap());
    let status = shell.env("ASAN_OPTIONS", "symbolize=0").status().unwrap().code();
    let [stdout, stderr] = ["private-output", "private-errors"]
        .map(|name| fs::read_to_string(bench.path(name)).unwrap());
    Ended { status, stdout, stderr }
}

#[test]
fn no_way_of_replaying_passes_on_a_descriptor() {
    let bench = server(LIST, "list(getpid()); if (getppid() == 1) list(1); abort();");
    let folder = find(&bench, "send \"a\"");
    let mut commands = vec![
        format!("\"$0\" replay --native --no-isolation {folder}"),
        format!("python3 {folder}/replay.py -- ./server"),
    ];
    commands.extend(can_isolate(None).then(|| format!("\"$0\" replay --native {folder}")));
    let _port = lock_port();
    for command in commands {
        with_private_files(&bench, &command).exits(1).says("has /dev/null").omits("private-");
    }
}

#[test]
fn the_script_passes_on_none_to_a_libfuzzer_harness() {
    let bench = Bench::new();
    let harness = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        if (size && *data == 'a') list(getpid()), abort();
        return 0;
    }";
    bench.write("server.c", &format!("#include \"puzzle.h\"\n{LIST}\n{harness}"));
    bench.compile(&bench.path("server.c"), "address", "-fsanitize=fuzzer -o server");
    let folder = find(&bench, "send \"a\"");
    let ended = with_private_files(&bench, &format!("python3 {folder}/replay.py -- ./server"));
    ended.exits(1).says("has /dev/null").omits("private-");
}
