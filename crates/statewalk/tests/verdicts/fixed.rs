//! A finding is called fixed only when that is proved.

use std::fs;

use rustix::process::Signal;

use crate::server;
use crate::support::{Bench, eventually, signal};

const BUG: &str = r#"if (starts_with(message, "GO")) OVERFLOW_THE_HEAP();"#;
const RUN: &str = "run -i seeds -o out --runs 1 --seed 1";

fn found(source: &str) -> Bench {
    let bench = Bench::with_server(source);
    bench.seeds(&[&["GO"]]);
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench
}

/// Both `run` and `replay` refuse to call the finding fixed, for this reason.
#[track_caller]
fn assert_diverged(bench: &Bench, variables: &[(&str, &str)], target: &str, reason: &str) {
    bench.with(variables, &format!("replay out {target}")).exits(2).says("DIVERGED").says(reason);
    bench.with(variables, &format!("{RUN} {target}")).says("diverged (").says(reason);
    assert_eq!(bench.each("out", "verdict"), ["diverged"]);
}

#[track_caller]
fn assert_fixed(bench: &Bench, variables: &[(&str, &str)], target: &str) {
    bench.with(variables, &format!("replay out {target}")).exits(0).says("1 ok");
    bench.with(variables, &format!("{RUN} {target}")).exits(0).says("fixed: ");
}

#[test]
fn a_lost_check_is_named() {
    let source = server(
        "",
        r#"volatile int most = 0x7fffffff; if (*message == 'G') printf("%d", most + *message);"#,
    );
    let bench = Bench::new();
    bench.build_server(&source, "address,undefined");
    bench.seeds(&[&["GO"]]);
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench.build_server(&source, "address");
    assert_diverged(&bench, &[], "-- ./server", "found with UndefinedBehaviorSanitizer");
    bench.compile_plain(&bench.path("server.c"), "server");
    bench.statewalk("replay out").exits(2).says("found with AddressSanitizer");
    bench.statewalk("replay out --allow-diverged").exits(0).says("1 diverged");
    bench.statewalk("replay out --ignore undefined-behavior").exits(0).says("1 ignored");

    let bench = found(&server("", "assert(*message != 'G');"));
    bench.write("server.c", &format!("{}int unrelated;\n", bench.read("server.c")));
    bench.compile(&bench.path("server.c"), "address", "-DNDEBUG -o server");
    assert_diverged(&bench, &[], "-- ./server", "turns assertions off");

    let bench = found(&server("", "assert(*message != 'G');"));
    bench.write("config.h", "#define NDEBUG");
    bench.compile(&bench.path("server.c"), "address", "-include config.h -o server");
    assert_diverged(&bench, &[], "-- ./server", "(now NDEBUG), and has not been edited");

    let bench = found(&server("", BUG));
    bench.compile(&bench.path("server.c"), "address", "-mllvm -asan-instrument-writes=0 -o server");
    assert_diverged(&bench, &[], "-- ./server", "-asan-instrument-writes=0");
}

#[test]
fn a_bug_that_the_optimizer_removes_is_not_fixed() {
    let bench = Bench::new();
    let body = "char *unused = malloc(2); if (*message == 'G') unused[5] = 1; free(unused);";
    bench.write("server.c", &format!("#include \"puzzle.h\"\n{}", server("", body)));
    bench.compile(&bench.path("server.c"), "address", "-O0 -o server");
    bench.seeds(&[&["GO"]]);
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench.compile(&bench.path("server.c"), "address", "-O2 -o server");
    assert_diverged(&bench, &[], "-- ./server", "(was -O0, now -O2), and has not been edited");
}

#[test]
fn an_unchanged_build_is_never_fixed() {
    // The size of a file that is not read is nothing that a finding records.
    let body =
        r#"struct stat flag; if (!stat("flag", &flag) && !flag.st_size) OVERFLOW_THE_HEAP();"#;
    let bench = Bench::with_server(&server("#include <sys/stat.h>", body));
    bench.seeds(&[&["GO"]]);
    bench.write("flag", "");
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench.write("flag", "set");
    assert_diverged(&bench, &[], "-- ./server", "the build has not changed");
}

#[test]
fn a_file_that_was_listed_must_be_there_still() {
    let body = r#"DIR *folder = opendir("www");
        for (struct dirent *entry; folder && (entry = readdir(folder));) {
            if (strlen(entry->d_name) > 8) OVERFLOW_THE_HEAP();
        }
        if (folder) closedir(folder);"#;
    let bench = Bench::with_server(&server("#include <dirent.h>", body));
    bench.seeds(&[&["GO"]]);
    bench.shell("mkdir www && touch www/a-long-name");
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench.build_server(&server("#include <dirent.h>\nint unrelated = 1;", body), "address");
    bench.shell("rm www/a-long-name");
    assert_diverged(&bench, &[], "-- ./server", "found www/a-long-name, which is gone");
}

