//! The user's say in which variables are watched. It needs no rebuild.

use super::{Kind, Shape, Variable};

/// Each name is a variable's whole name, its last part as in SGFuzz's block list, or its enum.
/// The name of a word of flags means each of its bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Never watch these.
    pub block: Vec<String>,
    /// Watch these too, and do not demote them for being noisy.
    pub add: Vec<String>,
    /// If there are any, watch these and no others.
    pub only: Vec<String>,
}

impl Variable {
    /// Whether `name`, as a user would write it, means this variable.
    pub fn answers_to(&self, name: &str) -> bool {
        let is_last_part = |whole: &str| {
            let before = whole.strip_suffix(name);
            before.is_some_and(|before| before.is_empty() || before.ends_with(['.', ':']))
        };
        let word = self.name.rsplit_once('.').filter(|_| matches!(self.shape, Shape::Bit(_)));
        is_last_part(&self.name)
            || word.is_some_and(|(word, _)| is_last_part(word))
            || self.type_names.iter().any(|type_name| type_name == name)
    }
}

impl Selection {
    /// Overrules what was decided from the variable's facts.
    pub fn apply(&self, variable: &mut Variable) {
        let listed = |names: &[String]| names.iter().any(|name| variable.answers_to(name));
        let (watched, reason) = if listed(&self.block) {
            (false, "blocked by the user")
        } else if listed(&self.add) || listed(&self.only) {
            (true, "added by the user")
        } else if !self.only.is_empty() {
            (false, "not among those that the user named")
        } else {
            return;
        };
        (variable.watched, variable.reason) = (watched, reason.into());
        if watched && variable.kind == Kind::Assigned {
            variable.kind = Kind::Reported;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_whole_or_a_last_part_or_a_type() {
        let mut variable = Variable::new("conn.old_state".into(), Kind::Assigned, true, "");
        variable.type_names.push("conn_states".into());
        let answers = ["conn.old_state", "old_state", "conn_states", "state", "conn", ""]
            .map(|name| variable.answers_to(name));
        assert_eq!(answers, [true, true, true, false, false, false]);
    }

    #[test]
    fn blocking_outranks_adding() {
        let watched = |block: &[&str], add: &[&str], only: &[&str], chosen| {
            let [block, add, only] =
                [block, add, only].map(|names| names.iter().map(|name| name.to_string()).collect());
            let mut variable = Variable::new("a".into(), Kind::Assigned, chosen, "");
            Selection { block, add, only }.apply(&mut variable);
            variable.watched
        };
        assert!(
            watched(&[], &["a"], &[], false)
                && watched(&[], &[], &["a"], false)
                && watched(&["b"], &[], &[], true)
        );
        assert!(
            !watched(&["a"], &["a"], &[], true)
                && !watched(&[], &[], &["b"], true)
                && !watched(&[], &["b"], &[], false)
        );
    }
}
