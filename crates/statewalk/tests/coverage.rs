//! `statewalk coverage`, against lines whose fate is known.

mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use support::{Bench, Ended, puzzles, readers};

/// A line that ends in `RAN` runs, and one that ends in `NOT` does not.
const SERVER: &str = r#"#include "puzzle.h"
#include <dlfcn.h>
#include <sys/wait.h>
volatile int a, b, c, table[256];
// </pre><script>alert(1)</script> &amp;
static inline void inlined(void) {
    c += 3; // RAN
}
__attribute__((noinline)) void never(void) {
    a = 7; // NOT
    b = 8; // NOT
}
__attribute__((noinline)) static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "ONE")) { // RAN
        a += message[1]; // RAN
        b += message[2]; // RAN
        inlined(); // RAN
        puts(message); // RAN
    }
    if (starts_with(message, "TWO")) { // RAN
        a -= message[3]; // NOT
        never(); // NOT
        b -= message[4]; // NOT
        c -= (int)length; // NOT
        exit(3); // NOT
    }
    if (starts_with(message, "FORK")) { // RAN
        if (fork() == 0) { // RAN
            c ^= message[1]; // RAN
            _exit(0); // RAN
        }
        wait(NULL); // RAN
    }
    if (starts_with(message, "LOAD")) { // RAN
        void *plugin = dlopen("./plugin.so", RTLD_NOW); // RAN
        ((void (*)(int))dlsym(plugin, "greet"))(1); // RAN
    }
    return "ok\n";
}
int main(int count, char **words) {
    if (count > 5) { // RAN
        puts(words[5]); // NOT
        abort(); // NOT
    }
    int i = 0;
    do {
        table[i] = i; // RAN
    } while (++i < 256);
    serve(handle); // RAN
}
"#;

const PLUGIN: &str = r#"#include <stdio.h>
volatile int greeted;
void greet(int times) {
    if (times == 2) { // RAN
        puts("twice"); // NOT
        greeted += 2; // NOT
    }
    greeted *= 5; // RAN
}
"#;

const BUILD: &str = r#"$CC $F -w server.c -o server -ldl
    $CC $F -w -shared -fPIC plugin.c -o plugin.so"#;

fn bench(clang: &'static str) -> Bench {
    let bench = Bench::with_clang(clang);
    bench.write("server.c", SERVER);
    bench.write("plugin.c", PLUGIN);
    fs::copy(puzzles().join("puzzle.h"), bench.path("puzzle.h")).unwrap();
    fs::create_dir(bench.path("seeds")).unwrap();
    for message in ["ONE", "FORK", "LOAD"] {
        bench.write(&format!("seeds/{message}"), message);
    }
    bench
}

fn build(bench: &Bench, options: &str, flags: &str) {
    let mut command = bench.command(&format!("build {options} -- sh -ec"));
    Ended::from(command.arg(BUILD).env("F", flags).output().unwrap()).exits(0);
}

fn tool(bench: &Bench, script: &str) -> Ended {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(bench.path(""));
    let ended = Ended::from(command.output().unwrap());
    assert_ne!(ended.status, Some(127), "run scripts/setup tests: {}", ended.stderr);
    ended.exits(0)
}

/// The count of each line of `file` in a tracefile.
fn lines(tracefile: &str, file: &str) -> BTreeMap<usize, u64> {
    let record = tracefile.split("end_of_record").find(|text| text.contains(&format!("/{file}\n")));
    let rows =
        record.expect(file).lines().filter_map(|row| row.strip_prefix("DA:")?.split_once(','));
    rows.map(|(line, count)| (line.parse().unwrap(), count.parse().unwrap())).collect()
}

/// Has genhtml 2 and the system's genhtml, each in its own format, show all that `command` counts.
#[track_caller]
fn genhtml_reads(bench: &Bench, command: &str) {
    let is_old = tool(bench, "genhtml --version").stdout.contains("version 1.");
    let readers = [(readers::genhtml_2(), 2), ("genhtml".into(), if is_old { 1 } else { 2 })];
    for (genhtml, version) in readers {
        let options = format!("coverage --json --lcov {version}.info --lcov-version {version}");
        let json = bench.statewalk(&command.replacen("coverage", &options, 1)).exits(0).stdout;
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        let summary = |what: &str| {
            let files = json["files"].as_array().unwrap();
            let sum = |key| files.iter().map(|file| file[what][key].as_u64().unwrap()).sum::<u64>();
            format!("({} of {} {what})", sum("reached"), sum("total"))
        };
        read(bench, &genhtml, &format!("{version}.info"))
            .says(&summary("lines"))
            .says(&summary("functions"));
    }
    read(bench, "genhtml".as_ref(), "2.info");
}

