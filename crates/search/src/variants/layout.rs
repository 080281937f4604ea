//! Finds the slots of a configuration file: a new setting is written as the present ones are.

use std::ops::Range;
use std::rc::Rc;

use statewalk_model::{Setting, Splice};

use super::slot::{Place, Slot, Style, Takes};
use super::statement::{Statement, extent};
use super::vocabulary::{ascii, is_name, words_in};

/// Each block multiplies the trials of every name, so only the first few get new settings.
const MOST_BLOCKS: usize = 12;
const MOST_STATEMENTS: usize = 200;
const MOST_SHAPES: usize = 4;
/// What is tried between a name and its value in a file that shows no example.
const USUAL_SEPARATORS: [&str; 3] = [" ", "=", ": "];

#[derive(Default)]
pub struct Layout {
    pub slots: Vec<Slot>,
    /// The names that the file has, each with the slot of its block.
    pub names: Vec<(String, usize)>,
    /// Each takes one line out.
    pub removals: Vec<Setting>,
}

/// A line, or in JSON the part of one that holds a single member.
pub struct Line<'a> {
    start: usize,
    pub text: &'a str,
    pub statement: Option<Statement<'a>>,
    /// The index of the line that opens its block, if it is in one.
    pub parent: Option<usize>,
}

impl Layout {
    pub fn of(path: &[u8], contents: &[u8]) -> Self {
        let text = text_of(contents);
        let (path, lines) = (Rc::<[u8]>::from(path), lines(&text));
        let statements = || lines.iter().filter_map(|line| line.statement.as_ref());
        let style = Rc::new(style(statements()));
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let terminator = if statements().any(|it| it.is_terminated) { ";" } else { "" };
        let model = statements()
            .find(|it| !["", "{"].contains(&it.value))
            .map(|it| it.between.replace('+', ""));
        let separators = model.map_or(USUAL_SEPARATORS.map(String::from).into(), |it| vec![it]);
        let slot = |place, takes, [before, between, after]: [&str; 3]| {
            let (before, between, after) = (before.into(), between.into(), after.into());
            Slot { place, takes, before, between, after, style: style.clone() }
        };
        let within = |range: Range<usize>| Place::Within(path.clone(), range);

        let (mut layout, mut blocks) = (Self::default(), Vec::new());
        let last_section = lines.iter().rposition(|line| is_heading(line.text));
        for (index, line) in lines.iter().enumerate().take(MOST_STATEMENTS * 10) {
            let at = line.start..line.start;
            if let Some(item) = line.text.trim_start().strip_prefix("- ").map(str::trim)
                && let Some(list) = line.parent.filter(|parent| parent + 1 == index)
                && let Some(list) = lines[list].statement.as_ref().filter(|_| !item.contains(": "))
            {
                let lead = &line.text[..line.text.find('-').unwrap_or(0) + 2];
                let takes = Takes::Item { name: list.name.into(), present: item.into() };
                layout.slots.push(slot(within(at.clone()), takes, [lead, "", line_end]));
            }
            let Some(statement) = &line.statement else { continue };
            if layout.names.len() == MOST_STATEMENTS {
                break;
            }
            let is_member = statement.lead.ends_with('"');
            if !blocks.iter().any(|&(parent, _)| parent == line.parent)
                && blocks.len() < MOST_BLOCKS
            {
                blocks.push((line.parent, layout.slots.len()));
                let ending = if is_member { "," } else { terminator };
                let (place, after) = match line.parent == last_section && !is_member {
                    true => (Place::End(path.clone()), ending.into()),
                    false => (within(at), format!("{ending}{line_end}")),
                };
                for between in &separators {
                    let parts = [statement.lead, between, &after];
                    layout.slots.push(slot(place.clone(), Takes::Setting, parts));
                }
            }
            let block = blocks.iter().find(|&&(parent, _)| parent == line.parent);
            layout.names.extend(block.map(|&(_, slot)| (statement.name.into(), slot)));

            let (name, start) = (statement.name.to_owned(), line.start + statement.value_start());
            if let Some(items) = items(&text[start..]) {
                let (present, at) = (items.to_owned(), start + 1..start + 1);
                let after = if items.trim().is_empty() { "" } else { ", " };
                layout.slots.push(slot(within(at), Takes::Item { name, present }, ["", "", after]));
            } else if statement.is_whole() {
                let (present, end) = (statement.value.to_owned(), start + statement.value.len());
                let mut words = present.split([',', ' ']).filter(|word| !word.is_empty());
                let is_list = words.all(|word| is_name(word) && !word.contains('.'));
                if let Some(at) = present.find([',', ' ']).filter(|_| is_list) {
                    let takes = Takes::Item { name: name.clone(), present: present.clone() };
                    layout.slots.push(slot(within(end..end), takes, [&present[at..=at], "", ""]));
                }
                layout.slots.push(slot(
                    within(start..end),
                    Takes::Value { name, present },
                    [""; 3],
                ));
            }
            if statement.open == 0 && line.text.ends_with('\n') {
                let range = line.start..line.start + line.text.len();
                let splice = Splice { range, bytes: Vec::new() };
                layout.removals.push(Setting::Edit { path: path.to_vec(), splice });
            }
        }
        if blocks.is_empty() && text.trim_start().starts_with('{') {
            let at = text.find('{').unwrap_or(0) + 1;
            layout.slots.push(slot(within(at..at), Takes::Setting, ["\"", "\": ", ""]));
        } else if blocks.is_empty() {
            let end = |between: &String| {
                slot(Place::End(path.clone()), Takes::Setting, ["", between, ""])
            };
            layout.slots.extend(separators.iter().map(end));
        }
        layout
    }
}

