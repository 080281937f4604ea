//! Guesses where a message has a key, so that each repetition of it can have another.

use statewalk_model::Counter;

use crate::fields::framing::starts_as_text;
use crate::reshape::replaced;

/// What stands for the number of a round in a word, and in a binary field.
const DIGITS: &[u8] = b"#####";
const BINARY: &[u8] = b"\xfe\xfd";
/// So many words are tried, and a binary number at so many places from the start.
const MOST_WORDS: usize = 5;
const BINARY_PLACES: usize = 8;
/// In a binary message, a shorter run of letters may be there by chance.
const SHORTEST_WORD: usize = 2;

/// Forms of `message` with a counter: after each of its first words or in place of a number, with
/// its lengths kept right, and then in place of two bytes if it is binary.
pub fn with_counters(message: &[u8]) -> Vec<(Vec<u8>, Counter)> {
    let is_text = starts_as_text(message);
    let (mut words, mut start) = (Vec::new(), 0);
    for run in message.chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric()) {
        let end = start + run.len();
        if run[0].is_ascii_alphanumeric() && (is_text || run.len() >= SHORTEST_WORD) {
            words.push(if run.iter().all(u8::is_ascii_digit) { start..end } else { end..end });
        }
        start = end;
    }
    // The first word of several is the command.
    let keys = words.iter().skip((is_text && words.len() > 1).into()).take(MOST_WORDS);
    let mut forms: Vec<_> =
        keys.map(|at| (replaced(message, at.clone(), DIGITS), DIGITS)).collect();
    if !is_text && let Some(last) = message.len().checked_sub(BINARY.len()) {
        // An id mostly follows the header, a name or all else, and is small.
        let ends = words.iter().map(|word| word.end).take(MOST_WORDS);
        let small = (0..last).filter(|&at| message[at] == 0).take(BINARY_PLACES);
        let mut places: Vec<_> = [0, last].into_iter().chain(ends).chain(small).collect();
        places.retain(|&at| at <= last);
        places.sort_unstable();
        places.dedup();
        let form = |at: usize| [&message[..at], BINARY, &message[at + BINARY.len()..]].concat();
        forms.extend(places.into_iter().map(|at| (form(at), BINARY)));
    }
    forms.into_iter().map(|(form, name)| (form, Counter(name.into()))).collect()
}

#[cfg(test)]
mod tests {
    fn forms(message: &[u8]) -> Vec<Vec<u8>> {
        super::with_counters(message).into_iter().map(|(form, _)| form).collect()
    }

    #[test]
    fn a_counter_follows_a_word_and_replaces_a_number() {
        assert_eq!(forms(b"SET key 12\r\n"), [&b"SET key##### 12\r\n"[..], b"SET key #####\r\n"]);
    }

    #[test]
    fn a_binary_message_keeps_its_lengths() {
        let subscribe = forms(b"\x82\x0a\x00\x01\x00\x05topic\x00");
        assert!(subscribe.contains(&b"\x82\x0f\x00\x01\x00\x0atopic#####\x00".to_vec()));
        assert!(subscribe.contains(&b"\x82\x0a\xfe\xfd\x00\x05topic\x00".to_vec()));
    }
}
