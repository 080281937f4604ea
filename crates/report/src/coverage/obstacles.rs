//! Tells what a condition waits on, from what it reads and from where that is assigned.

use std::collections::{HashMap, HashSet};

use statewalk_campaign::Obstacle;
use statewalk_symbols::outline::{Assignment, Inputs, Operand, Outline};

use super::blockers::Covered;

/// The functions of libc whose results depend on something other than the input.
#[rustfmt::skip]
const CALLS: [(Obstacle, &[&str]); 3] = [
    (Obstacle::File, &[
        "access", "faccessat", "fopen", "fstatat", "lstat", "open", "openat", "opendir", "readlink",
        "realpath", "stat", "S_ISDIR", "S_ISLNK", "S_ISREG",
    ]),
    (Obstacle::Backend, &["connect", "getaddrinfo", "gethostbyaddr", "gethostbyname", "getnameinfo"]),
    (Obstacle::FailingCall, &[
        "accept", "accept4", "bind", "calloc", "dup", "dup2", "epoll_ctl", "fcntl", "fork", "fstat",
        "getsockname", "getsockopt", "ioctl", "listen", "malloc", "mmap", "pipe", "pthread_create",
        "realloc", "send", "sendmsg", "sendto", "setsockopt", "socket", "strdup", "write", "writev",
    ]),
];
/// A function that is named on a line with one of these runs later, even if only start-up names it.
const INSTALLERS: [&str; 4] = ["signal", "sa_handler", "sa_sigaction", "pthread_create"];
/// A function that makes one of those calls in so few lines is taken to be a wrapper of it.
const WRAPPER_LINES: usize = 25;

/// Where a variable is assigned.
#[derive(Default)]
struct Assignments {
    in_start_up: usize,
    elsewhere: usize,
    /// Whether a conversation has run one of them.
    is_changed: bool,
    /// Whether start-up, and whether other code, has one that does more than clear the variable.
    is_set: [bool; 2],
}

impl Assignments {
    /// Start-up also clears much state, but most assignments to that are elsewhere. And what only
    /// start-up sets is a setting even if each new object has it cleared.
    fn are_of_setting(&self) -> bool {
        !self.is_changed && self.in_start_up > self.elsewhere / 2 || self.is_set == [true, false]
    }
}

pub(super) struct Obstacles<'a> {
    assignments: HashMap<Operand, Assignments>,
    /// The functions of the source, each with what it waits on if it is a wrapper.
    functions: HashMap<&'a str, Option<Obstacle>>,
    /// The names and strings in tables, and the names in code that only start-up runs.
    start_up_words: HashSet<&'a str>,
}

fn of_libc(name: &str) -> Option<Obstacle> {
    CALLS.iter().find(|(_, names)| names.contains(&name)).map(|&(obstacle, _)| obstacle)
}

/// Whether each function is part of start-up: it has run only then, or it never ran and only such
/// functions name it, as they do the parser of a setting that is not there.
fn of_start_up(all: &[Covered]) -> Vec<bool> {
    const DEEPEST: usize = 3;
    let mut verdicts: Vec<_> = all.iter().map(Covered::is_of_start_up).collect();
    // A parser calls the handlers of its settings through a table, and has a file to itself.
    let serving: HashSet<_> = all
        .iter()
        .filter(|it| it.has_run_later(it.outline.lines.clone()))
        .map(|it| it.file)
        .collect();
    let starting: HashSet<_> =
        all.iter().filter(|it| it.is_of_start_up()).map(|it| it.file).collect();
    let named: HashSet<_> =
        all.iter().flat_map(|it| &it.outline.words).map(|(_, word)| word).collect();
    for (it, verdict) in all.iter().zip(&mut verdicts) {
        *verdict |= starting.contains(it.file)
            && !serving.contains(it.file)
            && !named.contains(&it.outline.name);
    }
    for _ in 0..DEEPEST {
        let mut is_only_named_there: HashMap<&str, bool> = HashMap::new();
        for (function, &verdict) in all.iter().zip(&verdicts) {
            let words = &function.outline.words;
            let installing = words.iter().filter(|(_, word)| INSTALLERS.contains(&&**word));
            let installing: Vec<_> = installing.map(|(line, _)| line).collect();
            for (line, word) in words {
                *is_only_named_there.entry(word).or_insert(true) &=
                    verdict && !installing.contains(&line);
            }
        }
        for (function, verdict) in all.iter().zip(&mut verdicts) {
            let outline = function.outline;
            *verdict |= is_only_named_there.get(&*outline.name) == Some(&true)
                && !function.has_run_later(outline.lines.clone());
        }
    }
    verdicts
}

