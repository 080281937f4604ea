//! How a target starts and dies: which ends are findings, under statewalk and on the real kernel.

mod support;

use std::fs;
use std::time::UNIX_EPOCH;

use support::{Bench, Ended};

/// A compiler and the sanitizers, as `statewalk build` takes them.
type Build = (&'static str, &'static str);
const ASAN: Build = ("clang-14", "address");
const GCC_ASAN: Build = ("clang-14", "address --gcc");
const MSAN: Build = ("clang-14", "memory");
const PLAIN: Build = ("clang-14", "none");

/// A bench with `./server`, built from a file in `failures`.
fn build(name: &str, (clang, sanitizer): Build, flags: &str) -> Bench {
    let bench = Bench::with_clang(clang);
    compile(&bench, name, sanitizer, &format!("-o server {flags}"));
    bench
}

fn compile(bench: &Bench, name: &str, sanitizer: &str, flags: &str) {
    let source = format!("{}/tests/failures/{name}", env!("CARGO_MANIFEST_DIR"));
    bench.compile(
        source.as_ref(),
        sanitizer,
        &format!("-Wno-attributes -Wno-unused-result {flags}"),
    );
}

/// Writes the file `steps`, which sends each word of `messages`, or closes for the word `close`.
fn write_steps(bench: &Bench, messages: &str) {
    let step = |word| if word == "close" { "close\n".into() } else { format!("send \"{word}\"\n") };
    let steps: String = messages.split(' ').map(step).collect();
    bench.write("steps", &format!("statewalk conversation 2\n{steps}"));
}

fn replay(bench: &Bench, messages: &str, arguments: &str) -> Ended {
    write_steps(bench, messages);
    bench.statewalk(&format!("replay steps {arguments}"))
}

/// Both kinds of replay must show the finding, or none and the text.
#[track_caller]
fn expect(bench: &Bench, messages: &str, arguments: &str, expected: Result<&str, &str>) {
    let emulated = replay(bench, messages, arguments);
    for ended in [emulated, bench.natively(None, &format!("steps {arguments}"))] {
        match expected {
            Ok(text) => ended.exits(0).says("no finding").says(text),
            Err(finding) => ended.exits(1).says(&format!("\n{finding}")),
        };
    }
}

#[test]
fn the_clock_starts_at_the_real_date_unless_it_is_pinned() {
    let bench = build("dates.c", ASAN, "");
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
    let before = now();
    let shown = replay(&bench, "date", "-- ./server").exits(0).stdout;
    let seconds = shown.split("clock ").nth(1).unwrap().split(',').next().unwrap();
    assert!((before..=now() + 1).contains(&seconds.parse().unwrap()), "{shown}");

    let pinned = "clock 1000000000, folder 1000000000, new file 1000000000";
    replay(&bench, "date", "--clock 2001-09-09T01:46:40Z -- ./server").says(pinned);
    replay(&bench, "date", "--clock 2001-02-30 -- ./server").exits(2).says("such as 2027-01-15");
    bench.write("statewalk.toml", "clock = 2001-09-09T01:46:40Z");
    replay(&bench, "date", "-- ./server").says(pinned);
}

#[test]
fn a_finding_keeps_its_date() {
    let bench = build("dates.c", ASAN, "");
    write_steps(&bench, "renew");
    let run = |date: &str| {
        bench.statewalk(&format!("run -i steps --runs 20 --seed 1 --clock {date} -- ./server"))
    };
    run("2027-01-15T08:00:30Z").exits(1).says("--seed 1 --clock 2027-01-15T08:00:30Z");
    let (_, folder) = bench.findings("statewalk-out").remove(0);
    run("2031-01-01").exits(1).says("found again: abort in handle");
    bench.statewalk(&format!("replay {folder}")).exits(1);
    bench.statewalk(&format!("replay {folder} -- ./server")).exits(1);
    bench
        .statewalk(&format!("replay {folder} --clock 2031-01-01"))
        .exits(2)
        .says("did not reproduce");
    // The target refuses to start before the date in this file.
    bench.write("not-before", "1900000000");
    run("2031-01-01").exits(0).says("diverged (it cannot be played at its date");
    fs::remove_file(bench.path("not-before")).unwrap();

    let file = bench.path(&folder).join("target.json");
    let mut record: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    assert_eq!(record.as_object_mut().unwrap().remove("clock").unwrap(), 1_800_000_030);
    fs::write(file, record.to_string()).unwrap();
    bench.statewalk(&format!("replay {folder}")).exits(1);
}

