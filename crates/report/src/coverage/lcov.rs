//! Coverage as a tracefile, which `geninfo(1)` describes.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use statewalk_model::text::printable_line;

use super::spans::spans;
use super::{Coverage, Function, Share};

/// The release of lcov that a tracefile is for. No record of a function suits both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LcovVersion {
    /// A function has only a first line, as lcov 1 would take a last line for its name.
    One,
    /// A function has a last line too, without which lcov 2 warns and guesses one.
    Two,
}

/// The lines and functions of each source file, for `genhtml` and editors.
#[derive(Clone, Debug, Default)]
pub struct Tracefile {
    /// The content of the file.
    pub text: String,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

impl Coverage {
    /// `genhtml` stops at a file or a line that it cannot show, so those are left out.
    pub fn lcov(&self, version: LcovVersion) -> Tracefile {
        let mut by_file: HashMap<&str, Vec<&Function>> = HashMap::new();
        for function in &self.functions {
            by_file.entry(&function.file).or_default().push(function);
        }
        let paths = self.files.iter().map(|file| printable_line(&file.path));
        let sources: Vec<_> = paths.map(|path| (line_count(path.as_ref()), path)).collect();
        // Then the tracefile can only be meant for the machine that has the sources.
        let are_elsewhere = sources.iter().all(|(length, _)| length.is_none());

        let mut tracefile = Tracefile::default();
        let (mut missing, mut short) = (Vec::new(), Vec::new());
        for (file, (length, path)) in self.files.iter().zip(&sources) {
            let Some(length) = length.or(are_elsewhere.then_some(u32::MAX)) else {
                missing.push(path);
                continue;
            };
            let mut counts = file.counts.clone();
            counts.retain(|&line, _| line <= length);
            if counts.len() < file.counts.len() {
                short.push(path);
            }
            if !counts.is_empty() {
                let functions = by_file.remove(&*file.path).unwrap_or_default();
                tracefile.add_file(path, &counts, &functions, version);
            }
        }
        tracefile.warn("source files that cannot be read", &missing);
        tracefile.warn("lines past the end of their source file", &short);
        if are_elsewhere {
            let warning = "none of the source files is here, so run genhtml where they are";
            tracefile.warnings.push(warning.into());
        }
        tracefile
    }
}

impl Tracefile {
    fn add_file(
        &mut self,
        path: &str,
        counts: &BTreeMap<u32, u32>,
        functions: &[&Function],
        version: LcovVersion,
    ) {
        let text = &mut self.text;
        let _ = writeln!(text, "TN:\nSF:{path}");
        // A comma would end the name.
        let name = |of: &Function| printable_line(&of.name).replace(',', ";");
        let spans = spans(functions, counts);
        for (first, span) in &spans {
            for function in &span.functions {
                let _ = match version {
                    LcovVersion::One => writeln!(text, "FN:{first},{}", name(function)),
                    LcovVersion::Two => {
                        writeln!(text, "FN:{first},{},{}", span.last, name(function))
                    }
                };
            }
        }
        let listed = || spans.values().flat_map(|span| &span.functions);
        for function in listed() {
            let _ = writeln!(text, "FNDA:{},{}", function.count, name(function));
        }
        let entered = Share::of(listed().map(|function| function.entered));
        let _ = writeln!(text, "FNF:{}\nFNH:{}", entered.total, entered.reached);
        for (line, count) in counts {
            let _ = writeln!(text, "DA:{line},{count}");
        }
        let lines = Share::of(counts.values().map(|&count| count > 0));
        let _ = writeln!(text, "LF:{}\nLH:{}\nend_of_record", lines.total, lines.reached);
    }

    fn warn(&mut self, left_out: &str, paths: &[&String]) {
        let Some((first, others)) = paths.split_first() else { return };
        let mut warning = format!("the tracefile leaves out {left_out}: {first}");
        if !others.is_empty() {
            let _ = write!(warning, " and {} more", others.len());
        }
        self.warnings.push(warning);
    }
}

fn line_count(path: &Path) -> Option<u32> {
    // Debug information may name anything, and opening a pipe would block.
    let file = path.is_file().then(|| File::open(path).ok())??;
    BufReader::new(file)
        .split(b'\n')
        .try_fold(0u32, |count, line| line.ok().and(count.checked_add(1)))
}
