//! Values that a target issues and that later messages repeat, such as ids and nonces.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::rc::Rc;

use memchr::memmem;
use serde::{Deserialize, Serialize};

/// How many replies are remembered, and how many bytes at each end of one.
const REPLIES: usize = 8;
const REPLY_END: usize = 1024;
/// The most bytes that a value, or what comes before it, may have.
pub const MAX_REFERENCE_BYTES: usize = 256;

/// Where in a reply a value is issued.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    /// What stands for the value in messages: as a rule, the value that it once had.
    pub name: Vec<u8>,
    /// What comes before it. If this is empty, it starts the reply.
    pub after: Vec<u8>,
}

impl Reference {
    /// The last such value in `reply`. If the name is text, that runs for as long as it has
    /// letters, digits and the name's punctuation. Otherwise it has the name's size.
    pub fn value_in<'a>(&self, reply: &'a [u8]) -> Option<&'a [u8]> {
        let start = match &self.after[..] {
            [] => 0,
            after => memmem::rfind(reply, after)? + after.len(),
        };
        let rest = &reply[start..];
        if !self.name.iter().all(u8::is_ascii_graphic) {
            return rest.get(..self.name.len());
        }
        let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || self.name.contains(byte);
        let size = rest.iter().take(MAX_REFERENCE_BYTES).take_while(belongs).count();
        (size > 0).then(|| &rest[..size])
    }
}

/// A target's last replies, and the values that have been taken from them.
#[derive(Debug, Default)]
pub struct Heard {
    replies: VecDeque<Rc<[u8]>>,
    /// Each name with its value.
    bound: Vec<Rc<[Vec<u8>; 2]>>,
}

impl Clone for Heard {
    fn clone(&self) -> Self {
        Self { replies: self.replies.clone(), bound: self.bound.clone() }
    }

    /// Every rewind does this, so it keeps the buffers.
    fn clone_from(&mut self, other: &Self) {
        self.replies.clone_from(&other.replies);
        self.bound.clone_from(&other.bound);
    }
}

impl Heard {
    /// Remembers what the target sent in one step.
    pub fn hear(&mut self, reply: &[u8]) {
        if reply.is_empty() {
            return;
        }
        self.replies.truncate(REPLIES - 1);
        self.replies.push_front(match reply.len().checked_sub(2 * REPLY_END) {
            Some(lost) => [&reply[..REPLY_END], &reply[REPLY_END + lost..]].concat().into(),
            None => reply.into(),
        });
    }

    /// The replies, newest first.
    pub fn replies(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.replies.iter().map(|reply| &reply[..])
    }

    /// The value that `reference` would take now.
    pub fn value_of(&self, reference: &Reference) -> Option<&[u8]> {
        self.replies().find_map(|reply| reference.value_in(reply))
    }

    /// Has the reference's name stand for its present value. Says whether there is one.
    pub fn refer(&mut self, reference: &Reference) -> bool {
        let Some(value) = self.value_of(reference).filter(|_| !reference.name.is_empty()) else {
            return false;
        };
        let pair = Rc::new([reference.name.clone(), value.into()]);
        self.bound.retain(|old| old[0] != reference.name);
        self.bound.push(pair);
        true
    }

    /// `message` with a value in place of each name. What is put in is not searched again, and a
    /// message stops growing at the most that one may have.
    pub fn resolve<'a>(&self, message: &'a [u8]) -> Cow<'a, [u8]> {
        if self.bound.iter().all(|pair| memmem::find(message, &pair[0]).is_none()) {
            return message.into();
        }
        let (mut resolved, mut rest) = (Vec::new(), message);
        while !rest.is_empty() && resolved.len() < crate::MAX_MESSAGE_BYTES {
            let pair = self.bound.iter().rfind(|pair| rest.starts_with(&pair[0]));
            let (used, new) = pair.map_or((1, &rest[..1]), |pair| (pair[0].len(), &pair[1][..]));
            resolved.extend_from_slice(new);
            rest = &rest[used..];
        }
        resolved.truncate(crate::MAX_MESSAGE_BYTES);
        resolved.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(replies: &[&[u8]], name: &[u8], after: &[u8], message: &[u8]) -> Vec<u8> {
        let mut heard = Heard::default();
        replies.iter().for_each(|reply| heard.hear(reply));
        heard.refer(&Reference { name: name.into(), after: after.into() });
        heard.hear(b"id=later");
        heard.resolve(message).into()
    }

    #[test]
    fn a_name_stands_for_the_value_that_was_issued_last_before_it() {
        let replies: [&[u8]; 3] = [b"id=old", b"id=x; id=7f-3a2; rest", b"ok"];
        assert_eq!(resolved(&replies, b"1-2", b"id=", b"use 1-2 1-2"), b"use 7f-3a2 7f-3a2");
        assert_eq!(resolved(&replies, b"12", b"id=", b"use 12"), b"use 7f");
        assert_eq!(resolved(&replies, b"12", b"key=", b"use 12"), b"use 12");
    }

    #[test]
    fn a_binary_value_keeps_its_size() {
        assert_eq!(resolved(&[b"\x01abcdef"], b"\0\0\0", b"\x01", b"=\0\0\0\0"), b"=abc\0");
        assert_eq!(resolved(&[b"abcdef"], b"\0\0", b"", b"\0\0"), b"ab");
    }

    #[test]
    fn both_ends_of_a_long_reply_are_kept() {
        let reply = [&b"a=1 "[..], &[b'.'; 9000], b"z=2"].concat();
        assert_eq!(resolved(&[&reply], b"N", b"a=", b"N"), b"1");
        assert_eq!(resolved(&[&reply], b"N", b"z=", b"N"), b"2");
    }
}
