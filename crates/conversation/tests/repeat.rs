//! The steps of version 7.

use statewalk_conversation::Conversation;

fn parse(steps: &str) -> Result<Conversation, String> {
    format!("statewalk conversation 7\n{steps}").parse().map_err(|error| format!("{error}"))
}

#[test]
fn version_7_opens_and_is_written_the_same() {
    let stored = include_str!("../../../tests/fixtures/conversation-7");
    assert_eq!(stored.parse::<Conversation>().unwrap().to_string(), stored);
    assert_eq!(
        parse("REPEAT 2{close 1;wait 5ms;} # twice"),
        parse("repeat 2 { close 1; wait 5ms }")
    );
}

#[test]
fn a_bad_repeat_is_refused_with_advice() {
    let nested = "repeat 2 { ".repeat(100_000);
    let large = format!("repeat 17 {{ send \"{}\" }}", "x".repeat(1 << 20));
    for (steps, advice) in [
        ("repeat { close }", "a whole number"),
        ("repeat -1 { close }", "a whole number"),
        ("repeat 0 { close }", "at least 1 round"),
        ("repeat 50001 { open; close }", "at most 50000 times"),
        ("repeat 99999999999999999999999 { close }", "at most 100000 times"),
        (&large, "at most 16 times"),
        (&nested, "`repeat` cannot be inside"),
        ("repeat 2 { forward }", "`forward` cannot be inside"),
        ("repeat 2 close", "in braces"),
        ("repeat 2 {\nclose\n}", "on one line"),
        ("repeat 2 { }", "at least one step"),
        ("repeat 2 { open close }", "unexpected"),
        ("repeat 2 { close } close", "unexpected"),
        ("repeat 2 counting \"\" { close }", "1 to 256 bytes"),
        ("repeat 2 counting \"##\" { send \"#\" }", "no message has the counter"),
    ] {
        let error = parse(steps).unwrap_err();
        assert!(error.starts_with("line 2: ") && error.contains(advice), "{error}");
    }
}

#[test]
fn rounds_are_spelt_out_within_a_limit() {
    let spelt =
        parse("repeat 2 counting \"##\" { send \"k##\"; close }\nsend \"x\"").unwrap().spelt_out();
    assert_eq!(spelt, parse("send \"k01\"\nclose\nopen\nsend \"k02\"\nclose\nopen\nsend \"x\""));
    let huge = parse(&"repeat 100000 { open }\n".repeat(9999)).unwrap();
    assert!(huge.spelt_out().unwrap_err().contains("lower its counts"));
}
