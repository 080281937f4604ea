//! Finds out which kinds of message a server accepts in which state, by sending each in each.
//!
//! The states are those that the seeds pass through. A message is accepted if its reply begins as it
//! does where the seeds send it, and otherwise than the reply to nonsense.

use statewalk_campaign::{Acceptance, AcceptanceRow, Accepted, Exposure};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::text::escape;
use statewalk_model::{Check, Effort, Failure, Outcome, RunOptions};
use statewalk_search::Entry;

use super::protocol::{Event, send};
use crate::session::Session;
use crate::transcript::value_name;

const MOST_STATES: usize = 16;
const MOST_KINDS: usize = 32;
/// So many kinds of message of the corpus are tried, as most are nonsense.
const MOST_TRIED: usize = 256;
const LONGEST_WORD: usize = 24;
/// A state is named by so many of the messages before it.
const NAMED_MESSAGES: usize = 3;
const NONSENSE: &[u8] = b"statewalk\r\n";
/// The message has had its reply all the same.
const BROKEN_RULE: Outcome =
    Outcome::Failed(Failure::Violation { check: Check::Rule, is_lead: false });
const FUEL: u64 = 2_000_000;
/// The table is made when the search has cost this much, and again each time that has grown 4 times.
const FIRST_DUE: u64 = 10_000_000_000;

/// The first word of text, or else the first byte.
fn kind_of(bytes: &[u8]) -> String {
    let word = bytes.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let is_word =
        word.len() <= LONGEST_WORD && word.iter().all(u8::is_ascii_graphic) && !word.is_empty();
    if is_word {
        escape(word)
    } else {
        bytes.first().map(|it| format!("{it:#04x}")).unwrap_or_default()
    }
}

/// A state that a seed passes through.
struct State {
    steps: Vec<Step>,
    /// The kinds of the messages that lead to it.
    path: Vec<String>,
}

/// One message that stands for its kind.
struct Kind {
    name: String,
    message: Vec<u8>,
    /// The states in which the seeds send it, by their indices.
    homes: Vec<usize>,
}

pub struct AcceptanceCheck {
    states: Vec<State>,
    kinds: Vec<Kind>,
    due: u64,
}

/// The start of the reply to `message` in `state`, and whether the connection is then closed.
fn answer(session: &mut Session, state: &State, message: &[u8]) -> Option<(String, bool)> {
    let sent = [Step::send(message)];
    session.board.set_running(&[&state.steps[..], &sent].concat());
    let snapshot = session.runner.snapshot(&state.steps)?;
    let options = RunOptions { effort: Effort::Quick { fuel: FUEL }, ..RunOptions::default() };
    let run = Some(session.runner.run(&snapshot, &sent, options))
        .filter(|it| it.outcome == Outcome::Completed || it.outcome == BROKEN_RULE)?;
    run.steps.first().filter(|it| !it.skipped).map(|record| (kind_of(&run.replies), record.closed))
}

/// Such as `after USER, PASS (session.phase = READY)`.
fn name(session: &mut Session, state: &State) -> String {
    let skipped = state.path.len().saturating_sub(NAMED_MESSAGES);
    let mut name = match &state.path[skipped..] {
        [] => "at the start".into(),
        last => format!("after {}{}", if skipped > 0 { "..., " } else { "" }, last.join(", ")),
    };
    let start = session.runner.snapshot(&[]);
    let run = start.map(|start| session.runner.run(&start, &state.steps, RunOptions::default()));
    if let Some(&change) = run.and_then(|run| run.states.iter().rfind(|change| change.named)) {
        let variable = &session.runner.variables()[change.variable as usize];
        name += &format!(" ({} = {})", variable.name, value_name(variable, change.value));
    }
    name
}

