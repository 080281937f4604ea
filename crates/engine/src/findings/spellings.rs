//! The ways to write a path to the planted file, or to have a shell run the planted command.

use memchr::memmem;
use statewalk_conversation::Step;
use statewalk_model::Check;
use statewalk_search::reshape::replaced;

/// What comes first, and what goes up one folder. The later ones pass a filter that looks only at
/// the start, comes before decoding, or works only once.
const ASCENTS: [(&str, &str); 6] =
    [("", "../"), ("./", "../"), ("", "%2e%2e/"), ("", "..%2f"), ("", "....//"), ("", "..\\")];
const DEPTH: usize = 12;
/// What stands before and after the planted command, to leave each kind of quoting.
const BREAKS: [(&str, &str); 7] =
    [(";", ";"), ("$(", ")"), ("';", ";'"), ("`", "`"), ("|", "|"), ("&", "&"), ("\n", "\n")];

pub fn paths() -> impl Iterator<Item = String> {
    let path =
        |(first, up): (&str, &str)| [first, &up.repeat(DEPTH), &Check::PLANTED_FILE[1..]].concat();
    ASCENTS.into_iter().map(path)
}

pub fn commands() -> impl Iterator<Item = String> {
    BREAKS.into_iter().map(|(before, after)| [before, Check::PLANTED_COMMAND, after].concat())
}

/// `steps`, which end with a check of a path or a command, with each spelling in place of theirs.
pub fn respelled(steps: &[Step]) -> Option<Vec<Vec<Step>>> {
    let (name, [before, after], all): (_, [&[u8]; 2], Vec<_>) = match Step::split_check(steps).1? {
        Check::PathTraversal => (&Check::PLANTED_FILE[1..], [b"./\\%2ef", b""], paths().collect()),
        Check::CommandInjection => {
            (Check::PLANTED_COMMAND, [b";$('`|&\n", b";)'`|&"], commands().collect())
        }
        _ => return None,
    };
    let (index, message, at) = steps.iter().enumerate().rev().find_map(|(index, step)| {
        let message = step.message()?;
        Some((index, message, memmem::find(message, name.as_bytes())?))
    })?;
    let end = at + name.len();
    let start = at - message[..at].iter().rev().take_while(|it| before.contains(it)).count();
    // A path may follow the slash with which every request begins.
    let start = start + usize::from(start < at && message[start] == b'/');
    let end = end + message[end..].iter().take_while(|it| after.contains(it)).count();
    let with = |spelling: String| {
        let mut steps = steps.to_vec();
        *steps[index].message_mut()? = replaced(message, start..end, spelling.as_bytes());
        Some(steps)
    };
    all.into_iter().map(with).collect()
}
