//! Saves each conversation of some files in a folder, where nothing is ever replaced.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use statewalk_conversation::ImportOptions;
use statewalk_model::text::quoted;

use super::sources::{self, Source};
use crate::output;

/// Leaves room for a number and an ending in a name of 255 bytes.
const LONGEST_STEM: usize = 200;
const ENDINGS: [&str; 6] = [".gz", ".pcapng", ".pcap", ".cap", ".raw", ".txt"];

pub struct Saver<'a> {
    folder: &'a Path,
    ending: &'static str,
    /// How many names have been tried for each stem.
    tried: HashMap<String, u64>,
}

impl<'a> Saver<'a> {
    pub fn new(folder: &'a Path, ending: &'static str) -> Self {
        Self { folder, ending, tried: HashMap::new() }
    }

    /// `render` gives a file's content and a few words about it, or why there can be none. One of
    /// `paths` that gives nothing is an error, but only after the others have had their turn.
    pub fn each(
        &mut self,
        paths: &[PathBuf],
        options: &ImportOptions,
        mut render: impl FnMut(&Source) -> Result<(Vec<u8>, String), String>,
    ) -> Result<()> {
        let (mut saved, mut failed) = (0u64, 0);
        for path in paths {
            let before = saved;
            let read = sources::read(path, options, true, |source| {
                match render(&source) {
                    Ok((content, summary)) => {
                        let file = self.save(&stem(source.file), &content)?;
                        output::print(&format!("{}: {summary}", quoted(file)));
                        saved += 1;
                    }
                    Err(why) => {
                        output::warning(&format!("{} is left out: {why}", quoted(source.file)));
                    }
                }
                Ok(())
            });
            match read {
                Err(error) if paths.len() == 1 => return Err(error),
                Err(error) => output::error(&format!("{error:#}")),
                Ok(()) if saved > before => continue,
                Ok(()) => {}
            }
            failed += 1;
        }
        if failed > 0 {
            bail!("{failed} of the {} paths gave nothing, or not all; see above", paths.len());
        }
        let plural = if saved == 1 { "" } else { "s" };
        output::note(&format!("saved {saved} conversation{plural} in {}", quoted(self.folder)));
        Ok(())
    }

    /// A file that already has this content is kept, so that a command can be repeated.
    fn save(&mut self, stem: &str, content: &[u8]) -> Result<PathBuf> {
        let folder = quoted(self.folder);
        fs::create_dir_all(self.folder)
            .with_context(|| format!("cannot create the folder {folder}"))?;
        let tried = self.tried.entry(stem.into()).or_default();
        loop {
            *tried += 1;
            let number = if *tried == 1 { String::new() } else { format!("-{tried}") };
            let path = self.folder.join(format!("{stem}{number}{}", self.ending));
            let is_same = || {
                path.metadata().is_ok_and(|old| old.is_file() && old.len() == content.len() as u64)
                    && fs::read(&path).is_ok_and(|old| old == content)
            };
            let written = match File::create_new(&path) {
                Ok(mut file) => file.write_all(content).inspect_err(|_| _ = fs::remove_file(&path)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                Err(_) if is_same() => Ok(()),
                Err(_) => continue,
            };
            return written.map(|()| path).with_context(|| format!("cannot write to {folder}"));
        }
    }
}

/// A finding's conversation is named after its folder.
fn stem(file: &Path) -> String {
    let folder = file.parent().filter(|_| file.ends_with("conversation"));
    let name = folder.and_then(Path::file_name).or(file.file_name()).unwrap_or_default();
    let name = name.to_string_lossy();
    let name = ENDINGS.iter().fold(&*name, |name, end| name.strip_suffix(end).unwrap_or(name));
    let name = name.trim_start_matches('.');
    let name = if name.is_empty() { "seed" } else { name };
    let end = (0..=LONGEST_STEM.min(name.len())).rfind(|&at| name.is_char_boundary(at));
    name[..end.unwrap_or_default()].replace(char::is_control, "_")
}
