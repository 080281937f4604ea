//! Ranks the branches at which the search is stuck, by the unreached code behind each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use statewalk_campaign::{Blocker, Obstacle};
use statewalk_symbols::outline::{Branch, FunctionOutline, Outline};

use super::obstacles::Obstacles;
use super::{Coverage, html::read_source};

/// The optimizer merges equal code, so one line in so many may have run in an arm that has not.
const STRAY: usize = 10;
const MOST_BLOCKERS: usize = 500;

type Counts = BTreeMap<u32, u32>;

/// A function of the source, and which of its lines have run.
pub(super) struct Covered<'a> {
    pub outline: &'a FunctionOutline,
    pub file: &'a str,
    /// With start-up, and after it.
    all: &'a Counts,
    later: &'a Counts,
}

fn has_run(counts: &Counts, lines: &RangeInclusive<u32>) -> bool {
    counts.range(lines.clone()).any(|(_, &count)| count > 0)
}

impl Covered<'_> {
    pub fn has_run_later(&self, lines: RangeInclusive<u32>) -> bool {
        has_run(self.later, &lines)
    }

    pub fn is_of_start_up(&self) -> bool {
        has_run(self.all, &self.outline.lines) && !has_run(self.later, &self.outline.lines)
    }

    fn unreached(&self, lines: &RangeInclusive<u32>) -> impl Iterator<Item = u32> + use<'_> {
        self.all.range(lines.clone()).filter(|&(_, &count)| count == 0).map(|(&line, _)| line)
    }

    /// The arms that no conversation has entered, if one has come to the condition.
    fn closed_arms(&self, branch: &Branch) -> Vec<RangeInclusive<u32>> {
        let is_closed = |arm: &&RangeInclusive<u32>| {
            let counts: Vec<_> =
                self.later.range((*arm).clone()).map(|(_, &count)| count > 0).collect();
            counts.first() == Some(&false)
                && counts.iter().filter(|&&it| it).count() <= counts.len() / STRAY
        };
        let is_met = self.has_run_later(branch.lines.clone());
        branch.arms.iter().filter(|_| is_met).filter(is_closed).cloned().collect()
    }
}

/// Lines, each with the index of its function, and whole functions.
#[derive(Default)]
struct Behind {
    lines: BTreeSet<(usize, u32)>,
    functions: BTreeSet<usize>,
}

struct Program<'a> {
    functions: Vec<Covered<'a>>,
    /// The functions that never ran, by their names.
    unentered: HashMap<&'a str, Vec<usize>>,
    /// The lines of each of those, and the others that it names.
    sizes: Vec<usize>,
    callees: Vec<Vec<usize>>,
}

impl<'a> Program<'a> {
    fn new(functions: Vec<Covered<'a>>) -> Self {
        let mut unentered: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, it) in
            functions.iter().enumerate().filter(|(_, it)| !has_run(it.all, &it.outline.lines))
        {
            unentered.entry(&it.outline.name).or_default().push(index);
        }
        let sizes = functions.iter().map(|it| it.unreached(&it.outline.lines).count()).collect();
        let mut program = Self { functions, unentered, sizes, callees: Vec::new() };
        let callees = |(index, it): (usize, &Covered)| program.named(index, &it.outline.lines);
        program.callees = program.functions.iter().enumerate().map(callees).collect();
        program
    }

    /// The functions that never ran and are named on some `lines` of the one with `index`.
    fn named(&self, index: usize, lines: &RangeInclusive<u32>) -> Vec<usize> {
        let own = &self.functions[index];
        // A line with no code may be in an `#if` that is off.
        let words = own
            .outline
            .words
            .iter()
            .filter(|(line, _)| lines.contains(line) && own.all.contains_key(line));
        let candidates = words.filter_map(|(_, word)| self.unentered.get(word.as_str()));
        let nearest = |all: &Vec<usize>| {
            all.iter().copied().min_by_key(|&it| self.functions[it].file != own.file)
        };
        candidates.filter_map(nearest).collect()
    }

    fn behind(&self, index: usize, arms: &[RangeInclusive<u32>]) -> Behind {
        let lines = arms.iter().flat_map(|arm| self.functions[index].unreached(arm));
        let mut behind =
            Behind { lines: lines.map(|line| (index, line)).collect(), ..Behind::default() };
        let mut waiting: Vec<_> = arms.iter().flat_map(|arm| self.named(index, arm)).collect();
        while let Some(function) = waiting.pop() {
            if behind.functions.insert(function) {
                waiting.extend(&self.callees[function]);
            }
        }
        behind
    }

    /// The blockers with the most behind them first. Code that is behind several, such as a shared
    /// path for errors, counts only for the first of those that wait on the same kind of thing.
    fn order(&self, mut all: Vec<(Blocker, Behind)>) -> Vec<Blocker> {
        all.sort_by_cached_key(|(_, behind)| Reverse(self.size(behind)));
        let (mut claimed, mut blockers) = (HashSet::new(), Vec::new());
        for (blocker, mut behind) in all {
            // Two settings that lead to the same code are two things to try.
            if blocker.waits_on != Obstacle::Setting {
                behind.functions.retain(|&function| claimed.insert((blocker.waits_on, function)));
            }
            blockers.push(Blocker { lines_behind: self.size(&behind), ..blocker });
        }
        blockers.sort_by_key(|blocker| Reverse(blocker.lines_behind));
        blockers.truncate(MOST_BLOCKERS);
        blockers
    }

    fn size(&self, behind: &Behind) -> usize {
        behind.lines.len() + behind.functions.iter().map(|&it| self.sizes[it]).sum::<usize>()
    }
}

