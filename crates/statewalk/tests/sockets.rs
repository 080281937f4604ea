//! The fuzzer's clients do to a server only what a client on Linux can.

mod support;

use std::process::Command;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Outcome, RunOptions, Target};
use statewalk_runner::Runner;
use support::{Bench, puzzles};

/// tests/network/habits.c, built once for a test.
struct Server(Bench);

/// What a conversation was answered, step by step.
struct Played {
    replies: Vec<Vec<u8>>,
    fuel: Vec<u64>,
    skipped: Vec<bool>,
}

impl Played {
    fn text(&self, step: usize) -> String {
        String::from_utf8_lossy(&self.replies[step]).into_owned()
    }

    fn last(&self) -> String {
        self.text(self.replies.len() - 1)
    }
}

impl Server {
    fn new() -> Self {
        let bench = Bench::new();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/network/habits.c");
        bench.compile(source.as_ref(), "address", "-o server");
        Self(bench)
    }

    /// Plays `steps`, which are split at semicolons and must end in no failure.
    #[track_caller]
    fn play(&self, socket: &str, steps: &str) -> Played {
        let text = format!("statewalk conversation 3\n{}", steps.replace(';', "\n"));
        let conversation: Conversation = text.parse().unwrap();
        let target = Target::new(vec![self.0.path("server").into(), socket.into()]).unwrap();
        let mut runner = Runner::start(&target).unwrap();
        let root = runner.snapshot(&[]).unwrap();
        let run = runner.run(&root, &conversation.steps, RunOptions::default());
        assert_eq!(run.outcome, Outcome::Completed, "{steps}");
        Played {
            replies: run.steps.iter().map(|step| run.replies[step.reply.clone()].into()).collect(),
            fuel: run.steps.iter().map(|step| step.fuel).collect(),
            skipped: run.steps.iter().map(|step| step.skipped).collect(),
        }
    }
}

#[test]
fn a_stall_leaves_the_room_that_linux_does() {
    let server = Server::new();
    for socket in ["tcp", "unix"] {
        for (buffer, write) in [(0, 20), (0, 1 << 20), (1, 20), (1, 1 << 20), (16384, 1000)] {
            let command = format!("room {buffer} {write}");
            let mut native = Command::new(server.0.path("server"));
            let native = native.args([socket, &command]).output().unwrap();
            let linux: usize = String::from_utf8(native.stdout).unwrap().trim().parse().unwrap();
            let here = server.play(socket, &format!("stall; send \"{command}\"")).replies[1].len();
            assert!((linux..4 * linux).contains(&here), "{socket} {command}: {here}, not {linux}");
        }
        // A small write that follows POLLOUT is whole, also after the client has read a little.
        let steps =
            "stall; send \"polled\"; stall after 1; stall after 200000; close; send 1 \"?\"";
        assert_eq!(server.play(socket, steps).last(), "ok");
    }
}

#[test]
fn fill_repeats_a_request_until_a_reply_falls_short() {
    let server = Server::new();
    let played = server.play("tcp", "stall after 1; fill; send \"?\"; resume; fill; send \"?\"");
    assert!(played.replies[2].len() > 30_000 && played.text(2).ends_with("oko"));
    assert_eq!(played.last(), "ok");

    let stored = std::fs::read_to_string(puzzles().join("../fixtures/conversation-3")).unwrap();
    let read: Conversation = stored.parse().unwrap();
    assert_eq!((&read.steps[1], read.to_string()), (&Step::Fill, stored));
}

