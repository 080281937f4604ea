//! The compiler wrapper and its shim, on real compilers and build systems.

mod build_systems;
mod caches;
mod command_lines;
mod discovery;
mod linking;
mod project;
mod rewriting;
mod shim;
