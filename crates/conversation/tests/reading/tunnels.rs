//! Captures that are built here, header by header.

use etherparse::PacketBuilder;
use statewalk_conversation::{Carrier, Conversation, Side, Step, Wire};

use crate::read;

const HOST: [u8; 4] = [10, 0, 0, 1];

fn capture(link: u32, frames: &[Vec<u8>]) -> Vec<u8> {
    let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, link].map(u32::to_le_bytes).concat();
    for frame in frames {
        let size = frame.len() as u32;
        file.extend([0, 0, size, size].map(u32::to_le_bytes).concat());
        file.extend(frame);
    }
    file
}

/// An IP packet.
fn datagram(from: u16, to: u16, payload: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4(HOST, HOST, 64).udp(from, to).write(&mut packet, payload).unwrap();
    packet
}

fn inside_ip(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4(HOST, HOST, 64).write(&mut packet, protocol.into(), payload).unwrap();
    packet
}

fn ethernet(kind: u16, payload: &[u8]) -> Vec<u8> {
    [&[2; 12][..], &kind.to_be_bytes(), payload].concat()
}

fn steps(lines: &str) -> Conversation {
    format!("statewalk conversation 5\n{}", lines.replace("; ", "\n")).parse().unwrap()
}

#[test]
fn links_and_tunnels_are_taken_off() {
    let packet = datagram(40_000, 7000, b"hello");
    let after = |header: &[u8]| [header, &packet].concat();
    let framed = |header: &[u8]| [header, &ethernet(0x0800, &packet)].concat();
    let wifi = [&[8, 1][..], &[0; 22], b"\xaa\xaa\x03\0\0\0\x08\0"].concat();
    for (name, link, frame) in [
        ("PPP", 9, after(b"\xff\x03\0\x21")),
        ("PPPoE", 1, ethernet(0x8864, &after(b"\x11\0\0\x01\0\x23\0\x21"))),
        ("MPLS", 1, ethernet(0x8847, &after(b"\0\x01\0\x40\0\x02\x01\x40"))),
        ("802.11", 105, after(&wifi)),
        ("radiotap", 127, after(&[b"\0\0\x08\0\0\0\0\0", &wifi[..]].concat())),
        ("IP in IP", 101, inside_ip(4, &packet)),
        ("GRE with a key", 101, inside_ip(47, &after(b"\x20\0\x08\0keys"))),
        ("VXLAN", 101, datagram(50_000, 4789, &framed(b"\x08\0\0\0\0\0\x01\0"))),
        ("Geneve", 101, datagram(50_000, 6081, &framed(b"\0\0\x65\x58\0\0\x01\0"))),
    ] {
        assert_eq!(read(&capture(link, &[frame]), |_| {}).0, [steps(r#"send "hello""#)], "{name}");
    }
}

#[test]
fn a_backends_leg_joins_its_clients_conversation() {
    let frames = [
        datagram(40_000, 7000, b"question"),
        datagram(41_000, 7001, b"forwarded"),
        datagram(41_000, 7001, b"again"),
        datagram(7001, 41_000, b"answer"),
        datagram(7000, 40_000, b"passed on"),
    ];
    let both = [steps(r#"listen port 7001; send "question"; send 100 "answer""#)];
    let (all, notes) = read(&capture(101, &frames), |_| {});
    assert!(all == both && notes.contains("7001 is taken for a backend"), "{all:?} {notes}");
    assert_eq!(read(&capture(101, &frames), |options| options.port = Some(7000)).0, both);
    let backend = [steps(r#"send "forwarded"; send "again""#)];
    assert_eq!(read(&capture(101, &frames), |options| options.port = Some(7001)).0, backend);
    // With nothing passed on, the two flows only happened at the same time.
    let apart = read(&capture(101, &frames[..4]), |options| options.port = Some(7000)).0;
    assert_eq!(apart, [steps(r#"send "question""#)]);
}

#[test]
fn sources_and_transports_survive_an_export() {
    let conversation = steps(
        r#"from 203.0.113.9 port 20; send "a"; from 2001:db8::9; open 1; send 1 "b"; open 2 udp 53; send 2 "c""#,
    );
    let wire = Wire { carrier: Carrier::Stream, port: 7000, side: Side::Client };
    assert_eq!(read(&conversation.to_pcap(wire).unwrap(), |_| {}).0, [conversation]);
}

#[test]
fn a_stream_is_cut_anew_where_its_protocol_changes() {
    let hello: &[u8] = b"\x16\x03\x01\0\x0a\x01\0\0\x06\x03\x03\n\r\nx";
    let upgrade: &[u8] = b"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\n";
    let sessions: [&[&[u8]]; 2] = [
        &[b"EHLO a\r\n", b"STARTTLS\r\n", hello],
        &[upgrade, b"\x81\x83mask\na\n", b"\x81\x81maskb"],
    ];
    for messages in sessions {
        let steps = messages.iter().map(|&message| Step::send(message)).collect();
        assert_eq!(read(&messages.concat(), |_| {}).0, [Conversation { steps }]);
    }
}

#[test]
fn another_format_of_capture_is_refused_by_name() {
    let (all, why) = read(b"GMBU\0\x02\x01\0 and so on", |_| {});
    assert!(all.is_empty() && why.contains("Network Monitor") && why.contains("editcap"), "{why}");
}
