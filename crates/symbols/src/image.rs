//! What triage needs from one executable or shared library.

use std::path::Path;

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use statewalk_machine::CodeSection;

use crate::fingerprint::hexadecimal;

/// Libraries of the C and C++ runtimes and of the sanitizers, by the stem of their file names.
const RUNTIME_LIBRARIES: &[&str] = &[
    "ld",
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libresolv",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libunwind",
    "libasan",
    "libubsan",
    "libclang_rt",
];

/// The beginnings of names in the runtimes that get linked into a target, less any underscores.
const RUNTIME_NAMES: &[&str] = &[
    "asan",
    "lsan",
    "msan",
    "ubsan",
    "sanitizer",
    "sancov",
    "interceptor",
    "interception",
    "statewalk",
];

/// Functions of libc that are on top of a failed stack when libc is linked statically.
const LIBC_EXITS: &[&str] = &["abort", "raise", "gsignal", "pthread_kill", "malloc_printerr"];

pub(crate) struct Function {
    pub address: u64,
    pub size: u64,
    /// As the linker has it.
    pub name: String,
    /// It belongs to a sanitizer, the shim or libc.
    pub runtime: bool,
}

pub(crate) struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

struct Segment {
    offset: u64,
    size: u64,
    address: u64,
}

/// A file that cannot be read gives an empty image, whose frames have only addresses.
#[derive(Default)]
pub(crate) struct Image {
    /// By address.
    pub functions: Vec<Function>,
    text: Option<Section>,
    pub eh_frame: Option<Section>,
    pub eh_frame_header: Option<Section>,
    /// The names of the source files that its symbols say it was made from.
    pub source_names: Vec<String>,
    /// The functions that it takes from other modules.
    pub imports: Vec<String>,
    /// The linker's name for this build, in hexadecimal.
    pub build_id: Option<String>,
    /// It holds Rust's standard library.
    pub rust: bool,
    /// It has edge counters.
    pub instrumented: bool,
    /// All of it belongs to libc or another runtime.
    pub runtime: bool,
    segments: Vec<Segment>,
}

impl Image {
    /// The module that goes by `path`, from `file`.
    pub fn load(path: &Path, file: &Path) -> Self {
        // A report names the path, and reading a pipe or a device might never end.
        let bytes = if file.is_file() { std::fs::read(file).ok() } else { None };
        bytes.and_then(|bytes| Self::parse(&bytes, is_runtime_library(path))).unwrap_or_default()
    }

    fn parse(bytes: &[u8], runtime_library: bool) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let section = |name| {
            let section = file.section_by_name(name)?;
            Some(Section { address: section.address(), bytes: section.data().ok()?.into() })
        };
        let mut image = Self {
            text: section(".text"),
            build_id: file.build_id().ok().flatten().map(hexadecimal),
            eh_frame: section(".eh_frame"),
            eh_frame_header: section(".eh_frame_hdr"),
            instrumented: file.section_by_name("__sancov_cntrs").is_some(),
            runtime: runtime_library,
            ..Self::default()
        };
        for segment in file.segments() {
            let (offset, size) = segment.file_range();
            image.segments.push(Segment { offset, size, address: segment.address() });
        }
        let mut in_runtime_file = false;
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let Ok(name) = symbol.name() else { continue };
            if symbol.is_undefined() && !symbol.is_weak() {
                image.imports.push(name.split('@').next().unwrap_or(name).into());
            }
            image.instrumented |= name == "__statewalk_number_blocks";
            image.rust |= name.ends_with("rust_begin_unwind");
            match symbol.kind() {
                // Local symbols follow the name of the file that they came from.
                SymbolKind::File => {
                    in_runtime_file = is_runtime_name(name);
                    image.source_names.push(name.rsplit('/').next().unwrap_or(name).into());
                }
                SymbolKind::Text if symbol.is_definition() && symbol.size() > 0 => {
                    let runtime = runtime_library
                        || is_runtime_name(name)
                        || (symbol.is_local() && in_runtime_file);
                    let (address, size) = (symbol.address(), symbol.size());
                    image.functions.push(Function { address, size, name: name.into(), runtime });
                }
                _ => {}
            }
        }
        // Of several names for one function, the shortest is the one that people call it by.
        image.functions.sort_by_key(|function| (function.address, function.name.len()));
        image.functions.dedup_by(|alias, kept| {
            kept.runtime |= alias.address == kept.address && alias.runtime;
            alias.address == kept.address
        });
        Some(image)
    }

    pub fn code(&self) -> Option<CodeSection<'_>> {
        self.text.as_ref().map(|text| CodeSection { address: text.address, bytes: &text.bytes })
    }

    /// Whether it holds or imports a function whose name starts with `prefix`.
    pub fn has_function(&self, prefix: &str) -> bool {
        let mut names = self.imports.iter().chain(self.functions.iter().map(|it| &it.name));
        names.any(|name| name.starts_with(prefix))
    }

    /// Whether its own code calls such a function. A sanitizer's runtime holds more than is used.
    pub fn calls_function(&self, prefix: &str) -> bool {
        let is_wanted = |function: &&Function| function.name.starts_with(prefix);
        let wanted: Vec<u64> =
            self.functions.iter().filter(is_wanted).map(|it| it.address).collect();
        let is_own = |address| self.function_at(address).is_some_and(|caller| !caller.runtime);
        let is_call = |(from, to): (u64, u64)| wanted.binary_search(&to).is_ok() && is_own(from);
        self.imports.iter().any(|name| name.starts_with(prefix))
            || !wanted.is_empty() && self.code().is_some_and(|code| code.calls().any(is_call))
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let after = self.functions.partition_point(|function| function.address <= address);
        self.functions[..after].last().filter(|function| address - function.address < function.size)
    }

    /// The address that the linker gave to an offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.offset).filter(|&at| at < segment.size)?;
            segment.address.checked_add(within)
        })
    }
}

pub(crate) fn is_runtime_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split(['.', '-']).next().unwrap_or_default();
    name.contains(".so") && RUNTIME_LIBRARIES.contains(&stem)
}

fn is_runtime_name(name: &str) -> bool {
    let bare = name.trim_start_matches('_');
    let prefixed = |prefix: &&str| bare.strip_prefix(prefix).is_some_and(|r| r.starts_with('_'));
    let in_namespace = |space: &&str| name.split("__").skip(1).any(|r| r.starts_with(space));
    RUNTIME_NAMES.iter().any(prefixed)
        || (name.starts_with("_Z") && RUNTIME_NAMES.iter().any(in_namespace))
        // The operators new and delete, which the sanitizers replace.
        || ["_Znw", "_Zna", "_Zdl", "_Zda"].iter().any(|operator| name.starts_with(operator))
        || name.contains("InterceptorCommon")
        || ["__libc_", "__wrap_", "__assert_", "__pthread_", "__GI_", "__stack_chk_", "__fortify_", "__chk_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || LIBC_EXITS.contains(&name)
}
