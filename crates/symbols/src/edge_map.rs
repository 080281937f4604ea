//! A module's edges: where each is in the source, and which lead to which.

use std::collections::VecDeque;
use std::io;
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use addr2line::Loader;
use object::{Object, ObjectSegment};
use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_machine::{Stretch, stretches};

use crate::{Focus, Place, is_toolchain_source, load_debug_info};

/// A changed line with no code, such as a declaration, stands for the code within so many lines.
const NEAR_LINES: u32 = 3;
/// A walk from an edge passes so many stretches that count none.
const LONGEST_WALK: usize = 256;

/// The code of a program or a library. Edges are numbered as within the module.
pub struct EdgeMap {
    debug: Option<Loader>,
    stretches: Vec<Stretch>,
    /// The addresses of each segment, and where it starts in the file.
    segments: Vec<(Range<u64>, u64)>,
    /// For each stretch: those that follow it in its function, and all that lead to it.
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

/// The code of a module that a [`Focus`] names.
#[derive(Default)]
pub struct Focused {
    /// The edges that are taken when it runs.
    pub edges: Vec<u32>,
    /// Where its instructions are in the file.
    pub offsets: Vec<Range<u64>>,
    /// The first edge of each function in the same source files.
    pub kin: Vec<u32>,
    /// The names of the functions and files that have any.
    pub names: FxHashSet<String>,
}

impl EdgeMap {
    /// Reads the module at `path`, which has so many `edges`.
    pub fn read(path: &Path, edges: usize) -> io::Result<Self> {
        let stretches = stretches(path, &vec![0; edges])?;
        let at = |address| stretches.binary_search_by_key(address, |it| it.range.start).ok();
        let mut successors = vec![Vec::new(); stretches.len()];
        let mut predecessors = successors.clone();
        for (index, stretch) in stretches.iter().enumerate() {
            for next in stretch.leads_to.iter().filter_map(at) {
                predecessors[next].push(index);
                if stretches[next].range.start != stretches[next].function {
                    successors[index].push(next);
                }
            }
        }
        let bytes = std::fs::read(path)?;
        let file = object::File::parse(&*bytes).map_err(io::Error::other)?;
        let segments = (file.segments())
            .map(|it| (it.address()..it.address().saturating_add(it.size()), it.file_range().0))
            .collect();
        Ok(Self { debug: load_debug_info(path), stretches, segments, successors, predecessors })
    }

    /// The target's functions at `address`, innermost first, each with its file and line.
    fn frames(&self, address: u64) -> Vec<(String, &str, u32)> {
        let mut frames = Vec::new();
        let found = self.debug.as_ref().and_then(|debug| debug.find_frames(address).ok());
        let Some(mut found) = found else { return frames };
        while let Ok(Some(frame)) = found.next() {
            let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
            let place = frame.location.and_then(|place| place.file.zip(place.line));
            if let Some((file, line)) = place.filter(|it| !is_toolchain_source(it.0)) {
                frames.push((name.unwrap_or_default().into(), file, line));
            }
        }
        frames
    }

    /// The addresses in `stretch` at which its line changes, each with the file there.
    fn rows(&self, stretch: &Stretch) -> impl Iterator<Item = (u64, &str)> {
        let range = stretch.range.clone();
        let rows =
            self.debug.iter().flat_map(move |it| it.find_location_range(range.start, range.end));
        let start = stretch.range.start;
        rows.flatten().filter_map(move |(at, _, place)| Some((at.max(start), place.file?)))
    }

    /// Where `edge` is in the source.
    pub fn place(&self, edge: u32) -> Option<Place> {
        let own = self.stretches.iter().filter(|it| it.edge == Some(edge));
        let mut frames = own.flat_map(|it| self.rows(it)).flat_map(|(at, _)| self.frames(at));
        let (function, file, line) = frames.find(|frame| frame.2 > 0)?;
        Some(Place { function, location: Some(format!("{file}:{line}")) })
    }

