//! The findings that the user knows of already.

use serde::{Deserialize, Serialize};
use statewalk_symbols::Cause;

/// The findings that are passed over.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ignored {
    names: Vec<String>,
}

impl Ignored {
    /// Each is an id, a kind or a function.
    pub fn from_names(names: Vec<String>) -> Self {
        Self { names }
    }

    /// The names that were given, and the ids that they have led to.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether a failure with `cause` is passed over.
    pub fn covers(&self, cause: &Cause) -> bool {
        self.names.iter().any(|name| cause.is_called(name))
    }

    /// If an id names the saved failure with `cause`, takes in the id that its bug has now.
    pub fn follow(&mut self, cause: &Cause) {
        if self.names.iter().any(|name| cause.has_id(name)) && !self.names.contains(&cause.id()) {
            self.names.push(cause.id());
        }
    }
}
