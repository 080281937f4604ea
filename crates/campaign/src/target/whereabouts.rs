//! Finds a recorded target again after its campaign or finding has been moved or copied.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::environment::Value;
use super::{OsText, RecordedTarget};

/// Where a record has been found, compared with where it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Whereabouts {
    /// It has stayed with its target.
    #[default]
    Unmoved,
    /// It has moved together with its target, which was in this folder.
    MovedFrom(PathBuf),
    /// It has moved, and no such target is near it. It still names the one that it left.
    Apart,
}

impl RecordedTarget {
    /// Notes that this record is about to be written to `folder`.
    pub(crate) fn saved_in(&self, folder: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().ok();
        // A new finding's folder does not exist yet.
        let folder =
            real(folder).or_else(|| Some(real(folder.parent()?)?.join(folder.file_name()?)));
        Self { saved_in: folder.map(|folder| OsText::new(folder.as_os_str())), ..self.clone() }
    }

    /// For a record that was read in `folder`: the nearest folder above it that has the program
    /// where the recorded one had it is the target's now.
    pub(crate) fn found_in(mut self, folder: &Path) -> Self {
        let old = PathBuf::from(self.directory.restore());
        let saved_in = self.saved_in.as_ref().map(|it| PathBuf::from(it.restore()));
        self.is_at_home = saved_in.as_deref() == Some(folder);
        if saved_in.as_ref().map_or(folder.starts_with(&old), |it| it == folder) {
            return self;
        }
        // What the record and the target had in common, such as a checkout, is what has moved.
        let saved_in = saved_in.unwrap_or_else(|| old.clone());
        let root = old.ancestors().find(|above| saved_in.starts_with(above)).unwrap_or(&old);
        let program = PathBuf::from(self.command.first().map(OsText::restore).unwrap_or_default());
        let is_own = program.components().count() > 1 && old.join(&program).starts_with(root);
        let moved = |path: &Path, to: &Path| to.join(path.strip_prefix(root).unwrap_or(path));
        let fits = |new_root: &&Path| match is_own {
            true => moved(&old.join(&program), new_root).is_file(),
            // An installed program is everywhere, so only the way to the record tells.
            false => moved(&saved_in, new_root) == folder && moved(&old, new_root).is_dir(),
        };
        match folder.ancestors().find(fits) {
            Some(new_root) if new_root == root => {}
            Some(new_root) if root.parent().is_some() => {
                self.replace_root(root, new_root);
                self.whereabouts = Whereabouts::MovedFrom(old);
            }
            _ => self.whereabouts = Whereabouts::Apart,
        }
        self
    }

    /// Whether the record says that it was written right where it is, and so is nobody else's.
    pub fn is_at_home(&self) -> bool {
        self.is_at_home
    }

    /// Whether the record is where it was written.
    pub fn whereabouts(&self) -> &Whereabouts {
        &self.whereabouts
    }

    fn replace_root(&mut self, old: &Path, new: &Path) {
        let values = self.environment.iter_mut().filter_map(|(_, value)| match value {
            Value::Plain(text) => Some(text),
            Value::Filler { .. } | Value::Withheld { .. } => None,
        });
        let commands = self.command.iter_mut().chain(self.peer.iter_mut().flatten());
        let paths = self.files.iter_mut().flatten().chain([&mut self.directory]);
        for text in commands.chain(paths).chain(values) {
            let replaced =
                replace_folder(text.restore().as_bytes(), old, new.as_os_str().as_bytes());
            *text = OsText::new(&OsString::from_vec(replaced));
        }
    }
}

/// `text`, with `new` wherever it names the folder `old`.
pub(crate) fn replace_folder(text: &[u8], old: &Path, new: &[u8]) -> Vec<u8> {
    let old = old.as_os_str().as_bytes();
    let is_in_name = |at: usize| {
        text.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte))
    };
    let (mut replaced, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(text, old).filter(|&at| !is_in_name(at + old.len())) {
        replaced.extend_from_slice(&text[done..at]);
        replaced.extend_from_slice(new);
        done = at + old.len();
    }
    [&replaced, &text[done..]].concat()
}
