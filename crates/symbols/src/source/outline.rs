//! The branches of each function in a C or C++ file, what their conditions read, and what is
//! assigned where.

use std::collections::HashSet;
use std::iter::once;
use std::ops::{Range, RangeInclusive};

use super::SourceFile;
use super::tokens::{ELSE, ENDIF, IF, Token};

const JUMPS: [&str; 5] = ["return", "goto", "break", "continue", "throw"];
/// Statements are followed only so deep.
const DEEPEST: usize = 200;

/// A variable, or the last member in a path such as `config->limit`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// Its name.
    pub name: String,
    /// Whether it follows `.` or `->`.
    pub is_member: bool,
    /// The name before that, or nothing.
    pub owner: String,
}

impl Operand {
    /// It, whatever it is a member of.
    pub fn bare(&self) -> Self {
        Self { owner: String::new(), ..self.clone() }
    }
}

/// A place where a variable is assigned to, or its address is taken.
pub struct Assignment {
    /// Its line.
    pub line: u32,
    /// The variable.
    pub operand: Operand,
    /// Whether the value is zero or null.
    pub clears: bool,
}

/// What a condition depends on. A local variable stands for what was last assigned to it.
#[derive(Default)]
pub struct Inputs {
    /// The variables that are not local, each with the path to it.
    pub operands: Vec<(Operand, String)>,
    /// The functions and macros that it calls.
    pub calls: Vec<String>,
    /// The strings and names in capitals that are arguments of those calls, each with its callee.
    pub constants: Vec<(String, String)>,
}

/// An `if`, or one `case` of a `switch`.
pub struct Branch {
    /// The lines of its condition.
    pub lines: RangeInclusive<u32>,
    /// Its condition, on one line.
    pub text: String,
    /// What that reads.
    pub inputs: Inputs,
    /// The lines that run for only one of its results.
    pub arms: Vec<RangeInclusive<u32>>,
}

/// A function.
pub struct FunctionOutline {
    /// As the source spells it.
    pub name: String,
    /// Those of its body.
    pub lines: RangeInclusive<u32>,
    /// Its names and strings, each with its line.
    pub words: Vec<(u32, String)>,
    /// Those to other than its own variables.
    pub assignments: Vec<Assignment>,
    /// In the order of their lines.
    pub branches: Vec<Branch>,
}

/// A source file.
pub struct Outline {
    /// In the order of their lines.
    pub functions: Vec<FunctionOutline>,
    /// The names and strings outside functions, as in tables.
    pub table_words: HashSet<String>,
}

impl Outline {
    /// Needs no compiler, and so sees each macro as a call.
    pub fn of(text: &str) -> Self {
        let file = SourceFile::parse(text);
        let (mut functions, mut outside, mut end) = (Vec::new(), Vec::new(), 0);
        for function in file.functions.iter().filter(|it| it.body.start < it.body.end) {
            outside.extend(file.tokens.get(end..function.header.start).unwrap_or_default());
            end = function.body.end;
            let tokens = &file.tokens[function.body.clone()];
            let body = Body::new(&file.tokens[function.header.clone()], tokens);
            // A macro such as `HANDLER(name)` declares the function.
            let name = match &file.tokens[function.name..function.header.end] {
                [maker, _, name, _] if !maker.text.contains(char::is_lowercase) => name,
                _ => &file.tokens[function.name],
            };
            functions.push(body.outline(&name.text));
        }
        let outside = outside.into_iter().chain(&file.tokens[end..]);
        Self {
            functions,
            table_words: outside
                .filter(|it| is_notable(it))
                .map(|it| it.text.to_string())
                .collect(),
        }
    }
}

fn is_notable(token: &Token) -> bool {
    token.is_word() || token.text.starts_with('"')
}

struct Body<'a> {
    tokens: &'a [Token],
    /// For each opening bracket, the index of its partner.
    partners: Vec<usize>,
    locals: HashSet<&'a str>,
}

impl<'a> Body<'a> {
    fn new(header: &'a [Token], tokens: &'a [Token]) -> Self {
        let (mut partners, mut open) = (vec![tokens.len() - 1; tokens.len()], Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            if token.is_any(&["(", "[", "{"]) {
                open.push(at);
            } else if let Some(start) = open.pop_if(|_| token.is_any(&[")", "]", "}"])) {
                partners[start] = at;
            }
        }
        // A declaration has a type or a star before its name.
        let declared = tokens.windows(3).filter(|it| {
            (it[0].is_word() && !it[0].is_any(&JUMPS) && !it[0].is_any(&["else", "case"])
                || it[0].is("*"))
                && it[2].is_any(&["=", ";", ",", "["])
        });
        let locals = header.iter().chain(declared.map(|it| &it[1])).map(|it| &*it.text).collect();
        Self { tokens, partners, locals }
    }

