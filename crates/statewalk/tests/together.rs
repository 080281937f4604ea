//! What one command writes, the others take.

mod support;

use std::path::Path;

use support::Bench;

const BUG: &str = "LOGIN\nDRAFT a\nLOGOUT\nLOGIN\nSHOW\n";

fn notes() -> Bench {
    let bench = Bench::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/notes.c");
    bench.compile(&source, "address", "-o notes");
    bench
}

#[test]
fn each_part_of_a_campaign_serves_each_command() {
    let bench = notes();
    bench.write("bug", BUG);
    bench.write("fine", "LOGIN\nSHOW\n");
    let run = "run -i bug -i fine --split lines --seed 1 --runs 2";
    bench.statewalk(&format!("{run} -o out -- ./notes")).exits(1);
    let [(_, finding)] = &bench.findings("out")[..] else { panic!("not one finding") };

    for (index, part) in ["out", "out/corpus", "out/findings", finding].iter().enumerate() {
        for command in ["coverage -i", "states -i", &format!("minimize -o small{index}")] {
            bench.statewalk(&format!("{command} {part}")).exits(0).says("target: ./notes");
        }
    }
    bench.statewalk(&format!("minimize {finding} -o no/file")).exits(2).says("no folder no");

    for known in ["out", "out/findings", finding] {
        bench.statewalk(&format!("replay out --ignore {known}")).exits(0).says("1 ignored");
    }
    bench.statewalk("replay out --ignore out/corpus").exits(2).says("no such file or finding");
    bench.statewalk(&format!("{run} -o new --ignore out -- ./notes")).exits(0);

    bench.statewalk(&format!("replay {finding} --native")).exits(1);
    bench.statewalk(&format!("replay {finding} --native --ignore out")).exits(0).says("ignored: ");
    bench.statewalk(&format!("replay {finding} --native --gdb")).exits(2).says("cannot be used");
    bench.statewalk(&format!("replay {finding} --native --native-timeout 0s")).exits(2);
    bench.statewalk("report out -o -").exits(0).says("reproduces natively");

    // None of a finding's files may pass for a sign that it is fixed.
    for (name, _) in bench.files(finding) {
        let ended = bench.statewalk(&format!("replay {finding}/{name}"));
        match name.as_str() {
            "conversation" | "original" => ended.exits(1),
            _ => ended.exits(2).says("is no conversation"),
        };
    }
}

#[test]
fn a_prefix_is_read_as_the_seeds_are() {
    let bench = notes();
    bench.write("login", "\u{feff}USER a\nPASS b");
    bench.write("seed", "USER a\nPASS b\nQUIT\n");
    bench.statewalk("run --prefix login -i seed --split ftp --seed 1 --runs 1 -- ./notes").exits(0);
    let start = "statewalk conversation 1\nsend \"USER a\\r\\n\"\nsend \"PASS b\\r\\n\"\n";
    let corpus = bench.files("statewalk-out/corpus");
    assert!(!corpus.is_empty());
    for (_, entry) in corpus {
        assert!(entry.strip_prefix(start).is_some_and(|rest| !rest.contains("USER")), "{entry}");
    }
}
