//! `statewalk build` with each build system, on a C++ program that has a bug in its C library.

use crate::project::{Project, clangs};

/// `cos` needs libm, which a build links only if its probe is not fooled by ASan's own use of it.
const LIBRARY: &str = "#include <math.h>
    int poke(char *p, int at) { p[at] = 1; return (int)cos(at); }\n";
const PROGRAM: &str = r#"#include <vector>
    extern "C" int poke(char *, int);
    int main(int argc, char **) { std::vector<char> v(2); poke(v.data(), argc); }
"#;

fn project(build_files: &[(&str, &str)]) -> Project {
    let project =
        Project::new(&[&[("poke.c", LIBRARY), ("app.cc", PROGRAM)], build_files].concat());
    project.need("make", "make");
    project
}

fn assert_instrumented(project: &Project, program: &str, library: &str) {
    assert_eq!(project.run(program), "");
    assert!(project.fail(&format!("{program} overflow")).contains("heap-buffer-overflow"));
    assert!(project.mentions(library, "__sancov_cntrs"));
}

#[test]
fn make_with_compilers_from_the_environment_or_hard_coded() {
    let rules = "app: app.cc libpoke.so\n\t$(CXX) app.cc ./libpoke.so -o app\n\
        libpoke.so: poke.c\n\t$(CC) -shared -fPIC -Wl,--no-undefined poke.c -lm -o $@\n";
    for (clang, prefix) in clangs().iter().flat_map(|it| [(it, ""), (it, "CC = gcc\nCXX = g++\n")])
    {
        let project = project(&[("Makefile", &format!("{prefix}{rules}"))]).with_clang(clang);
        project.run("statewalk build -- make");
        assert_instrumented(&project, "./app", "libpoke.so");
    }
}

#[test]
fn a_cache_with_a_space_in_its_path() {
    let project = project(&[("a.c", "int main(void) { return 0; }")]);
    project.run(r#"XDG_CACHE_HOME="$PWD/my cache" statewalk build -- make a"#);
    assert!(project.mentions("a", "__sancov_cntrs"));
}

#[test]
fn autotools() {
    let configure = "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_PROG_CXX
        LT_INIT([disable-static])\nAC_SEARCH_LIBS([cos], [m])\nAC_CHECK_FUNCS([crypt memmem])
        AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let makefile = "lib_LTLIBRARIES = libpoke.la\nlibpoke_la_SOURCES = poke.c\n\
        bin_PROGRAMS = app\napp_SOURCES = app.cc\napp_LDADD = libpoke.la\n";
    let project = project(&[("configure.ac", configure), ("Makefile.am", makefile)]);
    project.need("automake", "autoconf and automake");
    project.need("libtoolize", "libtool");
    let output = project.run("autoreconf -i; statewalk build -- ./configure; make");
    for answer in ["cos... -lm", "crypt... no", "memmem... yes"] {
        assert!(output.contains(answer), "{output}");
    }
    assert_instrumented(&project, "./app", ".libs/libpoke.so");
}

#[test]
fn cmake_remembers_the_compiler_and_the_sanitizers() {
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C CXX)
        include(CheckFunctionExists)\ncheck_function_exists(crypt HAVE_CRYPT)
        add_library(poke SHARED poke.c)\ntarget_link_libraries(poke m)
        add_executable(app app.cc)\ntarget_link_libraries(app poke)\n";
    let project = project(&[("CMakeLists.txt", lists)]);
    project.need("cmake", "cmake");
    let output = project.run("statewalk build --sanitizer undefined -- cmake -B out; make -C out");
    assert!(output.contains("crypt - not found"), "{output}");
    assert_instrumented(&project, "out/app", "out/libpoke.so");
    assert!(project.mentions("out/libpoke.so", "__ubsan_handle"));
}

#[test]
fn meson() {
    let build = "project('app', 'c', 'cpp')\ncc = meson.get_compiler('c')
        assert(not cc.has_function('crypt'))\nassert(not cc.has_argument('-Wlogical-op'))
        poke = shared_library('poke', 'poke.c', dependencies: cc.find_library('m'))
        executable('app', 'app.cc', link_with: poke)\n";
    let project = project(&[("meson.build", build)]);
    project.need("meson", "meson");
    project.run("statewalk build -- meson setup out; ninja -C out");
    assert_instrumented(&project, "out/app", "out/libpoke.so");
}

#[test]
fn a_probe_can_link_a_library_that_is_already_instrumented() {
    let probe = "char poke(void); int main(void) { return poke(); }";
    let project = project(&[("conftest.c", probe)]);
    assert_eq!(project.run("statewalk-cc -c poke.c; statewalk-cc conftest.c poke.o -lm"), "");
}
