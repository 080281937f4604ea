//! Repeats each mark of punctuation in a new message until that fills a buffer of the target's.
//!
//! A parser has special code for such a mark, which may write past the end of a full buffer. No
//! new coverage leads to a message of that size, so random mutation seldom finds it.

use rustc_hash::FxHashMap;

use super::{Context, Job};
use crate::draft::{Draft, Route};
use crate::fields::framing::{argument_at, starts_as_text};
use crate::tuning::{FILL_TRIES, MOST_FILLS};

/// Leaves room for a terminator or two.
const SLACK: usize = 3;
/// How far into a message marks are looked for.
const SCANNED_BYTES: usize = 256;

#[derive(Default)]
pub struct Fill {
    /// How often each was tried: by the message's first byte, the mark and the limit.
    tries: FxHashMap<(u8, u8, usize), u8>,
    message: Vec<u8>,
    /// Where in it to start, the offset of a mark from there, and the size to reach.
    waiting: Vec<(usize, usize, usize)>,
}

impl Fill {
    /// Takes a message that has just joined the corpus, unless another is still being filled.
    /// Fills that are left when a batch ends are played in the next, from that batch's snapshot.
    /// `limits` are what the target compares sizes with.
    pub fn offer(&mut self, message: &[u8], limits: &[usize]) {
        if !self.waiting.is_empty() || !starts_as_text(message) {
            return;
        }
        message.clone_into(&mut self.message);
        let bytes = message.iter().enumerate().take(SCANNED_BYTES);
        let marks = bytes.filter(|(_, byte)| byte.is_ascii_punctuation());
        for (at, &mark) in marks.filter(|&(at, mark)| !message[..at].contains(mark)) {
            // The first word is often parsed by itself, so an argument is tried there too.
            let argument = argument_at(message, at).start;
            let is_marked = argument > 0 && message[argument].is_ascii_punctuation();
            for start in [0].into_iter().chain(is_marked.then_some(argument)) {
                for &limit in limits.iter().filter(|&&limit| limit > message.len() + SLACK) {
                    let tries = self.tries.entry((message[start], mark, limit)).or_default();
                    if *tries < FILL_TRIES && self.waiting.len() < MOST_FILLS {
                        *tries += 1;
                        self.waiting.push((start, at - start, limit - SLACK));
                    }
                }
            }
        }
    }

    /// Drafts the next filled message. Says whether there was one.
    fn draft(&mut self, draft: &mut Draft, route: Route) -> bool {
        let Some((start, at, size)) = self.waiting.pop() else { return false };
        draft.send(route, &self.message[start..]);
        if let Some(message) = draft.last_message().filter(|message| message.len() < size) {
            let count = size - message.len();
            message.resize(size, message[at]);
            message[at..].rotate_right(count);
        }
        true
    }
}

impl Job for Fill {
    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        self.draft(cx.draft, cx.batch.route())
    }
}

#[cfg(test)]
mod tests {
    use statewalk_conversation::Step;

    use super::*;

    #[test]
    fn each_mark_fills_each_limit_a_few_times() {
        let mut fills = Fill::default();
        let mut batch = || {
            let mut draft = Draft::default();
            fills.offer(b"a/b/%\n", &[4, 12]);
            while fills.draft(&mut draft, Route::Connection(0)) {}
            draft.steps().to_vec()
        };
        for _ in 0..FILL_TRIES {
            assert_eq!(batch(), ["a/b/%%%%\n", "a////b/%\n"].map(Step::send));
        }
        assert!(batch().is_empty());
    }
}
