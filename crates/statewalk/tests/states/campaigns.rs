//! The states of a campaign: its status, its files and its demotions.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Bench, Ended, eventually};
use crate::{DOOR, figures, json, write_conversation};

/// The text in the picture that Graphviz draws of a campaign's state machine.
fn drawing(bench: &Bench, out: &str) -> String {
    let output = Command::new("dot").arg("-Tsvg").arg(bench.path(out).join("states.dot")).output();
    let ended = Ended::from(output.expect("install graphviz, as `scripts/setup tests` does"));
    ended.exits(0).stdout
}

fn tree(bench: &Bench, out: &str) -> Value {
    serde_json::from_slice(&fs::read(bench.path(out).join("state-tree.json")).unwrap()).unwrap()
}

#[test]
fn a_campaign_counts_and_saves_its_states() {
    let bench = Bench::with_server(DOOR);
    write_conversation(&bench, "talk", &["o", "l", "c", "n123"]);
    let run = "run -i talk --seed 1 --runs 5000 --block-variable number";
    bench.statewalk(&format!("{run} -o out -- ./server")).exits(0).says("3 values, 5 transitions");
    let status = bench.status("out");
    let [nodes, sequences, ..] = figures(&status);
    assert!(nodes > sequences && sequences > 10 && status["state_entries"].as_u64() > Some(10));
    assert_eq!(status["stability"], 1.0);

    assert!(drawing(&bench, "out").contains(">house.door</text>"));
    let tree = tree(&bench, "out");
    assert_eq!((&tree["format"], &tree["variables"][1]["name"]), (&1.into(), &"lamp".into()));
    // The saved tree is what the corpus reaches, which the ruler finds by playing it.
    let ruled = json(bench.statewalk("states -i out --json --block-variable number"));
    assert_eq!(tree["nodes"].as_array().unwrap().len() as u64, figures(&ruled)[0]);
    assert_eq!(ruled["edges"], status["edges"]);

    // A replay has the campaign's choice of variables, and the ruler has not.
    for target in ["", "-- ./server"] {
        let replay = bench.statewalk(&format!("replay out/corpus/000000 {target}"));
        replay.exits(0).says("~ lamp").omits("~ number");
    }
    bench.statewalk("replay out/corpus/000000 --add-variable number").says("~ number");
    bench.statewalk("states -i out").exits(0).says("number");

    let budgets = "--state-nodes 10 --state-entries 3";
    bench.statewalk(&format!("{run} {budgets} -o small -- ./server")).exits(0);
    let small = bench.status("small");
    assert!(figures(&small)[0] <= 10 && small["state_entries"].as_u64() <= Some(3));

    bench.statewalk(&format!("{run} --without states -o blind -- ./server")).exits(0);
    let blind = bench.status("blind");
    assert!(figures(&blind)[0] > 3 && blind["state_entries"] == 0);
}

#[test]
fn a_demotion_is_announced_once_and_the_files_appear_while_it_runs() {
    let bench = Bench::with_server(
        r#"#include <statewalk.h>
        static const char *handle(const char *message, size_t length) {
            static long count;
            statewalk_state("a\"];\\N&lt;\n\033[2J", length && *message);
            for (int i = 0; i < 20; i++) statewalk_state("count", count += (long)length);
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    let running = bench.spawn("run -o out --seed 1 -- ./server");
    eventually("a saved demotion", || {
        let drawn = fs::read_to_string(bench.path("out/states.dot")).ok()?;
        drawn.contains("demoted").then_some(())
    });
    crate::support::signal(running.id(), rustix::process::Signal::INT);
    let ended = running.wait().exits(0).says("--block-variable count").omits("\x1b");
    assert_eq!(ended.stderr.matches("demoted count: it takes many values").count(), 1);
    assert_eq!(bench.status("out")["demoted_variables"][0]["name"], "count");
    bench.statewalk("status out").says("demoted       count: it takes many values");
    assert!(drawing(&bench, "out").contains(r">a&quot;];\N&amp;lt;\n\u{1b}[2J</text>"));
    bench.statewalk("replay out/corpus/000000").exits(0).says("more) -> ").omits("\x1b");
}
