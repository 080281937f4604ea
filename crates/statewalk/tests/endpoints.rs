//! Each kind of socket and address is reached: under statewalk, natively, and from `replay.py`.

mod support;

use std::fs;
use std::process::Command;

use statewalk_conversation::Conversation;
use support::native::{can_isolate, lock_port};
use support::{Bench, Ended, puzzles};

const CAUSE: &str = "heap-buffer-overflow in inspect";

fn bench() -> Bench {
    let bench = Bench::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/network/kinds.c");
    bench.compile(source.as_ref(), "address", "-o server");
    bench
}

/// `steps` are split at semicolons.
fn check(bench: &Bench, kind: &str, steps: &str) -> Ended {
    bench.write("seed", &format!("statewalk conversation 5\n{}", steps.replace("; ", "\n")));
    bench.statewalk(&format!("check -i seed -- ./server {kind}"))
}

#[test]
fn messages_stay_apart_on_every_transport_that_keeps_them_so() {
    let bench = bench();
    for (kind, socket, sender) in [
        ("udp", "udp://0.0.0.0:7777", "127.0.0.1:61001"),
        ("unix-datagram", "unix:1", "local"),
        ("seqpacket", "unix:1", "local"),
        ("sctp", "sctp://0.0.0.0:7777", "127.0.0.1:61001 whole"),
        ("sctp-many", "sctp://0.0.0.0:7777", "127.0.0.1:61001 whole"),
    ] {
        check(&bench, kind, r#"close; open 1; together; send 1 "a"; send 1 "b""#)
            .exits(0)
            .says(&format!("listening on {socket}"))
            .says(&format!("< 1 \"a\"\n< 1 \"{sender}\"\n< 1 \"b\"\n< 1 \"{sender}\"\n"))
            .omits("unsupported");
    }
    // The rest of a long message is for the next read.
    for kind in ["sctp", "sctp-many"] {
        check(&bench, kind, r#"send "123456789""#)
            .says("< \"12345678\"\n< \"127.0.0.1:61000\"\n< \"9\"\n< \"127.0.0.1:61000 whole\"");
    }
    check(&bench, "sctp-many", r#"send "a""#).says("also on udp://0.0.0.0:7777");
}

#[test]
fn a_step_chooses_where_its_client_is() {
    let bench = bench();
    check(
        &bench,
        "udp",
        r#"from 203.0.113.9 port 7777; send "a"; from port 512; send 1 "b"; send 2 "c""#,
    )
    .exits(0)
    .says("< \"203.0.113.9:7777\"")
    .says("< 1 \"127.0.0.1:512\"")
    .says("< 2 \"127.0.0.1:61003\"");
    // Neither could happen on Linux: the address is taken, or is of the other family.
    for steps in [r#"from port 9; open 2; from port 9; send 1 "b""#, r#"from ::1; send 1 "b""#] {
        check(&bench, "udp", steps).says("send 1 \"b\"\n  skipped, as no such socket");
    }
}

#[test]
fn a_broadcast_reaches_only_a_client_on_its_port() {
    let bench = bench();
    check(&bench, "dhcp", r#"send "a""#)
        .exits(0)
        .says("sent to udp://255.255.255.255:7778, where nobody listens: \"a\"");
    check(
        &bench,
        "dhcp",
        r#"from 0.0.0.0 port 7778; open udp 7777 group 255.255.255.255; send "a""#,
    )
    .exits(0)
    .says("< \"a\"\n< \"0.0.0.0:7778\"");
}

#[test]
fn a_server_starts_that_needs_its_backend() {
    check(&bench(), "database", r#"send "a""#)
        .exits(0)
        .says("listening on tcp://0.0.0.0:7777")
        .says("dialled tcp://127.0.0.1:7778, as connection 100");
}

#[test]
fn the_search_answers_a_unix_socket() {
    let bench = bench();
    check(&bench, "fastcgi", r#"send "a""#)
        .exits(0)
        .says("dialled \"run/backend\", where nobody listens");
    bench
        .statewalk("run -i seed -o out --seed 1 --runs 20000 --stop-on-finding -- ./server fastcgi")
        .exits(1)
        .says(CAUSE);
    let report = bench.path(&bench.findings("out")[0].1).join("report.txt");
    assert!(fs::read_to_string(report).unwrap().contains("\nNeeds a hostile backend"));
}

#[test]
fn a_private_unix_socket_is_not_taken_for_a_servers() {
    let bench = bench();
    check(&bench, "client", r#"send "a""#).exits(0).says("dialled tcp://127.0.0.1:7777\n");
    check(&bench, "pair", r#"send "a""#).exits(2).says("never listened");
}

#[test]
fn a_script_adds_files_only_where_it_is_allowed() {
    let (bench, elsewhere) = (bench(), tempfile::tempdir().unwrap());
    let path = elsewhere.path().join("sub/file");
    bench.build_server(
        &format!(
            r#"static const char *handle(const char *message, size_t length) {{
                if (length && access({path:?}, R_OK) == 0) abort();
                return message;
            }}
            int main(void) {{ serve(handle); }}"#
        ),
        "address",
    );
    bench.write("seed", &format!("statewalk conversation 5\nfile {path:?}\nsend \"a\""));
    bench.statewalk("run -i seed -o out --runs 1 -- ./server").exits(1);
    let script = |options: &[&str]| {
        let mut python = Command::new("python3");
        python.arg(format!("{}/replay.py", bench.findings("out")[0].1)).args(options);
        let _port = lock_port();
        Ended::from(python.args(["--", "./server"]).current_dir(bench.path("")).output().unwrap())
    };
    script(&[]).exits(2).says("--write-in");
    script(&["--write-in", elsewhere.path().to_str().unwrap()]).exits(1);
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_socket_that_is_never_read_does_not_stop_the_search() {
    let run = "run --seed 1 --runs 20000 --stop-on-finding -- ./server renamed";
    bench().statewalk(run).exits(1).says(CAUSE);
}

#[test]
fn what_cannot_be_fuzzed_is_refused_by_name() {
    let bench = bench();
    for (kind, name) in [
        ("packet", "socket(AF_PACKET)"),
        ("serial", "the serial port /dev/ttyS0"),
        ("terminal", "a pseudo-terminal as its only input"),
    ] {
        check(&bench, kind, r#"send "a""#).exits(2).says(name);
    }
}

#[test]
fn findings_replay_natively_and_from_their_scripts() {
    let bench = bench();
    assert!(can_isolate(None), "this test needs user namespaces");
    for (kind, steps, has_script) in [
        ("unix-datagram", "", true),
        ("seqpacket", "", true),
        ("tftp", r#"send "get"; "#, true),
        ("database", "", true),
        ("forwarder", r#"listen; send "get"; send 100 "BOOM"; "#, true),
        ("renamed", "open unix 1; ", true),
        ("fastcgi", r#"listen unix "run/backend"; send "get"; send 100 "BOOM"; "#, true),
        ("dhcp", "", false),
    ] {
        bench.write(
            "seed",
            &format!("statewalk conversation 5\n{}send \"BOOM\"", steps.replace("; ", "\n")),
        );
        bench.statewalk(&format!("run -i seed -o {kind} --runs 1 -- ./server {kind}")).exits(1);
        let [(_, folder)] = &bench.findings(kind)[..] else { panic!("{kind}") };
        bench.natively(None, folder).exits(1).says(&format!("reproduced natively: {CAUSE}"));
        if has_script {
            let mut script = Command::new("python3");
            script.arg(format!("{folder}/replay.py")).args(["--", "./server", kind]);
            let _port = lock_port();
            Ended::from(script.current_dir(bench.path("")).output().unwrap())
                .exits(1)
                .says("inspect");
        }
    }
}

#[test]
fn a_native_client_comes_from_where_its_step_says() {
    let bench = bench();
    for (kind, steps, reply) in [
        ("udp", "from 203.0.113.9 port 7777", "203.0.113.9:7777"),
        ("udp", "from 127.0.0.2 port 512", "127.0.0.2:512"),
        ("group", "from port 512\nopen udp 7777 group 239.1.2.3", "198.51.100.9:512"),
        ("dhcp", "from 0.0.0.0 port 7778\nopen udp 7777 group 255.255.255.255", ":7778"),
    ] {
        bench.write(
            "talk",
            &format!("statewalk conversation 5\n{steps}\nsend \"a\"\nsend \"BOOM\""),
        );
        bench
            .natively(None, &format!("talk -- ./server {kind}"))
            .exits(1)
            .says(&format!("{reply}\""))
            .says(CAUSE);
    }
    bench
        .statewalk("replay --native --no-isolation talk -- ./server dhcp")
        .exits(2)
        .says("needs isolation");
}

#[test]
fn a_file_step_changes_nothing_on_the_host() {
    let bench = Bench::with_server(
        r#"static const char *handle(const char *path, size_t length) {
            static char line[64];
            FILE *file = length ? fopen(path, "r") : NULL;
            return file && fgets(line, sizeof line, file) ? line : "none";
        }
        int main(void) { serve(handle); }"#,
    );
    bench.write("old", "as it was");
    let steps =
        r#"file "old" "new"; send "old"; file "a/b/c" "inside"; send "a/b/c"; folder "/proc/x""#;
    check(&bench, "", steps)
        .exits(0)
        .says("\"new\"\n  skipped, as that path exists")
        .says("< \"as it was\"")
        .says("< \"inside\"")
        .says("/proc/x\"\n  skipped");
    bench.natively(None, "seed -- ./server").exits(0).says("< \"inside\"");
    bench.statewalk("replay --native --no-isolation seed -- ./server").exits(2).says("adds a file");
    assert!(!bench.path("a").exists());
}

#[test]
fn the_search_leaves_the_targets_own_files_alone() {
    let bench = Bench::with_server(
        r#"static const char *handle(const char *message, size_t length) {
            fclose(fopen("journal", "w"));
            unlink("journal");
            return message + length / 2;
        }
        int main(void) { serve(handle); }"#,
    );
    bench.write("seed", "show journal");
    bench.statewalk("run -i seed --seed 1 --runs 2000 -- ./server").exits(0);
}

#[test]
fn version_5_opens_and_is_written_the_same() {
    let stored = fs::read_to_string(puzzles().join("../fixtures/conversation-5")).unwrap();
    let read: Conversation = stored.parse().unwrap();
    assert_eq!((read.steps.len(), read.to_string()), (14, stored));
    let stored = fs::read_to_string(puzzles().join("../fixtures/conversation-5-variant")).unwrap();
    assert_eq!(stored.parse::<Conversation>().unwrap().to_string(), stored);
}