#[test]
fn a_child_with_its_own_environment_reports() {
    for (with, message, finding) in [
        (ASAN, "overflow", "heap-buffer-overflow in work"),
        (GCC_ASAN, "overflow", "heap-buffer-overflow in work"),
        (
            (support::clang::newest(), "memory"),
            "uninitialized",
            "use-of-uninitialized-value in work",
        ),
        ((support::clang::newest(), "none,undefined"), "signed", "undefined-behavior in work"),
        (("clang-14", "none,undefined --gcc"), "signed", "undefined-behavior in work"),
    ] {
        let bench = build("workers.c", with, "");
        expect(&bench, message, "-- ./server", Err(finding));
        if with == ASAN {
            expect(&bench, message, "-- ./server ASAN_OPTIONS=log_path=stderr", Err(finding));
            expect(&bench, "variables", "-- ./server", Ok("1 variable, 12 bytes"));
        }
    }
}

#[test]
fn a_server_that_dies_of_a_signal_has_failed() {
    let bench = build("signals.c", ASAN, "");
    for (messages, finding) in [
        ("alarm", "alarm in handle"),
        ("file", "file-size-limit in handle"),
        ("user", "user-signal in handle"),
        ("kill", "killed in handle"),
        ("farewell close", "broken-pipe in handle"),
    ] {
        expect(&bench, messages, "-- ./server alone", Err(finding));
    }
    // Neither a parent that only waits nor an idle child keeps the service up.
    expect(&bench, "alarm", "-- ./server supervised", Err("alarm in handle"));
    expect(&bench, "alarm", "-- ./server assisted", Err("alarm in handle"));
    expect(&bench, "file", "-- ./server forking", Err("file-size-limit in handle"));
}

#[test]
fn a_death_that_the_program_means_is_no_finding() {
    let bench = build("signals.c", ASAN, "");
    expect(&bench, "children", "-- ./server alone", Ok("ended by 15 9 10"));
    expect(&bench, "shutdown", "-- ./server alone", Ok("status 143"));
    expect(&bench, "hangup", "-- ./server alone", Ok("status 129"));
    for arguments in ["-- ./server forking", "--role inetd -- ./server inetd"] {
        for messages in ["alarm", "farewell close"] {
            expect(&bench, messages, arguments, Ok(""));
        }
    }
}

#[test]
fn memory_counts_when_it_is_touched() {
    let arguments = "--memory-limit 100M -- ./server";
    for with in [ASAN, (support::clang::newest(), "address"), GCC_ASAN, MSAN, PLAIN] {
        let bench = build("memory.c", with, "");
        replay(&bench, "checked", arguments).exits(0).says("refused");
        replay(&bench, "buffer arena", arguments).exits(0).says("granted").omits("refused");
        replay(&bench, "unchecked", arguments).exits(1).says("\nsegv in handle");
        replay(&bench, "fill", arguments).exits(1).says("\nout-of-memory in handle");
        if with == ASAN {
            expect(&bench, "checked", arguments, Ok("refused"));
            expect(&bench, "buffer", arguments, Ok("granted"));
            replay(&bench, "beyond", arguments).exits(1).says("\nheap-buffer-overflow in handle");
        }
    }
}

#[test]
fn operator_new_throws_when_it_is_refused() {
    for with in [ASAN, GCC_ASAN] {
        let bench = build("containers.cc", with, "");
        expect(&bench, "checked", "-- ./server", Ok("6 refused, 40 kept"));
        replay(&bench, "unchecked", "-- ./server").exits(1).says("\nabort in handle");
    }
}

