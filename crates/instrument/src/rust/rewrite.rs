//! Makes the text of a crate's files in which assignments of enums are logged.
//!
//! Nothing that is inserted has a line break, apart from a module after the root's last line.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};

use statewalk_model::states::record::Record;

use super::types::Types;
use super::{assignments, enums, sources, support};

/// An insertion's offset, whether it opens a node, and that node's other end.
type Order = (usize, bool, Reverse<usize>);

/// The text to add to one file.
#[derive(Default)]
pub(super) struct Insertions(Vec<(Order, String)>);

impl Insertions {
    pub fn after(&mut self, node: Range<usize>, text: String) {
        self.0.push(((node.end, false, Reverse(node.start)), text));
    }

    /// At one offset, the inner node closes first and the outer opens first.
    pub fn around(&mut self, node: Range<usize>, [opening, closing]: [String; 2]) {
        self.0.push(((node.start, true, Reverse(node.end)), opening));
        self.after(node, closing);
    }

    fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(order, _)| *order);
        let (mut edited, mut done) = (String::new(), 0);
        for ((offset, ..), insertion) in &self.0 {
            edited.extend([&text[done..*offset], insertion]);
            done = *offset;
        }
        edited + &text[done..]
    }
}

pub(super) struct Rewritten {
    /// The real path and the new text of each file that has changed.
    pub files: Vec<(PathBuf, String)>,
    /// The paths of the enums that can be logged: the crate's own, and those that it was given.
    pub enums: Vec<String>,
}

/// `enums` are those of other crates. There is no result if the crate assigns no enum, and
/// declares none that another could.
pub(super) fn rewrite(
    root: &Path,
    name: &str,
    is_library: bool,
    mut enums: Vec<String>,
) -> Option<Rewritten> {
    let (sources, mut record) = (sources::read(root, name), Record::default());
    let mut insertions: Vec<_> = sources.iter().map(|_| Insertions::default()).collect();
    for (source, insertions) in sources.iter().zip(&mut insertions) {
        enums.extend(enums::instrument(source, insertions, &mut record));
    }
    let (mut types, mut sites) = (Types::new(&enums, &sources), 0);
    for (source, insertions) in sources.iter().zip(&mut insertions) {
        sites += assignments::instrument(source, &mut types, insertions, &mut record);
    }
    if sites == 0 && (!is_library || enums.is_empty()) {
        return None;
    }
    let end = sources.first()?.text.len();
    insertions[0].0.push(((end, true, Reverse(end)), support::module(&record.encode())));
    let changed = sources.iter().zip(insertions).filter(|(_, it)| !it.0.is_empty());
    let files = changed.map(|(source, it)| (source.real.clone(), it.apply(&source.text))).collect();
    Some(Rewritten { files, enums })
}
