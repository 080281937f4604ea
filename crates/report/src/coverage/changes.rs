//! Which lines of a focus have run, and what blocks the others.

use std::path::Path;

use statewalk_campaign::{Blocker, ChangedLines, Changes};
use statewalk_model::ModuleCounts;
use statewalk_symbols::Focus;

use super::{Coverage, Function, blockers, gather, short};

/// `all` has the edges that start-up and any run have taken, and `later` those of the corpus alone.
pub fn changes(
    focus: &Focus,
    all: &[ModuleCounts],
    later: &[ModuleCounts],
    directory: &Path,
) -> Changes {
    let all = gather::gather(all, directory);
    let root = focus.files.iter().find_map(|it| it.root.as_deref()).unwrap_or(all.root());
    let mut lines = Vec::new();
    for file in &all.files {
        let focused: Vec<_> = focus.files.iter().filter(|it| it.is(file.path.as_ref())).collect();
        let functions: Vec<_> = all.functions.iter().filter(|it| it.file == file.path).collect();
        let is_named =
            |it: &Function| focus.functions.iter().any(|name| Focus::names(name, &it.name));
        if focused.is_empty() && !functions.iter().any(|it| is_named(it)) {
            continue;
        }
        for (position, (&line, &count)) in file.counts.iter().enumerate() {
            let around =
                functions.iter().filter(|it| (it.line..=it.last_line).contains(&Some(line)));
            let Some(&function) = around.max_by_key(|it| it.line) else { continue };
            if is_named(function) || focused.iter().any(|it| it.has(line)) {
                lines.push(Line { function, line, position, reached: count > 0, blocker: None });
            }
        }
    }
    if lines.iter().any(|it| !it.reached) {
        add_blockers(&mut lines, &all, &gather::gather(later, directory));
    }
    let is_joined = |a: &Line, b: &Line| {
        let branch = |it: &Line| it.blocker.as_ref().map(|it| (it.file.clone(), it.line));
        std::ptr::eq(a.function, b.function)
            && (a.position + 1, a.reached, branch(a)) == (b.position, b.reached, branch(b))
    };
    let joined = lines.chunk_by(is_joined).map(|same| ChangedLines {
        file: short(&same[0].function.file, root),
        first: same[0].line,
        last: same[same.len() - 1].line,
        lines: same.len(),
        function: same[0].function.name.clone(),
        reached: same[0].reached,
        entered: same[0].function.entered,
        blocker: same[0].blocker.clone().map(|it| Blocker { file: short(&it.file, root), ..it }),
    });
    Changes { changes: joined.collect() }
}

struct Line<'a> {
    function: &'a Function,
    line: u32,
    /// Among its file's lines with code.
    position: usize,
    reached: bool,
    blocker: Option<Blocker>,
}

fn add_blockers(lines: &mut [Line], all: &Coverage, later: &Coverage) {
    let missed = lines.iter().filter(|it| !it.reached);
    let places: Vec<_> = missed.map(|it| (it.function.file.as_str(), it.line)).collect();
    let found = blockers::of_lines(all, later, &places);
    lines.iter_mut().filter(|it| !it.reached).zip(found).for_each(|(it, found)| it.blocker = found);
}
