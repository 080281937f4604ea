//! Findings as SARIF.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Bench, Ended, readers};
use crate::{folder, notes, tool};

/// The run that `command` prints, which must satisfy the schema and what GitHub adds to it.
#[track_caller]
fn accepted(bench: &Bench, command: &mut Command) -> Value {
    let ended = Ended::from(command.output().unwrap()).exits(0);
    bench.write("log.sarif", &ended.stdout);
    let schema = readers::sarif_schema();
    // Debian's packages are for this Python, which need not be the first in PATH.
    let validate = ["-m", "jsonschema", "-i", "log.sarif", schema.to_str().unwrap()];
    let validated = tool(bench, "/usr/bin/python3", &validate);
    assert!(!validated.stderr.contains("No module"), "no jsonschema: run scripts/setup tests");
    validated.exits(0);

    let run = serde_json::from_str::<Value>(&ended.stdout).unwrap()["runs"][0].take();
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    for result in results(&run) {
        let rule = rules.iter().find(|rule| rule["id"] == result["ruleId"]).unwrap();
        for text in ["shortDescription", "fullDescription", "help"] {
            assert!(rule[text]["text"].is_string(), "{rule}");
        }
        assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
        for location in flow(result).into_iter().chain([&result["locations"][0]]) {
            let place = place(location);
            assert!(!place.starts_with([':', '/']) && !place.ends_with(":0"), "{place}");
        }
    }
    run
}

const REPORT: &str = "report out --format sarif -o -";

#[track_caller]
fn report(bench: &Bench, options: &str) -> Value {
    accepted(bench, &mut bench.command(&format!("{REPORT} {options}")))
}

#[track_caller]
fn report_from(bench: &Bench, folder: &str) -> Value {
    let mut command = bench.command("report --format sarif -o -");
    accepted(bench, command.arg(bench.path("out")).current_dir(bench.path(folder)))
}

fn results(run: &Value) -> &[Value] {
    run["results"].as_array().unwrap()
}

fn flow(result: &Value) -> Vec<&Value> {
    let steps = result["codeFlows"][0]["threadFlows"][0]["locations"].as_array();
    steps.into_iter().flatten().map(|step| &step["location"]).collect()
}

/// As `URI:LINE`.
fn place(location: &Value) -> String {
    let physical = &location["physicalLocation"];
    let uri = physical["artifactLocation"]["uri"].as_str().expect("a file");
    format!("{uri}:{}", physical["region"]["startLine"].as_u64().expect("a line"))
}

fn places(run: &Value) -> Vec<String> {
    results(run).iter().map(|result| place(&result["locations"][0])).collect()
}

fn suppressed(run: &Value) -> Vec<bool> {
    results(run).iter().map(|r| !r["suppressions"].as_array().unwrap().is_empty()).collect()
}

fn create(bench: &Bench, files: &[(&str, &str)]) {
    for (name, content) in files {
        fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
        bench.write(name, content);
    }
}

/// Adds a `segv` in the innermost of `frames`, each of which is `FUNCTION PLACE`.
fn add_finding(bench: &Bench, id: &str, frames: &[&str]) {
    let (function, place) = frames[0].split_once(' ').unwrap();
    let location = Some(place).filter(|place| !place.starts_with('('));
    let cause = json!({"kind": "segv", "function": function, "location": location, "key": id});
    let stack: String = (0..).zip(frames).map(|(n, frame)| format!("    #{n} {frame}\n")).collect();
    let file = |name| format!("out/findings/{id}/{name}");
    create(bench, &[(&file("cause.json"), &cause.to_string()), (&file("report.txt"), &stack)]);
}