    fn is(&self, at: usize, texts: &[&str]) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_any(texts))
    }

    fn lines(&self, range: Range<usize>) -> Option<RangeInclusive<u32>> {
        let tokens = self.tokens.get(range)?;
        Some(tokens.first()?.line..=tokens.last()?.line)
    }

    fn outline(&self, name: &str) -> FunctionOutline {
        let (mut branches, mut blocks) = (Vec::new(), Vec::new());
        for (at, token) in self.tokens.iter().enumerate() {
            blocks.retain(|&end| end > at);
            match &*token.text {
                "{" => blocks.push(self.partners[at]),
                "if" if self.is(at + 1, &["("]) => {
                    branches.extend(
                        self.branch(at, blocks.last().copied().unwrap_or(self.tokens.len())),
                    );
                }
                "switch" if self.is(at + 1, &["("]) => branches.extend(self.cases(at)),
                _ => {}
            }
        }
        let assigned = (0..self.tokens.len()).filter(|&at| self.is_assigned(at));
        FunctionOutline {
            name: name.into(),
            lines: self.lines(0..self.tokens.len()).unwrap_or(0..=0),
            words: self
                .tokens
                .iter()
                .filter(|it| is_notable(it))
                .map(|it| (it.line, it.text.to_string()))
                .collect(),
            assignments: assigned.filter_map(|at| self.assignment(at)).collect(),
            branches,
        }
    }

    /// The index after the statement that starts at `at`.
    fn end_of(&self, mut at: usize, depth: usize) -> usize {
        while self.is(at, &[IF, ELSE, ENDIF]) {
            at += 1;
        }
        if self.is(at, &["{"]) {
            return self.partners[at] + 1;
        } else if self.is(at, &super::CONTROLS) && self.is(at + 1, &["("]) && depth < DEEPEST {
            let end = self.end_of(self.partners[at + 1] + 1, depth + 1);
            let has_else = self.is(at, &["if"]) && self.is(end, &["else"]);
            return if has_else { self.end_of(end + 1, depth + 1) } else { end };
        }
        while at < self.tokens.len() && !self.is(at, &[";", "}"]) {
            at = if self.is(at, &["(", "[", "{"]) { self.partners[at] } else { at } + 1;
        }
        self.tokens.len().min(at + 1)
    }

    /// The index of the next label of the same `switch`, from `at` up to `end`.
    fn next_case(&self, mut at: usize, end: usize) -> usize {
        while at < end && !self.is(at, &["case", "default"]) {
            at = if self.is(at, &["(", "[", "{"]) { self.partners[at] } else { at } + 1;
        }
        at.min(end)
    }

    /// The `if` at `at`, in a block that ends at `block_end`.
    fn branch(&self, at: usize, block_end: usize) -> Option<Branch> {
        let start = self.partners[at + 1] + 1;
        let end = self.end_of(start, 0);
        let mut arms = Vec::from_iter(once(start..end));
        if self.is(end, &["else"]) {
            arms.push(end + 1..self.end_of(end + 1, 0));
        } else if self.tokens.get(start..end)?.iter().any(|token| token.is_any(&JUMPS)) {
            arms.push(end..self.next_case(end, block_end));
        }
        self.with_arms(at..start, self.text(at..start), arms)
    }

    fn cases(&self, at: usize) -> Vec<Branch> {
        let start = self.partners[at + 1] + 1;
        let end = if self.is(start, &["{"]) { self.partners[start] } else { start };
        let (mut label, mut all) = (self.next_case(start + 1, end), Vec::new());
        while let Some(colon) = (label..end).find(|&at| self.is(at, &[":"])) {
            let next = self.next_case(colon, end);
            let text = format!("{} {}", self.text(at..start), self.text(label..colon));
            all.extend(self.with_arms(at..start, text, once(colon + 1..next).collect()));
            label = next;
        }
        all
    }

    fn with_arms(
        &self,
        condition: Range<usize>,
        text: String,
        arms: Vec<Range<usize>>,
    ) -> Option<Branch> {
        let (lines, mut inputs) = (self.lines(condition.clone())?, Inputs::default());
        self.add_inputs(condition.start + 1..condition.end, true, &mut inputs);
        // A line that an arm shares with the condition has run in any case.
        let own = |arm: RangeInclusive<u32>| (lines.end() + 1).max(*arm.start())..=*arm.end();
        let arms = arms
            .into_iter()
            .filter_map(|arm| self.lines(arm))
            .map(own)
            .filter(|it| !it.is_empty())
            .collect();
        Some(Branch { lines, text, inputs, arms })
    }

    /// The variable whose name is at `at`, unless it is local, or only the way to a member.
    fn operand(&self, at: usize) -> Option<Operand> {
        let (token, is_member) = (&self.tokens[at], self.is(at.wrapping_sub(1), &[".", "->"]));
        let is_last = token.is_word() && !self.is(at + 1, &[".", "->", "("]);
        let owner = self.tokens.get(at.wrapping_sub(2)).filter(|it| is_member && it.is_word());
        let owner = owner.map(|it| it.text.to_string()).unwrap_or_default();
        (is_last && (is_member || !self.locals.contains(&*token.text))).then(|| Operand {
            name: token.text.to_string(),
            is_member,
            owner,
        })
    }

    /// The same for a condition. The name of a local pointer says nothing of what it points to.
    fn read_operand(&self, at: usize) -> Option<Operand> {
        let operand = self.operand(at)?;
        let is_local = self.locals.contains(&*operand.owner) && self.path_start(at) + 2 == at;
        Some(if is_local { operand.bare() } else { operand })
    }

    fn assignment(&self, at: usize) -> Option<Assignment> {
        let clears = self.is(at + 1, &["="])
            && self.is(at + 2, &["0", "NULL", "nullptr", "false", "FALSE"])
            && self.is(at + 3, &[";"]);
        Some(Assignment { line: self.tokens[at].line, operand: self.operand(at)?, clears })
    }

    /// Where the path starts that ends in the name at `at`.
    fn path_start(&self, mut at: usize) -> usize {
        while at >= 2 && self.is(at - 1, &[".", "->"]) && self.tokens[at - 2].is_word() {
            at -= 2;
        }
        at
    }

    fn is_assigned(&self, at: usize) -> bool {
        let next = if self.is(at + 1, &["["]) { self.partners[at + 1] } else { at } + 1;
        let before = self.path_start(at).wrapping_sub(1);
        self.is(next, &["=", "++", "--"])
            || self.is(next, &["|", "&", "+", "-", "^", "*"]) && self.is(next + 1, &["="])
            || self.is(before, &["++", "--"])
            || self.is(before, &["&"])
                && self.is(before.wrapping_sub(1), &["(", ",", ")"])
                && self.is(next, &[",", ")"])
    }

    fn add_inputs(&self, range: Range<usize>, follows_locals: bool, inputs: &mut Inputs) {
        let mut callee: Option<(&str, usize)> = None;
        for at in range.clone() {
            let token = &self.tokens[at];
            let is_constant = token.text.starts_with('"')
                || token.is_word() && !token.text.contains(char::is_lowercase);
            if token.is_word() && self.is(at + 1, &["("]) {
                callee = Some((&token.text, self.partners[at + 1]));
                inputs.calls.push(token.text.to_string());
            } else if is_constant {
                let callee = callee.filter(|&(_, end)| at < end);
                inputs
                    .constants
                    .extend(callee.map(|(name, _)| (token.text.to_string(), name.into())));
            } else if let Some(operand) = self.read_operand(at) {
                inputs.operands.push((operand, self.text(self.path_start(at)..at + 1)));
            } else if follows_locals && token.is_word() && !self.is(at + 1, &[".", "->"]) {
                let is_set =
                    |&set: &usize| self.tokens[set].text == token.text && self.is(set + 1, &["="]);
                if let Some(set) = (0..range.start).rfind(is_set) {
                    self.add_inputs(set + 2..self.end_of(set, 0), false, inputs);
                }
            }
        }
    }

    /// The tokens of `range`, spaced much as people write them.
    fn text(&self, range: Range<usize>) -> String {
        let mut text = String::new();
        for at in range.clone() {
            let is_operator = |at: usize| self.is(at, &["&", "|", "<", ">", "="]);
            let is_joined = at == range.start
                || self.is(at - 1, &["(", "[", ".", "->", "!", "~", "::"])
                || self.is(at, &[")", "]", "[", ".", "->", ",", "::", "++", "--"])
                || self.is(at, &["("]) && self.tokens[at - 1].is_word() && at > range.start + 1
                || is_operator(at) && self.tokens[at - 1].text == self.tokens[at].text
                || self.is(at - 1, &["&", "*", "-"])
                    && self.is(at.wrapping_sub(2), &["(", ",", "!", "==", "!="]);
            text += if is_joined { "" } else { " " };
            text += &self.tokens[at].text;
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "int f(int a) {\nint on = config->on;\nif (!on && a)\nreturn 0;\nswitch (a) {\n\
        case 1:\ng(&s.x);\nbreak;\ndefault:\ncount++;\n}\n}";

    #[test]
    fn branches_have_their_arms_and_what_they_read() {
        let function = &Outline::of(TEXT).functions[0];
        let branches: Vec<_> =
            function.branches.iter().map(|it| (&*it.text, &it.arms[..])).collect();
        assert_eq!(
            branches,
            [
                ("if (!on && a)", &[4..=4, 5..=11][..]),
                ("switch (a) case 1", &[7..=8]),
                ("switch (a) default", &[10..=10])
            ]
        );
        assert_eq!(function.branches[0].inputs.operands[0].1, "config->on");
        assert_eq!(
            function.assignments.iter().map(|it| &*it.operand.name).collect::<Vec<_>>(),
            ["x", "count"]
        );
    }

    #[test]
    fn a_file_with_any_piece_missing_is_still_read() {
        for start in 0..TEXT.len() {
            for length in [1, 3, 9, TEXT.len()] {
                let text =
                    [&TEXT[..start], TEXT.get(start + length..).unwrap_or_default()].concat();
                assert!(Outline::of(&text).functions.len() <= 3);
            }
        }
    }
}
