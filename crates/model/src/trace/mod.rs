//! Reads the stack traces that Go, Python and Java print for a panic or an exception.

mod go;
mod java;
mod python;

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::Check;

/// Every trace has one of these. Most output has none, and is passed over quickly.
static MARKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"goroutine \d|Traceback \(most recent call last\)|\n\tat "));

/// One panic or exception.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// [`Check::Panic`] or [`Check::Exception`].
    pub check: Check,
    /// The exception's type. A panic has none.
    pub class: String,
    /// The line with its message.
    pub headline: String,
    /// Innermost first, and never empty.
    pub frames: Vec<TracedFrame>,
    /// Who has dealt with it.
    pub handling: Handling,
}

/// What became of an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// It left the program's own code, for a framework or the runtime to report.
    Uncaught,
    /// It came to the top of a script, which has caught it unless it exits.
    AtTop,
    /// It may have been expected: the program printed it, or it arose in a library alone.
    Logged,
    /// It tells of a client that has left.
    Disconnect,
}

/// One function in a [`Trace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedFrame {
    /// Its name, with its package or class.
    pub function: String,
    /// Its source file.
    pub file: String,
    /// The line in that.
    pub line: u32,
    /// Whether it is neither the runtime's nor an installed library's.
    pub is_own: bool,
}

impl Trace {
    /// The trace in what a target has printed, if there is one.
    pub fn find(output: &[u8]) -> Option<Self> {
        MARKS.find(output)?;
        let trace =
            go::find(output).or_else(|| python::find(output)).or_else(|| java::find(output));
        trace.filter(|trace| !trace.frames.is_empty())
    }

    /// The innermost frame of the program's own, or else the innermost.
    pub fn blamed(&self) -> &TracedFrame {
        self.frames.iter().find(|frame| frame.is_own).unwrap_or(&self.frames[0])
    }
}

fn pattern(text: &str) -> Regex {
    let mut builder = RegexBuilder::new(text);
    builder.unicode(false).multi_line(true).crlf(true).build().expect("the pattern is a constant")
}

fn group(captures: &Captures, name: &str) -> String {
    let bytes = captures.name(name).map_or(&[][..], |found| found.as_bytes());
    String::from_utf8_lossy(bytes).into()
}

/// The matches of `frame` in `text`, which has the groups `function`, `file` and `line`.
fn frames(frame: &Regex, text: &[u8], is_own: impl Fn(&str, &str) -> bool) -> Vec<TracedFrame> {
    let read = |found: Captures| {
        let [function, file, line] = ["function", "file", "line"].map(|it| group(&found, it));
        let (is_own, line) = (is_own(&function, &file), line.parse().unwrap_or(0));
        TracedFrame { function, file, line, is_own }
    };
    frame.captures_iter(text).map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<(String, String, u32, Handling)> {
        let trace = Trace::find(text.as_bytes())?;
        let TracedFrame { function, line, .. } = trace.blamed().clone();
        Some((trace.class, function, line, trace.handling))
    }

    #[test]
    fn a_recovered_panic_is_blamed_on_the_frame_below_it() {
        let stack = "goroutine 6 [running]:\nmain.guard.func1()\n\t/src/app/guard.go:9 +0xb9\n\
            panic({0x6a1, 0xc0})\n\t/usr/lib/go/src/runtime/panic.go:890 +0x262\n\
            strings.Repeat({0x1, 0x2}, 0xff)\n\t/usr/lib/go/src/strings/strings.go:5 +0x1\n\
            app/store.(*Table).Get(...)\n\t/home/app/store/table.go:15\n";
        let expected = (String::new(), "app/store.(*Table).Get".into(), 15, Handling::Uncaught);
        assert_eq!(read(&format!("http: panic serving 127.0.0.1:1: no\n{stack}")), Some(expected));
        assert_eq!(read("goroutine 1 [running]:\nmain.dump()\n\t/src/main.go:3 +0x1\n"), None);
    }

    #[test]
    fn python_tells_who_caught_it() {
        let trace = |before: &str, outer: &str, class: &str| {
            let text = format!(
                "{before}\nTraceback (most recent call last):\n  File \"{outer}\", line 3, in run\n    go()\n  \
                 File \"/srv/app.py\", line 8, in get\n    a[b]\n    ~^^^\n{class}: 'b'\n"
            );
            read(&text).map(|it| (it.0 == class && it.2 == 8, it.3))
        };
        let library = "/usr/lib/python3.11/socketserver.py";
        assert_eq!(trace("", library, "KeyError"), Some((true, Handling::Uncaught)));
        assert_eq!(trace("oops", "/srv/app.py", "KeyError"), Some((true, Handling::Logged)));
        let top =
            "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\nKeyError\n";
        assert_eq!(read(top).unwrap().3, Handling::AtTop);
        assert_eq!(trace("future: <Task>", "/srv/app.py", "a.B"), Some((true, Handling::Uncaught)));
        assert_eq!(trace("", library, "BrokenPipeError"), Some((true, Handling::Disconnect)));
    }

    #[test]
    fn java_is_blamed_by_its_root_cause() {
        let text = "SEVERE: failed\njava.lang.RuntimeException: x\n\tat app.A.run(A.java:3)\n\
            Caused by: java.lang.NullPointerException\n\tat java.base/java.util.Objects.need(Objects.java:9)\n\
            \tat app.B.get(B.java:7)\n\t... 1 more\n";
        let class = "java.lang.NullPointerException".into();
        assert_eq!(read(text), Some((class, "app.B.get".into(), 7, Handling::Uncaught)));
        let logged = read("app.Refused: no\n\tat app.A.run(A.java:3)\n");
        assert_eq!(logged.unwrap().3, Handling::Logged);
    }
}
