//! `stall`, `resume`, `fill` and `together`, on the real kernel and from `replay.py`.

use crate::support::Bench;
use crate::support::native::Natively;
use crate::{find, script, server, talk};

const OVERFLOW: &str = "heap-buffer-overflow in handle";
/// The descriptor of the connection in a server of `puzzle.h`.
const CLIENT: &str = "enum { CLIENT = 4 };\n#include <errno.h>\n#include <poll.h>";

/// The finding of `steps` needs the step `needed`, and both players reproduce it.
fn reproduces(bench: &Bench, steps: &str, needed: &str) {
    let folder = find(bench, steps);
    let kept = std::fs::read_to_string(bench.path(&folder).join("conversation")).unwrap();
    assert!(kept.lines().any(|line| line.starts_with(needed)), "{kept}");
    bench.assert_native(&folder, OVERFLOW, Natively::Reproduces);
    script(bench, &folder).exits(1).says("heap-buffer-overflow");
}

#[test]
fn a_large_reply_falls_short_for_a_stalled_client_and_goes_on_when_that_resumes() {
    let bench = server(
        CLIENT,
        r#"static char page[100000];
        ssize_t sent = send(CLIENT, page, sizeof page, MSG_DONTWAIT);
        if (sent < 50000 && poll(&(struct pollfd){CLIENT, POLLOUT, 0}, 1, -1) > 0) OVERFLOW_THE_HEAP();"#,
    );
    reproduces(&bench, "open\nstall\nsend \"a\"\nresume", "resume");
    talk(&bench, "stalled", "open\nstall after 5\nsend \"a\"");
    let ended = bench.natively(None, "stalled -- ./server").exits(0);
    ended.says("< \"\\x00\\x00\\x00\\x00\\x00\"\n");
}

#[test]
fn small_replies_pile_up_until_one_does_not_fit() {
    let bench = server(
        CLIENT,
        r#"static char line[33];
        if (send(CLIENT, line, sizeof line, MSG_DONTWAIT) < (ssize_t)sizeof line) OVERFLOW_THE_HEAP();
        return "";"#,
    );
    reproduces(&bench, "open\nstall\nfill\nsend \"a\"", "fill");
}

#[test]
fn a_fill_ends_when_the_target_blocks() {
    let bench = server(
        CLIENT,
        r#"static char line[3000];
        if (*m == 'z') OVERFLOW_THE_HEAP();
        send(CLIENT, line, sizeof line, 0);"#,
    );
    talk(&bench, "seed", "open\nstall\nfill\nsend \"a\"\nresume\nsend \"z\"");
    bench.natively(None, "seed -- ./server").exits(1).says("> fill").says(OVERFLOW);
}

#[test]
fn a_stalled_client_resets_its_connection() {
    let bench = server(
        CLIENT,
        "char byte; if (read(CLIENT, &byte, 1) < 0 && errno == ECONNRESET) OVERFLOW_THE_HEAP();",
    );
    reproduces(&bench, "send \"a\"\nstall\nclose", "stall");
}

#[test]
fn two_messages_arrive_in_one_read() {
    let bench = server("", "if (n == 2 && m[0] == 'a' && m[1] == 'b') OVERFLOW_THE_HEAP();");
    talk(&bench, "seed", "together\nsend \"a\"\nsend \"b\"");
    bench.natively(None, "seed -- ./server").exits(1).says("> together").says(OVERFLOW);
    talk(&bench, "apart", "send \"a\"\nsend \"b\"\ntogether\nsend \"c\"\nsend \"d\"");
    bench.natively(None, "apart -- ./server").exits(0);
    // A check for leaks does not trace the target, and must stop it all the same.
    bench.natively(None, "--leaks apart -- ./server").exits(0).says("0 leaks in 1");
}

/// Both clients are ready in one round of the event loop. With an argument, the server takes an
/// interrupted `epoll_wait` for an error.
#[test]
fn two_clients_are_ready_at_once() {
    let bench = Bench::with_server(
        r#"#include <sys/epoll.h>
        PLANTED static void handle(int ready) { if (ready == 2) OVERFLOW_THE_HEAP(); }
        int main(int count, char **words) {
            int listener = bind_loopback(SOCK_STREAM), set = epoll_create1(0), ready;
            struct epoll_event events[2];
            for (int i = 0; i < 2; i++) {
                int fd = accept(listener, 0, 0);
                epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
            }
            while ((ready = epoll_wait(set, events, 2, -1)) > 0 || count < 2 || !words[1]) {
                char text[8];
                for (int i = 0; i < ready; i++) if (read(events[i].data.fd, text, 8) <= 0) exit(0);
                handle(ready);
            }
        }"#,
    );
    let steps = "open\nopen 1\ntogether\nsend \"a\"\nsend 1 \"b\"";
    reproduces(&bench, steps, "together");
    talk(&bench, "strict", steps);
    bench.natively(None, "strict -- ./server strict").exits(1).says(OVERFLOW);
}

#[test]
fn a_message_arrives_with_a_timeout() {
    let bench = server(
        "#include <poll.h>\n#include <sys/timerfd.h>",
        r#"struct pollfd both[] = {{4, POLLIN, 0}, {timerfd_create(CLOCK_MONOTONIC, 0), POLLIN, 0}};
        timerfd_settime(both[1].fd, 0, &(struct itimerspec){.it_value = {1, 0}}, 0);
        if (poll(both, 2, -1) == 2) OVERFLOW_THE_HEAP();"#,
    );
    // The target is held for all of these waits, and its timer comes due in the last but one.
    let waits = "together\nwait 100ms\n".repeat(11);
    talk(&bench, "seed", &format!("send \"a\"\n{waits}send \"b\""));
    bench.natively(None, "seed -- ./server").exits(1).says(OVERFLOW);
}

#[test]
fn a_long_reply_is_read_to_its_end_and_a_stream_without_end_is_not() {
    let bench = server(
        CLIENT,
        r#"static char block[1 << 20];
        for (int left = *m == 'a' ? 30 : -1; left && send(CLIENT, block, sizeof block, MSG_NOSIGNAL) > 0;) left--;
        OVERFLOW_THE_HEAP();"#,
    );
    for steps in ["send \"a\"", "send \"b\"\nclose"] {
        talk(&bench, "seed", steps);
        bench.natively(None, "seed -- ./server").exits(1).says(OVERFLOW);
    }
}
