//! `statewalk.toml`, the completions and the man pages.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use support::{Bench, Ended};

/// A bench with the example as `project/notes`, and a seed that shows its bug.
fn project() -> Bench {
    let bench = Bench::new();
    fs::create_dir_all(bench.path("project/seeds")).unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/notes.c");
    bench.compile(&source, "address", "-o project/notes");
    let steps = ["LOGIN", "DRAFT a", "LOGOUT", "LOGIN", "SHOW"].map(|s| format!("send \"{s}\"\n"));
    bench.write("project/seeds/bug", &format!("statewalk conversation 1\n{}", steps.concat()));
    bench
}

#[test]
fn a_file_gives_the_target_and_options_with_paths_from_its_own_folder() {
    let bench = project();
    bench.write("project/motd", "hello");
    bench.write(
        "project/statewalk.toml",
        "target = './notes'\nseeds = ['seeds']\nout = 'results'\nruns = 50\nseed = 0x10\n\
         file = '/etc/motd=motd'\nschedule = 'uniform'\n[status]\njson = true\n",
    );
    let with_file = |line: &str| {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        bench.statewalk(&format!("{command} --config project/statewalk.toml {rest}"))
    };
    with_file("run").exits(1).says("using project/statewalk.toml for target, seeds, out, runs");
    let status = bench.status("project/results");
    assert_eq!((&status["runs"], &status["seed"]), (&50.into(), &16.into()));
    with_file("status").exits(0).says("\"runs\": 50");
    with_file("check").exits(1).says("for target, seeds, file\n");
    // To `states`, -i is a corpus to measure, so the seeds are not its own.
    with_file("states").exits(0).says("for target, file\n");

    with_file("coverage").exits(0).says("for out\n");
    with_file("coverage -i project/seeds").exits(0).says("for target, file\n");

    // A finding knows its target, and a bare seed does not.
    let finding = &bench.findings("project/results")[0].1;
    with_file(&format!("replay {finding}")).exits(1).omits("using");
    with_file("replay project/seeds/bug").exits(1).says("for target, file\n");

    // The command line wins, also over a key that it conflicts with.
    bench.write("hello", "HELLO");
    with_file("run -o other -i hello --runs 7 --stage 1 -- project/notes").exits(0);
    assert_eq!(bench.status("other")["runs"], 7);
}

#[test]
fn the_file_here_is_found_however_it_was_saved_unless_it_is_declined() {
    let bench = Bench::new();
    let text =
        "[build]\r\nsanitizer = ['none']\r\ncommand = \"sh -c 'echo é $STATEWALK_SANITIZER'\"\r\n";
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let old_mac = text.replace('\n', "").into_bytes();
    for bytes in [text.into(), old_mac, format!("\u{feff}{text}").into_bytes(), wide] {
        fs::write(bench.path("statewalk.toml"), bytes).unwrap();
        bench.statewalk("build").exits(0).says("using statewalk.toml").says("é none");
    }
    bench.statewalk("build --no-config").exits(2).says("required").omits("using");
    bench.statewalk("build --config absent").exits(2).says("cannot read absent");
}

#[test]
fn a_slip_is_named_with_its_line() {
    let bench = Bench::new();
    for (text, message) in [
        (
            "memory-limt = 1",
            "line 2: `memory-limt` is no option of run; did you mean `memory-limit`",
        ),
        ("x = 'words'", "did you mean `dictionary`"),
        ("sanitizer = 'none'", "it belongs under [build]"),
        ("[biuld]", "line 2: there is no table [biuld]; did you mean [build]"),
        ("[target]", "is a key and not a table"),
        ("[check]\n\nlisten = 'x'", "line 4: `listen`: \"x\" will not do: give PORT"),
        ("role = 'host'", "choose among server, client, inetd"),
        ("stop-on-finding = 'yes'", "true or false"),
        ("time = [1, 2]", "one value"),
        ("time = 10m", "line 2: this is not TOML"),
        ("runs =\u{a0}1", "U+00A0 only looks like a space"),
        ("", "statewalk.toml holds no settings"),
        ("[replay]\nno-isolation = true", "must be typed"),
        ("target = []", "name a program"),
        ("target = './a > log'", "no shell reads it"),
        ("hang_budget = 1\nhang-budget = 2", "line 3: `hang-budget` is given twice"),
        (&format!("seeds = {}", "[".repeat(100_000)), "line 2"),
        (&"#".repeat(1 << 20), "larger than 1 MiB"),
    ] {
        bench.write("statewalk.toml", &format!("# Notes\n{text}\n"));
        bench.statewalk("run").exits(2).says(message);
    }
    bench.statewalk("run --help").exits(0).says("--no-config");
}

#[test]
fn a_key_needs_and_excludes_what_its_option_does() {
    let bench = Bench::new();
    let with = |keys: &str, line: &str| {
        bench.write("statewalk.toml", &format!("target = './absent'\n{keys}\n"));
        bench.statewalk(line).exits(2)
    };
    with("peer = './absent'", "record -o seeds").says("for target, peer").omits("required");
    with("peer-input = 'typed'", "check").says("required").says("--peer");
    with("schedule = 'uniform'\nstage = 1", "run").says("cannot be used with");
    with("[replay]\nnative = true", "replay absent --leaks").omits("required");
    with("[replay]\nnative = false", "replay absent --leaks").says("--native is required");
    with("", "record -o seeds").says("required").says("--peer");
    bench.write("statewalk.toml", "[states]\nseeds = 'absent'\n");
    bench.statewalk("states").exits(2).says("for seeds").omits("required");
}

#[test]
fn bash_completes_commands_and_options() {
    let bench = Bench::new();
    bench.write("script", &bench.statewalk("completions bash").exits(0).stdout);
    let complete = |words: &str| {
        let script = format!(
            ". ./script; COMP_WORDS=(statewalk {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _statewalk statewalk \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[*]}}"
        );
        let bash = Command::new("bash").args(["-c", &script]).current_dir(bench.path("")).output();
        Ended::from(bash.unwrap()).exits(0).stdout
    };
    assert_eq!(complete("afl"), "aflnet\n");
    assert_eq!(complete("run --no-con"), "--no-config\n");
    assert_eq!(complete("wor"), "\n");
}

#[test]
fn each_command_has_a_man_page() {
    let bench = Bench::new();
    bench.statewalk("man").exits(0).says("statewalk\\-run(1)").omits("worker");
    let page = bench.statewalk("man run").exits(0).says("stop\\-on\\-finding").stdout;
    bench.statewalk("man -o pages").exits(0);
    assert!(bench.files("pages").contains(&("statewalk-run.1".into(), page)));
    bench.statewalk("man rum").exits(2).says("choose among init, build");
}

#[test]
fn the_help_lists_the_targets_options_under_the_first_heading() {
    let bench = Bench::new();
    for command in ["run", "check", "replay"] {
        let help = bench.statewalk(&format!("{command} --help")).exits(0).stdout;
        let (before, _) = help.split_once("--memory-limit <").unwrap();
        let heading = before.lines().rfind(|line| line.starts_with(char::is_uppercase));
        assert_eq!(heading, Some("Options:"), "in the help of {command}");
    }
}
