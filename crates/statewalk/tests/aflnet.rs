//! AFLNet's command line and output layout.

mod support;

use std::fs;
use std::path::Path;

use statewalk_conversation::{Step, read_conversation};
use support::Bench;

const SESSION: &str = "LOGIN\r\nDRAFT a\r\nLOGOUT\r\nLOGIN\r\nSHOW\r\n";

fn example() -> Bench {
    let bench = Bench::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/notes.c");
    bench.compile(&source, "address", "-o notes");
    fs::create_dir(bench.path("in")).unwrap();
    bench.write("in/session.raw", SESSION);
    bench
}

fn names(bench: &Bench, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(bench.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_usual_command_fills_aflnets_folders_and_ours() {
    let bench = example();
    let flags = "-o out -N tcp://127.0.0.1/7070 -P FTP -D 10000 -q 3 -s 3 -EKR -m none -t 5000+";
    bench
        .statewalk(&format!("aflnet -d -i in {flags} -c clean.sh --seed 1 --runs 300 ./notes -x"))
        .exits(1)
        .says("note: -D is not needed")
        .says("note: -c is not needed, and is not run");

    let corpus = names(&bench, "out/corpus");
    assert!(corpus.len() > 1);
    assert_eq!(names(&bench, "out/queue").len(), corpus.len());
    for number in corpus {
        let ours = read_conversation(&bench.path(&format!("out/corpus/{number}"))).unwrap();
        let copy = |folder| fs::read(bench.path(&format!("out/{folder}/id:{number}"))).unwrap();
        let messages: Vec<_> = ours.steps.iter().filter_map(Step::message).collect();
        assert_eq!(copy("queue"), messages.concat());
        assert_eq!(copy("replayable-queue"), ours.to_replayable());
    }
    let read = |name| fs::read_to_string(bench.path(name)).unwrap();
    assert_eq!(read("out/ipsm.dot"), read("out/states.dot"));
    assert!(names(&bench, "out/replayable-hangs").is_empty());

    let crashes = names(&bench, "out/replayable-crashes");
    assert_eq!(crashes.len(), bench.findings("out").len());
    assert!(crashes[0].starts_with("id:000000,"));
    let crash = crashes.iter().find(|name| name.contains("use-after-free")).unwrap();
    bench.statewalk(&format!("replay out/replayable-crashes/{crash}")).exits(1);

    bench.statewalk(&format!("aflnet -i - {flags} --seed 1 --runs 300 -- ./notes")).exits(1);
    assert!(names(&bench, "out/replayable-crashes").starts_with(&crashes));
    assert_eq!(names(&bench, "out/replayable-crashes").len(), bench.findings("out").len());
}

#[test]
fn a_hang_has_its_own_folder() {
    let bench = Bench::new();
    let example = include_str!("../../../examples/notes.c");
    let endless = "for (volatile int i = 1; i != 0;) {} return \"\";";
    bench.write("notes.c", &example.replace("return \"welcome\";", endless));
    bench.compile(&bench.path("notes.c"), "none", "-o notes");
    bench.write("seed", "LOGIN\r\n");
    bench.statewalk("aflnet -i seed -o out --hang-budget 10k --runs 1 ./notes").exits(1);
    assert!(names(&bench, "out/replayable-hangs")[0].starts_with("id:000000,hang-"));
    assert!(names(&bench, "out/replayable-crashes").is_empty());
}

#[test]
fn an_instance_starts_from_the_others() {
    let bench = example();
    bench.write("in/session.raw", "LOGIN\r\nDRAFT a\r\nSHOW\r\n");
    bench.statewalk("aflnet -i in -o sync -M main -P FTP --seed 1 --runs 1 ./notes").exits(0);
    bench.statewalk("aflnet -o sync -S second --seed 1 --runs 1 ./notes");
    let first = bench.files("sync/main/corpus").remove(0).1;
    assert_eq!(first.matches("send").count(), 3, "{first}");
    assert_eq!(bench.files("sync/second/corpus")[0].1, first);
}

#[test]
fn what_cannot_be_resumed_is_left_alone() {
    let bench = Bench::new();
    bench.statewalk("aflnet -i - -o out ./notes").exits(2).says("out holds none");
    assert!(!bench.path("out").exists());
    fs::create_dir_all(bench.path("old/replayable-queue")).unwrap();
    bench.statewalk("aflnet -i - -o old ./notes").exits(2).says("-i old/replayable-queue");
    assert_eq!(names(&bench, "old"), ["replayable-queue"]);
}
