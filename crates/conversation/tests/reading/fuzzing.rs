use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::{captures, harness, seeded, splitting};

fn samples() -> Vec<Vec<u8>> {
    let files = captures::NAMES.into_iter().chain(["mixed.pcap", "truncated.pcap"]);
    let sessions = splitting::sessions().into_iter().map(|(_, messages)| messages.concat());
    let texts = [
        "statewalk conversation 1\nopen 1 port 2\nsend 1 \"a\\x00\"\nforward 1..2 \"b\"\nwait 1s\n",
        "# verbs\nname@1=\"a\\r\\n\"\n",
        "\x02\0\0\0hi\x01\0\0\0!",
        "PUT / HTTP/1.1\nContent-Length: 4\n\na\nb\n",
    ];
    files.map(captures::file).chain(sessions).chain(texts.map(Vec::from)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, ..seeded() })]

    #[test]
    fn no_damage_breaks_a_parser(
        mut bytes in select(samples()),
        edits in prop::collection::vec(any::<(Index, Index, u8, u8)>(), 1..8),
    ) {
        for (at, other, kind, byte) in edits {
            let (at, other) = (at.index(bytes.len()), other.index(bytes.len()));
            match kind % 8 {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, byte),
                2 => bytes.extend_from_within(at.min(other)..at.max(other)),
                3 => bytes[at] = bytes[other],
                4 => bytes[at] = [0, 0x7f, 0x80, 0xff][usize::from(byte % 4)],
                5 => bytes[at] ^= 1 << (byte % 8),
                _ => bytes[at] = byte,
            }
        }
        harness::exercise(&bytes);
    }
}
