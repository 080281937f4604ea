//! Where runs are spent, and how many.

mod energy;
mod place;
mod ration;

pub use energy::Energy;
pub use place::{Place, Places, Yield};
pub use ration::Ration;
