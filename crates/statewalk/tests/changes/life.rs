//! A repository's life under `ci/fuzz`, with another checkout for each job.

use std::cell::Cell;

use serde_json::Value;

use crate::support::{Bench, Ended, readers};

const SERVER: &str = r#"#include "puzzle.h"
static int is_in;
// TOP
PLANTED static const char *old_bug(const char *message) {
    if (message[4] == '!') abort();
    return "old\n";
}
// FUNCTIONS
static const char *handle(const char *message, size_t length) {
    if (length > 4 && starts_with(message, "OLD ")) return old_bug(message);
    if (starts_with(message, "LOGIN")) return is_in = 1, "in\n";
    if (!is_in) return "log in\n";
    // COMMANDS
    return "what\n";
}
int main(void) { serve(handle); }
"#;
const NICK: &str = r#"PLANTED static const char *nick(const char *message, size_t length) {
    // GUARD
    char *volatile name = malloc(16);
    memcpy(name, message, length);
    free(name);
    return "named\n";
}"#;
const CONFIGURATION: &str = r#"target = "./server"
seeds = "seed"
clock = "2027-01-15"
[build]
command = "sh -c '$CC -O1 -w -o server server.c'"
"#;

struct Project {
    bench: Bench,
    jobs: Cell<u32>,
}

struct Job {
    ended: Ended,
    summary: String,
    /// Each result of its SARIF, as its rule and its state in the baseline.
    results: Vec<String>,
    fingerprints: Vec<Value>,
    junit: String,
}

impl Project {
    fn edit(&self, old: &str, new: &str) {
        let source = self.bench.read("origin/server.c");
        assert!(source.contains(old), "{old}");
        self.bench.write("origin/server.c", &source.replace(old, new));
        self.bench.shell("git -C origin commit -qam change").exits(0);
    }

    /// The last checkout is gone by the time of the next.
    fn job(&self, mode: &str) -> Job {
        let (bench, folder) =
            (&self.bench, format!("job{}", self.jobs.replace(self.jobs.get() + 1)));
        let digest =
            || bench.shell("find cache -type f -exec md5sum {} + | sort; find cache | sort").stdout;
        let before = digest();
        let ended = bench.shell(&format!(
            "rm -rf job*; git clone -q origin {folder}; cd {folder}
             STATEWALK_BASELINE=../cache/baseline $REPOSITORY/ci/fuzz {mode} --seed 1 --runs 20000"
        ));
        assert!(ended.status < Some(2), "{}", ended.stderr);
        assert!(mode == "nightly" || digest() == before, "the baseline was written to");
        let results = format!("{folder}/statewalk-results");
        let schema = readers::sarif_schema();
        bench
            .shell(&format!(
                "/usr/bin/python3 -m jsonschema -i {results}/findings.sarif {}",
                schema.display()
            ))
            .exits(0);
        let count = "import sys, xml.etree.ElementTree as x; t = x.parse(sys.argv[1]); \
            print(*(len(t.findall('.//' + n)) for n in ['testcase', 'failure', 'skipped']), end='')";
        let sarif: Value =
            serde_json::from_str(&bench.read(&format!("{results}/findings.sarif"))).unwrap();
        let all = sarif["runs"][0]["results"].as_array().unwrap();
        let describe = |it: &Value| {
            assert_eq!(
                it["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
                "server.c"
            );
            format!(
                "{} {}",
                it["ruleId"].as_str().unwrap(),
                it["baselineState"].as_str().unwrap_or("-")
            )
        };
        Job {
            ended,
            summary: bench.read(&format!("{results}/summary.md")),
            results: all.iter().map(describe).collect(),
            fingerprints: all.iter().map(|it| it["partialFingerprints"].clone()).collect(),
            junit: bench
                .shell(&format!("python3 -c \"{count}\" {results}/junit.xml"))
                .exits(0)
                .stdout,
        }
    }

    fn pull_request(&self) -> Job {
        self.job("pull-request HEAD^")
    }
}

impl Job {
    #[track_caller]
    fn has(self, status: i32, results: &[&str], junit: &str, summary: &[&str]) -> Self {
        let ended = self.ended.exits(status);
        assert_eq!(self.results, results, "{}", ended.stderr);
        assert_eq!(self.junit, junit, "{}", self.summary);
        summary.iter().for_each(|text| {
            assert!(self.summary.contains(text), "no {text:?} in:\n{}", self.summary)
        });
        Self { ended, ..self }
    }
}

#[test]
fn only_what_a_change_brings_fails_its_job() {
    let project = Project { bench: Bench::new(), jobs: Cell::new(0) };
    let bench = &project.bench;
    bench.shell("mkdir origin cache; cp $REPOSITORY/tests/puzzles/puzzle.h origin").exits(0);
    bench.write("origin/server.c", SERVER);
    bench.write("origin/statewalk.toml", CONFIGURATION);
    bench.seed("origin/seed", &["OLD a", "LOGIN", "HELP"]);
    bench.shell("cd origin; git init -q; git add .; git commit -qm first").exits(0);
    let first = project.job("nightly").has(1, &["abort -"], "2 1 0", &["1 new finding"]);

    // A harmless change, part of which no message can reach.
    let commands = "// COMMANDS\n    if (starts_with(message, \"PING\")) return \"pong\\n\";\n    \
        if (hash_of(message, length) == 7) {\n        puts(\"rare\");\n    }";
    project.edit("// COMMANDS", commands);
    let expected = [
        "no new finding",
        "Already in the baseline",
        "server.c:16",
        "hash_of(message, length) == 7",
    ];
    let job = project.pull_request().has(0, &["abort unchanged"], "2 0 1", &expected);
    job.ended.says("reached      server.c:14").says("(0 new since the baseline)");

    project.edit("// TOP", "// The lines\n// move\n// down.");
    let job = project.pull_request().has(0, &["abort unchanged"], "2 0 1", &["no new finding"]);
    assert_eq!(job.fingerprints, first.fingerprints);

    project.edit("old_bug", "renamed");
    project.pull_request().has(0, &["abort unchanged"], "2 0 1", &["no new finding"]);

    // A new bug, which is merged all the same.
    let source = bench.read("origin/server.c").replace("// FUNCTIONS", NICK);
    bench.write("origin/server.c", &source);
    project
        .edit("// COMMANDS", "if (starts_with(message, \"NICK\")) return nick(message, length);");
    let results = ["abort unchanged", "heap-buffer-overflow new"];
    project.pull_request().has(
        1,
        &results,
        "3 1 1",
        &["1 new finding", "` nick `", "> send \"NICK"],
    );
    project.job("nightly").has(1, &results, "3 1 1", &["1 new finding"]);
    let known = ["abort unchanged", "heap-buffer-overflow unchanged"];
    project.job("nightly").has(0, &known, "3 0 2", &["no new finding"]);

    // The saved message has 17 bytes.
    project.edit("// GUARD", "if (length > 16 && length < 40) return \"long\\n\";");
    let results = ["abort unchanged", "heap-buffer-overflow updated"];
    project.pull_request().has(1, &results, "3 1 1", &["1 new finding", "the fix is incomplete"]);

    project.edit(" && length < 40", "");
    project.pull_request().has(0, &["abort unchanged"], "3 0 1", &["no new finding", "### Fixed"]);
    project.job("nightly").has(0, &["abort unchanged"], "3 0 1", &["### Fixed"]);

    project.edit("length > 16", "length > 160");
    project.pull_request().has(1, &results, "3 1 1", &["gone in the baseline, and back"]);
}
