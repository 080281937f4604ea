//! The order of the crate's modules, and the names in what it saves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;
use statewalk_search::Checkpoint;

use crate::mock::{campaign, seeded};

/// The name after each `crate::` in the code at or under `path`.
fn imports(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|it| imports(&it.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let name = |rest: &str| rest.chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    code.flat_map(|line| line.split("crate::").skip(1)).map(name).collect()
}

#[test]
fn modules_import_in_no_circle() {
    let mut modules = BTreeMap::new();
    for item in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = item.unwrap().path();
        modules.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), imports(&path));
    }
    for (module, used) in &modules {
        // An import through lib.rs would hide which module it is from.
        let hidden = used.iter().find(|name| !modules.contains_key(*name));
        assert_eq!(hidden, None, "{module} must write `crate::MODULE::...`");
    }
    while !modules.is_empty() {
        let before = modules.clone();
        modules
            .retain(|module, used| used.iter().any(|it| it != module && before.contains_key(it)));
        assert!(modules.len() < before.len(), "there is a circle among {modules:#?}");
    }
}

#[test]
fn a_checkpoint_of_format_1_is_read_whole() {
    let saved = include_str!("../../../../tests/fixtures/format-1/campaign/schedule.json");
    let saved = &serde_json::from_str::<Value>(saved).unwrap()["lessons"];
    let read: Checkpoint = serde_json::from_value(saved.clone()).unwrap();
    assert_eq!(&serde_json::to_value(read).unwrap(), saved);

    let own = campaign(seeded(0), vec![], |_, _| {}, 0).0.checkpoint(&[]);
    let own = serde_json::to_value(own).unwrap();
    for name in saved["ways"]["accounts"].as_object().unwrap().keys() {
        assert!(own["ways"]["accounts"].get(name).is_some(), "no mutation is saved as {name}");
    }
}
