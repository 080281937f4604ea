//! Which assignments are logged, and which variables are chosen.

use std::fs;

use statewalk_linux::Facts;
use statewalk_model::states::{Variable, key};

use crate::project::{Project, clangs};

const C: (&str, &str) = ("a.c", include_str!("assignments.c"));
const CXX: (&str, &str) = ("a.cc", include_str!("assignments.cc"));

/// Prints what the shim would be told.
const SPY: (&str, &str) = (
    "spy.c",
    r#"#include <stdio.h>
    long __wrap___statewalk_store(unsigned long key, long value) {
        return fprintf(stderr, "%lu %ld\n", key, value);
    }"#,
);

fn variables(project: &Project, module: &str) -> Vec<Variable> {
    let mut facts = Facts::default();
    facts.read(&project.path(module)).unwrap();
    facts.variables()
}

fn watched(variables: &[Variable]) -> Vec<&str> {
    variables.iter().filter(|it| it.watched).map(|it| &*it.name).collect()
}

/// Checks that `compile` makes a program that prints the same, and has the same edges and
/// comparisons, as without discovery. Returns its variables, and its log as `name=value`.
fn trace(project: &Project, compile: &str) -> (Vec<Variable>, String) {
    let log = project.run(&format!(
        r#"export STATEWALK_SANITIZER=none
        "$STATEWALK_CLANG" -c spy.c
        for way in off on; do
            STATEWALK_DISCOVERY=$way {compile} -O0 -c -o $way.o
            {{ size -A $way.o | grep sancov_cntrs | tr -s ' '; objdump -r $way.o | grep -c _cov_trace || true; }} >$way
            statewalk-cxx $way.o spy.o -Wl,--wrap=__statewalk_store
            ./a.out >>$way 2>log
        done
        diff off on; cat log"#
    ));
    let variables = variables(project, "a.out");
    let changes = log.lines().map(|line| {
        let (logged, value) = line.split_once(' ').unwrap();
        let variable = variables.iter().find(|it| key(&it.name).to_string() == logged);
        let variable = variable.unwrap_or_else(|| panic!("{log}"));
        let name = variable.name.rsplit(['.', ':']).next().unwrap();
        format!("{name}={}", variable.value_name(value.parse().unwrap()))
    });
    let log = changes.collect::<Vec<_>>().join(" ");
    (variables, log)
}

#[test]
fn every_kind_of_assignment_in_c() {
    for clang in clangs() {
        let project = Project::new(&[C, SPY]).with_clang(&clang);
        let (variables, log) = trace(&project, "statewalk-cc -w a.c");
        assert_eq!(
            log,
            "phase=OPEN step=HELLO step=KEYS step=DONE stage=FIRST stage=SECOND stage=THIRD \
             count=0 error=22 error=2 error=1 options=OPTION_A options=OPTION_B options=OPTION_C \
             options=OPTION_C logged_in=true verbose=false narrow=2 yes=true yes=true count=65537 shared=1 \
             atomic=CLOSED kept=CLOSED streams=CLOSED global=-8446744073709551616"
        );
        assert_eq!(
            watched(&variables).join(" "),
            "a.c:main.kept session_t.atomic session_t.inner.stage session_t.logged_in \
             session_t.options.OPTION_A session_t.phase session_t.step session_t.streams \
             session_t.verbose"
        );
        let find = |name: &str| variables.iter().find(|it| it.name == name).unwrap();
        assert_eq!(find("session_t.phase").type_names, ["phase", "phase_t"]);
        assert!(find("session_t.options").reason.contains("a word of flags"));
        assert!(find("session_t.yes").reason.contains("never tested"));
        let site = &find("session_t.step").sites[2];
        assert_eq!((&*site.file, &*site.function), ("a.c", "main"));
        assert_eq!(C.1.lines().nth(site.line as usize - 1), Some("    FINISH(s);"));
    }
}

#[test]
fn every_kind_of_assignment_in_cxx() {
    for clang in clangs() {
        let project = Project::new(&[CXX, SPY]).with_clang(&clang);
        let (variables, log) = trace(&project, "statewalk-cxx -std=c++17 -w a.cc");
        assert_eq!(
            log,
            "phase=Open step=First step=Second step=Third packed=Closed authenticated=false \
             authenticated=true shared=Open last=Closed state=Closed phase=Open phase=Open"
        );
        assert_eq!(
            watched(&variables).join(" "),
            "net::Machine.phase net::Session.authenticated net::Session.packed \
             net::Session.phase net::Session.shared net::Session.step net::Session::last"
        );
    }
}