impl<'a> Obstacles<'a> {
    pub fn new(all: &'a [Covered<'a>], outlines: &'a [Outline]) -> Self {
        let tables = outlines.iter().flat_map(|outline| &outline.table_words);
        let mut start_up_words: HashSet<_> = tables.map(String::as_str).collect();
        let (mut assignments, mut functions) = (HashMap::<_, Assignments>::new(), HashMap::new());
        for (function, is_of_start_up) in all.iter().zip(of_start_up(all)) {
            let outline = function.outline;
            for Assignment { line, operand, clears } in &outline.assignments {
                for operand in HashSet::from([operand.clone(), operand.bare()]) {
                    let known = assignments.entry(operand).or_default();
                    *if is_of_start_up { &mut known.in_start_up } else { &mut known.elsewhere } +=
                        1;
                    known.is_changed |= function.has_run_later(*line..=*line);
                    known.is_set[usize::from(!is_of_start_up)] |= !clears;
                }
            }
            let mut words = outline.words.iter().map(|(_, word)| word.as_str());
            start_up_words
                .extend(words.clone().filter(|word| is_of_start_up && !word.starts_with('"')));
            let is_short = outline.lines.clone().count() <= WRAPPER_LINES;
            functions.insert(outline.name.as_str(), words.find_map(of_libc).filter(|_| is_short));
        }
        Self { assignments, functions, start_up_words }
    }

    /// With the variable of a setting, or the function that is called.
    pub fn of(&self, inputs: &Inputs) -> (Obstacle, Option<String>) {
        let wrapped = |name: &str| self.functions.get(name).copied().flatten();
        let call =
            inputs.calls.iter().find_map(|name| Some((of_libc(name).or(wrapped(name))?, name)));
        let variable = inputs.operands.iter().find(|(operand, _)| self.is_setting(operand));
        let constant = inputs.constants.iter().find(|(name, callee)| self.is_key(name, callee));
        let setting = variable.map(|(_, path)| path).or(constant.map(|(name, _)| name));
        match setting.map(|name| (Obstacle::Setting, name)).or(call) {
            Some((obstacle, name)) => (obstacle, Some(name.clone())),
            None => (Obstacle::Input, None),
        }
    }

    /// `config.timeout` may be one although `client.timeout` is not.
    fn is_setting(&self, operand: &Operand) -> bool {
        let mut known = [operand.clone(), operand.bare()]
            .into_iter()
            .filter_map(|it| self.assignments.get(&it));
        known.any(Assignments::are_of_setting)
    }

    /// Whether `callee` looks a setting up, as in `has_option(OPTION_LOG)` or `find("Timeout")`.
    fn is_key(&self, constant: &str, callee: &str) -> bool {
        let is_lookup = match constant.starts_with('"') {
            true => self.functions.contains_key(callee) && !callee.contains("cmp"),
            false => !self.functions.contains_key(callee) && of_libc(callee).is_none(),
        };
        let is_about_settings =
            ["conf", "opt", "param", "setting"].iter().any(|it| callee.to_lowercase().contains(it));
        is_lookup && is_about_settings && self.start_up_words.contains(constant)
    }
}
