//! What is a hang and what is not, and what a failure that most runs hit does to a campaign.

#[path = "../support/mod.rs"]
mod support;

use support::native::Natively;
use support::{Bench, Ended};

/// The commands of `stuck.c` that are enough by themselves.
const STUCK: &str = "relock,upgrade,lock_file,take_semaphore,take_system_v,take_word,overfill,\
                     wait_first,read_to_end,keep_input_open,keep_trying";

fn build(name: &str, flags: &str) -> Bench {
    let (bench, source) =
        (Bench::new(), format!("{}/tests/hangs/{name}", env!("CARGO_MANIFEST_DIR")));
    bench.compile(source.as_ref(), "address", &format!("-Wno-unused-result -o server {flags}"));
    bench
}

fn write_steps(bench: &Bench, steps: &str) {
    bench.write("steps", &format!("statewalk conversation 2\n{}\n", steps.replace("; ", "\n")));
}

fn replay(bench: &Bench, steps: &str, arguments: &str) -> Ended {
    write_steps(bench, steps);
    bench.statewalk(&format!("replay steps {arguments}"))
}

#[test]
fn a_stuck_handler_is_blamed_however_clients_are_served() {
    let bench = build("stuck.c", "");
    for serving in ["turn", "threads", "processes"] {
        for command in STUCK.split(',') {
            replay(&bench, &format!("send \"{command}\""), &format!("-- ./server {serving}"))
                .exits(1)
                .says(&format!("hang in {command} "));
        }
    }
    replay(&bench, "send \"oversleep\"", "-- ./server turn").exits(1).says("hang in oversleep ");
    replay(&bench, "send \"oversleep\"", "-- ./server threads").exits(0);
}

#[test]
fn a_campaign_finds_a_lock_that_was_left_held_and_it_replays_natively() {
    let bench = build("stuck.c", "");
    write_steps(&bench, "send \"check_in\"; send \"abandon\"");
    let run = format!(
        "run -i steps -o out --seed 1 --runs 20000 --stop-on-finding --ignore {STUCK},oversleep,talk"
    );
    bench.statewalk(&format!("{run} -- ./server threads")).exits(1);
    let [(found, folder)] = &bench.findings("out")[..] else { panic!("not one finding") };
    assert_eq!(found, "hang in check_in");
    bench.natively(None, folder).exits(1).says("reproduced natively: hang in check_in");

    write_steps(&bench, "send \"wait_first\"");
    bench.natively(None, "steps -- ./server processes").exits(1).says("hang in wait_first");
}

#[test]
fn a_loop_is_a_hang_unless_it_ends() {
    let bench = build("loops.c", "");
    let play = |command: &str| {
        replay(&bench, &format!("send \"{command}\""), "--hang-budget 100k -- ./server")
    };
    for endless in ["spin", "walk_ring", "miss_bound", "ignore_end", "mix_for_ever"] {
        play(endless).exits(1).says(&format!("hang in {endless} "));
    }
    for endless in ["spin", "miss_bound"] {
        replay(&bench, &format!("send \"beat\"; send \"{endless}\""), "-- ./server")
            .exits(1)
            .says(&format!("hang in {endless} "));
    }
    // Each of these takes more than ten hang budgets.
    for finite in ["count_up", "count_until_time"] {
        play(finite).exits(0).says("< \"done");
    }
    replay(&bench, "send \"mix_unseen\"", "--hang-budget 1M -- ./server").exits(0).says("< \"done");
    // A loop that comes back to the same state needs no budget to be known.
    replay(&bench, "send \"spin\"", "--hang-budget 1000G -- ./server")
        .exits(1)
        .says("hang in spin");
}