#[test]
fn a_stream_without_end_blocks_until_its_client_leaves() {
    let server = Server::new();
    for (socket, stream) in [
        ("tcp", "stream 512"),
        ("tcp", "stream 1"),
        ("tcp", "stream 65536"),
        ("tcp", "polled"),
        ("tcp", "retried"),
        ("tcp", "sendfile"),
        ("tcp", "splice"),
        ("unix", "stream 512"),
    ] {
        let steps = format!("send \"{stream}\"; wait 5s; send \"?\"; close; send 1 \"?\"");
        let played = server.play(socket, &steps);
        assert!(played.replies[0].len() > 65_536, "{stream}");
        assert!(played.fuel[2] < played.fuel[0] / 3, "{stream}: {:?}", played.fuel);
        assert_eq!(played.last(), "ok", "{stream}");
    }
}

#[test]
fn a_stream_of_datagrams_lets_later_steps_go_on() {
    let steps = "send \"stream\"; send \"stream\"; wait 1s; close; send 1 \"?\"";
    let played = Server::new().play("udp", steps);
    assert!(played.fuel[1] < 500_000, "{:?}", played.fuel);
    assert_eq!(played.last(), "ok");
}

#[test]
fn a_large_reply_arrives_whole() {
    let server = Server::new();
    for (size, count) in [(4 << 20, 1), (512, 8192), (20, 50_000)] {
        let played = server.play("tcp", &format!("send \"finite {size} {count}\"; send \"?\""));
        assert_eq!((played.replies[0].len(), played.last()), (size * count, "ok".into()));
    }
    // Only its start is kept, but the target gets to its end.
    assert_eq!(server.play("tcp", "send \"finite 65536 500\"; send \"?\"").last(), "ok");
}

#[test]
fn a_live_peer_may_stream_and_be_streamed_to() {
    let bench = Bench::with_server(
        r#"int main(int count, char **arguments) {
            static char block[4096];
            struct sockaddr_in to = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
            int is_peer = count > 1 && arguments[1], fd = socket(AF_INET, SOCK_STREAM, 0);
            if (!is_peer)
                fd = accept(bind_loopback(SOCK_STREAM), NULL, NULL);
            else if (connect(fd, (struct sockaddr *)&to, sizeof to) != 0)
                return 1;
            if (!is_peer && read(fd, block, 1) == 1)
                puts("the peer has spoken");
            while (send(fd, block, sizeof block, MSG_NOSIGNAL) > 0)
                continue;
            puts("the stream has ended");
        }"#,
    );
    bench.compile_plain(&bench.path("server.c"), "plain");
    bench.write("seed", "statewalk conversation 1\nforward\nforward\nforward\n");
    let mut replay = bench.command("replay seed --peer");
    let ended = replay.args(["./plain peer", "--", "./server"]).output().unwrap();
    support::Ended::from(ended).exits(0).says("the peer has spoken").omits("the stream has ended");
}

#[test]
fn a_read_waits_for_as_much_as_it_was_told_to() {
    let server = Server::new();
    for command in ["peek", "mark"] {
        let played = server.play("tcp", &format!("send \"{command}\"; send \"ab\"; send \"cd\""));
        assert_eq!([played.text(1), played.text(2)], ["", "abcd"], "{command}");
    }
    assert_eq!(
        server.play("deferred", "open; send \"?\"; open 1; close; send 1 \"?\"").last(),
        "ok"
    );
}

#[test]
fn nothing_arrives_after_a_shutdown() {
    let played = Server::new().play("tcp", "send \"linger\"; shutdown; send \"late\"; wait 5s");
    assert_eq!((played.skipped[2], played.last()), (true, "0 more".into()));
}

#[test]
fn a_timeout_comes_after_the_input_and_ends_the_connection() {
    let server = Server::new();
    let played = server.play("tcp", "fail 1; send \"failing\"; open 1; send 1 \"errors\"");
    assert_eq!(played.last(), "read 1 ETIMEDOUT, write EPIPE");
}

#[test]
fn a_socket_on_a_device_or_a_group_is_served_as_on_linux() {
    let server = Server::new();
    assert_eq!(server.play("device", "send \"?\"").last(), "ok from 198.51.100.77");
    assert_eq!(server.play("group", "send \"?\"").last(), "ok from 127.0.0.1");
}
