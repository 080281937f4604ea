//! What a campaign shows: its dashboard, its report, and the files for other tools.

mod afl;
mod page;
mod sarif;
#[path = "../support/mod.rs"]
mod support;
mod terminal;

use std::fs;
use std::process::Command;

use serde_json::Value;
use support::{Bench, Ended};

/// The example server as `./server`, with a seed that reaches its bug in `bug`.
fn notes() -> Bench {
    let bench = Bench::new();
    bench.compile(&support::puzzles().join("../../examples/notes.c"), "address", "-o server");
    let steps = ["LOGIN", "DRAFT <img src=x>\\x1b[2J", "SHOW", "LOGOUT", "LOGIN", "SHOW"];
    let head = statewalk_conversation::Conversation::default().to_string();
    bench.write("bug", &(head + &steps.map(|step| format!("send \"{step}\\n\"\n")).concat()));
    bench
}

/// A campaign in `out` that holds these files and no others.
fn folder(files: &[(&str, Value)]) -> Bench {
    let bench = Bench::new();
    for (name, content) in [("campaign.json", serde_json::json!({"format": 1}))].iter().chain(files)
    {
        let path = bench.path("out").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.as_str().map_or(content.to_string(), String::from)).unwrap();
    }
    bench
}

#[track_caller]
fn tool(bench: &Bench, program: &str, arguments: &[&str]) -> Ended {
    let output = Command::new(program).args(arguments).current_dir(bench.path("")).output();
    output.unwrap_or_else(|_| panic!("{program} is missing: run scripts/setup tests")).into()
}
