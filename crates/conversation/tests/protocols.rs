//! Response codes, from replies written after each protocol's specification.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use statewalk_conversation::Carrier::{self, Datagrams, Stream};
use statewalk_conversation::Protocol::{self, *};
use statewalk_conversation::protocol;

fn codes(protocol: Protocol, carrier: Carrier, reply: &[u8]) -> Vec<u16> {
    let mut codes = Vec::new();
    protocol::response_codes(protocol, carrier, reply, |code| codes.push(code));
    codes
}

/// Each protocol that can be told from its first reply, with such a reply and its codes.
fn samples() -> Vec<(Protocol, Carrier, Vec<u8>, Vec<u16>)> {
    let dns: &[u8] = b"\0\x05\x81\x83\0\x01\0\0\0\0\0\0\x01a\0\0\x01\0\x01";
    let dtls = |kind, epoch, body: &[u8]| {
        [&[kind, 0xfe, 0xfd, 0, epoch, 0, 0, 0, 0, 0, 0, 0, body.len() as u8], body].concat()
    };
    let ssh = |message| [&[0, 0, 0, 12, 10, message][..], &[0; 10]].concat();
    let samples: [(_, _, &[&[u8]], &[u16]); 16] = [
        (Ftp, Stream, &[b"220-Hi\r\n123 inside\r\n220 \r\n1234 x\r\n331 ok\r\n"], &[220, 331]),
        (
            Smtp,
            Stream,
            &[b"220 a ESMTP\r\n250-a\r\n250-SIZE\r\n250 HELP\r\n354\r\n"],
            &[220, 250, 354],
        ),
        (
            Http,
            Stream,
            &[
                b"HTTP/1.1 100 Continue\r\n\r\n",
                b"HTTP/1.1 200 OK\r\ncontent-LENGTH: 16\r\n\r\n\nHTTP/1.1 500 x.",
                b"HTTP/1.1 201 \r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
                b"e;x\r\nHTTP/1.1 501 x\r\n0\r\n\r\n",
                b"HTTP/1.1 203 To HEAD\r\nContent-Length: 9\r\n\r\n",
                b"HTTP/1.0 404 No\n\nup to the close\nHTTP/1.1 502 x\n",
            ],
            &[100, 200, 201, 203, 404],
        ),
        (
            Rtsp,
            Stream,
            &[b"RTSP/1.0 200 OK\r\n\r\n$\0\0\x02abRTSP/1.0 454 No\r\n\r\n"],
            &[200, 454],
        ),
        (Sip, Datagrams, &[b"SIP/2.0 100 A\r\nl: 2\r\n\r\nabSIP/2.0 180 B\r\n\r\n"], &[100, 180]),
        (
            Tls,
            Stream,
            &[
                b"\x16\x03\x03\0\x05\x02\0\0\x01x\x16\x03\x03\0\x04\x0e\0\0\0",
                b"\x15\x03\x03\0\x02\x02\x28\x14\x03\x03\0\x01\x01",
                b"\x16\x03\x03\0\x04\x0b\x91\x33\x07\x15\x03\x03\0\x03abc\x17\x03\x03\x40\0x",
            ],
            &[0x1602, 0x160e, 0x1528, 0x1400, 0x1600, 0x1500, 0x1700],
        ),
        (
            Dtls12,
            Datagrams,
            &[&dtls(22, 0, b"\x03ab"), &dtls(21, 0, b"\x02\x28"), &dtls(22, 1, b"\x03ab")],
            &[0x1603, 0x1528, 0x1600],
        ),
        (Ssh, Stream, &[b"SSH-2.0-x\r\n", &ssh(20), &ssh(21), &ssh(7)], &[256, 20, 21]),
        (Dicom, Stream, &[b"\x02\0\0\0\0\x04\0\x01\0\0\x06\0\0\0\0\x04\0\0\0\0"], &[2, 6]),
        (Mqtt, Stream, &[b"\x20\x02\0\0\x31\x82\x01", &[0x90; 130], b"\xd0\0"], &[2, 3, 13]),
        (Dns, Datagrams, &[dns], &[0x8183]),
        (Dns, Stream, &[b"\0\x13", dns, b"\0\x13", dns], &[0x8183, 0x8183]),
        (Tftp, Datagrams, &[b"\0\x05\0\x01not found\0"], &[5]),
        (
            Dhcp,
            Datagrams,
            &[&[2; 236], b"\x63\x82\x53\x63\0\x0c\x03\x35\x01\x09\x35\x01\x05"],
            &[5],
        ),
        (Ntp, Datagrams, &[b"\x24\x02", &[0; 46]], &[4]),
        (
            Snmp,
            Datagrams,
            &[b"\x30\x81\x13\x02\x01\x01\x04\x01p\xa2\x0b\x02\x01\x07\x02\x01\x02\x02\x01\0\x30\0"],
            &[2],
        ),
    ];
    samples
        .iter()
        .map(|(p, carrier, parts, codes)| (*p, *carrier, parts.concat(), codes.to_vec()))
        .collect()
}

#[test]
fn each_protocol_is_recognized_and_read() {
    for (protocol, carrier, reply, expected) in samples() {
        assert_eq!(codes(protocol, carrier, &reply), expected, "{protocol}");
        assert_eq!(protocol::of_reply(carrier, &reply), Some(protocol));
    }
    assert_eq!(codes(Ipp, Stream, b"HTTP/1.1 426 Upgrade\r\n\r\n"), [426]);
    assert_eq!(codes(Sntp, Datagrams, b"\x1c\0\0\0"), [4]);
    assert_eq!(codes(Ssh, Stream, b"welcome\r\nSSH-2.0-x\r\n"), [256]);
    let report =
        b"\x30\x15\x02\x01\x03\x30\0\x04\0\x30\x0c\x04\0\x04\0\xa8\x06\x02\x01\x07\x02\x01\0";
    assert_eq!(codes(Snmp, Datagrams, report), [0]);
}

#[test]
fn other_replies_have_no_protocol() {
    for reply in ["", "ok\n", "+OK ready\r\n", "STORED\r\n", "1234 5\n", "200", "HTTP/x"] {
        for carrier in [Stream, Datagrams] {
            assert_eq!(protocol::of_reply(carrier, reply.as_bytes()), None, "{reply}");
        }
    }
    assert_eq!([Stream, Datagrams].map(|c| protocol::of_port(c, 21)), [Some(Ftp), None]);
}

#[test]
fn names_are_those_of_aflnet() {
    for protocol in Protocol::all() {
        assert_eq!(format!("{protocol:?}").to_uppercase().parse(), Ok(protocol));
    }
    assert!("pop3".parse::<Protocol>().unwrap_err().to_string().contains("dns, dtls12, ftp"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Damaged samples reach further into a parser than random bytes do.
    #[test]
    fn no_bytes_break_a_parser(
        sample in prop::sample::select(samples()),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..6),
        cut in any::<prop::sample::Index>(),
        noise in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        let mut damaged = sample.2;
        edits.iter().for_each(|(at, byte)| *at.get_mut(&mut damaged) = *byte);
        let short = &damaged[..cut.index(damaged.len())];
        for reply in [&damaged, short, &[short, &noise].concat(), &noise] {
            for carrier in [Stream, Datagrams] {
                protocol::of_reply(carrier, reply);
                for protocol in Protocol::all() {
                    prop_assert!(codes(protocol, carrier, reply).len() <= reply.len() / 2);
                }
            }
        }
    }
}