#[test]
fn one_file_or_library_that_has_lost_its_sanitizer_is_named() {
    let bench = Bench::new();
    let part = "#include <stdlib.h>\nvoid part(int at) { volatile char *block = malloc(2); block[at] = 1; }\n";
    bench.write("part.c", part);
    bench.write(
        "server.c",
        &format!("#include \"puzzle.h\"\n{}", server("void part(int);", "part(length);")),
    );
    bench.seeds(&[&["GO"]]);
    for (product, flags, linked, reason) in [
        ("part.o", "-c", "part.o", "part.c now has no debug information"),
        ("part.o", "-c -g", "part.o", "part.c is now compiled without a sanitizer"),
        ("libpart.so", "-shared -fPIC -g", "./libpart.so", "which libpart.so lacks"),
    ] {
        let link =
            || bench.compile(&bench.path("server.c"), "address", &format!("{linked} -o server"));
        bench.shell("rm -rf out");
        bench.compile(&bench.path("part.c"), "address", &format!("{flags} -o {product}"));
        link();
        bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
        bench.shell(&format!(
            "echo 'int in_{};' >> part.c && clang-14 {flags} part.c -o {product}",
            flags.len()
        ));
        link();
        bench.statewalk("replay out").exits(2).says(reason);
    }
}

#[test]
fn a_server_that_now_exits_blocks_or_stops_listening_is_not_fixed() {
    let bench = found(&server("", BUG));
    for (instead, reason) in [
        ("exit(1);", "exit in handle"),
        ("exit(0);", "now exits with status 0"),
        ("dup2(bind_loopback(SOCK_DGRAM), 3), pause();", ""),
    ] {
        bench.build_server(&server("", &format!("if (*message == 'G') {instead}")), "address");
        let ended = bench.statewalk("replay out").says(reason).says("0 ok");
        assert_ne!(ended.status, Some(0));
    }
    // The failure has only been put off until the client leaves.
    let later = server(
        "static int is_bad;",
        "is_bad |= *message == 'G'; if (is_bad && *message == 's') OVERFLOW_THE_HEAP();",
    );
    bench.build_server(&later, "address");
    bench.statewalk("replay out").exits(1).says("once its connections close");
    bench.build_server(&server("", ""), "address");
    assert_fixed(&bench, &[], "-- ./server");
}

#[test]
fn variables_that_a_bug_needs_or_that_hide_it_are_named() {
    let source = |bug: &str| {
        let body = format!(
            r#"const char *mode = getenv("MODE"), *login = getenv("LOGIN_KIND");
            if (mode && !strcmp(mode, "fast") && login && !strcmp(login, "ldap") && !getenv("CAREFUL")) {{ {bug} }}"#
        );
        server("", &body)
    };
    let needed = [("MODE", "fast"), ("LOGIN_KIND", "ldap")];
    let bench = Bench::with_server(&source(BUG));
    bench.seeds(&[&["GO"]]);
    bench.with(&needed, &format!("{RUN} -- ./server")).exits(1);
    bench.statewalk("replay out").exits(2).says("needs the value that LOGIN_KIND had");
    bench.with(&needed[1..], "replay out").exits(1).says("variable: MODE=fast");

    bench.build_server(&format!("int unrelated = 1;\n{}", source(BUG)), "address");
    let careful = [needed[0], needed[1], ("CAREFUL", "1")];
    for (variables, reason) in [
        (&needed[1..], "it needs the variable MODE, which is not set"),
        (&[("MODE", "slow"), needed[1]], "it needs MODE=fast"),
        (&[needed[0], ("LOGIN_KIND", "none")], "needs the value that LOGIN_KIND had"),
        (&careful, "only the variable CAREFUL keeps it from failing"),
    ] {
        assert_diverged(&bench, variables, "-- ./server", reason);
    }
    bench.build_server(&source(""), "address");
    assert_fixed(&bench, &careful, "-- ./server");
}

