//! Finds functions and statements in a source file, by its braces and with no compiler.
//!
//! A statement's text names a place in a way that outlasts edits elsewhere, a move of the
//! checkout and a change of compiler. A line number does not.

mod helpers;
pub mod outline;
mod tokens;

use std::ops::Range;

pub use helpers::Service;
use tokens::{ELSE, ENDIF, IF, Token, tokens};

use crate::fingerprint::fingerprint;

/// Words before a parenthesis that are not a function's name.
const NOT_NAMES: [&str; 8] =
    ["__attribute__", "__declspec", "alignas", "decltype", "noexcept", "throw", "pub", "func"];
/// Words that open a scope of declarations.
const SCOPES: [&str; 8] = ["namespace", "class", "struct", "union", "enum", "mod", "impl", "trait"];
/// Words whose parenthesis is followed by a statement of its own.
const CONTROLS: [&str; 4] = ["if", "for", "while", "switch"];

pub struct SourceFile {
    tokens: Vec<Token>,
    functions: Vec<Function>,
}

/// The ranges are of the file's tokens.
struct Function {
    name: usize,
    header: Range<usize>,
    /// Without its braces.
    body: Range<usize>,
}

/// One or more statements that share their lines, in their function.
pub struct Statement<'a> {
    file: &'a SourceFile,
    function: &'a Function,
    /// All statements of the function, and which of them this is.
    all: Vec<Range<usize>>,
    index: usize,
}

impl SourceFile {
    pub fn parse(text: &str) -> Self {
        let tokens = tokens(text);
        let mut functions = Vec::<Function>::new();
        // The function that is open, and how many of its braces are.
        let mut open: Option<(usize, usize)> = None;
        // Each branch of an `#if` starts with the braces that were open before the first.
        let mut branches = Vec::new();
        let mut header_start = 0;
        for (at, token) in tokens.iter().enumerate() {
            match (&*token.text, open) {
                (IF, _) => branches.push(open),
                (ELSE, _) => open = branches.last().copied().unwrap_or(open),
                (ENDIF, _) => _ = branches.pop(),
                ("{", Some((function, depth))) => open = Some((function, depth + 1)),
                ("}", Some((function, depth))) => {
                    functions[function].body.end = at;
                    open = (depth > 1).then_some((function, depth - 1));
                }
                ("{", None) => {
                    if let Some(name) = function_name(&tokens[header_start..at]) {
                        open = Some((functions.len(), 1));
                        let (name, body) = (header_start + name, at + 1..at + 1);
                        functions.push(Function { name, header: header_start..at, body });
                    }
                }
                _ => {}
            }
            if token.is_any(&["{", "}", ";"]) {
                header_start = at + 1;
            }
        }
        Self { tokens, functions }
    }

