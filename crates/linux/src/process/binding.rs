//! Has glibc's dynamic loader bind a program's functions at its start, where that does no harm.
//!
//! Bound lazily, each function that a run is first to call would be looked up in every run. But
//! `LD_BIND_NOW` would break a program or a `dlopen` that has a missing function and never calls it.
//! So the loader's own flag for lazy binding is cleared for the start alone, and a program that
//! cannot start that way starts again with the flag set.

use std::ops::Range;
use std::rc::Rc;

use statewalk_machine::{Context, Space};

use crate::call::{Address, Call, Reply, Stop};

/// The loader's settings begin with at most this many words of others. Then come its descriptor
/// for messages and the flag, with these values. A loader that differs is left to bind lazily.
const EARLIER_WORDS: usize = 32;
const DESCRIPTOR_AND_FLAG: [u32; 2] = [2, 1];

/// A program whose libraries are being bound eagerly.
pub(crate) struct EagerBinding {
    flag: Address,
    /// The program before its first instruction, with the flag still set.
    space: Space,
    context: Context,
}

/// Called when a program has been loaded. `settings` is the address of its loader's.
pub(super) fn begin(call: &mut Call, settings: Option<Address>) {
    let is_chosen = |variable: &Vec<u8>| {
        variable.starts_with(b"LD_BIND_NOW=") || variable.starts_with(b"LD_BIND_LAZY=")
    };
    let is_free = !call.process().program.environment.iter().any(is_chosen);
    let flag = settings.filter(|_| is_free).and_then(|settings| find_flag(call, settings));
    call.process_mut().binding = flag.and_then(|flag| {
        let (space, context) = (call.machine.capture(), call.thread().context.clone());
        call.write(flag, &0u32).ok()?;
        Some(Rc::new(EagerBinding { flag, space, context }))
    });
}

fn find_flag(call: &Call, settings: Address) -> Option<Address> {
    let words: [u32; EARLIER_WORDS + 2] = call.read(settings).ok()?;
    let index = words.windows(2).position(|pair| pair == DESCRIPTOR_AND_FLAG)?;
    Some(settings + ((index + 1) * size_of::<u32>()) as u64)
}

/// Called before `range` is protected. The loader protects its settings once all else is bound.
pub(crate) fn end_eager_binding(call: &mut Call, range: &Range<u64>) {
    if let Some(binding) = call.process_mut().binding.take_if(|it| range.contains(&it.flag)) {
        // The loader has just written to this page.
        let _ = call.write(binding.flag, &1u32);
    }
}

/// Called at `writev`, with which the loader prints its errors. If it is binding eagerly, the
/// program starts again instead, and an error that has another cause is printed then.
pub(crate) fn retry_binding_lazily(call: &mut Call) -> Reply<()> {
    if call.process().binding.is_none() {
        return Ok(());
    }
    if let Some(binding) = call.process_mut().binding.take() {
        call.machine.activate(&binding.space);
        call.thread_mut().context = binding.context.clone();
        let heap = &mut call.process_mut().layout.heap;
        heap.end = heap.start;
        super::exec::close_marked_descriptors(call);
    }
    Err(Stop::Diverted)
}
