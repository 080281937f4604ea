//! `--baseline`, `--diff` and `--focus`.

use crate::support::Bench;

/// Sixty commands to spend runs on, of which one leads to `rare`.
fn server(body: &str) -> String {
    let command = |n| {
        format!(
            "if (starts_with(m, \"C{n:02}\")) {{ for (size_t i = 3; i < length; i++) {{ \
             if (m[i] == 'a') seen++; if (m[i] == ';') seen += 2; if (m[i] > 'x') seen = {n}; }} return \"ok\\n\"; }}\n"
        )
    };
    format!(
        "static volatile int seen;\nPLANTED static const char *rare(const char *m, size_t length) {{\n{body}\n\
         return length > 900 ? m : \"rare\\n\";\n}}\n\
         static const char *handle(const char *m, size_t length) {{\n{}\
         if (starts_with(m, \"RARE\")) return rare(m, length);\nreturn \"what\\n\";\n}}\n\
         int main(void) {{ serve(handle); }}\n",
        (0..60).map(command).collect::<String>()
    )
}

/// A bench whose baseline knows every command, and whose `rare` has since been given a bug.
fn changed() -> Bench {
    let bench = Bench::with_server(&server(""));
    let commands: Vec<_> =
        (0..60).map(|n| format!("C{n:02} a;z")).chain(["RARE one two".into()]).collect();
    std::fs::create_dir(bench.path("seeds")).unwrap();
    commands.iter().enumerate().for_each(|(n, it)| bench.seed(&format!("seeds/{n}"), &[it]));
    bench.shell("git init -q; git add server.c; git commit -qm first").exits(0);
    bench.statewalk("run -i seeds -o main --seed 1 --runs 20000 -- ./server").exits(0);
    // No comparison tells of this value, and no edge is on the way to it.
    let bug = "static volatile char table[200];\nif (length > 8) table[hash_of(m, length) % 4001 / 4000 * 200] = 1;";
    bench.build_server(&server(bug), "address");
    bench
}

#[test]
fn a_diff_or_a_focus_finds_in_few_runs_what_a_baseline_alone_does_not() {
    let bench = changed();
    let run = |out: &str, options: &str| {
        bench.statewalk(&format!("run --baseline main -o {out} --seed 1 --runs 200000 --stop-on-finding {options} -- ./server"))
    };
    run("plain", "").exits(0);
    run("diff", "--diff HEAD").exits(1).says("in rare").says("reached 1 of 1 changed line");
    bench.statewalk("status diff").exits(0).says("reached      server.c:5");
    run("function", "--focus rare").exits(1);
    run("line", "--focus ./server.c:5").exits(1);

    run("bad", "--focus nowhere").exits(2).says("--focus nowhere: the target has no code there");
    run("bad", "--focus server.c:0").exits(2).says("write a line as FILE:120");
    run("bad", "--diff no-such-branch").exits(2).says("needs that revision");
    run("main/inner", "").exits(2).says("is never written to");
    assert!(!bench.path("main/inner").exists());
    bench
        .statewalk("run --baseline seeds -- ./server")
        .exits(2)
        .says("seeds is no campaign folder");
}

#[test]
fn a_baseline_gives_its_edges_from_a_part_of_its_corpus() {
    let bench = changed();
    let (main, first) = (bench.status("main"), bench.read("main/discoveries.txt").lines().count());
    assert!(main["corpus"].as_u64().unwrap() > 2 * first as u64, "{first} of {}", main["corpus"]);
    bench.build_server(&server(""), "address");
    let runs = first + 20;
    bench
        .statewalk(&format!("run --baseline main -o out --seed 2 --runs {runs} -- ./server"))
        .exits(0);
    assert_eq!(bench.status("out")["edges"], main["edges"]);
}

#[test]
fn a_new_check_is_tried_at_its_limit() {
    // The sum stands nowhere in the message, and no edge tells one sum from another.
    let bug = "static volatile char table[3000];\nunsigned sum = 0;\n\
               for (size_t i = 4; i < 20 && length >= 20; i++) sum += (unsigned char)m[i];\n\
               if (sum <= sizeof table) table[sum] = 1;";
    let bench = Bench::with_server(&server(bug));
    bench.seed("seed", &["RARE one two three four"]);
    let run = "run -i seed --focus rare --seed 1 --runs 100000 --stop-on-finding";
    bench.statewalk(&format!("{run} -o with -- ./server")).exits(1).says("in rare");
    bench.statewalk(&format!("{run} -o without --without boundaries -- ./server")).exits(0);
}

#[test]
fn an_incomplete_fix_is_caught_by_varying_an_earlier_step() {
    let source = |limit: u32| {
        format!(
            "static volatile char table[16];\nstatic unsigned place;\n\
             PLANTED static void mark(void) {{ if (place < {limit}) table[place % 24] = 1; }}\n\
             static const char *handle(const char *m, size_t length) {{\n\
             if (starts_with(m, \"AT \")) {{ place = (unsigned)atoi(m + 3); return \"ok\\n\"; }}\n\
             if (length >= 9 && hash_of(m, 9) == hash_of(\"MARK HERE\", 9)) mark();\n\
             return \"what\\n\";\n}}\nint main(void) {{ serve(handle); }}\n"
        )
    };
    let bench = Bench::with_server(&source(100_000));
    bench.seed("seed", &["AT 257", "MARK HERE"]);
    bench.statewalk("run -i seed -o main --seed 1 --runs 1 -- ./server").exits(1);
    bench.build_server(&source(256), "address");
    let run = "run --baseline main -o out --seed 1 --runs 5000 --without comparisons,messages";
    bench.statewalk(&format!("{run} -- ./server")).exits(1).says("in mark");
}

#[test]
fn a_leak_of_the_baseline_is_not_found_anew_without_its_stack() {
    let bench = Bench::with_server(
        "PLANTED static void lose(void) { char *volatile block = malloc(24); block = NULL; (void)block; }\n\
         static const char *handle(const char *m, size_t length) {\n\
         if (starts_with(m, \"LOSE\")) lose();\nreturn length ? \"ok\\n\" : \"\";\n}\n\
         int main(void) { serve(handle); }\n",
    );
    bench.seed("seed", &["LOSE"]);
    bench
        .statewalk("run -i seed -o main --seed 1 --runs 200 -- ./server")
        .exits(1)
        .says("memory-leak in lose");
    bench.write("checked", "statewalk conversation 6\nsend \"LOSE it\"\ncheck memory-leak\n");
    bench
        .statewalk("run --baseline main -i checked -o out --seed 1 --runs 200 -- ./server")
        .exits(0)
        .omits("unknown");
}