    /// The statement that was at `line` when the function `name`, declared at the line `declared`,
    /// was compiled. Lines may have been added above the function since.
    pub fn statement(&self, name: &str, declared: Option<u32>, line: u32) -> Option<Statement<'_>> {
        let line_of = |index: usize| self.tokens.get(index).map_or(u32::MAX, |token| token.line);
        let moved = declared.and_then(|declared| {
            let named = self.functions.iter().filter(|it| self.tokens[it.name].is(name));
            let nearest = named.min_by_key(|it| line_of(it.name).abs_diff(declared))?;
            Some((nearest, line.checked_sub(declared)?.checked_add(line_of(nearest.name))?))
        });
        // A lambda, or a function that a macro names, is known only by where it is.
        let in_place = || {
            let holds = |it: &&Function| (line_of(it.name)..=line_of(it.body.end)).contains(&line);
            Some((self.functions.iter().find(holds)?, line))
        };
        let (function, line) = moved.or_else(in_place)?;
        let all = self.statements(function);
        let covers = |it: &Range<usize>| (line_of(it.start)..=line_of(it.end - 1)).contains(&line);
        let index = all.iter().position(covers)?;
        Some(Statement { file: self, function, all, index })
    }

    /// Whether some function has a statement with this [`Statement::context`].
    pub fn has_context(&self, context: &str) -> bool {
        self.functions.iter().any(|function| {
            let all = self.statements(function);
            (0..all.len()).any(|index| self.context(&all, index) == context)
        })
    }

    /// A name for the code of the whole file.
    pub fn digest(&self) -> String {
        fingerprint(self.tokens.iter().map(|token| token.text.as_bytes()), 8)
    }

    /// Whether it has the word `name` outside every `#if`.
    pub fn always_has(&self, name: &str) -> bool {
        let mut depth = 0;
        self.tokens.iter().any(|token| {
            depth += i32::from(token.is(IF)) - i32::from(token.is(ENDIF));
            depth == 0 && token.is(name)
        })
    }

    /// How often `name` is called in this file's functions.
    pub fn calls_of(&self, name: &str) -> usize {
        let bodies = self.functions.iter().map(|function| &self.tokens[function.body.clone()]);
        bodies.flat_map(|body| body.windows(2)).filter(|it| it[0].is(name) && it[1].is("(")).count()
    }

    /// Cuts a body at those ends of lines at which a statement ends too. Compilers disagree on
    /// which of a statement's lines an instruction belongs to.
    fn statements(&self, function: &Function) -> Vec<Range<usize>> {
        let (mut all, mut start) = (Vec::new(), function.body.start);
        // For each open bracket, whether it is the parenthesis of `if` or the like. None for a brace.
        let mut open: Vec<Option<bool>> = Vec::new();
        for at in function.body.clone() {
            let token = &self.tokens[at];
            let mut is_end =
                token.is_any(&[";", "{", "}", ":", ",", "else", "do", IF, ELSE, ENDIF]);
            match &*token.text {
                "(" | "[" => open.push(Some(self.tokens[at - 1].is_any(&CONTROLS))),
                "{" => open.push(None),
                ")" | "]" | "}" => is_end |= open.pop() == Some(Some(true)),
                _ => {}
            }
            is_end &= open.last().is_none_or(Option::is_none);
            if at + 1 == function.body.end || is_end && self.tokens[at + 1].line > token.line {
                all.push(start..at + 1);
                start = at + 1;
            }
        }
        all
    }

    /// Braces may be added around a statement with no change to it.
    fn words(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let tokens = self.tokens[range].iter().filter(|token| !token.is_any(&["{", "}", "else"]));
        tokens.map(|token| token.text.as_bytes())
    }

    fn context(&self, all: &[Range<usize>], index: usize) -> String {
        let (first, last) = (&all[index.saturating_sub(1)], &all[(index + 1).min(all.len() - 1)]);
        fingerprint(self.words(first.start..last.end), 4)
    }
}

/// Where `header`, which a brace follows, has the name of a function, if it is that of one.
fn function_name(header: &[Token]) -> Option<usize> {
    if let Some(keyword) = header.iter().position(|token| token.is("fn")) {
        return header.get(keyword + 1).filter(|name| name.is_word()).map(|_| keyword + 1);
    }
    let (mut name, mut depth) = (None, 0_usize);
    for (at, token) in header.iter().enumerate() {
        match &*token.text {
            // The captures of a lambda stand for its name.
            "]" if header.get(at + 1).is_some_and(|next| next.is("(")) && name.is_none() => {
                return Some(at);
            }
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            "operator" => return Some(at),
            ":" | "->" if name.is_some() => break,
            _ if token.is("=") || token.is_any(&SCOPES) => name = None,
            // Macros may come before a function's name, and only attributes after it.
            _ if token.is_word() && header.get(at + 1).is_some_and(|next| next.is("(")) => {
                let follows_parameters = name.is_some() && header[at - 1].is("const");
                name = if token.is_any(&NOT_NAMES) || follows_parameters { name } else { Some(at) };
            }
            _ => {}
        }
    }
    name
}

