//! Finds the first thing that two runs show otherwise.

use std::collections::BTreeSet;

use statewalk_conversation::{Connection, Step};
use statewalk_model::text::escape;
use statewalk_model::{FIRST_REVERSED, Outcome};

use super::masks::Masks;
use crate::tasks::observe::{Observation, Seen};

/// So much of a reply is shown, and so much of that comes before the first byte that differs.
const EXCERPT: usize = 160;
const CONTEXT: usize = 32;
/// So many words of a line say what kind of line it is.
const SHAPE_WORDS: usize = 4;
/// Past so many bytes of a binary reply, the place of a field follows the length of those before it.
const HEADER: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Aspect {
    Reply(Connection),
    Dialling,
    Closing,
    Ending,
}

pub struct Difference {
    /// The index of its step.
    pub step: usize,
    aspect: Aspect,
    /// What the target and the counterpart have done: a line, a binary reply, or words of ours.
    sides: [Vec<u8>; 2],
    /// The first byte at which those differ.
    at: usize,
}

/// `varied` is a run of the target with other random numbers, at another date and pace. What changes with
/// those, such as an id, is not compared.
pub fn first(
    sides: [&Observation; 2],
    varied: Option<&Observation>,
    masks: &Masks,
) -> Option<Difference> {
    let ending = |it: &Observation| match it.outcome {
        Outcome::Completed | Outcome::Cut => "goes on".to_owned(),
        Outcome::Exited(status) => format!("exits with status {status}"),
        Outcome::Failed(_) => "fails".into(),
    };
    let common = sides[0].steps.len().min(sides[1].steps.len());
    let endings =
        sides.map(|it| if it.steps.len() > common { "goes on".into() } else { ending(it) });
    (0..common).find_map(|step| {
        let (seen, varied) =
            (sides.map(|it| &it.steps[step]), varied.and_then(|it| it.steps.get(step)));
        let (aspect, sides, at) = match step + 1 == common && endings[0] != endings[1] {
            true => (Aspect::Ending, endings.clone().map(Vec::from), 0),
            false => in_step(seen, varied, masks)?,
        };
        Some(Difference { step, aspect, sides, at })
    })
}

fn in_step(
    seen: [&Seen; 2],
    varied: Option<&Seen>,
    masks: &Masks,
) -> Option<(Aspect, [Vec<u8>; 2], usize)> {
    let connections: BTreeSet<_> = seen.iter().flat_map(|it| it.sent.keys().copied()).collect();
    // A client's reply most often follows from what a backend got.
    let in_replies = connections.into_iter().rev().find_map(|connection| {
        let sent = |it: &Seen| {
            masks.apply(it.sent.get(&connection).map_or(&[], Vec::as_slice)).into_owned()
        };
        let [own, other] = seen.map(sent);
        let varied = varied.map_or_else(|| own.clone(), sent);
        let compare = if is_text(&own) && is_text(&other) { in_text } else { in_binary };
        let (sides, at) = compare(&own, &other, &varied)?;
        Some((Aspect::Reply(connection), sides.map(Vec::from), at))
    });
    let in_deed = |aspect, done: fn(&Seen) -> bool, words: [&str; 2]| {
        (done(seen[0]) != done(seen[1]))
            .then(|| (aspect, seen.map(|it| words[usize::from(done(it))].into()), 0))
    };
    in_replies
        .or_else(|| in_deed(Aspect::Dialling, |it| it.dials, ["dials nobody", "dials"]))
        .or_else(|| in_deed(Aspect::Closing, |it| it.is_closed, ["keeps it open", "closes it"]))
}

/// A text protocol may echo any byte, but starts in words.
fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().take(8).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

pub fn was_sent(steps: &[Step], word: &[u8]) -> bool {
    steps.iter().filter_map(Step::message).any(|it| memchr::memmem::find(it, word).is_some())
}

/// Each word, and each other byte. An id or a time is one word, as a part of it may seem steady.
fn words(line: &[u8]) -> Vec<&[u8]> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-.:_".contains(byte);
    line.chunk_by(|a, b| is_in_word(a) && is_in_word(b)).collect()
}

