//! Decides from a whole program's facts whether a variable may be state. Experiments decide if it is.

use std::collections::{BTreeMap, BTreeSet};

use statewalk_model::states::record::Fact;
use statewalk_model::states::{Kind, Shape, Site, Variable};

use super::{Facts, Id};

/// How many setters, copies and results a value is followed back through.
const DEPTH: usize = 4;

/// The values that reach a variable.
#[derive(Default)]
struct Values {
    names: BTreeMap<i64, Id>,
    enums: BTreeSet<Id>,
    has_truth: bool,
    has_other: bool,
}

impl Values {
    /// Follows parameters, and if `copies` also other variables and the results of functions.
    fn reaching(facts: &Facts, variable: Id, copies: bool) -> Self {
        let mut values = Self::default();
        let mut seen = BTreeSet::from([variable]);
        let mut level = vec![variable];
        for _ in 0..=DEPTH {
            for fact in std::mem::take(&mut level).into_iter().flat_map(|id| facts.of(id)) {
                match *fact {
                    Fact::Named(value, name) => drop(values.names.entry(value).or_insert(name)),
                    Fact::Holds(id) | Fact::Converted(id) => {
                        values.enums.insert(id);
                        for member in facts.of(id) {
                            if let Fact::Member(_, value, name) = *member {
                                values.names.entry(value).or_insert(name);
                            }
                        }
                    }
                    Fact::Borrows(id) => drop(values.enums.insert(id)),
                    Fact::Passed(id) => level.extend(seen.insert(id).then_some(id)),
                    Fact::Copied(id) if copies => level.extend(seen.insert(id).then_some(id)),
                    Fact::Truth => values.has_truth = true,
                    Fact::Copied(_) | Fact::Other | Fact::Arithmetic => values.has_other = true,
                    _ => {}
                }
            }
        }
        values
    }

    /// Whether they are 1 and perhaps 0. Memory often starts as 0 without an assignment.
    fn are_truths(&self) -> bool {
        !self.has_other
            && self.names.keys().all(|value| matches!(value, 0 | 1))
            && (self.has_truth || self.names.contains_key(&1))
    }
}

pub(super) fn judge(facts: &Facts, id: Id) -> Variable {
    let own = facts.of(id);
    let has = |wanted: fn(&Fact<Id>) -> bool| own.iter().any(wanted);
    let is_compared = has(|it| matches!(it, Fact::Compared(..)));
    let is_computed = has(|it| matches!(it, Fact::Arithmetic));
    let mut values = Values::reaching(facts, id, false);
    let assigned = values.names.len();
    // A state may come from a function that works out the next one, but so does many a length.
    if is_compared && (!is_computed || assigned >= 2) {
        for (value, name) in Values::reaching(facts, id, true).names {
            values.names.entry(value).or_insert(name);
        }
    }
    let is_flag =
        !is_computed && (values.are_truths() || Values::reaching(facts, id, true).are_truths());
    let has_place = has(|it| matches!(it, Fact::Placed));
    let is_word =
        has_place && has(|it| matches!(it, Fact::Masked)) && has(|it| matches!(it, Fact::Bit(..)));

    let mut shape = Shape::Value;
    let (watched, reason) = if has(|it| matches!(it, Fact::Handler)) {
        shape = Shape::Handler;
        (true, "points to a function")
    } else if is_word {
        shape = Shape::Word;
        (false, "a word of flags, each of which is a variable")
    } else if has(|it| matches!(it, Fact::Holds(_))) {
        if values.names.len() < 2 {
            // One with none, such as `std::byte`, is only a number with a type of its own.
            (false, "holds an enum with fewer than two values")
        } else {
            (true, "holds an enum")
        }
    } else if is_compared && values.names.len() >= 2 {
        (true, "is assigned named constants and compared with them")
    } else if assigned >= 3 && !is_computed {
        (true, "is assigned three or more named constants")
    } else if is_flag && !is_compared && !has(|it| matches!(it, Fact::Tested(_))) {
        (false, "a flag that is never tested")
    } else if is_flag && has_place {
        shape = Shape::Flag;
        (true, "a flag that is tested")
    } else if is_flag {
        (false, "a flag whose address is not known, so that no experiment can be made with it")
    } else if is_computed {
        (false, "takes part in arithmetic or bit operations")
    } else if assigned == 2 {
        (false, "has only two named values, and is compared with none")
    } else {
        (false, "has fewer than two named values")
    };

    let name = |id| facts.name(id).to_owned();
    let mut variable = Variable::new(name(id), Kind::Assigned, watched, reason);
    (variable.shape, variable.has_place) = (shape, has_place);
    for fact in own {
        match *fact {
            Fact::Site(file, line, function) => {
                variable.sites.push(Site { file: name(file), line, function: name(function) });
            }
            Fact::Compared(value, name) => drop(values.names.entry(value).or_insert(name)),
            _ => {}
        }
    }
    variable.sites.sort();
    variable.values = values.names.into_iter().map(|(value, id)| (value, name(id))).collect();
    if is_flag && values.enums.is_empty() {
        for (value, name) in [(0, "false"), (1, "true")] {
            variable.values.entry(value).or_insert_with(|| name.into());
        }
    }
    let of_enums = values.enums.iter().flat_map(|id| facts.of(*id));
    let type_names =
        of_enums.filter_map(|it| if let Fact::Called(id) = it { Some(name(*id)) } else { None });
    variable.type_names = type_names.collect::<BTreeSet<_>>().into_iter().collect();
    variable
}

