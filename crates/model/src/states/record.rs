//! The facts that one compiled file leaves in its object, and their encoding.
//!
//! The linker joins the records of all files. Each is lines of text: a header, then subjects,
//! each followed by its facts, then `end`. A subject is a variable, a parameter `f(0)`, a result
//! `f()` or `enum e`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// The ELF section that holds the records.
pub const SECTION: &str = ".statewalk.facts";

/// The number is the version of the encoding.
const HEADER: &str = "statewalk facts 1";
const END: &str = "end";

/// Something that a file says of a subject. `S` is a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact<S> {
    /// It is assigned, and logged, in this file, line and function.
    Site(S, u32, S),
    /// Its type is this enum.
    Holds(S),
    /// It gets a value whose type is this enum.
    Converted(S),
    /// It gets one of this enum's constants.
    Borrows(S),
    /// It gets this named constant.
    Named(i64, S),
    /// It gets the value of this parameter.
    Passed(S),
    /// It gets the value of this variable or result.
    Copied(S),
    /// It gets 0 or false.
    Zero,
    /// It gets 1, true or the outcome of a test.
    Truth,
    /// It gets some other value.
    Other,
    /// It is an operand or the result of arithmetic or a bit operation.
    Arithmetic,
    /// It is tested for being this named constant.
    Compared(i64, S),
    /// It is a condition, or is tested for being a plain number, in this function.
    Tested(S),
    /// Some assignment to it logs its address.
    Placed,
    /// It is a pointer to a function.
    Handler,
    /// Some of its bits are set or cleared, and the others kept.
    Masked,
    /// It is masked with a constant of this name, which has only the bit with this number.
    Bit(u32, S),
    /// The enum's constant at this place has this value and name.
    Member(u32, i64, S),
    /// The enum has this tag or typedef.
    Called(S),
}

/// The facts of one file, by subject.
#[derive(Debug, Default)]
pub struct Record(BTreeMap<String, BTreeSet<Fact<String>>>);

impl Record {
    /// Notes a fact, unless it is known.
    pub fn add(&mut self, subject: &str, fact: Fact<String>) {
        self.0.entry(subject.into()).or_default().insert(fact);
    }

    /// Whether there is no fact.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The record's text.
    pub fn encode(&self) -> String {
        let clean = |name: &str| name.replace(char::is_control, "?");
        let mut text = format!("{HEADER}\n");
        for (subject, facts) in &self.0 {
            let _ = writeln!(text, "@{}", clean(subject));
            for fact in facts {
                let _ = match fact {
                    Fact::Site(file, line, function) => {
                        writeln!(text, "s{}\t{line}\t{}", clean(file), clean(function))
                    }
                    Fact::Holds(name) => writeln!(text, "h{}", clean(name)),
                    Fact::Converted(name) => writeln!(text, "v{}", clean(name)),
                    Fact::Borrows(name) => writeln!(text, "b{}", clean(name)),
                    Fact::Named(value, name) => writeln!(text, "n{value}\t{name}"),
                    Fact::Passed(name) => writeln!(text, "p{}", clean(name)),
                    Fact::Copied(name) => writeln!(text, "c{}", clean(name)),
                    Fact::Zero => writeln!(text, "0"),
                    Fact::Truth => writeln!(text, "1"),
                    Fact::Other => writeln!(text, "o"),
                    Fact::Arithmetic => writeln!(text, "+"),
                    Fact::Compared(value, name) => writeln!(text, "={value}\t{name}"),
                    Fact::Tested(function) => writeln!(text, "t{}", clean(function)),
                    Fact::Placed => writeln!(text, "&"),
                    Fact::Handler => writeln!(text, "f"),
                    Fact::Masked => writeln!(text, "|"),
                    Fact::Bit(number, name) => writeln!(text, "i{number}\t{name}"),
                    Fact::Member(place, value, name) => writeln!(text, "m{place}\t{value}\t{name}"),
                    Fact::Called(name) => writeln!(text, "a{name}"),
                };
            }
        }
        text + END + "\n"
    }
}

/// The subjects and facts in a section. `intern` turns each name into an `S`.
pub fn decode<'a, S: Copy>(
    section: &'a [u8],
    mut intern: impl FnMut(&'a str) -> S,
) -> Result<Vec<(S, Fact<S>)>, &'static str> {
    const DAMAGED: &str = "its record of state variables is damaged: build it again";
    let mut lines = str::from_utf8(section).map_err(|_| DAMAGED)?.split_terminator('\n');
    let mut facts = Vec::new();
    while let Some(header) = lines.next() {
        if header != HEADER {
            let other = "it was built by another version of statewalk: build it again";
            return Err(if header.starts_with("statewalk facts ") { other } else { DAMAGED });
        }
        let mut subject = None;
        loop {
            let line = lines.next().ok_or(DAMAGED)?;
            if line == END {
                break;
            } else if let Some(name) = line.strip_prefix('@') {
                subject = Some(intern(name));
            } else {
                facts.push(subject.zip(decode_fact(line, &mut intern)).ok_or(DAMAGED)?);
            }
        }
    }
    Ok(facts)
}

fn decode_fact<'a, S>(line: &'a str, intern: &mut impl FnMut(&'a str) -> S) -> Option<Fact<S>> {
    let (tag, rest) = line.split_at_checked(1)?;
    let mut fields = rest.split('\t');
    let mut next = || fields.next();
    Some(match tag {
        "s" => Fact::Site(intern(next()?), next()?.parse().ok()?, intern(next()?)),
        "h" => Fact::Holds(intern(rest)),
        "v" => Fact::Converted(intern(rest)),
        "b" => Fact::Borrows(intern(rest)),
        "n" => Fact::Named(next()?.parse().ok()?, intern(next()?)),
        "p" => Fact::Passed(intern(rest)),
        "c" => Fact::Copied(intern(rest)),
        "0" => Fact::Zero,
        "1" => Fact::Truth,
        "o" => Fact::Other,
        "+" => Fact::Arithmetic,
        "=" => Fact::Compared(next()?.parse().ok()?, intern(next()?)),
        "t" => Fact::Tested(intern(rest)),
        "&" => Fact::Placed,
        "f" => Fact::Handler,
        "|" => Fact::Masked,
        "i" => Fact::Bit(next()?.parse().ok()?, intern(next()?)),
        "m" => Fact::Member(next()?.parse().ok()?, next()?.parse().ok()?, intern(next()?)),
        "a" => Fact::Called(intern(rest)),
        _ => return None,
    })
}
