//! One bug is one finding, for as long as it lives.

use crate::server;
use crate::support::{Bench, clang};

const HELPERS: &str = "
static void insist(int holds) { if (!holds) abort(); }
PLANTED static void complain(const char *why) { fprintf(stderr, \"%s\\n\", why); abort(); }
#define DEMAND(condition) ((condition) ? (void)0 : complain(#condition))
PLANTED static void release(void *block) { free(block); }
PLANTED static void transfer(volatile char *to, const char *from, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = from[i];
}
struct session { int count, mode; };
static struct session *volatile session;
static int exits;
PLANTED static void count(void) { session->count++; }
PLANTED static void toggle(void) { session->mode ^= 1; }
";

/// Nine bugs. `Q` frees early, and so does the first `X`.
const BODY: &str = "
if (!session) session = calloc(1, sizeof *session);
char *volatile block = malloc(4);
if (*message == 'a') insist(length > 5);
if (*message == 'b') insist(length > 6);
DEMAND(*message != 'c');
DEMAND(*message != 'd');
if (*message == 'e') transfer(block, \"too long\", 8);
if (*message == 'f') transfer(block + 2, \"long\", 4);
if (*message == 'g') release(block);
if (*message == 'Q') release(session);
if (*message == 'X' && !exits++) release(session);
if (*message == '1') count();
if (*message == '2') toggle();
release(block);
";

const SEEDS: &[&[&str]] = &[
    &["a"],
    &["b"],
    &["c"],
    &["d"],
    &["e"],
    &["f"],
    &["g"],
    &["Q", "1"],
    &["Q", "2"],
    &["Q", "Q"],
    &["X", "1"],
];
/// Each seed is played, and again without its last step if it has two.
const RUN: &str = "run -i seeds --runs 15 --seed 1";

fn found() -> Bench {
    let bench = Bench::with_server(&server(HELPERS, BODY));
    bench.seeds(SEEDS);
    bench.statewalk(&format!("{RUN} -o out -- ./server")).exits(1);
    bench
}

fn edited(body: &str) -> String {
    let body = body.replace(
        "char *volatile",
        "// A remark.\nif (length > 400) puts(\"long\");\nchar *volatile",
    );
    format!("\n\nint unrelated(void) {{ return 1; }}\n{}", server(HELPERS, &body))
}

#[test]
fn helpers_are_passed_over_and_uses_are_grouped_by_their_free() {
    let bench = found();
    assert_eq!(bench.each("out", "id").len(), 9);
    let status = bench.status("out");
    let grouped: Vec<_> = status["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["others"].is_array())
        .collect();
    let [early] = grouped[..] else { panic!("{grouped:?}") };
    assert_eq!(early["freed"]["function"], "handle");
    assert_eq!(early["others"].as_array().unwrap().len(), 2);
    let summary = bench.statewalk("status out").exits(0);
    summary.says("use-after-free in toggle").says("double-free in handle").says("holds 3 failures");
    bench.statewalk("report out").exits(0);
    assert!(bench.read("out/report.html").contains("others/2: "));

    // The finding is fixed only when every use is.
    let folder = format!("out/findings/{}", early["id"].as_str().unwrap());
    let verdict = || {
        bench.statewalk(&format!("{RUN} -o out -- ./server")).exits(1);
        bench.read(&format!("{folder}/verdict.json"))
    };
    bench.build_server(&server(HELPERS, &BODY.replace("count();", "length = 0;")), "address");
    bench
        .statewalk(&format!("replay {folder}"))
        .exits(1)
        .says("ok      ")
        .says(&format!("FAILED  {folder}/others/"));
    assert!(verdict().contains("\"failing\""));
    bench.build_server(
        &server(HELPERS, &BODY.replace("'Q') release(session)", "'Q') length = 0")),
        "address",
    );
    bench.statewalk(&format!("replay {folder}")).exits(0);
    assert!(verdict().contains("\"fixed\""));
}

#[test]
fn ids_outlast_edits_a_move_and_another_compiler() {
    let first = found();
    let ids = first.each("out", "id");
    let fingerprints = |bench: &Bench| {
        let log = bench.statewalk("report out --format sarif -o -").exits(0).stdout;
        log.lines()
            .filter(|line| line.contains("primaryLocationLineHash"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    for (compiler, flags) in [(clang::newest(), "-- sh"), ("clang-14", "--gcc -- sh")] {
        let bench = Bench::with_clang(compiler);
        bench.write("server.c", &format!("#include \"puzzle.h\"\n{}", edited(BODY)));
        let mut build = bench.command(&format!("build {flags} -c"));
        build.arg("$CC -w -O2 -I \"$0\" server.c -o server").arg(crate::support::puzzles());
        assert!(build.status().unwrap().success());
        bench.seeds(SEEDS);
        bench.statewalk(&format!("{RUN} -o out -- ./server")).exits(1);
        assert_eq!(bench.each("out", "id"), ids, "{flags}");
        assert_eq!(fingerprints(&bench), fingerprints(&first));
        bench.statewalk(&format!("{RUN} -o quiet --ignore {} -- ./server", ids.join(","))).exits(0);
    }
}

#[test]
fn a_finding_follows_its_bug_and_its_id_goes_on_naming_it() {
    let bench = found();
    let (ids, places) = (bench.each("out", "id"), bench.each("out", "location"));
    // One of the statements that fail is edited too.
    bench.build_server(&edited(&BODY.replace("length > 5", "length >= 6")), "address");
    let ignore = format!("--ignore {}", ids.join(","));
    bench.statewalk(&format!("replay out {ignore}")).exits(0).says("9 ignored");
    bench.statewalk(&format!("{RUN} -o out {ignore} -- ./server")).exits(0).omits("finding:");
    assert_eq!(bench.each("out", "id"), ids);
    assert_eq!(bench.each("out", "verdict"), ["failing"; 9]);
    assert!(bench.each("out", "location").iter().zip(&places).all(|(now, then)| now != then));
    bench.statewalk(&format!("{RUN} -o out -- ./server")).exits(1).omits("finding:");
    bench.statewalk(&format!("{RUN} -o new --ignore out -- ./server")).exits(0);
}

#[test]
fn lambdas_after_a_raw_string_are_told_apart_at_their_lines() {
    let source = r#"#include "puzzle.h"
struct Key { int n; bool operator<(const Key &other) const { return n < other.n; } };
const char *page = R"html(<p>
{ )"
</p>)html";
enum Phase { OUTSIDE, INSIDE } phase;
char *volatile block = (char *)malloc(1);
static void (*const commands[])(size_t) = {
    [](size_t at) { block[at] = 1; },
    [](size_t at) { block[at + 1] = 2; },
};
int main() {
    serve([](const char *message, size_t length) {
        phase = INSIDE;
        if (*message == 'a' || *message == 'b') commands[*message - 'a'](length);
        if (*message == 'c') [=] { block[length + 2] = 3; }();
        if (*message == 'd') [=] { block[length + 3] = 4; }();
        return page;
    });
}"#;
    let bench = Bench::new();
    bench.write("server.cc", source);
    bench.compile(&bench.path("server.cc"), "address", "-o server");
    bench.seeds(&[&["a"], &["b"], &["c"], &["d"]]);
    bench.statewalk("run -i seeds -o out --runs 4 -- ./server").exits(1);
    let mut lines: Vec<u32> = bench
        .each("out", "location")
        .iter()
        .map(|it| it.rsplit(':').next().unwrap().parse().unwrap())
        .collect();
    lines.sort();
    assert_eq!(lines, [9, 10, 16, 17]);
}

#[test]
fn with_no_source_a_finding_outlasts_lines_above_its_function() {
    let bench = Bench::new();
    bench.seeds(SEEDS);
    let ids = |out: &str, above: &str| {
        bench.build_server(&format!("{above}{}", server(HELPERS, BODY)), "address");
        std::fs::remove_file(bench.path("server.c")).unwrap();
        bench.statewalk(&format!("{RUN} -o {out} -- ./server")).exits(1);
        bench.each(out, "id")
    };
    let first = ids("first", "");
    // `complain` never returns, which its machine code shows.
    assert_eq!(first.iter().filter(|id| id.starts_with("abort-handle")).count(), 2);
    assert_eq!(ids("second", "\n\n\n"), first);
}
