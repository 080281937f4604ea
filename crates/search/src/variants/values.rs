//! The values that are tried for a setting of which little is known.

use statewalk_model::{ServedFile, Variant};

use super::slot::Style;
use super::vocabulary::{Vocabulary, is_name_part, parts};

/// Nothing listens there, so the search gets to answer for a backend.
pub const ADDRESS: &str = "127.0.0.1:5999";
const HOST: &str = "127.0.0.1";
pub const WORD: &str = "word";
const TRUTHS: [[&str; 2]; 4] =
    [["true", "false"], ["on", "off"], ["yes", "no"], ["enable", "disable"]];
const NUMBERS: [&str; 3] = ["1", "0", "100"];
const EXTREMES: [&str; 6] = ["2", "-1", "5999", "65535", "1048576", "2147483647"];

/// A value as it is written, and the file or folder that it names.
#[derive(Clone, Default)]
pub struct Value {
    pub text: String,
    pub made: Option<ServedFile>,
}

impl Value {
    pub fn bare(text: &str) -> Self {
        Self { text: text.into(), made: None }
    }

    pub fn string(text: &str, style: &Style) -> Self {
        Self::bare(&format!("{0}{text}{0}", style.quote))
    }
}

/// Each setting has a path of its own, which exists only in the target's files.
fn path_for(name: &str, ending: &str) -> String {
    format!("{}{}{ending}", Variant::OWN_PATHS, parts(name).collect::<Vec<_>>().join("-"))
}

fn made(path: String, contents: Option<&[u8]>, style: &Style) -> Value {
    let text = Value::string(&path, style).text;
    Value { text, made: Some(ServedFile { path: path.into(), contents: contents.map(Vec::from) }) }
}

/// A file that the target may make, a folder, a file that is empty or has `sample` in it, and a file
/// to make in a folder that not everybody can write to.
pub fn paths(name: &str, sample: Option<&[u8]>, style: &Style) -> Vec<Value> {
    let file = made(path_for(name, ".txt"), Some(sample.unwrap_or_default()), style);
    let folder = made(path_for(name, ""), None, style);
    let inside =
        Value { made: folder.made.clone(), ..Value::string(&path_for(name, "/new"), style) };
    vec![Value::string(&path_for(name, ".new"), style), folder, file, inside]
}

/// Where `text` has its first absolute path.
pub fn path_in(text: &str) -> Option<std::ops::Range<usize>> {
    let begins_word = |at: usize| at == 0 || text[..at].ends_with([' ', '\t', '"', '=', ',']);
    let start = text.match_indices('/').map(|(at, _)| at).find(|&at| begins_word(at))?;
    let length = text[start..].find(|it| it != '/' && !is_name_part(it));
    Some(start..length.map_or(text.len(), |length| start + length))
}

/// A sample's `value`, such as `/mnt/store:1G`, with each of [`paths`] in place of its own.
pub fn relocated(name: &str, value: &str, sample: Option<&[u8]>) -> Vec<Value> {
    let Some(path) = path_in(value) else { return Vec::new() };
    let (before, after) = (&value[..path.start], &value[path.end..]);
    let with = |own: Value| Value { text: format!("{before}{}{after}", own.text), ..own };
    paths(name, sample, &Style::default()).into_iter().map(with).collect()
}

/// Truth values, addresses, lists and tables.
pub fn usual(name: &str, style: &Style, vocabulary: &Vocabulary) -> Vec<Value> {
    let mut truths = TRUTHS.iter().filter(|[yes, _]| vocabulary.has(yes)).peekable();
    let mut all = Vec::new();
    if truths.peek().is_none() || !style.quote.is_empty() {
        all.extend(TRUTHS[0].map(Value::bare));
    }
    all.extend(truths.flatten().map(|word| Value::string(word, style)));
    all.extend([ADDRESS, HOST].map(|text| Value::string(text, style)));
    for shape in &style.shapes {
        // The key of a table is most often the start of a path or of a URL.
        let (folder, is_table) = (path_for(name, ""), shape.matches(Style::HOLE).count() > 1);
        let keyed = shape.replacen(Style::HOLE, "/", is_table.into());
        all.extend(
            ["/", WORD]
                .map(|text| Value::bare(&keyed.replace(Style::HOLE, text)))
                .into_iter()
                .skip(is_table.into()),
        );
        if is_table {
            let text = keyed.replace(Style::HOLE, &format!("{folder}/"));
            all.push(Value { text, ..made(folder, None, style) });
        }
    }
    all
}

pub fn numbers() -> Vec<Value> {
    NUMBERS.map(Value::bare).into()
}

pub fn extremes() -> Vec<Value> {
    EXTREMES.map(Value::bare).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_samples_path_is_replaced_and_the_rest_of_its_value_stays() {
        let first = |value| relocated("a_b", value, None).first().map(|it| it.text.clone());
        assert_eq!(first("/mnt/d1/store:1G").unwrap(), "/tmp/statewalk-a-b.new:1G");
        assert_eq!(first("\"/var/log\" ALL").unwrap(), "\"/tmp/statewalk-a-b.new\" ALL");
        assert_eq!(first("text/plain"), None);
    }
}
