//! Finds the repository, and the files in it that the paths from a build stand for.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use statewalk_symbols::is_toolchain_source;

use crate::source_tree::{SourceTree, repository_around};
use crate::stack::Source;

/// What the source files in a report are named relative to. Each path must be absolute.
#[derive(Clone, Copy, Debug)]
pub enum SourceRoot<'a> {
    /// This folder.
    Given(&'a Path),
    /// The root of the repository that has the sources.
    Near {
        /// The current folder, which is where the search starts.
        current: &'a Path,
        /// The campaign's folder.
        campaign: &'a Path,
    },
}

/// The folder that a report's paths are relative to.
pub(crate) struct Repository {
    root: PathBuf,
    /// The root with symbolic links resolved. A compiler may have seen either.
    real_root: PathBuf,
    tree: SourceTree,
}

impl Repository {
    /// The one that `root` stands for, where there are these `sources`.
    pub fn of(root: SourceRoot, sources: &[Source]) -> Self {
        match root {
            SourceRoot::Given(root) => Self::at(root),
            SourceRoot::Near { current, campaign } => Self::find(current, campaign, sources),
        }
    }

    /// `root` is absolute. It need not exist, as the sources may be on another machine.
    fn at(root: &Path) -> Self {
        let root = normalized(root);
        let real_root = root.canonicalize().unwrap_or_else(|_| root.clone());
        Self { tree: SourceTree::new(&root), root, real_root }
    }

    /// The first git repository that has one of `sources`, among those around `current`, around
    /// `campaign` and around the sources themselves. The last resort is `current` itself.
    fn find(current: &Path, campaign: &Path, sources: &[Source]) -> Self {
        let nearby: Vec<_> =
            [current, campaign].into_iter().filter_map(repository_around).collect();
        let files = sources.iter().map(|source| source.place.file);
        let files = files.filter(|file| file.is_absolute() && !is_toolchain(file));
        let mut tried = BTreeSet::new();
        let roots = nearby.iter().cloned().chain(files.filter_map(repository_around));
        let mut candidates =
            roots.filter(|root| tried.insert(root.clone())).map(|root| Self::at(&root));
        let found = candidates.find(|repository| !repository.names(sources).is_empty());
        found.unwrap_or_else(|| Self::at(nearby.first().map_or(current, |root| root)))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path from the root for each file of `sources` that is in the repository. They must be
    /// of one build, which may have been made from a checkout in another place.
    pub fn names<'a>(&self, sources: &[Source<'a>]) -> BTreeMap<&'a Path, PathBuf> {
        let sources = || sources.iter().filter(|source| !is_toolchain(source.place.file));
        let files = sources().map(|source| source.place.file);
        let absolute: BTreeSet<_> = files.filter(|file| file.is_absolute()).collect();
        // Where the build used this checkout, a file outside it is another project's, whatever
        // its name.
        let is_built_here =
            absolute.iter().filter_map(|file| self.under(file)).any(|name| self.has(&name));
        let clean = absolute.iter().map(|file| normalized(file));
        let clean: Vec<_> = clean.filter(|file| !is_dependency(file)).collect();
        let checkout = if is_built_here { None } else { self.checkout_of(&clean) };

        let mut names = BTreeMap::new();
        for source in sources() {
            let file = source.place.file;
            let Entry::Vacant(entry) = names.entry(file) else { continue };
            let name = if file.is_relative() {
                self.of_relative(source)
            } else {
                let clean = normalized(file);
                let moved = checkout.and_then(|checkout| clean.strip_prefix(checkout).ok());
                moved.filter(|name| self.has(name)).map(Into::into).or_else(|| self.under(file))
            };
            if let Some(name) = name {
                entry.insert(name);
            }
        }
        names
    }

    /// A relative path counts from the compiler's folder, which is not known.
    fn of_relative(&self, source: &Source) -> Option<PathBuf> {
        let file = normalized(source.place.file);
        let found = source.place.line.and_then(|line| self.tree.find(&file, source.function, line));
        let from_root = file.components().skip_while(|&part| part == Component::ParentDir);
        let from_root = Some(from_root.collect()).filter(|name: &PathBuf| self.has(name));
        found.and_then(|file| self.under(file)).or(from_root)
    }

    fn has(&self, name: &Path) -> bool {
        self.root.join(name).is_file()
    }

    /// The path from the root, if `file` is an absolute path that leads below it.
    pub fn under(&self, file: &Path) -> Option<PathBuf> {
        // Only the file system knows where `..` leads after a symbolic link.
        let real = file.is_absolute().then(|| file.canonicalize().ok())?;
        real.into_iter().chain([normalized(file)]).find_map(|file| {
            let name = file.strip_prefix(&self.real_root).or(file.strip_prefix(&self.root)).ok()?;
            name.file_name().map(|_| name.into())
        })
    }

    /// The folder that stands for the root in the most of `files`. Among equals it is the one
    /// that leaves the longest paths, so `src/main.c` is not taken for a `main.c` at the root.
    fn checkout_of<'a>(&self, files: &'a [PathBuf]) -> Option<&'a Path> {
        let mut votes: BTreeMap<&Path, (usize, usize)> = BTreeMap::new();
        for (folder, name) in files.iter().flat_map(|file| self.matches(file)) {
            let (files, depth) = votes.entry(folder).or_default();
            (*files, *depth) = (*files + 1, *depth + name.components().count());
        }
        votes.into_iter().min_by_key(|&(_, votes)| Reverse(votes)).map(|(folder, _)| folder)
    }

    /// Each way to split `file` into a folder and a file that the repository has.
    fn matches<'a>(&self, file: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Path)> {
        let split = move |folder| Some((folder, file.strip_prefix(folder).ok()?));
        file.ancestors().skip(1).filter_map(split).filter(|(_, name)| self.has(name))
    }
}

/// Every crate has a `src/lib.rs`, so one that Cargo fetched would pass for a checkout.
fn is_dependency(file: &Path) -> bool {
    let path = file.to_string_lossy();
    ["/registry/src/", "/git/checkouts/"].iter().any(|cache| path.contains(cache))
}

fn is_toolchain(file: &Path) -> bool {
    is_toolchain_source(&normalized(file).to_string_lossy())
}

/// Builds out of tree give paths such as `build/../src/a.c`, which no code host finds.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components().filter(|&part| part != Component::CurDir) {
        if part == Component::ParentDir && (clean.file_name().is_some() || clean.has_root()) {
            clean.pop();
        } else {
            clean.push(part);
        }
    }
    clean
}
