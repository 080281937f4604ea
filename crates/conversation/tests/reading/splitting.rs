use proptest::prelude::*;
use statewalk_conversation::{
    Conversation, Protocol, RawFiles, Split, Step, parse_dictionary, parse_names,
};
use statewalk_model::text::escape;

use crate::{read, seeded};

fn sends(messages: &[impl AsRef<[u8]>]) -> Conversation {
    Conversation { steps: messages.iter().map(|bytes| Step::send(bytes.as_ref())).collect() }
}

/// A session in each protocol.
pub fn sessions() -> Vec<(&'static str, Vec<Vec<u8>>)> {
    let list = |messages: &[&[u8]]| messages.iter().map(|bytes| bytes.to_vec()).collect();
    let padded = |start: &[u8], size| [start, &vec![0; size - start.len()]].concat();
    let dhcp = [&padded(&[1, 1, 6], 236)[..], b"\x63\x82\x53\x63\x35\x01\xff\xff\0\0"].concat();
    let query = b"id\x01\0\0\x01\0\0\0\0\0\x01\x01a\0\0\x01\0\x01\0\0\x29\x10\0\0\0\0\0\0\x01x";
    let chunked = b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n";
    let ipp = b"POST / HTTP/1.1\r\nContent-Length: 6\r\n\r\n\x02\0\r\n\r\n";
    vec![
        ("ftp", list(&[b"USER a\r\n", b"PASS b\r\n"])),
        ("smtp", list(&[b"EHLO a\r\n", b"DATA\r\n", b"\r\n", b".\r\n"])),
        ("http", list(&[chunked, b"GET / HTTP/1.1\r\n\r\n"])),
        ("ipp", list(&[ipp, ipp])),
        ("rtsp", list(&[b"PLAY a RTSP/1.0\r\nCSeq: 1\r\n\r\n", b"$\0\0\x02ab", b"$\0\0\0"])),
        ("sip", list(&[b"INVITE a SIP/2.0\r\nl: 5\r\n\r\nv=0\r\n", b"BYE a SIP/2.0\r\n\r\n"])),
        ("tls", list(&[b"\x16\x03\x01\0\x02\x01a", b"\x14\x03\x03\0\x01\x01"])),
        ("dtls12", vec![b"\x16\xfe\xfd\0\0\0\0\0\0\0\0\0\x01\x01".into(); 2]),
        ("ssh", list(&[b"SSH-2.0-a\r\n", b"\0\0\0\x02\0\x15", b"\0\0\0\x02\0\x05mac-of-8"])),
        ("dicom", list(&[b"\x01\0\0\0\0\x05\0\x01\0\0A", b"\x05\0\0\0\0\x01\0"])),
        ("mqtt", vec![b"\x10\x06\0\x04MQTT".into(), padded(b"\x30\x80\x01", 131), vec![0xe0, 0]]),
        ("dns", list(&[query, query])),
        ("dns", vec![[&[0, query.len() as u8], &query[..]].concat(); 2]),
        ("tftp", list(&[b"\0\x01f\0octet\0tsize\x000\0", b"\0\x04\0\0", b"\0\x05\0\0no\0"])),
        ("dhcp", vec![dhcp; 2]),
        ("ntp", vec![padded(b"\x23", 48); 2]),
        ("sntp", vec![padded(b"\x1b", 48); 2]),
        ("snmp", list(&[b"\x30\x05\x02\x01\x01\x04\0", b"\x30\x81\x01a"])),
    ]
}

#[test]
fn every_protocol_is_cut_by_name_and_by_guess() {
    assert!(Protocol::all().all(|known| sessions().iter().any(|(name, _)| *name == known.name())));
    for (name, messages) in sessions() {
        for split in [name.parse().ok(), None] {
            let found = read(&messages.concat(), |options| options.split = split.clone());
            assert_eq!(found, (vec![sends(&messages)], String::new()), "{name}, {split:?}");
        }
    }
}

