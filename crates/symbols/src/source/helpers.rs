//! Tells from a function's body whether it only does a service for its caller, whatever its name.

use super::Statement;
use super::tokens::Token;

/// A helper has at most so many statements, and one that copies fewer.
const MOST_STATEMENTS: usize = 20;
const MOST_COPYING_STATEMENTS: usize = 8;

const LOOPS: [&str; 4] = ["for", "while", "loop", "goto"];
const BRANCHES: [&str; 4] = ["if", "switch", "match", "?"];
#[rustfmt::skip]
const KEYWORDS: [&str; 32] = [
    "if", "else", "for", "while", "do", "switch", "return", "sizeof", "const", "volatile",
    "restrict", "register", "static", "unsigned", "signed", "void", "char", "short", "int", "long",
    "bool", "true", "false", "nullptr", "delete", "static_cast", "std", "let", "mut", "as", "in",
    "unsafe",
];

/// What a helper does. Its failure is then its caller's bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// It ends the program, always or when its arguments say so, as an assertion does.
    GivingUp,
    /// It frees what it is given, or allocates as much as it is told to.
    Allocation,
    /// It copies, fills or reads the memory that it is given.
    Copying,
}

impl Statement<'_> {
    /// Whether its function, which has failed in it, does nothing but `service`.
    pub fn is_in_helper(&self, service: Service) -> bool {
        let (body, parameters) = (self.body(), self.parameters());
        let statements = body.iter().filter(|token| token.is(";")).count();
        let is_plain = statements <= MOST_STATEMENTS && !has_call_in_condition(body);
        match service {
            Service::GivingUp => {
                let has_reason = !parameters.is_empty() || !self.has_branch() && self.is_constant();
                is_plain && has_reason && !self.has_loop() && !dereferences(body)
            }
            Service::Allocation => {
                let given = derived(body, parameters);
                is_plain
                    && variables(self.tokens()).any(|name| given.contains(&name))
                    && !stores_in_memory(body)
            }
            Service::Copying => {
                // A loop over one argument alone is a search or a parser.
                let has_operands = parameters.len() > usize::from(self.has_loop());
                let counters = assignments(body)
                    .filter(|it| variables(it.1).next().is_none() && calls(it.1) == 0);
                let own = derived(body, counters.map(|it| it.0).chain(parameters).collect());
                has_operands
                    && statements <= MOST_COPYING_STATEMENTS
                    && !self.has_branch()
                    && !has_any(body, &["->", "."])
                    && calls(body) == calls(self.tokens())
                    && variables(self.tokens()).all(|name| own.contains(&name))
            }
        }
    }

    /// Whether it uses no variable, and so does the same each time.
    pub fn is_constant(&self) -> bool {
        variables(self.tokens()).next().is_none()
    }

    /// Whether it compares values, as the caller of an assertion does.
    pub fn compares(&self) -> bool {
        has_any(self.tokens(), &["==", "!=", "<", ">", "<=", ">=", "!", "&", "|"])
    }

    /// Whether its function has a loop.
    pub fn has_loop(&self) -> bool {
        has_any(self.body(), &LOOPS)
    }

    /// Whether its function has a branch.
    pub fn has_branch(&self) -> bool {
        has_any(self.body(), &BRANCHES)
    }

    fn body(&self) -> &[Token] {
        &self.file.tokens[self.function.body.clone()]
    }

    /// In C a parameter's name is its last word, and in Rust the word before the colon.
    fn parameters(&self) -> Vec<&str> {
        let after_name = &self.file.tokens[self.function.name + 1..self.function.header.end];
        let names = after_name.windows(2).filter(|pair| pair[1].is_any(&[",", ")", "[", "=", ":"]));
        names.map(|pair| &pair[0]).filter(|it| is_variable(it)).map(|it| &*it.text).collect()
    }
}

fn has_any(tokens: &[Token], texts: &[&str]) -> bool {
    tokens.iter().any(|token| token.is_any(texts))
}

/// A word in capitals is a constant or a macro, and one that ends in `_t` a type.
fn is_variable(token: &Token) -> bool {
    token.is_word()
        && !token.is_any(&KEYWORDS)
        && !token.text.ends_with("_t")
        && token.text.contains(char::is_lowercase)
}

fn is_called(tokens: &[Token], at: usize) -> bool {
    is_variable(&tokens[at]) && tokens.get(at + 1).is_some_and(|next| next.is_any(&["(", "!"]))
}

fn calls(tokens: &[Token]) -> usize {
    (0..tokens.len()).filter(|&at| is_called(tokens, at)).count()
}

fn variables(tokens: &[Token]) -> impl Iterator<Item = &str> {
    let used = (0..tokens.len()).filter(|&at| is_variable(&tokens[at]) && !is_called(tokens, at));
    used.map(|at| &*tokens[at].text)
}

