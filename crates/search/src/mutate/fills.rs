//! Repeats each mark of punctuation in a new message until that fills a buffer of the target's.
//!
//! A parser has a case of its own for such a mark, and a full buffer is where a step past its end
//! shows. Nothing on the way there gives coverage.

use rustc_hash::FxHashMap;

use super::framing::{argument_at, starts_as_text};
use crate::draft::{Draft, Route};
use crate::tuning::{FILL_TRIES, MOST_FILLS};

/// Leaves room for a terminator or two.
const SLACK: usize = 3;

#[derive(Default)]
pub struct Fills {
    /// How often each was tried: by the message's first byte, the mark and the limit.
    tries: FxHashMap<(u8, u8, usize), u8>,
    message: Vec<u8>,
    /// Where in it to start, the offset of a mark from there, and the size to reach.
    waiting: Vec<(usize, usize, usize)>,
}

impl Fills {
    /// Takes a message that is new at this snapshot, unless another is still being filled.
    /// `limits` are what the target compares sizes with.
    pub fn offer(&mut self, message: &[u8], limits: &[usize]) {
        if self.is_pending() || !starts_as_text(message) {
            return;
        }
        message.clone_into(&mut self.message);
        let marks =
            message.iter().enumerate().take(256).filter(|(_, byte)| byte.is_ascii_punctuation());
        for (at, &mark) in marks.filter(|&(at, mark)| !message[..at].contains(mark)) {
            // The first word is often parsed by itself, so an argument is tried there too.
            let argument = argument_at(message, at).start;
            let starts = [0].into_iter().chain(Some(argument).filter(|&start| start > 0));
            for start in starts.filter(|&start| start == 0 || message[start].is_ascii_punctuation())
            {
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

    pub fn is_pending(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Drafts the message, filled in the next way.
    pub fn draft(&mut self, draft: &mut Draft, route: Route) {
        let (start, at, size) = self.waiting.pop().unwrap_or_default();
        draft.send(route, &self.message[start..]);
        if let Some(message) = draft.last_message().filter(|message| message.len() < size) {
            let count = size - message.len();
            message.resize(size, message[at]);
            message[at..].rotate_right(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use statewalk_conversation::Step;

    use super::*;

    #[test]
    fn each_mark_fills_each_limit_a_few_times() {
        let mut fills = Fills::default();
        let mut batch = || {
            let mut draft = Draft::default();
            fills.offer(b"a/b/%\n", &[4, 12]);
            while fills.is_pending() {
                fills.draft(&mut draft, Route::Connection(0));
            }
            draft.steps().to_vec()
        };
        for _ in 0..FILL_TRIES {
            assert_eq!(batch(), ["a/b/%%%%\n", "a////b/%\n"].map(Step::send));
        }
        assert!(batch().is_empty());
    }
}
