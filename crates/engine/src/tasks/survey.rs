//! Watches the target start, for `statewalk init`.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::{Role, RunOptions};

use super::{Kind, Task};
use crate::session::Session;

/// Tells what a target does as it starts.
#[derive(Serialize, Deserialize)]
pub struct Survey;

impl Task for Survey {
    const KIND: Kind = Kind::Survey;
    type Event = ();
    type Output = Surveyed;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        std::iter::empty()
    }
}

/// What it does.
#[derive(Serialize, Deserialize)]
pub struct Surveyed {
    /// Where it takes its input, in words.
    pub role: String,
    /// Whether it dials for that.
    pub is_client: bool,
    /// The other sockets on which it listens.
    pub other_sockets: Vec<String>,
    /// What it has dialled in vain.
    pub backends: Vec<String>,
    /// The files that it has read, other than the system's.
    pub files: Vec<String>,
    /// Whether it was built with coverage.
    pub is_instrumented: bool,
    /// How many state variables are watched.
    pub variables: usize,
}

pub(crate) fn perform(session: &mut Session, _: Survey) -> Result<Surveyed> {
    let start = |it: &mut Session| it.run_fresh(&[], RunOptions::default(), false).map(drop);
    let (started, files) = session.watching_files(Vec::new(), start);
    started?;
    let startup = session.runner.startup();
    let others = startup.endpoints.iter().filter(|&&it| Some(it) != startup.role.served());
    Ok(Surveyed {
        role: startup.role.to_string(),
        is_client: matches!(startup.role, Role::Client(_)),
        other_sockets: others.map(ToString::to_string).collect(),
        backends: startup.traffic.refused.iter().map(ToString::to_string).collect(),
        files: files.read.into_iter().map(|read| read.file.path).collect(),
        is_instrumented: session.runner.is_instrumented(),
        variables: session.runner.variables().iter().filter(|it| it.watched).count(),
    })
}
