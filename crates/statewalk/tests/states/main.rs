//! What a user sees of states.

mod annotations;
mod campaigns;
mod choosing;
mod discovered;
mod experiments;
mod responses;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::{Bench, Ended};

/// `o` opens a door and `c` closes it, `l` sets a lamp, and `n` takes a number that is no state.
const DOOR: &str = r#"
#include <statewalk.h>
static const char *handle(const char *message, size_t length) {
    if (message[0] == 'o' || message[0] == 'c') statewalk_state("house.door", message[0] == 'o');
    if (message[0] == 'l') statewalk_state("lamp", 7);
    if (message[0] == 'n' && length > 3) statewalk_state("number", message[1] ^ message[2] << 8);
    return "ok\n";
}
int main(void) { serve(handle); }
"#;

/// Writes a conversation that sends each of `messages`.
fn write_conversation(bench: &Bench, name: &str, messages: &[&str]) {
    let steps: String = messages.iter().map(|message| format!("send \"{message}\"\n")).collect();
    bench.write(name, &format!("statewalk conversation 1\n{steps}"));
}

fn json(ended: Ended) -> Value {
    serde_json::from_str(&ended.exits(0).stdout).unwrap()
}

/// Nodes, sequences, values and transitions.
fn figures(object: &Value) -> [u64; 4] {
    ["state_nodes", "state_sequences", "state_values", "state_transitions"]
        .map(|key| object[key].as_u64().unwrap())
}
