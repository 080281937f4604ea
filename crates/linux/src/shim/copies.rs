//! Remembers, while the shim's log is read, what each assigned object holds.
//!
//! A loop assigns the same few objects again and again, and looking at one is slow.

use smallvec::SmallVec;
use statewalk_model::states::Place;

/// A step that assigns a variable in more objects than this goes through a table, such as a pool of
/// free items. The first ones then stand for all.
const MOST_COPIES: usize = 16;

/// The places at which one variable was assigned, each with what it holds unless it is gone.
type Seen = SmallVec<[(Place, Option<u64>); 4]>;

#[derive(Debug, Default)]
pub(super) struct Copies {
    /// By the index of the variable.
    seen: Vec<Seen>,
    /// The variables that have any.
    assigned: Vec<u32>,
}

/// The variable has been assigned in too many other objects.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct TooMany;

impl Copies {
    pub fn clear(&mut self) {
        self.assigned.drain(..).for_each(|variable| self.seen[variable as usize].clear());
    }

    /// What `look` has said of this copy of `variable`, or says now.
    pub fn stored(
        &mut self,
        variable: u32,
        place: Place,
        look: impl FnOnce() -> Option<u64>,
    ) -> Result<Option<u64>, TooMany> {
        if self.seen.len() <= variable as usize {
            self.seen.resize_with(variable as usize + 1, Seen::new);
        }
        let seen = &mut self.seen[variable as usize];
        if let Some(&(_, stored)) = seen.iter().find(|it| it.0 == place) {
            return Ok(stored);
        } else if seen.len() == MOST_COPIES {
            return Err(TooMany);
        } else if seen.is_empty() {
            self.assigned.push(variable);
        }
        let stored = look();
        seen.push((place, stored));
        Ok(stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_hides_neither_known_copies_nor_other_variables() {
        let place = |number: usize| Place { address: 8 * number as u64, shift: 0, width: 8 };
        let mut copies = Copies::default();
        for number in 0..MOST_COPIES {
            assert_eq!(copies.stored(3, place(number), || Some(7)), Ok(Some(7)));
        }
        assert_eq!(copies.stored(3, place(MOST_COPIES), || Some(8)), Err(TooMany));
        assert_eq!(copies.stored(3, place(0), || None), Ok(Some(7)));
        assert_eq!(copies.stored(1, place(0), || None), Ok(None));
        copies.clear();
        assert_eq!(copies.stored(3, place(MOST_COPIES), || Some(8)), Ok(Some(8)));
    }
}
