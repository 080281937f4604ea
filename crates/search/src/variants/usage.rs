//! Reads the options from what a program prints for `--help`.

use super::vocabulary::{Vocabulary, is_name, words_in};

/// A line that begins with options, and the lines up to the next such.
pub struct Paragraph {
    /// Such as `-p` and `--port`, which mean the same.
    pub options: Vec<String>,
    /// Whether the first line has `=` after an option.
    pub uses_equals: bool,
    /// Whether the first line shows that they take no value.
    pub is_flag: bool,
    /// The program's own words with which later lines begin, as those of `-o` do.
    pub suboptions: Vec<String>,
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && is_name(word) && !word.starts_with("---")
}

pub fn paragraphs(text: &str, vocabulary: &Vocabulary) -> Vec<Paragraph> {
    let mut all: Vec<Paragraph> = Vec::new();
    for line in text.lines().map(str::trim) {
        let head =
            line.split("  ").next().unwrap_or_default().split('\t').next().unwrap_or_default();
        let options = |text| words_in(text).filter(|word| is_option(word)).map(String::from);
        let is_flag = head.starts_with('-')
            && head.split([',', '|', ' ']).all(|it| it.is_empty() || is_option(it));
        let paragraph = |options| Paragraph {
            options,
            uses_equals: head.contains('='),
            is_flag,
            suboptions: Vec::new(),
        };
        if words_in(head).next().is_some_and(|first| is_option(first) && head.starts_with('-')) {
            all.push(paragraph(options(head).collect()));
        } else if line.contains("[-") {
            all.extend(options(line).map(|option| paragraph(vec![option])));
        } else if let Some(last) = all.last_mut() {
            let rest = line.trim_start_matches(['-', '*', ' ']);
            let (word, rest) = rest.split_at(rest.find([':', '=', ' ']).unwrap_or(rest.len()));
            let is_listed = rest.starts_with([':', '=']) || rest.starts_with("  ");
            if is_listed && is_name(word) && vocabulary.has(word) {
                last.suboptions.push(word.into());
            }
        }
    }
    all
}

/// The names and values of examples such as `store=/mnt/a:1G`.
pub fn examples(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.split_whitespace().filter_map(|word| word.split_once('='));
    let pairs = pairs.map(|(name, value)| (name, value.trim_end_matches(['.', ',', ')', '"'])));
    pairs.filter(|(name, value)| is_name(name) && !value.is_empty() && !value.contains(['<', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_found_with_their_aliases_and_suboptions() {
        let mut vocabulary = Vocabulary::default();
        vocabulary.add(&["fast".into(), "the".into()]);
        let text =
            "usage: a [-x]\n -p, --port=N  not -q\n -o  more:\n   the list\n   - fast: yes\n";
        let found = paragraphs(text, &vocabulary);
        let options: Vec<_> = found.iter().map(|it| it.options.join(" ")).collect();
        assert_eq!(options, ["-x", "-p --port", "-o"]);
        assert!(found[1].uses_equals && found[2].suboptions == ["fast"]);
    }
}
