//! The blocks in sample files, to be added to a file that has none like them.

use super::layout::{Line, lines};
use super::values::path_in;

const DEEPEST: usize = 3;
/// A longer block is taken only line by line.
const MOST_LINES: usize = 12;

/// Some settings with the blocks around them.
#[derive(Clone, PartialEq, Eq)]
pub struct Block {
    /// The lines that open those blocks, the outermost first.
    pub openings: Vec<String>,
    pub settings: Vec<String>,
}

impl Block {
    /// All its lines, with those that close it.
    pub fn lines(&self) -> Vec<String> {
        let closing = |opening: &String| {
            let (indent, bare) = opening.split_at(opening.len() - opening.trim_start().len());
            match bare.strip_prefix('<') {
                Some(rest) => Some(format!("{indent}</{}>", rest.split([' ', '\t', '>']).next()?)),
                None => bare.ends_with('{').then(|| format!("{indent}}}")),
            }
        };
        let closings = self.openings.iter().rev().filter_map(closing);
        self.openings.iter().chain(&self.settings).cloned().chain(closings).collect()
    }

    /// The same for `/`, if it is for another path, which no conversation may know.
    fn at_root(&self) -> Option<Self> {
        let mut block = self.clone();
        for opening in &mut block.openings {
            path_in(opening).into_iter().for_each(|path| opening.replace_range(path, "/"));
        }
        (block != *self).then_some(block)
    }
}

/// Each block of a sample, whole and with each of its settings alone. `sample` has its lines without
/// the marks of comments, and whether each may be prose.
pub fn of(sample: &[(&str, bool)]) -> Vec<Block> {
    // A sentence that ends in a colon opens nothing.
    let kept = sample.iter().filter(|(line, is_spaced)| !(*is_spaced && line.ends_with(':')));
    let text: String = kept.flat_map(|&(line, _)| [line, "\n"]).collect();
    let (lines, mut all) = (lines(&text), Vec::new());
    let own = |line: &Line| line.text.trim_end().to_owned();
    let mut inside = vec![Vec::new(); lines.len()];
    for line in lines.iter().filter(|it| it.statement.as_ref().is_some_and(|it| it.is_whole())) {
        line.parent.into_iter().for_each(|parent| inside[parent].push(own(line)));
    }
    for (index, settings) in inside.into_iter().enumerate() {
        let around = std::iter::successors(Some(index), |&line| lines[line].parent);
        let mut openings: Vec<_> = around.take(DEEPEST + 1).map(|it| own(&lines[it])).collect();
        openings.reverse();
        let whole = (2..=MOST_LINES).contains(&settings.len()).then(|| settings.clone());
        for settings in whole.into_iter().chain(settings.into_iter().map(|it| vec![it])) {
            let block = Block { openings: openings.clone(), settings };
            if openings.len() <= DEEPEST {
                all.extend(block.at_root().into_iter().chain([block]));
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_closed_as_it_was_opened() {
        for (sample, expected) in [
            ("a 1\n<Dir /x>\n b 2\n</Dir>", &["<Dir />| b 2|</Dir>", "<Dir /x>| b 2|</Dir>"][..]),
            ("s {\n t {\n  b 2;\n }\n}", &["s {| t {|  b 2;| }|}"]),
            ("[s]\na=1\nb=2", &["[s]|a=1|b=2", "[s]|a=1", "[s]|b=2"]),
            ("s:\n  a: 1\nb: 2", &["s:|  a: 1"]),
        ] {
            let lines: Vec<_> = sample.lines().map(|line| (line, false)).collect();
            let blocks: Vec<_> = of(&lines).iter().map(|it| it.lines().join("|")).collect();
            assert_eq!(blocks, expected);
        }
    }
}
