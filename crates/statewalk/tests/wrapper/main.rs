//! The compiler wrapper and its shim, on real compilers and build systems.

mod build_systems;
mod command_lines;
mod discovery;
mod project;
mod rewriting;
mod shim;
