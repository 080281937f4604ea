//! Java prints the exception, its frames from the innermost, and then the same for each cause.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Handling, Trace, frames, group, pattern};
use crate::Check;

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|^Caused by: |" )(?<headline>(?<class>[\w$]+(?:\.[\w$]+)+)(?::[^\n]*)?)\n(?:[^\t\n][^\n]*\n){0,3}?(?<frames>(?:\tat [^\n]+\n)+)"#,
    )
});
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\tat (?:[^(\s]*/)?(?<function>[^(/\s]+)\((?<file>[^:)\n]+)(?::(?<line>\d+))?\)")
});

const UNCAUGHT: &[u8] = b"Exception in thread ";
/// The ends of the names of exceptions that no input excuses, whoever catches them.
const MISTAKES: [&str; 8] = [
    "NullPointerException",
    "IndexOutOfBoundsException",
    "ClassCastException",
    "ArithmeticException",
    "NegativeArraySizeException",
    "ConcurrentModificationException",
    "StackOverflowError",
    "AssertionError",
];
const DISCONNECTS: [&str; 4] =
    ["java.net.Socket", "java.io.EOF", "java.io.IOException", "java.nio.channels.Closed"];
const LIBRARIES: [&str; 7] = ["java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala."];

pub(super) fn find(output: &[u8]) -> Option<Trace> {
    // The last is the root cause.
    let found = EXCEPTION.captures_iter(output).last()?;
    let is_own = |function: &str, _: &str| !LIBRARIES.iter().any(|it| function.starts_with(it));
    let frames = frames(&FRAME, found.name("frames")?.as_bytes(), is_own);
    let class = group(&found, "class");
    let handling = if DISCONNECTS.iter().any(|name| class.starts_with(name)) {
        Handling::Disconnect
    } else if memchr::memmem::find(output, UNCAUGHT).is_some()
        || MISTAKES.iter().any(|name| class.ends_with(name))
    {
        Handling::Uncaught
    } else {
        Handling::Logged
    };
    let headline = group(&found, "headline");
    Some(Trace { check: Check::Exception, class, headline, frames, handling })
}
