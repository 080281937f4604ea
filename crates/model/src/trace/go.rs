//! Go prints a headline, and then two lines for each frame of the goroutine that was running.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Handling, Trace, frames, group, pattern};
use crate::Check;

static STACK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"goroutine \d+ [^\n]*\[running[^\n]*\]:\n(?<frames>(?:[^\n]+\n\t[^\n]+\n|\.\.\.[^\n]*\n)+)",
    )
});
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?<function>[^\s]+)\([^()\n]*\)\n\t(?<file>[^\n]+):(?<line>\d+)(?: [^\n]*)?$")
});
static HEADLINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<all>(?:^panic: |^fatal error: |panic serving )[^\n]*)"));

pub(super) fn find(output: &[u8]) -> Option<Trace> {
    let stack = STACK.captures(output)?.name("frames")?;
    let mut frames = frames(&FRAME, stack.as_bytes(), is_own);
    // The frames above `panic` are those of whoever has recovered it.
    let panic = frames.iter().rposition(|frame| frame.function == "panic");
    frames.drain(..panic.map_or(0, |index| index + 1));
    let headline = HEADLINE.captures(&output[..stack.start()]).map(|it| group(&it, "all"));
    let headline = headline.or(panic.map(|_| "panic".into()))?;
    let (class, handling) = (String::new(), Handling::Uncaught);
    Some(Trace { check: Check::Panic, class, headline, frames, handling })
}

/// The standard library has each package in `src`, and a dependency has its version in its path.
fn is_own(function: &str, file: &str) -> bool {
    let name = function.rfind('/').map_or(0, |slash| slash + 1);
    let package = &function[..function[name..].find('.').map_or(function.len(), |dot| name + dot)];
    let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
    let has_domain = package.split('/').next().is_some_and(|first| first.contains('.'));
    let is_standard = !has_domain && folder.ends_with(&format!("/src/{package}"));
    package == "main" || !(is_standard || package == "runtime" || file.contains("@v"))
}
