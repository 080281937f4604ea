//! From addresses to functions, files and lines.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::Loader;
use rustc_hash::FxHashMap;

use crate::debug_info::{DebugInfo, Unit};
use crate::frame::{Frame, Owner};
use crate::image::Image;
use crate::source::{SourceFile, Statement};
use crate::unwind::function_extent;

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

/// A larger source file is generated, and is not read.
const MOST_SOURCE_BYTES: u64 = 16 << 20;

/// Whether a source file is part of a compiler, its runtimes or the system's headers.
pub fn is_toolchain_source(path: &str) -> bool {
    TOOLCHAIN_SOURCE.iter().any(|place| path.contains(place))
}

/// An instruction, named so that it does not matter where its module was loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    /// An index into [`Symbols`], or none for an address outside every module.
    pub image: Option<usize>,
    /// As the linker has it.
    pub address: u64,
}

struct Entry {
    path: PathBuf,
    /// Where it is read from.
    file: PathBuf,
    image: OnceCell<Image>,
    debug: OnceCell<Option<Loader>>,
    details: OnceCell<Option<DebugInfo>>,
}

/// The modules that stacks have mentioned, and their sources, each read at most once.
pub(crate) struct Symbols {
    pub directory: PathBuf,
    indices: FxHashMap<Vec<u8>, usize>,
    entries: Vec<Entry>,
    /// For each path of a module, where the file that was loaded by it can still be read.
    pub lasting_paths: FxHashMap<PathBuf, PathBuf>,
    sources: RefCell<FxHashMap<PathBuf, Option<Rc<SourceFile>>>>,
}

impl Symbols {
    pub fn new(directory: &Path) -> Self {
        let (indices, entries, lasting_paths, sources) = Default::default();
        Self { directory: directory.into(), indices, entries, lasting_paths, sources }
    }

