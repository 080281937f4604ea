//! Describes the build in which a failure happened, and tells how another build differs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::build_of;
use crate::debug_info::Unit;
use crate::frame::Frame;
use crate::image::is_runtime_library;
use crate::keys::{base_name, own_frames};
use crate::source::SourceFile;
use crate::{Evidence, Triage, kind};

/// What stands for the program among the names of the modules, as a build may be given any name.
const PROGRAM: &str = "the program";
/// Each sanitizer, and how the functions begin that its checks call.
const SANITIZERS: [(&str, &str); 3] = [
    ("AddressSanitizer", "__asan_init"),
    ("MemorySanitizer", "__msan_init"),
    ("UndefinedBehaviorSanitizer", "__ubsan_handle_"),
];
/// How gcc names itself. It notes no macros.
const GCC: &str = "GNU";
const NO_ASSERTIONS: &str = "-DNDEBUG";

/// The code that a failure happened in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    /// A digest of the code and data of each module but the runtimes.
    pub modules: BTreeMap<String, String>,
    /// The sanitizers that are built into each module that has any.
    pub sanitizers: BTreeMap<String, BTreeSet<String>>,
    /// The compiled files that are on the failure's stacks, by their names.
    pub units: BTreeMap<String, Compiled>,
    /// A digest of the statement that freed the block and of its neighbours, and their file.
    pub free: Option<(String, String)>,
}

/// How one file was compiled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compiled {
    /// The compiler, and the flags that it noted.
    pub compiler: String,
    /// A digest of the source, without its comments and layout, if it was at hand.
    pub source: Option<String>,
}

impl Build {
    /// A build of which only the sanitizers are known, as far as `report` shows them.
    pub fn of_report(report: &str) -> Self {
        let is_shown = |name: &&str| {
            report.contains(name)
                || name.starts_with("Undefined") && report.contains("runtime error")
        };
        let shown = SANITIZERS.map(|(name, _)| name).into_iter().filter(is_shown).map(Into::into);
        Self { sanitizers: [(PROGRAM.into(), shown.collect())].into(), ..Self::default() }
    }
}

impl Compiled {
    fn has_flag(&self, wanted: &str) -> bool {
        self.compiler.split(' ').any(|flag| flag == wanted)
    }

    /// The names that `-fsanitize` was given.
    fn sanitizers(&self) -> BTreeSet<&str> {
        let lists = self.compiler.split(' ').filter_map(|flag| flag.strip_prefix("-fsanitize="));
        lists.flat_map(|list| list.split(',')).collect()
    }
}

impl Triage {
    /// The build of `program` and of the other files that it has loaded, with what the stacks of
    /// `evidence` show of it.
    pub fn build(&mut self, program: &Path, evidence: Option<&Evidence>) -> Build {
        let mut build = Build::default();
        for (name, index) in self.own_modules(program) {
            build.modules.insert(name.clone(), self.module_digest(index));
            let image = self.symbols.image(index);
            for (sanitizer, _) in SANITIZERS.iter().filter(|it| image.calls_function(it.1)) {
                build.sanitizers.entry(name.clone()).or_default().insert(String::from(*sanitizer));
            }
        }
        let Some(evidence) = evidence else { return build };
        let stacks = self.stacks(evidence, &[]);
        let frames = stacks.failing.iter().chain([&stacks.freeing]).flat_map(|it| own_frames(it));
        for frame in frames {
            if let Some((unit, module)) = self.symbols.unit_of(frame).zip(frame.module_index()) {
                build.units.entry(unit_name(&unit)).or_insert_with(|| self.compiled(&unit, module));
            }
        }
        let context = |free: &Frame| {
            let context = self.symbols.with_statement(free, |it| it.context())?;
            Some((context, base_name(free.file.as_ref()?).into()))
        };
        build.free = stacks.free(&self.symbols, &kind::kind(evidence)).and_then(context);
        build
    }

    /// Why a failure of `kind` in the build `then` would not show in that of `program`, even if
    /// its bug were still there.
    pub fn blind_spot(&mut self, then: &Build, kind: &str, program: &Path) -> Option<String> {
        let units = self.units(program, then);
        if let Some(why) = self.lost_sanitizer(then, &units, program) {
            return Some(why);
        }
        let pairs =
            || then.units.iter().filter_map(|(name, it)| Some((name, it, units.get(name)?)));
        let has_lost_assertions = |(_, then, now): (_, &Compiled, &Compiled)| {
            now.has_flag(NO_ASSERTIONS)
                && !then.has_flag(NO_ASSERTIONS)
                && !then.compiler.starts_with(GCC)
        };
        if kind == kind::ABORT && pairs().any(has_lost_assertions) {
            return Some(format!("this build has {NO_ASSERTIONS}, which turns assertions off"));
        }
        // Other flags can hide a bug, or optimize it away.
        let is_edited = pairs().any(|(_, then, now)| {
            then.source.as_ref().zip(now.source.as_ref()).is_some_and(|(then, now)| then != now)
        });
        let (name, then, now) = pairs().find(|(_, then, now)| then.compiler != now.compiler)?;
        let change = flag_changes(&then.compiler, &now.compiler);
        (!is_edited)
            .then(|| format!("{name} is compiled otherwise ({change}), and has not been edited"))
    }

