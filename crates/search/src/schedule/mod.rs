//! Where runs are spent, and how many.

mod dead_ends;
mod energy;
mod lessons;
mod place;
mod progress;
mod ration;
mod stages;

pub use dead_ends::DeadEnds;
pub use energy::Energy;
pub use lessons::ScheduleLessons;
pub use place::{Place, Places, Yield};
pub use progress::{Progress, Record};
pub use ration::Ration;
pub use stages::{Schedule, StageOptions, StageStats, stage_of};