#[test]
fn places_are_uris_relative_to_the_given_root() {
    let cause =
        |at: Value| json!({"kind": "segv", "function": "{lambda}", "location": at, "key": "k"});
    let report = "segv\n\n    #0 strlen (/lib (old)/libc.so.6+0x10)\n    \
        #1 f(int, char) /my src/a.c:7\n\nfreed here:\n    #0 g /my src/b.c:1\n";
    let bench = folder(&[
        ("findings/a/cause.json", cause("/my src/build/../lib/a#1.c:7".into())),
        ("findings/a/report.txt", report.into()),
        ("findings/a/native.json", json!({"format": 1, "reproduced": true, "detail": ""})),
        ("findings/b/cause.json", cause("/my src2/b.c:3:14".into())),
        ("findings/c/cause.json", cause(Value::Null)),
    ]);
    let run = accepted(&bench, bench.command(REPORT).args(["--source-root", "/my src"]));
    assert_eq!(run["originalUriBaseIds"]["SRCROOT"]["uri"], "file:///my%20src/");
    assert_eq!(run["tool"]["driver"]["rules"].as_array().unwrap().len(), 1);
    assert_eq!(places(&run), ["lib/a%231.c:7", "file:///my%20src2/b.c:3", "unknown:1"]);

    let first = &run["results"][0];
    assert_eq!(
        first["locations"][0]["physicalLocation"]["artifactLocation"]["uriBaseId"],
        "SRCROOT"
    );
    assert_eq!(first["message"]["text"], "segv in {{lambda}}. Its folder is findings/a.");
    assert_eq!(first["properties"]["reproducedNatively"], true);
    let frames = first["stacks"][0]["frames"].as_array().unwrap();
    let names: Vec<_> =
        frames.iter().map(|f| &f["location"]["logicalLocations"][0]["name"]).collect();
    assert_eq!(names, ["strlen", "f(int, char)"]);
    assert_eq!(frames[0]["module"], "/lib (old)/libc.so.6");
    assert_eq!(place(&frames[1]["location"]), "a.c:7");
}

#[test]
fn a_build_out_of_tree_is_named_from_the_repository_wherever_that_is() {
    let bench = notes();
    let source = "clone/my src/n\u{f6}tes.c";
    let text = fs::read_to_string(crate::support::puzzles().join("../../examples/notes.c"));
    create(&bench, &[("clone/.git/HEAD", ""), (source, &text.unwrap()), ("build/.keep", "")]);
    bench.compile(&bench.path("build/..").join(source), "address", "-o server");
    bench.statewalk("run -o out -i bug --runs 1 -- ./server").exits(1);
    let location = bench.status("out")["findings"][0]["location"].take();
    let line = location.as_str().unwrap().rsplit(':').next().unwrap();
    let expected = [format!("my%20src/n%C3%B6tes.c:{line}")];

    for folder in ["clone", "clone/my src", "build"] {
        assert_eq!(places(&report_from(&bench, folder)), expected, "from {folder}");
    }
    fs::rename(bench.path("clone"), bench.path("moved")).unwrap();
    let run = report_from(&bench, "moved/my src");
    assert_eq!(places(&run), expected);
    assert_eq!(flow(&run["results"][0])[0]["message"]["text"], "main");
    assert_eq!(places(&report(&bench, "--source-root moved")), expected);
    let lost = bench.statewalk(&format!("{REPORT} --source-root build")).exits(0);
    lost.says("name the sources with --source-root");
}

#[test]
fn paths_from_another_checkout_are_told_from_those_of_other_projects() {
    let bench = folder(&[]);
    let files = ["repo/.git", "repo/util.c", "repo/src/util.c", "repo/src/main.c", "repo/string.h"];
    create(&bench, &files.map(|name| (name, "")));
    symlink("repo/src", bench.path("link")).unwrap();
    let here = |name: &str| format!("f {}:9", bench.path(name).display());
    let main = "main /ci/job/src/main.c:3";
    add_finding(&bench, "a", &["f /ci/job/build/../src/util.c:1"]);
    add_finding(&bench, "b", &["f /ci/job/util.c:2", main]);
    add_finding(&bench, "c", &["f /opt/zlib/util.c:8", "g /ci/job/src/util.c:4", main]);
    add_finding(&bench, "d", &["f /opt/zlib/src/util.c:8", &here("repo/src/main.c")]);
    add_finding(&bench, "e", &["f /usr/include/string.h:5"]);
    add_finding(&bench, "f", &["f ../src/util.c:6:2"]);
    add_finding(&bench, "g", &["f ./stdlib/util.c:8", main]);
    add_finding(&bench, "h", &[&here("link/../util.c")]);
    add_finding(&bench, "i", &["f /cargo/registry/src/index/zip-1.0/src/util.c:8", main]);
    let run = report_from(&bench, "repo/src");
    let expected = [
        "src/util.c:1",
        "util.c:2",
        "src/util.c:4",
        "src/main.c:9",
        "file:///usr/include/string.h:5",
        "src/util.c:6",
        "src/main.c:3",
        "util.c:9",
        "src/main.c:3",
    ];
    assert_eq!(places(&run), expected);
    let steps: Vec<_> = flow(&run["results"][2]).into_iter().map(place).collect();
    assert_eq!(steps, ["src/main.c:3", "src/util.c:4"]);
}

