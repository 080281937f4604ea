//! A build sees no difference between a source and its rewritten copy.

use crate::project::{Project, clangs};

const FILES: [(&str, &str); 5] = [
    ("a.h", "#ifndef SET\nextern enum e { A, B } state;\n#define SET(x) \\\n state = x\n#endif\n"),
    (
        "a.c",
        "#include \"a.h\"\n#pragma message \"hello\"\nenum e state;\nint f(void);\n\
         int main(void) {\n int unused;\n SET(B);\n return f();\n}\n",
    ),
    ("b.c", "#include \"a.h\"\nint f(void) {\n if (state == B)\n  SET(A);\n return state;\n}\n"),
    ("data.c", "static int idle;\n"),
    ("c.S", "#ifdef __linux__\n.section .note.GNU-stack,\"\",@progbits\n#endif\n"),
];

#[test]
fn messages_statuses_files_and_lines_are_those_of_the_original() {
    let script = r#"export STATEWALK_SANITIZER=none
        cc() { statewalk-cc "$@" || echo "failed: $*"; }
        for way in off on; do
            mkdir work; cp *.[chS] work; cd work; mkdir out
            export STATEWALK_DISCOVERY=$way
            {
                cc -Wall -MD -c a.c b.c data.c c.S
                cc -Wall -Werror -c a.c -o failed.o
                cc -O0 -MMD -MP -c b.c -oout/b.x.o
                cc -MD -MT target -MF named.d -include stddef.h -c -xc b.c -o named.o
                cc -Wp,-MMD,kernel.d -Wframe-larger-than=1 -O0 -c b.c -o kernel.o 2>&1 | sed 's/size ([0-9]*)/size/'
                cc -MMD a.c b.c c.S -o linked; ./linked
                cc -w a.c -o unlinked 2>&1 | grep -c 'undefined reference'
                find . -type f | sort; cat *.d out/*.d
                objdump --dwarf=decodedline out/b.x.o | awk '$3 ~ /^0/ && $2 > 0 { print $1, $2 }' | sort -u
            } >../$way 2>&1
            cd ..; mv work $way.files
        done
        diff off on; cat on"#;
    for clang in clangs() {
        let project = Project::new(&FILES).with_clang(&clang);
        let output = project.run(script);
        for expected in ["unused variable", "failed: -Wall -Werror", "frame size", "b.c 4"] {
            assert!(output.contains(expected), "{output}");
        }
        for file in ["a.o", "out/b.x.o", "named.o", "kernel.o", "linked"] {
            assert!(project.mentions(&format!("on.files/{file}"), "statewalk facts"), "{file}");
            assert!(!project.mentions(&format!("off.files/{file}"), "statewalk facts"), "{file}");
        }
    }
}

#[test]
fn objects_are_reproducible_and_no_copy_is_left() {
    for clang in clangs() {
        let output = Project::new(&FILES).with_clang(&clang).run(
            r#"mkdir tmp; export TMPDIR="$PWD/tmp"
            statewalk-cc -c b.c -o 1.o; statewalk-cc -c b.c -o 2.o; cmp 1.o 2.o; ls -A tmp"#,
        );
        assert_eq!(output, "");
    }
}

#[test]
fn cmakes_precompiled_headers_are_no_obstacle() {
    let project = Project::new(&[FILES[0], ("b.c", "void f(void) { SET(B); }")]);
    let output = project.run(
        "statewalk-cc -x c-header a.h -o a.pch
        statewalk-cc -Xclang -include-pch -Xclang a.pch -Xclang -include -Xclang a.h -c b.c",
    );
    assert!(output.is_empty() && project.mentions("b.o", "statewalk facts"), "{output}");
}

#[test]
fn a_file_that_cannot_be_rewritten_compiles_as_it_was() {
    let clash = "int state, __statewalk_store; int main(void) { state = 0; return state; }";
    let project = Project::new(&[("clash.c", clash)]);
    let output = project.run("statewalk-cc -Werror -c clash.c");
    assert!(output.contains("\"clash.c\" are not tracked: the rewritten text"), "{output}");
    assert!(output.lines().count() == 1 && !project.mentions("clash.o", "statewalk facts"));
    let listed = "echo src:clash.c >list; statewalk-cc -c -fsanitize-ignorelist=list clash.c";
    assert!(project.run(listed).contains("ignore list"));

    assert_eq!(
        project.run("statewalk-cc -c -fprofile-instr-generate -fcoverage-mapping clash.c"),
        ""
    );
}

#[test]
fn without_libclang_a_build_warns_once_and_a_probe_never() {
    let project = Project::new(&[FILES[0], FILES[2], ("conftest.c", "int f(void) { return 0; }")]);
    let bare = r#"mkdir -p lib/clang/1
        printf '#!/bin/sh\nexec clang -resource-dir "%s/lib/clang/1" "$@"\n' "$PWD" >bare
        chmod +x bare; export STATEWALK_CLANG=./bare STATEWALK_SANITIZER=none"#;
    assert!(project.run(&format!("{bare}; statewalk-cc -c b.c")).contains("libclang-dev"));
    assert_eq!(project.run(&format!("{bare}; statewalk-cc -c conftest.c")), "");
    let build = r#"ln -s "$(clang -print-resource-dir)/include" lib/clang/1
        statewalk build -- sh -c '$CC -c b.c 2>said'; cat said"#;
    let output = project.run(&format!("{bare}; {build}"));
    assert!(output.contains("libclang-dev") && output.lines().count() == 1, "{output}");

    let output = project.run(&format!("{bare}; echo junk >lib/libclang.so; statewalk-cc -c b.c"));
    assert!(output.contains("libclang cannot read it"), "{output}");
}
