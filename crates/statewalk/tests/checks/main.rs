//! The checks for bugs that do not crash. `tests/puzzles` has two for each kind; this has what
//! surrounds them: leads, verdicts, rules and reports.

mod languages;
#[path = "../support/mod.rs"]
mod support;

use std::fs;

use statewalk_conversation::Conversation;
use support::{Bench, Ended, puzzles};

/// A server that does `body` for each message.
fn source(body: &str) -> String {
    format!(
        "#include <signal.h>
        static const char *handle(const char *message, size_t length) {{
            (void)message, (void)length;
            {body}
            return \"ok\\n\";
        }}
        int main(void) {{ serve(handle); }}"
    )
}

impl Bench {
    fn seed(&self, steps: &str) {
        self.write("seed", &format!("statewalk conversation 6\n{}\n", steps.replace("; ", "\n")));
    }

    fn leads(&self) -> Vec<String> {
        let kind = |lead: &serde_json::Value| lead["kind"].as_str().unwrap().to_owned();
        self.status("out")["leads"].as_array().unwrap().iter().map(kind).collect()
    }

    fn with_rule(&self, arguments: &str, rule: &str) -> Ended {
        self.command(arguments).args(["--rule", rule, "--", "./server"]).output().unwrap().into()
    }

    fn of_puzzle(name: &str) -> (Self, String) {
        let source = fs::read_to_string(puzzles().join(name).with_extension("c")).unwrap();
        (Self::with_server(&source), source)
    }
}

