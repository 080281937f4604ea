//! The words among the constants of a program or a library.

use std::collections::HashSet;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

/// Longer strings are messages for people.
const LONGEST_WORD: usize = 40;
/// A larger file is not read.
const MOST_FILE_BYTES: u64 = 1 << 30;
/// The most words that one file gives.
const MOST_WORDS: usize = 20_000;
/// Symbols of the sanitizers' runtimes, which hold thousands of words of their own.
const RUNTIME_MARKS: [&str; 6] = ["sanitizer", "sancov", "asan", "ubsan", "lsan", "interception"];

/// The short strings in the ELF file at `path`, in the file's order, where those of one table are
/// neighbours. A file that cannot be read has none.
pub fn words_of(path: &Path) -> Vec<Vec<u8>> {
    let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_FILE_BYTES);
    let bytes = if is_small { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    let Ok(file) = object::File::parse(&bytes[..]) else { return Vec::new() };
    let mut known = HashSet::new();
    let words = constants(&file).into_iter().flat_map(words_in);
    words.filter(|&word| known.insert(word)).take(MOST_WORDS).map(Vec::from).collect()
}

/// ASan gives each of a program's own strings a symbol. Without those, whole sections are read.
fn constants<'a>(file: &object::File<'a>) -> Vec<&'a [u8]> {
    let holds_constants = |section: &object::Section<'a, '_>| {
        matches!(section.kind(), SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
            && section.name().is_ok_and(|name| name.starts_with(".rodata"))
            || section.name().is_ok_and(|name| name.starts_with(".data"))
    };
    if !file.symbols().any(|symbol| symbol.name().is_ok_and(|name| name.starts_with(".str"))) {
        return file.sections().filter(holds_constants).filter_map(|it| it.data().ok()).collect();
    }
    let is_own = |symbol: &object::Symbol<'a, '_>| {
        symbol.kind() == SymbolKind::Data
            && symbol.name().is_ok_and(|name| {
                !name.starts_with("__func__")
                    && !name.starts_with("__PRETTY_FUNCTION__")
                    && RUNTIME_MARKS.iter().all(|mark| !name.contains(mark))
            })
    };
    let mut symbols: Vec<_> = file.symbols().filter(is_own).collect();
    symbols.sort_by_key(ObjectSymbol::address);
    let data = |symbol: object::Symbol<'a, '_>| {
        let section =
            file.section_by_index(symbol.section_index()?).ok().filter(holds_constants)?;
        section.data_range(symbol.address(), symbol.size()).ok()?
    };
    symbols.into_iter().filter_map(data).collect()
}

/// The terminated strings that may be part of a protocol: no formats, and no sentences.
fn words_in(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_text = |byte: &u8| matches!(byte, b' '..=b'~' | b'\r' | b'\n');
    let is_word = |word: &&[u8]| {
        (2..=LONGEST_WORD).contains(&word.len())
            && !word.contains(&b'%')
            && word.iter().filter(|&&byte| byte == b' ').count() <= 1
            && 2 * word.iter().filter(|byte| byte.is_ascii_alphanumeric()).count() >= word.len()
    };
    let strings = data.split(|&byte| byte == 0).filter(move |text| text.iter().all(is_text));
    strings.map(<[u8]>::trim_ascii).filter(is_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_sentences_and_numbers_in_binary_are_no_words() {
        let data =
            b"GET\0\0bad value %d\0it is too long\0\x01\xffab\0a\0Content-Type: \0--+\0END\r\n\0";
        assert_eq!(words_in(data).collect::<Vec<_>>(), [&b"GET"[..], b"Content-Type:", b"END"]);
    }
}
