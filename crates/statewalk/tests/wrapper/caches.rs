//! A compiler cache gives back only objects that were built with the same settings.

use crate::project::Project;

const SOURCE: (&str, &str) = ("a.c", "int state; int f(int *p) { state = 2; return *p + 1; }\n");

/// `describe` prints which checks `a.o` has. A cache distrusts a source that has just been written.
const START: &str = r#"touch -d '1 hour ago' a.c
    export CCACHE_DIR="$PWD/cache" CCACHE_SLOPPINESS=include_file_ctime
    describe() {
        for mark in __asan_ __msan_ __ubsan_ __sancov_cntrs .statewalk.facts; do
            if grep -qF $mark a.o; then printf %s $mark | tr -d _.; printf ' '; fi
        done
        echo; rm a.o
    }"#;

/// Compiles with each setting in turn, and with the first again. `build` may prefix `compile`.
fn every_setting(build: &str, compile: &str) -> String {
    format!(
        "for setting in SANITIZER=none SANITIZER=address SANITIZER=memory DISCOVERY=off \
            SANITIZER=none+undefined GCC=gcc SANITIZER=none
        do env STATEWALK_$setting {build} sh -ec '{compile} -c a.c -o a.o'; describe; done"
    )
}

const EVERY_OBJECT: &str = "sancovcntrs statewalkfacts \n\
    asan sancovcntrs statewalkfacts \n\
    msan sancovcntrs statewalkfacts \n\
    asan sancovcntrs \n\
    ubsan sancovcntrs statewalkfacts \n\
    asan \n\
    sancovcntrs statewalkfacts \n";

fn with_ccache(script: &str) -> String {
    let project = Project::new(&[SOURCE]);
    project.need("ccache", "ccache");
    let hits = "ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }'";
    project.run(&format!("{START}\n{script}\n{hits}"))
}

/// The server listens on loopback, on a port of its own, and ends with the script.
fn with_sccache(project: &Project, script: &str) -> String {
    project.need("sccache", "sccache");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    project.run(&format!(
        r#"{START}
        export SCCACHE_DIR="$PWD/cache" SCCACHE_SERVER_PORT={port} SCCACHE_IDLE_TIMEOUT=120
        sccache --start-server >/dev/null 2>&1; trap 'sccache --stop-server >/dev/null' EXIT
        {script}
        sccache --show-stats | awk '/^Cache hits +[0-9]/ {{ print $3 }}'"#
    ))
}

#[test]
fn ccache_tells_settings_apart_and_still_hits() {
    for (build, compile) in [("statewalk build --", "ccache $CC"), ("", "ccache statewalk-cc")] {
        let output = with_ccache(&every_setting(build, compile));
        assert_eq!(output, format!("{EVERY_OBJECT}1\n"), "{compile}");
    }
}

#[test]
fn ccache_that_takes_shortcuts_tells_them_apart() {
    for shortcut in ["CCACHE_DEPEND=1", "CCACHE_SLOPPINESS=time_macros,include_file_ctime"] {
        let output = with_ccache(&every_setting(shortcut, "ccache statewalk-cc -MMD"));
        assert!(output.starts_with(EVERY_OBJECT), "{shortcut}: {output}");
    }
}

#[test]
fn ccache_in_a_compilers_name_and_blind_to_the_compiler() {
    let output = with_ccache(
        r#"mkdir links; ln -s "$(command -v ccache)" links/clang
        export PATH="$PWD/links:$PATH" CCACHE_COMPILERCHECK=none
        clang -c a.c; describe
        for sanitizer in none address; do for compiler in clang links/clang; do
            statewalk build --sanitizer $sanitizer -- $compiler -c a.c; describe
        done; done
        clang -c a.c; describe"#,
    );
    let [none, address] = [0, 1].map(|index| EVERY_OBJECT.lines().nth(index).unwrap());
    assert!(output.starts_with(&format!("\n{none}\n{none}\n{address}\n{address}\n\n")), "{output}");
}

#[test]
fn a_launcher_in_cmake_outlasts_the_build_command() {
    let output = with_ccache(
        r#"printf 'cmake_minimum_required(VERSION 3.13)\nproject(a C)\nadd_library(a a.c)' >CMakeLists.txt
        for sanitizer in none address; do
            rm -rf out
            statewalk build --sanitizer $sanitizer -- \
                cmake -B out -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_C_COMPILER_WORKS=1 >/dev/null
            make -C out >/dev/null; cp out/liba.a a.o; describe
        done"#,
    );
    assert!(output.lines().take(2).eq(EVERY_OBJECT.lines().take(2)), "{output}");
}

#[test]
fn sccache_tells_settings_apart_and_still_hits() {
    // It remembers whether a path is clang or gcc, so only `statewalk build` can change that.
    let script = every_setting("statewalk build --", "sccache $CC");
    assert_eq!(with_sccache(&Project::new(&[SOURCE]), &script), format!("{EVERY_OBJECT}1\n"));
}

#[test]
fn sccache_runs_the_compiler_that_a_project_remembers() {
    let script = r#"for sanitizer in none address; do
            sccache "$(statewalk build --sanitizer $sanitizer -- printenv CC)" -c a.c -o a.o; describe
        done"#;
    let output = with_sccache(&Project::new(&[SOURCE]), script);
    assert!(output.lines().take(2).eq(EVERY_OBJECT.lines().take(2)), "{output}");
}

#[test]
fn sccache_keeps_plain_crates_apart() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[lib]\npath = 'a.rs'\n[workspace]\n";
    let library = "pub fn f(n: u8) -> u8 { n / 3 }";
    let project = Project::new(&[SOURCE, ("Cargo.toml", manifest), ("a.rs", library)]);
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let script = format!(
        r#"export PATH="{tools}:$PATH" RUSTC_WRAPPER=sccache CARGO_INCREMENTAL=0
        for build in env 'statewalk build --' env; do
            rm -rf target; $build cargo build -q --offline --target x86_64-unknown-linux-gnu
            cp target/*/debug/liba.rlib a.o; describe
        done"#
    );
    let output = with_sccache(&project, &script);
    let lines: Vec<_> = output.lines().filter(|line| !line.starts_with("statewalk:")).collect();
    assert_eq!(lines, ["", "sancovcntrs ", "", "1"]);
}
