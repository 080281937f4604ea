//! Numbered slots that are cheap to clone.

use std::rc::Rc;

/// Values by number. A clone shares them until one is changed, which is what makes a snapshot
/// of the kernel cheap. A new value takes the lowest free number.
#[derive(Debug)]
pub(crate) struct Table<T> {
    slots: Vec<Option<Rc<T>>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { slots: Vec::new() }
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self { slots: self.slots.clone() }
    }

    /// A rewind leaves most slots as they are, so only the others are touched.
    fn clone_from(&mut self, source: &Self) {
        self.slots.resize(source.slots.len(), None);
        for (slot, wanted) in self.slots.iter_mut().zip(&source.slots) {
            if slot.as_ref().map(Rc::as_ptr) != wanted.as_ref().map(Rc::as_ptr) {
                slot.clone_from(wanted);
            }
        }
    }
}

impl<T: Clone> Table<T> {
    pub fn insert(&mut self, value: T) -> usize {
        let index = self.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[index] = Some(Rc::new(value));
        index
    }

    pub fn remove(&mut self, index: usize) -> Option<T> {
        self.slots.get_mut(index)?.take().map(Rc::unwrap_or_clone)
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.slots.get(index)?.as_deref()
    }

    /// Copies the value if a snapshot shares it, so prefer [`Self::get`] until a change is sure.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.slots.get_mut(index)?.as_mut().map(Rc::make_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot.as_deref()?)))
    }

    /// One more than the highest number that may be in use.
    pub fn end(&self) -> usize {
        self.slots.len()
    }
}

impl<T: Clone> std::ops::Index<usize> for Table<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        self.get(index).expect("the kernel holds no number of a removed entry")
    }
}

impl<T: Clone> std::ops::IndexMut<usize> for Table<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.get_mut(index).expect("the kernel holds no number of a removed entry")
    }
}
