//! A finding's stack, and the source around its fault and its free.

use std::fs;

use statewalk_campaign::FindingFiles;

use crate::html::{block, fold, hint, line};
use crate::repository::{Repository, SourceRoot};
use crate::source_tree::is_above;
use crate::stack::{Frame, Place, Source, first_stack};

/// So many lines are shown before and after one, and so many frames.
const AROUND: usize = 5;
const MOST_FRAMES: usize = 24;
const LONGEST_SOURCE: u64 = 16 << 20;
/// A finding may come from anybody, and must not bring other files of the repository into the page.
#[rustfmt::skip]
const SOURCES: [&str; 17] = [
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "inl", "y", "l", "rs", "go", "py", "java",
];

/// The stack and the source, each in a part that is open.
pub fn parts(finding: &FindingFiles, root: SourceRoot) -> String {
    let cause = &finding.summary.cause;
    let stack: Vec<_> =
        first_stack(finding.report.as_deref().unwrap_or_default()).take(MOST_FRAMES).collect();
    let source = |function, location| {
        Some(Source { function, place: Place::parse(Option::as_deref(location)?)? })
    };
    let fault = source(cause.function.as_str(), &cause.location);
    let free = cause.freed.as_ref().and_then(|it| source(it.function.as_str(), &it.location));
    let frames = stack
        .iter()
        .rev()
        .filter_map(|it| Some(Source { function: it.function, place: it.source? }));
    let all: Vec<_> = frames.chain(fault).chain(free).collect();
    let repository = Repository::of(root, &all);
    let names = repository.names(&all);
    let place = |it: Place| {
        let file = names.get(it.file).map_or(it.file, |name| name).display();
        it.line.map_or(file.to_string(), |number| format!("{file}:{number}"))
    };

    let frame = |it: &Frame| {
        let class = match it.source {
            Some(own) if fault.is_some_and(|fault| fault.place == own) => "step",
            Some(own) if names.contains_key(own.file) => "own",
            _ => "other",
        };
        let at = it
            .source
            .map(place)
            .or(it.module.map(|it| it.display().to_string()))
            .unwrap_or_default();
        format!("<span class={class}>{}  <small>{}</small></span>\n", line(it.function), line(&at))
    };
    let mut text = String::new();
    if !stack.is_empty() {
        text += &fold(
            "Stack",
            &format!("<pre>{}</pre>", stack.iter().map(frame).collect::<String>()),
            true,
        );
    }
    // The lines of a finding that no longer fails are of an earlier build.
    let places = [("It fails", fault), ("The block was freed", free)].into_iter();
    for (title, source) in
        places.filter_map(|(title, it)| Some((title, it.filter(|_| finding.summary.is_open())?)))
    {
        let title = format!(
            "{title} in <code>{}</code> {}",
            line(source.function),
            line(&place(source.place))
        );
        let name = names.get(source.place.file);
        let excerpt = name.and_then(|name| excerpt(&repository, name, source));
        text += &excerpt.map_or_else(|| hint(&title), |it| fold(&title, &it, true));
    }
    text
}

fn excerpt(repository: &Repository, name: &std::path::Path, source: Source) -> Option<String> {
    let (root, number) = (repository.root().canonicalize().ok()?, source.place.line?);
    let file = root.join(name).canonicalize().ok().filter(|file| file.starts_with(&root))?;
    let is_source = file.extension().is_some_and(|ending| SOURCES.iter().any(|it| ending == *it));
    let is_small = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= LONGEST_SOURCE);
    let bytes = (is_source && is_small && is_above(&file, source.function, number))
        .then(|| fs::read(&file))?
        .ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let first = (number as usize).saturating_sub(AROUND + 1);
    let row = |(at, row): (u32, &str)| {
        let row = format!("<small>{at:>5}</small>  {}", block(row));
        if at == number { format!("<mark>{row}</mark>\n") } else { row + "\n" }
    };
    let rows = (1..).zip(text.lines()).take(number as usize + AROUND).skip(first).map(row);
    Some(format!("<pre class=source>{}</pre>", rows.collect::<String>()))
}