impl AcceptanceCheck {
    pub fn new(seeds: &[Conversation]) -> Self {
        let mut check = Self { states: Vec::new(), kinds: Vec::new(), due: FIRST_DUE };
        for seed in
            seeds.iter().filter(|seed| !matches!(seed.steps.first(), Some(Step::Variant(_))))
        {
            // The greeting is then not taken for the first reply.
            let (mut steps, mut path) = (vec![Step::open(0)], Vec::new());
            for step in Step::split_check(&seed.steps).0.iter().take_while(|step| !step.is_live()) {
                if let Step::Send { connection: 0, bytes } = step {
                    let known = check.states.iter().position(|it| it.path == path);
                    if known.is_none() && check.states.len() < MOST_STATES {
                        check.states.push(State { steps: steps.clone(), path: path.clone() });
                    }
                    let home = check.states.iter().position(|it| it.path == path);
                    check.add(bytes, home);
                    path.push(kind_of(bytes));
                }
                steps.push(step.clone());
            }
        }
        check
    }

    fn add(&mut self, message: &[u8], home: Option<usize>) {
        let (name, has_room) = (kind_of(message), self.kinds.len() < MOST_TRIED);
        match self.kinds.iter_mut().find(|kind| kind.name == name) {
            Some(known) => known.homes.extend(home),
            None if has_room => {
                self.kinds.push(Kind { name, message: message.into(), homes: Vec::from_iter(home) })
            }
            None => {}
        }
    }

    /// Takes a new entry, which may have a command that no seed has.
    pub fn add_entry(&mut self, entry: &Entry) {
        if let Some(Step::Send { connection: 0, bytes }) = entry.conversation.steps.last()
            && entry.is_discovery
            && kind_of(bytes).bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            self.add(bytes, None);
        }
    }

    /// Sends the table if the search has cost enough, and once when the campaign `is_ending`.
    pub fn run_if_due(&mut self, session: &mut Session, (searched, is_ending): (u64, bool)) {
        if self.states.len() < 2 || self.due == u64::MAX || searched < self.due && !is_ending {
            return;
        }
        self.due = if is_ending { u64::MAX } else { searched.saturating_mul(4) };
        if let Some(table) = self.table(session) {
            send(Event::Acceptance(table));
        }
    }

    fn table(&self, session: &mut Session) -> Option<Acceptance> {
        let states = &self.states;
        let nonsense: Vec<_> =
            states.iter().map(|state| answer(session, state, NONSENSE)).collect();
        let mut columns: Vec<(&Kind, Vec<bool>)> = Vec::new();
        let count = |columns: &[(_, Vec<bool>)], state: usize| {
            columns.iter().filter(|it| it.1[state]).count()
        };
        let widest = |columns: &[_]| (0..states.len()).max_by_key(|&state| count(columns, state));
        for kind in &self.kinds {
            // A command that no seed has is most likely to work where most others do.
            let home = kind.homes.first().copied().or_else(|| widest(&columns))?;
            let usual = answer(session, &states[home], &kind.message);
            if session.board.stop_requested() {
                return None;
            } else if usual.is_some() && usual != nonsense[home] && columns.len() < MOST_KINDS {
                let accepts = |(state, nonsense): (&State, &Option<_>)| {
                    *nonsense != usual && answer(session, state, &kind.message) == usual
                };
                columns.push((kind, states.iter().zip(&nonsense).map(accepts).collect()));
            }
        }
        let most = count(&columns, widest(&columns)?);
        let mut rows: Vec<AcceptanceRow> = Vec::new();
        for (index, state) in states.iter().enumerate() {
            let is_narrow = 3 * count(&columns, index) <= 2 * most;
            let cell = |(kind, accepted): &(&Kind, Vec<bool>)| match accepted[index] {
                false => Accepted::No,
                true if is_narrow
                    && !kind
                        .homes
                        .iter()
                        .any(|&home| state.path.starts_with(&states[home].path)) =>
                {
                    Accepted::Early
                }
                true => Accepted::Yes,
            };
            let cells: Vec<_> = columns.iter().map(cell).collect();
            if rows.iter().all(|row| row.cells != cells) {
                let state = name(session, state);
                rows.push(AcceptanceRow {
                    state: session.secrets.hide_text(&state, Exposure::Message),
                    cells,
                });
            }
        }
        let hidden =
            |(kind, _): &(&Kind, _)| session.secrets.hide_text(&kind.name, Exposure::Message);
        Some(Acceptance { kinds: columns.iter().map(hidden).collect(), rows })
    }
}
