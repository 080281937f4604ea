//! Reads the settings on a `variant` line.

use statewalk_model::{Setting, Splice, Variant};

use crate::format::{message, path, served_file};
use crate::text::{excerpt, is_blank, number, take};

const MOST_SETTINGS: usize = 1_000;

pub(crate) fn parse(mut text: &[u8]) -> Result<Variant, String> {
    let mut settings = Vec::new();
    while !is_blank(text) {
        if settings.len() == MOST_SETTINGS {
            return Err(format!("a variant has over {MOST_SETTINGS} settings; put them in a file"));
        }
        let (next, rest) = setting(text)?;
        settings.push(next);
        text = rest;
    }
    Ok(Variant { settings })
}

fn setting(text: &[u8]) -> Result<(Setting, &[u8]), String> {
    let (verb, rest) = take(text, u8::is_ascii_alphabetic);
    Ok(match verb.to_ascii_lowercase().as_slice() {
        b"add" => {
            let (path, rest) = path(rest)?;
            message(rest).map(|(text, rest)| (Setting::Add { path, text }, rest))?
        }
        b"edit" => {
            let (path, rest) = path(rest)?;
            let (start, rest) = take(rest, u8::is_ascii_digit);
            let (end, rest) =
                take(rest.strip_prefix(b"..").unwrap_or_default(), u8::is_ascii_digit);
            let range = number(start).zip(number(end)).filter(|(start, end)| start <= end);
            let (start, end) = range.ok_or(r#"write it as `edit "FILE" 5..7 "TEXT"`"#)?;
            let (bytes, rest) = message(rest)?;
            (Setting::Edit { path, splice: Splice { range: start..end, bytes } }, rest)
        }
        b"arguments" => words(rest).map(|(words, rest)| (Setting::Arguments(words), rest))?,
        b"command" => words(rest).map(|(words, rest)| (Setting::Command(words), rest))?,
        b"variable" => match words(rest).map(|(words, rest)| (<[_; 2]>::try_from(words), rest))? {
            (Ok([name, value]), rest) if !name.is_empty() && !name.contains(&b'=') => {
                (Setting::Variable { name, value }, rest)
            }
            _ => return Err(r#"write it as `variable "NAME" "VALUE"`"#.into()),
        },
        b"file" => served_file(rest, true).map(|(file, rest)| (Setting::Create(file), rest))?,
        b"folder" => served_file(rest, false).map(|(file, rest)| (Setting::Create(file), rest))?,
        _ => {
            return Err(format!(
                "{} is no setting; use add, edit, arguments, command, variable, file or folder",
                excerpt(text)
            ));
        }
    })
}

fn words(mut text: &[u8]) -> Result<(Vec<Vec<u8>>, &[u8]), String> {
    let mut words = Vec::new();
    while text.starts_with(b"\"") {
        let (word, rest) = message(text)?;
        if word.contains(&0) {
            return Err("an argument or a variable cannot hold a zero byte; remove it".into());
        }
        words.push(word);
        text = rest;
    }
    Ok((words, text))
}

#[cfg(test)]
mod tests {
    use crate::Conversation;

    #[test]
    fn every_setting_is_written_as_it_was_read() {
        let text = r#"statewalk conversation 5
variant add "a" "b 1" edit "a" 2..3 "\n" command "-c" arguments "-v" "" variable "A" "b" file "f" "" folder "d"
send "x"
"#;
        assert_eq!(text.parse::<Conversation>().unwrap().to_string(), text);
    }

    #[test]
    fn a_mistake_is_named() {
        for (lines, advice) in [
            ("send \"x\"\nvariant", "make it the first step"),
            ("variant set \"a\"", "is no setting"),
            ("variant edit \"a\" 3..2 \"\"", "5..7"),
            ("variant variable \"A=\" \"b\"", "NAME"),
            ("variant arguments \"\\x00\"", "zero byte"),
        ] {
            let error = format!("statewalk conversation 5\n{lines}").parse::<Conversation>();
            assert!(error.unwrap_err().to_string().contains(advice), "{lines}");
        }
    }
}
