//! `replay --native`, leaks, `replay.py` and the naming of dependences.

mod descriptors;
mod sleeps;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use support::native::{Natively, can_isolate, lock_port, users};
use support::{Bench, Ended};

/// A server that runs `body` for each message.
fn server(head: &str, body: &str) -> Bench {
    Bench::with_server(&format!(
        r#"{head}
        PLANTED static const char *handle(const char *m, size_t n) {{
            (void)m, (void)n; {body} return "ok\n";
        }}
        int main(void) {{ serve(handle); }}"#
    ))
}

fn talk(bench: &Bench, name: &str, steps: &str) {
    bench.write(name, &format!("statewalk conversation 1\n{steps}\n"));
}

/// The folder of the finding that `steps` lead to.
fn find(bench: &Bench, steps: &str) -> String {
    talk(bench, "seed", steps);
    bench.statewalk("run -i seed -o out --seed 1 --runs 50 --stop-on-finding -- ./server").exits(1);
    bench.findings("out").remove(0).1
}

/// Has a finding's `replay.py` start the server, and play to it.
fn script(bench: &Bench, folder: &str) -> Ended {
    let _port = lock_port();
    let mut script = Command::new("python3");
    script.arg(format!("{folder}/replay.py")).args(["--", "./server"]).current_dir(bench.path(""));
    let ended = script.env("ASAN_OPTIONS", "symbolize=0").env("IS_REAL", "1").output();
    ended.expect("python3 is missing: run scripts/setup tests").into()
}

