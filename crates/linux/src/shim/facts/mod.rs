//! What each compiled file says of its assignments, gathered from linked programs.

mod choice;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, elf};
use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_model::states::Variable;
use statewalk_model::states::record::{self, Fact, SECTION};

/// A name's number.
type Id = u32;

/// The facts of some modules together.
#[derive(Debug, Default)]
pub struct Facts {
    modules: FxHashSet<PathBuf>,
    ids: FxHashMap<Arc<str>, Id>,
    /// Each name, with the facts of which it is the subject.
    subjects: Vec<(Arc<str>, Vec<Fact<Id>>)>,
}

impl Facts {
    /// Adds those of an executable or a shared library. Tells whether there is anything new,
    /// which there is not if it has none or has been read before.
    pub fn read(&mut self, module: &Path) -> io::Result<bool> {
        if self.modules.contains(module) {
            return Ok(false);
        }
        let file = ReadCache::new(File::open(module)?);
        let section = || {
            let sections =
                elf::FileHeader64::<LittleEndian>::parse(&file)?.sections(LittleEndian, &file)?;
            let section = sections.section_by_name(LittleEndian, SECTION.as_bytes());
            section.map_or(Ok(&[][..]), |(_, section)| section.data(LittleEndian, &file))
        };
        let invalid = |problem: String| io::Error::new(io::ErrorKind::InvalidData, problem);
        let section =
            section().map_err(|error| invalid(format!("it is not a sound ELF file: {error}")))?;
        self.add(section).map_err(|problem| invalid(problem.into()))?;
        self.modules.insert(module.into());
        Ok(!section.is_empty())
    }

    fn add(&mut self, section: &[u8]) -> Result<(), &'static str> {
        let facts = record::decode(section, |name| {
            self.ids.get(name).copied().unwrap_or_else(|| {
                let (name, id) = (Arc::<str>::from(name), self.subjects.len() as Id);
                self.subjects.push((name.clone(), Vec::new()));
                self.ids.insert(name, id);
                id
            })
        })?;
        for (subject, fact) in facts {
            self.subjects[subject as usize].1.push(fact);
        }
        for (_, facts) in &mut self.subjects {
            facts.sort_unstable();
            facts.dedup();
        }
        Ok(())
    }

    /// Every variable with an instrumented assignment, by name, and just before a word of flags
    /// its bits. Those that may be state are `watched`.
    pub fn variables(&self) -> Vec<Variable> {
        let is_assigned = |id: &Id| matches!(self.of(*id).first(), Some(Fact::Site(..)));
        let ids = (0..self.subjects.len() as Id).filter(is_assigned);
        let mut variables = Vec::new();
        let mut ids: Vec<_> = ids.collect();
        ids.sort_unstable_by_key(|&id| self.name(id));
        for id in ids {
            let variable = choice::judge(self, id);
            variables.extend(choice::bits(self, id, &variable));
            variables.push(variable);
        }
        variables
    }

    fn name(&self, id: Id) -> &str {
        &self.subjects[id as usize].0
    }

    fn of(&self, id: Id) -> &[Fact<Id>] {
        &self.subjects[id as usize].1
    }
}
