//! Reads the `repeat` step, and spells it out for formats that have no count.

use std::collections::BTreeSet;

use statewalk_model::{Counter, MAX_REPEATED_BYTES, MAX_REPEATED_STEPS, Repeat};

use crate::format::{after_word, first_step, message};
use crate::text::{excerpt, is_blank, number, take};
use crate::{Conversation, FIRST_REVERSED, MAX_REFERENCE_BYTES, Step};

const FORM: &str = r#"write it on one line, as in `repeat 1000 { send "ADD\n"; close }`"#;
/// The steps that cannot be repeated. They are refused by name, so that nesting takes no stack.
const SINGLE: [&str; 9] =
    ["repeat", "variant", "check", "forward", "input", "plaintext", "order", "fail", "fill"];
/// A conversation that is spelt out may be as large as so many of the largest `repeat` steps.
const MOST_SPELT_OUT: usize = 4;

/// Reads what follows the word `repeat`.
pub(crate) fn parse(text: &[u8]) -> Result<(Step, &[u8]), String> {
    let (digits, rest) = take(text, u8::is_ascii_digit);
    if digits.is_empty() {
        return Err(format!("a repeat needs a whole number of rounds; {FORM}"));
    }
    let (name, rest) = match after_word(rest, "counting").map(message).transpose()? {
        Some((name, _)) if !(1..=MAX_REFERENCE_BYTES).contains(&name.len()) => {
            return Err(format!(
                "a counter's name needs 1 to {MAX_REFERENCE_BYTES} bytes, as in `counting \"####\"`"
            ));
        }
        named => named.unwrap_or((Vec::new(), rest)),
    };
    let rest = rest.strip_prefix(b"{").ok_or(format!("a repeat needs steps in braces; {FORM}"))?;
    let (steps, rest) = round(rest.trim_ascii_start())?;
    let times = number(digits).unwrap_or(u32::MAX);
    let repeat = Repeat { times, counter: Counter(name), steps };
    if times == 0 {
        return Err("a repeat has at least 1 round; to play none, remove the line".into());
    } else if times > repeat.most_times() {
        return Err(format!(
            "these steps can be repeated at most {} times, as all rounds together may have \
             {MAX_REPEATED_STEPS} steps and {} MiB of messages; lower the count, or use several lines",
            repeat.most_times(),
            MAX_REPEATED_BYTES >> 20
        ));
    } else if !repeat.counter.0.is_empty() && !repeat.counter.is_in(&repeat.steps) {
        return Err(format!(
            "no message has the counter {}; put it where the number of the round belongs",
            excerpt(&repeat.counter.0)
        ));
    }
    Ok((repeat.step(), rest))
}

/// The steps up to the closing brace, and what follows that.
fn round(mut text: &[u8]) -> Result<(Vec<Step>, &[u8]), String> {
    let mut steps = Vec::new();
    loop {
        if is_blank(text) {
            return Err(format!("a repeat lacks its closing brace; {FORM}"));
        } else if let Some(rest) = text.strip_prefix(b"}") {
            return match steps.is_empty() {
                true => Err(format!("a repeat needs at least one step; {FORM}")),
                false => Ok((steps, rest.trim_ascii_start())),
            };
        } else if let Some(verb) = SINGLE.iter().find(|verb| after_word(text, verb).is_some()) {
            return Err(format!("`{verb}` cannot be inside a repeat; give it a line of its own"));
        }
        let (step, rest) = first_step(text)?;
        steps.push(step);
        text = match rest.trim_ascii_start() {
            [b';', rest @ ..] => rest.trim_ascii_start(),
            rest if rest.starts_with(b"}") || is_blank(rest) => rest,
            rest => return Err(format!("unexpected {} in a repeat; {FORM}", excerpt(rest))),
        };
    }
}

impl Conversation {
    /// The same with the steps of every round in place of each `repeat`.
    pub fn spelt_out(&self) -> Result<Self, String> {
        let (mut steps, mut bytes, mut closed) = (Vec::new(), 0, BTreeSet::new());
        // The numbers that a `repeat` has freed. Outside one, a `send` would not open them again.
        let mut freed = BTreeSet::new();
        for step in &self.steps {
            let (times, counter, round) = match step {
                Step::Repeat(it) => (it.times, it.counter.clone(), &it.steps[..]),
                _ => (1, Counter::default(), std::slice::from_ref(step)),
            };
            let frees = matches!(step, Step::Repeat(_));
            for number in 1..=times {
                if frees {
                    freed.append(&mut closed);
                }
                for step in round {
                    match *step {
                        Step::Close { connection } if !freed.contains(&connection) => {
                            closed.insert(connection);
                        }
                        Step::Open { connection, .. } | Step::Detach { connection } => {
                            closed.remove(&connection);
                            freed.remove(&connection);
                        }
                        Step::Send { connection, .. }
                            if freed.remove(&connection) && connection < FIRST_REVERSED =>
                        {
                            steps.push(Step::open(connection));
                        }
                        _ => {}
                    }
                    bytes += if frees { step.message().map_or(0, <[u8]>::len) } else { 0 };
                    steps.push(counter.step_in(step, number).into_owned());
                }
            }
            if frees {
                freed.append(&mut closed);
            }
            let most = [MAX_REPEATED_STEPS, MAX_REPEATED_BYTES].map(|it| it * MOST_SPELT_OUT);
            if steps.len() > most[0] || bytes > most[1] {
                return Err(format!(
                    "its rounds come to over {} steps or {} MiB; lower its counts",
                    most[0],
                    most[1] >> 20
                ));
            }
        }
        Ok(Self { steps })
    }
}
