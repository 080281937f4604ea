//! What a mutation leaves of a secret: short pieces, in order and close together. `zq65536open` has
//! two of `zq15open`, and neither says much alone.

use std::ops::Range;

/// A single byte is anywhere by chance.
pub(super) const SHORTEST: usize = 2;
/// Between two pieces, so many bytes may have been put in, and so many of the secret left out.
const MOST_INSERTED: usize = 24;
const MOST_REMOVED: usize = 8;

pub(super) struct Remnant {
    /// Where it is in the text.
    pub at: usize,
    /// What it is of the secret.
    pub range: Range<usize>,
}

/// The pieces of `secret` in `text`, if the text starts with the secret's bytes from `start` on.
pub(super) fn follow(secret: &[u8], start: usize, text: &[u8]) -> impl Iterator<Item = Remnant> {
    let piece = move |at: usize, start: usize| {
        let length = secret.get(start..)?.iter().zip(text.get(at..)?).take_while(|(a, b)| a == b);
        Some(Remnant { at, range: start..start + length.count() })
            .filter(|it| it.range.len() >= SHORTEST)
    };
    let next = move |last: &Remnant| {
        let (at, start) = (last.at + last.range.len(), last.range.end);
        let places = (at..=at + MOST_INSERTED)
            .flat_map(|at| (start..=start + MOST_REMOVED).map(move |start| (at, start)));
        // The first of the longest.
        places.filter_map(|(at, start)| piece(at, start)).min_by_key(|it| !it.range.len())
    };
    // `successors` would look for the second piece even if only the first is wanted.
    let later = std::iter::once_with(move || std::iter::successors(piece(0, start), next).skip(1));
    piece(0, start).into_iter().chain(later.flatten())
}
