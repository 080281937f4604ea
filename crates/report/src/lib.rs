//! Pages and files for people and other tools, made from a campaign folder.

pub mod coverage;
mod html;
pub mod numbers;
mod page;
mod sarif;
mod source_tree;

pub use page::page;
pub use sarif::{Sarif, SourceRoot, sarif};
