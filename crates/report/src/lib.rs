//! Pages and files for people and other tools, made from a campaign folder.

pub mod coverage;
mod gate;
mod html;
mod junit;
mod markdown;
pub mod numbers;
mod page;
mod repository;
mod sarif;
mod source_tree;
mod stack;

pub use junit::junit;
pub use markdown::markdown;
pub use page::page;
pub use repository::SourceRoot;
pub use sarif::{Sarif, sarif};
