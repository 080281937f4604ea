//! A replay waits for the sleeps that the real target is in, and for no others.
//!
//! The sleeps that are not to be waited for add up to more than the time limit of a play, so a
//! replay that waits for them is not played to its end.

use std::fs;
use std::path::Path;

use crate::support::Bench;
use crate::support::native::Natively;
use crate::{find, script, server, talk};

const OVERFLOW: &str = "heap-buffer-overflow in handle";

fn sleepy() -> Bench {
    let bench = Bench::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/native/sleepy.c");
    bench.compile(&source, "address", "-o server");
    bench
}

/// A server that reads one message from each client, and then leaves the connection open. Its
/// timer has a period of a second, and runs `timer`.
fn neglectful(timer: &str, body: &str) -> Bench {
    Bench::with_server(&format!(
        r#"#include <poll.h>
        static int messages, ticks;
        PLANTED static void handle(int is_timer) {{ if (is_timer) {{ {timer} }} else {{ {body} }} }}
        int main(void) {{
            struct pollfd listener = {{bind_loopback(SOCK_STREAM), POLLIN, 0}};
            for (char text[8];;)
                if (!poll(&listener, 1, 1000)) ticks += messages > 0, handle(1);
                else if (read(accept(listener.fd, 0, 0), text, 8) > 0) messages++, handle(0);
        }}"#
    ))
}

/// One message on each of so many connections.
fn visits(count: usize) -> String {
    (0..count).map(|connection| format!("send {connection} \"a\"\n")).collect()
}

#[test]
fn sleeps_of_the_emulated_run_alone_are_not_waited_for_beside_any_kind_of_timer() {
    let bench = sleepy();
    let dozes = "send \"DOZE\"\nsend 1 \"DOZE\"\nsend \"ASK\"\n".repeat(2);
    talk(&bench, "seed", &format!("{dozes}send \"GO\""));
    for style in ["select", "poll", "epoll"] {
        bench.natively(None, &format!("seed -- ./server {style}")).exits(1).says(OVERFLOW);
    }
    talk(&bench, "seed", &format!("{}send \"GO\"", "send \"NAP\"\n".repeat(3)));
    bench.natively(None, "seed -- ./server signals").exits(1).says(OVERFLOW);
}

#[test]
fn a_real_sleep_keeps_messages_apart() {
    let bench = sleepy();
    let folder = find(&bench, &format!("{}send \"GO\"", "send \"NAP\"\n".repeat(3)));
    bench.assert_native(&folder, OVERFLOW, Natively::Reproduces);
    script(&bench, &folder).exits(1).says("heap-buffer-overflow");
}

/// The real server leaves before one such sleep would be over.
#[test]
fn the_script_does_not_wait_for_sleeps_of_the_emulated_run_alone() {
    let bench = Bench::with_server(
        r#"#include <poll.h>
        #include <signal.h>
        static void leave(int signal) { (void)signal, _exit(0); }
        static void doze(void) { if (!getenv("IS_REAL")) sleep(19); }
        PLANTED static void handle(void) { static int seen; if (++seen == 3) OVERFLOW_THE_HEAP(); }
        int main(void) {
            if (getenv("IS_REAL")) signal(SIGALRM, leave), alarm(18);
            doze();
            struct pollfd client = {accept(bind_loopback(SOCK_STREAM), 0, 0), POLLIN, 0};
            for (char text[8];;)
                if (poll(&client, 1, 10) > 0 && read(client.fd, text, 8) > 0) handle(), doze();
        }"#,
    );
    let folder = find(&bench, &"send \"a\"\n".repeat(3));
    script(&bench, &folder).exits(1).says("heap-buffer-overflow");
}

#[test]
fn timers_that_make_no_difference_are_not_waited_for() {
    let bench = neglectful("", "if (messages == 6) OVERFLOW_THE_HEAP();");
    let folder = find(&bench, &visits(6));
    bench.assert_native(&folder, OVERFLOW, Natively::Reproduces);
    let text = fs::read_to_string(bench.path(&folder).join("replay.py")).unwrap();
    assert!(!text.contains(", seconds="), "{text}");
    script(&bench, &folder).exits(1).says("heap-buffer-overflow");
    talk(&bench, "harmless", &visits(5));
    bench.natively(None, "harmless -- ./server").exits(0).says("no finding");
}

#[test]
fn a_timer_that_the_failure_needs_is_waited_for() {
    let bench = neglectful("static int n; if (messages == 5 && ++n == 2) OVERFLOW_THE_HEAP();", "");
    let folder = find(&bench, &visits(5));
    bench.assert_native(&folder, OVERFLOW, Natively::Reproduces);
    script(&bench, &folder).exits(1).says("heap-buffer-overflow");
}

#[test]
fn a_sleep_is_waited_for_whatever_ends_it() {
    let head = "#include <signal.h>\n#include <sys/timerfd.h>\n#include <sys/time.h>
        void ring(int signal) { (void)signal; }";
    for sleep in [
        "signal(SIGALRM, ring), alarm(1), pause();",
        "int fd = timerfd_create(CLOCK_MONOTONIC, 0); uint64_t count;
         timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {1, 0}}, 0);
         if (read(fd, &count, 8) != 8) exit(1);",
        "int pair[2]; char byte; socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
         setsockopt(*pair, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
         if (read(*pair, &byte, 1) >= 0) exit(1);",
    ] {
        let bench = server(head, &format!("{sleep} OVERFLOW_THE_HEAP();"));
        talk(&bench, "seed", "send \"a\"");
        bench.natively(None, "seed -- ./server").exits(1).says(OVERFLOW);
    }
}

#[test]
fn a_socket_that_start_up_closes_again_is_not_the_targets() {
    let bench = Bench::with_server(
        r#"#include <poll.h>
        PLANTED static const char *handle(const char *m, size_t n) { if (n && *m == 'a') OVERFLOW_THE_HEAP(); return ""; }
        int main(int count, char **words) {
            struct sockaddr_in at = {AF_INET, htons(count > 1 ? atoi(words[1]) : 5353), {htonl(INADDR_LOOPBACK)}, {0}};
            for (int round = 0; round < 3; round++) {
                struct pollfd probe = {socket(AF_INET, count > 2 ? SOCK_STREAM : SOCK_DGRAM, 0), POLLIN, 0};
                if (bind(probe.fd, (void *)&at, sizeof at)) exit(1);
                listen(probe.fd, 1), poll(&probe, 1, 300), close(probe.fd);
            }
            serve(handle);
        }"#,
    );
    talk(&bench, "seed", "send \"a\"");
    for arguments in ["", "0", "5353 tcp"] {
        let target = format!("-- ./server {arguments}");
        bench.statewalk(&format!("check {target}")).says("listening on tcp://127.0.0.1:7777");
        bench.natively(None, &format!("seed {target}")).exits(1).says(OVERFLOW);
    }
    let folder = find(&bench, "send \"a\"");
    bench.assert_native(&folder, OVERFLOW, Natively::Reproduces);
}

#[test]
fn a_socket_that_an_idle_server_closes_on_its_way_out_is_the_targets() {
    let bench = Bench::with_server(
        r#"#include <poll.h>
        int main(void) {
            struct pollfd first = {bind_loopback(SOCK_DGRAM), POLLIN, 0};
            bind_loopback(SOCK_STREAM);
            for (char text[8]; poll(&first, 1, 30000) > 0 && read(first.fd, text, 8) >= 0;) continue;
            close(first.fd), sleep(1);
        }"#,
    );
    bench.statewalk("check -- ./server").exits(0).says("listening on udp://127.0.0.1:7777");
}
