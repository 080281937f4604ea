//! Plays the conversations that it is sent, and tells what the other end would see of each.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use statewalk_conversation::{Connection, Conversation, Step};
use statewalk_model::{Outcome, Run, RunOptions, StepRecord};
use statewalk_symbols::{EdgeMap, Place};

use super::{Kind, Task};
use crate::outbox::{emit, hidden_text};
use crate::session::Session;
use crate::transcript;

/// So much of what a connection gets in one step is compared.
const LONGEST_REPLY: usize = 64 << 10;
/// So many edges vote on where a difference is.
const MOST_VOTES: usize = 64;

/// Answers each [`Request`] on its standard input, until that ends.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Observe {
    /// The nanoseconds that each system call takes beyond the usual.
    pub call_delay: u64,
}

impl Task for Observe {
    const KIND: Kind = Kind::Observe;
    type Event = Answer;
    type Output = ();

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        std::iter::empty()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Play(Conversation),
    /// The last conversation was answered alike by the other side. This gets no answer.
    Agree,
    /// Gives the transcript of the last conversation, and where its rare edges are.
    Describe,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// The target has started.
    Ready,
    Played(Observation),
    Described {
        transcript: String,
        place: Option<Place>,
    },
}

/// What one step has shown.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// What each connection got. What went to a port where nobody listens counts for the last number.
    pub sent: BTreeMap<Connection, Vec<u8>>,
    /// Whether the target has dialled.
    pub dials: bool,
    pub is_closed: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Observation {
    pub steps: Vec<Seen>,
    /// `Cut` if the run may not repeat.
    pub outcome: Outcome,
    /// Its edges that are hardly taken where both sides agree.
    pub rare: Vec<u32>,
}

/// How often each edge has been taken, and how often the sides have then agreed.
#[derive(Default)]
struct Tally {
    counts: Vec<(u64, u64)>,
    last: Vec<u32>,
}

impl Tally {
    /// Even the code behind a difference runs unseen now and then, as when its client has left.
    const RARITY: u64 = 10;

    /// Counts `run`, and gives its rare edges in order.
    fn take(&mut self, run: &Run) -> Vec<u32> {
        self.last = run.hits.iter().map(|hit| hit.edge).collect();
        self.last.sort_unstable();
        self.last.dedup();
        let needed = self.last.last().map_or(0, |&edge| edge as usize + 1);
        self.counts.resize(self.counts.len().max(needed), (0, 0));
        let is_rare = |&edge: &u32| {
            let (taken, agreed) = &mut self.counts[edge as usize];
            *taken += 1;
            *agreed * Self::RARITY <= *taken
        };
        self.last.iter().copied().filter(is_rare).collect()
    }

    fn agree(&mut self) {
        self.last.iter().for_each(|&edge| self.counts[edge as usize].1 += 1);
    }
}

pub(crate) fn perform(session: &mut Session, task: Observe) -> Result<()> {
    let start = session.runner.snapshot(&[]).context("the target has no first snapshot")?;
    session.runner.delay_calls(task.call_delay);
    let (mut tally, mut rare, mut last) = (Tally::default(), Vec::new(), Vec::new());
    let mut maps = HashMap::new();
    emit(Answer::Ready);
    for line in std::io::stdin().lock().lines() {
        match serde_json::from_str(&line?)? {
            Request::Play(Conversation { steps }) => {
                let options = RunOptions { output: true, ..RunOptions::default() };
                let run = session.runner.run(&start, &steps, options);
                rare = tally.take(run);
                emit(Answer::Played(Observation {
                    steps: run.steps.iter().map(|record| seen(run, record)).collect(),
                    outcome: if run.tainted { Outcome::Cut } else { run.outcome },
                    rare: rare.clone(),
                }));
                last = steps;
            }
            Request::Agree => tally.agree(),
            Request::Describe => {
                emit(Answer::Described {
                    transcript: transcript_of(session, &last),
                    place: place(session, &rare, &mut maps),
                });
            }
        }
    }
    Ok(())
}

fn seen(run: &Run, StepRecord { traffic, closed, .. }: &StepRecord) -> Seen {
    let dials = traffic.dialled.len() + traffic.refused.len() + traffic.refused_paths.len() > 0;
    let mut seen = Seen { dials, is_closed: *closed, ..Seen::default() };
    let pieces = traffic.pieces.iter();
    let heard =
        pieces.map(|it| (it.connection, run.replies.get(it.bytes.clone()).unwrap_or_default()));
    for (connection, bytes) in
        heard.chain(traffic.unheard.iter().map(|it| (Connection::MAX, &it.1[..])))
    {
        let sent = seen.sent.entry(connection).or_default();
        sent.extend(bytes.iter().take(LONGEST_REPLY - sent.len()));
    }
    seen
}

fn transcript_of(session: &Session, steps: &[Step]) -> String {
    let mut lines = transcript::startup_lines(session.runner.startup());
    lines.extend(transcript::lines(steps, session.runner.last_run(), session.runner.variables()));
    hidden_text(&(lines.join("\n") + "\n"))
}

/// The function that has the most of `edges`, at the first of them.
fn place(
    session: &Session,
    edges: &[u32],
    maps: &mut HashMap<u32, Option<EdgeMap>>,
) -> Option<Place> {
    let (mut places, mut first) = (Vec::new(), 0);
    for (path, count) in session.runner.edges_by_module() {
        let own = edges.iter().filter_map(|edge| edge.checked_sub(first));
        for edge in own.filter(|&edge| (edge as usize) < count).take(MOST_VOTES) {
            let read = || EdgeMap::read(&session.runner.lasting_path(path?), count).ok();
            places.extend(
                maps.entry(first).or_insert_with(read).as_ref().and_then(|it| it.place(edge)),
            );
        }
        first += count as u32;
    }
    let votes = |place: &&Place| places.iter().filter(|it| it.function == place.function).count();
    places.iter().rev().max_by_key(votes).cloned()
}
