//! Listing variables, blocking and adding them, and the ruler.

use std::fs;

use crate::support::Bench;
use crate::{DOOR, figures, json, write_conversation};

#[test]
fn the_ruler_counts_what_a_corpus_reaches() {
    let bench = Bench::with_server(DOOR);
    fs::create_dir(bench.path("corpus")).unwrap();
    write_conversation(&bench, "corpus/a", &["o", "c", "o"]);
    write_conversation(&bench, "corpus/b", &["o", "l", "c"]);
    write_conversation(&bench, "corpus/c", &["c", "c", "c", "c"]);
    let measure =
        |options| json(bench.statewalk(&format!("states -i corpus --json {options} -- ./server")));

    // The paths are oco, olc and cc. The door goes to o and c at first, and between them.
    let all = measure("");
    assert_eq!((figures(&all), &all["conversations"]), ([7, 3, 3, 5], &3.into()));
    assert!(all["edges"].as_u64() > Some(0));
    assert_eq!(all["variables"][0]["name"], "house.door");
    assert_eq!(figures(&all["variables"][0]), [5, 2, 2, 4]);
    assert_eq!(figures(&all["variables"][1]), [1, 1, 1, 1]);
    assert_eq!(figures(&measure("--only-variable door")), [5, 2, 2, 4]);
    assert_eq!(figures(&measure("--block-variable house.door")), [1, 1, 1, 1]);
    assert_eq!(figures(&measure("--state-repeats 1")), [5, 3, 3, 5]);
    assert_eq!(figures(&measure("--state-repeats 9")), [9, 3, 3, 5]);
    bench
        .statewalk("states -i corpus -- ./server")
        .exits(0)
        .says("played 3 conversations")
        .says("          7          3        3            5  (all together)");
    bench.statewalk("states -i corpus").exits(2).says("add `-- TARGET`");
    bench.statewalk("states -i corpus --state-repeats 0 -- ./server").exits(2).says("1 to 255");
}

#[test]
fn transcripts_show_the_variables_that_are_chosen() {
    let bench = Bench::with_server(DOOR);
    write_conversation(&bench, "talk", &["o", "l", "c"]);
    let replay = |options| bench.statewalk(&format!("replay talk {options} -- ./server"));
    let opened = "> send \"o\"\n< \"ok\\n\"\n~ house.door: 1\n> send \"l\"";
    replay("").exits(0).says(opened).says("~ lamp: 7").omits("warning");
    bench.statewalk("check -i talk --block-variable lamp -- ./server").says(opened).omits("lamp");

    let list = "\u{feff}# noise\r\ndoor\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    fs::write(bench.path("list"), list.collect::<Vec<_>>()).unwrap();
    replay("--block-list list").exits(0).says("~ lamp").omits("door");
    replay("--block-list absent").exits(2).says("absent: cannot read it");
    replay("--block-variable dor,zzz")
        .exits(0)
        .says("no variable is called dor; did you mean house.door?")
        .says("no variable is called zzz; `statewalk states --all");
}

#[test]
fn a_target_without_variables_is_told_what_to_try() {
    let bench = Bench::with_server(
        r#"static const char *handle(const char *m, size_t n) { return n && *m ? "a" : "b"; }
           int main(void) { serve(handle); }"#,
    );
    bench
        .statewalk("states -- ./server")
        .exits(0)
        .says("no state variable is watched")
        .says("statewalk_state(");
    assert_eq!(json(bench.statewalk("states --json -- ./server"))["watched"], 0);
    bench.statewalk("run --runs 100 -- ./server").exits(0).says("states        none");
}
