//! Chooses the frame of a stack that is to blame, passing over helpers for their callers.

use std::collections::{HashMap, HashSet};

use crate::frame::Frame;
use crate::source::Service;
use crate::symbols::Symbols;

/// A function that is on an overflowed stack this often is part of the recursion.
const RECURSION_DEPTH: usize = 4;
/// Helpers are looked for in so many of the innermost frames.
const DEEPEST_HELPER: usize = 6;
/// With no source, a longer function that never returns is taken for a main loop.
const MOST_BYTES_GIVING_UP: u64 = 1024;
/// The same for a wrapper of the allocator.
const MOST_BYTES_ALLOCATING: u64 = 128;
const HEADERS: [&str; 4] = [".h", ".hh", ".hpp", ".hxx"];
/// So many calls of a function are looked up to tell whether they are on one line.
const MOST_CALLS: usize = 16;

/// The index in `own`, which is innermost first, of the frame that asked for `service`.
///
/// A helper that has only one caller is as good a name for the bug as that caller, and stays.
pub(crate) fn requester(symbols: &Symbols, own: &[&Frame], service: Service) -> usize {
    let (mut blamed, mut always_fails) = (0, false);
    for (depth, pair) in own.windows(2).enumerate().take(DEEPEST_HELPER) {
        let (frame, caller) = (pair[0], pair[1]);
        let size = symbols.extent(frame).map_or(u64::MAX, |(_, size)| size);
        let never_returns = service == Service::GivingUp && symbols.never_returns(frame);
        let judged = symbols.with_statement(frame, |statement| {
            // Where a helper fails only if told to, the first comparison outside it is the bug.
            let decides = depth > 0 && !always_fails && statement.compares();
            let is_helper = never_returns && !statement.has_loop()
                || statement.is_in_helper(service) && !(service == Service::GivingUp && decides);
            let is_certain = if depth == 0 { statement.is_constant() } else { always_fails };
            (is_helper, is_certain && !statement.has_branch())
        });
        let (is_helper, is_unconditional) = judged.unwrap_or(match service {
            Service::GivingUp => (never_returns && size <= MOST_BYTES_GIVING_UP, true),
            Service::Allocation => (depth == 0 && size <= MOST_BYTES_ALLOCATING, true),
            Service::Copying => (false, true),
        });
        if !is_helper {
            break;
        }
        always_fails = never_returns || is_unconditional;
        if has_several_callers(symbols, frame, caller) {
            blamed = depth + 1;
        }
    }
    blamed
}

fn has_several_callers(symbols: &Symbols, frame: &Frame, caller: &Frame) -> bool {
    let name = symbols.with_statement(frame, |statement| statement.function_name().to_owned());
    if let Some(name) = name {
        // A header is there for several files, each of which has its own copy of the function.
        if frame.file.as_ref().is_some_and(|file| HEADERS.iter().any(|it| file.ends_with(it))) {
            return true;
        }
        let files = [frame, caller].map(|frame| frame.file.as_ref().map(|file| (file, frame)));
        let files: HashMap<_, _> = files.into_iter().flatten().collect();
        let sources = files.values().filter_map(|frame| symbols.source_of(frame));
        // Inlining leaves no call to count, and a macro hides it in the source.
        let is_in_macro = || symbols.with_statement(caller, |it| !it.mentions(&name)) == Some(true);
        if sources.map(|source| source.calls_of(&name)).sum::<usize>() > 1
            || frame.is_inlined && is_in_macro()
        {
            return true;
        }
    }
    // A caller that has been inlined or unrolled holds several copies of one call.
    let calls = symbols.calls_like(caller).take(MOST_CALLS).filter(|_| !frame.is_inlined);
    let place = |call: Frame| call.location().unwrap_or_else(|| call.address.to_string());
    calls.map(place).collect::<HashSet<_>>().len() > 1
}

/// The deepest frame that never returned between the moments at which the stacks were taken.
pub(crate) fn looping_frame(stacks: &[Vec<&Frame>]) -> usize {
    let Some((first, others)) = stacks.split_first() else { return 0 };
    let mut deepest = 0;
    for (depth, &frame) in first.iter().rev().enumerate() {
        let peers = || others.iter().map(|stack| stack.iter().rev().nth(depth));
        if !peers().all(|peer| peer.is_some_and(|peer| peer.shares_function(frame))) {
            break;
        }
        deepest = first.len() - 1 - depth;
        let place = |frame: &Frame| frame.line.map_or(frame.address, u64::from);
        if !peers().flatten().all(|peer| place(peer) == place(frame)) {
            break;
        }
    }
    deepest
}

/// One function of the cycle, the same wherever in the cycle the stack ran out.
pub(crate) fn recursing_frame(own: &[&Frame]) -> usize {
    let depth = |frame: &Frame| own.iter().filter(|other| other.shares_function(frame)).count();
    let cycle = (0..own.len()).filter(|&index| depth(own[index]) >= RECURSION_DEPTH);
    cycle.min_by_key(|&index| (own[index].name(), own[index].start)).unwrap_or(0)
}
