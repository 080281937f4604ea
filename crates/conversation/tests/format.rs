//! The conversation file.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use statewalk_conversation::{
    Conversation, Edit, MAX_MESSAGE_BYTES, MAX_STEPS, Step, parse_dictionary, parse_seed,
};
use statewalk_model::{Destination, Endpoint, Transport};

const SAMPLE: &str = r#"statewalk conversation 1
send "USER \"a\" \\ # \t\x00\xff\r\n"
open 1
send 1 ""
wait 2000ms
close
"#;

fn sample() -> Conversation {
    let steps = vec![
        Step::send(b"USER \"a\" \\ # \t\0\xff\r\n"),
        Step::open(1),
        Step::Send { connection: 1, bytes: Vec::new() },
        Step::Wait { milliseconds: 2000 },
        Step::Close { connection: 0 },
    ];
    Conversation { steps }
}

#[test]
fn the_format_is_fixed() {
    assert_eq!(sample().to_string(), SAMPLE);
}

#[test]
fn it_reads_however_it_was_saved() {
    let marked = format!("\u{feff}{SAMPLE}");
    let variants: [Vec<u8>; 11] = [
        SAMPLE.into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        SAMPLE.replace('\n', "\r\n").into(),
        SAMPLE.replace('\n', "\r").into(),
        SAMPLE.replace('\n', " \t\n\n  ").into(),
        SAMPLE.replace('\n', " # a \"note\"\n").into(),
        SAMPLE.trim_end().into(),
        format!("# above\n\n{SAMPLE}").into(),
        SAMPLE.replace("wait 2000ms", "WAIT  2 s").replace("close", "close 0").into(),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(parse_seed(variant).map(|(_, read)| read), Ok(sample()), "variant {index}");
    }
}

#[test]
fn only_a_byte_order_mark_changes_how_bytes_are_read() {
    let unmarked: Vec<u8> = SAMPLE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Conversation::parse(&unmarked).unwrap_err().line, Some(1));
    for bytes in [&unmarked[..], b"caf\xe9", b"\xff\xfe\x01", b"\xfe\xff\xd8\0ab"] {
        assert_eq!(statewalk_conversation::decode_text(bytes), bytes);
    }
    let latin = b"\xef\xbb\xbfstatewalk conversation 1\nsend \"caf\xe9\"\n";
    assert!(Conversation::parse(latin).unwrap().to_string().contains(r"caf\xe9"));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let long = format!("send \"{}\"", "a".repeat(MAX_MESSAGE_BYTES + 1));
    for (step, cause) in [
        ("sned \x1b", "`sned \\x1b` is no step"),
        ("send hello", "straight double quotes"),
        ("send \"a", "closing quote"),
        ("send \"a\"b\"", "unexpected `b"),
        (r#"send "\q""#, "before `q` is no escape"),
        (r#"send "\x4""#, "two hexadecimal digits"),
        ("open 256", "0 to 255"),
        ("wait 100", "ms or s"),
        ("wait 1.5s", "whole number"),
        ("wait 4294968s", "at most"),
        (&long, "over 1048576"),
    ] {
        let text = format!("statewalk conversation 1\r\n\r\n{step}\r\n");
        let error = text.parse::<Conversation>().unwrap_err().to_string();
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_header_is_checked() {
    let error = |text: &str| parse_seed(text.as_bytes()).unwrap_err().to_string();
    assert!(error("statewalk conversation 8\nteleport").contains("install a newer statewalk"));
    assert!(error("statewalk conversation\n").contains("must start with"));
    assert!(error("send \"a\"\nclose\n").contains("must start with"));
}

#[test]
fn steps_are_limited() {
    let parse = |steps| {
        Conversation::parse(
            ("statewalk conversation 1\n".to_owned() + &"open\n".repeat(steps)).as_bytes(),
        )
    };
    assert_eq!(parse(MAX_STEPS).unwrap().steps.len(), MAX_STEPS);
    assert_eq!(parse(MAX_STEPS + 1).unwrap_err().line, Some(MAX_STEPS + 2));
}

#[test]
fn a_file_has_the_oldest_version_that_holds_its_steps() {
    let text = |step| Conversation { steps: vec![step] }.to_string();
    assert_eq!(text(Step::open(1)), "statewalk conversation 1\nopen 1\n");
    let stall = Step::Stall { connection: 1, room: 9 };
    assert_eq!(text(stall), "statewalk conversation 2\nstall 1 after 9\n");
    assert_eq!(text(Step::Fill), "statewalk conversation 3\nfill\n");
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        any::<(u8, Vec<u8>)>().prop_map(|(connection, bytes)| Step::Send { connection, bytes }),
        any::<(u8, Option<u16>)>()
            .prop_map(|(connection, port)| Step::Open { connection, to: Destination::port(port) }),
        any::<(u8, usize, std::net::SocketAddr)>().prop_map(|(connection, kind, mut address)| {
            let transport = [Transport::Tcp, Transport::Udp, Transport::Unix][kind % 3];
            if transport != Transport::Udp {
                address.set_ip([127, 0, 0, 1].into());
            }
            Step::Open { connection, to: Endpoint { transport, address }.into() }
        }),
        any::<u8>().prop_map(|connection| Step::Shutdown { connection }),
        any::<Option<u16>>().prop_map(|port| Step::Listen { port }),
        any::<Vec<u8>>().prop_map(Step::Input),
        Just(Step::EndInput),
        prop_oneof![
            any::<(u8, u32)>().prop_map(|(connection, room)| Step::Stall { connection, room }),
            any::<u8>().prop_map(|connection| Step::Resume { connection }),
            Just(Step::Together),
            Just(Step::Fill),
            any::<u32>().prop_map(Step::Order),
            (1..u32::MAX).prop_map(Step::Fail),
            any::<([u8; 3], Vec<u8>)>().prop_map(|(name, after)| {
                Step::Refer(Box::new(statewalk_conversation::Reference {
                    name: name.into(),
                    after,
                }))
            }),
        ],
        prop_oneof![
            Just(Edit::Drop),
            Just(Edit::Repeat),
            any::<[Vec<bool>; 2]>().prop_map(|texts| {
                let [old, new] =
                    texts.map(|bits| bits.into_iter().map(u8::from).collect::<Vec<_>>());
                Edit::between(&old, &new)
            }),
        ]
        .prop_map(Step::Forward),
        any::<u8>().prop_map(|connection| Step::Close { connection }),
        any::<u32>().prop_map(|milliseconds| Step::Wait { milliseconds }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(steps in prop::collection::vec(step(), 0..12)) {
        let conversation = Conversation { steps };
        prop_assert_eq!(parse_seed(conversation.to_string().as_bytes())?.1, conversation);
    }

    #[test]
    fn errors_about_damaged_files_are_printable(at in 0..SAMPLE.len(), junk: [u8; 2]) {
        let damaged = [&SAMPLE.as_bytes()[..at], &junk, &SAMPLE.as_bytes()[at..]].concat();
        let errors = [Conversation::parse(&damaged).err(), parse_dictionary(&damaged).bad_lines.pop()];
        for error in errors.into_iter().flatten() {
            prop_assert!(!error.to_string().contains(char::is_control));
        }
    }
}
