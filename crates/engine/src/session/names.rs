//! Warns of names that match no variable.

use statewalk_model::Variable;
use statewalk_model::text::{counted, printable_line, quoted};

use super::Session;
use crate::outbox::warn;

/// A block list that was made for SGFuzz names many locals, which are never variables here.
const MOST_WARNINGS: usize = 5;
const MOST_SUGGESTIONS: usize = 3;
/// The share of two names that must agree for one to be suggested for the other.
const NEAR: f64 = 0.6;

/// An annotation is known only once it is reached, so this comes after some runs.
pub fn warn_of_selection(session: &Session) {
    for error in session.runner.variable_errors() {
        warn(format!(
            "cannot read the state variables of {}; build it again",
            printable_line(error)
        ));
    }
    let (selection, variables) = (&session.target.variables, session.runner.variables());
    let names = selection.only.iter().chain(&selection.add).chain(&selection.block);
    let unknown: Vec<_> =
        names.filter(|name| !variables.iter().any(|variable| variable.answers_to(name))).collect();
    for name in unknown.iter().take(MOST_WARNINGS) {
        let advice = match &near(name, variables)[..] {
            [] => "`statewalk states --all -- TARGET` lists the names".into(),
            near => format!("did you mean {}?", near.join(" or ")),
        };
        warn(printable_line(format!("no variable is called {}; {advice}", quoted(name))));
    }
    if unknown.len() > MOST_WARNINGS {
        let more = (unknown.len() - MOST_WARNINGS) as u64;
        warn(format!("there is no variable for {} either", counted(more, "more name")));
    }
}

fn near(name: &str, variables: &[Variable]) -> Vec<String> {
    // As it would be written in C.
    let name = name.to_lowercase().replace("->", ".");
    let last_part = |name: &str| name.rsplit(['.', ':']).next().unwrap_or_default().to_owned();
    let likeness = |variable: &Variable| {
        let whole = variable.name.to_lowercase();
        let like = |other: &str| strsim::normalized_damerau_levenshtein(&name, other);
        let akin = whole.contains(&name) || last_part(&whole) == last_part(&name);
        let types = variable.type_names.iter().map(|other| like(&other.to_lowercase()));
        let best = types.fold(like(&whole).max(like(&last_part(&whole))), f64::max);
        if akin { best.max(NEAR) } else { best }
    };
    let mut scored: Vec<_> = variables.iter().map(|v| (likeness(v), v)).collect();
    scored.retain(|&(score, _)| score >= NEAR);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.watched.cmp(&a.1.watched)));
    scored.iter().take(MOST_SUGGESTIONS).map(|(_, variable)| quoted(&variable.name)).collect()
}

#[cfg(test)]
mod tests {
    use statewalk_model::StateKind;

    use super::*;

    #[test]
    fn slips_and_c_expressions_find_their_variable() {
        let variables = ["conn.state", "item.flags"]
            .map(|name| Variable::new(name.into(), StateKind::Assigned, true, ""));
        for name in ["conn.stat", "staet", "c->state", "STATE", "conn"] {
            assert_eq!(near(name, &variables), ["conn.state"], "{name}");
        }
        assert!(near("phase", &variables).is_empty());
    }
}