#[test]
fn the_host_is_left_alone_and_its_port_gets_nothing() {
    let bench = server(
        "",
        r#"static char text[64]; FILE *placed = fopen("/etc/placed/note", "r");
        if (!placed) return "none";
        FILE *written = fopen("/var/tmp/statewalk-native-test", "w");
        snprintf(text, sizeof text, "%c %d %d", fgetc(placed), (int)getuid(), !!written);
        if (!fork()) for (setsid();;) pause();
        return text;"#,
    );
    bench.write("note", "x");
    talk(&bench, "seed", "send \"a\"");
    let port = lock_port();
    let other = TcpListener::bind("127.0.0.1:7777").unwrap();
    other.set_nonblocking(true).unwrap();
    for user in users().into_iter().filter(|&user| can_isolate(user)) {
        let options = "--user 4321 --file /etc/placed/note=note seed -- ./server";
        fs::set_permissions(bench.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        bench.natively(user, options).exits(0).says("< \"x 4321 1\"");
    }
    bench
        .statewalk("replay --native --no-isolation seed -- ./server")
        .exits(2)
        .says("cannot listen");
    assert!(other.accept().is_err());
    drop(other);
    bench.statewalk("replay --native --no-isolation seed -- ./server").exits(0).says("< \"none\"");
    drop(port);
    assert!(
        !fs::exists("/etc/placed").unwrap()
            && !fs::exists("/var/tmp/statewalk-native-test").unwrap()
    );
    let programs = fs::read_dir("/proc")
        .unwrap()
        .flat_map(|entry| fs::read_link(entry.unwrap().path().join("exe")));
    assert_eq!(programs.filter(|program| *program == bench.path("server")).count(), 0);
}

#[test]
fn data_connections_and_waits_play_natively_and_from_the_script() {
    let bench = server(
        "#include <poll.h>",
        r#"struct sockaddr_in at = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
        socklen_t size = sizeof at;
        int fd = socket(AF_INET, SOCK_STREAM, 0); char text[64];
        if (bind(fd, (void *)&at, size) || listen(fd, 1) || getsockname(fd, (void *)&at, &size)) exit(1);
        dprintf(4, "229 (|||%d|)\n", ntohs(at.sin_port));
        if (poll((struct pollfd[]){{fd, POLLIN, 0}, {4, POLLIN, 0}}, 2, -1) < 1) exit(1);
        struct pollfd data = {accept(fd, 0, 0), POLLIN, 0};
        if (read(data.fd, text, 64) == 5 && !memcmp(text, "\"\\\n\xff'", 5) && !poll(&data, 1, 300))
            OVERFLOW_THE_HEAP();"#,
    );
    let folder = find(&bench, "send \"a\"\nopen 1\nsend 1 \"\\\"\\\\\\n\\xff'\"\nwait 400ms");
    bench.assert_native(&folder, "heap-buffer-overflow in handle", Natively::Reproduces);
    bench.natively(None, "out").exits(1).says("1 failed");
    script(&bench, &folder).exits(1).says("heap-buffer-overflow");
}

#[test]
fn unix_sockets_and_inetd_play_natively() {
    let bench = Bench::with_server(
        r#"#include <sys/un.h>
        PLANTED static const char *handle(const char *m, size_t n) { if (n && *m == 'b') abort(); return "ok"; }
        int main(int count, char **words) {
            struct sockaddr_un at = {AF_UNIX, "a socket"};
            int fd = socket(AF_UNIX, SOCK_STREAM, 0);
            if (count > 1 && words[1]) converse(0, handle);
            else if (!bind(fd, (void *)&at, sizeof at) && !listen(fd, 1)) converse(accept(fd, 0, 0), handle);
        }"#,
    );
    talk(&bench, "seed", "send \"a\"\nsend \"b\"");
    for target in ["--role inetd -- ./server inetd", "-- ./server"] {
        bench
            .natively(None, &format!("seed {target}"))
            .exits(1)
            .says("< \"ok\"")
            .says("abort in handle");
    }
}

#[test]
fn only_what_a_conversation_leaks_is_reported() {
    let bench = server(
        r#"static void *volatile kept;
        PLANTED static void lose(void) { for (int i = 0; i < 9; i++) kept = malloc(24); kept = 0; }
        __attribute__((constructor)) static void early(void) { lose(); }"#,
        "if (*m == 'L') lose();",
    );
    fs::create_dir(bench.path("corpus")).unwrap();
    talk(&bench, "corpus/clean", "send \"a\"");
    talk(&bench, "corpus/leaky", "send \"L\"");
    bench.natively(None, "--leaks corpus/clean -- ./server").exits(0).says("0 leaks in 1");
    for user in users() {
        let ended = bench.natively(user, "--leaks corpus -- ./server").exits(1);
        ended.says("corpus/leaky: memory-leak in lose").omits("early").omits("corpus/clean");
    }
}

#[test]
fn a_limit_on_memory_that_no_sanitizer_fits_in_is_lifted() {
    let bench = Bench::with_server(
        r#"#include <sys/mman.h>
        #include <sys/resource.h>
        static const char *handle(const char *m, size_t length) {
            setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 23, 1 << 23});
            if (mmap(0, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) abort();
            return length ? m : "";
        }
        int main(void) { serve(handle); }"#,
    );
    bench.write("seed", "statewalk conversation 1\nsend \"GO\"\n");
    bench.statewalk("replay seed --native -- ./server").exits(1).says("abort in handle");
}

#[test]
fn a_report_names_what_the_finding_depends_on() {
    let head = "#include <pthread.h>\n#include <sys/random.h>\n#include <time.h>
        static volatile int ran; void *work(void *none) { ran = 1; return none; }";
    let cases = [
        ("time", "if (time(0) < 1800100000) abort();"),
        (
            "thread order",
            "pthread_t t; pthread_create(&t, 0, work, 0); for (int i = 0; i < 40; i++) getppid(); if (!ran) abort();",
        ),
        (
            "randomness",
            "unsigned r; if (getrandom(&r, 4, 0) != 4) exit(1); static char t[16]; sprintf(t, \"=%u=\", r); if (!strcmp(t, m)) abort(); return t;",
        ),
    ];
    for (name, body) in cases {
        let bench = server(head, &format!("if (*m != 'q') {{ {body} }}"));
        let drawn = bench.statewalk("check -- ./server").stdout;
        let number = drawn.split('=').nth(1).filter(|_| name == "randomness").unwrap_or("0");
        let folder = find(&bench, &format!("send \"q\"\nsend \"={number}=\""));
        let report = fs::read_to_string(bench.path(&folder).join("report.txt")).unwrap();
        assert_eq!(report.lines().nth(1).unwrap(), format!("Depends on: {name}"));
        if name == "randomness" {
            bench.assert_native(&folder, "abort in handle", Natively::DoesNotReproduce(name));
        }
    }
}
