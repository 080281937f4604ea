//! A file or folder that a step adds to those that the target can serve.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::escape;

/// What a `file` or `folder` step says.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServedFile {
    /// A relative path starts from the folder in which the target was started.
    pub path: Vec<u8>,
    /// A folder has none.
    pub contents: Option<Vec<u8>>,
}

/// The step's line.
impl fmt::Display for ServedFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = escape(&self.path);
        match &self.contents {
            Some(contents) => write!(out, "file \"{path}\" \"{}\"", escape(contents)),
            None => write!(out, "folder \"{path}\""),
        }
    }
}

/// A path that the target looked up in vain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    /// As a [`ServedFile`] has it.
    pub path: Vec<u8>,
    /// The first name in it that does not exist.
    pub name: Vec<u8>,
}
