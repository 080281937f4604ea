//! The wrapper called directly.

use crate::project::{Project, clangs};

const EMPTY: (&str, &str) = ("a.c", "int main(void) { return 0; }\n");

#[test]
fn a_program_runs_by_itself_even_if_it_leaks() {
    let program = "#include <errno.h>\n#include <stdlib.h>
        void *volatile p;
        int main(void) { int e = errno; for (int i = 0; i < 9; i++) p = malloc(9); return e == ENOSYS; }";
    for clang in clangs() {
        let project = Project::new(&[("a.c", program)]).with_clang(&clang);
        for sanitizer in ["address", "undefined", "memory", "none"] {
            let script = format!("STATEWALK_SANITIZER={sanitizer} statewalk-cc a.c; ./a.out");
            assert_eq!(project.run(&script), "", "{sanitizer}");
            assert_eq!(project.mentions("a.out", "SanitizerTool"), sanitizer != "none");
        }
    }
}

#[test]
fn a_program_may_have_sanitizer_options_of_its_own() {
    let options = r#"const char *__asan_default_options(void) { return ""; }
        const char *__lsan_default_options(void) { return ""; }"#;
    let project = Project::new(&[EMPTY, ("options.c", options)]);
    assert_eq!(project.run("statewalk-cc a.c options.c; ./a.out"), "");
}

#[test]
fn undefined_behavior_stops_the_program_only_on_request() {
    let program = "volatile int n = 2147483647; int main(void) { n = n + 1; return 0; }";
    let project = Project::new(&[("a.c", program)]);
    project.run("statewalk-cc a.c; ./a.out");
    project.run("STATEWALK_SANITIZER=undefined statewalk-cc a.c");
    assert!(project.fail("./a.out").contains("signed integer overflow"));
    assert!(project.mentions("a.out", "__asan_init"));
}

#[test]
fn every_mode_of_the_compiler_works_under_werror() {
    let files = [
        EMPTY,
        ("b.S", "#define NAME b\n.data\nNAME: .long 1\n.section .note.GNU-stack,\"\",@progbits\n"),
        ("fortify.c", "#ifdef _FORTIFY_SOURCE\n#error fortified\n#endif\n"),
        ("arguments", "-s 'a.c'\r\n-o \"with space\"\r\n"),
    ];
    for clang in clangs() {
        let project = Project::new(&files).with_clang(&clang);
        let output = project.run(
            r#"cc() { statewalk-cc -Werror "$@"; }
            cc -E a.c -o a.i; cc -S a.c; cc -c a.s -o assembled.o; cc -c b.S
            cc -c -MD -flto -Wlogical-op -Wno-format-truncation a.c
            cc -r a.o b.o -o joined.o; cc joined.o -o joined; ./joined
            cc -r a.c -o direct.o; cc -Wl,--gc-sections direct.o; ./a.out
            cc -x c - -o piped <a.c; ./piped
            cc @arguments; "./with space"
            cc -c -O2 -D_FORTIFY_SOURCE=2 -Wp,-D_FORTIFY_SOURCE=2 fortify.c
            STATEWALK_SANITIZER=none cc -static a.c -o static; ./static
            cc -MM a.c"#,
        );
        assert_eq!(output, "a.o: a.c\n");
        assert!(project.mentions("direct.o", "__asan_init"));
        assert!(project.read("a.d").starts_with(b"a.o: ") && project.mentions("a.d", " a.c"));
        for file in ["a.s", "joined", "piped", "with space", "static"] {
            assert!(project.mentions(file, "__sancov_cntrs"), "{file}");
        }
        assert!(project.run("statewalk-cc -static a.c; ./a.out").contains("linking dynamically"));
        for query in ["--version", "-v", "-dumpmachine"] {
            let plain = project.run(&format!("\"$STATEWALK_CLANG\" {query}"));
            assert_eq!(project.run(&format!("statewalk-cc {query}")), plain);
        }
    }
}

#[test]
fn parallel_links_share_a_new_cache_or_a_temporary_one() {
    let output = Project::new(&[EMPTY]).run(
        r#"export XDG_CACHE_HOME=/dev/null HOME=/dev/null TMPDIR="$PWD" STATEWALK_SANITIZER=none
        for n in 1 2 3 4; do statewalk-cc a.c -o $n & done; wait
        ./1; ./2; ./3; ./4; ls statewalk-* | grep -v ^include-"#,
    );
    assert!(output.starts_with("shim-") && output.lines().count() == 1, "{output}");
}

#[test]
fn the_newest_versioned_clang_is_the_fallback() {
    let output = Project::new(&[]).run(
        r#"for n in 9 21; do printf '#!/bin/sh\necho %s\n' $n >clang-$n; chmod +x clang-$n; done
        wrapper=$(command -v statewalk-cc); PATH=$PWD "$wrapper" --version"#,
    );
    assert_eq!(output, "21\n");
}

#[test]
fn what_is_missing_is_named() {
    let project = Project::new(&[EMPTY]);
    for (script, advice) in [
        (r#"wrapper=$(command -v statewalk-cc); PATH=$PWD "$wrapper" a.c"#, "apt install clang"),
        ("STATEWALK_CLANG=./missing statewalk-cc a.c", "correct or unset it"),
        ("STATEWALK_CLANG=statewalk-cc statewalk-cc a.c", "correct or unset it"),
        ("STATEWALK_SANITIZER=adress statewalk-cc a.c", "use address, undefined"),
        ("statewalk build -- no-such-program", "cannot run \"no-such-program\""),
    ] {
        let output = project.fail(script);
        assert!(output.contains(advice), "{output}");
    }
    for clang in clangs() {
        let output = Project::new(&[]).with_clang(&clang).fail(
            r#"printf '#!/bin/sh\nexec "%s" -resource-dir "%s" "$@"\n' "$STATEWALK_CLANG" "$PWD" >bare
            chmod +x bare; STATEWALK_CLANG=./bare statewalk build -- true"#,
        );
        assert!(output.contains("apt install libclang-rt-"), "{output}");
    }
}

#[test]
fn the_header_of_annotations_is_on_the_include_path() {
    let source = "#include <statewalk.h>\n#ifndef __STATEWALK__\n#error\n#endif\n\
                  int main(int n, char **v) { IJON_SET(n); statewalk_state(\"a\", n); return !v; }";
    Project::new(&[("a.c", source)]).run("statewalk-cc -Wall -Wextra -Werror a.c; ./a.out");
}