fn text_of(contents: &[u8]) -> String {
    let mut text = ascii(contents);
    if contents.starts_with(b"\xef\xbb\xbf") {
        // A byte order mark stays where it is, as a line that holds nothing.
        text.replace_range(..3, "#\n\n");
    }
    text
}

/// The names of the settings and blocks that `splice` is inside, the innermost first.
pub fn names_around(contents: &[u8], splice: &Splice) -> Vec<String> {
    let text = text_of(contents);
    let lines = lines(&text);
    let own = lines.iter().rposition(|line| line.start <= splice.range.start);
    let is_new_line = splice.range.is_empty() && splice.bytes.ends_with(b"\n");
    let around = std::iter::successors(own, |&line| lines[line].parent).skip(is_new_line.into());
    around.filter_map(|line| Some(lines[line].statement.as_ref()?.name.into())).collect()
}

fn is_heading(line: &str) -> bool {
    line.starts_with('[') && line.trim_end().ends_with(']')
}

/// The lines that are not blank or comments. One that goes on with a list is no statement.
pub fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line<'_>> = Vec::new();
    // The lines that have opened a block, each with its indent. A brace has none.
    let mut open: Vec<(usize, Option<usize>)> = Vec::new();
    let (mut start, mut list_end, mut heading) = (0, 0, None);
    for piece in text.split_inclusive('\n').flat_map(members) {
        let at = start;
        start += piece.len();
        let bare = piece.trim();
        if bare.is_empty() || bare.starts_with(['#', ';']) || bare.starts_with("//") {
            continue;
        }
        let indent = piece.len() - piece.trim_start().len();
        let is_inside = |outer: usize| indent > outer || indent == outer && bare.starts_with("- ");
        while open.pop_if(|(_, outer)| outer.is_some_and(|outer| !is_inside(outer))).is_some() {}
        heading = heading.filter(|_| !is_heading(piece));
        let statement = Statement::of(piece).filter(|_| at >= list_end);
        if let Some(it) = statement.as_ref().filter(|it| it.value.starts_with('(') && it.open > 0) {
            list_end = at + it.value_start() + 1 + extent(&text[at + it.value_start() + 1..]).0;
        }
        let parent = open.last().map(|&(line, _)| line).or(heading);
        let is_opening = bare.ends_with(':') || bare.starts_with('<') && !bare.starts_with("</");
        for _ in bare.matches('{').count()..bare.matches('}').count() {
            open.pop();
        }
        if bare.ends_with('{') || is_opening {
            open.push((lines.len(), is_opening.then_some(indent)));
        }
        heading = heading.or(is_heading(piece).then_some(lines.len()));
        lines.push(Line { start: at, text: piece, statement, parent });
    }
    lines
}

/// Cuts a line of JSON before each member but the first.
fn members(line: &str) -> Vec<&str> {
    let is_member = |rest: &str| {
        Statement::of(rest).is_some_and(|it| it.lead.ends_with('"') && it.between.contains(':'))
    };
    let cuts = line.match_indices(['{', ',']).map(|(at, _)| at + 1);
    let ends =
        cuts.filter(|&at| is_member(&line[at..line.len().min(at + 100)])).chain([line.len()]);
    ends.scan(0, |start, end| Some(&line[std::mem::replace(start, end)..end])).collect()
}

/// What the list holds with which `text` starts, unless that is a table or no list.
fn items(text: &str) -> Option<&str> {
    let inside = text.strip_prefix(['(', '['])?;
    let items = &inside[..extent(inside).0];
    (!items.contains(['=', '{', '('])).then_some(items)
}

