//! `blockers.json`: what kept the search from more code, when `coverage` last looked.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, stored};

/// What a branch needs to go its other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// Other messages.
    Input,
    /// Another value in a variable that only start-up sets.
    Setting,
    /// A system call or an allocation that fails.
    FailingCall,
    /// Another result of a dial or a lookup.
    Backend,
    /// A file that is there, or is not.
    File,
}

/// A branch that runs reach and that always goes one way, or all those of one setting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocker {
    /// The unreached lines behind it, with those of the functions that are called there.
    pub lines_behind: usize,
    /// What it waits on.
    pub waits_on: Obstacle,
    /// The variable of a setting, or the function that is called.
    pub name: Option<String>,
    /// How many branches it stands for. The rest is of the one with the most behind it.
    pub branches: usize,
    /// The source of its condition.
    pub condition: String,
    /// Its function.
    pub function: String,
    /// Its source file.
    pub file: String,
    /// The first line of its condition.
    pub line: u32,
}

/// The content of the file.
#[derive(Serialize, Deserialize)]
pub(crate) struct BlockerList {
    pub blockers: Vec<Blocker>,
}

impl Blocker {
    /// The name of the file in a campaign's folder.
    pub const FILE: &str = "blockers.json";

    /// Such as `the setting config->limit`.
    pub fn obstacle(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        match self.waits_on {
            Obstacle::Input => "the input".into(),
            Obstacle::Setting if self.branches > 1 => {
                format!("the setting {name}, in {} branches", self.branches)
            }
            Obstacle::Setting => format!("the setting {name}"),
            Obstacle::FailingCall => format!("a failing call of {name}"),
            Obstacle::Backend => format!("a backend, through {name}"),
            Obstacle::File => format!("a file, through {name}"),
        }
    }

    /// Writes `all` to a campaign's `folder`, which another process may be using.
    pub fn record(all: &[Self], folder: &Path) -> Result<(), Error> {
        stored::write_unlocked(folder, Self::FILE, &BlockerList { blockers: all.into() })
    }
}
