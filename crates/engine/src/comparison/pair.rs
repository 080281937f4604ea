//! The target and its counterpart, which are given the same conversations.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use statewalk_campaign::{Counterpart, Finding, Needs, RecordedTarget, Secrets};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::text::{printable_line, quoted};
use statewalk_model::{Outcome, Target};
use statewalk_symbols::{Cause, Place, fingerprint};

use super::difference::{self, Difference, lines, was_sent};
use super::masks::{self, Masks};
use super::side::Side;
use crate::session::surroundings::fewest;
use crate::tasks::observe::{Answer, Observation, Observe, Request};
use crate::transcript;

/// Changes the year, the month, the day, the weekday, the hour, the minute and the second.
const OTHER_DATE: u64 = 397 * 86_400 + 3_661;
/// Any change of the code moves the time that a request seems to take. Calls of a millisecond show
/// which words of a reply tell that time.
const SLOW_CALLS: Observe = Observe { call_delay: 1_001_001 };

/// A difference, and for each side the edges that it hardly takes where the two agree.
pub struct Compared {
    pub difference: Difference,
    pub rare: [Vec<u32>; 2],
}

pub struct Pair {
    target: Target,
    counterpart: Counterpart,
    sides: [Side; 2],
    /// The target with other random numbers, at another date and pace. Many campaigns never need it.
    varied: Option<Side>,
    masks: Masks,
    /// Those of each side. Either may send those of the other.
    secrets: [Secrets; 2],
    is_over: Arc<AtomicBool>,
}

fn played(side: &mut Side) -> Result<Option<Observation>> {
    let Some(Answer::Played(observation)) = side.answer()? else { return Ok(None) };
    Ok(Some(observation).filter(|it| it.outcome != Outcome::Cut))
}

impl Pair {
    pub fn start(
        target: &Target,
        counterpart: Counterpart,
        is_over: &Arc<AtomicBool>,
    ) -> Result<Self> {
        let mut masks = Masks::default();
        counterpart.masks.iter().try_for_each(|it| masks.add(it).map(drop)).context("--mask")?;
        let other = Side::start(&counterpart.beside(target), Observe::default(), is_over)
            .context("--against")?;
        let secrets = [target, &counterpart.beside(target)].map(Secrets::of);
        let sides = [Side::start(target, Observe::default(), is_over)?, other];
        Ok(Self {
            target: target.clone(),
            counterpart,
            sides,
            varied: None,
            secrets,
            masks,
            is_over: is_over.clone(),
        })
    }

    /// None if `steps` mean something else to each side, or if the target itself fails.
    pub fn observe(&mut self, steps: &[Step]) -> Result<Option<[Observation; 2]>> {
        let other = self.counterpart.command.iter().skip(1).map(String::as_str);
        let has_same_settings = self.target.command.iter().skip(1).eq(other);
        // The first two count system calls and turns, which any change of the code moves.
        let is_unfair = |step: &Step| match step {
            Step::Fail(_) | Step::Order(_) | Step::Check(_) => true,
            Step::Variant(_) => !has_same_settings,
            _ => false,
        };
        if steps.is_empty() || steps.iter().any(is_unfair) {
            return Ok(None);
        }
        let request = Request::Play(Conversation { steps: steps.into() });
        self.sides.iter().for_each(|side| side.ask(&request));
        let (own, other) = (played(&mut self.sides[0])?, played(&mut self.sides[1])?);
        Ok(own.filter(|it| !matches!(it.outcome, Outcome::Failed(_))).zip(other).map(Into::into))
    }

    pub fn compare(&mut self, steps: &[Step]) -> Result<Option<Compared>> {
        self.observe(steps)?.map_or(Ok(None), |seen| self.judge(steps, seen))
    }

    /// The difference in what the sides have just shown of `steps`.
    pub fn judge(
        &mut self,
        steps: &[Step],
        [own, other]: [Observation; 2],
    ) -> Result<Option<Compared>> {
        let mut found = difference::first([&own, &other], None, &self.masks);
        if found.is_some() {
            let Some(varied) = self.vary(steps)? else { return Ok(None) };
            found = difference::first([&own, &other], Some(&varied), &self.masks);
        }
        if found.is_none() {
            self.sides.iter().for_each(|side| side.ask(&Request::Agree));
        }
        Ok(found.map(|difference| Compared { difference, rare: [own.rare, other.rare] }))
    }

    fn vary(&mut self, steps: &[Step]) -> Result<Option<Observation>> {
        let side = match &mut self.varied {
            Some(side) => side,
            None => {
                let other =
                    Target { seed: self.target.seed.wrapping_add(1), ..self.target.clone() };
                let later = Target { clock: other.clock + OTHER_DATE, ..other.clone() };
                // Its certificate may have run out by then.
                let start = |target| Side::start(target, SLOW_CALLS, &self.is_over);
                self.varied.insert(start(&later).or_else(|_| start(&other))?)
            }
        };
        side.ask(&Request::Play(Conversation { steps: steps.into() }));
        played(side)
    }