#[test]
fn a_failure_on_every_unknown_command_does_not_hide_a_deep_bug() {
    for (fault, shallow) in [("CRASH", "segv"), ("SPIN", "hang"), ("FLOOD", "out-of-memory")] {
        let bench = build("shallow.c", &format!("-DFAULT={fault}"));
        write_steps(&bench, r#"send "HI\n"; send "LOGIN x\n"; send "TYPE text\n"; send "PUT a\n""#);
        let run = "run -i steps --runs 30000 --memory-limit 300M";
        for seed in 1..=5 {
            let options = format!("-o {seed} --seed {seed} --stop-on-finding --ignore reject");
            bench.statewalk(&format!("{run} {options} -- ./server")).exits(1).says("in store");
        }
        bench.statewalk(&format!("{run} -o both --seed 1 -- ./server")).exits(1);
        let mut found: Vec<_> = bench.findings("both").into_iter().map(|(it, _)| it).collect();
        found.sort_by_key(|it| it.ends_with("store"));
        assert_eq!(found, [&format!("{shallow} in reject"), "heap-buffer-overflow in store"]);
        // Thousands of runs come to the failure, and nearly all are stopped before it.
        let failures = bench.status("both")["failures"].as_u64().unwrap();
        assert!(failures < 1_500, "{fault}: {failures}");
    }
}

#[test]
fn a_dead_end_is_opened_by_a_run_that_survives_it() {
    // The first runs to reach `show` crash there, but not all must, and the deep bug is beyond.
    let bench = Bench::with_server(
        r#"PLANTED static void show(const char *message) {
            const volatile char *argument = strstr(message, "name=");
            if (*argument && strstr(message, "gopher")) abort();
        }
        static const char *handle(const char *message, size_t length) {
            if (length && starts_with(message, "SHOW")) show(message);
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    write_steps(&bench, r#"send "LIST name=x\n"; send "SHOW\n""#);
    let run =
        "run -i steps -o out --seed 1 --runs 30000 --stop-on-finding --ignore segv -- ./server";
    bench.statewalk(run).exits(1).says("abort in show");
}

#[test]
fn stack_use_after_return_is_found_and_minimized_by_default() {
    let bench = Bench::with_server(
        r#"static volatile char *volatile kept;
        PLANTED static void keep(void) { volatile char local[32] = "x"; kept = local; }
        PLANTED static void recall(void) { (void)kept[0]; }
        static const char *handle(const char *message, size_t length) {
            if (length && starts_with(message, "KEEP")) keep(), recall();
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    write_steps(&bench, r#"send "hello there\n"; send "more\n""#);
    bench.statewalk("run -i steps -o out --seed 1 --runs 3000 -- ./server").exits(1);
    let [(found, folder)] = &bench.findings("out")[..] else { panic!("not one finding") };
    assert_eq!(found, "stack-use-after-return in recall");
    let conversation = std::fs::read_to_string(bench.path(folder).join("conversation")).unwrap();
    assert!(conversation.ends_with("\nsend \"KEEP\"\n"), "{conversation}");
    bench.statewalk(&format!("check -i {folder}/conversation -- ./server")).exits(1).says(found);
    bench.assert_native(folder, found, Natively::Reproduces);
}

#[test]
fn a_stack_use_after_return_in_start_up_is_named_and_hides_no_other_bug() {
    let bench = Bench::with_server(
        r#"static volatile char *volatile kept;
        PLANTED static void keep(void) { volatile char local[32] = "x"; kept = local; }
        static const char *handle(const char *message, size_t length) {
            if (length && starts_with(message, "PUT")) OVERFLOW_THE_HEAP();
            return "ok\n";
        }
        int main(void) { keep(), (void)kept[0], serve(handle); }"#,
    );
    let (bug, other) =
        ("start-up has a bug: stack-use-after-return in main", "heap-buffer-overflow in");
    bench.statewalk("run -o out --seed 1 --runs 3000 -- ./server").exits(1).says(bug).says(other);
    let folder = &bench.findings("out")[0].1;
    bench.statewalk(&format!("replay {folder}")).exits(1).says(bug).says(other);
    bench.assert_native(folder, other, Natively::Reproduces);
}

#[test]
fn the_search_gets_past_a_login_that_takes_more_than_the_hang_budget() {
    let bench = Bench::with_server(
        r#"static volatile long is_in;
        static const char *handle(const char *message, size_t length) {
            if (length && starts_with(message, "PASS secret"))
                for (is_in = 1; is_in < 500000; is_in++) {}
            else if (is_in && strstr(message, "walrus")) abort();
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    write_steps(&bench, r#"send "PASS secret\n"; send "GET a\n""#);
    let run = "run -i steps -o out --seed 1 --runs 10000 --stop-on-finding --hang-budget 100k";
    bench.statewalk(&format!("{run} -- ./server")).exits(1).says("abort in handle");
}