#[test]
fn a_date_or_a_version_in_a_greeting_may_change() {
    let source = |greeting: &str, bug: &str| {
        server("", bug).replace(
            "serve(handle);",
            &format!(
                r#"for (int listener = bind_loopback(SOCK_STREAM);;) {{
                    int client = accept(listener, NULL, NULL);
                    dprintf(client, "{greeting}\r\n");
                    converse(client, handle);
                }}"#
            ),
        )
    };
    let bug = "static int is_in; if (is_in && *message == 'G') OVERFLOW_THE_HEAP(); is_in |= *message == 'I';";
    let bench = Bench::with_server(&source("220 notes 1.9 (build 41, Dec 30 2026 23:59:01)", bug));
    bench.seeds(&[&["IN", "GO"]]);
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench.build_server(&source("421 notes 1.9 (build 41, Dec 30 2026 23:59:01)", ""), "address");
    assert_diverged(&bench, &[], "-- ./server", "step 1 now gets \"421");
    bench.build_server(
        &source("220 notes 1.10-rc1 (build 107, Jan  2 2027 08:00:00)", ""),
        "address",
    );
    assert_fixed(&bench, &[], "-- ./server");
}

#[test]
fn the_fix_of_an_early_free_may_close_the_connection() {
    let source = |on_quit: &str| {
        let body = format!(
            "static char *volatile session;
            static int quits;
            if (!session) session = calloc(1, 8);
            if (*message == 'Q' && !quits++) {{
                free(session);
                {on_quit}
            }}
            if (*message == 'U') session[0] = 1;"
        );
        server("", &body).replace("return \"ok\\n\"", "return \"\"")
    };
    let bench = Bench::with_server(&source("puts(\"bye\");"));
    bench.seeds(&[&["QUIT", "USE"]]);
    bench.statewalk(&format!("{RUN} -- ./server")).exits(1);
    bench.build_server(&source("return \"no\";").replace("'U'", "'V'"), "address");
    assert_diverged(&bench, &[], "-- ./server", "step 1 now gets");
    bench.build_server(&source("session = NULL, shutdown(4, SHUT_RDWR);"), "address");
    assert_fixed(&bench, &[], "-- ./server");
}

#[test]
fn a_campaign_that_is_copied_uses_the_target_that_is_there() {
    let bench = Bench::with_server(&server("", BUG));
    bench.seeds(&[&["GO"]]);
    bench.shell("mkdir a && cp -r server seeds a");
    let within = |folder: &str, arguments: &str| {
        crate::support::Ended::from(
            bench.command(arguments).current_dir(bench.path(folder)).output().unwrap(),
        )
    };
    within("a", &format!("{RUN} -- {}", bench.path("a/server").display())).exits(1);
    bench.shell("cp -r a b && mkdir elsewhere && cp -r a/out elsewhere");
    bench.build_server(&server("", ""), "address");
    bench.shell("mv server a/server");
    within("a", "replay out").exits(0);
    within("b", "replay out").exits(1).says("b/server (in").says("it has moved here from");
    within("b", "coverage out").exits(0).says("b/server (in");
    bench
        .statewalk("replay elsewhere/out")
        .says("a/server (in")
        .says("that is the recorded folder");
}

#[test]
fn a_rebuild_during_a_campaign_does_not_change_its_symbols() {
    // The failure comes only after many runs, as the search has to guess a byte.
    let source = server(
        "PLANTED static void store(void) { OVERFLOW_THE_HEAP(); }",
        r#"if (length > 1 && hash_of(message, 2) == hash_of("Gz", 2)) store();"#,
    );
    let reference = Bench::with_server(&source);
    reference.seeds(&[&["Gz"]]);
    reference.statewalk(&format!("{RUN} -- ./server")).exits(1);
    for is_rebuilt in [true, false] {
        let bench = Bench::with_server(&source);
        bench.seeds(&[&["Ga"]]);
        let run = bench.spawn("run -i seeds -o out --seed 1 --stop-on-finding -- ./server");
        let worker = run.worker(None);
        let has_loaded = || {
            let maps = fs::read_to_string(format!("/proc/{worker}/maps")).unwrap_or_default();
            maps.contains("libc.so") && maps.contains("/server")
        };
        eventually("the target", || has_loaded().then_some(()));
        signal(worker, Signal::STOP);
        assert!(bench.status("out")["findings"].as_array().is_none_or(Vec::is_empty));
        fs::remove_file(bench.path("server")).unwrap();
        if is_rebuilt {
            let other = format!("\n\nint other(int n) {{ return n * n; }}\n{source}");
            bench.build_server(&other, "none");
        }
        signal(worker, Signal::CONT);
        run.wait().exits(1).says("finding: heap-buffer-overflow in store").says("server.c:5");
        assert_eq!(bench.each("out", "id"), reference.each("out", "id"));
    }
}