#[test]
fn old_standards_work_too() {
    let source =
        "enum e { A, B } state; int linux; int main(void) { linux = state = B; return 0; }\n";
    for clang in clangs() {
        let project = Project::new(&[("a.c", source)]).with_clang(&clang);
        for flags in ["-std=c89", "-xc++ -std=c++98", "-std=gnu99 -Ulinux"] {
            assert_eq!(project.run(&format!("statewalk-cc -c -pedantic -Werror {flags} a.c")), "");
            assert_eq!(watched(&variables(&project, "a.o")), ["state"]);
        }
    }
}

#[test]
fn variables_are_chosen_from_all_the_files_that_were_linked() {
    let project = Project::new(&[
        ("set.c", "int state; void set(int next) { state = next; }"),
        ("unused.c", "enum { A } unused; void f(void) { unused = A; }"),
        (
            "main.c",
            "#define ONE 1\n#define TWO 2\nextern int state; void set(int);
            int main(void) { set(ONE); set(TWO); return state != TWO; }",
        ),
    ]);
    project.run(
        "statewalk-cc -c -flto -ffunction-sections -fdata-sections set.c unused.c
        ar rc libset.a set.o unused.o
        statewalk-cc -flto main.c libset.a -Wl,--gc-sections; ./a.out; strip a.out",
    );
    assert!(!variables(&project, "set.o")[0].watched);
    let variables = variables(&project, "a.out");
    assert_eq!((variables.len(), watched(&variables)), (1, vec!["state"]));
    assert_eq!(variables[0].value_name(2), "TWO");
}

#[test]
fn a_module_is_news_only_once_and_only_if_it_has_facts() {
    let project = Project::new(&[("a.c", "int state; void f(void) { state = 1; }")]);
    project.run("statewalk-cc -c a.c; STATEWALK_DISCOVERY=off statewalk-cc -c a.c -o bare.o");
    let mut facts = Facts::default();
    let news = ["a.o", "a.o", "bare.o"].map(|file| facts.read(&project.path(file)).unwrap());
    assert_eq!(news, [true, false, false]);
}

#[test]
fn what_only_looks_like_an_integer_is_left_alone() {
    let source = "#include <atomic>
        struct K { static constexpr double half = 0.5; };
        template <class T> struct S {
            T value, *pointer;
            std::atomic<int> *shared;
            int state;
            void f(T *to) { value = K::half; pointer = to; shared = 0; state = 1; }
        };
        int main() { S<double>().f(0); }";
    for clang in clangs() {
        let project = Project::new(&[("a.cc", source), SPY]).with_clang(&clang);
        let (variables, log) = trace(&project, "statewalk-cxx -std=c++14 a.cc");
        assert_eq!((variables.len(), &*log), (1, "state=true"));
    }
}

#[test]
fn taking_an_address_changes_nothing() {
    let library = "#pragma clang system_header
        template <class T> struct Locked {
            T value;
            int locks;
            T *operator->() { return ++locks, &value; }
        };";
    let source = r#"#include <cstdio>
        #include <memory>
        #include "locked.h"
        #define ON 2
        enum Phase { A, B };
        struct Base { unsigned bits : 2; unsigned char flags; Phase phase; int (*next)(); };
        struct Derived : Base { void set() { Base::bits = 1; } };
        int lanes __attribute__((vector_size(16)));
        Base *late;
        int one() { return 1; }
        bool attach() { return late = new Base(); }
        constexpr int masked(Base base) { return base.flags |= ON, base.next = one, base.flags; }
        static_assert(masked({}) == ON, "");
        int main() {
            Locked<Base> locked = {};
            locked->phase = B;
            auto owned = std::make_unique<Derived>();
            owned->bits = 2, owned->phase = B, owned->set();
            owned->flags &= ~ON;
            lanes[1] = 3;
            late->next = attach() ? one : nullptr;
            std::printf("%d %d\n", locked.locks, late->next());
        }"#;
    for clang in clangs() {
        let files = [("a.cc", source), ("locked.h", library), SPY];
        let project = Project::new(&files).with_clang(&clang);
        let log = trace(&project, "statewalk-cxx -std=c++17 -w a.cc").1;
        assert_eq!(log, "phase=B bits=2 phase=B bits=1 flags=0 lanes=3");
    }
}

