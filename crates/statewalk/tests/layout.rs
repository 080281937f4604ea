//! The shape of the workspace: which crate and which folder may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A crate may depend only on those after it. docs/internals/architecture.md has the same list.
const ORDER: [&str; 13] = [
    "statewalk",
    "report",
    "engine",
    "native",
    "campaign",
    "symbols",
    "search",
    "runner",
    "linux",
    "machine",
    "instrument",
    "conversation",
    "model",
];

type Graph = BTreeMap<String, BTreeSet<String>>;

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

/// Each crate's dependencies in the workspace, those of its tests and build script too.
fn dependencies() -> Graph {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(crates());
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let name = |it: &Value| it["name"].as_str().unwrap().trim_start_matches("statewalk-").into();
    let own = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        all.filter(|it| it.get("path").is_some()).map(name).collect()
    };
    metadata["packages"].as_array().unwrap().iter().map(|it| (name(it), own(it))).collect()
}

fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|it| sources(&it.unwrap().path())).collect();
    }
    let is_rust = path.extension().is_some_and(|it| it == "rs");
    is_rust.then(|| (path.into(), fs::read_to_string(path).unwrap())).into_iter().collect()
}

/// The first name of each path from `crate::` in the code at or under `path`.
fn imports(path: &Path) -> BTreeSet<String> {
    let name = |rest: &str| {
        rest.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let mut names = BTreeSet::new();
    for (_, text) in sources(path) {
        let code: String = text.lines().filter(|it| !it.trim_start().starts_with("//")).collect();
        for rest in code.split("crate::").skip(1) {
            match rest.strip_prefix('{') {
                Some(list) => names.extend(list[..list.find('}').unwrap()].split(',').map(name)),
                None => names.extend([name(rest)]),
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn dependencies_point_down() {
    let rank = |name: &str| {
        ORDER.iter().position(|it| *it == name).unwrap_or_else(|| panic!("put {name} in ORDER"))
    };
    let graph = dependencies();
    assert_eq!(graph.len(), ORDER.len());
    for (user, all) in &graph {
        for used in all {
            assert!(rank(user) < rank(used), "{user} may not depend on {used}, which is above it");
        }
    }
}

#[test]
fn the_search_is_pure_and_the_kernel_needs_no_compiler() {
    let graph = dependencies();
    assert_eq!(Vec::from_iter(&graph["search"]), ["conversation", "model"]);
    assert!(!graph["linux"].contains("instrument") && !graph["machine"].contains("instrument"));
}

#[test]
fn folders_import_in_no_circle() {
    for name in ["statewalk", "engine", "search"] {
        let mut modules = Graph::new();
        for item in fs::read_dir(crates().join(name).join("src")).unwrap() {
            let path = item.unwrap().path();
            modules.insert(path.file_stem().unwrap().to_str().unwrap().into(), imports(&path));
        }
        for (module, used) in &modules {
            // An import through the crate's root would hide which module it is from.
            let hidden = used.iter().find(|it| !modules.contains_key(*it));
            assert_eq!(hidden, None, "{name}/{module} must write `crate::MODULE::...`");
        }
        while !modules.is_empty() {
            let left = modules.clone();
            modules.retain(|own, used| used.iter().any(|it| it != own && left.contains_key(it)));
            assert!(modules.len() < left.len(), "{name} has a circle among {modules:#?}");
        }
    }
}

#[test]
fn the_compiler_lists_what_a_new_variant_must_handle() {
    for name in ORDER {
        for (path, text) in sources(&crates().join(name).join("src")) {
            assert!(!text.contains("#[non_exhaustive]"), "in {}", path.display());
        }
    }
}
