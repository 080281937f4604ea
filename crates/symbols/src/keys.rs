//! Makes a [`Cause`] of a failure's stacks.

use std::collections::HashSet;

use crate::blame::{looping_frame, recursing_frame, requester};
use crate::cause::{Cause, Place};
use crate::fingerprint::fingerprint;
use crate::frame::{Frame, Owner};
use crate::kind::{
    ABORT, ALARM, AMPLIFICATION, DOUBLE_FREE, HANG, OF_FREED_BLOCKS, OUT_OF_MEMORY, PANIC,
    STACK_OVERFLOW,
};
use crate::source::Service;
use crate::symbols::Symbols;

/// Functions of Rust's standard library through which every panic passes.
const PANIC_PATH: &[&str] = &["rust_panic", "rust_begin_unwind", "core::panicking::panic_fmt"];
/// A key by line number may be that of any of so many innermost frames, if it passed over helpers.
const DEEPEST_BY_LINE: usize = 4;

/// The frames of a failure, innermost first.
pub(crate) struct Stacks {
    /// The failure's, and for a hang those of other moments.
    pub failing: Vec<Vec<Frame>>,
    /// The one that freed the block, if that is known.
    pub freeing: Vec<Frame>,
}

impl Stacks {
    /// The frame in which the block was freed, as far as the target's own logic goes.
    pub fn free(&self, symbols: &Symbols, kind: &str) -> Option<&Frame> {
        let own = own_frames(&self.freeing);
        let is_of_freed = OF_FREED_BLOCKS.contains(&kind);
        is_of_freed.then(|| own.get(requester(symbols, &own, Service::Allocation)).copied())?
    }

    /// `logged_at` is the place that a sanitizer names without any stack.
    pub fn cause(&self, symbols: &Symbols, kind: &str, logged_at: Option<String>) -> Cause {
        let panics = |frame: &Frame| PANIC_PATH.iter().any(|name| frame.name().ends_with(name));
        let is_panic = kind == ABORT && self.failing.iter().flatten().any(panics);
        let kind = if is_panic { PANIC } else { kind };
        let stacks: Vec<_> = self.failing.iter().map(|stack| own_frames(stack)).collect();
        let own = stacks.first().map(Vec::as_slice).unwrap_or_default();
        let service = own.first().and_then(|innermost| service(symbols, kind, innermost));
        let index = match kind {
            HANG | AMPLIFICATION if kind == HANG || stacks.len() > 1 => looping_frame(&stacks),
            STACK_OVERFLOW => recursing_frame(own),
            _ => service.map_or(0, |service| requester(symbols, own, service)),
        };
        let Some(&blamed) = own.get(index) else {
            let key = format!("{kind} {}", logged_at.as_deref().unwrap_or("unknown"));
            let (kind, function) = (kind.into(), "unknown".into());
            return Cause { kind, function, location: logged_at, key, ..Cause::default() };
        };

        let free = self.free(symbols, kind);
        let mut keys = free.map(|free| keys_at(symbols, "freed", free)).unwrap_or_default();
        keys.extend(keys_at(symbols, kind, blamed));
        let by_line = match service {
            None => &own[index..=index],
            Some(_) if [ABORT, PANIC, "exit"].contains(&kind) => own,
            // This key has no line, so a caller's would be that of another bug.
            Some(_) if kind == OUT_OF_MEMORY => &own[..=index],
            Some(_) => &own[..1],
        };
        keys.extend(by_line.iter().take(DEEPEST_BY_LINE).map(|frame| key_by_line(kind, frame)));
        if kind == ALARM {
            // A timer goes off wherever the target happens to be, so the place says nothing.
            keys = vec![kind.into()];
        }
        let key = keys.remove(0);
        keys.retain(|alias| *alias != key);
        let passed_over = &own[..if service.is_some() { index } else { 0 }];
        Cause {
            kind: kind.into(),
            function: blamed.name().into(),
            location: blamed.location(),
            is_lead: false,
            key,
            stack: stack_name(kind, own, index),
            freed: free.map(|it| Place { function: it.name().into(), location: it.location() }),
            helpers: passed_over.iter().map(|frame| frame.name().into()).collect(),
            aliases: keys,
            former_keys: Vec::new(),
        }
    }
}