#[test]
fn version_6_opens_and_is_written_the_same() {
    let stored = fs::read_to_string(puzzles().with_file_name("fixtures/conversation-6")).unwrap();
    assert_eq!(stored.parse::<Conversation>().unwrap().to_string(), stored);
    for (steps, advice) in [
        ("check leak", "memory-leak"),
        ("signal KILL", "HUP"),
        ("check exit\nclose", "the last step"),
    ] {
        let error =
            format!("statewalk conversation 6\n{steps}").parse::<Conversation>().unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[test]
fn a_lead_is_listed_everywhere_and_never_sets_the_status() {
    let bench = Bench::with_server(&source(r#"if (starts_with(message, "STOP")) exit(0);"#));
    let run = "run -o out --seed 1 --runs 2000 --stop-on-finding -- ./server";
    bench
        .statewalk(run)
        .exits(0)
        .says("lead: exit in handle")
        .says("statewalk replay out/leads/exit-handle-");
    let status = bench.status("out");
    assert_eq!(
        (bench.leads(), bench.findings("out"), &status["runs"]),
        (vec!["exit".into()], vec![], &2000.into())
    );
    assert!(status["exits"].as_u64().unwrap() > 0);
    let folder = format!("out/leads/{}", status["leads"][0]["id"].as_str().unwrap());
    bench
        .statewalk(&format!("replay {folder}"))
        .exits(0)
        .says("asked to stop")
        .says("\nlead: exit in handle");
    bench.statewalk("report out -o -").exits(0).says(&format!("statewalk replay {folder}"));
    bench
        .statewalk("report out --format sarif -o -")
        .exits(0)
        .says(r#""level": "note""#)
        .says("Lead: exit");

    bench.statewalk(run).exits(0);
    assert_eq!(bench.leads(), ["exit"]);
    bench.build_server(&source(""), "address");
    bench.statewalk(run).exits(0);
    assert_eq!(bench.status("out")["leads"][0]["verdict"], "fixed");
}

#[test]
fn what_may_be_meant_is_a_lead() {
    let keep = "static void **volatile all; void **new = malloc(100); *new = all; all = new;";
    let read = r#"static char text[64]; FILE *file = fopen(message, "r");
        if (file) { text[fread(text, 1, 63, file)] = 0; fclose(file); return text; }"#;
    for (body, steps, check) in [
        (keep, r#"send "a""#, "memory-leak"),
        (&format!(r#"{keep} return "";"#), r#"send "a""#, "flood"),
        (
            "char *volatile block = malloc(atol(message)); free(block);",
            r#"send "900000000""#,
            "amplification",
        ),
        (
            r#"static char text[32]; sprintf(text, "at %p", (void *)text); return text;"#,
            r#"send "a""#,
            "disclosure",
        ),
        (
            read,
            r#"file "/tmp/sw-planted" "statewalk has planted this file"; send "../../../../tmp/sw-planted""#,
            "path-traversal",
        ),
        (
            read,
            r#"folder "pub"; file "/tmp/sw-planted" "statewalk has planted this file"; send "pub/../../../../../tmp/sw-planted""#,
            "path-traversal",
        ),
        (
            r#"static char id[16]; sprintf(id, "%d", dup(2)); return id;"#,
            r#"send "a""#,
            "descriptor-leak",
        ),
        (
            r#"static char id[40]; unsigned *volatile junk = malloc(4); srand(*junk); free(junk);
            sprintf(id, "%x7e%x", rand(), rand()); return id;"#,
            r#"send "a""#,
            "disclosure",
        ),
        (
            r#"if (system(message + 4)) return "no";"#,
            r#"send "RUN a;/tmp/sw-command""#,
            "command-injection",
        ),
    ] {
        let bench = Bench::with_server(&source(body));
        bench.seed(&format!("{steps}; check {check}"));
        bench
            .statewalk("replay seed -- ./server")
            .exits(0)
            .says(&format!("\nlead: {check} in "))
            .says("This is a lead, as");
    }
}

#[test]
fn a_request_without_end_is_a_lead_until_it_has_a_limit() {
    let body = |limit: u32| {
        source(&format!(
            r#"static unsigned parts;
            if (message[0] == 'B') parts = 1;
            if (message[0] == 'M' && !parts) return "nothing to add to\n";
            if (message[0] == 'M' && ++parts > {limit}) return "too many\n";
            if (message[0] != 'E') return "";
            return parts ? (parts = 0, "done\n") : "nothing to end\n";"#
        ))
    };
    let bench = Bench::with_server(&body(1 << 30));
    bench.seed(r#"send "BEGIN"; send "MORE"; send "END""#);
    bench
        .statewalk("run -i seed -o out --seed 1 --runs 10 -- ./server")
        .exits(0)
        .says("lead: flood");
    bench.build_server(&body(100), "address");
    bench.statewalk("replay out/leads").exits(0).says("1 ok");
}

#[test]
fn findings_of_checks_show_their_evidence_and_are_proved_fixed() {
    for (name, options, evidence, bug, fix) in [
        (
            "leak_error_path",
            "",
            "loses 2 bytes in 1 block",
            "return NULL;",
            "return free(name), NULL;",
        ),
        (
            "leak_descriptor",
            "",
            "keeps 1 descriptor",
            r#"return "that is"#,
            r#"return close(log), "that is"#,
        ),
        ("exit_fatal", "", "exited with status 3", r#"fatal("no new name")"#, r#"return "no\n""#),
        ("disclose_heap", "", "~~", "malloc(padded + 2)", "calloc(1, padded + 2)"),
        (
            "traverse_read",
            "-i seed",
            "../tmp/sw-planted.html",
            r#"!strstr(message, "..")"#,
            r#"!strpbrk(message, ".%")"#,
        ),
        (
            "amplify_memory",
            "-i seed --amplification-limit 8M",
            "use more than 8 MiB",
            "> 500000",
            "> 500",
        ),
    ] {
        let (bench, source) = Bench::of_puzzle(name);
        bench.seed(
            source.lines().find_map(|line| line.strip_prefix("// seed: ")).unwrap_or_default(),
        );
        bench
            .statewalk(&format!(
                "run -o out --seed 1 --runs 5000 --stop-on-finding {options} -- ./server"
            ))
            .exits(1);
        bench.statewalk(&format!("replay {}", bench.findings("out")[0].1)).exits(1).says(evidence);
        assert!(source.contains(bug), "{name}");
        bench.build_server(&source.replace(bug, fix), "address");
        bench.statewalk("replay out").exits(0).says("1 ok");
    }
}

#[test]
fn a_block_that_epoll_points_to_is_not_lost() {
    let body = "static int poller; if (!poller) poller = epoll_create1(0);
        struct epoll_event event = {EPOLLIN, {.ptr = malloc(8)}};
        epoll_ctl(poller, EPOLL_CTL_ADD, socket(AF_INET, SOCK_DGRAM, 0), &event);";
    let bench = Bench::with_server(&format!("#include <sys/epoll.h>\n{}", source(body)));
    bench.seed(r#"send "a"; check memory-leak"#);
    bench.statewalk("replay seed -- ./server").exits(0).says("can still reach");
    bench.statewalk("check -i seed -- ./server").exits(0);
}

#[test]
fn a_leak_that_needs_a_second_visit_is_confirmed_natively() {
    let body = "static void *volatile last; last = malloc(8); (void)last;";
    let bench = Bench::with_server(&source(body));
    bench.seed(r#"send "a""#);
    bench.statewalk("run -i seed -o out --seed 1 --runs 1 -- ./server").exits(1);
    bench.natively(None, &bench.findings("out")[0].1).exits(1).says("\nreproduced natively");
}

#[test]
fn a_filter_for_one_spelling_is_no_fix() {
    let body = |banned: &str| {
        source(&format!(
            r#"char line[600]; sprintf(line, "true %s", message);
            if (!strpbrk(message, "{banned}") && system(line)) return "no";"#
        ))
    };
    let bench = Bench::with_server(&body(""));
    bench.seed(r#"send "name""#);
    bench.statewalk("run -i seed -o out --seed 1 --runs 1 -- ./server").exits(1);
    bench.build_server(&body(";"), "address");
    bench.statewalk("replay out").exits(1).says("another spelling");
    bench.build_server(&body(r";$`|&\n"), "address");
    bench.statewalk("replay out").exits(0).says("1 ok");
}

#[test]
fn memory_that_only_the_sanitizer_keeps_is_no_finding() {
    let body = "for (int i = 0; i < 4000; i++) {
        char *volatile block = malloc(50000); memset(block, 1, 50000);
        if (message[0] == 'f') free(block);
    }";
    let bench = Bench::with_server(&source(body));
    let run = "run -i seed --runs 1 --memory-limit 100M --without memory-leak";
    bench.seed(r#"send "free""#);
    bench.statewalk(&format!("{run} -o freed -- ./server")).exits(0);
    bench.seed(r#"send "keep""#);
    bench.statewalk(&format!("{run} -o kept -- ./server")).exits(1).says("out-of-memory");
}

#[test]
fn a_leak_of_every_connection_hides_no_other() {
    let body = r#"char *volatile always = malloc(900); always = NULL; (void)always;
        if (starts_with(message, "MORE")) { char *volatile rare = malloc(8); rare = NULL; (void)rare; }"#;
    let bench = Bench::with_server(&source(body));
    bench.seed(r#"send "a"; send "MORE"; check memory-leak"#);
    bench.statewalk("replay seed -- ./server").exits(1).says("loses 8 bytes");
}

#[test]
fn leaving_a_check_out_proves_no_fix() {
    let (bench, source) = Bench::of_puzzle("leak_error_path");
    let run = "run -o out --seed 1 --runs 5000 --stop-on-finding";
    bench.statewalk(&format!("{run} -- ./server")).exits(1);
    bench.build_server(&source.replace("\"no\\n\"", "\"never\\n\""), "address");
    bench
        .statewalk(&format!("{run} --without memory-leak -- ./server"))
        .exits(0)
        .says("diverged (--without memory-leak");
    bench.statewalk(&format!("{run} --without leaks -- ./server")).exits(2).says("descriptor-leak");
}

#[test]
fn shutdown_is_reached_and_its_status_is_no_finding() {
    let bench = Bench::with_server(
        r#"#include <signal.h>
        static char *volatile journal;
        static void stop(int number) { if (journal) journal[0] = 0; _exit(number); }
        static const char *handle(const char *message, size_t length) {
            if (starts_with(message, "ROTATE")) free(journal = malloc(length));
            return "ok\n";
        }
        int main(void) { signal(SIGTERM, stop); serve(handle); }"#,
    );
    bench.statewalk("run -o out --seed 1 --runs 2000 -- ./server").exits(1);
    let [(cause, folder)] = &bench.findings("out")[..] else { panic!("not one finding") };
    assert_eq!(cause, "heap-use-after-free in stop");
    bench.natively(None, folder).exits(1).says("> signal TERM");
    bench.seed("signal HUP");
    bench.statewalk("replay seed -- ./server").exits(0).says("has no handler");
}

#[test]
fn a_setting_that_a_reload_assigns_is_still_a_blocker() {
    let bench = Bench::with_server(
        r#"#include <signal.h>
        static volatile int is_loud;
        __attribute__((noinline)) static void load(int number) {
            is_loud = getenv("LOUD") != NULL || number < 0;
        }
        static const char *handle(const char *message, size_t length) {
            if (is_loud) {
                printf("%zu bytes\n", length);
                puts(message);
            }
            return "ok\n";
        }
        int main(void) {
            load(0);
            signal(SIGHUP, load);
            serve(handle);
        }"#,
    );
    bench.seed(r#"signal HUP; send "a""#);
    bench.write("plain", "statewalk conversation 1\nsend \"a\"");
    bench.statewalk("coverage -i seed -i plain -- ./server").exits(0).says("the setting is_loud");
}

const SESSIONS: &str = r#"
    enum phase { NEW, NAMED, READY };
    static enum phase phase;
    static const char *handle(const char *message, size_t length) {
        (void)length;
        fprintf(stderr, "got %s\n", message);
        if (starts_with(message, "USER")) return phase = NAMED, "331 password?\n";
        if (starts_with(message, "PASS") && phase == NAMED) return phase = READY, "230 welcome\n";
        if (starts_with(message, "DUMP")) return puts("invariant 7 broken"), "250 all the data\n";
        if (starts_with(message, "ECHO")) return message;
        if (phase != READY) return "530 log in\n";
        if (starts_with(message, "LIST")) return "150 a b\n";
        if (starts_with(message, "SIZE")) return "213 2\n";
        return starts_with(message, "TIME") ? "214 noon\n" : "500 what?\n";
    }
    int main(void) {
        for (int listener = bind_loopback(SOCK_STREAM);; phase = NEW)
            converse(accept(listener, NULL, NULL), handle);
    }"#;

#[test]
fn each_form_of_rule_is_judged_for_each_connection() {
    let bench = Bench::with_server(SESSIONS);
    let login = r#"send "USER"; send "PASS""#;
    for (rule, steps, status) in [
        ("send ^250 only after ^230", r#"send "DUMP""#, 1),
        ("send ^250 only after ^230", &format!(r#"{login}; send "DUMP""#), 0),
        ("send ^250 only after ^230", &format!(r#"{login}; close; send 1 "DUMP""#), 1),
        ("send ^250 only after ^230", &format!(r#"{login}; open; send "DUMP""#), 1),
        ("send ^250 only in phase=READY", &format!(r#"{login}; send "DUMP""#), 0),
        ("send ^250 only in phase=READY", &format!(r#"{login}; send "USER"; send "DUMP""#), 1),
        ("send ^250 only after ^230", r#"send "DUMP 250""#, 1),
        ("send ^ECHO only after ^230", r#"send "ECHO 1""#, 0),
        ("never send the data", r#"send "DUMP""#, 1),
        ("never send the data", r#"send "ECHO the data""#, 0),
        ("never print invariant \\d+", r#"send "DUMP""#, 1),
        ("never print invariant \\d+", r#"send "invariant 8""#, 0),
        ("never share the data", r#"send "DUMP"; send "DUMP""#, 0),
        ("never share the data", r#"send "DUMP"; close; send 1 "DUMP""#, 1),
    ] {
        bench.seed(steps);
        let ended = bench.with_rule("replay seed", rule).exits(status);
        ended.says(&if status == 1 { format!("Rule: {rule}") } else { "no finding".into() });
    }
    bench
        .with_rule("run --runs 1", "send a only in stage=READY")
        .exits(2)
        .says("names no state variable");
    bench.with_rule("run --runs 1", "send a only in phase=DONE").exits(2).says("NEW, NAMED, READY");
    let mut secret = bench.command("run --runs 1");
    secret.env("API_TOKEN", "k8Zq31xPw7Lm").args([
        "--rule",
        "never send k8Zq31xPw7Lm",
        "--",
        "./server",
    ]);
    Ended::from(secret.output().unwrap()).exits(2).says("holds a secret").omits("k8Zq");
    bench.with_rule("run --runs 1", "never send [").exits(2).says("regular expression");
}

#[test]
fn rules_come_from_the_file_and_stay_with_their_findings() {
    let bench = Bench::with_server(SESSIONS);
    bench.write(
        "statewalk.toml",
        "rule = ['send ^250 only after ^230']\nfail-on-output = ['no such output']\n",
    );
    bench
        .statewalk("run -o out --seed 1 --runs 3000 --stop-on-finding -- ./server")
        .exits(1)
        .says("finding: rule in");
    fs::remove_file(bench.path("statewalk.toml")).unwrap();
    bench.statewalk("replay out").exits(1);
    bench.statewalk("replay out -- ./server").exits(1);
    bench
        .statewalk("run -o out --runs 1 -- ./server")
        .exits(0)
        .says("found with the rule `send ^250");
}

#[test]
fn a_command_that_works_before_login_stands_out() {
    let bench = Bench::with_server(SESSIONS);
    bench.seed(
        r#"send "USER a"; send "PASS b"; send "LIST"; send "SIZE"; send "TIME"; send "DUMP""#,
    );
    bench.statewalk("run -i seed -o out --seed 1 --runs 6 -- ./server").exits(0);
    let page = bench
        .statewalk("report out -o -")
        .exits(0)
        .says("after USER, PASS (server.c:phase = READY)")
        .stdout;
    let row = |kind: &str| {
        page.lines().find(|it| it.contains(&format!("<td><code>{kind}</code>"))).unwrap()
    };
    assert!(
        row("DUMP").contains("yes, early")
            && !row("LIST").contains("early")
            && !row("USER").contains("early")
    );
    assert!(row("LIST").ends_with("<td class=hint>no</td><td>yes</td></tr>"), "{}", row("LIST"));
}
