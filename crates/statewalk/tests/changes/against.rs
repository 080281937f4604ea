//! `--against`.

use crate::support::Bench;

/// `NEW` has three changes of behaviour, and `TIDY` has none.
const SERVER: &str = r#"#include <sys/random.h>
#include <time.h>
#include "puzzle.h"
static char reply[600];
PLANTED static const char *size(const char *text) {
#ifdef NEW
    if (*text == '+') return "400 bad\n";
#endif
    return sprintf(reply, "200 %d\n", atoi(text) % 100), reply;
}
PLANTED static const char *relay(const char *text) {
    struct sockaddr_in address = {AF_INET, htons(9000), {htonl(INADDR_LOOPBACK)}, {0}};
    int backend = socket(AF_INET, SOCK_DGRAM, 0);
#ifdef NEW
    while (*text == '/') text++;
#endif
    sendto(backend, text, strlen(text), 0, (void *)&address, sizeof address);
    return close(backend), "200 sent\n";
}
static const char *timed(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
#ifdef TIDY
    getppid();
#endif
    clock_gettime(CLOCK_MONOTONIC, &end);
    long took = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
    return sprintf(reply, "200 took %ld us\n", took / 1000), reply;
}
static const char *handle(const char *message, size_t length) {
    unsigned id;
#ifdef TIDY
    getrandom(&id, sizeof id, 0);
    if (length == 0) return "";
#endif
    getrandom(&id, sizeof id, 0);
    if (starts_with(message, "ID")) return sprintf(reply, "200 id=%x at %ld\n", id, time(NULL)), reply;
    if (starts_with(message, "TIMED")) return timed();
    if (starts_with(message, "VERSION")) return "200 server " VERSION " here\n";
    if (starts_with(message, "NAME")) return "200 called " NAME "\n";
    if (starts_with(message, "SIZE ")) return size(message + 5);
    if (starts_with(message, "RELAY ")) return relay(message + 6);
    return length ? "500 what\n" : "";
}
int main(void) {
    int listener = bind_loopback(SOCK_STREAM);
    for (char message[513];;) {
        int client = accept(listener, NULL, NULL);
        for (ssize_t length; (length = read(client, message, 512)) > 0;) {
            message[length] = 0;
            const char *text = handle(message, (size_t)length);
            send(client, text, strlen(text), MSG_NOSIGNAL);
#ifdef NEW
            if (starts_with(message, "BYE")) break;
#endif
        }
        close(client);
    }
}
"#;

fn builds() -> Bench {
    let bench = Bench::new();
    bench.write("server.c", SERVER);
    for (name, flags, version, called) in
        [("old", "", "1.2", "a"), ("tidy", "-DTIDY", "1.2.1", "b"), ("new", "-DNEW", "1.3", "a")]
    {
        let flags = format!(r#"{flags} -DVERSION='"{version}"' -DNAME='"{called}"' -o {name}"#);
        bench.compile(&bench.path("server.c"), "address", &flags);
    }
    bench.seed("seed", &["VERSION", "ID", "SIZE 12", "RELAY a/b", "NAME", "TIMED"]);
    bench
}

fn reports(bench: &Bench, out: &str) -> Vec<String> {
    let leads = bench.status(out)["leads"].as_array().unwrap().clone();
    leads
        .iter()
        .map(|it| bench.read(&format!("{out}/leads/{}/report.txt", it["id"].as_str().unwrap())))
        .collect()
}

#[test]
fn each_change_of_behaviour_is_one_difference() {
    let bench = builds();
    let run = "run -i seed --seed 1 --runs 20000 --against ./old";
    bench
        .statewalk(&format!("{run} -o out -- ./new"))
        .exits(0)
        .says(r"is masked: (^| )(1\.3|1\.2)");
    let found = reports(&bench, "out");
    let has = |texts: &[&str]| found.iter().any(|it| texts.iter().all(|text| it.contains(text)));
    assert_eq!(found.len(), 3, "{found:#?}");
    assert!(
        has(&["in size", r#"the target sends "400 bad\n""#, r#"the other  sends "200 "#]),
        "{found:#?}"
    );
    assert!(has(&["in relay", "what is forwarded to a backend"]), "{found:#?}");
    assert!(has(&["the target closes it"]), "{found:#?}");
    let steps = bench.shell("cat out/leads/difference-size-*/conversation").stdout;
    assert!(steps.ends_with("\nsend \"SIZE +\"\n") && steps.lines().count() == 2, "{steps}");

    bench
        .shell("statewalk replay out/leads/difference-size-*")
        .exits(0)
        .says("differ in the reply");
    bench
        .shell("statewalk replay out/leads/difference-size-* --against ./new")
        .exits(0)
        .says("no difference");
    bench.statewalk(&format!("{run} -o out -- ./new")).exits(0).says("found again: difference");
    assert_eq!(reports(&bench, "out").len(), 3);
    bench
        .statewalk(&format!("{run} -o strict --fail-on-difference -- ./new"))
        .exits(1)
        .says("finding: difference");
    bench.statewalk("replay strict").exits(1).says("3 failed");
    bench.statewalk("replay strict -- ./old").exits(0).says("3 ok");
}

#[test]
fn what_differs_by_design_is_no_difference() {
    let bench = builds();
    let run = "run -i seed --seed 1 --runs 10000 --fail-on-difference";
    bench
        .statewalk(&format!("{run} -o same --against ./old -- ./old"))
        .exits(0)
        .omits("difference");
    bench
        .statewalk(&format!("{run} -o named --against ./old -- ./tidy"))
        .exits(1)
        .says("findings      1");
    bench
        .statewalk(&format!(r"{run} -o masked --against ./old --mask called\s[ab] -- ./tidy"))
        .exits(0);

    bench.statewalk(&format!("{run} --against ./none -- ./old")).exits(2).says("--against");
    bench
        .statewalk(&format!("{run} --against ./old --mask ( -- ./old"))
        .exits(2)
        .says("regular expression");
    bench.statewalk(&format!("{run} -- ./old")).exits(2).says("need --against");
}