/// What a helper would have been doing, had it failed with `kind` in `innermost`.
fn service(symbols: &Symbols, kind: &str, innermost: &Frame) -> Option<Service> {
    // Some assertions write to an address such as 0 on purpose.
    let is_deliberate = || symbols.with_statement(innermost, |it| it.is_constant()) == Some(true);
    Some(match kind {
        HANG | STACK_OVERFLOW | ALARM | "undefined-behavior" | "arithmetic-error" => return None,
        ABORT | PANIC | "exit" | "trap" | "illegal-instruction" => Service::GivingUp,
        "segv" if is_deliberate() => Service::GivingUp,
        OUT_OF_MEMORY | DOUBLE_FREE | "bad-free" | "memory-leak" | "calloc-overflow"
        | AMPLIFICATION | "flood" => Service::Allocation,
        _ if kind.ends_with("-mismatch") => Service::Allocation,
        _ => Service::Copying,
    })
}

/// These strike at whichever line happens to be running when a budget ends.
fn strikes_anywhere(kind: &str) -> bool {
    matches!(kind, HANG | STACK_OVERFLOW | OUT_OF_MEMORY | AMPLIFICATION)
}

/// The keys of a failure in `frame`, the most lasting first: by the text of its statement, and by
/// its distance from the start of its function.
fn keys_at(symbols: &Symbols, kind: &str, frame: &Frame) -> Vec<String> {
    let module = base_name(&frame.module);
    let places = match (&frame.file, frame.line) {
        _ if frame.function.is_none() => Vec::new(),
        (file, _) if strikes_anywhere(kind) => {
            vec![file.as_deref().map_or(module, base_name).into()]
        }
        (Some(file), Some(line)) => {
            let by_text = symbols.with_statement(frame, |it| it.names()).unwrap_or_default();
            let distance = symbols.declared_line(frame).and_then(|start| line.checked_sub(start));
            let places = by_text.iter().map(|name| format!(" {name}"));
            let places = places.chain(distance.map(|lines| format!("+{lines}")));
            places.map(|place| format!("{}{place}", base_name(file))).collect()
        }
        _ => {
            let distance = symbols.extent(frame).map(|(start, _)| frame.address - start);
            distance.into_iter().map(|bytes| format!("{module}@{bytes:#x}")).collect()
        }
    };
    let keys = places.iter().map(|place| format!("{kind} {} {place}", frame.bare_name()));
    if places.is_empty() { vec![key_by_line(kind, frame)] } else { keys.collect() }
}

/// The key by line number or address. Stored ids and lists for `--ignore` are made from these.
fn key_by_line(kind: &str, frame: &Frame) -> String {
    let anywhere = strikes_anywhere(kind);
    let place = match (&frame.file, frame.line) {
        (Some(file), _) if anywhere => base_name(file).into(),
        (Some(file), Some(line)) => format!("{}:{line}", base_name(file)),
        _ if anywhere && frame.function.is_some() => base_name(&frame.module).into(),
        _ => {
            let address = frame.start.filter(|_| anywhere).unwrap_or(frame.address);
            format!("{}+{address:#x}", base_name(&frame.module))
        }
    };
    format!("{kind} {} {place}", frame.name())
}

/// Names the calls that led to a failure. A recursion counts once, however deep it went.
fn stack_name(kind: &str, own: &[&Frame], blamed: usize) -> String {
    let frames = match kind {
        ALARM | STACK_OVERFLOW => &[],
        _ if strikes_anywhere(kind) => &own[blamed + 1..],
        _ => own,
    };
    let place = |frame: &&Frame| match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{}:{line}", base_name(file)),
        _ => format!("{:#x}", frame.address),
    };
    let mut seen = HashSet::new();
    let places = frames.iter().map(place).filter(|place| seen.insert(place.clone()));
    fingerprint([kind.into()].into_iter().chain(places), 6)
}

/// Keys leave out folders, so that they hold for a build in another place.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The target's own frames, innermost first: those with source if there are any.
pub(crate) fn own_frames(stack: &[Frame]) -> Vec<&Frame> {
    let of = |owner| stack.iter().filter(|frame| frame.owner == owner).collect::<Vec<_>>();
    [Owner::Source, Owner::Binary]
        .into_iter()
        .map(of)
        .find(|own| !own.is_empty())
        .unwrap_or_default()
}
