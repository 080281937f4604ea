//! From the instructions that ran to lines and functions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use statewalk_machine::{Stretch, stretches};
use statewalk_model::ModuleCounts;
use statewalk_symbols::{is_toolchain_source, load_debug_info};

use super::{Coverage, Function, Share, SourceFile};
use crate::source_tree::{SourceTree, repository_around};

/// What is known of one function so far.
#[derive(Default)]
struct Tally {
    lines: BTreeSet<u32>,
    edges: Share,
    count: u32,
}

/// A line, and the function that it is in.
struct Frame {
    file: String,
    line: u32,
    function: String,
}

#[derive(Default)]
struct Gatherer {
    directory: PathBuf,
    /// Where to look for the current module's sources, if their paths are relative.
    trees: Vec<SourceTree>,
    /// Each path that the debug information gives, in its one true spelling.
    spellings: HashMap<String, String>,
    lines: BTreeMap<String, BTreeMap<u32, u32>>,
    /// By file and name.
    functions: BTreeMap<(String, String), Tally>,
    warnings: Vec<String>,
}

pub(super) fn gather(modules: &[ModuleCounts], directory: &Path) -> Coverage {
    let mut gatherer = Gatherer { directory: directory.into(), ..Gatherer::default() };
    modules.iter().for_each(|module| gatherer.add_module(module));
    let Gatherer { lines, functions, warnings, .. } = gatherer;

    let function = |((file, name), tally): ((String, String), Tally)| {
        let is_reached = |&line: &u32| (line, lines[&file][&line] > 0);
        let own: Vec<_> = tally.lines.iter().map(is_reached).collect();
        let gaps = own.split(|&(_, is_reached)| is_reached);
        let gap = gaps.rev().max_by_key(|gap| gap.len()).unwrap_or_default();
        Function {
            line: tally.lines.first().copied(),
            last_line: tally.lines.last().copied(),
            entered: tally.count > 0,
            lines: Share::of(own.iter().map(|&(_, is_reached)| is_reached)),
            edges: tally.edges,
            largest_gap: gap.first().zip(gap.last()).map(|(first, last)| (first.0, last.0)),
            count: tally.count,
            name,
            file,
        }
    };
    let functions: Vec<Function> = functions.into_iter().map(function).collect();
    let file = |(path, counts): (String, BTreeMap<u32, u32>)| {
        let rest = &functions[functions.partition_point(|function| function.file < path)..];
        let own = rest.iter().take_while(|function| function.file == path);
        SourceFile {
            lines: Share::of(counts.values().map(|&count| count > 0)),
            functions: Share::of(own.map(|function| function.entered)),
            path,
            counts,
        }
    };
    let files: Vec<SourceFile> = lines.into_iter().map(file).collect();
    Coverage {
        conversations: 0,
        lines: files.iter().map(|file| file.lines).sum(),
        edges: Share::of(modules.iter().flat_map(|module| &module.counts).map(|&count| count > 0)),
        files,
        functions,
        blockers: Vec::new(),
        warnings,
    }
}

