//! Programs that were not built for statewalk get their coverage from breakpoints.

mod support;

use std::process::Command;

use support::{Bench, Ended, puzzles};

/// Each byte opens a block, and four together are beyond blind luck.
const LADDER: &str = r#"
PLANTED const char *climb(const char *text, size_t length) {
    const volatile char *message = text;
    static volatile int rung;
    if (length < 4 || message[0] != 'r') return "0\n";
    rung = 1;
    if (message[1] != 'u') return "0\n";
    rung = 2;
    if (message[2] != 'n') return "0\n";
    rung = 3;
    if (message[3] == 'g') abort();
    return "0\n";
}
"#;

/// Builds `source` as a distribution would.
fn build(bench: &Bench, source: &str, flags: &str) {
    bench.write("stock.c", &format!("#include \"puzzle.h\"\n{source}"));
    let mut gcc = Command::new("gcc");
    gcc.current_dir(bench.path("")).args(["-O1", "-s", "-w", "stock.c", "-I"]).arg(puzzles());
    let built = gcc.args(flags.split(' ')).output();
    Ended::from(built.expect("gcc is missing: run scripts/setup")).exits(0);
}

/// A campaign climbs the ladder, with stable coverage, and its finding replays.
#[track_caller]
fn climbs(bench: &Bench, target: &str) -> Ended {
    bench.write("seed", "aaaa");
    let options = "-i seed -o out --seed 1 --runs 400000 --without stages --stop-on-finding";
    let run = bench.statewalk(&format!("run {options} {target}")).exits(1).omits("unstable");
    let status = bench.status("out");
    assert_eq!(status["stability"], 1.0);
    assert!(status["edges"].as_u64().unwrap() >= status["seed_edges"].as_u64().unwrap() + 3);
    let [(_, folder)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    bench.statewalk(&format!("replay {folder}")).exits(1).says("abort in");
    run
}

#[test]
fn a_stripped_program_is_fuzzed() {
    let bench = Bench::new();
    build(&bench, &format!("{LADDER} int main(void) {{ serve(climb); }}"), "-o server");
    climbs(&bench, "-- ./server").says("from breakpoints in server\n").says("statewalk build");
    bench.statewalk("check -- ./server").exits(0).omits("warning");
    bench.statewalk("check --cover libc. -- ./server").exits(0).says("server, libc.so.6");
    bench.statewalk("check --cover libnone -- ./server").exits(0).says("has no effect");
    bench.statewalk("check --cover /lib/x -- ./server").exits(2).says("without its folder");
    bench.statewalk("check --no-cover server -- ./server").exits(2).says("no breakpoints");
}

#[test]
fn breakpoints_follow_fork_exec_and_dlopen() {
    let bench = Bench::new();
    build(&bench, LADDER, "-shared -fPIC -o ladder.so");
    let server = r#"#include <dlfcn.h>
        int main(int count, char **words) {
            if (count > 1) return converse(0, dlsym(dlopen("./ladder.so", RTLD_NOW), "climb")), 0;
            int listener = bind_loopback(SOCK_STREAM), connection = accept(listener, NULL, NULL);
            close(listener);
            if (fork() == 0) dup2(connection, 0), execl(words[0], words[0], "child", NULL);
            close(connection);
            for (;;) pause();
        }"#;
    build(&bench, server, "-no-pie -o server");
    climbs(&bench, "-- ./server").says("server, ladder.so");
}

#[test]
fn a_stock_library_adds_to_an_instrumented_program() {
    let bench = Bench::new();
    build(&bench, LADDER, "-shared -fPIC -o ladder.so");
    bench.write("main.c", "#include \"puzzle.h\"\nhandler climb; int main(void) { serve(climb); }");
    bench.compile(&bench.path("main.c"), "none", "./ladder.so -o server");
    climbs(&bench, "--cover ladder -- ./server").omits("not instrumented");
}

#[test]
fn a_program_behaves_as_it_would_without_them() {
    let bench = Bench::new();
    let server = r#"#include <signal.h>
        #include <sys/mman.h>
        const char *table(void);
        int patched(void);
        __asm__(".text; table: .cfi_startproc; lea 1f(%rip), %rax; ret; 1: .asciz \"PQRS\"; .byte 0;"
                ".cfi_endproc; .p2align 12;"
                "patched: .cfi_startproc; mov $1, %eax; ret; .cfi_endproc; .p2align 12");
        static volatile int traps;
        static void count(int signal) { traps++; }
        static const char *handle(const char *message, size_t length) {
            static char reply[64];
            long own = 0;
            for (int i = 0; i < 20; i++) __asm__ volatile("syscall" : "=a"(own) : "a"(39) : "rcx", "r11");
            __asm__ volatile("int3");
            sprintf(reply, "%s %d %d %d\n", table(), patched(), traps, own == getpid());
            return reply;
        }
        int main(void) {
            signal(SIGTRAP, count);
            mprotect(patched, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
            ((char *)patched)[1] = 7;
            mprotect(patched, 4096, PROT_READ | PROT_EXEC);
            serve(handle);
        }"#;
    build(&bench, server, "-o server");
    bench.statewalk("check -- ./server").exits(0).says("PQRS 7 1 1").omits("warning");
}

#[test]
fn the_peer_gets_none() {
    let bench = Bench::new();
    build(&bench, &format!("{LADDER} int main(void) {{ serve(climb); }}"), "-o server");
    let client = r#"int main(void) {
        struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
        int connection = socket(AF_INET, SOCK_STREAM, 0);
        connect(connection, (void *)&address, sizeof address);
        write(connection, "hello", 5);
        return read(connection, &address, 2) != 2;
    }"#;
    for flags in ["-pie -o client", "-no-pie -o client"] {
        build(&bench, client, flags);
        bench
            .statewalk("check --peer ./client -- ./server")
            .exits(0)
            .says("breakpoints in server\n");
    }
}

#[test]
fn a_hang_is_one_finding_wherever_it_is_stopped() {
    let bench = Bench::new();
    let server = r#"static volatile unsigned sink = 1;
        PLANTED static void stir(void) { sink = sink * 7 / 3; sink = sink * 5 / 9; }
        static const char *handle(const char *message, size_t length) {
            for (;;) stir(), sink = sink * 3 / 7;
        }
        int main(void) { serve(handle); }"#;
    build(&bench, server, "-o server");
    for seed in ["a", "b", "c"] {
        bench.write(seed, seed);
    }
    bench.statewalk("run -i a -i b -i c -o out --runs 3 --hang-budget 1M -- ./server").exits(1);
    let [(found, _)] = &bench.findings("out")[..] else { panic!("more than one finding") };
    assert_eq!(found, "hang in unknown");
}

/// Like a Go program, this has no unwind tables, but one function in a table of Go's form.
#[test]
fn functions_come_from_the_table_of_a_go_program() {
    let server = |text_in_table: &str| {
        format!(
            r#"{LADDER} __asm__("end_of_climb:");
            int main(void) {{ serve(climb); }}
            __asm__(".section .gopclntab, \"aw\"; table: .long 0xfffffff1, 0x08010000;"
                    ".quad 1, 0, {text_in_table}, 0, 0, 0, 0, rows - table;"
                    "rows: .long 0, 0, end_of_climb - climb, 0;"
                    ".section .go.module, \"aw\"; .quad table; .fill 21, 8, 0; .quad climb; .text");"#
        )
    };
    let flags = "-fno-asynchronous-unwind-tables -fno-toplevel-reorder -o server";
    // Go 1.26 leaves the start of the text out of the table.
    for (text_in_table, kind) in [("climb", "-no-pie"), ("0", "-no-pie"), ("0", "-pie")] {
        let bench = Bench::new();
        build(&bench, &server(text_in_table), &format!("{flags} {kind}"));
        if kind == "-pie" {
            // lld leaves a pointer's value to its relocation.
            bench.write("zeros", &"\0".repeat(23 * 8));
            let mut objcopy = Command::new("objcopy");
            objcopy.args(["--update-section", ".go.module=zeros", "server"]);
            assert!(objcopy.current_dir(bench.path("")).status().unwrap().success());
        }
        climbs(&bench, "-- ./server");
    }
}
