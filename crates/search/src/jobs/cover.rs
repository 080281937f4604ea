//! Tries each kind of message in one state, and that state's ways out. It has a batch to itself.

use statewalk_model::Run;

use super::{Context, Job};
use crate::draft::{Route, Service};
use crate::mutate::WayOut;
use crate::schedule::{Plan, Ration};

/// Chance that a kind of message is followed by a way out, which shows what it has left behind.
const WAY_OUT_CHANCE: usize = 40;

#[derive(Default)]
pub struct Cover {
    /// The ways out that are yet to be taken from the state itself.
    ways_out: &'static [WayOut],
    ration: Ration,
}

impl Job for Cover {
    fn begin(&mut self, cx: &mut Context<'_>) {
        let is_new = cx.batch.choice.plan == Plan::Cover { tried: 0 };
        self.ways_out = if is_new { WayOut::ALL } else { &[] };
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let Plan::Cover { tried } = cx.batch.choice.plan else { return false };
        let material = cx.batch.material(cx.donors);
        let last = material.prefix.last().unwrap_or(&material.source[0]);
        let route = Route::of(last);
        while let Some((&way, rest)) = std::mem::take(&mut self.ways_out).split_first() {
            self.ways_out = rest;
            if cx.mutator.leave(way, cx.draft, (route, last), material) {
                return true;
            }
        }
        let service = Service::of(route, material.prefix);
        let mut untried = cx.protocol.kinds.iter().skip(tried + cx.batch.result.kinds).enumerate();
        let Some((skipped, kind)) = untried.find(|(_, kind)| kind.service == service) else {
            // Every batch has a run.
            let is_first = cx.batch.runs == 0;
            cx.draft.extend(&material.source[..usize::from(is_first)]);
            cx.batch.result.kinds = cx.protocol.kinds.len().saturating_sub(tried);
            return is_first;
        };
        let step = kind.step(cx.donors.corpus);
        cx.draft.push_on(route, step);
        let random = &mut cx.mutator.random;
        if let Some(&way) =
            random.pick(WayOut::ALL).filter(|_| self.ration.grant(WAY_OUT_CHANCE, random))
        {
            cx.mutator.leave(way, cx.draft, (route, step), material);
        }
        cx.batch.result.kinds += skipped + 1;
        true
    }

    fn observe(&mut self, _: &mut Context<'_>, run: &Run) {
        self.ration.charge(run.cost);
    }
}
