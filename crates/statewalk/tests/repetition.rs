//! A finding with a count replays, is minimized and gets a verdict like any other.

mod support;

use std::fs;
use std::process::Command;

use support::native::lock_port;
use support::{Bench, Ended, puzzles};

impl Bench {
    fn conversation(&self, name: &str, steps: &str) {
        self.write(name, &format!("statewalk conversation 7\n{steps}\n"));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The folder of the only finding of a campaign whose seed has `steps`.
    fn find(&self, steps: &str, options: &str) -> String {
        self.conversation("seed", steps);
        let run = format!("run -i seed -o out --seed 1 --runs 3000 --stop-on-finding {options}");
        self.statewalk(&format!("{run} -- ./server")).exits(1);
        let [(_, folder)] = &self.findings("out")[..] else { panic!("more than one finding") };
        folder.clone()
    }

    fn script(&self, folder: &str) -> Ended {
        let (_port, mut python) = (lock_port(), Command::new("python3"));
        python.arg(format!("{folder}/replay.py")).args(["--", "./server"]);
        python.current_dir(self.path("")).output().unwrap().into()
    }
}

fn puzzle(name: &str) -> String {
    fs::read_to_string(puzzles().join(name).with_extension("c")).unwrap()
}

#[test]
fn a_count_shrinks_to_the_least_that_fails() {
    let bench = Bench::with_server(&puzzle("aged_archive"));
    bench.conversation(
        "large",
        "send \"HELLO\"\nrepeat 3 { send \"SHOW\" }\n\
         repeat 1500 counting \"##\" { send \"VISIT ##\"; send \"NOISE\"; close }\nsend \"SHOW archive 1\"",
    );
    bench.statewalk("minimize large -o small -- ./server");
    let least = "repeat 600 { send \"VISIT\"; close }\nsend \"SHOW archive\"\n";
    assert_eq!(bench.read("small"), format!("statewalk conversation 7\n{least}"));
    let replay = bench.statewalk("replay small -- ./server").exits(1);
    replay.says("  round 1:\n< \"welcome\\n\"").says("  and so on, until round 600:\n");
}

#[test]
fn a_larger_table_is_no_fix_and_a_limit_is() {
    let source = puzzle("table_keys");
    let bench = Bench::with_server(&source);
    let folder = bench.find(r#"repeat 3000 counting "@@@@" { send "PUT @@@@" }"#, "");
    assert!(bench.read(&format!("{folder}/conversation")).contains("\nrepeat 1000 counting"));
    bench.script(&folder).exits(1).says("global-buffer-overflow").omits("PUT 0002");
    assert!(!bench.read(&format!("{folder}/replay.py")).contains("PUT 0002"));

    bench.statewalk(&format!("export {folder} -o raw")).exits(0);
    let [(_, raw)] = &bench.files("raw")[..] else { panic!("more than one file") };
    assert!(raw.len() == 1000 * 12 && raw.ends_with("PUT 1000"));

    let verdict = |old: &str, new: &str| {
        bench.build_server(&source.replace(old, new), "address");
        bench.statewalk(&format!("replay {folder} -- ./server"))
    };
    verdict("keys[999]", "keys[2000]").exits(1).says("with more rounds");
    verdict("\"PUT \"", "\"SET \"").exits(2).says("the first round of step 1 now gets");
    verdict("keys[count++] = key", "if (count < 999) keys[count++] = key").exits(0);
}

#[test]
fn the_script_holds_a_thousand_connections_and_a_cap_on_them_is_a_fix() {
    let source = puzzle("descriptor_crowd");
    let bench = Bench::with_server(&source);
    let folder = bench.find("repeat 1100 { open; detach }", "");
    bench.script(&folder).exits(1).says("stack-buffer-overflow");
    let capped = "if (client >= FD_SETSIZE) { close(client); return; }\nfd_set writable;";
    bench.build_server(&source.replace("fd_set writable;", capped), "address");
    bench.statewalk(&format!("replay {folder} -- ./server")).exits(0);
}

#[test]
fn every_replay_starts_the_target_with_the_same_limit_of_descriptors() {
    let bench = Bench::with_server(
        r#"#include <sys/resource.h>
        static const char *handle(const char *message, size_t length) {
            struct rlimit limit;
            if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 1024 && length && *message)
                abort();
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    let folder = bench.find("send \"x\"", "");
    bench.natively(None, &folder).exits(1).says("reproduced natively");
    bench.script(&folder).exits(1);
    bench.statewalk("replay seed -- prlimit --nofile=8192 ./server").exits(0);
}

#[test]
fn running_out_of_descriptors_or_memory_by_a_count_is_no_finding() {
    let crowd = fs::read_to_string(puzzles().with_file_name("correct/select_crowd.c")).unwrap();
    let store = r#"void *volatile last;
        static const char *handle(const char *message, size_t length) {
            if (starts_with(message, "PUSH") && hash_of(message, length) == hash_of("PUSH a", 6))
                last = memset(malloc(1 << 16), 1, 1 << 16);
            return "ok\n";
        }
        int main(void) { serve(handle); }"#;
    let correct = puzzles().with_file_name("correct/correct.h");
    for (source, steps) in [
        (crowd.replace("correct.h", correct.to_str().unwrap()), "repeat 1100 { open; detach }"),
        (store.into(), "repeat 2000 { send \"PUSH a\" }"),
    ] {
        let bench = Bench::with_server(&source);
        bench.conversation("seed", steps);
        let options = "--memory-limit 64M";
        bench
            .statewalk(&format!("run -i seed -o out --seed 1 --runs 2 --without memory-leak,flood {options} -- ./server"))
            .exits(0);
        // The seed did fail, and that was weighed.
        bench.statewalk(&format!("replay seed {options} -- ./server")).exits(1);
        assert!(!bench.path("out/suspects").exists());
    }
}

#[test]
fn a_crash_in_a_late_round_of_an_experiment_is_a_finding_with_a_count() {
    let bench = Bench::with_server(
        r#"#include <fcntl.h>
        static volatile int files[99];
        static int count;
        PLANTED static const char *handle(const char *message, size_t length) {
            if (length && starts_with(message, "OPEN"))
                files[count++] = open("/dev/null", O_RDONLY);
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    bench.conversation("checked", "send \"OPEN\"\ncheck descriptor-leak");
    let replay = bench.statewalk("replay checked -- ./server").exits(1);
    replay.says("global-buffer-overflow in handle").says("> repeat 3 { send \"OPEN\"; close }");
    let folder = bench.find("send \"OPEN\"", "--without messages");
    let stored = bench.read(&format!("{folder}/conversation"));
    assert_eq!(stored, "statewalk conversation 7\nrepeat 100 { send \"OPEN\" }\n");
}