impl Gatherer {
    fn add_module(&mut self, module: &ModuleCounts) {
        let path = self.directory.join(&module.path);
        let name = path.display().to_string();
        let stretches = match stretches(&path, &module.counts) {
            Ok(stretches) => stretches,
            Err(error) => {
                return self.warnings.push(format!("no lines are known of {name}: {error}"));
            }
        };
        let debug = load_debug_info(&path);
        let folders = path.parent().into_iter().chain([&*self.directory]);
        let mut roots: Vec<_> =
            folders.map(|folder| repository_around(folder).unwrap_or(folder.into())).collect();
        roots.dedup();
        self.trees = roots.iter().map(|root| SourceTree::new(root)).collect();
        let (mut placed, mut sources) = (HashSet::new(), BTreeSet::new());
        // The function that is charged with an edge whose instruction has no line.
        let mut owner = None;
        for stretch in &stretches {
            if stretch.range.start == stretch.function {
                owner = None;
            }
            let rows = debug.as_ref().map_or(Vec::new(), |debug| self.rows(debug, stretch));
            let innermost = rows.iter().find_map(|frames| frames.first());
            owner = innermost.map(|frame| (frame.file.clone(), frame.function.clone())).or(owner);
            let key = owner.clone().or_else(|| {
                let symbol =
                    debug.as_ref().and_then(|debug| debug.find_symbol_info(stretch.function));
                let function = match symbol.filter(|symbol| symbol.address() == stretch.function) {
                    Some(symbol) => addr2line::demangle_auto(symbol.name().into(), None).into(),
                    None => format!("{:#x}", stretch.function),
                };
                // With a place but no frame of the target's, it is the toolchain's.
                let place =
                    debug.as_ref().and_then(|debug| debug.find_location(stretch.function).ok()?);
                place.is_none().then(|| (name.clone(), function))
            });
            if let Some(key) = key {
                let tally = self.functions.entry(key).or_default();
                // An owner is only a guess, which must not make a function count as entered.
                if owner.is_none() {
                    tally.count = tally.count.max(stretch.count);
                }
                if let Some(edge) = stretch.edge.filter(|&edge| placed.insert(edge)) {
                    tally.edges.total += 1;
                    tally.edges.reached += usize::from(module.counts[edge as usize] > 0);
                }
            }
            for Frame { file, line, function } in rows.into_iter().flatten() {
                let count = self.lines.entry(file.clone()).or_default().entry(line).or_default();
                *count = stretch.count.max(*count);
                sources.insert(file.clone());
                let tally = self.functions.entry((file, function)).or_default();
                tally.lines.insert(line);
                tally.count = tally.count.max(stretch.count);
            }
        }
        let changed = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        let built = changed(&path);
        if sources.is_empty() {
            self.warnings.push(format!(
                "{name} has no debug information, so only its edges are counted; \
                 build it with -g and do not strip it, or install its debug symbols"
            ));
        } else if let Some(newer) = sources.iter().find(|file| changed(file.as_ref()) > built) {
            self.warnings
                .push(format!("{newer} is newer than {name}, so its lines may have moved"));
        }
    }

    /// The target's frames, innermost first, at each row of the line table within `stretch`.
    fn rows(&mut self, debug: &Loader, stretch: &Stretch) -> Vec<Vec<Frame>> {
        let rows = debug.find_location_range(stretch.range.start, stretch.range.end);
        let starts = rows.into_iter().flatten().filter(|(.., place)| place.line.is_some());
        starts.map(|(start, ..)| self.frames(debug, start.max(stretch.range.start))).collect()
    }

    /// A line that calls an inlined function has no instruction of its own, but is among these.
    fn frames(&mut self, debug: &Loader, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        let Ok(mut found) = debug.find_frames(address) else { return frames };
        while let Ok(Some(frame)) = found.next() {
            let Some(place) = frame.location else { continue };
            let Some(file) = place.file.filter(|file| !is_toolchain_source(file)) else { continue };
            let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
            let name = name.as_deref().or_else(|| debug.find_symbol(address)).unwrap_or("unknown");
            let Some(line) = place.line.filter(|&line| line > 0) else { continue };
            frames.push(Frame { file: self.spell(file, name, line), line, function: name.into() });
        }
        frames
    }

    fn spell(&mut self, file: &str, function: &str, line: u32) -> String {
        if let Some(known) = self.spellings.get(file) {
            return known.clone();
        }
        let tidied = tidy(file);
        let search = || {
            let mut trees = self.trees.iter().filter(|_| tidied.is_relative());
            fs::canonicalize(trees.find_map(|tree| tree.find(&tidied, function, line))?).ok()
        };
        let path =
            fs::canonicalize(self.directory.join(file)).ok().or_else(search).unwrap_or(tidied);
        self.spellings.entry(file.into()).or_insert(path.to_string_lossy().into()).clone()
    }
}

/// The path of a file that is not here, without `.` and `..`.
fn tidy(file: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in Path::new(file).components() {
        match part.as_os_str().to_str() {
            Some(".") => {}
            Some("..") if path.file_name().is_some() => _ = path.pop(),
            _ => path.push(part),
        }
    }
    path
}
