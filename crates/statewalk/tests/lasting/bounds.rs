//! Floods, and the limit on a worker's memory.

use crate::support::Bench;
use crate::{number, write_seed};

/// Each flood goes on for as long as it succeeds.
const FLOODS: &str = r#"
#include <fcntl.h>
#include <pthread.h>
static char block[65536];
static void *idle(void *unused) { pause(); return unused; }
static const char *handle(const char *message, size_t length) {
    uint32_t word = hash_of(message, length);
    pthread_t thread;
    int count = 0, file = -1;
    if (word == hash_of("output", 6)) while (count++ < 4000 && write(1, block, sizeof block) > 0) {}
    if (word == hash_of("bytes", 5))
        for (file = creat("big", 0600); write(file, block, sizeof block) > 0;) {}
    if (word == hash_of("files", 5))
        do snprintf(block, 20, "f%d", count++); while (close(creat(block, 0600)) == 0);
    if (word == hash_of("threads", 7)) while (pthread_create(&thread, NULL, idle, NULL) == 0) {}
    if (word == hash_of("children", 8)) {
        while ((count = fork()) > 0) {}
        if (count == 0) idle(NULL);
    }
    return "ok\n";
}
int main(void) { serve(handle); }
"#;

#[test]
fn a_flood_meets_a_limit_and_the_campaign_goes_on() {
    let bench = Bench::new();
    bench.build_server(FLOODS, "none");
    for flood in ["output", "bytes", "files", "threads", "children"] {
        write_seed(&bench, flood, &[flood, "after"]);
        bench
            .statewalk(&format!("run -i {flood} -o {flood}.out --seed 1 --runs 2000 -- ./server"))
            .exits(0);
        let of = |key| number(&bench, &format!("{flood}.out"), key);
        assert_eq!((of("runs"), of("worker_deaths")), (2000, 0), "{flood}");
        assert!(!bench.path("big").exists() && !bench.path("f0").exists());
    }
}

/// It has many counts and states to find, and each message leaves a megabyte in a file.
const HOARDER: &str = r#"
#include <fcntl.h>
#include <statewalk.h>
static char block[1 << 20];
static const char *handle(const char *message, size_t length) {
    statewalk_state("letter", message[0] % 8);
    int file = open("log", O_CREAT | O_WRONLY, 0600);
    if (write(file, block, sizeof block) < 0) abort();
    close(file);
    return length > 3 ? "long\n" : "ok\n";
}
int main(void) { serve(handle); }
"#;

#[test]
fn files_count_against_the_snapshots_memory() {
    let bench = Bench::new();
    bench.build_server(HOARDER, "none");
    // The search takes a snapshot after each of these.
    let steps: String = (0..60).map(|step| format!("send \"{}\"\n", step % 8)).collect();
    bench.write("seed", &format!("statewalk conversation 1\n{steps}"));
    let peak = |limit: &str| {
        let run = format!(
            "run -i seed -o {limit} --worker-memory {limit} --seed 1 --runs 12000 -- ./server"
        );
        bench.statewalk(&run).exits(0);
        number(&bench, limit, "peak_memory_bytes")
    };
    let (small, large) = (peak("8M"), peak("1G"));
    assert!(small * 2 < large, "{small} and {large}");
    bench.statewalk("run --worker-memory 1M -- ./server").exits(2).says("8M or more");
}
