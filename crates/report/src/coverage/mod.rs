//! The lines and functions that a corpus reaches.

mod blockers;
mod changes;
mod gather;
mod html;
mod lcov;
mod obstacles;
mod spans;
mod table;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use statewalk_campaign::Blocker;
use statewalk_model::ModuleCounts;
use statewalk_model::text::printable_line;

pub use changes::changes;
pub use lcov::{LcovVersion, Tracefile};

/// How many of some things were reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    /// The number that were reached.
    pub reached: usize,
    /// The number that exist.
    pub total: usize,
}

impl Share {
    fn of(all: impl Iterator<Item = bool>) -> Self {
        all.map(|is_reached| Self { reached: is_reached.into(), total: 1 }).sum()
    }

    fn missed(self) -> usize {
        self.total - self.reached
    }

    /// Rounded down, so that 100% means all.
    fn percent(self) -> String {
        let tenths = (self.reached * 1000).checked_div(self.total);
        tenths.map_or("-".into(), |tenths| format!("{}.{}%", tenths / 10, tenths % 10))
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            reached: sum.reached + next.reached,
            total: sum.total + next.total,
        })
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(&format!("{}/{}", self.reached, self.total))
    }
}

/// A source file.
#[derive(Clone, Debug, Serialize)]
pub struct SourceFile {
    /// Where it is, or was when it was compiled.
    pub path: String,
    /// Its lines that have code.
    pub lines: Share,
    /// Its functions, and those that were entered.
    pub functions: Share,
    /// The count of each line that has code.
    #[serde(skip)]
    pub counts: BTreeMap<u32, u32>,
}

/// A function of the source, with all of its inlined copies.
#[derive(Clone, Debug, Serialize)]
pub struct Function {
    /// Its name, or else its address.
    pub name: String,
    /// Its source file, or its module if there is no debug information.
    pub file: String,
    /// Its first line with code.
    pub line: Option<u32>,
    /// Its last line with code.
    #[serde(skip)]
    pub last_line: Option<u32>,
    /// Whether any of it ran.
    pub entered: bool,
    /// Its lines that have code.
    pub lines: Share,
    /// Its edges.
    pub edges: Share,
    /// The first and last of the most lines in a row that were not reached.
    pub largest_gap: Option<(u32, u32)>,
    /// The highest count in it.
    #[serde(skip)]
    pub count: u32,
}

/// What a corpus reaches.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// The conversations that were played.
    pub conversations: usize,
    /// The lines of all files.
    pub lines: Share,
    /// The edges of all modules.
    pub edges: Share,
    /// By path.
    pub files: Vec<SourceFile>,
    /// Those with the most unreached lines first, and then those with the most unreached edges.
    pub functions: Vec<Function>,
    /// Those with the most code behind them first.
    pub blockers: Vec<Blocker>,
    /// What makes the figures incomplete.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Coverage {
    /// Reads the code and the debug information of `modules`. Relative paths start at `directory`.
    /// `later` has the same counts without start-up.
    pub fn gather(
        modules: &[ModuleCounts],
        later: &[ModuleCounts],
        conversations: usize,
        directory: &Path,
    ) -> Self {
        let mut coverage = gather::gather(modules, directory);
        let missed = |function: &Function| (function.lines.missed(), function.edges.missed());
        coverage.functions.sort_by_key(|function| Reverse(missed(function)));
        let blockers = blockers::rank(&coverage, &gather::gather(later, directory));
        Self { conversations, blockers, ..coverage }
    }

    fn unreached(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| match function.line {
            Some(_) => function.lines.missed() > 0,
            None => function.edges.missed() > 0,
        })
    }

    fn entered(&self) -> Share {
        Share::of(self.functions.iter().map(|function| function.entered))
    }

    fn summary(&self) -> String {
        let part = |share: Share, what| format!("{share} {what} ({})", share.percent());
        let parts = [(self.lines, "lines"), (self.entered(), "functions"), (self.edges, "edges")];
        let known = parts.into_iter().filter(|(share, _)| share.total > 0);
        format!(
            "start-up and {} conversation{} reach {}",
            self.conversations,
            if self.conversations == 1 { "" } else { "s" },
            known.map(|(share, what)| part(share, what)).collect::<Vec<_>>().join(", ")
        )
    }

    /// The deepest folder that holds every source file.
    fn root(&self) -> &Path {
        let holds_all = |folder: &&Path| {
            self.files.iter().all(|file| Path::new(&file.path).starts_with(folder))
        };
        let first = self.files.first().map(|file| Path::new(&file.path));
        first.and_then(|path| path.ancestors().skip(1).find(holds_all)).unwrap_or(Path::new(""))
    }
}

/// `path` from `root`, as one line of text.
fn short(path: &str, root: &Path) -> String {
    let path = Path::new(path);
    printable_line(path.strip_prefix(root).unwrap_or(path).as_os_str().as_encoded_bytes())
}

impl Function {
    /// Where to look: at its largest gap, if it has lines.
    fn place(&self, root: &Path) -> String {
        let file = short(&self.file, root);
        match self.largest_gap {
            Some((first, last)) if first < last => format!("{file}:{first}-{last}"),
            Some((only, _)) => format!("{file}:{only}"),
            None => file,
        }
    }
}
