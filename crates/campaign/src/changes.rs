//! `changes.json`: which of the lines that the latest `run` was directed at it has reached.

use std::path::Path;

use serde::{Deserialize, Serialize};
use statewalk_model::text::{counted, grouped};

use crate::{Blocker, Error, stored};

/// Lines with code that follow one another, and that all ran or all did not for one reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangedLines {
    /// Their file, from the repository's root where that is known.
    pub file: String,
    /// The first.
    pub first: u32,
    /// The last.
    pub last: u32,
    /// How many of those have code.
    pub lines: usize,
    /// The function that they are in.
    pub function: String,
    /// Whether they ran.
    pub reached: bool,
    /// Whether any of the function did.
    pub entered: bool,
    /// The branch that keeps runs from them, if one is known.
    pub blocker: Option<Blocker>,
}

/// The lines of `--diff` and `--focus`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    /// By file and line.
    pub changes: Vec<ChangedLines>,
}

impl ChangedLines {
    /// Such as `src/auth.c:10-14`.
    pub fn place(&self) -> String {
        let Self { file, first, last, .. } = self;
        if first == last { format!("{file}:{first}") } else { format!("{file}:{first}-{last}") }
    }

    /// Why they did not run.
    pub fn obstacle(&self) -> String {
        match &self.blocker {
            Some(it) => {
                format!("`{}` at {}:{} waits on {}", it.condition, it.file, it.line, it.obstacle())
            }
            None if self.entered => format!("no run took that way through {}", self.function),
            None => format!("no run called {}", self.function),
        }
    }
}

impl Changes {
    /// The name of the file in a campaign's folder.
    pub const FILE: &str = "changes.json";

    /// How many lines with code there are, of those that were `reached` or of the others.
    pub fn count(&self, reached: bool) -> u64 {
        self.changes.iter().filter(|it| it.reached == reached).map(|it| it.lines as u64).sum()
    }

    /// Such as `3 of 5 changed lines with code`, of which the first number were reached.
    pub fn tally(&self) -> String {
        let (reached, missed) = (self.count(true), self.count(false));
        format!("{} of {} with code", grouped(reached), counted(reached + missed, "changed line"))
    }

    /// Those of the campaign in `folder`, if its latest `run` was directed.
    pub fn read(folder: &Path) -> Result<Option<Self>, Error> {
        stored::unless_damaged(stored::read(&folder.join(Self::FILE)))
    }

    /// Writes them to a campaign's `folder`.
    pub fn record(&self, folder: &Path) -> Result<(), Error> {
        stored::write_unlocked(folder, Self::FILE, self)
    }

    /// Removes those of an earlier `run`.
    pub fn forget(folder: &Path) -> Result<(), Error> {
        let file = folder.join(Self::FILE);
        if file.exists() {
            std::fs::remove_file(&file).map_err(Error::io("remove", &file))
        } else {
            Ok(())
        }
    }
}
