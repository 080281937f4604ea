//! Python prints the frames from the outermost, and then the exception.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Handling, Trace, frames, group, pattern};
use crate::Check;

static TRACEBACK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Traceback \(most recent call last\):\n(?<frames>(?: [^\n]*\n)+)(?<headline>(?<class>[\w.<>]+)[^\n]*)",
    )
});
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^  File "(?<file>[^\n]+)", line (?<line>\d+), in (?<function>[^\n]+)$"#)
});
/// How asyncio introduces an exception that has ended a task or a callback. The trace of a task
/// has no frame of asyncio's own.
static OF_ASYNCIO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:future|task|handle|transport): <"));

const DISCONNECTS: [&str; 5] = [
    "BrokenPipeError",
    "ConnectionResetError",
    "ConnectionAbortedError",
    "TimeoutError",
    "IncompleteReadError",
];
const LIBRARIES: [&str; 4] = ["/lib/python", "/site-packages/", "/dist-packages/", "<frozen "];

pub(super) fn find(output: &[u8]) -> Option<Trace> {
    // In a chain, the last is the one that nobody has handled.
    let found = TRACEBACK.captures_iter(output).last()?;
    let is_own = |_: &str, file: &str| !LIBRARIES.iter().any(|place| file.contains(place));
    let mut frames = frames(&FRAME, found.name("frames")?.as_bytes(), is_own);
    // A trace begins in the function that has caught the exception.
    let catcher = frames.first().filter(|it| it.is_own && !OF_ASYNCIO.is_match(output));
    let (is_caught, is_at_top) =
        (catcher.is_some(), catcher.is_some_and(|it| it.function == "<module>"));
    frames.reverse();
    let class = group(&found, "class");
    let handling = if DISCONNECTS.iter().any(|name| class.ends_with(name)) {
        Handling::Disconnect
    } else if is_at_top {
        Handling::AtTop
    } else if is_caught || !frames.iter().any(|frame| frame.is_own) {
        Handling::Logged
    } else {
        Handling::Uncaught
    };
    let headline = group(&found, "headline");
    Some(Trace { check: Check::Exception, class, headline, frames, handling })
}
