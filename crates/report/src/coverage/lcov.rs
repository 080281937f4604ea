//! Coverage as a tracefile, which `geninfo(1)` describes.

use std::collections::HashMap;
use std::fmt::Write;

use statewalk_campaign::printable_line;

use super::{Coverage, Function};

impl Coverage {
    /// The lines and functions of each source file, for `genhtml` and editors.
    pub fn lcov(&self) -> String {
        let mut by_file: HashMap<&str, Vec<&Function>> = HashMap::new();
        for function in &self.functions {
            by_file.entry(&function.file).or_default().push(function);
        }
        let mut text = String::new();
        for file in &self.files {
            let _ = writeln!(text, "TN:\nSF:{}", printable_line(file.path.as_bytes()));
            let mut functions = by_file.remove(&*file.path).unwrap_or_default();
            functions.sort_by_key(|function| function.line);
            // A comma would end the name.
            let name = |of: &Function| printable_line(of.name.as_bytes()).replace(',', ";");
            for function in &functions {
                let _ = writeln!(text, "FN:{},{}", function.line.unwrap_or(1), name(function));
            }
            for function in &functions {
                let _ = writeln!(text, "FNDA:{},{}", function.count, name(function));
            }
            let _ = writeln!(text, "FNF:{}\nFNH:{}", file.functions.total, file.functions.reached);
            for (line, count) in &file.counts {
                let _ = writeln!(text, "DA:{line},{count}");
            }
            let _ = writeln!(text, "LF:{}\nLH:{}", file.lines.total, file.lines.reached);
            text += "end_of_record\n";
        }
        text
    }
}
