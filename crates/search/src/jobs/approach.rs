//! Sends a message that reaches the search's goal in other states, and after other messages. It has
//! a batch to itself.

use super::{Context, Job};
use crate::draft::Route;
use crate::mutate::{OneName, WayOut};
use crate::schedule::Plan;

/// The most other messages before it, and after it.
const MOST_BEFORE: usize = 4;
const MOST_AFTER: usize = 2;

// Chances, in percent.

/// Another message is one that is known to change a state variable.
const CHANGING_CHANCE: usize = 50;
/// Another message is one that runs other code of the same source file.
const KIN_CHANCE: usize = 30;
/// Another message is from its own conversation.
const OWN_CHANCE: usize = 35;
/// It is mutated, and so is each of the others.
const MUTATION_CHANCE: usize = 50;
const OTHER_MUTATION_CHANCE: usize = 10;
/// All get one name or key, so that they act on the same object.
const ONE_NAME_CHANCE: usize = 25;
/// The run ends with a way out, which shows what it has left behind.
const WAY_OUT_CHANCE: usize = 25;

#[derive(Default)]
pub struct Approach {
    name: OneName,
    kin: Option<(usize, usize)>,
}

impl Approach {
    /// Adds up to `most` other messages.
    fn wander(&self, cx: &mut Context<'_>, entry: usize, most: usize) {
        let (route, corpus) = (cx.batch.route(), cx.donors.corpus);
        for _ in 0..cx.mutator.random.below(most + 1) {
            let (material, random) = (cx.batch.material(cx.donors), &mut cx.mutator.random);
            let own = random.pick(corpus.steps(entry)).filter(|it| it.message().is_some());
            let changing = random.pick(&cx.protocol.moves.changing).map(|it| it.0.step(corpus));
            let kin = self.kin.map(|(entry, step)| &corpus.steps(entry)[step]);
            let step = (kin.filter(|it| it.message().is_some() && random.chance(KIN_CHANCE)))
                .or_else(|| own.filter(|_| random.chance(OWN_CHANCE)))
                .or_else(|| changing.filter(|_| random.chance(CHANGING_CHANCE)))
                .unwrap_or_else(|| cx.donors.draw_for(route, material.service(), random).step());
            cx.draft.push_on(route, step);
            self.name.give(cx.mutator, cx.draft);
            cx.mutator.mutate_last(cx.draft, cx.batch.material(cx.donors), OTHER_MUTATION_CHANCE);
        }
    }
}

impl Job for Approach {
    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let Plan::Approach { entry, step, kin } = cx.batch.choice.plan else { return false };
        let (material, goal) = (cx.batch.material(cx.donors), &cx.donors.corpus.steps(entry)[step]);
        self.name.choose(ONE_NAME_CHANCE, cx.mutator, material);
        self.kin = kin;

        self.wander(cx, entry, MOST_BEFORE);
        // Its own connection may be to a backend, or be a second client's.
        let route = if cx.mutator.random.coin() { cx.batch.route() } else { Route::of(goal) };
        if goal.message().is_some() {
            cx.draft.push_on(route, goal);
            self.name.give(cx.mutator, cx.draft);
            cx.mutator.mutate_last(cx.draft, cx.batch.material(cx.donors), MUTATION_CHANCE);
        } else {
            cx.draft.push(goal);
        }
        self.wander(cx, entry, MOST_AFTER);
        let random = &mut cx.mutator.random;
        if let Some(&way) = random.pick(WayOut::ALL).filter(|_| random.chance(WAY_OUT_CHANCE)) {
            cx.mutator.leave(way, cx.draft, (route, goal), cx.batch.material(cx.donors));
        }
        true
    }

    fn observe(&mut self, _: &mut Context<'_>, _: &statewalk_model::Run) {}
}
