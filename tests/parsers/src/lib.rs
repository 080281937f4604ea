//! Gives libFuzzer the checks that the seeded test of the parsers makes.

#[path = "../../../crates/conversation/tests/reading/harness.rs"]
mod harness;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| harness::exercise(bytes));
