//! The lines that a tracefile gives to each function.
//!
//! genhtml 2 knows a function by its first line, and refuses a tracefile that breaks these rules:
//!
//! - Functions that start on one line end on one line.
//! - One of them was entered if, and only if, a line in that range ran.
//!
//! Their true ranges break both, as lambdas, instances of a template and macros share lines.

use std::collections::BTreeMap;

use super::Function;

/// The functions that are listed at one line.
#[derive(Default)]
pub(super) struct Span<'a> {
    pub last: u32,
    pub functions: Vec<&'a Function>,
}

/// Places the `functions` of a file whose lines have `counts`. The key is a span's first line.
pub(super) fn spans<'a>(
    functions: &[&'a Function],
    counts: &BTreeMap<u32, u32>,
) -> BTreeMap<u32, Span<'a>> {
    let lines = |function: &Function| {
        let range = function.line.zip(function.last_line).map(|(first, last)| first..=last);
        let lines = range.into_iter().flat_map(|range| counts.range(range));
        lines.map(|(&line, &count)| (line, count > 0)).collect::<Vec<_>>()
    };
    let mut entered: BTreeMap<u32, Span> = BTreeMap::new();
    for &function in functions.iter().filter(|function| function.entered) {
        let lines = lines(function);
        if lines.iter().any(|&(_, ran)| ran) {
            entered.entry(lines[0].0).or_default().add(function, lines[lines.len() - 1].0);
        }
    }

    let mut unentered: BTreeMap<u32, Span> = BTreeMap::new();
    for &function in functions.iter().filter(|function| !function.entered) {
        let lines = lines(function);
        let Some(&(first, _)) = lines.first() else { continue };
        let gap = lines.split(|&(_, ran)| ran).find(|gap| !gap.is_empty());
        match gap.filter(|_| !entered.contains_key(&first)) {
            Some(gap) => match entered.get_mut(&gap[0].0) {
                Some(span) => span.functions.push(function),
                None => unentered.entry(gap[0].0).or_default().add(function, gap[gap.len() - 1].0),
            },
            // It shares its lines with a function that ran, so it is listed beside that one.
            None => {
                let mut before = entered.range_mut(..=first).rev();
                if let Some((_, span)) = before.find(|(_, span)| span.last >= first) {
                    span.functions.push(function);
                }
            }
        }
    }
    entered.append(&mut unentered);
    entered
}

impl<'a> Span<'a> {
    fn add(&mut self, function: &'a Function, last: u32) {
        self.last = self.last.max(last);
        self.functions.push(function);
    }
}