fn style<'a>(statements: impl Iterator<Item = &'a Statement<'a>>) -> Style {
    let mut style = Style::default();
    for Statement { lead, value, .. } in statements {
        if value.contains('"') || lead.ends_with('"') {
            style.quote = "\"";
        }
        let shape = shape(value).filter(|it| !style.shapes.contains(it));
        style.shapes.extend(shape.filter(|_| style.shapes.len() < MOST_SHAPES));
    }
    style
}

/// The punctuation of a list or a table, up to its first comma. None of the user's text is in it.
fn shape(value: &str) -> Option<String> {
    let mut shape = String::new();
    for (index, piece) in value.split('"').enumerate() {
        match piece.split_once(',') {
            _ if index % 2 == 1 => shape.extend(['"', Style::HOLE, '"']),
            Some((first, _)) => {
                shape += first;
                break;
            }
            None => shape += piece,
        }
    }
    let mut closers = Vec::new();
    for character in shape.chars() {
        match "([{".find(character) {
            Some(kind) => closers.push(&")]}"[kind..=kind]),
            None if ")]}".contains(character) => _ = closers.pop(),
            None => {}
        }
    }
    shape.extend(closers.into_iter().rev());
    let is_bare = words_in(&shape).next().is_none();
    (shape.starts_with(['(', '[', '{']) && shape.contains(Style::HOLE) && is_bare).then_some(shape)
}

#[cfg(test)]
mod tests {
    use statewalk_model::Variant;

    use super::*;

    /// The file with `new V` written in each slot that `is_wanted`.
    fn written(text: &str, is_wanted: fn(&Takes) -> bool) -> Vec<String> {
        let slots = Layout::of(b"f", text.as_bytes()).slots.into_iter();
        let write = |slot: Slot| {
            let variant = Variant { settings: vec![slot.write("new", "V")] };
            String::from_utf8(variant.contents(b"f", text.as_bytes())).unwrap()
        };
        slots.filter(|slot| is_wanted(&slot.takes)).map(write).collect()
    }

    #[test]
    fn a_new_setting_is_written_like_those_of_each_block() {
        for (text, expected) in [
            ("# a\r\nport 1\r\n", &["# a\r\nport 1\r\nnew V\r\n"][..]),
            ("\u{feff}a = 1", &["\u{feff}a = 1\nnew = V\n"]),
            ("a = (\n b => 1\n)\n", &["a = (\n b => 1\n)\nnew = V\n"]),
            (
                "[s]\na=1\n[t]\nb=2\n",
                &["[s]\nnew=V\na=1\n[t]\nb=2\n", "[s]\na=1\n[t]\nb=2\nnew=V\n"],
            ),
            ("s {\n  a 1;\n}\n", &["s {\n  a 1;\n}\nnew V;\n", "s {\n  new V;\n  a 1;\n}\n"]),
            ("s:\n  a: 1\n", &["s:\n  a: 1\nnew: V\n", "s:\n  new: V\n  a: 1\n"]),
            ("{\"a\": 1, \"b\": 2}", &["{\"new\": V,\n\"a\": 1, \"b\": 2}"]),
            ("{}", &["{\"new\": V}"]),
            ("", &["new V\n", "new=V\n", "new: V\n"]),
        ] {
            assert_eq!(written(text, |takes| *takes == Takes::Setting), expected);
        }
    }

    #[test]
    fn values_are_replaced_and_lists_get_items() {
        let is_value = |takes: &Takes| matches!(takes, Takes::Value { .. });
        assert_eq!(
            written("{\"a\": 1, \"b\": 2}", is_value),
            ["{\"a\": V, \"b\": 2}", "{\"a\": 1, \"b\": V}"]
        );
        for (text, expected) in [
            ("m = (\n\"a\")", "m = (V, \n\"a\")"),
            ("m: []", "m: [V]"),
            ("m:\n- a\n- b\n", "m:\n- V\n- a\n- b\n"),
            ("m=a,b\n", "m=a,b,V\n"),
        ] {
            assert_eq!(written(text, |takes| matches!(takes, Takes::Item { .. })), [expected]);
        }
    }

    #[test]
    fn the_names_around_a_value_end_at_its_section() {
        let splice = Splice { range: 6..7, bytes: "2".into() };
        assert_eq!(names_around(b"[s]\na=1\n", &splice), ["a"]);
    }

    #[test]
    fn a_shape_holds_none_of_the_text() {
        assert_eq!(
            shape(r#"("a" => ("b" => "c", "d"))"#).unwrap(),
            "(\"\0\" => (\"\0\" => \"\0\"))"
        );
        assert_eq!(shape(r#"("a" => hush)"#), None);
    }
}
