//! The copies of state variables that have outlasted a step, each in its own object.
//!
//! An iterator's direction is assigned as a connection's state is. But when the target has settled,
//! the iterator is freed or lies on a dead part of the stack, and the connection is still there.

use rustc_hash::FxHashMap;
use statewalk_machine::{Machine, asan};
use statewalk_model::Connection;
use statewalk_model::states::{Place, Shape, Variable};

use crate::{Kernel, Outside};

/// Past so many, the half that has gone longest without a change is forgotten.
const MOST_OBJECTS: usize = 512;
/// No dead frame is looked for further below a stack pointer.
const DEEPEST_STACK: u64 = 8 << 20;
/// ASan's marks from this one on forbid all eight bytes.
const FIRST_FORBIDDING_MARK: u8 = 0x80;

/// One copy of a variable. A word of flags stands for its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct ObjectId {
    pub process: i32,
    pub variable: u32,
    pub place: Place,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Object {
    pub owner: Connection,
    /// Its bits when the target last settled, and the other ones that it had before those.
    pub stored: u64,
    pub earlier: Option<u64>,
    /// The step that last assigned it.
    pub step: u32,
}

/// The objects of one conversation. They are part of a snapshot.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    pub(super) all: FxHashMap<ObjectId, Object>,
    pub(super) step: u32,
    /// The connection of the step in progress, or of the last step that had one.
    pub speaker: Connection,
}

impl Objects {
    /// Becomes `saved`, in the memory that it has.
    pub fn rewind(&mut self, saved: &Self) {
        self.all.clone_from(&saved.all);
        (self.step, self.speaker) = (saved.step, saved.speaker);
    }

    pub(super) fn forget_oldest(&mut self) {
        if self.all.len() > MOST_OBJECTS {
            let mut ages: Vec<_> = self.all.iter().map(|(id, it)| (it.step, *id)).collect();
            ages.sort_unstable();
            ages[..MOST_OBJECTS / 2].iter().for_each(|(_, id)| _ = self.all.remove(id));
        }
    }
}

/// The low bits of `value` that fit in `place`.
pub(super) fn fitted(value: u64, place: Place) -> u64 {
    value & (u64::MAX >> (64 - place.width))
}

fn length(place: Place) -> usize {
    (usize::from(place.shift) + usize::from(place.width)).div_ceil(8)
}

/// The bytes that `place` is in, as one number.
fn read(place: Place, machine: &Machine) -> Option<u128> {
    let bytes = machine.view(place.address, length(place)).ok()?;
    Some(bytes.iter().rfold(0, |all, &byte| all << 8 | u128::from(byte)))
}

impl Kernel {
    /// What the active process has at `place`, unless that is freed or in a frame that has returned.
    pub(super) fn stored_at(&self, place: Place, machine: &Machine) -> Option<u64> {
        let bytes = read(place, machine)?;
        let mark = machine.view(asan::mark_of(place.address), 1).map_or(0, |mark| mark[0]);
        let mut own = self.threads.iter().filter(|(_, it)| Some(it.process) == self.active);
        let is_dead = own.any(|(_, thread)| {
            let below = thread.context.registers.stack_limit().wrapping_sub(place.address);
            below < DEEPEST_STACK
                && self.dead_stack(thread, machine).is_some_and(|it| it.contains(&place.address))
        });
        (mark < FIRST_FORBIDDING_MARK && !is_dead)
            .then(|| fitted((bytes >> place.shift) as u64, place))
    }

    /// Gives the copy of `variable` that was last assigned another value, as if by magic. There is
    /// no result if no copy is alive, or no other value is known.
    pub fn alter(
        &mut self,
        variable: u32,
        objects: &mut Objects,
        machine: &mut Machine,
        outside: &mut Outside,
    ) -> Option<()> {
        let holder = outside.states.holder_of(variable);
        let copies = objects.all.iter_mut().filter(|(id, _)| id.variable == holder);
        let (&id, object) = copies.max_by_key(|(id, object)| (object.step, **id))?;
        let other = other_value(&outside.states.variables()[variable as usize], object, id.place)?;
        let (process, _) = self.processes.iter().find(|(_, it)| it.id == id.process)?;
        self.switch_to(process, machine, outside);
        self.stored_at(id.place, machine).filter(|stored| *stored == object.stored)?;
        let flipped = u128::from(fitted(other ^ object.stored, id.place)) << id.place.shift;
        let bytes = (read(id.place, machine)? ^ flipped).to_le_bytes();
        object.stored = other;
        machine.write(id.place.address, &bytes[..length(id.place)]).ok()
    }
}

/// A value that the target could have given `object` itself.
fn other_value(variable: &Variable, object: &Object, place: Place) -> Option<u64> {
    match variable.shape {
        Shape::Bit(number) => Some(object.stored ^ 1 << number),
        Shape::Flag => Some(u64::from(object.stored == 0)),
        // A handler that is set once and for all is no state, though all would change without it.
        Shape::Handler | Shape::Word => object.earlier,
        Shape::Value => object.earlier.or_else(|| {
            let mut named = variable.values.keys().map(|&value| fitted(value as u64, place));
            named.find(|&value| value != object.stored)
        }),
    }
}