    /// Masks the folders of the two programs, and the versions that they tell in their greetings
    /// and in their replies to `seeds`. Returns the patterns for the versions.
    pub fn learn_masks(&mut self, seeds: &[Vec<Step>]) -> Result<Vec<String>> {
        let folder = |target: &Target| {
            let program = target.directory.join(target.program().ok()?).canonicalize().ok()?;
            program.parent().filter(|it| it.parent().is_some())?.to_str().map(String::from)
        };
        let folders = folder(&self.target).zip(folder(&self.counterpart.beside(&self.target)));
        if let Some((own, other)) = folders.filter(|(own, other)| own != other) {
            self.masks.add(&masks::either(&own, &other))?;
        }
        let mut learnt = Vec::new();
        for steps in [vec![Step::open(0)]].iter().chain(seeds) {
            for [own, other] in self.steady_lines(steps)? {
                let is_own = |side: usize, word: &str| {
                    self.secrets[side].is_in_program(word.as_bytes())
                        && !was_sent(steps, word.as_bytes())
                };
                let [own, other] = [&own, &other].map(|line| self.masks.apply(line));
                if let Some(pattern) = masks::for_versions(&own, &other, is_own)
                    && self.masks.add(&pattern)?
                {
                    learnt.push(pattern);
                }
            }
        }
        Ok(learnt)
    }

    /// The lines of both sides' replies to `steps` that a mask could be learnt from. What varies needs
    /// no mask, and a mask is stored, so it must hold no secret.
    fn steady_lines(&mut self, steps: &[Step]) -> Result<Vec<[Vec<u8>; 2]>> {
        let Some([own, other]) = self.observe(steps)? else { return Ok(Vec::new()) };
        let varied = self.vary(steps)?.map_or(Vec::new(), |it| it.steps);
        let is_plain = |line: &[u8]| self.secrets.iter().all(|it| it.hide(line) == line);
        let mut steady = Vec::new();
        for ((own, other), varied) in own.steps.iter().zip(&other.steps).zip(&varied) {
            for (connection, own) in &own.sent {
                let [other, varied] = [other, varied]
                    .map(|it| it.sent.get(connection).map_or(&[][..], Vec::as_slice));
                let all = lines(own).zip(lines(other)).zip(lines(varied));
                let kept =
                    all.filter(|&((own, other), it)| own == it && is_plain(own) && is_plain(other));
                steady.extend(kept.map(|((own, other), _)| [own.into(), other.into()]));
            }
        }
        Ok(steady)
    }

    /// The target as it is stored, with the variables without which `steps` show no difference.
    pub fn record_for(&self, steps: &[Step]) -> RecordedTarget {
        let needed = fewest(self.target.environment.clone(), |variables| {
            let target = Target { environment: variables.into(), ..self.target.clone() };
            let compared = Self::start(&target, self.with_masks(), &self.is_over)
                .and_then(|mut it| it.compare(steps));
            compared.is_ok_and(|found| found.is_some())
        });
        let mut record = RecordedTarget::new(&self.target);
        needed.iter().for_each(|(name, value)| record.require_variable(name, value));
        record
    }

    /// The counterpart, with the masks that have been learnt.
    fn with_masks(&self) -> Counterpart {
        Counterpart {
            masks: self.masks.patterns().map(String::from).collect(),
            ..self.counterpart.clone()
        }
    }

    fn describe(side: &mut Side) -> Result<(String, Option<Place>)> {
        side.ask(&Request::Describe);
        Ok(match side.answer()? {
            Some(Answer::Described { transcript, place }) => (transcript, place),
            _ => Default::default(),
        })
    }

    /// All that the folder of the difference in `steps` holds, if they show one.
    pub fn finding(&mut self, steps: &[Step]) -> Result<Option<Finding>> {
        let Some(Compared { difference, .. }) = self.compare(steps)? else { return Ok(None) };
        let (own, other) =
            (Self::describe(&mut self.sides[0])?, Self::describe(&mut self.sides[1])?);
        let unknown = Place { function: "unknown".into(), location: None };
        let Place { function, location } = own.1.or(other.1).unwrap_or(unknown);
        let is_lead = !self.counterpart.is_strict;
        let (label, shape) =
            (if is_lead { "lead " } else { "" }, fingerprint([difference.shape(steps)], 4));
        let key = format!("{label}{} {function} {shape}", Counterpart::KIND);
        let cause = Cause {
            kind: Counterpart::KIND.into(),
            function,
            location,
            is_lead,
            key,
            ..Cause::default()
        };
        let [ours, theirs] = &self.secrets;
        let hide = |text: &str| transcript::hide(&transcript::hide(text, ours), theirs);
        let report = format!(
            "{cause}\n{}The other is {}.\n",
            difference.describe(|bytes| theirs.hide(&ours.hide(bytes))),
            printable_line(quoted(&self.counterpart.command[0])),
        );
        Ok(Some(Finding {
            cause,
            conversation: Conversation { steps: ours.hide_steps(steps) },
            edits: None,
            report,
            attachments: vec![
                ("transcript.txt".into(), hide(&own.0)),
                ("transcript-against.txt".into(), hide(&other.0)),
                self.with_masks().attachment(),
            ],
            target: RecordedTarget::new(&self.target),
            needs: Needs::default(),
        }))
    }
}