#[track_caller]
fn read(bench: &Bench, genhtml: &Path, tracefile: &str) -> Ended {
    let ended = tool(bench, &format!("'{}' -o pages {tracefile}", genhtml.display()));
    assert_eq!(ended.stderr, "");
    ended.omits("WARNING")
}

#[track_caller]
fn agrees(bench: &Bench, sources: &[(&str, &str)], what: &str) {
    let ended = bench.statewalk("coverage -i seeds --lcov out.info -- ./server");
    ended.exits(0).omits("warning");
    let tracefile = fs::read_to_string(bench.path("out.info")).unwrap();
    for (file, source) in sources {
        let counts = lines(&tracefile, file);
        for (number, line) in (1..).zip(source.lines()) {
            if line.ends_with("RAN") || line.ends_with("NOT") {
                let ran = counts.get(&number).map(|&count| count > 0);
                assert_eq!(ran, Some(line.ends_with("RAN")), "{what}: {file}:{number}: {line}");
            }
        }
    }
    genhtml_reads(bench, "coverage -i seeds -- ./server");
}

const SOURCES: [(&str, &str); 2] = [("server.c", SERVER), ("plugin.c", PLUGIN)];

#[test]
fn lines_are_true_in_start_up_children_and_plugins() {
    for (clang, options, flags) in [
        ("clang-14", "", "-O1"),
        ("clang-14", "--sanitizer none", "-O0 -fno-pie -no-pie"),
        (support::clang::newest(), "--sanitizer address,undefined", "-O2"),
        ("clang-14", "--gcc --sanitizer none", "-O1"),
    ] {
        let bench = bench(clang);
        build(&bench, options, flags);
        agrees(&bench, &SOURCES, &format!("{clang} {options} {flags}"));
    }
}

#[test]
fn breakpoints_give_lines_as_far_as_there_is_debug_information() {
    let bench = bench("clang-14");
    tool(&bench, &format!("CC=clang-14 F='-g -O1'\n{BUILD}"));
    agrees(&bench, &SOURCES, "breakpoints");
    tool(&bench, "objcopy --only-keep-debug server server.debug; strip server");
    bench
        .statewalk("coverage -i seeds -- ./server")
        .exits(0)
        .says("server has no debug information");
    tool(&bench, "objcopy --add-gnu-debuglink=server.debug server");
    agrees(&bench, &SOURCES, "a separate debug file");
}

#[test]
fn rust_has_lines_and_its_library_is_left_out() {
    const MAIN: &str = r#"use std::io::Read;
fn main() {
    for mut stream in std::net::TcpListener::bind("127.0.0.1:7777").unwrap().incoming().flatten() {
        let mut buffer = [0; 64];
        while let Ok(1..) = stream.read(&mut buffer) { // RAN
            if buffer[0] == b'O' {
                println!("one"); // RAN
                let unless = |byte: &u8| *byte == b'x' && std::env::var("X").is_ok_and(|x| x == "y");
                std::hint::black_box(buffer.iter().any(unless));
            }
            if buffer[0] == b'T' {
                eprintln!("two"); // NOT
                std::process::exit(2); // NOT
            }
        }
    }
}
"#;
    let bench = bench("clang-14");
    bench.write("main.rs", MAIN);
    let manifest = "[package]\nname = 'server'\nedition = '2021'\n";
    bench.write("Cargo.toml", &format!("{manifest}[[bin]]\nname = 'server'\npath = 'main.rs'\n"));
    bench.statewalk("build -- cargo build --release --offline --target-dir target").exits(0);
    fs::copy(bench.path("target/x86_64-unknown-linux-gnu/release/server"), bench.path("server"))
        .unwrap();
    agrees(&bench, &[("main.rs", MAIN)], "Rust");
    assert_eq!(fs::read_to_string(bench.path("out.info")).unwrap().matches("SF:").count(), 1);
}

