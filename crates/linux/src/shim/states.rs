//! Numbers the target's state variables, and takes their changes from the shim's log.

use std::path::Path;

use rustc_hash::FxHashMap;
use statewalk_machine::Machine;
use statewalk_model::Connection;
use statewalk_model::abi::{CHANGES_PER_VARIABLE, LoggedState};
use statewalk_model::states::{Change, Kind, Selection, Shape, Variable, key};

use super::copies::Copies;
use super::handlers::{Handlers, is_code};
use super::objects::{ObjectId, fitted};
use super::settling::Assignment;
use super::{Facts, control};
use crate::Kernel;

/// The most variables that a target can report by name, and the longest name.
const MOST_REPORTED: usize = 4096;
const LONGEST_NAME: u64 = 256;

/// The variables of every module seen, and their changes.
#[derive(Debug, Default)]
pub struct States {
    /// The changes so far, in order.
    pub changes: Vec<Change>,
    /// The user's choices. They apply to variables that are not known yet.
    pub selection: Selection,
    /// Why a module's variables could not be read.
    pub errors: Vec<String>,
    pub(super) variables: Vec<Variable>,
    /// What has been logged since the target last settled.
    pub(super) assignments: Vec<Assignment>,
    /// For each word of flags, the number and the variable of each named bit.
    pub(super) bits: FxHashMap<u32, Vec<(u32, u32)>>,
    copies: Copies,
    handlers: Handlers,
    by_key: FxHashMap<u64, u32>,
    facts: Facts,
    reported: usize,
    started: bool,
}

impl States {
    /// Every variable known, watched or not. The list only grows.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Chooses among the variables of all that start-up has loaded, and begins to watch them.
    pub fn start(&mut self, machine: &mut Machine) {
        if !std::mem::replace(&mut self.started, true) {
            self.choose(machine);
        }
    }

    pub(super) fn add_module(&mut self, path: &Path, machine: &mut Machine) {
        match self.facts.read(path) {
            Ok(true) if self.started => self.choose(machine),
            Ok(_) => {}
            Err(error) => self.errors.push(format!("{}: {error}", path.display())),
        }
    }

    /// A verdict stands once it is made, or a run would depend on what earlier ones had loaded.
    fn choose(&mut self, machine: &mut Machine) {
        let mut bits = Vec::new();
        // The bits of a word come just before it.
        for variable in self.facts.variables() {
            let (key, shape) = (key(&variable.name), variable.shape);
            let known = self.by_key.get(&key).copied();
            if let Shape::Bit(_) = shape {
                bits.push(variable);
                continue;
            }
            let (index, bits) =
                (known.unwrap_or_else(|| self.insert(key, variable)), bits.split_off(0));
            if known.is_none() && shape == Shape::Word {
                let bits = bits.into_iter().filter_map(|bit| {
                    let Shape::Bit(number) = bit.shape else { return None };
                    Some((number, self.insert(self::key(&bit.name), bit)))
                });
                let bits = bits.collect();
                self.bits.insert(index, bits);
            }
            let bits = self.bits.get(&index).into_iter().flatten().map(|&(_, bit)| bit);
            if bits.chain([index]).any(|it| self.variables[it as usize].watched) {
                *control(machine).allowance(key) = CHANGES_PER_VARIABLE;
            }
        }
    }

    /// The word that `variable` is a bit of, or else that variable itself.
    pub(super) fn holder_of(&self, variable: u32) -> u32 {
        let word = self.bits.iter().find(|(_, bits)| bits.iter().any(|it| it.1 == variable));
        word.map_or(variable, |(word, _)| *word)
    }

    fn insert(&mut self, key: u64, mut variable: Variable) -> u32 {
        self.selection.apply(&mut variable);
        self.by_key.insert(key, self.variables.len() as u32);
        self.variables.push(variable);
        self.variables.len() as u32 - 1
    }

    /// Notes a value of a variable that is known only by its name, after the target has settled.
    pub fn report(&mut self, name: &str, kind: Kind, value: i64, owner: Connection) {
        if let Some(variable) = self.named(name, kind) {
            self.change(variable, value, owner);
        }
    }

    fn named(&mut self, name: &str, kind: Kind) -> Option<u32> {
        // Apart from the fields and globals, and from an annotation of another kind on that line.
        let key = key(name) ^ (kind as u64 + 1);
        if !self.by_key.contains_key(&key) && self.reported < MOST_REPORTED {
            self.reported += 1;
            let reason =
                if kind == Kind::Response { "the codes in the replies" } else { "annotated" };
            self.insert(key, Variable::new(name.into(), kind, true, reason));
        }
        self.by_key.get(&key).copied()
    }

    /// Drops what has been logged, as it is a peer's.
    pub fn discard(&mut self) {
        self.assignments.clear();
    }

    /// Empties the log. It was written by the active process of `kernel`, which has this id.
    pub(super) fn collect(&mut self, kernel: &Kernel, process: i32, machine: &mut Machine) {
        let count = std::mem::take(&mut control(machine).state_count) as usize;
        self.copies.clear();
        for index in 0..count {
            let Some(&LoggedState { key, mut value, source }) = control(machine).states.get(index)
            else {
                break;
            };
            let place = LoggedState::place(source);
            let variable = match (source, LoggedState::annotation(source)) {
                _ if source == LoggedState::ASSIGNED || place.is_some() => {
                    *control(machine).allowance(key) = CHANGES_PER_VARIABLE;
                    self.by_key.get(&key).copied()
                }
                (LoggedState::SGFUZZ, _) => self.named(&format!("sgfuzz:{key}"), Kind::Reported),
                (_, Some(kind)) => {
                    self.named(&String::from_utf8_lossy(name_at(machine, key)), kind)
                }
                _ => None,
            };
            let Some(variable) = variable else { continue };
            let object = place.map(|place| ObjectId { process, variable, place });
            let look = |place| {
                self.copies.stored(variable, place, value, || kernel.stored_at(place, machine))
            };
            let Ok(stored) = place.map_or(Ok(None), look) else { continue };
            let mut before = place
                .filter(|_| LoggedState::is_before(source))
                .map_or(0, |it| fitted(value as u64, it));
            let Variable { shape, values, .. } = &mut self.variables[variable as usize];
            if let Some(address) = stored.filter(|_| *shape == Shape::Handler) {
                // A new object may hold anything.
                before = Some(before).filter(|&it| is_code(it, machine)).unwrap_or(0);
                let name = self.handlers.name(address, machine);
                // The number is the same in every build, and small enough for any reader of JSON.
                value = (self::key(name) >> 16) as i64;
                values.entry(value).or_insert_with(|| name.into());
            }
            self.assignments.push(Assignment { variable, value, object, before, stored });
        }
    }
}

fn name_at(machine: &Machine, address: u64) -> &[u8] {
    let to_page_end = statewalk_machine::PAGE - address % statewalk_machine::PAGE;
    let bytes = [LONGEST_NAME, to_page_end]
        .into_iter()
        .find_map(|length| machine.view(address, length as usize).ok());
    bytes.unwrap_or_default().split(|&byte| byte == 0).next().unwrap_or_default()
}
