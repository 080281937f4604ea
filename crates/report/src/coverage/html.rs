//! Coverage as one page, with no script. A source file shows when a link leads into it.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use statewalk_model::text::{printable, printable_line};

use super::{Coverage, SourceFile, short};
use crate::html::{escape, line};

const STYLE: &str = include_str!("page.css");
/// A larger source file is not shown.
const LARGEST_SOURCE: u64 = 16 << 20;
/// How many functions with unreached code are listed.
const LISTED_FUNCTIONS: usize = 200;
const LISTED_BLOCKERS: usize = 30;

impl Coverage {
    /// A page that needs no other file, with the sources as they are on disk now.
    pub fn html(&self) -> String {
        let root = self.root();
        let mut page = format!(
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n\
             <meta name=viewport content=\"width=device-width\">\n\
             <meta http-equiv=Content-Security-Policy \
             content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>statewalk coverage</title><style>\n{STYLE}</style>\n\
             <main><h1>Coverage</h1><p>{}. See <a href=#unreached>what is not reached</a>.\n",
            self.summary()
        );
        for warning in &self.warnings {
            let _ = writeln!(page, "<p>Warning: {}", escape(&printable_line(warning)));
        }
        let mut linked = self.list_blockers(&mut page, root);
        self.list_files(&mut page, root);
        linked.extend(self.list_functions(&mut page, root));
        page += "</main>\n";
        for (index, file) in self.files.iter().enumerate() {
            annotate(&mut page, index, file, &linked);
        }
        page
    }

    /// Gives the file and line that each link leads to.
    fn list_blockers(&self, page: &mut String, root: &Path) -> HashSet<(usize, u32)> {
        let mut linked = HashSet::new();
        if self.blockers.is_empty() {
            return linked;
        }
        *page += "<h2 id=blocked>What blocks the search</h2><table><tr><th class=n>Lines behind\
                  <th>Waits on<th>Place<th>Condition\n";
        for blocker in self.blockers.iter().take(LISTED_BLOCKERS) {
            let index = self.files.partition_point(|file| file.path < blocker.file);
            linked.insert((index, blocker.line));
            let _ = writeln!(
                page,
                "<tr><td class=n>{}<td>{}<td><a href=#f{index}-{2}>{3}:{2}</a><td><code>{4}</code>",
                blocker.lines_behind,
                line(&blocker.obstacle()),
                blocker.line,
                escape(&short(&blocker.file, root)),
                line(&blocker.condition),
            );
        }
        *page += "</table>\n";
        linked
    }

    fn list_files(&self, page: &mut String, root: &Path) {
        let folder = escape(&printable_line(root.as_os_str().as_encoded_bytes()));
        let _ = writeln!(
            page,
            "<h2>Files</h2><p>{folder}<table><tr><th>File<th><th class=n>Share\
             <th class=n>Lines<th class=n>Functions"
        );
        for (index, SourceFile { path, lines, functions, .. }) in self.files.iter().enumerate() {
            let _ = writeln!(
                page,
                "<tr><td><a href=#f{index}>{}</a><td><meter value={} max={}></meter>\
                 <td class=n>{}<td class=n>{lines}<td class=n>{functions}",
                escape(&short(path, root)),
                lines.reached,
                lines.total,
                lines.percent()
            );
        }
        *page += "</table>\n";
    }

    /// Gives the file and line that each link leads to.
    fn list_functions(&self, page: &mut String, root: &Path) -> HashSet<(usize, u32)> {
        *page += "<h2 id=unreached>Not reached</h2><table><tr><th>Function<th class=n>Lines\
                  <th class=n>Edges<th>Entered<th>Largest gap\n";
        let mut linked = HashSet::new();
        for function in self.unreached().take(LISTED_FUNCTIONS) {
            let mut place = escape(&function.place(root));
            let file = self.files.binary_search_by(|file| file.path.cmp(&function.file));
            if let (Ok(index), Some((line, _))) = (file, function.largest_gap) {
                linked.insert((index, line));
                place = format!("<a href=#f{index}-{line}>{place}</a>");
            }
            let _ = writeln!(
                page,
                "<tr><td>{}<td class=n>{} of {}<td class=n>{} of {}<td>{}<td>{place}",
                escape(&printable_line(&function.name)),
                function.lines.missed(),
                function.lines.total,
                function.edges.missed(),
                function.edges.total,
                if function.entered { "yes" } else { "no" },
            );
        }
        *page += "</table>\n";
        linked
    }
}

fn annotate(page: &mut String, index: usize, file: &SourceFile, linked: &HashSet<(usize, u32)>) {
    let _ = writeln!(
        page,
        "<section id=f{index}><a href=#>All files</a><h2>{}</h2><p>{} lines ({}). \
         Beside each line is about how many conversations reach it.",
        escape(&printable_line(&file.path)),
        file.lines,
        file.lines.percent()
    );
    let source = read_source(&file.path).unwrap_or_else(|why| {
        let _ = writeln!(page, "<p>The source is not shown: {}.", escape(&why));
        Vec::new()
    });
    let source = statewalk_conversation::decode_text(&source);
    let lines: Vec<_> = source.split_inclusive(|&byte| byte == b'\n').collect();
    let length = lines.len() as u32;
    let beyond = file.counts.range(length + 1..).map(|(&number, _)| (number, &b""[..]));
    *page += "<pre>";
    for (number, line) in (1..).zip(lines).chain(beyond) {
        let count = file.counts.get(&number);
        let class = count.map_or("", |&count| if count > 0 { " class=hit" } else { " class=miss" });
        let id = linked.contains(&(index, number)).then(|| format!(" id=f{index}-{number}"));
        let _ = write!(
            page,
            "<span{class}{}><i>{number:>6} {:>7}  </i>{}\n</span>",
            id.unwrap_or_default(),
            count.map(u32::to_string).unwrap_or_default(),
            escape(&printable(line.trim_ascii_end()))
        );
    }
    *page += "</pre></section>\n";
}

pub(super) fn read_source(path: &str) -> Result<Vec<u8>, String> {
    match fs::metadata(path).map_err(|error| error.to_string())? {
        file if !file.is_file() => Err("it is no regular file".into()),
        file if file.len() > LARGEST_SOURCE => {
            Err(format!("it is larger than {} MiB", LARGEST_SOURCE >> 20))
        }
        _ => fs::read(path).map_err(|error| error.to_string()),
    }
}
