//! What becomes of a finding: minimizing, its transcript, regression tests and `--ignore`.

mod support;

use std::fs;

use rustix::process::Signal;
use support::{Bench, eventually, signal};

/// `STORE` fails after `LOGIN`, and in another line with no `!` after it.
const SERVER: &str = r#"
enum state { GUEST, MEMBER };
static enum state state;
PLANTED static void store(const char *message) {
    volatile char *volatile block = malloc(8);
    if (strchr(message, '!')) block[8] = 1;
    state = block[9];
}
PLANTED static void quit(void) { abort(); }
static const char *handle(const char *message, size_t length) {
    if (starts_with(message, "LOGIN")) state = MEMBER;
    if (starts_with(message, "LEAVE")) state = GUEST;
    if (state == MEMBER && starts_with(message, "STORE")) store(message);
    if (starts_with(message, "QUIT")) quit();
    return length && state == MEMBER ? "welcome\n" : "ok\n";
}
int main(void) { serve(handle); }
"#;

const FIXED: &str = r#"
static const char *handle(const char *message, size_t length) {
    return starts_with(message, "LOGIN") && length ? "welcome\n" : "ok\n";
}
int main(void) { serve(handle); }
"#;

const LONG_WAY: &[&str] = &["hello", "LOGIN anna", "noise", "more noise", "STORE this! now", "bye"];

fn conversation(messages: &[&str]) -> String {
    let steps: String = messages.iter().map(|message| format!("send \"{message}\"\n")).collect();
    format!("statewalk conversation 1\n{steps}")
}

fn read(bench: &Bench, name: &str) -> String {
    fs::read_to_string(bench.path(name)).unwrap()
}

fn write_all(bench: &Bench, folder: &str, all: &[&[&str]]) {
    fs::create_dir(bench.path(folder)).unwrap();
    for (index, messages) in all.iter().enumerate() {
        bench.write(&format!("{folder}/{index:03}"), &conversation(messages));
    }
}

#[test]
fn a_finding_is_minimized_and_keeps_its_cause() {
    let bench = Bench::with_server(SERVER);
    bench.write("seed", &conversation(LONG_WAY));
    bench.statewalk("run -i seed -o out --seed 1 --runs 1 -- ./server").exits(1);
    assert_eq!(bench.status("out")["runs"], 1);
    let [(_, folder)] = &bench.findings("out")[..] else { panic!("not one finding") };
    let file = |name| read(&bench, &format!("{folder}/{name}"));
    // Without the `!` it would still fail, but in another line.
    let (smallest, original) = (conversation(&["LOGIN", "STORE!"]), conversation(&LONG_WAY[..5]));
    assert_eq!((file("conversation"), file("original")), (smallest.clone(), original.clone()));
    let transcript = file("transcript.txt");
    let parts =
        ["> send \"LOGIN\"\n< \"welcome\\n\"\n~ ", "MEMBER", "failed: heap-buffer-overflow"];
    assert!(parts.iter().all(|part| transcript.contains(part)), "{transcript}");
    bench.statewalk(&format!("replay {folder}/original")).exits(1).omits("warning");

    bench.write(&format!("{folder}/conversation"), &conversation(&["x", "LOGIN", "STORE!!"]));
    let by_hand = bench.statewalk(&format!("minimize {folder}")).exits(0);
    by_hand.says("from 3 steps with 13 bytes to 2 steps with 11 bytes");
    assert_eq!((file("conversation"), file("original")), (smallest.clone(), original));

    bench.statewalk("minimize seed -- ./server").exits(2).says("with -o");
    bench.statewalk("minimize seed -o seed -- ./server").exits(2).says("exists");
    bench.statewalk("minimize seed -o few --runs 3 -- ./server").exits(0).says("ran out");
    bench.statewalk("replay few -- ./server").exits(1);
    bench.statewalk("minimize seed -o small -- ./server").exits(0).omits("ran out");
    assert_eq!(read(&bench, "small"), smallest);
    bench.build_server(FIXED, "address");
    bench.statewalk(&format!("minimize {folder}")).exits(2).says("did not reproduce");
}

#[test]
fn a_finding_outlives_the_worker_that_minimizes_it() {
    // The confirmation of a shorter message never ends, so the worker stays at it.
    let bench = Bench::with_server(
        r#"static const char *handle(const char *message, size_t length) {
            int is_confirming = !strstr(getenv("ASAN_OPTIONS"), "malloc_context_size=0");
            for (volatile long spin = length < 5 && is_confirming; spin; spin++) {}
            if (starts_with(message, "QUIT")) abort();
            return "ok\n";
        }
        int main(void) { serve(handle); }"#,
    );
    bench.write("seed", "QUIT!");
    let run = bench.spawn("run -i seed -o out --stop-on-finding --hang-budget 1000G -- ./server");
    let count = || bench.status("out")["findings"].as_array().map_or(0, Vec::len);
    eventually("the finding", || (count() == 1).then_some(()));
    signal(run.worker(None), Signal::KILL);
    run.wait().exits(1).says("a worker died");
    bench.statewalk(&format!("replay {}", bench.findings("out")[0].1)).exits(1).says("abort in");
}