fn in_text<'a>(own: &'a [u8], other: &'a [u8], varied: &'a [u8]) -> Option<([&'a [u8]; 2], usize)> {
    let count = lines(own).count().max(lines(other).count());
    let padded = |bytes| lines(bytes).chain(std::iter::repeat(&[][..])).take(count);
    let mut all = padded(own).zip(padded(other)).zip(padded(varied));
    let ((own, other), _) = all.find(|&((own, other), varied)| {
        let [own, other, varied] = [own, other, varied].map(words);
        let differs = |at: usize, theirs: &[&[u8]]| own.get(at) != theirs.get(at);
        let places = 0..own.len().max(other.len());
        // An id of another length moves all the words after it.
        let is_aligned = own.len() == other.len() && own.len() == varied.len();
        let steady = places.take_while(|&at| is_aligned || !differs(at, &varied));
        steady.into_iter().any(|at| differs(at, &other) && !differs(at, &varied))
    })?;
    Some(([own, other], own.iter().zip(other).take_while(|(a, b)| a == b).count()))
}

fn in_binary<'a>(
    own: &'a [u8],
    other: &'a [u8],
    varied: &'a [u8],
) -> Option<([&'a [u8]; 2], usize)> {
    // One random byte in 256 is the same by chance, but hardly its neighbours too.
    let varies =
        |at: usize| (at.saturating_sub(1)..=at + 1).any(|at| own.get(at) != varied.get(at));
    let at =
        (0..own.len().max(other.len())).find(|&at| own.get(at) != other.get(at) && !varies(at))?;
    Some(([own, other], at))
}

fn excerpt(bytes: &[u8], at: usize) -> &[u8] {
    let start = if at < EXCERPT - CONTEXT { 0 } else { at - CONTEXT };
    &bytes[start.min(bytes.len())..bytes.len().min(start + EXCERPT)]
}

impl Difference {
    /// What it has in common with others like it: all but what `steps` have put into it.
    pub fn shape(&self, steps: &[Step]) -> String {
        let of_side = |bytes: &Vec<u8>| match is_text(bytes) {
            true => {
                let own = words(bytes).into_iter().filter(|it| it.len() > 1).take(SHAPE_WORDS);
                own.filter(|it| !was_sent(steps, it)).map(escape).collect::<Vec<_>>().join(" ")
            }
            false => format!("byte {}", self.at.min(HEADER)),
        };
        let [own, other] = self.sides.each_ref().map(of_side);
        format!("{} {own} / {other}", self.subject())
    }

    fn subject(&self) -> &'static str {
        match self.aspect {
            Aspect::Reply(FIRST_REVERSED..) => "what is forwarded to a backend",
            Aspect::Reply(_) => "the reply",
            Aspect::Dialling => "dialling a backend",
            Aspect::Closing => "closing the connection",
            Aspect::Ending => "whether they go on",
        }
    }

    /// For a report. `hide` takes the secrets out of a reply.
    pub fn describe(&self, hide: impl Fn(&[u8]) -> Vec<u8>) -> String {
        let [own, other] = self.sides.each_ref().map(|bytes| match self.aspect {
            Aspect::Reply(_) if bytes.is_empty() => "sends nothing more".into(),
            Aspect::Reply(_) => format!("sends \"{}\"", escape(excerpt(&hide(bytes), self.at))),
            _ => escape(bytes),
        });
        let (step, subject) = (self.step + 1, self.subject());
        format!(
            "In step {step}, the two sides differ in {subject}:\n  the target {own}\n  the other  {other}\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_with_chance_or_the_date_is_passed_over() {
        let differs = |own: &str, other: &str, varied: &str| {
            in_text(own.as_bytes(), other.as_bytes(), varied.as_bytes()).is_some()
        };
        assert!(!differs("ok id=a1 n=2\n", "ok id=b7 n=2\n", "ok id=c3 n=2\n"));
        assert!(differs("ok id=a1 n=2\n", "ok id=b7 n=3\n", "ok id=c3 n=2\n"));
        assert!(!differs("ok a/1\n", "ok b7\n", "ok c+3+4\n"));
        assert!(differs("ok a/1\n", "no b7\n", "ok c+3+4\n"));
        assert!(differs("ok\n", "ok\nmore\n", "ok\n"));
        assert!(
            in_binary(b"\0\x05\x06\0\0\x01", b"\0\x09\x09\0\0\x01", b"\0\x05\x07\0\0\x01")
                .is_none()
        );
        assert!(
            in_binary(b"\0\x05\x06\0\0\x01", b"\0\x09\x09\0\0\x02", b"\0\x05\x07\0\0\x01")
                .is_some()
        );
    }
}
