//! What a worker tells the process that started it. Both are the same executable.

use serde::{Deserialize, Serialize};

/// One line of JSON on a worker's standard output. `E` and `O` are its task's event and output.
#[derive(Serialize, Deserialize)]
pub enum Message<E, O> {
    Notice(Notice),
    Event(E),
    /// The last message of a worker that did its task, or could not.
    Finished(Result<O, String>),
    /// The last message of a worker that is about to die.
    Panic(String),
}

/// What a worker may say during any task.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// The next lines of a transcript.
    Transcript(String),
    /// Something for the user to know.
    Note(String),
    /// Something for the user to mend.
    Warning(String),
    /// How many runs of the task are done.
    Progress(u64),
}
