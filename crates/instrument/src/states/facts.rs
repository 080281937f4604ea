//! What each compiled file says of its assignments, gathered from linked programs.

use std::io;
use std::path::Path;

use super::Variable;

/// The facts of some modules together.
#[derive(Debug, Default)]
pub struct Facts;

impl Facts {
    /// Adds those of an executable or a shared library. One that has none adds nothing.
    pub fn read(&mut self, _module: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Every variable with an instrumented assignment, by name. Those that look like state are
    /// `watched`.
    pub fn variables(&self) -> Vec<Variable> {
        Vec::new()
    }
}
