//! "Not played" is not "did not reproduce": on the terminal, in `native.json` and in the report.

use std::fs;

use crate::support::Bench;
use crate::{find, server};

fn record(bench: &Bench, folder: &str) -> [bool; 2] {
    let text = fs::read(bench.path(folder).join("native.json")).unwrap();
    let record: serde_json::Value = serde_json::from_slice(&text).unwrap();
    ["played", "reproduced"].map(|key| record[key].as_bool().unwrap())
}

#[test]
fn a_play_that_is_cut_short_is_not_played_and_replaces_no_result() {
    let bench = server("", "sleep(2); abort();");
    let folder = find(&bench, "send \"a\"");
    let hurried = format!("--native-timeout 1s {folder}");
    let ended = bench.natively(None, &hurried).exits(2);
    ended.says("not played natively: the time ran out").omits("did not reproduce");
    assert_eq!(record(&bench, &folder), [false, false]);
    let report = bench.statewalk("report out -o -");
    report.says("could not be played natively").omits("did not reproduce");

    bench.natively(None, &folder).exits(1);
    bench.natively(None, &hurried).exits(2);
    assert_eq!(record(&bench, &folder), [true, true]);
}

#[test]
fn a_target_that_does_not_start_on_the_real_kernel_is_not_played() {
    // Only the emulated machine has this interface.
    let head = r#"#include <net/if.h>
        __attribute__((constructor)) static void check(void) { if (!if_nametoindex("eth0")) exit(3); }"#;
    let bench = server(head, "abort();");
    let folder = find(&bench, "send \"a\"");
    if crate::can_isolate(None) {
        bench.natively(None, &folder).exits(2).says("not played natively: on the real kernel");
        assert_eq!(record(&bench, &folder), [false, false]);
    }
}

#[test]
fn a_record_with_no_key_played_is_read_by_its_detail() {
    let bench = server("", "abort();");
    let file = format!("{}/native.json", find(&bench, "send \"a\""));
    for (reproduced, detail, badge) in [
        (true, "abort in handle", "reproduces natively"),
        (false, "the target did not fail", "did not reproduce natively"),
        (false, "the time ran out; raise --native-timeout", "could not be played natively"),
    ] {
        let old = serde_json::json!({"format": 1, "reproduced": reproduced, "detail": detail});
        bench.write(&file, &old.to_string());
        bench.statewalk("report out -o -").exits(0).says(badge);
    }
}
