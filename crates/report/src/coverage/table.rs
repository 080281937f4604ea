//! Coverage for a terminal.

use std::fmt::Write;

use statewalk_campaign::Obstacle;
use statewalk_model::text::printable_line;

use super::{Coverage, short};

const LONGEST_CONDITION: usize = 160;

impl Coverage {
    /// Each file, the `top` functions with the most unreached code, as many blockers, and the totals.
    pub fn table(&self, top: usize) -> String {
        let (mut text, root) = (String::new(), self.root());
        if !self.files.is_empty() {
            let folder = printable_line(root.as_os_str().as_encoded_bytes());
            let _ = writeln!(text, "{:>13}{:>8}{:>11}  file in {folder}", "lines", "", "functions");
            for file in &self.files {
                let (lines, name) = (file.lines, short(&file.path, root));
                let _ = writeln!(
                    text,
                    "{lines:>13}{:>8}{:>11}  {name}",
                    lines.percent(),
                    file.functions
                );
            }
            text.push('\n');
        }
        let unreached: Vec<_> = self.unreached().take(top).collect();
        if !unreached.is_empty() {
            text += "not reached:\n";
            let _ = writeln!(
                text,
                "{:>11}{:>12}  entered  function, and its largest gap",
                "lines", "edges"
            );
            for function in unreached {
                let [lines, edges] =
                    [function.lines, function.edges].map(|share| match share.total {
                        0 => "-".into(),
                        total => format!("{} of {total}", share.missed()),
                    });
                let entered = if function.entered { "yes" } else { "no" };
                let (name, place) = (printable_line(&function.name), function.place(root));
                let _ = writeln!(text, "{lines:>11} {edges:>11}  {entered:<7}  {name}  {place}");
            }
            text.push('\n');
        }
        if !self.blockers.is_empty() && top > 0 {
            text += "blocked:\n     behind  waits on, place and condition\n";
            for blocker in self.blockers.iter().take(top) {
                let place =
                    format!("{} {}:{}", blocker.function, short(&blocker.file, root), blocker.line);
                let [obstacle, place, condition] =
                    [&blocker.obstacle(), &place, &blocker.condition].map(printable_line);
                let _ = writeln!(
                    text,
                    "{:>11}  {obstacle}, at {place}\n{:15}{condition:.LONGEST_CONDITION$}",
                    blocker.lines_behind, ""
                );
            }
            let others =
                self.blockers.iter().skip(top).filter(|it| it.waits_on == Obstacle::Setting);
            let names: Vec<_> = others.filter_map(|it| it.name.as_deref()).take(top).collect();
            if !names.is_empty() {
                let _ = writeln!(
                    text,
                    "{:13}further settings: {}",
                    "",
                    printable_line(names.join(", "))
                );
            }
            text.push('\n');
        }
        text + &self.summary()
    }
}
