//! Turns a step's assignments into its changes of state, once the target has settled.

use statewalk_model::Connection;
use statewalk_model::states::{Change, Kind, Lifetime, Shape};

use super::objects::{Object, ObjectId, Objects, fitted};
use super::states::States;

/// An entry of the shim's log.
#[derive(Clone, Copy, Debug)]
pub(super) struct Assignment {
    pub variable: u32,
    pub value: i64,
    /// The copy that was assigned, if the log tells.
    pub object: Option<ObjectId>,
    /// What a word of flags or a handler held before, if the log tells, or else 0.
    pub before: u64,
    /// What it held when its process stopped running, unless it was gone by then.
    pub stored: Option<u64>,
}

impl States {
    /// Adds to [`Self::changes`] what was assigned to objects that outlast a step: this one, or an
    /// earlier one. An object passes to the speaker once its owner `has_left`.
    pub fn settle(&mut self, objects: &mut Objects, has_left: impl Fn(Connection) -> bool) {
        if self.assignments.is_empty() {
            return;
        }
        let mut assignments = std::mem::take(&mut self.assignments);
        objects.step += 1;
        let (speaker, step) = (objects.speaker, objects.step);
        for &Assignment { variable, value, object, before, stored } in &assignments {
            let Some((id, stored)) = object.zip(stored) else { continue };
            // Memory that holds something else by now has been used again.
            if self.is_read_when_settled(variable) || fitted(value as u64, id.place) == stored {
                let first = if self.is_read_when_settled(variable) { before } else { stored };
                let new = Object { owner: speaker, stored: first, earlier: None, step };
                objects.all.entry(id).or_insert(new);
            }
        }
        for assignment in &assignments {
            let Assignment { variable, value, object, stored, .. } = *assignment;
            let Some(object) = object.and_then(|id| objects.all.get_mut(&id)) else {
                // The user vouches for a variable that they have added.
                let is_kept = self.variables[variable as usize].kind != Kind::Assigned;
                if object.is_none() || is_kept && !self.is_read_when_settled(variable) {
                    self.change(variable, value, speaker);
                } else {
                    let lifetime = &mut self.variables[variable as usize].lifetime;
                    *lifetime = Lifetime::Fleeting.max(*lifetime);
                }
                continue;
            };
            if object.owner != speaker && has_left(object.owner) {
                object.owner = speaker;
            }
            let (before, owner) = (object.stored, object.owner);
            if let Some(now) = stored.filter(|now| *now != before) {
                let is_first = object.step == step && before == 0;
                (object.stored, object.earlier) = (now, Some(before).filter(|_| !is_first));
            }
            object.step = step;
            self.changes_between(assignment, before, object.stored, owner);
        }
        for gone in assignments.drain(..).filter(|it| it.stored.is_none()) {
            gone.object.and_then(|id| objects.all.remove(&id));
        }
        objects.forget_oldest();
        self.assignments = assignments;
    }

    /// Whether only its value at the end of a step counts. A bit that is set and cleared again
    /// within one says nothing of the next.
    fn is_read_when_settled(&self, variable: u32) -> bool {
        matches!(self.variables[variable as usize].shape, Shape::Word | Shape::Handler)
    }

    fn changes_between(&mut self, made: &Assignment, before: u64, now: u64, owner: Connection) {
        match self.variables[made.variable as usize].shape {
            Shape::Word | Shape::Handler if before == now => {}
            Shape::Word => {
                self.change(made.variable, now as i64, owner);
                for index in 0..self.bits[&made.variable].len() {
                    let (number, bit) = self.bits[&made.variable][index];
                    if (before ^ now) >> number & 1 == 1 {
                        self.change(bit, (now >> number & 1) as i64, owner);
                    }
                }
            }
            Shape::Value | Shape::Flag | Shape::Bit(_) | Shape::Handler => {
                self.change(made.variable, made.value, owner)
            }
        }
    }

    pub(super) fn change(&mut self, index: u32, value: i64, owner: Connection) {
        let variable = &mut self.variables[index as usize];
        if variable.watched {
            variable.lifetime = Lifetime::Lasting;
            let named = variable.values.contains_key(&value);
            self.changes.push(Change { variable: index, kind: variable.kind, named, owner, value });
        }
    }
}
