//! Panics and exceptions of servers in Go, Python and Java.

use std::process::Command;

use crate::support::{Bench, Ended};

fn with(file: &str, source: &str, seed: &str) -> Bench {
    let bench = Bench::new();
    bench.write(file, source);
    bench.write("seed", &format!("statewalk conversation 1\n{seed}\n"));
    bench
}

fn build_go(bench: &Bench) {
    Command::new("go").arg("version").output().expect("go is missing: run scripts/setup tests");
    let mut build = bench.command("build -- go build -o server main.go");
    Ended::from(
        build.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")).output().unwrap(),
    )
    .exits(0);
}

fn causes(bench: &Bench, out: &str) -> Vec<String> {
    bench.findings(out).into_iter().map(|(cause, _)| cause).collect()
}

#[test]
fn go_has_comparisons_and_a_finding_for_each_panic() {
    let bench = with("main.go", include_str!("lines.go"), r#"send "hello a\n""#);
    build_go(&bench);
    bench
        .statewalk("check -i seed -- ./server")
        .exits(0)
        .omits("sanitizer")
        .omits("not instrumented");
    let run = "run -i seed --seed 1 --runs 6000";
    bench.statewalk(&format!("{run} -o out -- ./server")).exits(1);
    assert_eq!(causes(&bench, "out"), ["panic in main.answer"; 2]);
    let folder = &bench.findings("out")[0].1;
    bench
        .statewalk(&format!("replay {folder}"))
        .exits(1)
        .says("panic: runtime error")
        .says("main.go:1");
    bench.natively(None, folder).exits(1).says("\nreproduced natively: panic in main.answer");
    bench.statewalk(&format!("{run} -o other --without panic,exit -- ./server")).exits(0);
}

#[test]
fn a_panic_that_a_framework_recovers_is_a_finding() {
    let bench = with(
        "main.go",
        include_str!("web.go"),
        r#"send "GET /?among=ab HTTP/1.1\r\nHost: a\r\n\r\n""#,
    );
    build_go(&bench);
    let run = "run -i seed --seed 1 --runs 2000 --stop-on-finding";
    bench.statewalk(&format!("{run} -o out -- ./server")).exits(1).says("panic in main.share at");
    bench.statewalk(&format!("{run} -o other --without panic -- ./server")).exits(0);
}

#[test]
fn python_has_findings_and_leads_and_a_fix_is_proved() {
    let source = include_str!("shelf.py");
    let bench = with("shelf.py", source, "send \"PUT a\\n\"\nsend \"TAKE a\\n\"");
    bench.write("logged", "statewalk conversation 1\nsend \"PUT \\xff\\n\"");
    let run = "run -i seed -i logged --seed 1 --runs 1000";
    let ended = bench.statewalk(&format!("{run} -o out -- /usr/bin/python3 shelf.py")).exits(1);
    ended.says("lead: exception in put").omits("statewalk build");
    assert_eq!(causes(&bench, "out"), ["exception in handle"]);
    bench
        .statewalk(&format!("{run} -o other --without exception -- /usr/bin/python3 shelf.py"))
        .exits(0);

    let replay = format!("replay {}", bench.findings("out")[0].1);
    bench.write("shelf.py", &format!("# Lines move.\n{source}"));
    bench.statewalk(&replay).exits(1).says("KeyError").says("shelf.py:15").omits("warning");
    // The same steps now fail in a function of another name, and the old one is still there.
    let moved = source.replace("shelf[name] -= 1", "check(name)");
    bench.write("shelf.py", &format!("def check(name):\n    return name[99]\n{moved}"));
    bench
        .statewalk(&format!("{run} --baseline out -o next -- /usr/bin/python3 shelf.py"))
        .exits(1)
        .says("finding: exception in check");
    bench.write("shelf.py", &source.replace("shelf[name] -= 1", "shelf.pop(name, 0)"));
    bench.statewalk(&replay).exits(0).says("\nfixed");
}

#[test]
fn java_is_blamed_in_its_own_frame() {
    let bench = with("Sums.java", include_str!("Sums.java"), r#"send "12\n""#);
    let built = Command::new("javac").arg(bench.path("Sums.java")).output();
    Ended::from(built.expect("javac is missing: run scripts/setup tests")).exits(0);
    let (run, java) = (
        "run -i seed --seed 1 --runs 100 --stop-on-finding",
        "-- java -Xint -Xmx32m -XX:+UseSerialGC Sums",
    );
    bench
        .statewalk(&format!("{run} -o out {java}"))
        .exits(1)
        .says("exception in Sums.run at Sums.java:22");
    bench.statewalk(&format!("{run} -o other --without exception {java}")).exits(0);
}

#[test]
fn an_exception_that_asyncio_keeps_to_itself_is_found() {
    let source = "import asyncio
async def serve(reader, writer):
    writer.write(b'%d' % int(await reader.readline()))
    writer.close()
async def main():
    await (await asyncio.start_server(serve, '127.0.0.1', 7777)).serve_forever()
asyncio.run(main())";
    let bench = with("echo.py", source, r#"send "x\n""#);
    let run = "run -i seed -o out --seed 1 --runs 1 -- /usr/bin/python3 echo.py";
    bench.statewalk(run).exits(1).says("exception in serve at");
}
