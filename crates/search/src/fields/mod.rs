//! Finds the lengths in a message, with no knowledge of its protocol, and keeps them right.

mod binary;
mod evidence;
pub mod framing;
mod layout;
mod text;

use std::rc::Rc;

use statewalk_model::Comparison;

use evidence::Evidence;
use framing::{is_text, starts_as_text};
pub use layout::{Coding, Layout, Length};

/// A message whose first so many bytes are text is not searched for binary lengths.
const TEXT_BYTES: usize = 256;

/// The layouts of the messages that are being mutated.
#[derive(Default)]
pub struct Fields {
    is_enabled: bool,
    evidence: Evidence,
    /// The batch's own message, and the last other one.
    known: [(Vec<u8>, Rc<Layout>); 2],
    /// Takes the place of a layout that a caller still holds, which saves allocating one.
    spare: Rc<Layout>,
    scratch: binary::Scratch,
}

impl Fields {
    /// If it is not enabled, no message has any length.
    pub fn new(is_enabled: bool) -> Self {
        Self { is_enabled, ..Self::default() }
    }

    pub fn learn_from_seed(&mut self, message: &[u8]) {
        self.evidence.add_seed(message);
    }

    /// Starts a batch on `message`, for which the target has read and compared what is in `log`.
    pub fn begin(&mut self, message: &[u8], log: &[Comparison]) {
        self.evidence.set_log(log);
        self.infer(0, message);
        self.evidence.set_log(&[]);
    }

    pub fn layout(&mut self, message: &[u8]) -> Rc<Layout> {
        let slot = self.known.iter().position(|(known, _)| known == message).unwrap_or_else(|| {
            self.infer(1, message);
            1
        });
        self.known[slot].1.clone()
    }

    /// Updates the lengths of `original` in `mutant`, which was made from it.
    pub fn repair(&mut self, original: &[u8], mutant: &mut Vec<u8>) {
        if self.is_enabled && original.len() != mutant.len() {
            self.layout(original).repair(original, mutant);
        }
    }

    /// Whether `first` seems only the start of a message, of which `second` is the rest.
    pub fn continues(&mut self, first: &[u8], second: &[u8]) -> bool {
        let whole = [first, second].concat();
        let spans =
            |length: &Length| length.start <= first.len().min(2) && length.body.end == whole.len();
        let ends_line = !first.ends_with(b"\n") && second.ends_with(b"\n");
        self.is_enabled && ends_line && starts_as_text(&whole)
            || self.layout(&whole).lengths.iter().any(spans)
    }

    fn infer(&mut self, slot: usize, message: &[u8]) {
        let (known, layout) = &mut self.known[slot];
        message.clone_into(known);
        if Rc::strong_count(layout) > 1 {
            std::mem::swap(layout, &mut self.spare);
        }
        let lengths = &mut Rc::make_mut(layout).lengths;
        lengths.clear();
        if !self.is_enabled {
            return;
        } else if starts_as_text(message) {
            text::find_lengths(message, lengths);
        }
        let is_line = message.ends_with(b"\n") && starts_as_text(message);
        if lengths.is_empty() && !is_line && !is_text(&message[..message.len().min(TEXT_BYTES)]) {
            binary::find_lengths(message, &self.evidence, lengths, &mut self.scratch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `original` with `+` inserted before its first `^`, which is dropped.
    fn grown_with(fields: &mut Fields, marked: &[u8], count: usize) -> Vec<u8> {
        let at = marked.iter().position(|&byte| byte == b'^').unwrap();
        let original = [&marked[..at], &marked[at + 1..]].concat();
        let mut mutant = [&marked[..at], &vec![b'+'; count], &marked[at + 1..]].concat();
        fields.repair(&original, &mut mutant);
        mutant
    }

    fn grown(marked: &[u8]) -> Vec<u8> {
        grown_with(&mut Fields::new(true), marked, 2)
    }

    #[test]
    fn lengths_of_either_order_follow_the_size() {
        assert_eq!(grown(b"\x30\x03abc^"), b"\x30\x05abc++");
        assert_eq!(grown(b"\x03\0\0\0a^bc"), b"\x05\0\0\0a++bc");
        assert_eq!(grown(b"\x09\0\x06\x01^\x02\x90"), b"\x09\0\x08\x01++\x02\x90");
        assert_eq!(grown(&[&[0, 255][..], &[b'a'; 255], b"^"].concat())[..2], [1, 1]);
    }

    #[test]
    fn only_the_lengths_around_a_change_follow_it() {
        assert_eq!(
            grown(b"\x10\x11\0\x04na^me\x04\x02\0\x3c\0\x05other"),
            b"\x10\x13\0\x06na++me\x04\x02\0\x3c\0\x05other"
        );
        assert_eq!(
            grown(b"\x96\x03\x01\0\x12\0\x10\0\x0a\0\x02\x91\x92\0\x17\0\0\0\x0b\0\x02\x93^\x94"),
            b"\x96\x03\x01\0\x14\0\x12\0\x0a\0\x02\x91\x92\0\x17\0\0\0\x0b\0\x04\x93++\x94"
        );
    }

    #[test]
    fn a_length_of_variable_size_grows_a_byte() {
        let message = grown_with(&mut Fields::new(true), b"\x30\x07\0\x05ab^cde", 300);
        assert_eq!((message.len(), &message[..6]), (310, &b"\x30\xb3\x02\x01\x31a"[..]));
    }

    #[test]
    fn lengths_in_text_follow_the_size() {
        assert_eq!(grown(b"put 9 9\r\n1234^56789\r\n"), b"put 9 11\r\n1234++56789\r\n");
        assert_eq!(grown(b"X\nSize: 2\nB: c\n\na^b"), b"X\nSize: 4\nB: c\n\na++b");
        assert_eq!(grown(b"f\r\n1234567^89012345\r\n"), b"11\r\n1234567++89012345\r\n");
        assert_eq!(grown(b"$1\r\na\r\n$2\r\nb^c\r\n"), b"$1\r\na\r\n$4\r\nb++c\r\n");
        assert_eq!(grown(b"3:a^bc,"), b"5:a++bc,");
        assert_eq!(grown(b"get ^3\r\n"), b"get ++3\r\n");
    }

    #[test]
    fn a_length_far_from_its_bytes_is_learnt_from_two_seeds() {
        let marked = b"\0\0\x02\x81\x82\x83\x84\x85\x86\x90^\x91";
        let mut fields = Fields::new(true);
        fields.learn_from_seed(b"\0\0\x01\x81\x82\x83\x84\x85\x86\x90");
        assert_eq!(grown(marked)[2], 2);
        fields.learn_from_seed(b"\0\0\x03\x81\x82\x83\x84\x85\x86\x90\x91\x92");
        assert_eq!(grown_with(&mut fields, marked, 2)[2], 4);
    }

    #[test]
    fn a_size_that_the_target_reads_shows_a_length() {
        let marked = b"\x99\x04\x81\x82^\x83\x84\x85\x86\x87";
        let mut read =
            Comparison { site: 0, kind: Comparison::READ, lengths: [4; 2], operands: [[0; 32]; 2] };
        (read.operands[0][0], read.operands[1][0]) = (4, 7);
        let mut fields = Fields::new(true);
        fields.begin(b"\x99\x04\x81\x82\x83\x84\x85\x86\x87", &[read]);
        assert_eq!((grown(marked)[1], grown_with(&mut fields, marked, 2)[1]), (4, 6));
    }
}
