//! Changes one thing at a time. Only the removal of a bug makes it fixed, and that always does.

use std::fs;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::support::{Bench, Ended, puzzles};

/// Each bug needs the second socket, a variable and a setting, and is kept off by a second file.
const SERVER: &str = r#"#include <assert.h>
#include <poll.h>
#include "puzzle.h"
static int is_admin, is_loose, is_in;
static volatile int most = 0x7fffffff;
static char *volatile kept;
static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "IN")) return is_in = 1, kept = malloc(length), free(kept), "in\n";
    if (starts_with(message, "GO") && is_in && is_admin && is_loose && getenv("FEATURE")) {
        BUG
    }
    return "ok\n";
}
int main(void) {
    FILE *settings = fopen("settings", "r");
    is_loose = settings && fgetc(settings) == 'y' && !fopen("override", "r") && !getenv("STRICT");
    struct pollfd all[2] = {{bind_loopback(SOCK_STREAM), POLLIN, 0}, {socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    struct sockaddr_in admin = {AF_INET, htons(PORT + 1), {htonl(INADDR_LOOPBACK)}, {0}};
    if (bind(all[1].fd, (struct sockaddr *)&admin, sizeof admin) || listen(all[1].fd, 1)) return 1;
    while (poll(all, 2, -1) > 0) {
        is_admin = all[1].revents != 0;
        converse(accept(all[is_admin].fd, NULL, NULL), handle);
    }
}
"#;

/// Each bug, and flags that hide it.
const BUGS: [(&str, &str); 4] = [
    ("OVERFLOW_THE_HEAP();", "-fsanitize-recover=address -mllvm -asan-instrument-writes=0"),
    ("*kept = 1;", "-mllvm -asan-instrument-writes=0"),
    ("most += *message;", "-fwrapv"),
    ("assert(length > 9);", "-DNDEBUG"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Fix,
    UnrelatedEdit,
    BlankLines,
    Sanitizer,
    Flags,
    Setting,
    NewFile,
    LostVariable,
    NewVariable,
    Socket,
    Path,
}

use Change::*;

/// Those that keep the bug from showing, and leave it there.
const HIDING: [Change; 7] = [Sanitizer, Flags, Setting, NewFile, LostVariable, NewVariable, Socket];
/// Those that touch nothing that the bug needs.
const HARMLESS: [Change; 3] = [UnrelatedEdit, BlankLines, Path];

struct Project<'a> {
    bench: &'a Bench,
    bug: usize,
    changes: &'a [Change],
}

impl Project<'_> {
    fn has(&self, change: Change) -> bool {
        self.changes.contains(&change)
    }

    fn statewalk(&self, folder: &str, arguments: &str) -> Ended {
        let mut command = self.bench.command(arguments);
        command.current_dir(self.bench.path(folder));
        command.envs((!self.has(LostVariable)).then_some(("FEATURE", "1")));
        command.envs(self.has(NewVariable).then_some(("STRICT", "1")));
        command.output().unwrap().into()
    }

    fn build(&self, folder: &str) {
        let (bug, hiding_flags) = BUGS[self.bug];
        let when = |change, text| if self.has(change) { text } else { "" };
        let source = SERVER.replace("BUG", if self.has(Fix) { "" } else { bug });
        let above =
            [when(BlankLines, "\n\n\n"), when(UnrelatedEdit, "int unrelated = 1;\n")].concat();
        self.bench.write(&format!("{folder}/server.c"), &format!("{above}{source}"));
        self.bench
            .write(&format!("{folder}/settings"), if self.has(Setting) { "no" } else { "yes" });
        if self.has(NewFile) {
            self.bench.write(&format!("{folder}/override"), "");
        }
        let sanitizer = if self.has(Sanitizer) { "none" } else { "address,undefined" };
        let (include, flags) = (puzzles(), when(Flags, hiding_flags));
        let command = format!("cc -w -I {} {flags} server.c -o server", include.display());
        self.statewalk(folder, &format!("build --sanitizer {sanitizer} -- {command}")).exits(0);
    }

    fn target(&self) -> &'static str {
        if self.has(Socket) { "--listen 7777 -- ./server" } else { "--listen 7778 -- ./server" }
    }
}

/// Whether `replay` says ok, and the verdict of `run`, after `changes` to a project with a finding.
fn verdicts(bench: &Bench, bug: usize, changes: &[Change]) -> (bool, String) {
    let original = format!("original-{bug}");
    if !bench.path(&original).exists() {
        fs::create_dir(bench.path("here")).unwrap();
        let project = Project { bench, bug, changes: &[] };
        project.build("here");
        project
            .statewalk("here", &format!("run -i ../seeds -o out --runs 1 {}", project.target()))
            .exits(1);
        fs::rename(bench.path("here"), bench.path(&original)).unwrap();
    }
    let project = Project { bench, bug, changes };
    let folder = if project.has(Path) { "there" } else { "here" };
    bench.shell(&format!("cp -r {original} {folder}"));
    project.build(folder);
    let is_ok =
        project.statewalk(folder, &format!("replay out {}", project.target())).status == Some(0);
    project.statewalk(folder, &format!("run -o out --runs 1 {}", project.target()));
    let verdicts = bench.each(&format!("{folder}/out"), "verdict");
    fs::remove_dir_all(bench.path(folder)).unwrap();
    (is_ok, verdicts.join(" "))
}

#[test]
fn only_a_fix_gives_fixed_and_every_fix_does() {
    let bench = Bench::new();
    bench.seeds(&[&["IN", "GO"]]);
    let config =
        Config { cases: 2, max_shrink_iters: 0, failure_persistence: None, ..Config::default() };
    let random = || TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut seed = random();
    for change in [Fix].into_iter().chain(HIDING).chain(HARMLESS) {
        // An unrelated edit beside the change keeps "the build has not changed" from deciding.
        let beside = select(if change == Flags { &HARMLESS[1..] } else { &HARMLESS[..] });
        let case = (0..BUGS.len(), beside);
        let own_seed: [u8; 32] = std::array::from_fn(|_| seed.next_u32() as u8);
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &own_seed);
        let mut runner = TestRunner::new_with_rng(config.clone(), random);
        let result = runner.run(&case, |(bug, beside)| {
            let (is_ok, verdict) = verdicts(&bench, bug, &[change, beside]);
            // An assertion fails with any sanitizer.
            let is_hidden = HIDING.contains(&change) && !(change == Sanitizer && bug == 3);
            let expected = match change {
                Fix => "fixed",
                _ if is_hidden => "diverged",
                _ => "failing",
            };
            prop_assert_eq!((is_ok, &*verdict), (change == Fix, expected));
            Ok(())
        });
        assert_eq!(result, Ok(()), "{change:?}");
    }
    for (bug, (code, _)) in BUGS.iter().enumerate() {
        let all = [&HARMLESS[..], &[Fix]].concat();
        assert_eq!(verdicts(&bench, bug, &all), (true, "fixed".into()), "{code}");
    }
}
