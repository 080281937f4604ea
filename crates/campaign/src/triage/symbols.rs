//! From addresses to functions, files and lines.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use rustc_hash::FxHashMap;

use super::image::Image;
use super::unwind::function_start;
use crate::printable_line;

/// Source in these places is the toolchain's, even where it is inlined into the target.
const TOOLCHAIN_SOURCE: &[&str] = &[
    "/usr/include/",
    "/include/c++/",
    "/lib/clang/",
    "compiler-rt/lib/",
    "/libsanitizer/",
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/",
];

/// Whether a source file is part of a compiler, its runtimes or the system's headers.
pub fn is_toolchain_source(path: &str) -> bool {
    TOOLCHAIN_SOURCE.iter().any(|place| path.contains(place))
}

/// An instruction, named so that it does not matter where its module was loaded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    /// An index into [`Symbols`], or none for an address outside every module.
    pub image: Option<usize>,
    /// As the linker has it.
    pub address: u64,
}

/// Whose code a frame is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    /// The target's, with debug information.
    Source,
    /// The target's or a library's, without.
    Binary,
    /// A sanitizer's, the shim's, libc's or nobody's.
    Runtime,
}

/// One function on a stack. It may have been inlined.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub function: Option<String>,
    /// Where the function starts, if it has no symbol.
    pub start: Option<u64>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: String,
    pub address: u64,
    pub owner: Owner,
}

impl Frame {
    pub fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("unknown")
    }

    pub fn shares_function(&self, other: &Self) -> bool {
        (&self.function, self.start) == (&other.function, other.start)
    }

    pub fn location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.location().unwrap_or_else(|| match self.module.as_str() {
            "" => format!("({:#x})", self.address),
            module => format!("({module}+{:#x})", self.address),
        });
        out.write_str(&printable_line(format!("{} {place}", self.name()).as_bytes()))
    }
}

struct Entry {
    path: PathBuf,
    image: OnceCell<Image>,
    debug: OnceCell<Option<Loader>>,
}

/// The modules that stacks have mentioned, each read at most once.
pub(super) struct Symbols {
    directory: PathBuf,
    indices: FxHashMap<Vec<u8>, usize>,
    entries: Vec<Entry>,
}

impl Symbols {
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), indices: FxHashMap::default(), entries: Vec::new() }
    }

    pub fn index(&mut self, module: &[u8]) -> usize {
        if let Some(&index) = self.indices.get(module) {
            return index;
        }
        let path = self.directory.join(OsStr::from_bytes(module));
        self.indices.insert(module.into(), self.entries.len());
        self.entries.push(Entry { path, image: OnceCell::new(), debug: OnceCell::new() });
        self.entries.len() - 1
    }

    pub fn site(&mut self, module: Option<&[u8]>, address: u64) -> Site {
        Site { image: module.map(|module| self.index(module)), address }
    }

    pub fn image(&self, index: usize) -> &Image {
        let entry = &self.entries[index];
        entry.image.get_or_init(|| Image::load(&entry.path))
    }

    /// The functions at `site`, innermost first. There is at least one.
    pub fn frames(&self, site: Site) -> Vec<Frame> {
        let mut bare = Frame {
            function: None,
            start: None,
            file: None,
            line: None,
            module: String::new(),
            address: site.address,
            owner: Owner::Runtime,
        };
        let Some(index) = site.image else { return vec![bare] };
        let (entry, image) = (&self.entries[index], self.image(index));
        let symbol = image.function_at(site.address);
        let runtime = image.runtime || symbol.is_some_and(|symbol| symbol.runtime);
        bare.module = entry.path.to_string_lossy().into();
        bare.function = symbol.map(|symbol| {
            let name = symbol.name.strip_prefix("__interceptor_").unwrap_or(&symbol.name);
            addr2line::demangle_auto(name.into(), None).into()
        });
        bare.start = symbol.is_none().then(|| function_start(image, site.address)).flatten();
        bare.owner = if runtime { Owner::Runtime } else { Owner::Binary };

        let load = || entry.path.is_file().then(|| Loader::new(&entry.path).ok()).flatten();
        let debug = entry.debug.get_or_init(load).as_ref();
        let mut frames = Vec::new();
        if let Some(mut inlined) = debug.and_then(|debug| debug.find_frames(site.address).ok()) {
            while let Ok(Some(found)) = inlined.next() {
                let name = found.function.as_ref().and_then(|name| name.demangle().ok());
                let file = found.location.as_ref().and_then(|location| location.file);
                let owner = match file {
                    Some(file) if is_toolchain_source(file) => Owner::Runtime,
                    _ if runtime => Owner::Runtime,
                    _ => Owner::Source,
                };
                frames.push(Frame {
                    function: name.map(Into::into).or_else(|| bare.function.clone()),
                    file: file.map(Into::into),
                    line: found.location.as_ref().and_then(|location| location.line),
                    owner,
                    ..bare.clone()
                });
            }
        }
        if frames.is_empty() { vec![bare] } else { frames }
    }
}
