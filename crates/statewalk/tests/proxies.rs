//! A proxy gets seeds with both of its legs, and a live client beside a live backend.

mod support;

use std::process::Stdio;

use rustix::process::Signal;
use support::{Bench, Ended, eventually, signal};

/// With no argument it is the proxy. It is also its own `backend` and `client`.
const PROXY: &str = r#"
static const char *ask(int port, const char *request) {
    static char answer[64];
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ssize_t length = -1;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && write(fd, request, strlen(request)) > 0)
        length = read(fd, answer, sizeof answer - 1);
    close(fd);
    return length > 0 ? (answer[length] = 0, answer) : "refused";
}
static const char *forward(const char *message, size_t length) { return length ? ask(PORT + 1, message) : ""; }
static const char *look_up(const char *message, size_t length) { return length && *message == 'k' ? "value" : "none"; }
int main(int count, char **words) {
    if (count == 1)
        serve(forward);
    if (starts_with(words[1], "client"))
        return printf("got %s\n", ask(PORT, words[2])) < 0;
    struct sockaddr_in address = {AF_INET, htons(PORT + 1), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 8) == 0)
        for (;;)
            converse(accept(listener, NULL, NULL), look_up);
}"#;

fn bench() -> Bench {
    let bench = Bench::with_server(PROXY);
    bench.compile_plain(&bench.path("server.c"), "plain");
    bench
}

fn record(bench: &Bench, script: &str) -> Ended {
    bench.command("record -o seeds --from").arg(script).output().unwrap().into()
}

#[test]
fn a_script_is_recorded_with_both_legs() {
    let bench = bench();
    let script = "./plain backend & ./plain &
        until ss -ltn | grep -q 7777 && ss -ltn | grep -q 7778; do sleep 0.05; done
        ./plain client key; ./plain client key; ./plain client other; exit 3";
    record(&bench, script)
        .exits(0)
        .says("got value")
        .says("status 3")
        .says("saved 2 conversations");
    let seeds = bench.files("seeds");
    let start = "statewalk conversation 1\nlisten port 7778\nsend \"key\"\nsend 100 \"value\"\n";
    assert!(seeds[0].1.starts_with(start), "{seeds:?}");
    bench
        .statewalk("check -i seeds -- ./server")
        .exits(0)
        .says("< 100 \"key\"")
        .says("< \"value\"")
        .says("< \"none\"");
}

#[test]
fn a_signal_keeps_what_has_been_recorded() {
    let bench = bench();
    bench.write("suite", "./plain backend & ./plain & until ./plain client key | grep value; do :; done; touch done; sleep 600");
    let mut command = bench.command("record -o seeds --from");
    let child =
        command.arg("sh suite").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the suite", || bench.path("done").exists().then_some(()));
    signal(child.id() as i32, Signal::TERM);
    Ended::from(child.wait_with_output().unwrap()).exits(0).says("saved").omits("status");
}

#[test]
fn a_script_with_no_traffic_is_an_error() {
    let bench = Bench::new();
    record(&bench, "true").exits(2).says("the command gave no seed");
    record(&bench, "./no-such-suite").exits(2).says("status 127");
    bench
        .statewalk("record -o seeds --from true --directory /")
        .exits(2)
        .says("cannot be used with");
    bench.statewalk("record -o seeds").exits(2).says("--from COMMAND");
}

#[test]
fn two_peers_are_live_at_once() {
    let bench = bench();
    let mut check = bench.command("check");
    check.args(["--peer", "./plain backend", "--peer", "./plain client 'key;a'", "--", "./server"]);
    Ended::from(check.output().unwrap()).exits(0).says("< 100 \"key;a\"").says("peer | got value");
    bench
        .statewalk("check --peer true --peer no-such-peer -- ./server")
        .exits(2)
        .says("no-such-peer is no program");
}