#[test]
fn a_constant_may_be_named_through_an_object() {
    let source = "struct S {
            static const int ON = 7;
            enum { OFF = 9 };
            int mode;
            void f(S &other) { mode = this->ON; mode = other.OFF; }
        };
        int main() { S s; s.f(s); }";
    for clang in clangs() {
        let project = Project::new(&[("a.cc", source), SPY]).with_clang(&clang);
        assert_eq!(trace(&project, "statewalk-cxx a.cc").1, "mode=ON mode=OFF");
    }
}

#[test]
fn macros_in_pragmas_keep_their_meaning() {
    let source = r#"#include <stdio.h>
        #define ONE 1
        #define WIDTH ONE
        #pragma pack(push, WIDTH)
        struct a { char tag; long length; };
        #undef WIDTH
        #define WIDTH 2
        _Pragma("pack(push, label, WIDTH)") struct b { char tag; long length; };
        #pragma pack(pop, label)
        #pragma pack(pop)
        int size;
        int main() {
            #pragma unroll WIDTH
            for (int i = 0; i < 2; i++)
                size = i ? sizeof(b) : sizeof(a);
            puts(R"(
#pragma pack(WIDTH)
            )");
        }"#;
    let hard = "#define W(x) x\n#pragma pack(W(1))\nint s; void f(void) { s = 1; }";
    for clang in clangs() {
        let project = Project::new(&[("a.cc", source), ("hard.c", hard), SPY]).with_clang(&clang);
        assert_eq!(trace(&project, "statewalk-cxx a.cc").1, "size=9 size=10");
        assert!(project.run("statewalk-cc -c hard.c").contains("uses the macro W"));
    }
}

#[test]
fn a_profilers_hook_may_assign() {
    let source = "int depth;
        #define HOOK __attribute__((no_instrument_function)) void
        HOOK __cyg_profile_func_enter(void *function, void *caller) { depth = 2; }
        HOOK __cyg_profile_func_exit(void *function, void *caller) { depth = 3; }
        int main(void) { return 0; }";
    for clang in clangs() {
        let project = Project::new(&[("a.c", source), SPY]).with_clang(&clang);
        assert_eq!(trace(&project, "statewalk-cc -finstrument-functions a.c").1, "depth=2 depth=3");
    }
}

#[test]
fn damaged_facts_are_an_error() {
    let project = Project::new(&[C]);
    project.run("statewalk-cc -w -c a.c; objcopy --dump-section .statewalk.facts=sound a.o");
    let sound = String::from_utf8(project.read("sound")).unwrap();
    for (section, advice) in [
        (sound[..sound.len() / 2].to_owned(), "damaged"),
        (sound.replace('\t', "\té"), "damaged"),
        (sound.replace("\n@", "\né"), "damaged"),
        (sound.replace("facts 1", "facts 999"), "another version"),
    ] {
        fs::write(project.path("section"), section).unwrap();
        project.run("objcopy --update-section .statewalk.facts=section a.o damaged.o");
        let mut facts = Facts::default();
        let error = facts.read(&project.path("damaged.o")).unwrap_err().to_string();
        assert!(error.contains(advice) && facts.variables().is_empty(), "{error}");
    }
    assert!(Facts::default().read(&project.path("a.c")).is_err());
}

#[test]
fn msan_still_lets_an_uninitialized_value_be_copied_but_not_tested() {
    let source = "#include <stdlib.h>\nint state;
        int main(int n, char **v) { state = *(int *)malloc(4); if (n > 1 && state) return 0; }";
    for clang in clangs() {
        let project = Project::new(&[("a.c", source)]).with_clang(&clang);
        assert_eq!(project.run("STATEWALK_SANITIZER=memory statewalk-cc -O0 a.c; ./a.out"), "");
        assert!(project.fail("./a.out test").contains("use-of-uninitialized-value"));
    }
}
