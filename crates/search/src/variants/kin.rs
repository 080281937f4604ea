//! Tells which settings belong together, from their names and their order in samples.

/// So many names before and after one in the samples are taken to be of its section.
const NEIGHBOURS: usize = 3;
/// A part that more names share, such as `max`, says nothing of what belongs together.
const MOST_SHARING: usize = 20;
const SHORTEST_PART: usize = 3;

/// `log` and `file` for `log_file`, `--log-file` and `LogFile`.
fn parts(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (character, previous) in name.chars().zip(" ".chars().chain(name.chars())) {
        spaced.extend((character.is_uppercase() && previous.is_lowercase()).then_some('_'));
        spaced.push(character.to_ascii_lowercase());
    }
    let parts = super::vocabulary::parts(&spaced);
    parts.filter(|part| part.len() >= SHORTEST_PART).map(String::from).collect()
}

/// Those of `known` that belong with `name`. `ordered` has names in the order of the samples.
pub fn kin<'a>(name: &str, known: &[&'a str], ordered: &[String]) -> Vec<&'a str> {
    let mut all = Vec::new();
    for part in parts(name) {
        let sharing: Vec<_> = known.iter().filter(|it| parts(it).contains(&part)).collect();
        all.extend(sharing.iter().filter(|_| sharing.len() <= MOST_SHARING).copied());
    }
    let ordered: Vec<_> =
        ordered.iter().filter_map(|it| known.iter().find(|own| *own == it)).collect();
    if let Some(at) = ordered.iter().position(|it| **it == name) {
        all.extend(
            ordered.iter().take(at + NEIGHBOURS + 1).skip(at.saturating_sub(NEIGHBOURS)).copied(),
        );
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_belong_together_by_a_part_or_by_their_place() {
        let known = ["LogFile", "--log-level", "port", "rotate"];
        let ordered = ["LogFile", "prose", "rotate"].map(String::from);
        assert_eq!(kin("log_format", &known, &ordered), ["LogFile", "--log-level"]);
        assert!(kin("rotate", &known, &ordered).contains(&"LogFile"));
    }
}
