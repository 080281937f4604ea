//! `--ignore`: the findings that the user knows of already.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use statewalk_campaign::Campaign;
use statewalk_conversation::read_names;
use statewalk_engine::Ignored;
use statewalk_model::text::quoted;
use statewalk_symbols::Cause;

#[derive(Args)]
pub struct IgnoreOptions {
    /// Pass over known findings: ids, kinds or functions, a file with one on each line, or a folder of findings
    #[arg(long, value_name = "NAMES|FILE")]
    ignore: Vec<String>,
}

impl IgnoreOptions {
    pub fn read(&self) -> Result<Ignored> {
        let mut all = Vec::new();
        for value in &self.ignore {
            all.extend(names(value).with_context(|| format!("--ignore {}", quoted(value)))?);
        }
        Ok(Ignored::from_names(all))
    }
}

/// Whether `--ignore` would read `path`, or try to, rather than take it for a name.
pub fn is_read(path: &Path) -> bool {
    if path.is_dir() { !matches!(ids_in(path), Ok(None)) } else { path.exists() }
}

fn ids_in(folder: &Path) -> Result<Option<Vec<String>>> {
    let causes = Campaign::causes_in(folder)?;
    // A folder that has nothing to do with findings may just share its name with a function.
    let is_meant = !causes.is_empty() || Campaign::findings_folder(folder)?.is_some();
    Ok(is_meant.then(|| causes.iter().map(Cause::id).collect()))
}

fn names(value: &str) -> Result<Vec<String>> {
    let path = Path::new(value);
    if path.is_dir() {
        if let Some(ids) = ids_in(path)? {
            return Ok(ids);
        }
    } else if path.exists() {
        return Ok(read_names(path)?);
    }
    // The name of a C++ or Rust function may hold commas and slashes.
    if value.contains(['(', '<']) {
        return Ok(vec![value.trim().into()]);
    }
    ensure!(
        !value.contains('/') && !value.ends_with(".txt"),
        "there is no such file or finding; name one, or give an id, a kind or a function"
    );
    let names: Vec<String> = value.split(',').map(|name| name.trim().into()).collect();
    ensure!(
        !names.iter().any(String::is_empty),
        "a name is empty; give an id, a kind or a function"
    );
    Ok(names)
}