#[test]
fn genhtml_reads_functions_that_share_lines() {
    let bench = bench("clang-14");
    bench.write("server.cc", include_str!("coverage/shared_lines.cc"));
    for (options, flags) in [("", "-O0"), ("", "-O2"), ("--gcc --sanitizer none", "-O1")] {
        let mut command = bench.command(&format!("build {options} -- sh -ec"));
        let script = format!("$CXX {flags} -std=c++17 -w server.cc -o server");
        Ended::from(command.arg(script).output().unwrap()).exits(0);
        genhtml_reads(&bench, "coverage -i seeds -- ./server");
        let tracefile = fs::read_to_string(bench.path("2.info")).unwrap();
        let is_entered = |name: &str| {
            let mut counts = tracefile.lines().filter_map(|row| row.strip_prefix("FNDA:"));
            !counts.find(|row| row.contains(name)).expect(name).starts_with("0,")
        };
        assert!(is_entered("pick(int)") && !is_entered("pick(char const*)"), "{flags}");
        assert!(is_entered("scale<int") && !is_entered("scale<double"), "{flags}");
    }
}

#[test]
fn the_tracefile_leaves_out_source_that_genhtml_cannot_show() {
    let bench = bench("clang-14");
    let generated = "#line 1 \"gone.y\"\nvoid parse(void) { a++; }\n\
        #line 2 \"short.l\"\nvoid scan(void) { b++; }\nvoid past(void) { c++; }\n";
    bench.write("server.c", &format!("{SERVER}{generated}"));
    bench.write("short.l", "%%\n. b++;");
    build(&bench, "--sanitizer none", "-O1");
    let cover = || bench.statewalk("coverage -i seeds --lcov out.info -- ./server").exits(0);
    let tracefile = || fs::read_to_string(bench.path("out.info")).unwrap();
    cover().says("cannot be read: /").says("gone.y").says("past the end").says("short.l");
    read(&bench, &readers::genhtml_2(), "out.info").says("short.l").omits("gone.y");
    assert_eq!(lines(&tracefile(), "short.l"), [(2, 0)].into());

    tool(&bench, "rm server.c plugin.c puzzle.h short.l");
    cover().says("none of the source files is here");
    assert_eq!(lines(&tracefile(), "gone.y"), [(1, 0)].into());
}

#[test]
fn sources_are_found_when_the_build_hides_their_folder() {
    let bench = bench("clang-14");
    tool(&bench, "mkdir checks src; mv *.c *.h src; yes 'check();' | head -99 >checks/server.c");
    let script =
        format!("cd src; F=\"-O1 -ffile-prefix-map=$PWD=.\"\n{BUILD}\nmv server plugin.so ..");
    Ended::from(bench.command("build -- sh -ec").arg(script).output().unwrap()).exits(0);
    agrees(&bench, &[("src/server.c", SERVER), ("src/plugin.c", PLUGIN)], "a prefix map");
}

#[test]
fn a_campaign_is_shown_in_every_form() {
    let bench = bench("clang-14");
    build(&bench, "--sanitizer none", "-O1");
    bench.statewalk("coverage").exits(2).says("statewalk-out holds no campaign");
    bench.statewalk("run -i seeds --runs 3 --seed 1 -- ./server").exits(0);
    bench.statewalk("coverage --html no/page.html").exits(2).says("there is no folder no");
    let table = bench.statewalk("coverage --html page.html --lcov out.info").exits(0);
    let table = table.says("yes      handle  server.c:21-25").says("no       never  server.c:9-12");

    let json = bench.statewalk("coverage --json").exits(0).stdout;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["functions"][0]["name"], "handle");
    let (reached, total) = (&json["lines"]["reached"], &json["lines"]["total"]);
    table.says(&format!("{reached}/{total} lines"));
    read(&bench, &readers::genhtml_2(), "out.info").says(&format!("({reached} of {total} lines)"));

    let page = fs::read_to_string(bench.path("page.html")).unwrap();
    assert!(page.contains("&lt;/pre&gt;&lt;script&gt;alert(1)&lt;/script&gt; &amp;amp;"));
    assert!(!page.contains("<script"));
    let row = |text: &str| page.lines().find(|row| row.contains(text)).unwrap();
    assert!(row("a = 7;").contains("class=miss") && row("c += 3;").contains("class=hit"));
}
