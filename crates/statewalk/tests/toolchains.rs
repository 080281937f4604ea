//! Targets that are built with Cargo, with gcc and with MSan.

mod support;

use std::fs;

use support::{Bench, Ended, puzzles};

/// A campaign from no seed finds `expected` with stable coverage, and the finding replays.
#[track_caller]
fn finds(bench: &Bench, program: &str, expected: &str) -> Ended {
    let _ = fs::remove_dir_all(bench.path("out"));
    let options = "-o out --seed 1 --runs 100000 --stop-on-finding";
    bench
        .statewalk(&format!("run {options} -- {program}"))
        .exits(1)
        .omits("warning")
        .omits("breakpoints");
    let [(found, folder)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    assert_eq!(found, expected);
    bench.statewalk(&format!("replay {folder}")).exits(1).says(expected)
}

const RUST_SERVER: &str = r#"
use std::io::{Read, Write};

#[cfg(own_flags)]
fn handle(message: &[u8]) -> u8 {
    if message.starts_with(b"EXPLODE") { message[message.len() + plain::one!()] } else { b'.' }
}

fn main() {
    for mut stream in std::net::TcpListener::bind("127.0.0.1:7777").unwrap().incoming().flatten() {
        std::thread::spawn(move || {
            let mut buffer = [0; 64];
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                let reply = std::panic::catch_unwind(|| handle(&buffer[..length]));
                let _ = stream.write(&[reply.unwrap_or(b'!')]);
            }
        });
    }
}
"#;

#[test]
fn a_panic_is_a_finding_even_if_it_would_be_caught() {
    let bench = Bench::new();
    for folder in ["src", "plain/src"] {
        fs::create_dir_all(bench.path(folder)).unwrap();
    }
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let rest = "[dependencies]\nplain.path = 'plain'\n[profile.release]\nstrip = true\n";
    bench.write("Cargo.toml", &(package("server") + rest));
    bench.write("src/main.rs", RUST_SERVER);
    bench.write("build.rs", "fn main() {}");
    bench.write("plain/Cargo.toml", &(package("plain") + "[lib]\nproc-macro = true\n"));
    bench.write(
        "plain/src/lib.rs",
        "use proc_macro::TokenStream;
        #[proc_macro] pub fn one(_: TokenStream) -> TokenStream { \"1\".parse().unwrap() }",
    );
    let mut build = bench.command("build -- cargo build --release --offline --target-dir target");
    build.env("RUSTFLAGS", "--cfg own_flags").env_remove("CARGO_ENCODED_RUSTFLAGS");
    Ended::from(build.output().unwrap()).exits(0);

    let server = "target/x86_64-unknown-linux-gnu/release/server";
    bench.statewalk(&format!("check -- {server}")).exits(0).omits("warning");
    finds(&bench, server, "panic in server::handle").says("main.rs:6");

    let scripts = fs::read_dir(bench.path("target/release/build")).unwrap();
    let scripts = scripts.map(|folder| folder.unwrap().path().join("build-script-build"));
    let macros = fs::read_dir(bench.path("target/release/deps")).unwrap();
    let macros = macros.map(|file| file.unwrap().path());
    let files = scripts.chain(macros).filter_map(|path| fs::read(path).ok());
    let programs: Vec<_> = files.filter(|bytes| bytes.starts_with(b"\x7fELF")).collect();
    assert_eq!(programs.len(), 2);
    assert!(
        programs.iter().all(|bytes| !String::from_utf8_lossy(bytes).contains("__sanitizer_cov"))
    );
}

#[test]
fn gcc_builds_are_fuzzed() {
    let bench = Bench::new();
    let build = |sanitizer: &str, script: &str| {
        let mut command = bench.command(&format!("build --gcc --sanitizer {sanitizer} -- sh -ec"));
        Ended::from(command.arg(script).env("P", puzzles()).output().unwrap())
    };
    for (sanitizer, script, expected) in [
        ("address", r#"$CC -w "$P/magic_number.c" -o server"#, "magic_number.c"),
        ("address", r#"$CXX -w "$P/string_keyword.cc" -o server"#, "string_keyword.cc"),
        ("undefined", r#"$CC -w "$P/signed_overflow.c" -o server"#, "signed_overflow.c"),
        (
            "undefined",
            r#"$CC -w -O2 -c "$P/dlopen.c"; $CC dlopen.o -o server
            $CC -w -shared -fPIC "$P/libraries/plugin.c" -o server.so"#,
            "dlopen.c",
        ),
    ] {
        build(sanitizer, script).exits(0);
        let source = fs::read_to_string(puzzles().join(expected)).unwrap();
        finds(
            &bench,
            "./server",
            source.lines().find_map(|l| l.strip_prefix("// expect: ")).unwrap(),
        );
    }
    // A build's own tools may leak, and a project remembers its compiler by the path alone.
    bench.write("tool.c", "#include <stdlib.h>\n#ifndef __clang__\nint main(void) { for (int i = 0; i < 9; i++) { void *volatile lost = malloc(9); } }\n#endif");
    build("address", "env -u STATEWALK_GCC $CC tool.c -o tool; ./tool").exits(0);
    build("memory", "true").exits(2).says("gcc has no MSan");
}

#[test]
fn msan_sees_what_the_kernel_wrote_and_what_nobody_did() {
    let bench = Bench::new();
    let server = r#"#include <sys/stat.h>
        #include <time.h>
        PLANTED static const char *handle(const char *message, size_t length) {
            struct timespec now;
            struct stat status;
            if (clock_gettime(CLOCK_REALTIME, &now) || stat("/", &status) || !now.tv_sec || !status.st_mode)
                return "no\n";
            char *volatile block = malloc(length);
            if (starts_with(message, "PEEK") && block[0] == 'x') puts("x");
            free(block);
            return "ok\n";
        }
        int main(void) { serve(handle); }"#;
    bench.build_server(server, "memory");
    bench.statewalk("check -- ./server").exits(0).says("ok").omits("warning");
    finds(&bench, "./server", "use-of-uninitialized-value in handle");

    let harness = r#"#include <statewalk.h>
        int main(void) {
            char flight[64];
            size_t length = 1;
            flight[0] = 'a';
            statewalk_flight(flight, &length, sizeof flight);
            if (length > 8 && flight[8] == 'x') abort();
        }"#;
    bench.build_server(harness, "memory");
    finds(&bench, "./server", "abort in main");
}
