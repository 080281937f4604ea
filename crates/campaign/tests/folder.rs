//! The campaign folder.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use statewalk_campaign::{Campaign, Error, Finding, Needs, RecordedTarget, Saved, filler};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Failure, Target, Transport};
use statewalk_symbols::{Evidence, Triage};
use tempfile::TempDir;

fn conversation(message: &str) -> Conversation {
    Conversation { steps: vec![Step::send(message)] }
}

fn hang() -> Finding {
    let evidence = Evidence { failure: Failure::Hang, report: Vec::new(), post_mortem: None };
    let cause = Triage::new(Path::new("/")).cause(&evidence, &[]).as_ref().clone();
    Finding {
        edits: None,
        cause,
        conversation: conversation("spin"),
        report: "the report\n".into(),
        attachments: Vec::new(),
        target: record(&target()),
        needs: Needs::default(),
    }
}

fn record(target: &Target) -> RecordedTarget {
    let mut record = RecordedTarget::new(target);
    target.environment.iter().for_each(|(name, value)| record.require_variable(name, value));
    record
}

fn target() -> Target {
    let mut target = Target::new(vec!["server".into(), OsString::from_vec(vec![0xff])]).unwrap();
    target.environment = vec![("LANG".into(), "C".into()), ("PWD".into(), "/srv".into())];
    target.listen.transport = Some(Transport::Udp);
    target.limits.fuel = 7;
    target
}

#[test]
fn opening_again_loses_nothing_and_repeats_nothing() {
    let folder = TempDir::new().unwrap();
    let mut campaign = Campaign::open(folder.path()).unwrap();
    campaign.add_to_corpus(&conversation("a"), true).unwrap();
    assert_eq!(campaign.add_failure(&hang()).unwrap(), Saved::New);
    let saved = campaign.findings()[0].clone();
    assert!(matches!(Campaign::open(folder.path()), Err(Error::Busy(_))));
    drop(campaign);

    let mut campaign = Campaign::open(folder.path()).unwrap();
    campaign.add_to_corpus(&conversation("a"), true).unwrap();
    campaign.add_to_corpus(&conversation("b"), true).unwrap();
    let expected = ["corpus/000000", "corpus/000001"].map(|name| folder.path().join(name));
    assert_eq!(campaign.corpus_files().unwrap(), expected);
    assert_eq!(campaign.add_failure(&hang()).unwrap(), Saved::Known);

    let file = Campaign::conversation_file(&campaign.finding_folder(&saved));
    assert_eq!(Campaign::target_of(&file).unwrap().unwrap().restore(), target());
    assert_eq!(Campaign::read_status(folder.path()).unwrap().findings, [saved]);
}

#[test]
fn other_folders_are_refused_and_left_alone() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("thesis"), "").unwrap();
    assert!(matches!(Campaign::open(folder.path()), Err(Error::Occupied(_))));
    assert!(matches!(Campaign::read_status(folder.path()), Err(Error::Missing(_))));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    fs::write(folder.path().join("campaign.json"), "\u{feff}{\"format\": 2}\r\n").unwrap();
    assert!(matches!(Campaign::open(folder.path()), Err(Error::Version { version: 2, .. })));
}

#[test]
fn a_record_that_is_not_utf8_is_refused_with_the_remedy() {
    let folder = TempDir::new().unwrap();
    drop(Campaign::open(folder.path()).unwrap());
    let wide: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("status.json"), wide).unwrap();
    let error = Campaign::read_status(folder.path()).unwrap_err().to_string();
    assert!(error.contains("status.json") && error.contains("saved as UTF-8"), "{error}");
}

#[test]
fn secrets_are_not_recorded() {
    let mut target = target();
    for (name, value) in [("SOME_api_key", "hunter2"), ("SOME_URL", "db://me:hunter2@host/")] {
        target.environment.push((name.into(), value.into()));
    }
    let text = serde_json::to_string(&record(&target)).unwrap();
    assert!(!text.contains("hunter2"), "{text}");
    let restored = serde_json::from_str::<RecordedTarget>(&text).unwrap().restore();
    assert_eq!(restored.environment[2], ("SOME_api_key".into(), filler(7)));
}