    /// Names a module, or one of the compiled `units`, that no longer has a sanitizer of `then`.
    fn lost_sanitizer(
        &mut self,
        then: &Build,
        units: &BTreeMap<String, Compiled>,
        program: &Path,
    ) -> Option<String> {
        let now = self.build(program, None);
        for (module, sanitizers) in
            then.sanitizers.iter().filter(|it| now.modules.contains_key(it.0))
        {
            let is_kept =
                |name: &&String| now.sanitizers.get(module).is_some_and(|it| it.contains(*name));
            if let Some(lost) = sanitizers.iter().find(|name| !is_kept(name)) {
                let place = if module == PROGRAM { "this build" } else { module };
                return Some(format!("it was found with {lost}, which {place} lacks"));
            }
        }
        let modules = self.own_modules(program);
        let images = || modules.iter().map(|(_, index)| self.symbols.image(*index));
        // Plain clang notes no flags, so there the modules alone tell.
        let has_flags = images().any(|image| image.instrumented);
        then.units.iter().find_map(|(name, then)| match units.get(name) {
            Some(now) if has_flags && !then.sanitizers().is_subset(&now.sanitizers()) => {
                Some(format!("{name} is now compiled without a sanitizer that it had"))
            }
            None if images().any(|image| image.source_names.contains(name)) => {
                Some(format!("{name} now has no debug information, so its checks are not known"))
            }
            _ => None,
        })
    }

    /// Whether any module that `then` has is different in the build of `program`.
    pub fn is_rebuilt(&mut self, then: &Build, program: &Path) -> bool {
        let now = self.build(program, None).modules;
        then.modules.iter().any(|(name, then)| now.get(name).is_some_and(|now| now != then))
    }

    /// Whether the statement that freed the block in the build `then`, or one beside it, is edited.
    pub fn is_free_edited(&mut self, then: &Build, program: &Path) -> bool {
        let Some((context, file)) = &then.free else { return false };
        let sources: Vec<_> = (self.named_units(program, |name| name == file).iter())
            .filter_map(|(unit, module)| self.symbols.source(&unit.source, *module))
            .collect();
        !sources.is_empty() && !sources.iter().any(|source| source.has_context(context))
    }

    /// Whether the build of `program` has a module with this id from its linker.
    pub fn has_build_id(&mut self, id: &str, program: &Path) -> bool {
        let modules = self.own_modules(program);
        modules.iter().any(|(_, index)| self.symbols.image(*index).build_id.as_deref() == Some(id))
    }

    /// Whether the build of `program` holds any of the compiled files of `then`.
    pub fn shares_source(&mut self, then: &Build, program: &Path) -> bool {
        !self.units(program, then).is_empty()
    }

    fn own_modules(&mut self, program: &Path) -> Vec<(String, usize)> {
        let mut paths: Vec<_> = self.symbols.lasting_paths.keys().cloned().collect();
        paths.retain(|path| !is_runtime_library(path));
        paths.sort();
        let real_program = program.canonicalize().unwrap_or_else(|_| program.into());
        let entry = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = if path == real_program { PROGRAM.into() } else { name.into() };
            (name, self.symbols.index(path.as_os_str().as_bytes()))
        };
        paths.iter().map(AsRef::as_ref).map(entry).collect()
    }

    fn module_digest(&mut self, index: usize) -> String {
        let file = self.symbols.file(index);
        self.digests.entry(index).or_insert_with(|| build_of([file])).clone()
    }

    /// The units of the build of `program` whose names are wanted, each with its module.
    fn named_units(
        &mut self,
        program: &Path,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<(Unit, usize)> {
        let mut found = Vec::new();
        for (_, module) in self.own_modules(program) {
            let units = self.symbols.details(module).into_iter().flat_map(|it| it.units());
            found.extend(units.filter(|it| is_wanted(&unit_name(it))).map(|it| (it, module)));
        }
        found
    }

    /// How the files of `then` are compiled now. Of several with one name, the most alike counts.
    fn units(&mut self, program: &Path, then: &Build) -> BTreeMap<String, Compiled> {
        let mut units = BTreeMap::<String, Compiled>::new();
        for (unit, module) in self.named_units(program, |name| then.units.contains_key(name)) {
            let (name, now) = (unit_name(&unit), self.compiled(&unit, module));
            if !units.contains_key(&name) || now.source == then.units[&name].source {
                units.insert(name, now);
            }
        }
        units
    }

    fn compiled(&self, unit: &Unit, module: usize) -> Compiled {
        let (mut compiler, source) =
            (unit.producer.clone(), self.symbols.source(&unit.source, module));
        // A header may turn assertions off too. The module then no longer needs this function.
        if source.as_ref().is_some_and(|source| source.always_has("assert"))
            && !self.symbols.image(module).has_function("__assert_fail")
        {
            compiler += " NDEBUG";
        }
        Compiled { compiler, source: source.as_deref().map(SourceFile::digest) }
    }
}

fn unit_name(unit: &Unit) -> String {
    unit.source.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Such as `was -O1, now -O2`.
fn flag_changes(then: &str, now: &str) -> String {
    const SHOWN: usize = 6;
    let only_in = |one: &str, other: &str, label: &str| {
        let words = one.split(' ').filter(|word| !other.split(' ').any(|twin| twin == *word));
        let words: Vec<_> = words.take(SHOWN).collect();
        (!words.is_empty()).then(|| format!("{label} {}", words.join(" ")))
    };
    let changes = [only_in(then, now, "was"), only_in(now, then, "now")];
    let changes: Vec<_> = changes.into_iter().flatten().collect();
    if changes.is_empty() { "its flags are in another order".into() } else { changes.join(", ") }
}
