//! Plays conversations on the target and on a counterpart, and reports where they answer otherwise.
//!
//! A thread of the supervisor does that beside the campaign, with a worker for each side.

mod causes;
mod difference;
mod masks;
mod pair;
mod side;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use statewalk_campaign::{Counterpart, Finding, Recheck, Secrets};
use statewalk_conversation::Conversation;
use statewalk_model::Target;

use causes::Causes;
use pair::Pair;

/// How many conversations of each urgency may wait.
const MOST_WAITING: [usize; 3] = [20_000, 20_000, 4096];
const IDLE: Duration = Duration::from_millis(5);

/// What a conversation is to the search. The first kind goes first.
#[derive(Clone, Copy)]
pub(crate) enum Urgency {
    Discovery,
    Entry,
    Sample,
}

/// What a comparison has to say.
pub(crate) enum News {
    Found(Box<Finding>),
    /// What the saved difference with this id does now.
    Verdict(String, Recheck),
    Note(String),
    Failed(anyhow::Error),
}

#[derive(Default)]
struct Waiting {
    queues: [VecDeque<Conversation>; 3],
    is_idle: bool,
}

/// What a comparison starts from.
pub(crate) struct Start {
    pub target: Target,
    pub counterpart: Counterpart,
    pub seeds: Vec<Conversation>,
    /// The differences that the folder has, each with its id.
    pub saved: Vec<(String, Conversation)>,
}

/// Dropping it ends the thread and its workers.
pub(crate) struct Comparison {
    waiting: Arc<Mutex<Waiting>>,
    is_over: Arc<AtomicBool>,
    pub news: Receiver<News>,
    thread: Option<JoinHandle<()>>,
}

fn lock(waiting: &Mutex<Waiting>) -> MutexGuard<'_, Waiting> {
    waiting.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Comparison {
    pub fn start(start: Start) -> Self {
        let (waiting, is_over) = <(Arc<Mutex<Waiting>>, Arc<AtomicBool>)>::default();
        let ((sender, news), shared) = (channel(), (waiting.clone(), is_over.clone()));
        let thread = std::thread::spawn(move || {
            if let Err(error) = work(start, &shared.0, &shared.1, &sender) {
                let _ = sender.send(News::Failed(error));
            }
        });
        Self { waiting, is_over, news, thread: Some(thread) }
    }

    /// Takes a conversation as it is stored, unless too many are waiting.
    pub fn offer(&self, conversation: &Conversation, urgency: Urgency) {
        let mut waiting = lock(&self.waiting);
        if waiting.queues[urgency as usize].len() < MOST_WAITING[urgency as usize] {
            waiting.queues[urgency as usize].push_back(conversation.clone());
            waiting.is_idle = false;
        }
    }

    /// Whether all that it was offered has been compared.
    pub fn is_idle(&self) -> bool {
        lock(&self.waiting).is_idle || self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

impl Drop for Comparison {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn work(
    start: Start,
    waiting: &Mutex<Waiting>,
    is_over: &Arc<AtomicBool>,
    news: &Sender<News>,
) -> Result<()> {
    let Start { target, counterpart, seeds, saved } = start;
    let secrets = Secrets::of(&target);
    let mut pair = Pair::start(&target, counterpart, is_over)?;
    let tell = |it| drop(news.send(it));
    let seeds: Vec<_> = seeds.iter().map(|seed| secrets.reveal_steps(&seed.steps)).collect();
    for learnt in pair.learn_masks(&seeds)? {
        tell(News::Note(format!("this differs by design, and is masked: {learnt}")));
    }
    // What the sides agree on tells which code has no part in a difference.
    seeds.iter().try_for_each(|seed| pair.compare(seed).map(drop))?;
    let mut causes = Causes::default();
    for (id, conversation) in saved {
        tell(News::Verdict(
            id,
            causes.recall(&mut pair, &secrets.reveal_steps(&conversation.steps))?,
        ));
    }
    while !is_over.load(Ordering::Relaxed) {
        let next = {
            let mut waiting = lock(waiting);
            let next = waiting.queues.iter_mut().find_map(VecDeque::pop_front);
            waiting.is_idle = next.is_none();
            next
        };
        let Some(Conversation { steps }) = next else {
            std::thread::sleep(IDLE);
            continue;
        };
        if let Some(smallest) = causes.examine(&mut pair, &secrets.reveal_steps(&steps))?
            && let Some(found) = pair.finding(&smallest)?
        {
            tell(News::Found(Finding { target: pair.record_for(&smallest), ..found }.into()));
        }
    }
    Ok(())
}

/// Plays a stored `conversation` on both sides. Gives their first difference, if there is one.
pub fn replay(
    target: &Target,
    counterpart: Counterpart,
    conversation: &Conversation,
) -> Result<Option<Finding>> {
    let secrets = Secrets::of(target);
    let steps = secrets.reveal_steps(&conversation.steps);
    let mut pair = Pair::start(target, counterpart, &Arc::default())?;
    pair.learn_masks(&[])?;
    pair.observe(&steps)?.context(
        "the two sides cannot be compared on this conversation; \
         replay it without --against to see whether the target fails",
    )?;
    pair.finding(&steps)
}
