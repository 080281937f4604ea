//! `init`.

use crate::support::Bench;

#[test]
fn a_project_gets_a_file_that_builds_and_runs_it() {
    let bench = Bench::new();
    bench.shell("cp $REPOSITORY/tests/puzzles/puzzle.h .").exits(0);
    bench.write("Makefile", "server: server.c\n");
    bench.write("a \"b\".conf", "limit 1\n");
    bench.write(
        "server.c",
        r#"#include "puzzle.h"
        static const char *handle(const char *message, size_t length) { return length && *message ? "a" : "b"; }
        int main(void) { fgetc(fopen("a \"b\".conf", "r")); serve(handle); }"#,
    );
    bench.shell("statewalk init").exits(0).says("no server has been built here yet");
    bench.shell("statewalk init").exits(2).says("add --force");
    bench
        .shell("statewalk build; statewalk init --force; statewalk check")
        .exits(0)
        .says("is ready");
    let text = bench.read("statewalk.toml");
    assert!(
        text.contains("\ntarget = [\"./server\"]\n") && text.contains("tcp://127.0.0.1:7777"),
        "{text}"
    );

    // Each suggestion must work as it is written.
    bench.write("statewalk.toml", &text.replace("# vary", "vary").replace("# time", "time"));
    bench.shell("statewalk run --runs 10").exits(0).says("for target, vary, time");
    bench.shell("statewalk init --force -- /bin/false").exits(0).says("did not start");
}
