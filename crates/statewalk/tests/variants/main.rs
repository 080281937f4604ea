//! Bugs behind settings are found with `--vary` or `--variant`, and told with what they need.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::Path;

use support::native::Natively;
use support::redis::{PASSWORD, Redis};
use support::{Bench, Ended};

const BUG: &str = "heap-buffer-overflow in planted";
const RUNS: u64 = 300_000;
const LINES: &str = "# The usual.\nverbose false\n";
const YAML: &str = "verbose: false\nlimits:\n  timeout: 5\n";
const JSON: &str = "{\n  \"modules\": [\"log\"],\n  \"limits\": {\n    \"timeout\": 5\n  }\n}\n";

fn bench(bug: &str, file: &str, text: &str) -> Bench {
    let (bench, here) =
        (Bench::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/variants"));
    bench.compile(&here.join("server.c"), "address", &format!("-DBUG={bug} -o server"));
    fs::create_dir(bench.path("modules")).unwrap();
    let buggy = (bug == "MODULE").then_some("-DBUGGY -o modules/upload.so");
    for flags in file.ends_with(".json").then_some("-o modules/log.so").into_iter().chain(buggy) {
        bench.compile(&here.join("module.c"), "address", &format!("-shared -fPIC {flags}"));
    }
    bench.write(file, text);
    bench.write("seed", "PUT a\n");
    bench.write("README", "The top of the source tree.\n");
    bench.write("server.example", "#spill /no/such/folder:64\n#[cache]\n#prefetch true\n");
    bench
}

fn run(bench: &Bench, options: &str, file: &str) -> Ended {
    bench.statewalk(&format!("run -i seed --seed 1 {options} -- ./server -c {file}"))
}

/// The report must lead with exactly the `needed` lines, in any order.
fn solve(bug: &str, file: &str, text: &str, vary: &str, needed: &[&str]) {
    let bench = bench(bug, file, text);
    run(&bench, &format!("-o plain --runs {RUNS}"), file).exits(0);
    run(&bench, &format!("-o out --runs {RUNS} --stop-on-finding --vary {vary}"), file)
        .exits(1)
        .says(BUG);
    let [(_, folder)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    let report = fs::read_to_string(bench.path(folder).join("report.txt")).unwrap();
    assert_eq!(report.lines().nth(1), Some("Needs these settings:"), "{report}");
    let settings = report.lines().skip(2).take_while(|line| line.starts_with("  "));
    let lines: Vec<_> = settings.filter(|line| line.starts_with("    ")).collect();
    assert_eq!(lines.len(), needed.len(), "{report}");
    assert!(needed.iter().all(|text| lines.iter().any(|line| line.contains(text))), "{report}");
    bench.statewalk(&format!("replay {folder}")).exits(1).says(BUG).says("started with: variant");
    bench.statewalk(&format!("replay --native {folder}")).exits(1).says("reproduced natively");
    bench
        .statewalk(&format!("replay --native --no-isolation {folder}"))
        .exits(2)
        .says("needs isolation");
    assert_eq!(fs::read_to_string(bench.path(file)).unwrap(), text);
}

#[test]
fn a_bug_behind_a_flag() {
    solve("FLAG", "a.conf", LINES, "a.conf", &["echo true"]);
}

#[test]
fn a_bug_behind_two_settings() {
    solve("PAIR", "a.yaml", YAML, "a.yaml", &["line_folding: true", "compression: deflate"]);
}

#[test]
fn a_bug_behind_an_extreme_number() {
    solve("EXTREME", "a.json", JSON, "a.json", &["\"slots\": "]);
}

#[test]
fn a_bug_behind_an_argument() {
    solve("ARGUMENT", "a.conf", LINES, "arguments", &["--trace-puts"]);
}

#[test]
fn a_bug_in_a_module() {
    solve("MODULE", "a.json", JSON, "a.json", &["\"upload\","]);
}

#[test]
fn a_bug_in_a_block_that_only_a_sample_has() {
    solve("BLOCK", "a.conf", LINES, "a.conf", &["[cache]", "prefetch true"]);
}

#[test]
fn a_bug_behind_a_value_with_a_path_in_it() {
    solve("PATH", "a.conf", LINES, "a.conf", &["spill /tmp/statewalk-spill"]);
}

#[test]
fn a_server_that_waits_as_long_as_it_was_told_to_is_correct() {
    let bench = bench("OBEDIENT", "a.yaml", YAML);
    let variant = r#"variant add "a.yaml" "  timeout: 2147483647""#;
    bench.write("seed", &format!("statewalk conversation 5\n{variant}\nsend \"PUT\"\n"));
    run(&bench, "-o out --runs 50000 --vary a.yaml", "a.yaml").exits(0);
    assert!(bench.status("out")["failures"].as_u64() > Some(0));
}

#[test]
fn machines_share_the_variants_that_their_options_allow() {
    let bench = bench("FLAG", "a.conf", LINES);
    let redis = Redis::start(&bench, "--port PORT");
    let machine = |options: &str| {
        let join = format!("--join redis://127.0.0.1:{}/a --time 5m", redis.port);
        let run = format!("run -i seed {join} {options} -- ./server -c a.conf");
        bench.spawn_with(&run, &[("STATEWALK_REDIS_PASSWORD", PASSWORD)])
    };
    machine("-o a --vary a.conf --stop-on-finding").wait().exits(1);
    let taker = machine("-o b --vary a.conf --stop-on-finding").wait();
    taker.exits(1).says("finding from another machine");
    let pinned = format!("-o c --vary a.conf --pin echo --runs {RUNS}");
    machine(&pinned).wait().exits(0);
    assert!(bench.status("c")["variants"].as_u64() > Some(0));
}

#[test]
fn a_failed_start_is_no_finding_and_its_edges_earn_nothing() {
    let bench = bench("START", "a.conf", LINES);
    run(&bench, &format!("-o out --runs {RUNS} --vary a.conf --forbid verbose"), "a.conf").exits(0);
    run(&bench, &format!("-o plain --runs {RUNS}"), "a.conf").exits(0);
    assert_eq!(bench.status("out")["edges"], bench.status("plain")["edges"]);
    bench.write(
        "crash",
        "statewalk conversation 5\nvariant add \"a.conf\" \"crash_at_start true\"\nsend \"x\"\n",
    );
    bench
        .statewalk("replay crash -- ./server -c a.conf")
        .exits(2)
        .says("does not start with these settings");
}

#[test]
fn what_is_pinned_or_forbidden_is_never_tried() {
    let bench = bench("FLAG", "a.conf", LINES);
    run(&bench, &format!("-o a --runs {RUNS} --vary a.conf --pin echo"), "a.conf").exits(0);
    let entry = "statewalk conversation 5\nvariant add \"a.conf\" \"echo true\"\nsend \"PUT\"\n";
    bench.write("a/corpus/000000", entry);
    bench.statewalk("run -o a --runs 1000 --forbid echo -- ./server -c a.conf").exits(0);
    let bench = self::bench("ARGUMENT", "a.conf", LINES);
    run(&bench, &format!("-o a --runs {RUNS} --vary arguments --forbid -t"), "a.conf").exits(0);
}

#[test]
fn the_users_variants_share_a_campaign_that_is_continued_by_two_workers() {
    let bench = bench("FLAG", "a.conf", LINES);
    bench.write("b.conf", "verbose true\n");
    bench.write("statewalk.toml", "variant = ['-c b.conf', 'SERVER_MODE=old']\n");
    run(&bench, "-o out --runs 50000 --stop-on-finding", "a.conf").exits(1).says(BUG);
    let [(_, folder)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    bench.statewalk(&format!("replay {folder}")).exits(1).says("    SERVER_MODE=old");
    bench.assert_native(folder, BUG, Natively::Reproduces);
    assert!(
        bench.files("out/corpus").iter().any(|(_, text)| text.contains(r#"command "-c" "b.conf""#))
    );
    let edges = bench.status("out")["edges"].as_u64().unwrap();
    run(&bench, "-o out --runs 2000 -j 2 --no-config", "a.conf").exits(1);
    assert!(bench.status("out")["edges"].as_u64().unwrap() >= edges);
}

#[test]
fn a_fix_is_proved_with_the_variant() {
    let bench = bench("FLAG", "a.conf", LINES);
    bench.write(
        "seed",
        "statewalk conversation 5\nvariant add \"a.conf\" \"echo true\"\nsend \"PUT\"\n",
    );
    run(&bench, "-o out --runs 100", "a.conf").exits(1);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/variants/server.c");
    let text = fs::read_to_string(source).unwrap();
    let rebuild = |text: &str| {
        bench.write("server.c", text);
        bench.compile(&bench.path("server.c"), "address", "-DBUG=FLAG -o server");
        bench.statewalk("replay out")
    };
    let fixed = text.replace("{ OVERFLOW_THE_HEAP(); }", "{ puts(\"\"); }");
    rebuild(&fixed).exits(0).says("1 ok");
    rebuild(&fixed.replace("\"echo\"", "\"renamed\"")).exits(2).says("DIVERGED");
}

#[test]
fn a_mistake_in_the_options_is_named() {
    let bench = bench("NONE", "a.conf", LINES);
    bench.write("unread.conf", LINES);
    for (options, advice) in [
        ("--vary missing.conf", "cannot read missing.conf"),
        ("--vary unread.conf", "does not read"),
        ("--vary modules", "no regular file"),
        ("--vary-from modules", "add --vary FILE"),
        ("--variant --unknown", "does not start with"),
        ("--variant API_TOKEN=hunter2hunter2", "looks secret"),
        ("--variant -phunter2hunter2", "looks secret"),
    ] {
        run(&bench, &format!("--runs 10 {options}"), "a.conf")
            .exits(2)
            .says(advice)
            .omits("hunter2");
    }
}

#[test]
fn coverage_names_the_setting_that_blocks_a_branch() {
    let bench = bench("FLAG", "a.conf", LINES);
    run(&bench, "-o out --runs 2000", "a.conf").exits(0);
    let text = bench.statewalk("coverage out").exits(0).says("the setting config.echo").stdout;
    let (_, blocked) = text.split_once("blocked:").unwrap();
    assert!(!blocked.contains("read_file") && !blocked.contains(" main "), "{blocked}");
    bench.statewalk("report out -o -").exits(0).says("the setting config.echo");
}
