//! What an experiment has played since its target started, as a conversation with counts.

use statewalk_model::{Counter, Repeat, Step};

/// Plays that are alike and follow each other are kept once.
#[derive(Default)]
pub(super) struct History {
    earlier: Vec<Repeat>,
    /// The latest play, with the steps by which its clients have left.
    latest: Vec<Step>,
}

impl History {
    /// Notes that `steps` begin a new play.
    pub fn begin(&mut self, steps: &[Step]) {
        self.fold();
        self.extend(steps);
    }

    /// Notes that `steps` go on with the latest play.
    pub fn extend(&mut self, steps: &[Step]) {
        self.latest.extend_from_slice(steps);
    }

    fn fold(&mut self) {
        let mut steps = std::mem::take(&mut self.latest);
        let Some(first) = steps.first() else { return };
        let times = if steps.iter().all(|step| step == first) { steps.len() } else { 1 };
        steps.truncate(steps.len() / times);
        match self.earlier.last_mut() {
            Some(last) if last.steps == steps => last.times += times as u32,
            _ => self.earlier.push(Repeat {
                times: times as u32,
                counter: Counter::default(),
                steps,
            }),
        }
    }

    /// All of it, as far as a `repeat` can say it. The latest play has been cut short.
    pub fn into_steps(mut self) -> Vec<Step> {
        match self.earlier.last_mut() {
            Some(last) if last.steps.starts_with(&self.latest) => last.times += 1,
            _ => self.fold(),
        }
        let steps = |repeat: Repeat| {
            let fits = repeat.most_times() > 0 && repeat.steps.iter().all(Step::can_be_repeated);
            // Only a `repeat` frees the numbers of closed connections.
            let closes = repeat.steps.iter().any(|step| matches!(step, Step::Close { .. }));
            if fits && (closes || repeat.times > 1) {
                vec![repeat.with_times(repeat.times).step()]
            } else {
                repeat.steps
            }
        };
        self.earlier.into_iter().flat_map(steps).collect()
    }
}
