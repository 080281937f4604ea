//! Programs link and run although a sanitizer intercepts their functions, or they ask for hardening.

use crate::project::{Project, clangs};

const HASH: (&str, &str) = (
    "hash.c",
    "char *crypt(const char *, const char *);\nint work(void) { return !crypt(\"key\", \"ab\"); }\n",
);
const MAIN: (&str, &str) = ("main.c", "int work(void);\nint main(void) { return work(); }\n");

/// Their runtimes intercept `crypt`. Later ones leave it alone.
const OLD_COMPILERS: [&str; 2] = ["STATEWALK_CLANG=clang-14", "STATEWALK_GCC=gcc-12"];

/// The variable that chooses each compiler.
fn compilers() -> impl Iterator<Item = String> {
    let clangs = clangs().into_iter().map(|clang| format!("STATEWALK_CLANG={}", clang.display()));
    clangs.chain(["STATEWALK_GCC=gcc".into()])
}

#[test]
fn a_library_is_kept_though_the_runtime_has_its_function() {
    // Every runtime intercepts this function of Sun RPC, which libc has given up.
    let user =
        "void xdrmem_create(long *, char *, unsigned, int);
        int work(void) { long stream[9] = {0}; char data[4]; xdrmem_create(stream, data, 4, 0); return stream[0] != 7; }";
    let library = "void xdrmem_create(long *stream, char *d, unsigned n, int o) { *stream = 7; }";
    for compiler in compilers() {
        let project = Project::new(&[MAIN, ("user.c", user), ("rpc.c", library)]);
        let output = project.run(&format!(
            r#"gcc -fPIC -c rpc.c; gcc -shared rpc.o -o librpc.so; ar rc whole.a rpc.o; ar rcT thin.a rpc.o
            export {compiler} LD_LIBRARY_PATH=.; statewalk-cc -fPIC -c main.c user.c
            for library in '-L. -lrpc' whole.a thin.a rpc.o; do
                statewalk-cc main.o user.o -Wl,--as-needed $library; ./a.out
            done
            statewalk-cc -shared user.o -Wl,--as-needed -L. -lrpc -o libuser.so
            statewalk-cc main.o -Wl,--as-needed -L. -luser; ./a.out
            statewalk-cc user.o -Wl,--as-needed -L. -lrpc -x c - <main.c; ./a.out"#
        ));
        assert_eq!(output, "", "{compiler}");
        // So a probe by any name gets the plain compiler's answer.
        let output = project.fail(&format!("{compiler} statewalk-cc main.o user.o"));
        assert!(output.contains("undefined reference to `xdrmem_create'"), "{output}");
    }
}

#[test]
fn crypt_works_whether_or_not_the_build_names_its_library() {
    let host = r#"#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "work"))(); }"#;
    for compiler in OLD_COMPILERS {
        let project = Project::new(&[MAIN, HASH, ("host.c", host)]);
        let output = project.run(&format!(
            "gcc -shared -fPIC hash.c -lcrypt -o plugin.so; export {compiler}
            statewalk-cc -c main.c hash.c
            for flags in '' '-Wl,--as-needed -lcrypt' -l:libcrypt.a; do
                statewalk-cc main.o hash.o $flags; ./a.out
            done
            statewalk-cc host.c; ./a.out"
        ));
        assert_eq!(output, "", "{compiler}");
        project.fail(&format!("cp hash.c autotest.c; {compiler} statewalk-cc main.c autotest.c"));
    }
}

#[test]
fn a_link_that_is_repeated_warns_once() {
    let project = Project::new(&[HASH, ("main.c", "int main(void) { int idle; return 0; }")]);
    let output = project.run("STATEWALK_CLANG=clang-14 statewalk-cc -Wall main.c hash.c");
    assert_eq!(output.matches("unused variable").count(), 1, "{output}");
}

#[test]
fn hardening_gives_way_to_the_sanitizer() {
    let source = "#include <stdlib.h>\n#include <string.h>
        int main(int count, char **words) {
            char *volatile text = strdup(\"a\"), *line = realpath(\".\", 0);
            text[count] = 0;
            free(text);
            free(line);
            return 0;
        }";
    for clang in clangs() {
        let project = Project::new(&[("a.c", source)]).with_clang(&clang);
        for flags in [
            "-flto -fvisibility=hidden -fsanitize=cfi -fsanitize-cfi-cross-dso -fwhole-program-vtables",
            "-fsanitize=safe-stack,bounds -fsanitize-minimal-runtime -fhardened -mindirect-branch=thunk",
            "-fsanitize=thread -fcf-protection -fstack-clash-protection -Wl,-z,now,--exclude-libs,ALL",
        ] {
            assert_eq!(project.run(&format!("statewalk-cc -Werror {flags} a.c; ./a.out")), "");
            assert!(project.fail("./a.out more").contains("heap-buffer-overflow"), "{flags}");
        }
        project.run("STATEWALK_SANITIZER=none statewalk-cc -fsanitize=cfi,safe-stack a.c; ./a.out");
        project.run("STATEWALK_SANITIZER=memory statewalk-cc -fsanitize=address a.c; ./a.out");
    }
}
