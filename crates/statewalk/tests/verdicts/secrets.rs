//! No secret of the environment or the arguments is stored or sent.

use std::os::unix::fs::PermissionsExt;

use crate::support::Bench;
use crate::support::redis::{PASSWORD, Redis};

/// Each is made up. Every one has `zq` and a number somewhere in it, for a search to find.
const VARIABLES: [(&str, &str); 14] = [
    ("API_TOKEN", "made-up-zq01-value"),
    ("STORAGE", "AccountName=a;AccountKey=zq02AbCdEf=="),
    ("ODBC", "Uid=sa;Pwd=zq03pw"),
    ("REGISTRY", r#"{"auths":{"r":{"auth":"zq04dXNlcg=="}}}"#),
    ("BLOB", "https://a.example/b?sig=zq05f00d"),
    ("KUBE_B64", "WlEwzq06NgOK"),
    ("MYSQL", "me:zq07hush@tcp(db)/x"),
    ("INNOCENT", "plain words zq08 here"),
    ("PEM", "-----BEGIN PRIVATE KEY-----\nMIIzq09EvQ\n-----END PRIVATE KEY-----"),
    ("JWT", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJzq10ifQ.c2lnbmF0dXJlLXpxMTA"),
    ("HEX", "00112233445566778899aabbccddeeffzq11"),
    ("QUOTED", "pass\"zq12\\word"),
    ("PIN", "zq13"),
    ("EXACT_KEY", "zq14-as-it-is"),
];
const ARGUMENTS: &str = "--password=zq15open --secret zq16sesame -pzq17bolt -a zq18tumbler \
    redis://me:zq19hidden@db/0 zq20positional";

/// It prints all that it is given, compares its input with each, and fails behind two logins.
const SERVER: &str = r#"
extern char **environ;
static char **words;
static int has_token, has_password;
static const char *handle(const char *message, size_t length) {
    static const char *names[] = {NAMES};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (getenv(names[i]) && !strcmp(message, getenv(names[i]))) return getenv(names[i]);
    for (char **word = words + 2; *word; word++)
        if (!strcmp(message, *word)) return *word;
    if (starts_with(message, "TOKEN ") && getenv("API_TOKEN")) has_token = !strcmp(message + 6, getenv("API_TOKEN"));
    if (starts_with(message, "PASS ")) has_password = has_token && !strcmp(message + 5, words[1] + 11);
    const char *key = getenv("EXACT_KEY");
    if (starts_with(message, "GO") && has_password && key && hash_of(key, strlen(key)) == KEY_HASH) OVERFLOW_THE_HEAP();
    return length ? "ok\n" : "";
}
int main(int count, char **given) {
    words = given;
    for (int i = 0; i < count; i++) puts(given[i]);
    static const char *names[] = {NAMES};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) puts(getenv(names[i]) ? getenv(names[i]) : "");
    fflush(stdout);
    serve(handle);
}"#;

#[test]
fn twenty_secrets_are_in_no_file_and_on_no_server() {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
    let key_hash = VARIABLES[13].1.bytes().fold(2_166_136_261, step);
    let names = VARIABLES.map(|(name, _)| format!("{name:?}")).join(",");
    let source = SERVER.replace("NAMES", &names).replace("KEY_HASH", &format!("{key_hash}u"));
    let bench = Bench::with_server(&source);
    bench.seeds(&[&["hello"], &["TOKEN made-up-zq01-value", "PASS zq15open", "GO"]]);
    let redis = Redis::start(&bench, "--port PORT");
    let variables = [&VARIABLES[..], &[("STATEWALK_REDIS_PASSWORD", PASSWORD)]].concat();
    let join = format!("--join redis://127.0.0.1:{}/a", redis.port);
    let run = format!("run -i seeds -o out --seed 1 --runs 20000 {join} -- ./server {ARGUMENTS}");
    bench.with(&variables, &run).exits(1).omits("zq");
    bench.statewalk("report out").exits(0);
    bench.statewalk("report out --format sarif").exits(0);

    let finding = &bench.findings("out")[0].1;
    let steps = bench.read(&format!("{finding}/conversation"));
    assert!(steps.starts_with("statewalk conversation 4\n"), "{steps}");
    assert!(steps.contains("TOKEN ${statewalk:env:API_TOKEN:18}"), "{steps}");
    assert!(steps.contains("PASS ${statewalk:arg:--password:8}"), "{steps}");
    let learnt = bench.shell("grep -rhoE 'statewalk:(env|arg):[^:]+' out/corpus | sort -u");
    assert!(learnt.lines().count() > 4, "{learnt}");
    let leaks =
        bench.shell("grep -r 'zq[0-9][0-9]' out | grep -vE '/target.json:.*zq(1[5-9]|20)' || true");
    assert_eq!(leaks, "");
    for folder in ["out", finding] {
        let mode = bench.path(folder).join("target.json").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
    let shared = redis.ask(&["XRANGE", "statewalk:{a}:finds", "-", "+"], b"")
        + &redis.ask(&["HGETALL", "statewalk:{a}:members"], b"");
    // As in the files. A mutation may put any one digit after two letters, which are too few to hide.
    let is_marked = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_digit).count() == 2;
    let has_mark = shared.split("zq").skip(1).any(is_marked);
    assert!(shared.contains("${statewalk:env:API_TOKEN") && !has_mark, "{shared}");

    // Any token serves, but only the one key.
    bench.statewalk("replay out").exits(2).says("needs the value that EXACT_KEY had");
    bench
        .with(&VARIABLES[13..], "replay out")
        .exits(1)
        .says("EXACT_KEY, with its value from this shell")
        .omits("zq15");
    bench
        .with(&variables, &format!("run -o out --runs 1 -- ./server {ARGUMENTS}"))
        .exits(1)
        .says("found again");

    let _port = crate::support::native::lock_port();
    let mut script = std::process::Command::new("python3");
    script
        .arg(format!("{finding}/replay.py"))
        .arg("--")
        .arg("./server")
        .args(ARGUMENTS.split_whitespace());
    let output = script.envs(VARIABLES).current_dir(bench.path("")).output().unwrap();
    crate::support::Ended::from(output).exits(1).says("heap-buffer-overflow");
}

#[test]
fn a_password_is_hidden_in_base64_too() {
    let body = r#"static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        unsigned char login[32] = "you:";
        char expected[32] = "";
        strncat((char *)login, getenv("PASSWORD") ? getenv("PASSWORD") : "", 14);
        for (int i = 0; i < 24; i++) expected[i] = digits[(login[i * 6 / 8] << 8 | login[i * 6 / 8 + 1]) >> (10 - i * 6 % 8) & 63];
        if (!strcmp(message, expected)) abort();"#;
    let (bench, password) =
        (Bench::with_server(&crate::server("", body)), [("PASSWORD", "made-up-phrase")]);
    bench.seeds(&[&["guess"]]);
    bench.with(&password, "run -i seeds -o out --seed 1 --runs 5000 -- ./server").exits(1);
    let finding = &bench.findings("out")[0].1;
    assert!(bench.read(&format!("{finding}/conversation")).contains("PASSWORD/base64.1:"));
    assert_eq!(bench.shell("grep -rl 1hZGUtdXAt out || true"), "");
    bench.with(&password, "replay out").exits(1);

    let _port = crate::support::native::lock_port();
    let mut script = std::process::Command::new("python3");
    script.arg(format!("{finding}/replay.py")).args(["--", "./server"]).envs(password);
    crate::support::Ended::from(script.current_dir(bench.path("")).output().unwrap()).exits(1);
}

#[test]
fn a_stored_conversation_with_references_reads_as_it_was_written() {
    let stored =
        std::fs::read_to_string(crate::support::puzzles().join("../fixtures/conversation-4"))
            .unwrap();
    assert_eq!(stored.parse::<statewalk_conversation::Conversation>().unwrap().to_string(), stored);
    let body = r#"if (!strcmp(message, "LOGIN renewed-token\n") || !strcmp(message, "ensesam")) return "in\n";"#;
    let bench = Bench::with_server(&crate::server("", body));
    bench.write("stored", &stored);
    let played = bench
        .with(&[("API_TOKEN", "renewed-token")], "replay stored -- ./server --password opensesame");
    assert_eq!(played.exits(0).stdout.matches("< \"in").count(), 2);
}

#[test]
fn a_replay_shows_every_command_and_file_of_its_record() {
    let body = r#"if (*message == 'G' && getenv("GREETING") && !strcmp(getenv("GREETING"), "hi")) abort();"#;
    let bench = Bench::with_server(&crate::server("", body));
    bench.seeds(&[&["GO"]]);
    bench.write("mine", "");
    let run = "run -i seeds -o out --runs 1 --file /etc/server.conf=mine -- ./server -v";
    bench.with(&[("GREETING", "hi"), ("UNUSED", "1")], run).exits(1);
    let file = format!("file: /etc/server.conf is {}", bench.path("mine").display());
    let shown = bench.statewalk("replay out").exits(1).says("target: ./server -v (in");
    shown.says("variable: GREETING=hi").omits("UNUSED").says(&file);

    let record = format!("{}/target.json", bench.findings("out")[0].1);
    bench.write(
        &record,
        &bench.read(&record).replace("\"peer\": null", "\"peer\": [\"./theirs\", \"-x\"]"),
    );
    bench.write(
        &record.replace("target.json", "conversation"),
        "statewalk conversation 1\nforward\n",
    );
    bench.statewalk("replay out -- ./server -v").exits(2).says("peer: ./theirs -x").says(&file);
}

#[test]
fn a_campaign_records_the_variables_that_its_corpus_needs() {
    let body = r#"const char *mode = getenv("MODE"); if (mode && !strcmp(mode, "wide") && *message == 'W') return "wide\n";"#;
    let bench = Bench::with_server(&crate::server("", body));
    bench.seeds(&[&["W"], &["N"]]);
    bench
        .with(&[("MODE", "wide"), ("UNUSED", "1")], "run -i seeds -o out --runs 100 -- ./server")
        .exits(0);
    let record: serde_json::Value = serde_json::from_str(&bench.read("out/target.json")).unwrap();
    assert_eq!(record["environment"], serde_json::json!([["MODE", "wide"]]));
}