/// A variable for each named bit of `word`. A bit with several names goes by the first.
pub(super) fn bits(facts: &Facts, id: Id, word: &Variable) -> Vec<Variable> {
    let mut names = BTreeMap::new();
    for fact in facts.of(id).iter().filter(|_| word.shape == Shape::Word) {
        if let Fact::Bit(number @ ..64, name) = *fact {
            let (name, first) = (facts.name(name), names.entry(number).or_insert(facts.name(name)));
            *first = name.min(*first);
        }
    }
    let variable = |(number, name)| Variable {
        shape: Shape::Bit(number),
        has_place: true,
        values: [(0, "clear".into()), (1, "set".into())].into(),
        sites: word.sites.clone(),
        ..Variable::new(format!("{}.{name}", word.name), Kind::Assigned, true, "a named bit")
    };
    names.into_iter().map(variable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use statewalk_model::states::record::Record;

    /// Whether the variable `name` is watched, given its facts and those of the function `f`.
    fn is_watched(name: &str, own: &[Fact<String>], of_f: &[Fact<String>]) -> bool {
        let mut record = Record::default();
        record.add(name, Fact::Site("a.c".into(), 1, "main".into()));
        own.iter().for_each(|fact| record.add(name, fact.clone()));
        of_f.iter().for_each(|fact| record.add("f", fact.clone()));
        let mut facts = Facts::default();
        facts.add(record.encode().as_bytes()).unwrap();
        facts.variables()[0].watched
    }

    #[test]
    fn named_values_count_if_they_are_compared_or_many() {
        let named = [1, 2, 3].map(|value| Fact::Named(value, format!("V{value}")));
        let compared = Fact::Compared(1, "V1".into());
        let (passed, copied) = (Fact::Passed("f".into()), Fact::Copied("f".into()));
        for (own, count, watched) in [
            (vec![passed.clone()], 3, true),
            (vec![passed.clone()], 2, false),
            (vec![passed.clone(), Fact::Arithmetic], 3, false),
            (vec![passed.clone(), Fact::Arithmetic, compared.clone()], 2, true),
            (vec![passed, compared.clone()], 1, false),
            (vec![copied.clone()], 3, false),
            (vec![copied.clone(), compared.clone()], 2, true),
            (vec![copied, compared, Fact::Arithmetic], 3, false),
        ] {
            assert_eq!(is_watched("x", &own, &named[..count]), watched, "{own:?} {count}");
        }
    }

    #[test]
    fn an_enum_needs_two_values() {
        let members = [0, 1].map(|at| Fact::Member(at, at.into(), format!("V{at}")));
        let own = [Fact::Holds("f".into())];
        assert_eq!([0, 1, 2].map(|n| is_watched("x", &own, &members[..n])), [false, false, true]);
    }

    #[test]
    fn a_flag_must_be_tested_and_have_a_place() {
        let own = [Fact::Copied("f".into()), Fact::Placed, Fact::Tested("main".into())];
        assert!(is_watched("s.ready", &own, &[Fact::Zero, Fact::Truth]));
        assert!(!is_watched("s.ready", &own[..2], &[Fact::Truth]));
        assert!(!is_watched("s.ready", &[own[0].clone(), own[2].clone()], &[Fact::Truth]));
        assert!(!is_watched("s.ready", &own, &[Fact::Truth, Fact::Other]));
    }
}
