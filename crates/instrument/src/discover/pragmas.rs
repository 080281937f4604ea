//! Expands the macros in pragmas. The compiler does, but its preprocessor prints them as written.
//!
//! Left so, `#pragma pack(WIDTH)` would be ignored in the copy, and structures would change shape.

use rustc_hash::FxHashMap;

use super::edit::RawString;

/// The pragmas whose arguments are expanded. The preprocessor sees to OpenMP's.
const EXPANDING: [&str; 7] =
    ["pack", "unroll", "unroll_and_jam", "GCC unroll", "clang loop", "weak", "redefine_extname"];

/// The bodies of macros. One with parameters has none.
type Definitions<'a> = FxHashMap<&'a [u8], Option<&'a [u8]>>;

/// Whether a pragma in preprocessed text has a word that could be a macro.
pub(crate) fn may_use_macros(text: &[u8]) -> bool {
    let mut words = lines(text).filter_map(|line| Some(split(line)?.1)).flat_map(tokens);
    words.any(|word| is_name(word) && word != b"push" && word != b"pop")
}

/// `text` with those macros expanded. `defining` is the same text as `-dD` prints it.
pub(crate) fn expand(text: &[u8], defining: &[u8]) -> Result<Vec<u8>, String> {
    let mut definitions = Definitions::default();
    let mut pragmas = Vec::new();
    let mut raw_string = RawString::default();
    for line in lines(defining) {
        if raw_string.is_open_before(line) {
            continue;
        } else if let Some(definition) = line.strip_prefix(b"#define ") {
            let (name, body) =
                definition.split_at(tokens(definition).next().map_or(0, <[u8]>::len));
            definitions.insert(name, (!body.starts_with(b"(")).then_some(body.trim_ascii()));
        } else if let Some(name) = line.strip_prefix(b"#undef ") {
            definitions.remove(name.trim_ascii());
        } else if let Some((head, arguments)) = split(line) {
            let mut pragma = head.to_vec();
            substitute(arguments, &definitions, &mut Vec::new(), &mut pragma)?;
            pragmas.push(pragma);
        }
    }
    let mut pragmas = pragmas.iter();
    let mut raw_string = RawString::default();
    let mut out = Vec::with_capacity(text.len());
    for line in lines(text) {
        let is_pragma = !raw_string.is_open_before(line) && split(line).is_some();
        let expanded = if is_pragma { pragmas.next().map(Vec::as_slice) } else { Some(line) };
        out.extend(expanded.ok_or("its pragmas differ each time that it is preprocessed")?);
    }
    Ok(out)
}

/// `open` holds the macros that are being expanded, which stand for themselves.
fn substitute<'a>(
    text: &'a [u8],
    definitions: &Definitions<'a>,
    open: &mut Vec<&'a [u8]>,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    for token in tokens(text) {
        match definitions.get(token).filter(|_| !open.contains(&token)) {
            None => out.extend(token),
            Some(Some(body)) if !body.contains(&b'#') => {
                open.push(token);
                substitute(body, definitions, open, out)?;
                open.pop();
            }
            Some(_) => {
                let name = String::from_utf8_lossy(token);
                return Err(format!("a #pragma uses the macro {name}, which is not a plain one"));
            }
        }
    }
    Ok(())
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// One of those pragmas, as its name and its arguments.
fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let pragma = line.strip_prefix(b"#pragma ")?;
    let mut rests = EXPANDING.iter().filter_map(|name| pragma.strip_prefix(name.as_bytes()));
    let arguments = rests.find(|rest| !rest.first().is_some_and(is_in_word))?;
    Some(line.split_at(line.len() - arguments.len()))
}

/// Words, and what is between them.
fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| is_in_word(a) == is_in_word(b))
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn is_name(token: &[u8]) -> bool {
    token.first().is_some_and(|first| is_in_word(first) && !first.is_ascii_digit())
}
