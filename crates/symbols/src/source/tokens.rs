//! Cuts the source of C, C++, Rust or Go into tokens, without its comments and layout.

/// Operators of two characters that matter here. Any other punctuation is a token by itself.
const PAIRS: [&str; 8] = ["->", "::", "==", "!=", "<=", ">=", "--", "++"];

/// The tokens that stand for whole lines of the preprocessor. Its other lines give none.
pub const IF: &str = "#if";
pub const ELSE: &str = "#else";
pub const ENDIF: &str = "#endif";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub text: Box<str>,
    pub line: u32,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.contains(&&*self.text)
    }

    /// Whether it is a name or a keyword.
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| is_word_part(first) && !first.is_ascii_digit())
    }
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub fn tokens(text: &str) -> Vec<Token> {
    let (mut all, mut rest) = (Vec::<Token>::new(), text.trim_start_matches('\u{feff}'));
    let mut line = 1;
    while let Some(first) = rest.chars().next() {
        let starts_line = all.last().is_none_or(|last| last.line < line);
        let (length, text) = match first {
            _ if first.is_whitespace() => (first.len_utf8(), None),
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), None),
            '/' if rest.starts_with("/*") => (comment_length(rest), None),
            '#' if starts_line && !rest[1..].starts_with(['[', '!']) => {
                (directive_length(rest), directive(rest[1..].trim_start()))
            }
            _ => {
                let length = raw_string_length(rest).unwrap_or_else(|| token_length(rest, first));
                (length, Some(&rest[..length]))
            }
        };
        all.extend(text.map(|text| Token { text: text.into(), line }));
        line += rest[..length].matches('\n').count() as u32;
        rest = &rest[length..];
    }
    all
}

fn comment_length(text: &str) -> usize {
    text[2..].find("*/").map_or(text.len(), |end| end + 4)
}

/// A backslash or a comment carries a directive on to the next line.
fn directive_length(text: &str) -> usize {
    let mut end = 0;
    loop {
        let line = text[end..].split('\n').next().unwrap_or_default();
        match line.rfind("/*").filter(|&start| !line[start..].contains(['"', '>'])) {
            Some(start) if !line[start..].contains("*/") => {
                end += start + comment_length(&text[end + start..]);
            }
            _ if line.trim_end().ends_with('\\') && end + line.len() < text.len() => {
                end += line.len() + 1;
            }
            _ => return end + line.len(),
        }
    }
}

fn directive(name: &str) -> Option<&'static str> {
    let kinds = [("if", IF), ("el", ELSE), ("endif", ENDIF)];
    kinds.into_iter().find_map(|(start, token)| name.starts_with(start).then_some(token))
}

fn token_length(text: &str, first: char) -> usize {
    match first {
        _ if is_word_part(first) => text.find(|next| !is_word_part(next)).unwrap_or(text.len()),
        '"' => quoted_length(text, first).unwrap_or(1),
        // A lifetime of Rust has no closing quote.
        '\'' if text[1..].starts_with('\\') || text.chars().nth(2) == Some('\'') => {
            quoted_length(text, first).unwrap_or(1)
        }
        _ if PAIRS.iter().any(|pair| text.starts_with(pair)) => 2,
        _ => first.len_utf8(),
    }
}

/// That of `R"x(...)x"` in C++, `r#"..."#` in Rust, or Go's string in backquotes.
fn raw_string_length(text: &str) -> Option<usize> {
    let of_cxx = || {
        let rest =
            ["R\"", "LR\"", "uR\"", "UR\"", "u8R\""].iter().find_map(|it| text.strip_prefix(it))?;
        let (delimiter, rest) =
            rest.split_once('(').filter(|it| !it.0.contains(char::is_whitespace))?;
        Some((rest, format!("){delimiter}\"")))
    };
    let of_rust = || {
        let marked = text.strip_prefix('r').or(text.strip_prefix("br"))?;
        let quoted = marked.trim_start_matches('#');
        Some((quoted.strip_prefix('"')?, format!("\"{}", &marked[..marked.len() - quoted.len()])))
    };
    let (rest, closing) =
        of_cxx().or_else(of_rust).or_else(|| Some((text.strip_prefix('`')?, "`".into())))?;
    Some(text.len() - rest.len() + rest.find(&closing)? + closing.len())
}

/// None if the line ends first, so that a stray quote does not swallow the code after it.
fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (_, '\n') => return None,
            (at, character) if character == quote => return Some(at + 1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raw_string_is_one_token() {
        let found = tokens("R\"x({\n)\")x\" r#\"{\n\"\"# a");
        assert_eq!(found.iter().map(|it| it.line).collect::<Vec<_>>(), [1, 2, 3]);
    }

    #[test]
    fn comments_and_directives_give_no_tokens() {
        let text =
            "#define A \\\r\n {\n/* { */ a->b = '{'; // }\n#if B /* c\n } */\n\"\\\"}\" &'a é";
        let found: Vec<_> =
            tokens(text).iter().map(|it| format!("{}:{}", it.line, it.text)).collect();
        let expected = r#"3:a 3:-> 3:b 3:= 3:'{' 3:; 4:#if 6:"\"}" 6:& 6:' 6:a 6:é"#;
        assert_eq!(found.join(" "), expected);
        for end in (0..text.len()).filter(|&end| text.is_char_boundary(end)) {
            assert!(tokens(&text[..end]).len() <= found.len() + 4);
        }
    }
}
