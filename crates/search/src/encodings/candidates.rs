//! Lists the regions that a message could have, by the look of its bytes alone.

use std::ops::Range;

use super::masks;
use super::region::{Kind, Region};
use crate::fields::framing::starts_as_text;

/// The fewest digits of base64 or hex.
const FEWEST_DIGITS: usize = 2;
/// Words seldom have so many digits of an encoding in a row, in the right mix.
const MANY_DIGITS: usize = 8;
/// These bound the work for one message.
pub const LARGEST_MESSAGE: usize = 8192;
const MOST_CANDIDATES: usize = 1024;

pub struct Candidate {
    pub region: Region,
    /// Whether it looks encoded, so that even a short operand at its start is worth a test.
    pub is_likely: bool,
}

pub fn candidates(message: &[u8]) -> Vec<Candidate> {
    let masks = masks::after_header(message).filter(|_| !starts_as_text(message)).map(|region| {
        let is_likely = region.count.is_some() && region.range.end == message.len();
        Candidate { region, is_likely }
    });
    let message = &message[..message.len().min(LARGEST_MESSAGE)];
    let base64 = [(Kind::Base64, b"+/"), (Kind::UrlSafeBase64, b"-_")];
    let base64 = base64.into_iter().flat_map(|(kind, signs)| base64_in(message, kind, signs));
    let hex = [(Kind::LowerHex, b'a'), (Kind::UpperHex, b'A')];
    let hex = hex.into_iter().flat_map(|(kind, ten)| hex_in(message, kind, ten));
    masks.chain(percent_in(message)).chain(hex).chain(base64).take(MOST_CANDIDATES).collect()
}

/// The longest runs of bytes that are all `inside`, and have at least `FEWEST_DIGITS`.
fn runs(message: &[u8], inside: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let runs = message.split(move |&byte| !inside(byte)).scan(0, |next, run| {
        let start = std::mem::replace(next, *next + run.len() + 1);
        Some(start..start + run.len())
    });
    runs.filter(|run| run.len() >= FEWEST_DIGITS)
}

/// A run may begin with letters that are no part of the encoding, so each alignment is a candidate.
fn base64_in(message: &[u8], kind: Kind, signs: &[u8; 2]) -> impl Iterator<Item = Candidate> {
    runs(message, |byte| byte.is_ascii_alphanumeric() || signs.contains(&byte)).flat_map(
        move |run| {
            let padding =
                message[run.end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
            let digits = &message[run.clone()];
            let capitals = digits.iter().filter(|byte| byte.is_ascii_uppercase()).count();
            let is_mixed =
                4 * capitals >= digits.len() && digits.iter().any(u8::is_ascii_lowercase);
            (run.start..run.end - 1).take(4).map(move |start| {
                let end = match (run.end - start) % 4 {
                    1 => run.end - 1,
                    rest if rest > 1 && padding >= 4 - rest => run.end + 4 - rest,
                    _ => run.end,
                };
                let is_long = digits.len() >= MANY_DIGITS || end > run.end;
                let is_likely = start == run.start && is_mixed && is_long;
                Candidate { region: Region::new(start..end, kind), is_likely }
            })
        },
    )
}

/// `ten` is the first letter among the digits.
fn hex_in(message: &[u8], kind: Kind, ten: u8) -> impl Iterator<Item = Candidate> {
    runs(message, |byte| byte.is_ascii_hexdigit()).flat_map(move |run| {
        let digits = &message[run.clone()];
        let has_letter = digits.iter().any(|byte| (ten..ten + 6).contains(byte));
        let has_number = digits.iter().any(u8::is_ascii_digit);
        let fits_case = has_letter || digits.iter().all(u8::is_ascii_digit);
        (run.start..run.end - 1).take(2).filter(move |_| fits_case).map(move |start| {
            let is_likely = start == run.start && has_number && digits.len() >= MANY_DIGITS;
            let end = run.end - (run.end - start) % 2;
            Candidate { region: Region::new(start..end, kind), is_likely }
        })
    })
}

/// The words that have an escape, or look like a path or a query.
fn percent_in(message: &[u8]) -> impl Iterator<Item = Candidate> {
    runs(message, |byte| byte.is_ascii_graphic()).flat_map(move |run| {
        let word = &message[run.clone()];
        let kinds = [(Kind::Percent, &b"%/="[..]), (Kind::Form, b"+")].into_iter();
        let kinds = kinds.filter(move |(_, signs)| word.iter().any(|byte| signs.contains(byte)));
        kinds.map(move |(kind, _)| Candidate {
            region: Region::new(run.clone(), kind),
            is_likely: false,
        })
    })
}
