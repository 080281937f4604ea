//! Several machines make one campaign.

use std::process::Command;

use rustix::process::Signal;

use crate::support::redis::{PASSWORD, Redis, Wire};
use crate::support::{Bench, Ended, Running, eventually, signal};
use crate::{number, vault, write_seed};

const PLAIN: &str = "--port PORT";

fn machine(bench: &Bench, out: &str, port: u16, more: &str) -> Running {
    let run = format!("run -o {out} --join redis://127.0.0.1:{port}/vault --time 5m {more}");
    bench.spawn_with(&run, &[("STATEWALK_REDIS_PASSWORD", PASSWORD)])
}

fn stop(machine: Running) -> Ended {
    signal(machine.id(), Signal::TERM);
    machine.wait().omits(PASSWORD)
}

fn await_findings(bench: &Bench, out: &str, count: usize) {
    let found = || bench.status(out)["findings"].as_array().map(Vec::len);
    eventually(&format!("{count} findings in {out}"), || (found() == Some(count)).then_some(()));
}

fn await_fleet(bench: &Bench, out: &str, holds: impl Fn(&serde_json::Value) -> bool) {
    eventually(&format!("the fleet of {out}"), || holds(&bench.status(out)["fleet"]).then_some(()));
}

#[test]
fn three_machines_agree_through_a_restart_and_a_partition() {
    let bench = Bench::with_server(&vault(""));
    write_seed(&bench, "1", &["sesame"]);
    write_seed(&bench, "2", &["HELLO", "mellon"]);
    write_seed(&bench, "3", &["xyzzy!"]);
    let mut redis = Redis::start(&bench, PLAIN);
    let wire = Wire::to(redis.port);
    let a = machine(&bench, "a", redis.port, "-i 1 -- ./server");
    let b = machine(&bench, "b", wire.port, "-i 2 -j 2 -- ./server");
    ["a", "b"].iter().for_each(|out| await_findings(&bench, out, 2));

    wire.cut();
    await_fleet(&bench, "b", |fleet| fleet["trouble"].is_string());
    let runs = number(&bench, "b", "runs");
    redis.restart();
    // Only the first machine can give the server the second's finding again.
    let c = machine(&bench, "c", redis.port, "-i 3 -- ./server");
    ["a", "c"].iter().for_each(|out| await_findings(&bench, out, 3));
    assert!(bench.findings("b").len() == 2 && number(&bench, "b", "runs") > runs);
    wire.mend();
    await_findings(&bench, "b", 3);

    await_fleet(&bench, "a", |fleet| fleet["members"].as_array().unwrap().len() == 3);
    bench.statewalk("status a").exits(0).says("3 machines at work with 4 workers").says("this one");
    let b = stop(b).exits(1).says("is out of reach").says("finding from another machine");
    assert_eq!(b.stderr.matches("in third").count(), 1, "{}", b.stderr);
    let ask = format!("status redis://:{PASSWORD}@127.0.0.1:{}/vault", redis.port);
    bench.statewalk(&ask).exits(0).says("2 machines at work").says("stopped").omits(PASSWORD);
    for (out, machine) in [("a", a), ("c", c)] {
        stop(machine).exits(1).omits("another build");
        bench.statewalk(&format!("replay {out}")).exits(1).says("3 failed");
        bench.statewalk(&format!("report {out}")).exits(0);
    }
    let search =
        Command::new("grep").args(["-rF", PASSWORD, "."]).current_dir(bench.path("")).output();
    Ended::from(search.unwrap()).exits(1);
}

