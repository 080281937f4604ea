//! The names in what a search saves.

use serde_json::Value;
use statewalk_search::Checkpoint;

use crate::mock::{campaign, seeded};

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
