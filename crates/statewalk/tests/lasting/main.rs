//! Campaigns that last: they carry on, survive kills and floods, and span machines.

mod bounds;
mod fixtures;
mod fleet;

mod resume;
#[path = "../support/mod.rs"]
mod support;
mod survival;

/// Three bugs, each behind a password that gives the search no hint. Macros change the build.
const VAULT: &str = r#"
#ifndef WELCOME
#define WELCOME "welcome\n"
#endif
#ifndef FIXED
#define FIXED(door, message) 0
#endif
enum phase { OUTSIDE, INSIDE, DEEP };
static enum phase state;
PLANTED static void first(void) { OVERFLOW_THE_HEAP(); }
PLANTED static void second(void) { OVERFLOW_THE_HEAP(); }
PLANTED static void third(void) { OVERFLOW_THE_HEAP(); }
static const char *handle(const char *message, size_t length) {
    uint32_t word = hash_of(message, length < 6 ? length : 6);
    if (starts_with(message, "HELLO")) return state = INSIDE, WELCOME;
    if (starts_with(message, "DOWN") && state == INSIDE) return state = DEEP, "deep\n";
    if (starts_with(message, "BYE")) return state = OUTSIDE, "bye\n";
    if (word == hash_of("sesame", 6) && !FIXED(1, message)) first();
    if (word == hash_of("mellon", 6) && state == INSIDE && !FIXED(2, message)) second();
    if (word == hash_of("xyzzy!", 6) && !FIXED(3, message)) third();
    return "no\n";
}
int main(void) { serve(handle); }
"#;

fn vault(macros: &str) -> String {
    // The lines of the bugs are part of their keys.
    format!("{macros}\n#line 1\n{VAULT}")
}

/// Writes a conversation that sends `messages`.
fn write_seed(bench: &support::Bench, name: &str, messages: &[&str]) {
    let steps: String = messages.iter().map(|message| format!("send \"{message}\"\n")).collect();
    std::fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    bench.write(name, &format!("statewalk conversation 1\n{steps}"));
}

fn number(bench: &support::Bench, out: &str, key: &str) -> u64 {
    bench.status(out)[key].as_u64().unwrap_or(0)
}
