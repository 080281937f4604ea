//! Remembers, while the shim's log is read, what each assigned object holds.
//!
//! A loop assigns the same few objects again and again, or all of a table, and looking at one is slow.

use statewalk_model::states::Place;

/// A step that gives one value to more evenly spaced objects than this fills a table, such as a pool
/// of free items. The first ones then stand for all.
const MOST_OF_A_TABLE: usize = 16;
/// How many of the objects that were looked at last are remembered.
const RECENT: usize = 16;

/// The assignments to one variable.
#[derive(Debug, Default)]
struct Seen {
    /// Their places, each with what it holds unless it is gone.
    places: Vec<(Place, Option<u64>)>,
    row: Row,
}

/// The latest new objects, as far as they are evenly spaced and have got the same value.
#[derive(Clone, Copy, Debug, Default)]
struct Row {
    last: u64,
    stride: u64,
    value: i64,
    length: usize,
}

impl Row {
    fn extend(&mut self, address: u64, value: i64) {
        let stride = address.wrapping_sub(self.last);
        let length = match self.length {
            1.. if value == self.value && stride == self.stride => self.length + 1,
            1.. if value == self.value => 2,
            _ => 1,
        };
        *self = Self { last: address, stride, value, length };
    }
}

#[derive(Debug, Default)]
pub(super) struct Copies {
    /// By the index of the variable.
    seen: Vec<Seen>,
    /// The variables that have any.
    assigned: Vec<u32>,
}

/// The object is one more of a table.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct InTable;

impl Copies {
    pub fn clear(&mut self) {
        for variable in self.assigned.drain(..) {
            let seen = &mut self.seen[variable as usize];
            seen.places.clear();
            seen.row = Row::default();
        }
    }

    /// What `look` has said of the copy of `variable` that is given `value`, or says now.
    pub fn stored(
        &mut self,
        variable: u32,
        place: Place,
        value: i64,
        look: impl FnOnce() -> Option<u64>,
    ) -> Result<Option<u64>, InTable> {
        if self.seen.len() <= variable as usize {
            self.seen.resize_with(variable as usize + 1, Seen::default);
        }
        let Seen { places, row } = &mut self.seen[variable as usize];
        if let Some(&(_, stored)) = places.iter().rev().take(RECENT).find(|it| it.0 == place) {
            return Ok(stored);
        }
        row.extend(place.address, value);
        if row.length > MOST_OF_A_TABLE {
            return Err(InTable);
        } else if places.is_empty() {
            self.assigned.push(variable);
        }
        let stored = look();
        places.push((place, stored));
        Ok(stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(number: usize) -> Place {
        Place { address: 8 * number as u64, shift: 0, width: 8 }
    }

    /// The variable 3 has got 0 in a table of 20.
    fn after_a_table() -> Copies {
        let mut copies = Copies::default();
        for number in 0..20 {
            let expected = if number < MOST_OF_A_TABLE { Ok(Some(7)) } else { Err(InTable) };
            assert_eq!(copies.stored(3, place(number), 0, || Some(7)), expected);
        }
        copies
    }

    #[test]
    fn a_table_hides_neither_known_copies_nor_other_variables() {
        let mut copies = after_a_table();
        assert_eq!(copies.stored(3, place(0), 0, || None), Ok(Some(7)));
        assert_eq!(copies.stored(1, place(20), 0, || None), Ok(None));
        copies.clear();
        assert_eq!(copies.stored(3, place(20), 0, || Some(8)), Ok(Some(8)));
    }

    #[test]
    fn a_table_hides_no_object_with_another_place_or_value() {
        assert_eq!(after_a_table().stored(3, place(63), 0, || Some(8)), Ok(Some(8)));
        assert_eq!(after_a_table().stored(3, place(20), 1, || Some(8)), Ok(Some(8)));
    }
}
