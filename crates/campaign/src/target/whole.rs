//! A target on its way to a worker.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use statewalk_model::Target;

use super::RecordedTarget;

/// A target with all of its environment, for another process of statewalk. It is never stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct WholeTarget {
    /// All but the environment.
    pub record: RecordedTarget,
    environment: Vec<(OsString, OsString)>,
}

impl WholeTarget {
    /// Loses nothing of `target`.
    pub fn new(target: &Target) -> Self {
        Self { record: RecordedTarget::new(target), environment: target.environment.clone() }
    }

    /// The target again.
    pub fn restore(&self) -> Target {
        Target { environment: self.environment.clone(), ..self.record.restore() }
    }
}