    /// The code here that `focus` names.
    pub fn focused(&self, focus: &Focus) -> Focused {
        let mut known = FxHashMap::<&str, Vec<usize>>::default();
        let mut files_of = |path| {
            let is_it = |&index: &usize| focus.files[index].is(Path::new(path));
            known
                .entry(path)
                .or_insert_with(|| (0..focus.files.len()).filter(is_it).collect())
                .clone()
        };
        let (mut focused, mut wanted) = (Focused::default(), Vec::new());
        // For each file, its lines that have code, each with a stretch.
        let mut lines = vec![Vec::new(); focus.files.len()];
        let mut first = 0;
        for function in self.stretches.chunk_by(|a, b| a.function == b.function) {
            let indices = first..first + function.len();
            first = indices.end;
            let mut rows = function.iter().flat_map(|it| self.rows(it));
            // Frames are slow to read, and most functions have nothing of any file.
            if focus.functions.is_empty() && !rows.any(|(_, path)| !files_of(path).is_empty()) {
                continue;
            }
            for (index, stretch) in indices.zip(function) {
                for (name, path, line) in self.rows(stretch).flat_map(|(at, _)| self.frames(at)) {
                    files_of(path).into_iter().for_each(|file| lines[file].push((line, index)));
                    for named in focus.functions.iter().filter(|it| Focus::names(it, &name)) {
                        focused.names.insert(named.clone());
                        wanted.push(index);
                    }
                }
            }
        }
        for (file, lines) in focus.files.iter().zip(&lines) {
            let before = wanted.len();
            for range in &file.lines {
                let within = |range: RangeInclusive<u32>| {
                    lines.iter().filter(move |it| range.contains(&it.0)).map(|it| it.1)
                };
                let near = if within(range.clone()).next().is_some() { 0 } else { NEAR_LINES };
                let (start, end) =
                    (range.start().saturating_sub(near), range.end().saturating_add(near));
                wanted.extend(within(start.max(1)..=end));
            }
            focused.names.extend((wanted.len() > before).then(|| file.name.display().to_string()));
        }
        wanted.sort_unstable();
        wanted.dedup();
        focused.offsets = wanted.iter().filter_map(|&stretch| self.offsets_of(stretch)).collect();
        focused.kin = self.kin_of(&wanted);
        focused.edges = wanted.into_iter().flat_map(|stretch| self.edges_of(stretch)).collect();
        focused.edges.sort_unstable();
        focused.edges.dedup();
        focused
    }

    fn offsets_of(&self, stretch: usize) -> Option<Range<u64>> {
        let Range { start, end } = self.stretches[stretch].range;
        let (segment, offset) = self.segments.iter().find(|it| it.0.contains(&start))?;
        Some(start - segment.start + offset..end - segment.start + offset)
    }

    fn kin_of(&self, stretches: &[usize]) -> Vec<u32> {
        let file_of = |it: &Stretch| self.debug.as_ref()?.find_location(it.function).ok()??.file;
        let files: FxHashSet<_> =
            stretches.iter().filter_map(|&it| file_of(&self.stretches[it])).collect();
        if files.is_empty() {
            return Vec::new();
        }
        let functions = self.stretches.chunk_by(|a, b| a.function == b.function);
        let own = functions.filter(|it| file_of(&it[0]).is_some_and(|file| files.contains(file)));
        own.filter_map(|function| function.iter().find_map(|it| it.edge)).collect()
    }

    /// The stretches that `links` lead to from `start`, nearest first, up to those that count an edge.
    fn walk(
        &self,
        start: usize,
        links: &[Vec<usize>],
        may_pass: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (mut found, mut next) = (vec![start], 0);
        while let Some(&at) = found.get(next).filter(|_| found.len() < LONGEST_WALK) {
            if next == 0 || self.stretches[at].edge.is_none() {
                for &linked in links[at].iter().filter(|&&it| may_pass(it)) {
                    found.extend((!found.contains(&linked)).then_some(linked));
                }
            }
            next += 1;
        }
        found.split_off(1)
    }

    fn counted(&self, stretches: Vec<usize>) -> Vec<u32> {
        stretches.into_iter().filter_map(|it| self.stretches[it].edge).collect()
    }

    /// The edges that show that a stretch has run. The compiler leaves a counter out where those
    /// after it tell as much, and a sanitizer splits a block after its counter.
    fn edges_of(&self, stretch: usize) -> Vec<u32> {
        if let Some(edge) = self.stretches[stretch].edge {
            return vec![edge];
        }
        let has_one_way_in = |next: usize| self.predecessors[next].len() == 1;
        let later = self.counted(self.walk(stretch, &self.successors, has_one_way_in));
        if later.is_empty() {
            self.counted(self.walk(stretch, &self.predecessors, |_| true))
        } else {
            later
        }
    }

    /// For each edge on the way to `goal`: the other ways of the branch before it, and then the
    /// edges that lead to that branch.
    pub fn neighbours(&self, goal: &[u32]) -> FxHashMap<u32, Vec<u32>> {
        let mut copies = FxHashMap::<u32, Vec<usize>>::default();
        for (index, stretch) in self.stretches.iter().enumerate() {
            stretch.edge.into_iter().for_each(|edge| copies.entry(edge).or_default().push(index));
        }
        let (mut all, mut waiting) =
            (FxHashMap::default(), VecDeque::from_iter(goal.iter().copied()));
        while let Some(edge) = waiting.pop_front() {
            if all.contains_key(&edge) {
                continue;
            }
            let own = copies.get(&edge).into_iter().flatten();
            let before: Vec<_> =
                own.flat_map(|&it| self.walk(it, &self.predecessors, |_| true)).collect();
            let beside =
                before.first().map(|&branch| self.walk(branch, &self.successors, |_| true));
            let (beside, before) = (self.counted(beside.unwrap_or_default()), self.counted(before));
            waiting.extend(&before);
            all.insert(edge, beside.into_iter().chain(before).filter(|&it| it != edge).collect());
        }
        all
    }
}