#[test]
fn a_harness_has_the_findings_of_libfuzzer() {
    for with in [
        ASAN,
        (support::clang::newest(), "address"),
        GCC_ASAN,
        (support::clang::newest(), "memory"),
        PLAIN,
    ] {
        let bench = build("harness.c", with, "-fsanitize=fuzzer");
        let has_asan = with.1.starts_with("address");
        for (messages, finding, applies) in [
            ("exit", "exit in give_up", true),
            ("write", "overwrites-const-input in LLVMFuzzerTestOneInput", true),
            ("leak", "memory-leak in make_list", has_asan),
            ("keep keep", "memory-leak in make_list", has_asan),
            ("huge", "out-of-memory in LLVMFuzzerTestOneInput", with != PLAIN),
        ] {
            match applies {
                true if with == ASAN => expect(&bench, messages, "-- ./server", Err(finding)),
                true => _ = replay(&bench, messages, "-- ./server").exits(1).says(finding),
                false => _ = replay(&bench, messages, "-- ./server").exits(0),
            }
        }
        let harmless = "keep context local specific ignored region many fork library thread";
        replay(&bench, harmless, "-- ./server").exits(0);
        replay(&bench, "leak", "-- ./server -detect_leaks=0").exits(0);
    }
}

#[test]
fn a_campaign_finds_what_libfuzzer_would() {
    let bench = build("harness.c", ASAN, "-fsanitize=fuzzer");
    write_steps(&bench, "leak");
    bench.statewalk("check -i steps -- ./server").exits(1).says("memory-leak in make_list");
    let mut allowed = bench.command("check -i steps -- ./server");
    Ended::from(allowed.env("ASAN_OPTIONS", "detect_leaks=0").output().unwrap()).exits(0);
    bench.natively(None, "--leaks steps -- ./server").exits(1).says("1 leak in 1 conversation");

    // With words of both lengths, the result does not hang on which entry gets the first batch.
    write_steps(&bench, "four fiver");
    bench.statewalk("run -i steps --seed 1 --runs 3000 -- ./server").exits(1);
    let mut found: Vec<_> = bench.findings("statewalk-out").into_iter().map(|it| it.0).collect();
    found.dedup();
    let expected = [
        "exit in give_up",
        "memory-leak in make_list",
        "out-of-memory in LLVMFuzzerTestOneInput",
        "overwrites-const-input in LLVMFuzzerTestOneInput",
    ];
    assert_eq!(found, expected);
}

#[test]
fn nested_functions_run_on_the_stack() {
    let bench = build("nested.c", GCC_ASAN, "");
    expect(&bench, "x", "-- ./server", Ok("sums 42 42"));

    let bench = build("plugins.c", GCC_ASAN, "");
    compile(&bench, "nested.c", GCC_ASAN.1, "-DPLUGIN -shared -fPIC -o plugin.so");
    replay(&bench, "x", "-- ./server").exits(0).says("sums 42 42");
}

#[test]
fn a_missing_function_matters_only_when_it_is_called() {
    let bench = build("plugins.c", PLAIN, "");
    compile(&bench, "optional.c", PLAIN.1, "-shared -fPIC -Wl,-z,lazy -o plugin.so");
    expect(&bench, "x", "-- ./server", Ok("without the extra"));

    let linked = "-o server -Wl,--no-as-needed,--allow-shlib-undefined ./plugin.so";
    compile(&bench, "plugins.c", PLAIN.1, linked);
    expect(&bench, "x", "-- ./server", Ok("without the extra"));
}

#[test]
fn functions_are_bound_at_the_start_where_that_is_harmless() {
    let bench = build("binding.c", PLAIN, "-Wl,-z,lazy");
    replay(&bench, "x", "-- ./server").exits(0).says("bound at the start");
    let mut lazy = bench.command("replay steps -- ./server");
    Ended::from(lazy.env("LD_BIND_LAZY", "1").output().unwrap()).says("bound at the call");
}

#[test]
fn msan_starts_wherever_the_worker_lies() {
    for clang in ["clang-14", support::clang::newest()] {
        let bench = build("memory.c", (clang, "memory"), "");
        let source = format!("{}/tests/failures/squatter.c", env!("CARGO_MANIFEST_DIR"));
        let mut compiler = std::process::Command::new(clang);
        compiler.args(["-shared", "-fPIC", &source, "-o"]).arg(bench.path("squatter.so"));
        assert!(compiler.status().unwrap().success());
        write_steps(&bench, "checked");
        let mut command = bench.command("replay steps -- ./server");
        command.env("LD_PRELOAD", bench.path("squatter.so"));
        Ended::from(command.output().unwrap()).exits(0).says("refused");
    }
}