#[test]
fn what_arrives_is_checked_and_another_build_is_named() {
    let bench = Bench::with_server(&vault("#define WELCOME \"hi\\n\""));
    std::fs::rename(bench.path("server"), bench.path("other")).unwrap();
    bench.build_server(&vault(""), "address");
    let redis = Redis::start(&bench, PLAIN);
    let add = |kind: &str, steps: &[u8]| {
        redis.ask(
            &["XADD", "statewalk:{vault}:finds", "*", "from", "x", "kind", kind, "steps"],
            steps,
        )
    };
    let sending =
        |message: &str| format!("statewalk conversation 1\nsend \"{message}\"\n").into_bytes();
    add("entry", b"\xff\x1b[2J");
    add("entry", b"statewalk conversation 99\n");
    add("entry", &sending(&"a".repeat(5 << 20)));
    add("gossip", &sending("a"));
    redis.ask(&["XADD", "statewalk:{vault}:finds", "*", "one", "field"], b"");
    add("finding", &sending("harmless"));
    add("entry", &sending("sesame"));
    let numbers = "9999999999 {\"workers\": 1, \"build\": \"\\u001b[2J\", \"runs_per_second\": 18446744073709551615}";
    redis.ask(&["HSET", "statewalk:{vault}:members", "\x1b[2J", numbers, "junk", "junk"], b"");

    let a = machine(&bench, "a", redis.port, "-- ./server");
    let b = machine(&bench, "b", redis.port, "-- ./other");
    await_findings(&bench, "a", 1);
    for out in ["a", "b"] {
        await_fleet(&bench, out, |fleet| {
            fleet["members"].as_array().is_some_and(|all| all.len() == 3)
        });
    }
    let builds = ["a", "b"].map(|out| bench.status(out)["build"].as_str().unwrap().to_owned());
    stop(a).exits(1).says(&format!("another build of the target ({}", builds[1])).omits("\x1b");
    stop(b).says(&format!("another build of the target ({}", builds[0]));
    let status = bench.status("a");
    assert_eq!((&status["fleet"]["refused"], bench.findings("a").len()), (&5.into(), 1));
}

#[test]
fn tls_needs_a_certificate_that_is_trusted() {
    let bench = Bench::with_server(&vault(""));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl")
        .args(request.split_whitespace())
        .current_dir(bench.path(""))
        .output();
    Ended::from(made.expect("openssl is missing: run scripts/setup tests")).exits(0);
    let options =
        "--port 0 --tls-port PORT --tls-cert-file cert --tls-key-file key --tls-auth-clients no";
    let redis = Redis::start(&bench, options);
    let run = format!(
        "run -o out --time 5m --join rediss://:{PASSWORD}@127.0.0.1:{}/a -- ./server",
        redis.port
    );
    bench.statewalk(&run).exits(2).says("SSL_CERT_FILE").omits(PASSWORD);

    let trusting = bench.spawn_with(&run, &[("SSL_CERT_FILE", "cert")]);
    await_fleet(&bench, "out", |fleet| fleet["sent"].as_u64() > Some(0));
    stop(trusting).exits(0).says("sharing finds through rediss://127.0.0.1");
}

#[test]
fn no_mistake_shows_a_password() {
    let bench = Bench::with_server(&vault(""));
    let mut redis = Redis::start(&bench, PLAIN);
    let server = format!("127.0.0.1:{}", redis.port);
    for (arguments, text) in [
        (format!("run --time 1m --join redis://:hunter2@{server}/a"), "correct the password"),
        (format!("run --time 1m --join redis://{server}/a"), "give the server's password"),
        (format!("run --join redis://:hunter2@{server}"), "the campaign's name"),
        (format!("run --join redsi://:hunter2@{server}/a"), "not that of a Redis"),
        (format!("run redis://:hunter2@{server}/a"), "unexpected argument"),
    ] {
        bench.statewalk(&format!("{arguments} -- ./server")).exits(2).says(text).omits("hunter2");
    }
    let without_scheme = bench.statewalk(&format!("status :hunter2@{server}/a"));
    without_scheme.exits(2).says("begin an address with redis://").omits("hunter2");
    bench.write("statewalk.toml", &format!("join = redis://:hunter2@{server}/a"));
    bench.statewalk("run -- ./server").exits(2).says("not TOML").omits("hunter2");

    // A server that is away is no mistake, and the other meaning of the option goes with this one.
    redis.stop();
    bench.write("statewalk.toml", &format!("join = [\"redis://:hunter2@{server}/a\", \"host\"]"));
    bench.statewalk("check -- ./server").exits(0);
    let run = bench.spawn("run -o alone --join none -- ./server");
    await_fleet(&bench, "alone", |fleet| fleet["trouble"].is_string());
    stop(run).exits(0).says("is out of reach").omits("hunter2");
}
