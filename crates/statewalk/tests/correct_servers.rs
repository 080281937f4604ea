//! A campaign with default settings finds nothing in any server of `tests/correct`.

mod support;

use std::fs;
use std::path::PathBuf;

use support::{Bench, puzzles};

fn folder() -> PathBuf {
    puzzles().with_file_name("correct")
}

fn fuzz(name: &str) {
    let (bench, source) = (Bench::new(), folder().join(name).with_extension("c"));
    bench.compile(&source, "address", "-o server");
    let text = fs::read_to_string(source).unwrap();
    let seed = text.lines().find_map(|line| line.strip_prefix("// seed: ")).unwrap();
    bench.write("seed", &format!("statewalk conversation 2\n{}\n", seed.replace("; ", "\n")));
    bench.statewalk("run -i seed -o out --seed 1 --runs 10000 -- ./server").exits(0);
    let status = bench.status("out");
    assert_eq!((&status["runs"], bench.findings("out")), (&10_000.into(), vec![]));
    assert!(!bench.path("out/suspects").exists(), "some suspects were left without a verdict");
}

macro_rules! servers {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            fuzz(stringify!($name));
        })*

        #[test]
        fn no_server_is_left_out() {
            for entry in fs::read_dir(folder()).unwrap() {
                let file = entry.unwrap().file_name().into_string().unwrap();
                let listed = |name| [$(stringify!($name)),*].contains(&name);
                assert!(file.strip_suffix(".c").is_none_or(listed), "add {file} to this list");
            }
        }
    };
}

servers! {
    accept_lock backtracking blocking_pop naps alarm_on_work cpu_limit held_through_sleep idle_pools muted_timer backend_retries big_buffers busy_poller busy_waits deadline_in_loop
    dying_handlers endless_feed full_pipe guard_pages long_count slow_children slow_feed slow_hash
    subscribers tarpit tick_counter transactions watchdog whole_writes
    bounded_queue file_server fixed_table growing_pool lingering list_store lru_cache nonce_source
    one_client open_files quoted_shell relisten select_crowd slow_store
}
