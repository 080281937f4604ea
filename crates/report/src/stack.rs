//! Reads the frames of a finding back from its report.

use std::path::Path;

/// A file, with a line if one is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place<'a> {
    pub file: &'a Path,
    pub line: Option<u32>,
}

impl<'a> Place<'a> {
    /// Takes `FILE`, `FILE:LINE` or, from a sanitizer, `FILE:LINE:COLUMN`.
    pub fn parse(text: &'a str) -> Option<Self> {
        fn split(text: &str) -> Option<(&str, Option<u32>)> {
            let (before, number) = text.rsplit_once(':')?;
            Some((before, Some(number.parse().ok()?)))
        }
        let (file, line) = split(text).map_or((text, None), |last| split(last.0).unwrap_or(last));
        let file = Path::new(file);
        file.file_name().map(|_| Self { file, line: line.filter(|&line| line > 0) })
    }
}

/// A frame that has a source file.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub function: &'a str,
    pub place: Place<'a>,
}

/// One function on a stack.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub function: &'a str,
    pub source: Option<Place<'a>>,
    /// The program or library. A report names it only for a frame that has no source.
    pub module: Option<&'a Path>,
}

impl<'a> Frame<'a> {
    /// Takes `#0 FUNCTION FILE:LINE` or `#0 FUNCTION (MODULE+OFFSET)`.
    fn parse(line: &'a str) -> Option<Self> {
        let (number, rest) = line.trim_start().strip_prefix('#')?.split_once(' ')?;
        number.parse::<u32>().ok()?;
        if let Some(rest) = rest.strip_suffix(')') {
            let (function, site) = rest.split_at(rest.find(" (/").or(rest.rfind(" ("))?);
            let module = site[2..].rsplit_once("+0x").map(|(module, _)| Path::new(module));
            return Some(Self { function, source: None, module });
        }
        // Both may hold blanks, but no word in a function's name starts as a path does.
        let path = [" /", " ./", " ../"].into_iter().filter_map(|start| rest.find(start)).min();
        let (function, place) = rest.split_at(path.or(rest.rfind(' '))?);
        Some(Self { function, source: Place::parse(&place[1..]), module: None })
    }
}

/// The stack of the failure, innermost first. Later stacks tell where memory came from.
pub(crate) fn first_stack(report: &str) -> impl Iterator<Item = Frame<'_>> {
    report.lines().map(Frame::parse).skip_while(Option::is_none).map_while(|frame| frame)
}
