//! Stock programs as peers, whose OpenSSL or GnuTLS hands over what it is about to encrypt.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Bench, Ended};
use crate::{OVERFLOW, with_peer};

const S_CLIENT: &str = "openssl s_client -quiet -servername alice -connect 127.0.0.1:7777";
const GNUTLS_CLI: &str = "gnutls-cli --insecure --sni-hostname alice -p 7777 127.0.0.1";
const TLS_1_2: &str = "--priority NORMAL:-VERS-ALL:+VERS-TLS1.2";
const BUFFER: &str = "  in the peer's buffer: ";
/// Enough to end any handshake.
const SPARE_FLIGHTS: usize = 16;

/// `./server` is `greeter.c`, on the system's OpenSSL.
fn greeter() -> Bench {
    let bench = Bench::new();
    Command::new("gnutls-cli").arg("--version").output().expect("install gnutls-bin");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
        -keyout key.pem -out cert.pem";
    let mut openssl = Command::new("openssl");
    let made = openssl.args(request.split(' ')).current_dir(bench.path("")).output();
    Ended::from(made.expect("install openssl")).exits(0);
    assert!(Path::new("/usr/include/openssl/ssl.h").exists(), "install libssl-dev");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/greeter.c");
    bench.compile(&source, "address", "-lssl -lcrypto -o server");
    bench
}

/// Replays `steps`, in which `...` stands for the flights that are left.
fn replay(bench: &Bench, steps: &str, peer: &str, target: &str) -> Ended {
    let steps = steps.replace("; ", "\n").replace("...", &"forward\n".repeat(SPARE_FLIGHTS));
    bench.write("steps", &format!("statewalk conversation 7\n{steps}\n"));
    with_peer(bench, "replay --clock 2027-01-15T08:00:00Z steps", peer, target).exits(0)
}

/// The first buffer of a transcript.
fn first_buffer(transcript: &str) -> Vec<u8> {
    let quoted = transcript.lines().find_map(|line| line.strip_prefix(BUFFER)).unwrap();
    let text = format!("statewalk conversation 1\nsend {quoted}");
    let conversation: statewalk_conversation::Conversation = text.parse().unwrap();
    conversation.steps[0].message().unwrap().into()
}

/// An edit that adds an unknown extension to `hello` and changes its server name.
fn longer_hello(hello: &[u8], is_dtls: bool) -> String {
    const EXTENSION: &str = r"\x7a\x7a\x00\x01!";
    const ADDED: usize = 5;
    // The header, the version and the random bytes come before the lists that have a length.
    let (mut at, widths): (_, &[usize]) =
        if is_dtls { (34, &[1, 1, 2, 1]) } else { (38, &[1, 2, 1]) };
    let number =
        |at: usize, width| hello[at..][..width].iter().fold(0, |n, &b| n << 8 | b as usize);
    for &width in widths {
        at += width + number(at, width);
    }
    let grown = |at| {
        let [.., high, low] = (number(at, 2) + ADDED).to_be_bytes();
        format!(r#"{at}..{} "\x{high:02x}\x{low:02x}""#, at + 2)
    };
    let header = if is_dtls { String::new() } else { grown(2) };
    let name = hello.windows(5).position(|it| it == b"alice").unwrap();
    let first = at + 2;
    format!(
        r#"forward {header} {} {first}..{first} "{EXTENSION}" {name}..{} "A""#,
        grown(at),
        name + 1
    )
}

/// Both sides hash the edited hello, so the handshake ends. Then data is replaced, dropped and kept.
fn edits_pass(bench: &Bench, peer: &str, target: &str) {
    let hello = first_buffer(&replay(bench, "plaintext; forward", peer, target).stdout);
    let steps = format!(
        r#"plaintext; {}; ...; input "one"; forward "a longer one"; ...; input "two"; forward drop; ...; input "three"; forward "3"; ...; input "four"; ..."#,
        longer_hello(&hello, target.ends_with("dtls"))
    );
    let shown = replay(bench, &steps, peer, target).stdout;
    let heard: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("| ")).collect();
    let expected = ["hello Alice", "heard 12: a longer one", "heard 1: 3", "heard 4: four"];
    assert_eq!(heard, expected, "{shown}");
}

#[test]
fn openssl_sends_edited_messages_as_its_own() {
    let bench = greeter();
    edits_pass(&bench, &format!("{S_CLIENT} -tls1_3"), "./server");
    edits_pass(&bench, &format!("{S_CLIENT} -tls1_2"), "./server");
    edits_pass(&bench, &format!("{S_CLIENT} -dtls"), "./server dtls");
}

#[test]
fn gnutls_sends_edited_messages_as_its_own() {
    let bench = greeter();
    edits_pass(&bench, GNUTLS_CLI, "./server");
    edits_pass(&bench, &format!("{GNUTLS_CLI} {TLS_1_2}"), "./server");
    edits_pass(&bench, &format!("{GNUTLS_CLI} --udp"), "./server dtls");
}

#[test]
fn only_the_plaintext_step_adds_flights() {
    let bench = greeter();
    let sent = |shown: &str| -> Vec<String> {
        let sent = shown.lines().filter(|line| line.starts_with("  to the target"));
        sent.map(String::from).collect()
    };
    for peer in [S_CLIENT, GNUTLS_CLI] {
        let play = |steps: &str| replay(&bench, steps, peer, "./server");
        let without = play(r#"...; input "one"; ..."#).says("heard 3: one").omits(BUFFER).stdout;
        let with = play(r#"plaintext; ...; input "one"; ..."#).says(BUFFER).stdout;
        assert_eq!(sent(&with), sent(&without));
        play(r#"...; plaintext; input "one"; forward "late"; ..."#).says("heard 4: late");
    }
}

#[test]
fn the_search_edits_a_hello_and_the_handshake_still_ends() {
    let bench = greeter();
    for (out, peer) in [("openssl", S_CLIENT), ("gnutls", GNUTLS_CLI)] {
        let run = format!("run -o {out} --seed 1 --runs 1000 --stop-on-finding --stage 2");
        with_peer(&bench, &run, peer, "./server names").exits(1).says("overflow in greet");
        let folder = &bench.findings(out)[0].1;
        let edits = fs::read_to_string(bench.path(folder).join("edits")).unwrap();
        assert!(edits.starts_with("statewalk conversation 7\nplaintext\nforward "), "{edits}");
        for form in ["", "/edits"] {
            bench.statewalk(&format!("replay {folder}{form}")).exits(1).says("overflow in greet");
        }
    }
}

#[test]
fn the_search_edits_data_that_is_not_the_peers_input() {
    let bench = greeter();
    // Nothing that statewalk gives the peer reaches the client.
    let peer = format!("sh -c 'echo hello | {S_CLIENT}'");
    let run = |options| with_peer(&bench, &format!("run --seed 1 {options}"), &peer, "./server");
    run("-o out --runs 1000 --stop-on-finding --stage 6").exits(1).says(OVERFLOW);
    run("-o wire --runs 5 --without plaintext").exits(0);
    let entries = bench.files("wire/corpus");
    assert!(entries[0].1.contains("forward") && !entries[0].1.contains("plaintext"));
}
