//! The name of the macro that a constant was written as.

use std::fs;
use std::path::PathBuf;

use clang::EntityKind;
use clang::source::{Location, SourceRange};
use rustc_hash::FxHashMap;

use super::tree::Node;

/// The original files, read as they are needed.
#[derive(Default)]
pub(super) struct Macros(FxHashMap<PathBuf, Vec<u8>>);

impl Macros {
    /// The project's own macro that expands to `constant`, which is a part of `user`.
    pub fn name(&mut self, constant: &Node, user: &Node) -> Option<String> {
        let mut layers = constant.layers().filter(|node| node.kind != EntityKind::UnexposedExpr);
        layers.find_map(|node| {
            let start = node.twin?.get_range()?.get_start();
            // Tokens are found where they are spelled: for a macro, in its definition.
            let spelled = SourceRange::new(start, start).tokenize().first()?.get_location();
            if spelled.is_in_system_header() {
                return None;
            }
            let used = start.get_file_location();
            if is_all_at(node, used)
                && !is_all_at(user, used)
                && let Some(name) = self.word_at(used)
            {
                return Some(name).filter(|_| spelled.get_file_location() != used);
            }
            // It is in another macro's body. Of `A | B`, the first token would tell only of `A`.
            let is_whole = node.kind != EntityKind::BinaryOperator;
            self.defined_at(spelled.get_file_location()).filter(|_| is_whole)
        })
    }

    fn text(&mut self, place: Location) -> Option<(&[u8], &[u8])> {
        let text = self.0.entry(place.file?.get_path());
        let text = text.or_insert_with_key(|path| fs::read(path).unwrap_or_default());
        text.split_at_checked(place.offset as usize)
    }

    /// The identifier at `place`, unless it has arguments.
    fn word_at(&mut self, place: Location) -> Option<String> {
        let (word, rest) = identifier(self.text(place)?.1)?;
        (!rest.trim_ascii_start().starts_with(b"(")).then_some(word)
    }

    /// The macro without parameters whose body starts at `place`.
    fn defined_at(&mut self, place: Location) -> Option<String> {
        let before = self.text(place)?.0;
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'\\';
        let head = &before[..=before.iter().rposition(|byte| !is_blank(byte))?];
        let line = head.rsplit(|&byte| byte == b'\n').next()?;
        let directive = &line[line.iter().position(|&byte| byte == b'#')? + 1..];
        let (name, rest) =
            identifier(directive.trim_ascii_start().strip_prefix(b"define")?.trim_ascii_start())?;
        rest.is_empty().then_some(name)
    }
}

/// Whether all of `node` comes from the one token or macro at `place`.
fn is_all_at(node: &Node, place: Location) -> bool {
    let start = node.twin.and_then(|twin| twin.get_range()).map(|range| range.get_start());
    start.is_some_and(|start| start.get_file_location() == place)
        && node.children.last().is_none_or(|last| is_all_at(last, place))
}

fn identifier(text: &[u8]) -> Option<(String, &[u8])> {
    let length =
        text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    let (word, rest) = text.split_at(length);
    // Names such as `__LINE__` are the compiler's.
    let is_name = !word.first()?.is_ascii_digit() && !word.starts_with(b"__");
    is_name.then(|| (String::from_utf8_lossy(word).into_owned(), rest))
}
