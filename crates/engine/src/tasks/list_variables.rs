//! Finds the variables that a target has.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::states::Lifetime;
use statewalk_model::{RunOptions, Variable};

use super::{Kind, Task};
use crate::session::{Session, diagnosis, warn_of_selection};

/// Gives all the variables, watched or not.
#[derive(Serialize, Deserialize)]
pub struct ListVariables;

impl Task for ListVariables {
    const KIND: Kind = Kind::ListVariables;
    type Event = ();
    type Output = Vec<Variable>;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        std::iter::empty()
    }
}

pub(crate) fn perform(session: &mut Session, _: ListVariables) -> Result<Vec<Variable>> {
    diagnosis::require_coverage(session)?;
    // Annotations and response codes are known only once they have been reported.
    if let Some(start) = session.runner.snapshot(&[]) {
        let probe = diagnosis::probe(session);
        session.board.set_running(&probe.steps);
        session.runner.run(&start, &probe.steps, RunOptions::default());
    }
    warn_of_selection(session);
    let mut variables = session.runner.variables().to_vec();
    for variable in
        variables.iter_mut().filter(|it| it.watched && it.lifetime == Lifetime::Fleeting)
    {
        variable.reason = "so far it was gone whenever the target waited for a message".into();
        variable.watched = false;
    }
    Ok(variables)
}
