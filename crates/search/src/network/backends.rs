//! The first answers to what the target dials.
//!
//! A conversation in which a dial is refused is played again with `listen`. If the dial then stays
//! unanswered, it is played once more for each of a few guesses at an answer. Whichever the target
//! reads joins the corpus, where comparisons and mutation make it a valid one.

use rustc_hash::FxHashSet;
use statewalk_conversation::{Connection, FIRST_REVERSED, Step};
use statewalk_model::{Run, StepRecord, Traffic};

use crate::feedback::{hits, signature};
use crate::seeds::STARTERS;
use crate::tuning::{MAX_MESSAGE, MAX_STEPS};

/// A proxy dials whichever port a message names, so only the first few are listened on.
const MOST_PORTS: usize = 16;
/// So many of the target's own replies are tried as answers.
const MOST_REPLIES: usize = 8;
/// For each backend, so many dials get every guess. Later ones get only an echo.
const GUESSED_DIALS: usize = 3;
/// The milliseconds after which a target may dial again what refused it during start-up.
const RETRIES: [u32; 4] = [1_500, 6_000, 31_000, 125_000];

#[derive(Default)]
pub struct Backends {
    listens: Vec<Step>,
    /// The steps that have been followed up, by their edges, and whether that was with an answer.
    followed: FxHashSet<(u64, bool)>,
    /// The port of each dial that got every guess, if the dial was made in the step that was seen.
    guessed: Vec<Option<u16>>,
    /// What the target tells its clients. A proxy's backend speaks the same protocol.
    replies: Vec<Vec<u8>>,
}

impl Backends {
    /// Conversations that wait for the target to dial again what was refused at its start.
    pub fn retries(&mut self, at_start: &Traffic) -> Vec<Vec<Step>> {
        let listens = self.listen(at_start);
        let waits = RETRIES.map(|milliseconds| Step::Wait { milliseconds });
        let with_waits = |listen: Step| waits.clone().map(|wait| vec![listen.clone(), wait]);
        listens.into_iter().flat_map(with_waits).collect()
    }

    /// Looks at a `run` of `steps` after `prefix`, of which the first `fixed` steps cannot change.
    pub fn derive(
        &mut self,
        prefix: &[Step],
        fixed: usize,
        steps: &[Step],
        run: &Run,
    ) -> Vec<Vec<Step>> {
        let mut made = Vec::new();
        let played = &run.steps[..run.steps.len().min(steps.len())];
        played.iter().for_each(|record| self.learn_reply(run, record));
        for (index, record) in played.iter().enumerate() {
            let (start, rest) = steps.split_at(index + 1);
            let edges = || signature(hits(run, record));
            let listens = self.listen(&record.traffic);
            if !listens.is_empty() && self.followed.insert((edges(), false)) {
                let mut all = [prefix, steps].concat();
                let at = fixed.min(all.len());
                all.splice(at..at, listens);
                made.push(all);
            }
            let Some((connection, port)) = asked(record) else { continue };
            let is_answer =
                |it: &Step| matches!(*it, Step::Send { connection: own, .. } if own == connection);
            if rest.iter().any(is_answer) || !self.followed.insert((edges(), true)) {
                continue;
            }
            let request = record.traffic.pieces.iter().find(|it| it.connection == connection);
            let request = request.and_then(|it| run.replies.get(it.bytes.clone()));
            for bytes in self.guesses(port, request.unwrap_or_default()) {
                made.push([prefix, start, &[Step::Send { connection, bytes }], rest].concat());
            }
        }
        made.retain(|steps| steps.len() <= MAX_STEPS);
        made
    }

    /// The steps that would have answered the dials which were refused.
    fn listen(&mut self, traffic: &Traffic) -> Vec<Step> {
        let ports = traffic.refused.iter().map(|to| Step::Listen { port: Some(to.address.port()) });
        let mut wanted: Vec<_> =
            ports.chain(traffic.refused_paths.iter().cloned().map(Step::ListenUnix)).collect();
        wanted.retain(|step| {
            if !self.listens.contains(step) && self.listens.len() < MOST_PORTS {
                self.listens.push(step.clone());
            }
            self.listens.contains(step)
        });
        wanted
    }

    fn learn_reply(&mut self, run: &Run, record: &StepRecord) {
        let reply = run.replies.get(record.reply.clone()).unwrap_or_default();
        if self.replies.len() < MOST_REPLIES
            && (1..=MAX_MESSAGE).contains(&reply.len())
            && asked(record).is_none()
            && !self.replies.iter().any(|known| known == reply)
        {
            self.replies.push(reply.into());
        }
    }

    /// An echo comes first, since most answers keep the id and the shape of their request.
    fn guesses(&mut self, port: Option<u16>, request: &[u8]) -> Vec<Vec<u8>> {
        let mut all = vec![request[..request.len().min(MAX_MESSAGE)].to_vec()];
        if self.guessed.iter().filter(|&&known| known == port).count() < GUESSED_DIALS {
            self.guessed.push(port);
            all.extend(self.replies.iter().cloned().chain(STARTERS.map(Vec::from)));
        }
        all.retain(|guess| !guess.is_empty());
        all
    }
}

/// The first connection that the target dialled in a step, with its port, or else the first that
/// it had dialled and wrote to.
fn asked(record: &StepRecord) -> Option<(Connection, Option<u16>)> {
    let dialled = record.traffic.dialled.first().map(|(it, to)| (*it, Some(to.address.port())));
    let mut written = record.traffic.pieces.iter().map(|piece| piece.connection);
    dialled.or_else(|| Some((written.find(|&it| it >= FIRST_REVERSED)?, None)))
}
