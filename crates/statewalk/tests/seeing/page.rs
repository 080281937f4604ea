//! The report, as Chromium shows it.

use serde_json::{Value, json};

use crate::support::Bench;
use crate::{folder, notes, tool};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --user-data-dir=profile \
    --allow-file-access-from-files --dump-dom";

/// What `probe.html` sees of the report for `out`, in which it must find no fault.
fn browse(bench: &Bench) -> Value {
    bench.statewalk("report out").exits(0).says("wrote out/report.html");
    bench.write("probe.html", include_str!("probe.html"));
    let address = format!("file://{}", bench.path("probe.html").display());
    let mut arguments: Vec<_> = FLAGS.split_whitespace().collect();
    // Chromium refuses to be root with its sandbox.
    arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    arguments.push(&address);
    let dom = tool(bench, "chromium", &arguments).exits(0).stdout;
    let json = dom.split_once("<html>").and_then(|(_, rest)| rest.rsplit_once("</html>"));
    let [wide, narrow]: [Value; 2] = serde_json::from_str(json.expect(&dom).0).expect(&dom);
    assert_eq!([&wide["faults"], &narrow["faults"]], [&json!([]); 2]);
    wide
}

#[track_caller]
fn shows(seen: &Value, section: &str, texts: &[&str]) {
    let all = seen["text"][section].as_str().unwrap();
    for text in texts {
        assert!(all.contains(text), "no {text:?} in {section}:\n{all}");
    }
}

#[test]
fn a_real_campaign_shows_its_states_and_its_finding() {
    let bench = notes();
    bench.write("login", "LOGIN\n");
    bench.statewalk("run -o out -i login --seed 1 --runs 1 -- ./server").exits(0);
    let early = bench.statewalk("report out -o -").exits(0).stdout;
    let unreached = early.split("<section").find(|part| part.starts_with(" id=unreached")).unwrap();
    assert!(unreached.contains("DRAFTING") && !unreached.contains("LOGGED_IN"), "{unreached}");

    bench.statewalk("run -o out -i bug --seed 1 --runs 3000 -- ./server").exits(1);
    let seen = browse(&bench);
    assert_eq!(seen["title"], "server · statewalk");
    assert_eq!(seen["lines"], 6);
    shows(&seen, "all", &["started 2 times, and has made 3,001 runs"]);
    shows(
        &seen,
        "findings",
        &["heap-use-after-free in answer", "send \"LOGOUT", "freed by thread"],
    );
    shows(
        &seen,
        "findings",
        &["It fails in answer", "The block was freed in", "free(", "What triggers it"],
    );
    shows(
        &seen,
        "findings",
        &["client.state = LOGGED_IN", "The nearest conversation that does not fail"],
    );
    let text = seen["text"]["findings"].as_str().unwrap();
    assert!(
        ["Steps", "Stack", "It fails in", "Start-up"].map(|it| text.find(it).unwrap()).is_sorted(),
        "{text}"
    );
    shows(&seen, "unreached", &["No watched variable"]);
    shows(&seen, "stages", &["First edges"]);
    for state in ["GUEST", "LOGGED_IN", "DRAFTING"] {
        assert!(seen["drawn"].as_array().unwrap().contains(&state.into()), "{}", seen["drawn"]);
    }
}

#[test]
fn markup_and_escapes_stay_text() {
    let wild =
        "</pre></title></svg>\"'><img src=x onerror=f()><script>f()</script>&amp;\x1b[2J\u{202e}";
    let tame = wild.replace('\x1b', "\\u{1b}").replace('\u{202e}', "\\u{202e}");
    let long = "W名".repeat(500);
    let machine = |demoted: Value| {
        let (values, transitions) =
            (json!({"1": wild, "2": long}), json!([[null, 1, 1], [1, 2, 1]]));
        json!({"name": wild, "demoted": demoted, "values": values, "transitions": transitions})
    };
    let states = json!({
        "format": 1,
        "variables": [machine(Value::Null), machine(wild.into())],
        "nodes": [],
        "unreached": [{"name": wild, "values": {"3": wild, "4": long}}],
    });
    let bench = folder(&[
        ("status.json", json!({"unsupported_calls": [wild]})),
        ("state-tree.json", states),
        (
            "findings/<img src=x>/cause.json",
            json!({"kind": wild, "function": wild, "location": wild, "key": wild}),
        ),
        ("findings/<img src=x>/transcript.txt", format!("> {wild}\n< {wild}\n| {long}\n").into()),
        ("findings/<img src=x>/report.txt", format!("report {wild}").into()),
        (
            "findings/<img src=x>/native.json",
            json!({"format": 1, "reproduced": false, "detail": wild}),
        ),
    ]);
    let seen = browse(&bench);
    let after = |start: &str| format!("{start} {tame}");
    shows(&seen, "findings", &[&after("<"), &after("report"), &after("kernel:"), &after(" in")]);
    shows(&seen, "findings", &["did not reproduce natively", "replay 'out/findings/<img src=x>'"]);
    shows(&seen, "machines", &[&after("Demoted:")]);
    shows(&seen, "unreached", &[&tame]);
    shows(&seen, "all", &[&after("failed:")]);
    assert!(!seen["text"]["all"].as_str().unwrap().contains(['\x1b', '\u{202e}']));
}

#[test]
fn five_hundred_states_stay_readable() {
    let name = |state: u64| format!("PROTOCOL_STATE_{state:03}");
    let machine = |states: u64, fan: u64| {
        let values: serde_json::Map<_, _> =
            (0..states).map(|s| (s.to_string(), name(s).into())).collect();
        let pairs =
            (0..states).flat_map(|s| (0..fan).map(move |n| (s, (s + 1 + n * n * 37) % states)));
        let pairs: std::collections::BTreeSet<_> = pairs.collect();
        let arrows = pairs.iter().map(|(a, b)| json!([a, b, 1 + (a * 7919 + b * 104_729) % 5000]));
        let transitions: Vec<_> = arrows.chain([json!([null, 0, 9])]).collect();
        json!({"name": format!("v{states}"), "demoted": null, "values": values, "transitions": transitions})
    };
    let variables = [machine(500, 8), machine(9, 9), machine(40, 1)];
    let bench =
        folder(&[("state-tree.json", json!({"format": 1, "variables": variables, "nodes": []}))]);
    let seen = browse(&bench);
    assert_eq!(seen["drawn"].as_array().unwrap().len(), 16 + 9 + 16);
    assert!(seen["height"].as_u64().unwrap() < 5000, "{}", seen["height"]);
    shows(&seen, "machines", &["500 states", "The busiest part is drawn: 16 states"]);
    (0..500).for_each(|state| shows(&seen, "machines", &[&format!("\n{}\t", name(state))]));
}

#[test]
fn old_and_damaged_folders_give_what_they_have() {
    let bench = folder(&[
        ("state-tree.json", json!({"format": 1, "variables": [], "nodes": []})),
        (
            "findings/a/cause.json",
            json!({"kind": "segv", "function": "f", "location": null, "key": ""}),
        ),
        ("findings/a/conversation", "send \"hello\"\n".into()),
        ("findings/a/native.json", "{".into()),
    ]);
    let ended = bench.statewalk("report out -o -").exits(0).says("native.json is damaged");
    ended.says("no history yet").says("does not list the target's named").says("&quot;hello&quot;");
    bench.statewalk("report elsewhere").exits(2).says("is no campaign folder");
    bench.statewalk("report out -o no/such/file").exits(2).says("name another file with -o");
}
