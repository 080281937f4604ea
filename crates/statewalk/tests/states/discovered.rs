//! Variables that the compiler wrapper found, as the commands show them.

use serde_json::json as value;

use crate::support::Bench;
use crate::{json, write_conversation};

const SESSION: &str = r#"
enum phase { GREETED, NAMED = 5, TRUSTED };
enum code { FINE, BROKEN };
struct session { enum phase phase; enum code code; size_t bytes; } session;
static const char *handle(const char *message, size_t length) {
    if (message[0] == 'u') session.phase = NAMED;
    if (message[0] == 'p' && session.phase == NAMED) session.phase = TRUSTED;
    int was_broken = session.code == BROKEN;
    session.code = (enum code)(length % 40);
    session.bytes = length;
    return was_broken ? "220 fine again\r\n" : "220 ok\r\n";
}
int main(void) { serve(handle); }
"#;

#[test]
fn they_are_listed_with_their_values_and_sites() {
    let bench = Bench::with_server(SESSION);
    bench
        .statewalk("states -- ./server")
        .exits(0)
        .says("    values    GREETED=0, NAMED=5, TRUSTED=6\n")
        .says("server.c:7 in handle\n")
        .says("watching 2 variables that may hold state")
        .says("can be added with --add-variable NAME; --all lists them")
        .omits("session.bytes");
    bench.statewalk("states --all -- ./server").says("\n    session.bytes: ");

    let listed = json(bench.statewalk("states --json --block-variable code -- ./server"));
    let [phase] = &listed["variables"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!(phase["name"], "session.phase");
    assert_eq!(phase["values"][1], value!({ "name": "NAMED", "value": 5 }));
    assert_eq!(phase["sites"][1]["line"], 8);

    write_conversation(&bench, "talk", &["u", "pass"]);
    let replay = |options| bench.statewalk(&format!("replay talk {options} -- ./server")).exits(0);
    replay("").says("~ session.phase: TRUSTED").omits("bytes").omits("~ response");
    replay("--add-variable bytes").says("~ session.bytes: 4");
    replay("--block-variable phase,code").says("~ response: 220").omits("~ session");
}

#[test]
fn a_demotion_can_be_overruled_as_its_notice_says() {
    let bench = Bench::with_server(SESSION);
    let run = "run --seed 1 --runs 10000";
    bench
        .statewalk(&format!("{run} -o demoted -- ./server"))
        .exits(0)
        .says("demoted session.code: ")
        .says("run with --add-variable session.code.");
    let added = bench.statewalk(&format!("{run} -o added --add-variable session.code -- ./server"));
    added.exits(0).omits("demoted");

    bench.statewalk("status demoted").says("session.code");
    let drawn = std::fs::read_to_string(bench.path("demoted/states.dot")).unwrap();
    assert!(drawn.contains("[label=\"TRUSTED\"]"), "{drawn}");
}
