//! `run --prefix`.

mod support;

use support::{Bench, puzzles};

#[test]
fn a_prefix_starts_every_entry() {
    let bench = Bench::new();
    bench.compile(&puzzles().join("three_messages.c"), "address", "-o server");
    bench.write("login", "statewalk conversation 1\nsend \"OPEN\"\nsend \"RELEASE\"\n");
    bench.statewalk("run --prefix login --seed 1 --runs 2000 -o out -- ./server").exits(1);
    let corpus = std::fs::read_dir(bench.path("out/corpus")).unwrap();
    let entries: Vec<_> =
        corpus.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(entries.len() > 2);
    assert!(entries.iter().all(|entry| entry.contains("1\nsend \"OPEN\"\nsend \"RELEASE\"\n")));

    bench.statewalk("run --prefix login --stage 2 -o out -- ./server").exits(2).says("--stage 3");
    bench.write(
        "fatal",
        "statewalk conversation 1\nsend \"OPEN\"\nsend \"RELEASE\"\nsend \"TOUCH\"\n",
    );
    bench.statewalk("run --prefix fatal -o out -- ./server").exits(2).says("nothing can follow");
    bench.statewalk("run --prefix out/corpus -o out -- ./server").exits(2).says("one conversation");
}