#[test]
fn a_path_without_its_folder_is_found_by_its_function() {
    let bench = folder(&[]);
    let subject = "\nvoid login(void) {\n    abort();\n}\n";
    let test = "void test(void) { login();\n    check();\n}\n";
    create(&bench, &[(".git", ""), ("checks/auth.c", test), ("src/ftp/auth.c", subject)]);
    add_finding(&bench, "a", &["login ./auth.c:3"]);
    add_finding(&bench, "b", &["of_a_library ./auth.c:3"]);
    assert_eq!(places(&report(&bench, "")), ["src/ftp/auth.c:3", "auth.c:3"]);
}

#[test]
fn a_stripped_program_is_its_own_location() {
    let bench = notes();
    tool(&bench, "strip", &["server"]).exits(0);
    bench.statewalk("run -o out -i bug --runs 1 -- ./server").exits(1);
    bench.statewalk(REPORT).exits(0).says("has no source file");
    assert_eq!(places(&report(&bench, "--source-root /elsewhere")), ["server:1"]);
    let above = bench.path("").canonicalize().unwrap();
    let name = above.file_name().unwrap().to_str().unwrap();
    assert_eq!(places(&report(&bench, "--source-root ..")), [format!("{name}/server:1")]);
}

#[test]
fn a_deep_stack_is_cut() {
    let bench = folder(&[]);
    add_finding(&bench, "a", &["f /src/a.c:1"; 2000]);
    assert_eq!(flow(&report(&bench, "--source-root /src")["results"][0]).len(), 100);
}

#[test]
fn the_fingerprint_depends_on_the_key_alone() {
    let cause = |key, at| json!({"kind": "segv", "function": "f", "location": at, "key": key});
    let bench = folder(&[
        ("findings/a/cause.json", cause("abc", "/one/a.c:7")),
        ("findings/b/cause.json", cause("abc", "/two/a.c:90")),
        ("findings/c/cause.json", cause("abd", "/one/a.c:7")),
    ]);
    let run = report(&bench, "");
    let prints: Vec<_> = results(&run).iter().map(|r| &r["partialFingerprints"]).collect();
    // The start of the SHA-256 of "abc". Another value would reopen every user's alerts.
    let expected =
        json!({"primaryLocationLineHash": "ba7816bf8f01cfea:1", "statewalkCause/v1": "abc"});
    assert_eq!(prints[..2], [&expected, &expected]);
    assert_ne!(prints[2]["primaryLocationLineHash"], expected["primaryLocationLineHash"]);
}

#[test]
fn only_a_fixed_finding_has_no_result() {
    let bench = folder(&[]);
    assert!(results(&report(&bench, "")).is_empty());
    for verdict in ["diverged", "failing", "fixed"] {
        add_finding(&bench, verdict, &["f /src/a.c:1"]);
        let recheck = json!({"format": 1, "verdict": verdict}).to_string();
        bench.write(&format!("out/findings/{verdict}/verdict.json"), &recheck);
    }
    add_finding(&bench, "new", &["f /src/a.c:1"]);
    let run = report(&bench, "");
    let verdicts: Vec<_> =
        results(&run).iter().map(|r| r["properties"]["verdict"].as_str()).collect();
    assert_eq!(verdicts, [Some("diverged"), Some("failing"), None]);
}

#[test]
fn ignore_suppresses_from_the_command_line_and_the_configuration() {
    let bench = folder(&[]);
    add_finding(&bench, "a", &["parse /src/a.c:1"]);
    add_finding(&bench, "b", &["store /src/a.c:2"]);
    assert_eq!(suppressed(&report(&bench, "")), [false, false]);
    let run = report(&bench, "--ignore store");
    assert_eq!(suppressed(&run), [false, true]);
    assert_eq!(run["results"][1]["suppressions"][0]["kind"], "external");
    create(&bench, &[("statewalk.toml", "ignore = ['known.txt']\n"), ("known.txt", "parse\n")]);
    assert_eq!(suppressed(&report(&bench, "")), [true, false]);
    bench.statewalk(&format!("{REPORT} --ignore lost.txt")).exits(2).says("no such file");
}

#[test]
fn a_campaign_remembers_what_its_latest_run_ignored() {
    let bench = notes();
    let run = |options: &str| {
        bench.statewalk(&format!("run -o out -i bug --runs 1 {options} -- ./server"))
    };
    run("").exits(1);
    run(&format!("--ignore {}", bench.findings("out")[0].1)).exits(0);
    assert_eq!(suppressed(&report(&bench, "")), [true]);
    assert_eq!(suppressed(&report(&bench, "--ignore hang")), [true]);
    run("").exits(1);
    assert_eq!(suppressed(&report(&bench, "")), [false]);
}
