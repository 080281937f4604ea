//! `tests/captures/make` records the files.

use std::io::Write;

use proptest::prelude::*;
use statewalk_conversation::{Carrier, Conversation, Join, Side, Step, Wire};

use crate::{read, seeded};

pub const NAMES: [&str; 9] = [
    "ftp.pcap",
    "ftp.pcapng",
    "ftp.pcapng.gz",
    "cooked.pcap",
    "cooked2.pcap",
    "raw-ip.pcap",
    "vlan-big-endian.pcap",
    "bsd-loopback.pcap",
    "reordered.pcap",
];

pub fn file(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/captures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn steps(lines: &str) -> Conversation {
    format!("statewalk conversation 1\n{}", lines.replace(';', "\n")).parse().unwrap()
}

#[test]
fn every_form_of_a_capture_gives_the_same_conversation() {
    let expected = steps(
        r#"listen port 5002; send "USER a\r\n"; send "PASS b\r\n"; send "PASV\r\n"; open 1
        send "STOR a-file-with-a-long-name\r\n"; send 1 "one\r\ntwo\r\n"; close 1
        send "PORT 127,0,0,1,19,138\r\n"; send "QUIT\r\n""#,
    );
    for name in &NAMES[..8] {
        assert_eq!(read(&file(name), |_| {}), (vec![expected.clone()], String::new()), "{name}");
    }
    let (reordered, _) = read(&file("reordered.pcap"), |_| {});
    assert_eq!(reordered[0].to_replayable(), expected.to_replayable());
}

#[test]
fn the_server_can_be_played() {
    let (all, _) = read(&file("ftp.pcap"), |options| options.side = Side::Server);
    assert_eq!(all[0].steps[..2], steps(r#"listen port 5001; send "220 ready\r\n""#).steps);
    assert!(all[0].to_string().contains("open 100\nsend 100 \"listing\\r\\n\"\nclose 100\n"));
}

#[test]
fn each_client_has_a_conversation() {
    let mixed = file("mixed.pcap");
    let (all, notes) = read(&mixed, |_| {});
    assert_eq!(
        all,
        [r#"open 1; send "sub"; send 1 "pub"; send "ack""#, r#"send "later""#].map(steps)
    );
    assert!(notes.contains("tcp:7000 is taken, and not udp:7001"), "{notes}");
    assert_eq!(read(&mixed, |options| options.join = Join::None).0.len(), 3);
    assert_eq!(read(&mixed, |options| options.join = Join::Host).0.len(), 1);
    let whole = Conversation { steps: vec![Step::send("0123456789".repeat(150))] };
    assert_eq!(read(&mixed, |options| options.port = Some(7001)).0, [whole.clone(), whole]);
}

#[test]
fn what_a_capture_lacks_is_said_and_never_made_up() {
    let (all, notes) = read(&file("truncated.pcap"), |_| {});
    assert!(notes.contains("truncated") && !all[0].to_string().contains("STOR"), "{notes}");
    assert!(all[0].steps.contains(&Step::send("PASV\r\n")));
    let ftp = file("ftp.pcap");
    assert!(read(&ftp[..1001], |_| {}).1.contains("cut short after packet"));
    assert!(read(&ftp[..24], |_| {}).1.contains("no packets"));
    let bluetooth = [&ftp[..20], &[187, 0, 0, 0], &ftp[24..]].concat();
    assert!(read(&bluetooth, |_| {}).1.contains("link type 187"));
}

#[test]
fn a_gzip_bomb_is_not_unpacked() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    };
    let mut packet = [0, 0, 200_000u32, 200_000].map(u32::to_le_bytes).concat();
    packet.resize(16 + 200_000, 0);
    let bomb = [gzip(&file("ftp.pcap")[..24]), gzip(&packet).repeat(5000)].concat();
    assert!(read(&bomb, |_| {}).1.contains("over 200 times its size"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_exported_imports_back(
        messages in prop::collection::vec((0..3u8, 0..3u32, 1..40usize, any::<u8>()), 1..8),
        (is_udp, is_server, is_long) in any::<(bool, bool, bool)>(),
    ) {
        let opens = !is_udp && !is_server;
        let mut steps = vec![Step::send("first")];
        steps.extend([Step::open(1), Step::open(2)].into_iter().filter(|_| opens));
        for (connection, milliseconds, size, byte) in messages {
            steps.extend((milliseconds > 0).then_some(Step::Wait { milliseconds }));
            let bytes = vec![byte; if is_long { size * 1500 } else { size }];
            steps.push(Step::Send { connection: if opens { connection } else { 0 }, bytes });
        }
        let plain = Conversation { steps: steps.clone() };
        let ends = [Step::Shutdown { connection: 1 }, Step::Close { connection: 0 }];
        steps.extend(ends.into_iter().filter(|_| opens));
        let conversation = Conversation { steps };
        let carrier = if is_udp { Carrier::Datagrams } else { Carrier::Stream };
        let side = if is_server { Side::Server } else { Side::Client };
        let pcap = conversation.to_pcap(Wire { carrier, port: 21, side }).unwrap();
        prop_assert_eq!(read(&pcap, |options| options.side = side).0, [conversation]);
        let mut first = plain.clone();
        first.steps.retain(|step| matches!(step, Step::Send { connection: 0, .. }));
        prop_assert_eq!(read(&plain.to_replayable(), |_| {}).0, [first]);
    }

    #[test]
    fn segments_may_come_in_any_order_and_again(
        order in Just((0..12).chain(3..8).collect::<Vec<usize>>()).prop_shuffle(),
    ) {
        let steps = (b'a'..b'm').map(|byte| Step::send([byte; 3])).collect();
        let wire = Wire { carrier: Carrier::Stream, port: 9, side: Side::Client };
        let conversation = Conversation { steps };
        let pcap = conversation.to_pcap(wire).unwrap();
        // After the header and the handshake, each message has a segment and its acknowledgement.
        let (start, pairs) = pcap.split_at(24 + 3 * 70);
        let pairs: Vec<_> = pairs.chunks(73 + 70).collect();
        let shuffled: Vec<_> = order.iter().map(|&index| pairs[index]).collect();
        prop_assert_eq!(read(&[start, &shuffled.concat()].concat(), |_| {}).0, [conversation]);
    }
}
