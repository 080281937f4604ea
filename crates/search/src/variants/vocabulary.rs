//! The words in the target's files, from which names and values are taken.

use rustc_hash::FxHashMap;

/// A table of settings has a few other strings, such as a default, between two names.
const NEIGHBOURS: usize = 4;
/// A part that more words share, such as `server`, says nothing of what belongs together.
const MOST_RELATED: usize = 60;

#[derive(Default)]
pub struct Vocabulary {
    /// In the order of the files.
    pub words: Vec<String>,
    positions: FxHashMap<String, usize>,
}

/// `bytes` as text of the same length. Only ASCII matters to the syntax of a setting.
pub fn ascii(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { '?' }).collect()
}

pub fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

/// Whether `word` could be the name of a setting.
pub fn is_name(word: &str) -> bool {
    word.trim_start_matches('-').starts_with(|first: char| first.is_ascii_alphabetic())
        && word.chars().all(is_name_part)
        && ![".c", ".h", ".cc", ".cpp", ".rs", "."].iter().any(|end| word.ends_with(end))
}

/// The runs of characters in `text` that a name may have.
pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_name_part(character)).filter(|word| !word.is_empty())
}

/// `mod` and `proxy` for `mod_proxy`.
pub fn parts(word: &str) -> impl Iterator<Item = &str> {
    word.split(['_', '.', '-']).filter(|part| !part.is_empty())
}

/// A parser may compare `name=` or `name:` as a whole.
pub fn tidy(word: &str) -> &str {
    word.trim_end_matches(['=', ':', ' '])
}

impl Vocabulary {
    /// Returns those of `words` that are new.
    pub fn add(&mut self, words: &[Vec<u8>]) -> &[String] {
        let start = self.words.len();
        for word in words {
            let word = tidy(&ascii(word)).to_owned();
            if !self.has(&word) {
                self.positions.insert(word.clone(), self.words.len());
                self.words.push(word);
            }
        }
        &self.words[start..]
    }

    pub fn has(&self, word: &str) -> bool {
        self.positions.contains_key(word)
    }

    /// The names that stand near `word`.
    pub fn neighbours(&self, word: &str) -> Vec<String> {
        let at = self.positions.get(word).or(self.positions.get(word.trim_start_matches('-')));
        let Some(&at) = at else { return Vec::new() };
        let near = self.words.iter().take(at + NEIGHBOURS + 1).skip(at.saturating_sub(NEIGHBOURS));
        near.filter(|other| *other != word && is_name(other)).cloned().collect()
    }

    /// The names that begin with the first part of `word`, as all modules of one server do.
    pub fn siblings(&self, word: &str) -> Vec<String> {
        let Some(end) = word.find(['_', '.', '-']).filter(|&end| end > 0) else {
            return Vec::new();
        };
        let all = self.words.iter().filter(|other| other.starts_with(&word[..=end]));
        all.filter(|other| is_name(other)).take(2 * MOST_RELATED).cloned().collect()
    }

    /// The names that share the last part of `word`: `proxy.server` for `mod_proxy`.
    pub fn related(&self, word: &str) -> Vec<String> {
        let Some(last) = parts(word).skip(1).last() else { return Vec::new() };
        let all = self.words.iter().filter(|it| is_name(it) && parts(it).any(|part| part == last));
        let all: Vec<_> = all.filter(|other| *other != word).cloned().collect();
        if all.len() <= MOST_RELATED { all } else { Vec::new() }
    }
}