#[test]
fn one_bug_reached_in_a_hundred_ways_is_one_finding_and_two_in_one_function_are_two() {
    let ways: String = (0..100)
        .map(|way| format!("PLANTED static void way{way}(int i) {{ store(i); sink = {way}; }}\n"))
        .collect();
    let table: String = (0..100).map(|way| format!("way{way},")).collect();
    let bench = Bench::with_server(&format!(
        r#"static volatile int sink;
        PLANTED static void store(int index) {{
            volatile char *volatile block = malloc(8);
            if (index) block[index] = 1;
            sink = block[8];
        }}
        {ways} static void (*const ways[])(int) = {{ {table} }};
        static const char *handle(const char *message, size_t length) {{
            ways[(unsigned)atoi(message) % 100](message[length - 1] == 'r' ? 0 : 8 + length);
            return "ok\n";
        }}
        int main(void) {{ serve(handle); }}"#
    ));
    fs::create_dir(bench.path("seeds")).unwrap();
    for way in 0..100 {
        bench.write(&format!("seeds/{way}"), &format!("{way} w"));
    }
    bench.statewalk("run -i seeds -o one --seed 1 --runs 100 -- ./server").exits(1);
    assert_eq!(bench.status("one")["failures"], 100);
    assert_eq!(bench.findings("one").len(), 1);

    bench.write("seeds/other", "7 r");
    bench.statewalk("run -i seeds -o two --seed 1 --runs 101 -- ./server").exits(1);
    let found: Vec<_> = bench.findings("two").into_iter().map(|found| found.0).collect();
    assert_eq!(found, ["heap-buffer-overflow in store"; 2]);
}

#[test]
fn a_folder_is_a_regression_test_and_known_findings_are_ignored() {
    let bench = Bench::with_server(SERVER);
    write_all(&bench, "seeds", &[LONG_WAY, &["QUIT"], &["hello"]]);
    let run =
        |options: &str| bench.statewalk(&format!("run -i seeds --runs 3 {options} -- ./server"));
    run("-o out").exits(1);
    let abort = bench.findings("out")[0].1.clone();
    let id = abort.rsplit('/').next().unwrap();
    bench.write("out/findings/notes.txt", "QUIT is reported already");
    for folder in ["out", "out/findings"] {
        let ended = bench.statewalk(&format!("replay {folder}")).exits(1);
        let ended = ended.says(&format!("FAILED  {abort}: abort in quit")).says("0 ok, 2 failed");
        assert_eq!(ended.stdout.lines().count(), 4);
    }
    bench.statewalk("replay seeds -- ./server").exits(1).says("ok      seeds/002\n");
    bench.statewalk("replay seeds").exits(2).says("no target is recorded").says("3 not played");
    fs::create_dir(bench.path("empty")).unwrap();
    bench.statewalk("replay empty").exits(2).says("holds no finding");

    bench.write("known", &format!("\u{feff}# reported\r\n{id}\r\nstore\r\n"));
    for names in ["known", "abort,store", &format!("{abort} --ignore heap-buffer-overflow")] {
        bench.statewalk(&format!("replay out --ignore {names}")).exits(0).says("2 ignored");
    }
    bench.statewalk("replay out --ignore quit,stor").exits(1).says("1 failed, 1 ignored");
    bench.statewalk(&format!("replay {abort} --ignore quit")).exits(0).says("ignored: abort");
    bench.statewalk("replay out --ignore no/such").exits(2).says("no such file");
    bench.statewalk("check -i seeds --ignore known -- ./server").exits(0).says("ignored: abort");
    run("-o quiet --stop-on-finding --ignore known").exits(0).says("ignored       2");
    assert_eq!((bench.findings("quiet").len(), &bench.status("quiet")["runs"]), (0, &3.into()));
    bench.statewalk("replay quiet").exits(0).says("0 in all");
    run("-o half --ignore abort").exits(1);
    assert_eq!(bench.findings("half").len(), 1);

    bench.build_server(FIXED, "address");
    bench.statewalk("replay out").exits(0).says("2 ok, 0 failed");
    bench.write(&format!("{abort}/conversation"), "statewalk conversation 1\nnonsense\n");
    bench.statewalk("replay out").exits(2).says("ERROR").says("1 ok");
}

#[test]
fn a_smaller_corpus_reaches_the_same_edges_and_states() {
    let bench = Bench::with_server(SERVER);
    let reach = |path: &str| {
        let json = bench.statewalk(&format!("states --json -i {path} -- ./server")).exits(0).stdout;
        let figures: serde_json::Value = serde_json::from_str(&json).unwrap();
        ["edges", "state_values", "state_transitions"].map(|key| figures[key].as_u64().unwrap())
    };
    // The last two have the same edges, and differ in the direction of a change of state.
    let all: &[&[&str]] = &[&["a"], &["b"], &["LOGIN"], &["LOGIN", "LEAVE"], &["LEAVE", "LOGIN"]];
    write_all(&bench, "corpus", all);
    bench.statewalk("minimize corpus -o small -- ./server").exits(0).says("of 5 conversations");
    let kept = bench.files("small");
    assert_eq!(reach("small"), reach("corpus"));
    assert!((2..=3).contains(&kept.len()), "{kept:?}");
    for (name, text) in &kept {
        fs::remove_file(bench.path("small").join(name)).unwrap();
        assert_ne!(reach("small"), reach("corpus"), "{name} is needless");
        bench.write(&format!("small/{name}"), text);
    }
    bench.statewalk("minimize corpus -o small -- ./server").exits(2).says("in use");

    bench.write("long", &conversation(&["x", "y", "LOGIN anna", "LOGIN bob", "LEAVE now"]));
    bench.statewalk("minimize long -o short -- ./server").exits(0).says("its edges and states");
    assert_eq!(reach("short"), reach("long"));
    assert!(read(&bench, "short").ends_with("send \"LOGIN\"\nsend \"LEAVE\"\n"));
}