/// Gives `survey` the program, and each branch that has code behind an arm which no run has entered.
fn with_blockers<T>(
    all: &Coverage,
    later: &Coverage,
    survey: impl FnOnce(&Program, Vec<(Blocker, Behind)>) -> T,
) -> T {
    let outline =
        |path: &str| Outline::of(&String::from_utf8_lossy(&read_source(path).unwrap_or_default()));
    let outlines: Vec<_> = all.files.iter().map(|file| outline(&file.path)).collect();
    let mut functions = Vec::new();
    for (file, outline) in all.files.iter().zip(&outlines) {
        let Some(twin) = later.files.iter().find(|it| it.path == file.path) else { continue };
        let covered =
            |outline| Covered { outline, file: &file.path, all: &file.counts, later: &twin.counts };
        functions.extend(outline.functions.iter().map(covered));
    }
    let program = Program::new(functions);
    let obstacles = Obstacles::new(&program.functions, &outlines);
    let mut blockers = Vec::new();
    for (index, function) in program.functions.iter().enumerate() {
        for branch in &function.outline.branches {
            let behind = program.behind(index, &function.closed_arms(branch));
            if behind.lines.is_empty() {
                continue;
            }
            let (waits_on, name) = obstacles.of(&branch.inputs);
            let blocker = Blocker {
                lines_behind: program.size(&behind),
                waits_on,
                name,
                branches: 1,
                condition: branch.text.clone(),
                function: function.outline.name.clone(),
                file: function.file.into(),
                line: *branch.lines.start(),
            };
            blockers.push((blocker, behind));
        }
    }
    survey(&program, blockers)
}

/// For each of some unreached `lines`, the branch with the least behind it that has the line there.
pub(super) fn of_lines(
    all: &Coverage,
    later: &Coverage,
    lines: &[(&str, u32)],
) -> Vec<Option<Blocker>> {
    with_blockers(all, later, |program, blockers| {
        let of_line = |&(file, line): &(&str, u32)| {
            let has_line = |it: &Covered| it.file == file && it.outline.lines.contains(&line);
            let function = program.functions.iter().position(has_line)?;
            let before = blockers.iter().filter(|(_, behind)| {
                behind.lines.contains(&(function, line)) || behind.functions.contains(&function)
            });
            before.map(|it| &it.0).min_by_key(|blocker| blocker.lines_behind).cloned()
        };
        lines.iter().map(of_line).collect()
    })
}

/// `all` is what start-up and the corpus reach, and `later` what the corpus alone does.
pub(super) fn rank(all: &Coverage, later: &Coverage) -> Vec<Blocker> {
    with_blockers(all, later, |program, all| {
        let (mut blockers, mut settings) =
            (Vec::new(), BTreeMap::<String, (Blocker, Behind)>::new());
        for (blocker, mut behind) in all {
            // One setting may be reached by several paths, such as `config->x` and `db.config->x`.
            let setting = blocker.name.as_ref().filter(|_| blocker.waits_on == Obstacle::Setting);
            let Some(key) = setting.and_then(|name| name.rsplit(['.', '>']).next()) else {
                blockers.push((blocker, behind));
                continue;
            };
            let first = || (Blocker { branches: 0, ..blocker.clone() }, Behind::default());
            let (largest, total) = settings.entry(key.into()).or_insert_with(first);
            let branches = largest.branches + 1;
            if blocker.lines_behind > largest.lines_behind {
                *largest = blocker;
            }
            largest.branches = branches;
            total.lines.append(&mut behind.lines);
            total.functions.append(&mut behind.functions);
        }
        blockers.extend(settings.into_values());
        program.order(blockers)
    })
}
