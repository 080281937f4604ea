//! `import`, `export` and `-i`.

mod support;

use std::fs;
use std::process::Command;

use support::{Bench, Ended};

const CAPTURE: &[u8] = include_bytes!("../../conversation/tests/captures/ftp.pcapng.gz");

#[test]
fn a_capture_becomes_a_seed_and_a_capture_again() {
    let bench = Bench::new();
    fs::write(bench.path("ftp.pcapng.gz"), CAPTURE).unwrap();
    bench.write("empty", "");
    bench.statewalk("import ftp.pcapng.gz -o seeds").exits(0).says("cut as ftp");
    bench.statewalk("import empty ftp.pcapng.gz -o seeds").exits(2).says("it is empty");
    bench.statewalk("import ftp.pcapng.gz --port 80 -o seeds").exits(2).says("try 21");
    assert_eq!(bench.files("seeds").len(), 1);

    bench.statewalk("export seeds -o out --format pcap").exits(0);
    let dump = Command::new("tcpdump").arg("-nvvr").arg(bench.path("out/ftp.pcap")).output();
    let dump = Ended::from(dump.expect("tcpdump is missing: run scripts/setup tests"));
    dump.exits(0).says("127.0.0.1.21:").says("USER a").omits("incorrect");
    bench.statewalk("import out -o back").exits(0);
    let sends = |folder| {
        let text = bench.files(folder).remove(0).1;
        text.lines().filter(|line| !line.starts_with("listen")).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(sends("back"), sends("seeds"));

    bench.statewalk("export seeds -o out").exits(0).says("cannot hold the others");
    assert!(fs::read(bench.path("out/ftp.raw")).unwrap().starts_with(b"\x08\0\0\0USER a\r\n"));
}

#[test]
fn aflnets_output_gives_its_conversations_and_nothing_else() {
    let bench = Bench::new();
    for folder in ["queue", "replayable-queue", "replayable-crashes"] {
        fs::create_dir_all(bench.path("afl/main").join(folder)).unwrap();
    }
    bench.write("afl/main/fuzzer_stats", "execs_done : 1\n");
    bench.write("afl/main/queue/a", "hi");
    bench.write("afl/main/replayable-queue/a", "\x01\0\0\0h\x01\0\0\0i");
    bench.write("afl/main/replayable-crashes/b", "\x01\0\0\0!");
    bench.write("afl/main/replayable-crashes/README.txt", "Command line");
    bench.statewalk("import afl -o seeds").exits(0).says("a: 2 messages").says("saved 2 ");
}

#[test]
fn typed_text_is_played_as_it_is_and_as_it_was_meant() {
    let bench = Bench::new();
    bench.compile(&support::puzzles().join("three_messages.c"), "address", "-o server");
    bench.write("typed", "\u{feff}USER a\nPASS b");
    let both = bench.statewalk("check -i typed -- ./server").exits(0).says("a copy is mended");
    both.says(r"USER a\nPASS b").says(r"PASS b\r\n");
    bench.write("bug", "OPEN;RELEASE;TOUCH;");
    bench.statewalk("check -i bug -- ./server").exits(0);
    bench.write("empty", "");
    let run = "run -i bug --split delimiter:; -x empty --runs 20 -o out -- ./server";
    bench.statewalk(run).exits(1).says("empty holds no tokens");
    bench.statewalk("export out/findings -o proof --format pcap").exits(0).says("saved 1 ");
    bench.statewalk("check -i proof -- ./server").exits(1).says("heap-use-after-free");
    bench.statewalk("export out -o all").exits(0).says("000000.raw").omits("json");
}

#[test]
fn one_typed_line_of_an_unknown_protocol_reads_alike_however_it_was_saved() {
    let bench = Bench::new();
    let wide: Vec<_> = "\u{feff}knock\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(bench.path("wide"), wide).unwrap();
    bench.write("marked", "\u{feff}knock\n");
    bench.write("clean", "knock\n");
    bench.statewalk("import clean marked wide -o seeds").exits(0).says("mended: dropped the byte");
    let texts: Vec<_> = bench.files("seeds").into_iter().map(|(_, text)| text).collect();
    assert_eq!(texts, ["statewalk conversation 1\nsend \"knock\\n\"\n"; 3]);
    bench.statewalk("import marked --keep-bytes -o kept").exits(0);
    assert!(bench.files("kept")[0].1.contains(r"\xef\xbb\xbfknock"));
}
