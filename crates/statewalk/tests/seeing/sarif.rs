//! Findings as SARIF.

use std::fs;

use serde_json::{Value, json};

use crate::folder;

#[test]
fn places_are_uris_relative_to_the_sources() {
    let cause =
        |at: Value| json!({"kind": "segv", "function": "{lambda}", "location": at, "key": "k"});
    let report = "segv\n\n    #0 strlen (/lib/libc.so.6+0x10)\n    #1 f(int, char) /my src/a.c:7\n\n\
        freed here:\n    #0 g /my src/b.c:1\n";
    let bench = folder(&[
        ("findings/a/cause.json", cause("/my src/build/../lib/a#1.c:7".into())),
        ("findings/a/report.txt", report.into()),
        ("findings/a/native.json", json!({"format": 1, "reproduced": true, "detail": ""})),
        ("findings/b/cause.json", cause("/my src2/b.c:3:14".into())),
        ("findings/c/cause.json", cause(Value::Null)),
    ]);
    let mut command = bench.command("report out -o log.sarif --source-root");
    assert!(command.arg("/my src").output().unwrap().status.success());
    let log: Value = serde_json::from_slice(&fs::read(bench.path("log.sarif")).unwrap()).unwrap();
    let run = &log["runs"][0];
    assert_eq!(run["originalUriBaseIds"]["SRCROOT"]["uri"], "file:///my%20src/");
    assert_eq!(run["tool"]["driver"]["rules"].as_array().unwrap().len(), 1);
    let place = |index: usize| run["results"][index]["locations"][0]["physicalLocation"].clone();
    let at =
        |file: Value, line: u32| json!({"artifactLocation": file, "region": {"startLine": line}});
    assert_eq!(place(0), at(json!({"uri": "lib/a%231.c", "uriBaseId": "SRCROOT"}), 7));
    assert_eq!(place(1), at(json!({"uri": "file:///my%20src2/b.c"}), 3));
    assert_eq!(place(2), Value::Null);

    let first = &run["results"][0];
    assert_eq!(first["message"]["text"], "segv in {{lambda}}. Its folder is findings/a.");
    assert_eq!(first["properties"]["reproducedNatively"], true);
    let frames = first["stacks"][0]["frames"].as_array().unwrap();
    let names: Vec<_> =
        frames.iter().map(|f| &f["location"]["logicalLocations"][0]["name"]).collect();
    assert_eq!(names, ["strlen", "f(int, char)"]);
    assert_eq!(frames[1]["location"]["physicalLocation"]["artifactLocation"]["uri"], "a.c");
}
