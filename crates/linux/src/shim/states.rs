//! Numbers the target's state variables, and takes their changes from the shim's log.

use std::path::Path;

use rustc_hash::FxHashMap;
use statewalk_machine::Machine;
use statewalk_model::abi::{CHANGES_PER_VARIABLE, LoggedState};
use statewalk_model::states::{Change, Kind, Selection, Variable, key};

use super::{Facts, control};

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
    variables: Vec<Variable>,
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
        for variable in self.facts.variables() {
            let key = key(&variable.name);
            let index =
                self.by_key.get(&key).copied().unwrap_or_else(|| self.insert(key, variable));
            if self.variables[index as usize].watched {
                *control(machine).allowance(key) = CHANGES_PER_VARIABLE;
            }
        }
    }

    fn insert(&mut self, key: u64, mut variable: Variable) -> u32 {
        self.selection.apply(&mut variable);
        self.by_key.insert(key, self.variables.len() as u32);
        self.variables.push(variable);
        self.variables.len() as u32 - 1
    }

    /// Notes a value of a variable that is known only by its name.
    pub fn report(&mut self, name: &str, kind: Kind, value: i64) {
        // Apart from the fields and globals, and from an annotation of another kind on that line.
        let key = key(name) ^ (kind as u64 + 1);
        if !self.by_key.contains_key(&key) && self.reported < MOST_REPORTED {
            self.reported += 1;
            let reason =
                if kind == Kind::Response { "the codes in the replies" } else { "annotated" };
            self.insert(key, Variable::new(name.into(), kind, true, reason));
        }
        self.record(key, value);
    }

    fn record(&mut self, key: u64, value: i64) {
        let Some(&index) = self.by_key.get(&key) else { return };
        let variable = &self.variables[index as usize];
        if variable.watched {
            let named = variable.values.contains_key(&value);
            self.changes.push(Change { variable: index, kind: variable.kind, named, value });
        }
    }

    /// Empties the log. The process that wrote it is the active one.
    pub(super) fn collect(&mut self, machine: &mut Machine) {
        let count = std::mem::take(&mut control(machine).state_count) as usize;
        for index in 0..count {
            let Some(&LoggedState { key, value, source }) = control(machine).states.get(index)
            else {
                break;
            };
            match (source, LoggedState::annotation(source)) {
                (LoggedState::ASSIGNED, _) => {
                    *control(machine).allowance(key) = CHANGES_PER_VARIABLE;
                    self.record(key, value);
                }
                (LoggedState::SGFUZZ, _) => {
                    self.report(&format!("sgfuzz:{key}"), Kind::Reported, value)
                }
                (_, Some(kind)) => {
                    self.report(&String::from_utf8_lossy(name_at(machine, key)), kind, value)
                }
                _ => {}
            }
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
