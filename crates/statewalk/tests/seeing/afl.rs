//! AFL++'s own tools read a campaign.

use std::fs;

use crate::support::eventually;
use crate::{notes, tool};

#[test]
fn whatsup_and_plot_read_running_short_and_continued_campaigns() {
    let bench = notes();
    let name = "a\"$(touch${IFS}ran)<b>";
    fs::copy(bench.path("server"), bench.path(name)).unwrap();

    bench.statewalk(&format!("run -o all/one --seed 1 --runs 0 -- ./{name}")).exits(0);
    let ended = tool(&bench, "afl-whatsup", &["-d", "all"]).exits(0);
    ended.says(">>> a___touch__IFS_ran__b_ (").says("Crashes saved : 0").omits("arithmetic");
    assert!(!bench.path("all/ran").exists());
    tool(&bench, "afl-plot", &["all/one", "plots"]).exits(0).says("All done");

    for _ in 0..2 {
        bench.statewalk("run -o all/one -i bug --seed 1 --runs 1000 -- ./server").exits(1);
    }
    let findings = bench.findings("all/one").len();
    let ended = tool(&bench, "afl-whatsup", &["-d", "all/one"]).exits(0);
    ended.says("Total execs : 2 thousands").says(&format!("Crashes saved : {findings}"));
    tool(&bench, "afl-plot", &["all/one", "plots"]).exits(0).says("All done");
    let plot = fs::read_to_string(bench.path("all/one/plot_data")).unwrap();
    let last: Vec<_> = plot.lines().last().unwrap().split(", ").collect();
    assert_eq!(last[11..], ["2000", &bench.status("all/one")["edges"].to_string()]);

    let _running = bench.spawn("run -o all/two -- ./server");
    eventually("statistics", || bench.path("all/two/fuzzer_setup").exists().then_some(()));
    tool(&bench, "afl-whatsup", &["all"]).says("Fuzzers alive : 1").says("Dead or remote : 1");
    bench.statewalk("report all/two -o -").exits(0).says("<h1>server ");
}
