//! Draws state machines in Graphviz's DOT language.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use statewalk_model::text::printable_line;

use crate::StateMachine;

/// Past these, `dot` takes minutes and nobody can read the result.
const MOST_VARIABLES: usize = 40;
const MOST_ARROWS: usize = 120;
const MOST_ARROWS_IF_DEMOTED: usize = 12;
const LONGEST_LABEL: usize = 100;

/// One cluster for each variable. Whatever is left out for size is counted in a label.
pub(crate) fn draw(machines: &[StateMachine]) -> String {
    let mut shown: Vec<_> = machines.iter().collect();
    shown.sort_by_key(|machine| (machine.demoted.is_some(), Reverse(machine.transitions.len())));
    shown.truncate(MOST_VARIABLES);
    shown.sort_by_key(|machine| (machine.demoted.is_some(), &machine.name));

    let mut lines = vec![
        "digraph states {".to_owned(),
        "  graph [fontname=Helvetica, labeljust=l, labelloc=t];".into(),
        "  node [fontname=Helvetica, shape=box, style=rounded];".into(),
        "  edge [fontname=Helvetica, fontsize=9];".into(),
    ];
    if machines.is_empty() {
        lines.push("  label=\"no state variable has changed\";".into());
    } else if shown.len() < machines.len() {
        lines.push(format!("  label=\"{} of {} variables\";", shown.len(), machines.len()));
    }
    for (index, machine) in shown.into_iter().enumerate() {
        cluster(index, machine, &mut lines);
    }
    lines.push("}\n".into());
    lines.join("\n")
}

fn cluster(index: usize, machine: &StateMachine, lines: &mut Vec<String>) {
    let mut arrows = machine.transitions.clone();
    arrows.sort_by_key(|&(_, _, count)| Reverse(count));
    arrows.truncate(if machine.demoted.is_some() { MOST_ARROWS_IF_DEMOTED } else { MOST_ARROWS });
    arrows.sort_unstable();

    let mut label = escape(&machine.name);
    if arrows.len() < machine.transitions.len() {
        let all = machine.transitions.len();
        label += &format!("\\nthe commonest {} of {all} transitions", arrows.len());
    }
    lines.push(format!("  subgraph cluster_{index} {{"));
    if machine.demoted.is_some() {
        label += "\\ndemoted";
        lines.push("    style=dashed;".into());
    }
    lines.push(format!("    label=\"{label}\";"));

    let id = |value: Option<i64>| match value {
        Some(value) => format!("\"{index}/{value}\""),
        None => format!("\"{index}/start\""),
    };
    let values: BTreeSet<_> = arrows.iter().flat_map(|&(from, to, _)| [from, Some(to)]).collect();
    for value in values {
        let look = value.map_or("shape=point, width=0.12".into(), |value| {
            let name = machine.values.get(&value).map_or(value.to_string(), |name| escape(name));
            format!("label=\"{name}\"")
        });
        lines.push(format!("    {} [{look}];", id(value)));
    }
    for (from, to, count) in arrows {
        lines.push(format!("    {} -> {} [label=\" {count}\"];", id(from), id(Some(to))));
    }
    lines.push("  }".into());
}

/// Graphviz reads backslash sequences and HTML entities even in a quoted label.
fn escape(text: &str) -> String {
    let text = printable_line(text);
    let excess = text.chars().count().saturating_sub(LONGEST_LABEL);
    // The end of a long name says more than the folders at its start.
    let kept: String = text.chars().skip(excess).collect();
    let kept = kept.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    if excess > 0 { format!("...{kept}") } else { kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(escape("a\"];\n\\N&lt;\\"), r#"a\"];\\n\\N&amp;lt;\\"#);
    }

    #[test]
    fn the_size_is_bounded_and_the_commonest_arrows_stay() {
        let transitions = (0..1000).map(|value| (Some(value), value + 1, value as u64)).collect();
        let machine = StateMachine { name: "n".repeat(999), transitions, ..Default::default() };
        let text = draw(&vec![machine; 100]);
        assert_eq!(text.matches(" -> ").count(), MOST_VARIABLES * MOST_ARROWS);
        assert!(text.contains("\"0/999\" -> \"0/1000\"") && !text.contains("\"0/0\""));
        assert!(text.contains("40 of 100 variables") && text.contains("120 of 1000 transitions"));
        assert!(text.lines().all(|line| line.len() < 200));
    }
}
