//! The engine on real programs: rewinding, switching address spaces, and settling.

mod property;
mod settling;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod switching;

use std::path::Path;

use statewalk_model::Target;

use support::Bench;

/// Builds one of the programs in this folder under ASan. It lasts as long as `bench`.
fn build(bench: &Bench, name: &str) -> Target {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/rewind/{name}.c"));
    bench.compile(&source, "address", &format!("-o {name}"));
    let mut target = Target::new(vec![bench.path(name).into()]).unwrap();
    target.directory = bench.path("");
    target
}
