//! Makes random mutants, for whatever the other jobs leave of a batch.

use super::{Context, Job};

#[derive(Default)]
pub struct Mutate;

impl Job for Mutate {
    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        cx.batch.used = cx.mutator.mutate(cx.draft, cx.batch.material(cx.donors));
        true
    }
}
