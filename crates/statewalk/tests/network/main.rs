//! Several of the fuzzer's connections at once, over each transport and family.

use std::process::Command;

use statewalk_conversation::Step;
use statewalk_model::{Outcome, RunOptions, Target};
use statewalk_runner::Runner;

fn send(connection: u8, text: &str) -> Step {
    Step::Send { connection, bytes: text.into() }
}

#[test]
fn each_connection_has_its_own_port_and_its_own_end() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("server");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/network/server.c");
    let compiled = Command::new("cc")
        .args(["-Wall", "-Wextra", "-Werror", source, "-o"])
        .arg(&program)
        .status();
    assert!(compiled.expect("cc is missing: install gcc").success());

    let steps = [send(0, "a"), send(1, "b"), send(0, "quit"), send(0, "c"), send(1, "d")];
    for (transport, host, expected) in [
        ("tcp", "127.0.0.1", "127.0.0.1 61000 a;127.0.0.1 61001 b;127.0.0.1 61001 d;"),
        ("tcp", "::1", "::1 61000 a;::1 61001 b;::1 61001 d;"),
        ("udp", "::1", "::1 61000 a;::1 61001 b;::1 61000 quit;::1 61000 c;::1 61001 d;"),
    ] {
        let target = Target::new(vec![program.clone().into(), transport.into(), host.into()]);
        let mut runner = Runner::start(&target.unwrap()).unwrap();
        let root = runner.snapshot(&[]).unwrap();
        // The second run shows that a rewind takes the connections back.
        for _ in 0..2 {
            let run = runner.run(&root, &steps, RunOptions::default());
            assert_eq!(run.outcome, Outcome::Completed);
            assert_eq!(String::from_utf8_lossy(&run.replies), expected);
            assert_eq!(run.steps[2].closed, transport == "tcp");
        }
    }
}