/// Each variable that is assigned, with the rest of that statement.
fn assignments(body: &[Token]) -> impl Iterator<Item = (&str, &[Token])> {
    let places = (1..body.len()).filter(|&at| body[at].is("=") && body[at - 1].is_word());
    places.map(|at| {
        let value = body[at + 1..].split(|token| token.is(";")).next().unwrap_or_default();
        (&*body[at - 1].text, value)
    })
}

/// `parameters`, and the variables that are computed from them with no call.
fn derived<'a>(body: &'a [Token], mut parameters: Vec<&'a str>) -> Vec<&'a str> {
    for (name, value) in assignments(body) {
        if calls(value) == 0 && variables(value).any(|used| parameters.contains(&used)) {
            parameters.push(name);
        }
    }
    parameters
}

fn has_call_in_condition(body: &[Token]) -> bool {
    let mut conditions = (0..body.len()).filter(|&at| body[at].is_any(&["if", "while", "switch"]));
    conditions.any(|at| {
        let mut depth = 0;
        let is_inside = |token: &&Token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth > 0
        };
        let length = body[at + 1..].iter().take_while(is_inside).count();
        // The compiler's hints, such as `unlikely`, are written as calls.
        let condition = &body[at + 1..at + 1 + length];
        let is_hint = |at: usize| condition[at].text.ends_with("likely");
        (0..length).any(|at| is_called(condition, at) && !is_hint(at))
    })
}

fn dereferences(body: &[Token]) -> bool {
    let is_unary_star = |three: &[Token]| {
        let follows_operand = three[0].is_word() && !three[0].is("return")
            || three[0].text.starts_with(|first: char| first.is_ascii_digit() || first == '*');
        three[1].is("*") && !follows_operand && is_variable(&three[2])
    };
    has_any(body, &["->", "["]) || body.windows(3).any(is_unary_star)
}

/// Clearing the pointer to what has been freed does not count.
fn stores_in_memory(body: &[Token]) -> bool {
    body.windows(4).any(|four| {
        four[2].is("=")
            && (four[0].is("->") || four[1].is("]"))
            && !four[3].is_any(&["0", "NULL", "nullptr"])
    })
}

#[cfg(test)]
mod tests {
    use super::super::SourceFile;
    use super::Service::{self, Allocation, Copying, GivingUp};

    /// The failure is in the last line.
    fn is_helper(text: &str, service: Service) -> bool {
        let (file, line) = (SourceFile::parse(text), text.lines().count() as u32);
        file.statement("f", Some(1), line).unwrap().is_in_helper(service)
    }

    #[test]
    fn helpers_are_told_by_what_they_do() {
        for (text, service) in [
            ("void f(int ok) { if (!ok) abort(); }", GivingUp),
            ("void f(void) { log(\"bye\");\nabort(); }", GivingUp),
            (
                "void f(char *why) { if (conf.trace) trace(why);\nif (!quitting) abort(); }",
                GivingUp,
            ),
            ("void *f(size_t n) { void *p = malloc(n);\nif (unlikely(!p)) abort(); }", GivingUp),
            ("fn f(ok: bool) {\nif !ok { panic!(\"no\") } }", GivingUp),
            ("void f(void *p) { free(p); }", Allocation),
            ("void f(void *p) { void *real = (char *)p - 8; used--;\nfree(real); }", Allocation),
            (
                "void f(struct s *p) { if (--p->refs) return;\nfree(p->name); p->name = 0; }",
                Allocation,
            ),
            (
                "void f(char *d, char *s, size_t n) {\nfor (size_t i = 0; i < n; i++) d[i] = s[i]; }",
                Copying,
            ),
            ("void f(void *d, const void *s, int n) { memcpy(d, s, n); }", Copying),
            (
                "void f(char *d, char *s, int n) { copies++;\nwhile (n-- > 0) *d++ = *s++; }",
                Copying,
            ),
            ("int f(uint8_t *p) { return p[0] << 8 | p[1]; }", Copying),
        ] {
            assert!(is_helper(text, service), "{text}");
        }
    }

    #[test]
    fn a_function_with_work_of_its_own_is_none() {
        for (text, service) in [
            ("void f(struct list *l) { assert(l->size > 0); }", GivingUp),
            ("void f(char *m) { if (*m == 'x') abort(); }", GivingUp),
            ("void f(char *m) { if (!strcmp(m, \"x\")) abort(); }", GivingUp),
            ("void f(void) { if (++count > 3) abort(); }", GivingUp),
            ("void f(int n) { free(session); }", Allocation),
            ("void f(struct s *p, char *n) { free(p->name); p->name = strdup(n); }", Allocation),
            ("void f(int id) { struct s *p = find(id);\nfree(p); }", Allocation),
            ("void f(int i) { table[i] = 1; }", Copying),
            ("void f(char *s, int n) { char b[8];\nmemcpy(b, s, n); }", Copying),
            ("void f(char *s) { char *b = malloc(8);\nstrcpy(b, s); }", Copying),
            ("char *f(char *p) { while (*p != ' ') p++; return p; }", Copying),
            ("int f(struct s *p) { return p->size; }", Copying),
        ] {
            assert!(!is_helper(text, service), "{text}");
        }
    }
}
