//! Response files: `@FILE` stands for the arguments in that file.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use statewalk_conversation::decode_text;
use tempfile::NamedTempFile;

use crate::Error;

const MAX_DEPTH: usize = 32;
/// For all the files of one command together.
const MAX_BYTES: u64 = 64 << 20;

/// Replaces each `@FILE` with its content. One that cannot be read is left for clang to report.
pub(crate) fn expand(args: &[OsString]) -> Result<Vec<OsString>, Error> {
    let (mut expanded, mut budget) = (Vec::new(), MAX_BYTES);
    expand_into(&mut expanded, args, 0, &mut budget)?;
    Ok(expanded)
}

fn expand_into(
    expanded: &mut Vec<OsString>,
    args: &[OsString],
    depth: usize,
    budget: &mut u64,
) -> Result<(), Error> {
    for arg in args {
        let mut text = Vec::new();
        let path = arg.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes).filter(|path| {
            File::open(path).and_then(|file| file.take(*budget + 1).read_to_end(&mut text)).is_ok()
        });
        let Some(path) = path else {
            expanded.push(arg.clone());
            continue;
        };
        let refuse = |problem| Error::ResponseFile { path: path.into(), problem };
        if depth == MAX_DEPTH {
            return Err(refuse("is nested more than 32 deep: check whether it names itself"));
        }
        *budget = (budget.checked_sub(text.len() as u64))
            .ok_or_else(|| refuse("takes the arguments past 64 MiB: check that it is one"))?;
        expand_into(expanded, &split(&decode_text(&text)), depth + 1, budget)?;
    }
    Ok(())
}

fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_some() => word.push(byte),
            b'"' | b'\'' => quote = Some(byte),
            _ if byte.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

/// Puts arguments back in a file, since they may be too long for a command line.
pub(crate) fn write(args: &[OsString]) -> Result<NamedTempFile, Error> {
    let mut text = Vec::new();
    for arg in args {
        for &byte in arg.as_bytes() {
            if byte.is_ascii_whitespace() || b"\\\"'".contains(&byte) {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    NamedTempFile::new()
        .and_then(|mut file| file.write_all(&text).map(|()| file))
        .map_err(Error::io("write to", std::env::temp_dir()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(file: &NamedTempFile) -> OsString {
        format!("@{}", file.path().display()).into()
    }

    #[test]
    fn what_is_written_reads_back() {
        let args = ["a b", "-DX=\"it's\"", "back\\slash", "@missing"].map(OsString::from);
        assert_eq!(expand(&[at(&write(&args).unwrap())]).unwrap(), args);
    }

    #[test]
    fn encodings_and_line_ends_do_not_matter() {
        let text = "\u{feff}-c\r\n'a b.c' ";
        let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), wide] {
            assert_eq!(split(&decode_text(&bytes)), ["-c", "a b.c"]);
        }
    }

    #[test]
    fn a_file_that_names_itself_is_refused() {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, at(&file).as_bytes()).unwrap();
        assert!(expand(&[at(&file)]).unwrap_err().to_string().contains("nested"));
    }
}
