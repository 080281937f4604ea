//! The header, and SGFuzz's call.

use std::process::Command;

use crate::support::{Bench, Ended};
use crate::{json, write_conversation};

/// Uses every macro, and has each argument count its evaluations.
const EVERY_MACRO: &str = r#"
static int calls;
static int next(void) { return ++calls; }
static void annotate(void) {
    statewalk_state("phase", next());
    IJON_SET(next());
    IJON_INC(next());
    IJON_MAX(next());
    IJON_MIN(next());
    IJON_DIST(next(), 10);
    IJON_CMP(next(), 0);
    IJON_STRDIST("abc", next() ? "abd" : "");
    IJON_STATE(next());
    ijon_xor_state(next());
    ijon_push_state(next());
}
"#;

#[test]
fn the_header_does_nothing_with_a_plain_compiler() {
    let bench = Bench::new();
    bench.write("statewalk.h", &bench.statewalk("header").exits(0).stdout);
    let main = "int main(void) { annotate(); return calls; }";
    bench.write("plain.c", &format!("#include \"statewalk.h\"\n{EVERY_MACRO}{main}\n"));
    for compiler in [
        "gcc -std=c89",
        "clang-14 -std=c11",
        "g++ -x c++ -std=c++98",
        &format!("{} -x c++ -std=c++20", crate::support::clang::newest()),
    ] {
        let script = format!("{compiler} -Wall -Wextra -pedantic -Werror plain.c && ./a.out");
        let output = Command::new("sh").args(["-c", &script]).current_dir(bench.path("")).output();
        Ended::from(output.unwrap()).exits(11);
    }
}

#[test]
fn every_annotation_is_reported_from_c_and_cpp() {
    let bench = Bench::new();
    let source = format!(
        r#"#include "puzzle.h"
        #include <statewalk.h>
        {EVERY_MACRO}
        static const char *handle(const char *m, size_t n) {{ annotate(); return m + n; }}
        int main(void) {{ serve(handle); }}"#
    );
    write_conversation(&bench, "talk", &["x"]);
    for file in ["server.c", "server.cc"] {
        bench.write(file, &source);
        bench.compile(file.as_ref(), "address", "-o server");
        let replay = bench.statewalk("replay talk -- ./server").exits(0);
        let lines = replay.stdout.lines().filter(|line| line.starts_with("~ "));
        let values: Vec<_> = lines.map(|line| line.rsplit(": ").next().unwrap()).collect();
        assert_eq!(values, ["1", "2", "3", "4", "5", "4", "3", "2", "9 -> 10", "11"]);
        replay.says("~ phase: 1").says(&format!("~ {file}:8:next(): 2"));

        let listed = json(bench.statewalk("states --json -- ./server"));
        let variables = listed["variables"].as_array().unwrap();
        let phase = variables.iter().find(|variable| variable["name"] == "phase").unwrap();
        assert_eq!((&phase["kind"], &listed["watched"]), (&"reported".into(), &10.into()));
        bench
            .statewalk("states --all --block-variable phase -- ./server")
            .says("not watched\n")
            .says("    phase: blocked by the user")
            .says("watching 9 variables that may hold state");
    }
}

#[test]
fn sources_that_sgfuzz_has_rewritten_report_their_states() {
    let bench = Bench::with_server(
        r#"void __sfuzzer_instrument(uint32_t site, uint32_t value);
        static const char *handle(const char *message, size_t length) {
            __sfuzzer_instrument(3, (uint32_t)length);
            __sfuzzer_instrument(3, message[0] == 'a');
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    write_conversation(&bench, "talk", &["abcde"]);
    bench.statewalk("replay talk -- ./server").exits(0).says("~ sgfuzz:3: 5 -> 1");
}
