//! The options that make a campaign the test of a change: `--baseline`, `--diff` and `--focus`.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use statewalk_campaign::Baseline;
use statewalk_engine::tasks::fuzz::DirectionOptions;
use statewalk_model::text::quoted;
use statewalk_symbols::FocusedFile;

use super::diff::Diff;
use crate::output;

#[derive(Args)]
#[command(next_help_heading = "Testing a change")]
pub struct ChangeOptions {
    /// Start from this campaign, which is only read; its findings do not set the exit status
    #[arg(long, value_name = "FOLDER")]
    baseline: Option<PathBuf>,
    /// Aim at the lines that have changed since this git revision, committed or not
    #[arg(long, value_name = "REV")]
    diff: Option<String>,
    /// Aim at a function, a source file, or lines such as auth.c:120 or auth.c:120-140
    #[arg(long, value_name = "FUNCTION|FILE[:LINE]")]
    focus: Vec<String>,
}

impl ChangeOptions {
    pub fn baseline(&self, out: &Path) -> Result<Option<Baseline>> {
        let read = |folder: &PathBuf| Baseline::read(folder, out).context("--baseline");
        self.baseline.as_ref().map(read).transpose()
    }

    /// The code to aim at. The strings in it join `dictionary`.
    pub fn direction(&self, dictionary: &mut Vec<Vec<u8>>) -> Result<DirectionOptions> {
        let mut direction = DirectionOptions::default();
        for name in &self.focus {
            match file(name).with_context(|| format!("--focus {}", quoted(name)))? {
                Some(file) => {
                    direction.required.push(file.name.display().to_string());
                    direction.focus.files.push(file);
                }
                None => {
                    direction.required.push(name.clone());
                    direction.focus.functions.push(name.clone());
                }
            }
        }
        if let Some(revision) = &self.diff {
            let Diff { files, tokens } = Diff::since(revision)?;
            if files.is_empty() {
                output::note(&format!("no line has changed since {}", quoted(revision)));
            }
            direction.focus.files.extend(files);
            dictionary.extend(tokens);
        }
        Ok(direction)
    }
}

/// None for the name of a function, which has no dot and no slash before its parameters.
fn file(text: &str) -> Result<Option<FocusedFile>> {
    if !text.split(['(', '<']).next().unwrap_or_default().contains(['.', '/']) {
        return Ok(None);
    }
    let (name, lines) = match text.rsplit_once(':') {
        None => (text, 1..=u32::MAX),
        Some((name, lines)) => {
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            match (first.parse(), last.parse()) {
                (Ok(first @ 1..), Ok(last)) if first <= last => (name, first..=last),
                _ => bail!("write a line as FILE:120, or several as FILE:120-140"),
            }
        }
    };
    // The end of a path is enough, and holds in any checkout.
    let path = Path::new(name);
    let path = path.strip_prefix(std::env::current_dir()?).unwrap_or(path);
    let name = path.components().skip_while(|it| !matches!(it, Component::Normal(_))).collect();
    Ok(Some(FocusedFile { name, root: None, lines: vec![lines] }))
}