impl Statement<'_> {
    /// Its names, the best first. One is made of its text alone, unless its function has that
    /// text twice. The other also has the branch that it is in, so it stays when a twin goes.
    pub fn names(&self) -> Vec<String> {
        let text = |index: usize| fingerprint(self.file.words(self.all[index].clone()), 4);
        let branch = |index: usize| {
            let tokens = self.branch_of(index).map_or(&[][..], |it| &self.file.tokens[it.clone()]);
            fingerprint(tokens.iter().map(|token| token.text.as_bytes()), 2)
        };
        let (own_text, own_branch) = (text(self.index), branch(self.index));
        let twins: Vec<_> = (0..self.all.len()).filter(|&index| text(index) == own_text).collect();
        let earlier = twins.iter().filter(|&&it| it < self.index && branch(it) == own_branch);
        let in_branch = format!("{own_text}.{own_branch}.{}", earlier.count() + 1);
        (twins.len() == 1).then_some(own_text).into_iter().chain([in_branch]).collect()
    }

    /// The condition, loop or label that the statement with `index` is directly under.
    fn branch_of(&self, index: usize) -> Option<&Range<usize>> {
        let mut depth = 0;
        let opening = (0..index).rev().find(|&before| {
            let tokens = &self.file.tokens[self.all[before].clone()];
            let count = |brace| tokens.iter().filter(|token| token.is(brace)).count() as i32;
            let ends_with = |ends: &[&str]| tokens.last().is_some_and(|last| last.is_any(ends));
            let opens = ends_with(&["{", ":"]) || before + 1 == index && ends_with(&[")", "else"]);
            let is_found = depth == 0 && opens;
            depth += count("}") - count("{");
            is_found || depth < 0
        })?;
        // A brace may have a line of its own.
        self.all.get(opening.checked_sub(usize::from(
            self.all[opening].len() == 1 && self.file.tokens[self.all[opening].start].is("{"),
        ))?)
    }

    /// A name for its text and that of its two neighbours.
    pub fn context(&self) -> String {
        self.file.context(&self.all, self.index)
    }

    /// Its function's name, as the source spells it.
    pub fn function_name(&self) -> &str {
        &self.file.tokens[self.function.name].text
    }

    /// Whether it has the word `name`.
    pub fn mentions(&self, name: &str) -> bool {
        self.tokens().iter().any(|token| token.is(name))
    }

    fn tokens(&self) -> &[Token] {
        &self.file.tokens[self.all[self.index].clone()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(text: &str, declared: u32, line: u32) -> Option<String> {
        SourceFile::parse(text)
            .statement("get", Some(declared), line)
            .map(|it| it.names().remove(0))
    }

    #[test]
    fn a_statement_keeps_its_name_when_the_code_around_it_changes() {
        let first = digest("int get(int i) {\n  a();\n  b(i, t[i]);\n}", 1, 3);
        assert!(first.is_some());
        let wrapped =
            "// new\nstatic int\nget(int i)\n{\n  c();\n  b(i, /* why */\n    t[ i ]);\n}";
        assert_eq!([digest(wrapped, 3, 6), digest(wrapped, 3, 7)], [first.clone(), first.clone()]);
        // The file has been edited, and the program is still the old one.
        assert_eq!(
            digest("void f() {}\n\nint get(int i) {\n  a();\n  b(i, t[i]);\n}", 1, 3),
            first
        );
        let branches = "void f() {\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n}}\n\
            namespace n { struct s { API(int) get(int i) const {\nb(i, t[i]);\n} }; }";
        assert_eq!(digest(branches, 8, 9), first);
        let rust =
            "#[derive(A)] struct S {}\nimpl<'a> S { pub(crate) fn get<T>(i: u8) {\nb(i, t[i]);\n}}";
        assert_eq!(digest(rust, 2, 3), first);
    }

    #[test]
    fn statements_of_one_function_have_different_names() {
        let text = "void get(void) {\n  if (t[0])\n    f(p);\n  f(p);\n}";
        let [condition, first, second] = [2, 3, 4].map(|line| digest(text, 1, line).unwrap());
        assert!(condition != first && first != second);
        assert_eq!(digest(text, 1, 9), None);
    }

    #[test]
    fn a_statement_is_still_known_when_its_twin_is_fixed() {
        let names = |first: &str| {
            let text = format!(
                "void get(void) {{\nif (a)\n{{\n{first}\n}} else if (b) {{\ng();\nf(p);\n}}\n}}"
            );
            let file = SourceFile::parse(&text);
            [4, 7].map(|line| file.statement("get", Some(1), line).unwrap().names())
        };
        let ([first, second], [_, left]) = (names("f(p);"), names("fixed(p);"));
        assert!(left.contains(&second[0]) && !left.contains(&first[0]));
    }

    #[test]
    fn a_lambda_outside_any_function_is_one() {
        let file = SourceFile::parse(
            "Handler all[] = {\n{1, [](int i) {\na[i] = 1;\n}},\n{2, [](int i) {\nb[i] = 1;\n}}};",
        );
        let [first, second] =
            [3, 6].map(|line| file.statement("operator", None, line).unwrap().names());
        assert_ne!(first, second);
    }
}