    pub fn index(&mut self, module: &[u8]) -> usize {
        if let Some(&index) = self.indices.get(module) {
            return index;
        }
        let path = self.directory.join(OsStr::from_bytes(module));
        self.indices.insert(module.into(), self.entries.len());
        // The file itself may be gone, and its folder still tell where a relative path leads.
        let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let real = path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.clone());
        let file = self.lasting_paths.get(&real).unwrap_or(&real).clone();
        let (image, debug, details) = Default::default();
        self.entries.push(Entry { path, file, image, debug, details });
        self.entries.len() - 1
    }

    pub fn site(&mut self, module: Option<&[u8]>, address: u64) -> Site {
        Site { image: module.map(|module| self.index(module)), address }
    }

    /// Where a module is read from.
    pub fn file(&self, index: usize) -> &Path {
        &self.entries[index].file
    }

    pub fn image(&self, index: usize) -> &Image {
        let entry = &self.entries[index];
        entry.image.get_or_init(|| Image::load(&entry.path, &entry.file))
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
            is_inlined: false,
            origin: site.image.map(|index| (index, 0)),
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
        bare.start =
            symbol.is_none().then(|| function_extent(image, site.address)).flatten().map(|it| it.0);
        bare.owner = if runtime { Owner::Runtime } else { Owner::Binary };

        let load = || entry.file.is_file().then(|| Loader::new(&entry.file).ok()).flatten();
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
                    is_inlined: true,
                    origin: Some((index, frames.len())),
                    ..bare.clone()
                });
            }
        }
        if let Some((innermost, debug)) =
            frames.first_mut().filter(|it| it.line.is_none()).zip(debug)
        {
            innermost.line = line_before(debug, site.address, innermost.file.as_deref());
        }
        match frames.last_mut() {
            Some(outermost) => outermost.is_inlined = false,
            None => frames.push(bare),
        }
        frames
    }

    pub fn details(&self, index: usize) -> Option<&DebugInfo> {
        let entry = &self.entries[index];
        let load = || entry.file.is_file().then(|| DebugInfo::load(&entry.file)).flatten();
        entry.details.get_or_init(load).as_ref()
    }

    pub fn declared_line(&self, frame: &Frame) -> Option<u32> {
        let (index, depth) = frame.origin?;
        self.details(index)?.declared_line(frame.address, depth)
    }

    pub fn unit_of(&self, frame: &Frame) -> Option<Unit> {
        self.details(frame.origin?.0)?.unit_at(frame.address)
    }

    /// The source file that was at `path` when the module with `index` was built.
    pub fn source(&self, path: &Path, index: usize) -> Option<Rc<SourceFile>> {
        let read = |path: &Path| {
            path.metadata().ok().filter(|it| it.is_file() && it.len() <= MOST_SOURCE_BYTES)?;
            Some(Rc::new(SourceFile::parse(&String::from_utf8_lossy(&std::fs::read(path).ok()?))))
        };
        // In a checkout that has been moved, the end of the path still leads there.
        let moved = || {
            let parts: Vec<_> = path.components().skip(1).collect();
            let folders = self.entries[index].path.ancestors().chain(self.directory.ancestors());
            let ends = (0..parts.len()).map(|skipped| PathBuf::from_iter(&parts[skipped..]));
            ends.into_iter().find_map(|end| folders.clone().find_map(|it| read(&it.join(&end))))
        };
        let mut sources = self.sources.borrow_mut();
        sources.entry(path.into()).or_insert_with(|| read(path).or_else(moved)).clone()
    }

    pub fn source_of(&self, frame: &Frame) -> Option<Rc<SourceFile>> {
        self.source(frame.file.as_ref()?.as_ref(), frame.origin?.0)
    }

    /// What `look` says of the statement that `frame` is in, if its source is at hand.
    pub fn with_statement<T>(
        &self,
        frame: &Frame,
        look: impl FnOnce(&Statement) -> T,
    ) -> Option<T> {
        let source = self.source_of(frame)?;
        // Neither a lambda nor a closure has a name that could be looked for.
        let is_named = frame.bare_name() != "operator" && !frame.name().contains('{');
        let declared = self.declared_line(frame).filter(|_| is_named);
        source.statement(frame.bare_name(), declared, frame.line?).as_ref().map(look)
    }

    /// The start and the size of the code of a function that is not inlined.
    pub fn extent(&self, frame: &Frame) -> Option<(u64, u64)> {
        let image = self.image(frame.origin.filter(|_| !frame.is_inlined)?.0);
        let named = image.function_at(frame.address).map(|it| (it.address, it.size));
        named.or_else(|| function_extent(image, frame.address))
    }

    pub fn never_returns(&self, frame: &Frame) -> bool {
        let code = frame.origin.and_then(|(index, _)| self.image(index).code());
        code.zip(self.extent(frame)).is_some_and(|(code, it)| code.never_returns(it.0, it.1))
    }

    /// Every call in the module of `caller` of the function that it is calling.
    pub fn calls_like(&self, caller: &Frame) -> impl Iterator<Item = Frame> {
        let index = caller.origin.map(|(index, _)| index);
        let code = index.and_then(|index| self.image(index).code());
        // The address of a frame is that of its call's last byte.
        let callee = code.and_then(|code| code.callee(caller.address.wrapping_add(1)));
        let calls = code.filter(|_| callee.is_some()).into_iter().flat_map(|code| code.calls());
        calls
            .filter(move |call| Some(call.1) == callee)
            .map(move |call| self.frames(Site { image: index, address: call.0 - 1 }).remove(0))
    }
}

/// The line of the nearest code before `address`, if that is in `file`. An optimizer leaves an
/// instruction with no line when it moves it, and a sanitizer's check for it then comes just before.
fn line_before(debug: &Loader, address: u64, file: Option<&str>) -> Option<u32> {
    const REACH: u64 = 64;
    let rows = debug.find_location_range(address.saturating_sub(REACH), address).ok()?;
    let (.., nearest) = rows.filter(|(.., location)| location.line.is_some()).last()?;
    nearest.line.filter(|_| nearest.file == file)
}
