//! The options that several commands share, and the parsers of their values.

pub mod against;
pub mod change;
pub mod checks;
mod date;
mod diff;
pub mod ignore;
pub mod split;
pub mod stages;
pub mod states;
mod surroundings;
mod target;
pub mod units;
pub mod variants;

use statewalk_campaign::Address;

pub use target::{TargetOptions, plain_target};

pub const DEFAULT_OUT: &str = "statewalk-out";
/// Unlike an argument, a variable is hidden from the host's other users.
const PASSWORD_VARIABLE: &str = "STATEWALK_REDIS_PASSWORD";

pub fn with_password(address: Address) -> Address {
    address.or_password(std::env::var(PASSWORD_VARIABLE).ok())
}

/// Splits a command as a shell would. `advice` is one more way to do without an operator.
pub fn shell_words(command: &str, advice: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(command).ok_or("a quote is not closed")?;
    // A character is neither quoted nor escaped if what comes before it is whole.
    let is_operator = |&(at, character): &(usize, char)| {
        "|<>&;".contains(character) && shlex::split(&command[..at]).is_some()
    };
    match (words.first(), command.char_indices().find(is_operator)) {
        (None, _) => Err("it is empty; name a program and its arguments".into()),
        (_, Some((_, operator))) => Err(format!(
            "no shell reads it, so `{operator}` means nothing; quote it, {advice}or write sh -c \"...\""
        )),
        _ => Ok(words),
    }
}