#[test]
fn a_new_protocol_needs_no_code() {
    for (rule, messages) in [
        (r"delimiter:\x00;", ["a\0;", "bc\0;"]),
        ("length:u16be@1", ["T\0\x01a", "U\0\0"]),
        ("length:u8-1", ["\x03ab", "\x01"]),
        ("length:varint+1", ["\x01a!", "\0!"]),
        ("length:u32le", ["\x01\0\0\0a", "\x02\0\0\0bc"]),
    ] {
        let split: Split = rule.parse().unwrap();
        assert_eq!(split.to_string().parse().as_ref(), Ok(&split));
        let found = read(messages.concat().as_bytes(), |it| it.split = Some(split.clone()));
        assert_eq!(found.0, [sends(&messages)], "{rule}");
    }
    for rule in ["delimiter:", "length:u12", "length:u8@", "gopher"] {
        assert!(rule.parse::<Split>().is_err(), "{rule}");
    }
}

#[test]
fn typed_text_does_what_was_meant() {
    let wide: Vec<_> = "\u{feff}USER a\nPASS b".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let meant = sends(&["USER a\r\n", "PASS b\r\n"]);
    for typed in
        [&b"USER a\nPASS b\n"[..], b"\xef\xbb\xbfUSER a\r\nPASS b", b"USER a\rPASS b", &wide]
    {
        let (all, notes) = read(typed, |_| {});
        assert!(all == [meant.clone()] && notes.contains("mended for ftp"), "{all:?} {notes}");
        assert_eq!(read(typed, |it| it.raw = RawFiles::Both).0, [sends(&[typed]), meant.clone()]);
        let (kept, _) = read(typed, |options| options.keep_bytes = true);
        let kept: Vec<_> = kept[0].steps.iter().filter_map(Step::message).collect();
        assert_eq!(kept.concat(), typed);
    }
    for typed in ["USER a\nPASS b \n", "EHLO a\n\n"] {
        assert!(read(typed.as_bytes(), |_| {}).1.contains("line 2 is blank or ends in blanks"));
    }
    let meant = ["PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\na\nb", "GET / HTTP/1.1\r\n\r\n"];
    for typed in ["a\nbGET / HTTP/1.1", "a\nb\n\nGET / HTTP/1.1\n\n\n"] {
        let typed = format!("PUT / HTTP/1.1\nContent-Length: 3\n\n{typed}");
        assert_eq!(read(typed.as_bytes(), |_| {}).0, [sends(&meant)]);
    }
    let meant = ["INVITE a SIP/2.0\r\nl: 10\r\n\r\nv=0\r\ns=-\r\n"];
    assert_eq!(read(meant[0].replace('\r', "").as_bytes(), |_| {}).0, [sends(&meant)]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn dictionaries_read_back(tokens in prop::collection::btree_set(any::<Vec<u8>>(), 0..8)) {
        let text: String = tokens.iter().map(|token| format!("a@1=\"{}\"\n", escape(token))).collect();
        let tokens: Vec<_> = tokens.into_iter().filter(|token| !token.is_empty()).collect();
        prop_assert_eq!(parse_dictionary(text.as_bytes()).tokens, tokens);
    }

    #[test]
    fn block_lists_read_back(names in prop::collection::vec("[a-zA-Z_][a-z0-9_.:]{0,12}", 0..8)) {
        prop_assert_eq!(parse_names(names.join("\r\n").as_bytes())?, names);
    }

    #[test]
    fn framed_messages_come_apart(bodies in prop::collection::vec(any::<Vec<u8>>(), 1..8)) {
        let frame = |body: &Vec<u8>| [&[7, body.len() as u8, 0], &body[..]].concat();
        let messages: Vec<_> = bodies.iter().map(frame).collect();
        let (split, whole) = ("length:u16le@1".parse::<Split>().unwrap(), messages.concat());
        prop_assert_eq!(split.cut(&whole, None).messages, messages);
    }
}
