//! What other projects read statewalk's files with. `scripts/setup tests` fetches it.

use std::path::{Path, PathBuf};

#[track_caller]
fn fetched(name: &str, what: &str) -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let cache = std::env::var_os("STATEWALK_CACHE").filter(|cache| !cache.is_empty());
    let path = repository.join(cache.unwrap_or(".cache".into())).join("readers").join(name);
    assert!(path.exists(), "{what} is missing from {}: run scripts/setup tests", path.display());
    path
}

pub fn genhtml_2() -> PathBuf {
    fetched("genhtml", "genhtml of lcov 2")
}

pub fn sarif_schema() -> PathBuf {
    fetched("sarif-schema.json", "the schema of SARIF")
}
