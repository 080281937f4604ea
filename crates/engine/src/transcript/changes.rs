//! The state changes of one step, for a transcript.

use statewalk_model::states::Shape;
use statewalk_model::text::{counted, grouped, printable_line};
use statewalk_model::{StateChange, StateKind, Variable};

/// Response codes from here on are bit fields, or two bytes side by side.
const FIRST_BINARY_CODE: i64 = 1000;
const MOST_VARIABLES: usize = 16;
/// Of a longer list of values, so many at its start and its end are shown.
const FIRST_VALUES: usize = 9;
const LAST_VALUES: usize = 3;

/// One line for each variable, in the order of their first changes, but flags last.
pub fn describe_changes(changes: &[StateChange], variables: &[Variable]) -> Vec<String> {
    let mut histories: Vec<(u32, Vec<i64>)> = Vec::new();
    for change in changes {
        match histories.iter_mut().find(|(variable, _)| *variable == change.variable) {
            Some((_, values)) => values.push(change.value),
            None => histories.push((change.variable, vec![change.value])),
        }
    }
    // A large program changes many flags, and they must not crowd the others out.
    histories.sort_by_key(|(index, _)| variables[*index as usize].shape == Shape::Flag);
    let line = |(index, values): &(u32, Vec<i64>)| {
        let variable = &variables[*index as usize];
        printable_line(format!("~ {}: {}", variable.name, history(variable, values)))
    };
    let mut lines: Vec<_> = histories.iter().take(MOST_VARIABLES).map(line).collect();
    if histories.len() > MOST_VARIABLES {
        let more = (histories.len() - MOST_VARIABLES) as u64;
        lines.push(format!("~ and {}", counted(more, "more variable")));
    }
    lines
}

pub fn value_name(variable: &Variable, value: i64) -> String {
    if variable.kind == StateKind::Response && value >= FIRST_BINARY_CODE {
        format!("{value:#06x}")
    } else {
        variable.value_name(value)
    }
}

fn history(variable: &Variable, values: &[i64]) -> String {
    let stretches: Vec<_> = values.chunk_by(|a, b| a == b).collect();
    let word = |same: &&[i64]| match same.len() {
        1 => value_name(variable, same[0]),
        times => format!("{} (x{times})", value_name(variable, same[0])),
    };
    let mut words: Vec<_> = stretches.iter().map(word).collect();
    if words.len() > FIRST_VALUES + LAST_VALUES + 1 {
        let middle = FIRST_VALUES..words.len() - LAST_VALUES;
        let hidden: usize = stretches[middle.clone()].iter().map(|same| same.len()).sum();
        words.splice(middle, [format!("({} more)", grouped(hidden as u64))]);
    }
    words.join(" -> ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_named_and_condensed() {
        let mut variable = Variable::new("v".into(), StateKind::Assigned, true, "");
        variable.values.insert(1, "OPEN".into());
        assert_eq!(history(&variable, &[1, 1, 7, 1]), "OPEN (x2) -> 7 -> OPEN");
        assert_eq!(
            history(&variable, &(0..100).collect::<Vec<_>>()),
            "0 -> OPEN -> 2 -> 3 -> 4 -> 5 -> 6 -> 7 -> 8 -> (88 more) -> 97 -> 98 -> 99"
        );
    }
}
