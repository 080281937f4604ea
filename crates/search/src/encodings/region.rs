//! Decodes a part of a message, and writes other contents in its place.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::masks::Count;
use crate::fields::Fields;
use crate::fields::framing::{common_ends, replace};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The forms of encoding that one changed byte can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Base64,
    UrlSafeBase64,
    LowerHex,
    UpperHex,
    Percent,
    /// Percent-encoding in which `+` is a space.
    Form,
    Mask,
}

#[derive(Clone, Debug)]
pub struct Region {
    pub range: Range<usize>,
    pub kind: Kind,
    /// A mask's key, which repeats from the start of `range`, and the number that counts its bytes.
    pub key: Vec<u8>,
    pub count: Option<Count>,
}

impl Region {
    pub fn new(range: Range<usize>, kind: Kind) -> Self {
        Self { range, kind, key: Vec::new(), count: None }
    }

    pub fn decode(&self, message: &[u8]) -> Option<Vec<u8>> {
        let raw = &message[self.range.clone()];
        match self.kind {
            Kind::Base64 | Kind::UrlSafeBase64 => self.base64(false).decode(raw).ok(),
            Kind::LowerHex | Kind::UpperHex => hex::decode(raw).ok(),
            Kind::Percent => Some(percent_decode(raw).collect()),
            Kind::Form => {
                let spaced = raw.iter().map(|&byte| if byte == b'+' { b' ' } else { byte });
                Some(percent_decode(&spaced.collect::<Vec<_>>()).collect())
            }
            Kind::Mask => Some(self.masked(raw)),
        }
    }

    fn base64(&self, pads: bool) -> GeneralPurpose {
        let config = GeneralPurposeConfig::new()
            .with_encode_padding(pads)
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent);
        GeneralPurpose::new(if self.kind == Kind::Base64 { &STANDARD } else { &URL_SAFE }, config)
    }

    fn masked(&self, bytes: &[u8]) -> Vec<u8> {
        bytes.iter().zip(self.key.iter().cycle()).map(|(byte, key)| byte ^ key).collect()
    }
}

/// A message, one of its regions, and what that decodes to.
#[derive(Clone, Debug)]
pub struct Decoded {
    message: Vec<u8>,
    pub region: Region,
    pub contents: Vec<u8>,
    /// Base64 that fills its last group does not show whether the target wants padding. This takes
    /// the rarer choice then: none in the standard alphabet, and some in the URL-safe one.
    pub has_rare_padding: bool,
}

impl Decoded {
    pub fn new(message: &[u8], region: Region) -> Option<Self> {
        let contents = region.decode(message)?;
        Some(Self { message: message.to_vec(), region, contents, has_rare_padding: false })
    }

    /// The message with `contents` encoded in the region, and with its lengths repaired.
    pub fn message_with(&self, contents: &[u8], fields: &mut Fields) -> Vec<u8> {
        let mut message = self.message.clone();
        replace(&mut message, self.region.range.clone(), &self.encode(contents));
        match self.region.count {
            Some(count) => count.set(&mut message, contents.len()),
            None => fields.repair(&self.message, &mut message),
        }
        message
    }

    fn encode(&self, contents: &[u8]) -> Vec<u8> {
        let (region, raw) = (&self.region, &self.message[self.region.range.clone()]);
        match region.kind {
            Kind::Base64 | Kind::UrlSafeBase64 => {
                let guess = (region.kind == Kind::Base64) != self.has_rare_padding;
                let pads = raw.ends_with(b"=") || raw.len().is_multiple_of(4) && guess;
                region.base64(pads).encode(contents).into_bytes()
            }
            Kind::LowerHex => hex::encode(contents).into_bytes(),
            Kind::UpperHex => hex::encode_upper(contents).into_bytes(),
            Kind::Percent | Kind::Form => {
                // Only the change is escaped, since a bare `/` or `&` around it may be a separator.
                let (start, end) = common_ends(&self.contents, contents);
                let new = percent_encode(&contents[start..contents.len() - end], ESCAPED);
                let [start, end] =
                    [start, self.contents.len() - end].map(|at| escaped_size(raw, at));
                [&raw[..start], new.to_string().as_bytes(), &raw[end..]].concat()
            }
            Kind::Mask => region.masked(contents),
        }
    }
}

/// How much of the percent-encoded `raw` its first `count` decoded bytes take.
fn escaped_size(raw: &[u8], count: usize) -> usize {
    (0..count).fold(0, |at, _| match raw[at..] {
        [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => at + 3,
        _ => at + 1,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(message: &str, region: &str, kind: Kind, contents: &[u8]) -> String {
        let start = message.find(region).unwrap();
        let region = Region::new(start..start + region.len(), kind);
        let decoded = Decoded::new(message.as_bytes(), region).unwrap();
        String::from_utf8(decoded.message_with(contents, &mut Fields::new(true))).unwrap()
    }

    #[test]
    fn base64_keeps_its_alphabet_and_its_padding() {
        assert_eq!(rewritten("a YQ== b", "YQ==", Kind::Base64, b"ab~c"), "a YWJ+Yw== b");
        assert_eq!(rewritten("a YQ b", "YQ", Kind::Base64, b"ab~c"), "a YWJ+Yw b");
        assert_eq!(rewritten("a YWJj b", "YWJj", Kind::UrlSafeBase64, b"ab~c"), "a YWJ-Yw b");
    }

    #[test]
    fn only_the_change_is_escaped() {
        let new = rewritten("GET /a%2fb/c?d=%e", "/a%2fb/c?d=%e", Kind::Percent, b"/a/b/x &?d=%e");
        assert_eq!(new, "GET /a%2fb/x%20%26?d=%e");
    }

    #[test]
    fn a_length_follows_the_encoded_size() {
        assert_eq!(rewritten("$4\r\n4A4B\r\n", "4A4B", Kind::UpperHex, b"JKL"), "$6\r\n4A4B4C\r\n");
    }
}
