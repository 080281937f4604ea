//! What the shim reports, seen by a stand-in for statewalk.

use statewalk_model::abi::{self, Comparison, Control};
use zerocopy::{FromBytes, IntoBytes};

use crate::project::{Project, clangs};

/// A project with `host.o`, which calls the function `exercise`.
fn hosted(project: Project) -> Project {
    project.run(&format!(
        "\"$STATEWALK_CLANG\" -Wall -Wextra -Werror -c host.c -DCALL={} -DHELLO={} -DCOUNTERS={} \
         -DOUT_OF_FUEL={} -DCONTROL_SIZE={}",
        abi::CALL,
        abi::HELLO,
        abi::COUNTERS,
        abi::OUT_OF_FUEL,
        size_of::<Control>(),
    ));
    project
}

const HOST: (&str, &str) = ("host.c", include_str!("host.c"));

fn log(project: &Project) -> Vec<Comparison> {
    let mut aligned = vec![0u64; size_of::<Control>() / 8];
    aligned.as_mut_bytes().copy_from_slice(&project.read("control"));
    let control = Control::ref_from_bytes(aligned.as_bytes()).unwrap();
    control.comparisons[..control.comparison_count as usize].to_vec()
}

#[test]
fn failed_comparisons_are_logged_at_no_cost_in_fuel() {
    for clang in clangs() {
        let files = [HOST, ("a.c", include_str!("comparisons.c"))];
        let project = hosted(Project::new(&files).with_clang(&clang));
        for sanitizer in ["address", "none", "none,undefined"] {
            // The log hashes addresses, so they must be the same every time.
            project.run(&format!(
                "STATEWALK_SANITIZER={sanitizer} statewalk-cc -O2 -no-pie a.c host.o"
            ));
            let quiet = project.run("./a.out");
            assert_eq!(log(&project), []);
            assert_eq!(project.run("./a.out log"), quiet);
            assert!(quiet.starts_with("1 modules") && !quiet.contains(" 0 yields"), "{quiet}");
            check_log(&log(&project));
        }
    }
}

fn check_log(log: &[Comparison]) {
    let count = |kind, a: &[u8], b: &[u8]| {
        log.iter().filter(|it| (it.kind, it.operand(0), it.operand(1)) == (kind, a, b)).count()
    };
    for constant in [0xfeed_beef_u32, 0x1111, 0x2222, 0x3333] {
        assert_eq!(count(Comparison::CONSTANT, &constant.to_le_bytes(), &[7, 0, 0, 0]), 1);
    }
    assert_eq!(count(Comparison::INTEGER, &8u64.to_le_bytes(), &9u64.to_le_bytes()), 1);
    for (kind, a, b) in [
        (Comparison::MEMORY, "inpu", "memc"),
        (Comparison::MEMORY, "inpu", "bcmp"),
        (Comparison::STRING, "input", "strcmp"),
        (Comparison::STRING, "inpu", "strn"),
        (Comparison::STRING, "input", "strcasecmp"),
        (Comparison::STRING, "input", "strncasecmp"),
        (Comparison::STRING, "input", "repeated"),
        (Comparison::STRING, "end", "boundary"),
        (Comparison::SEARCH, "input", "strstr"),
        (Comparison::SEARCH, "input", "strcasestr"),
        (Comparison::SEARCH, "input", "mem"),
    ] {
        assert!(count(kind, a.as_bytes(), b.as_bytes()) > 0, "{b}");
    }
    assert_eq!(count(Comparison::STRING, b"input", b"INPUT"), 0);
    // With another compiler, a fingerprint or two may collide.
    assert!(log.iter().filter(|it| it.operand(1).starts_with(b"keyword")).count() >= 97);
    assert!(log.len() < 600, "a loop filled the log with {} entries", log.len());
}

#[test]
fn each_module_announces_itself_and_logs() {
    let library = "#include <string.h>\nint NAME(const char *s) { return strcmp(s, WORD); }";
    let program = r#"
        #include <dlfcn.h>
        int linked(const char *), plain(const char *);
        void exercise(void) {
            int (*loaded)(const char *) = dlsym(dlopen("./loaded.so", RTLD_NOW), "loaded");
            linked("x"), plain("x"), loaded("x");
        }"#;
    for clang in clangs() {
        let files = [HOST, ("library.c", library), ("a.c", program)];
        let project = hosted(Project::new(&files).with_clang(&clang));
        let output = project.run(
            r#"library() { "$1" -shared -fPIC -Wl,-z,defs -DNAME=$2 -DWORD=\"$2\" library.c -o $2.so; }
            library statewalk-cc linked
            library statewalk-cc loaded
            library "$STATEWALK_CLANG" plain
            statewalk-cc a.c host.o ./linked.so ./plain.so -ldl
            ./a.out log"#,
        );
        assert!(output.starts_with("3 modules"), "{output}");
        let log = log(&project);
        let strings = log.iter().filter(|it| it.kind == Comparison::STRING);
        assert_eq!(strings.map(|it| it.operand(1)).collect::<Vec<_>>(), [b"linked", b"loaded"]);
    }
}

#[test]
fn asan_still_checks_a_wrapped_call_and_sees_no_frame_of_the_shim() {
    let program = r#"
        #include <stdlib.h>
        #include <string.h>
        volatile int size = 8, sink;
        void exercise(void) { sink = memcmp(calloc(4, 1), "12345678", size); }"#;
    for clang in clangs() {
        let project = hosted(Project::new(&[HOST, ("a.c", program)]).with_clang(&clang));
        project.run("statewalk-cc a.c host.o");
        let report = project.fail("./a.out");
        assert!(
            report.contains("heap-buffer-overflow") && report.contains("in exercise"),
            "{report}"
        );
        assert!(!report.contains("__wrap_") && !report.contains("_log_"), "{report}");
        assert!(project.fail("./a.out log").contains("heap-buffer-overflow"));
    }
}
