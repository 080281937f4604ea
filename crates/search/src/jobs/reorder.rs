//! Plays messages that are known to change state in new orders. It has a batch to itself.
//!
//! Each run is a walk through the states of a few variables. A walk with few different messages
//! repeats them in many orders, which one with all of them would almost never do.

use statewalk_conversation::Step;
use statewalk_model::Run;

use super::{Context, Job};
use crate::draft::{Route, Service};
use crate::feedback::states::Novelty;
use crate::mutate::{OneName, WayOut};
use crate::schedule::{Plan, Ration, Sample, Situation, Values, values_after};

/// The most messages in a walk, the most different ones, and the most variables that it aims at.
const LONGEST_WALK: usize = 24;
const MOST_DIFFERENT: usize = 12;
const MOST_VARIABLES: usize = 4;
/// A message that costs several times this many typical ones is taken that much less often.
const COSTLY_FACTOR: u64 = 4;
/// A message is chosen among up to so many.
const MOST_CANDIDATES: usize = 12;

// Chances, in percent.

/// A walk aims at the variable whose new sequence its entry was kept for.
const OWN_VARIABLE_CHANCE: usize = 60;
/// A new message is of any kind that changes some variable, rather than a move of those aimed at.
const ANY_KIND_CHANCE: usize = 30;
/// A walk takes a way out now and then, and goes on. That is costly, so most walks never do.
const RESTLESS_CHANCE: usize = 25;
const WAY_OUT_CHANCE: usize = 20;
/// All messages of a walk get one name or key, so that they act on the same object.
const ONE_NAME_CHANCE: usize = 20;
/// The last message is mutated too.
const MUTATION_CHANCE: usize = 20;

#[derive(Default)]
pub struct Reorder {
    /// The values at the snapshot, and those that the walk should have led to.
    start: Values,
    values: Values,
    variables: Vec<u32>,
    /// The different messages of the walk.
    used: Vec<Sample>,
    name: OneName,
    ration: Ration,
}

impl Reorder {
    /// A message that is likely to change a variable on `route`. Of a few, it is the one that was
    /// sent in the most similar situation: one for another version or phase would be refused.
    fn draw(&mut self, cx: &mut Context<'_>, route: Route) -> Option<Sample> {
        let (moves, random) = (&cx.protocol.moves, &mut cx.mutator.random);
        let owner = route.connection();
        let now = Situation::of(&self.values, owner);
        let (is_any, variable) = (random.chance(ANY_KIND_CHANCE), *random.pick(&self.variables)?);
        let value = self.values.get(&(owner, variable)).copied();
        let candidates = (0..=random.below(MOST_CANDIDATES)).filter_map(|_| {
            if is_any {
                return Some((*random.pick(&moves.changing)?, &[][..]));
            }
            let made = moves.draw(variable, value, random)?;
            Some((made.sample(random), &made.effects[..]))
        });
        let ((sample, _), effects) =
            candidates.min_by_key(|((_, then), _)| then.missing_in(now))?;
        self.values.extend(effects.iter().map(|&(variable, value)| ((owner, variable), value)));
        Some(sample)
    }

    fn aim(&mut self, cx: &mut Context<'_>) {
        let novelty = cx.donors.queue.novelty(cx.batch.choice);
        let (own, random) = (novelty.and_then(|it| cx.states.variable(it)), &mut cx.mutator.random);
        self.variables.clear();
        self.variables.extend(own.filter(|_| random.chance(OWN_VARIABLE_CHANCE)));
        for _ in self.variables.len()..random.size(MOST_VARIABLES) {
            self.variables.extend(cx.protocol.moves.any_variable(random));
        }
        self.values.clone_from(&self.start);
        self.used.clear();
    }
}

impl Job for Reorder {
    fn begin(&mut self, cx: &mut Context<'_>) {
        let choice = cx.batch.choice;
        if let Some(entry) = choice.entry.filter(|_| choice.plan == Plan::Reorder) {
            self.start = values_after(&cx.donors.corpus.entries[entry], choice.step, cx.states);
        }
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        self.aim(cx);
        let (corpus, random) = (cx.donors.corpus, &mut cx.mutator.random);
        // One variable's sequence soon meets the repeat cap, and that of all does not.
        let is_short =
            matches!(cx.donors.queue.novelty(cx.batch.choice), Some(Novelty::Sequence { .. }));
        let length =
            if is_short { random.size(LONGEST_WALK) } else { 1 + random.below(LONGEST_WALK) };
        let different = 2 + random.below(MOST_DIFFERENT - 1);
        let is_restless = self.ration.grant(RESTLESS_CHANCE, random);
        let material = cx.batch.material(cx.donors);
        self.name.choose(ONE_NAME_CHANCE, cx.mutator, material);
        let (mut route, service) = (cx.batch.route(), material.service());
        for left in (0..length).rev() {
            let known = self.used.get(cx.mutator.random.below(different)).copied();
            let Some(sample) = known.or_else(|| self.draw(cx, route)) else { continue };
            let step = sample.step(corpus);
            let usual = cx.donors.queue.typical.cost.saturating_mul(COSTLY_FACTOR).max(1);
            let is_costly = cx.mutator.random.below((sample.cost(corpus) / usual) as usize + 1) > 0;
            if is_costly || sample.closes(corpus) && left > 0 && !is_restless {
                continue;
            } else if sample.service != service {
                // Its own connection may be open, to a backend or another socket.
                cx.draft.push(step);
                continue;
            }
            self.used.extend(known.is_none().then_some(sample));
            cx.draft.push_on(route, step);
            self.name.give(cx.mutator, cx.draft);
            let random = &mut cx.mutator.random;
            let way =
                random.pick(WayOut::ALL).filter(|_| is_restless && random.chance(WAY_OUT_CHANCE));
            let way = match way {
                _ if service == Service::Backend || left == 0 => None,
                Some(WayOut::Close) => Some(WayOut::Reconnect),
                _ if sample.closes(corpus) => Some(WayOut::Reconnect),
                other => other.copied(),
            };
            if let Some(way) = way {
                cx.mutator.leave(way, cx.draft, (route, step), cx.batch.material(cx.donors));
                // The walk goes on with whichever client spoke last.
                let last = cx.draft.steps().last().filter(|it| matches!(it, Step::Send { .. }));
                route = last.map_or(route, Route::of);
            }
        }
        if cx.draft.len() == 0 {
            cx.draft.push(cx.donors.draw(&mut cx.mutator.random).step());
        }
        cx.mutator.mutate_last(cx.draft, cx.batch.material(cx.donors), MUTATION_CHANCE);
        true
    }

    fn observe(&mut self, _: &mut Context<'_>, run: &Run) {
        self.ration.charge(run.cost);
    }
}
