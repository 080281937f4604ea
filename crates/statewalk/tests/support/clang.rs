//! The versions of clang that the tests use.

use std::env;
use std::sync::LazyLock;

/// The name of the newest `clang-N` on PATH, which must be newer than clang 14.
pub fn newest() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let path = env::var_os("PATH").unwrap();
        let files = env::split_paths(&path).flat_map(|folder| folder.read_dir()).flatten();
        let versions = files.flatten().filter_map(|file| {
            file.file_name().to_str()?.strip_prefix("clang-")?.parse::<u32>().ok()
        });
        let version = versions.max().filter(|version| *version > 14);
        format!("clang-{}", version.expect("a current clang is missing: run scripts/setup tests"))
    });
    &NAME
}
