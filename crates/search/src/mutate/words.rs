//! The words that a target may know: those in its files, and those in its replies.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::random::Random;
use crate::tuning::{LONGEST_WORD, MOST_REPLY_WORDS, NEIGHBOUR_CHANCE, NEIGHBOURHOOD};

/// Distinct pieces of text. When it is full, a new one takes an old one's place.
#[derive(Default)]
struct Pieces {
    all: Vec<Vec<u8>>,
    present: FxHashSet<Vec<u8>>,
}

impl Pieces {
    fn add(&mut self, piece: &[u8], random: &mut Random) {
        if !(2..=LONGEST_WORD).contains(&piece.len()) || self.present.contains(piece) {
            return;
        }
        if self.all.len() == MOST_REPLY_WORDS {
            self.present.remove(&self.all.swap_remove(random.below(MOST_REPLY_WORDS)));
        }
        self.present.insert(piece.into());
        self.all.push(piece.into());
    }
}

#[derive(Default)]
pub struct Words {
    /// In the order of the target's files, where the words of one table are neighbours.
    in_files: Vec<Vec<u8>>,
    index: FxHashMap<Vec<u8>, usize>,
    /// Those of them that have been in a message with a new edge.
    proven: Vec<usize>,
    in_replies: Pieces,
    lines: Pieces,
    key: Vec<u8>,
}

fn set_key(key: &mut Vec<u8>, word: &[u8]) {
    key.clear();
    key.extend(word.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase));
}

fn words_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_graphic() || b"\"'<>()[],;:=*".contains(byte))
}

impl Words {
    pub fn new(in_files: Vec<Vec<u8>>) -> Self {
        let mut words = Self::default();
        for (at, word) in in_files.iter().enumerate() {
            set_key(&mut words.key, word);
            words.index.entry(words.key.clone()).or_insert(at);
        }
        Self { in_files, ..words }
    }

    fn find(&mut self, word: &[u8]) -> Option<usize> {
        set_key(&mut self.key, word.get(..word.len().min(LONGEST_WORD))?);
        self.index.get(&self.key).copied()
    }

    /// Whether the target's files have this word, in any case of letters.
    pub fn is_in_files(&mut self, word: &[u8]) -> bool {
        self.find(word).is_some()
    }

    /// Takes the words of an exchange that has reached a new edge.
    pub fn learn(&mut self, message: &[u8], reply: &[u8], random: &mut Random) {
        const SCANNED_BYTES: usize = 4096;
        let [message, reply] = [message, reply].map(|all| &all[..all.len().min(SCANNED_BYTES)]);
        for word in words_in(message) {
            let new = self.find(word).filter(|at| !self.proven.contains(at));
            self.proven.extend(new);
        }
        for word in words_in(reply) {
            // An echo is only the search's own noise, and numbers are made as they are needed.
            let is_word = word.iter().any(u8::is_ascii_alphabetic);
            if is_word && memchr::memmem::find(message, word).is_none() {
                self.in_replies.add(word, random);
            }
        }
        for line in reply.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
            if line.iter().all(|byte| (b' '..=b'~').contains(byte)) && line.contains(&b':') {
                self.lines.add(line, random);
            }
        }
    }

    /// A word to stand where `old` does: as a rule, a neighbour of that or of another proven one.
    pub fn draw(&mut self, old: &[u8], random: &mut Random) -> Option<&[u8]> {
        let own = self.find(old).filter(|_| random.chance(NEIGHBOUR_CHANCE));
        let centre = match (own, random.below(4)) {
            (None, 0) if !self.in_replies.all.is_empty() => {
                return random.pick(&self.in_replies.all).map(Vec::as_slice);
            }
            (None, 1 | 2) => random.pick(&self.proven).copied(),
            _ => own,
        };
        let at = centre.map(|centre| {
            let distance = random.size(NEIGHBOURHOOD) - usize::from(own.is_none());
            if random.coin() { centre + distance } else { centre.wrapping_sub(distance) }
        });
        let near = at.and_then(|at| self.in_files.get(at));
        near.or_else(|| random.pick(&self.in_files)).map(Vec::as_slice)
    }

    /// A line of a reply that names something and gives its value.
    pub fn line(&self, random: &mut Random) -> Option<&[u8]> {
        random.pick(&self.lines.all).map(Vec::as_slice)
    }
}
