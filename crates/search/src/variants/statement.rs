//! Takes a line of any configuration file apart, by its punctuation alone.

use super::vocabulary::{is_name, is_name_part};

/// In `  "port": 80,` the name is `port`, `between` is `": ` and the value is `80`.
pub struct Statement<'a> {
    /// The blanks before the name, and its opening quote.
    pub lead: &'a str,
    pub name: &'a str,
    pub between: &'a str,
    pub value: &'a str,
    /// Whether a semicolon follows the value.
    pub is_terminated: bool,
    /// The brackets that the value leaves open.
    pub open: usize,
}

impl<'a> Statement<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let bare = line.trim_start();
        let quoted = bare.strip_prefix('"');
        let (lead, rest) = line.split_at(line.len() - quoted.unwrap_or(bare).len());
        let (name, rest) = rest.split_at(rest.find(|it| !is_name_part(it)).unwrap_or(rest.len()));
        let after = if quoted.is_some() { rest.strip_prefix('"')? } else { rest };
        let value = after.trim_start_matches([' ', '\t']).trim_start_matches(['=', ':', '+']);
        let value = value.trim_start_matches([' ', '\t']);
        let between = &rest[..rest.len() - value.len()];
        let (length, open) = extent(value);
        let whole = value[..length].trim_end();
        let value = whole.trim_end_matches([';', ',']).trim_end();
        let is_apart = between.len() > usize::from(quoted.is_some()) || value.is_empty();
        let is_terminated = whole.ends_with(';');
        (is_name(name) && !name.starts_with('-') && is_apart).then_some(Self {
            lead,
            name,
            between,
            value,
            is_terminated,
            open,
        })
    }

    /// Where its value starts in its line.
    pub fn value_start(&self) -> usize {
        self.lead.len() + self.name.len() + self.between.len()
    }

    /// Whether its value is one on a single line, and not a block or nothing.
    pub fn is_whole(&self) -> bool {
        self.open == 0 && !self.value.is_empty()
    }
}

/// How much of `text` is a value, which ends at a comment or at a bracket that it has not opened,
/// and how many brackets are open there.
pub fn extent(text: &str) -> (usize, usize) {
    let (mut open, mut is_quoted, mut previous) = (0, false, 'x');
    for (at, character) in text.char_indices() {
        match character {
            '"' if previous != '\\' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' => open += 1,
            ')' | ']' | '}' if open == 0 => return (at, 0),
            ')' | ']' | '}' => open -= 1,
            '#' if previous.is_whitespace() && open == 0 => return (at, 0),
            _ => {}
        }
        previous = character;
    }
    (text.len(), open)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_many_formats_come_apart() {
        for (line, parts) in [
            ("port 80 # why\r\n", Some(["port", " ", "80"])),
            ("  listen  80;", Some(["listen", "  ", "80"])),
            ("a.b += (\"c\", \"d\")", Some(["a.b", " += ", "(\"c\", \"d\")"])),
            (" \"port\": 80}", Some(["port", "\": ", "80"])),
            ("server=/a/b#5", Some(["server", "=", "/a/b#5"])),
            ("no-hosts", Some(["no-hosts", "", ""])),
            ("call(1)", None),
            ("# port 80", None),
            ("- item", None),
        ] {
            assert_eq!(Statement::of(line).map(|it| [it.name, it.between, it.value]), parts);
        }
    }
}
