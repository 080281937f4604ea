//! What one command writes, the others take.

mod support;

use std::fs;
use std::path::Path;

use support::Bench;

const BUG: &str = "LOGIN\nDRAFT a\nLOGOUT\nLOGIN\nSHOW\n";

fn notes() -> Bench {
    let bench = Bench::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/notes.c");
    bench.compile(&source, "address", "-o notes");
    bench
}

/// A bench with a campaign in `out`, and the folder of its finding.
fn campaign() -> (Bench, String) {
    let bench = notes();
    bench.write("bug", BUG);
    bench.write("fine", "LOGIN\nSHOW\n");
    bench
        .statewalk("run -i bug -i fine --split lines --seed 1 --runs 2 -o out -- ./notes")
        .exits(1);
    let (_, finding) = bench.findings("out").remove(0);
    (bench, finding)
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
        for command in ["coverage", "coverage -i", "states -i"] {
            bench.statewalk(&format!("{command} {part}")).exits(0).says("target: ./notes");
        }
        let ended = bench.statewalk(&format!("minimize -o small{index} {part}"));
        match *part {
            "out/findings" => ended.exits(2).says("minimize each finding's folder"),
            _ => ended.exits(0).says("target: ./notes"),
        };
    }
    bench.statewalk(&format!("minimize {finding} -o no/file")).exits(2).says("no folder no");

    for known in ["out", "out/findings", finding] {
        bench.statewalk(&format!("replay out --ignore {known}")).exits(0).says("1 ignored");
    }
    bench.statewalk("replay out --ignore out/corpus").exits(2).says("no such file or finding");
    bench.statewalk(&format!("{run} -o new --ignore out -- ./notes")).exits(0);

    bench.statewalk(&format!("replay {finding} --native")).exits(1);
    bench.statewalk(&format!("replay {finding} --native --ignore out")).exits(0).says("ignored");
    bench.statewalk(&format!("replay {finding} --native --native-timeout 0s")).exits(2);
    bench.statewalk("report out -o -").exits(0).says("reproduces natively");

    // None of a finding's files may pass for a sign that it is fixed.
    for entry in std::fs::read_dir(bench.path(finding)).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let ended = bench.statewalk(&format!("replay {finding}/{name}"));
        match name.as_str() {
            "conversation" | "original" | "others" => ended.exits(1),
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

#[test]
fn a_raw_file_of_several_messages_is_noted() {
    let bench = notes();
    bench.write("bug", BUG);
    bench.write("one", "LOGIN\n");
    for command in ["replay", "minimize -o small", "states -i"] {
        let ended = bench.statewalk(&format!("{command} bug -- ./notes"));
        ended.exits(0).says("played as one message").says("import bug -o seeds` cuts it into 5");
    }
    bench.statewalk("replay one -- ./notes").exits(0).omits("raw file");
    bench.statewalk("import bug -o seeds").exits(0);
    bench.statewalk("replay seeds/bug -- ./notes").exits(1).omits("raw file");
}

#[test]
fn a_description_is_no_seed() {
    let (bench, finding) = campaign();
    for command in ["replay", "replay --native --leaks", "coverage -i", "states -i", "import -o x"]
    {
        bench.statewalk(&format!("{command} {finding}/report.txt")).exits(2).says("its finding");
        bench.statewalk(&format!("{command} out/status.json")).exits(2).says("its campaign");
    }
}

#[test]
fn no_output_replaces_a_part_of_a_campaign() {
    let (bench, finding) = campaign();
    let conversation = format!("{finding}/conversation");
    std::os::unix::fs::symlink(bench.path(&conversation), bench.path("link")).unwrap();
    for file in [&conversation, "link", "out/campaign.json", "out/corpus/000000"] {
        let before = fs::read(bench.path(file)).unwrap();
        for command in [&format!("replay {finding} --core"), "report out -o", "coverage out --html"]
        {
            bench.statewalk(&format!("{command} {file}")).exits(2).says("is part of a campaign");
        }
        assert_eq!(fs::read(bench.path(file)).unwrap(), before);
    }
    bench.statewalk("replay bug --core ./bug -- ./notes").exits(2).says("is what is played");
    for _ in 0..2 {
        bench.statewalk("report out -o out/report.html").exits(0);
    }
}

#[test]
fn a_finding_is_changed_in_place_only_with_its_own_target() {
    let (bench, finding) = campaign();
    fs::copy(bench.path("notes"), bench.path("other")).unwrap();
    let minimize = format!("minimize {finding} --runs 5");
    bench.statewalk(&format!("{minimize} -- ./other")).exits(2).says("its own target");
    bench.statewalk(&format!("{minimize} -o small -- ./other")).exits(0);
    bench.statewalk(&format!("{minimize} -- ./notes")).exits(0);
    bench.statewalk(&minimize).exits(0);
}

#[test]
fn a_failure_on_closing_is_named_with_advice_that_works() {
    let bench = notes();
    let steps = ["LOGIN", "DRAFT a", "LOGOUT", "LOGIN"].map(|line| format!("send \"{line}\"\n"));
    let open = format!("statewalk conversation 1\n{}", steps.concat());
    bench.write("open", &open);
    let ended = bench.statewalk("replay open --native --leaks -- ./notes");
    ended.exits(2).says("double-free").says("append the step `close`");
    bench.write("closed", &format!("{open}close\n"));
    bench.statewalk("replay closed -- ./notes").exits(1).says("double-free");
}

#[test]
fn ignored_findings_are_found_as_deep_as_played_ones_and_from_a_configuration() {
    let (bench, _) = campaign();
    let deep = "project/known/1/2/3/4/5/6/7";
    fs::create_dir_all(bench.path(deep)).unwrap();
    fs::rename(bench.path("out"), bench.path(&format!("{deep}/out"))).unwrap();
    bench.statewalk("replay project/known --ignore project/known").exits(0).says("1 ignored");

    // A folder with no findings leaves the function of its name alone.
    fs::create_dir(bench.path("project/parse")).unwrap();
    bench.write("project/statewalk.toml", "ignore = [\"known\", \"parse\"]\n");
    let ended = bench.statewalk("replay project/known --config project/statewalk.toml");
    ended.exits(0).says("1 ignored");
}
