//! The kernel's side of the shim in instrumented programs: fuel, edge counters and states.

mod blocks;
mod copies;
mod facts;
mod flights;
mod handlers;
mod objects;
mod settling;
mod states;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use facts::Facts;
pub use flights::Held;
pub use objects::Objects;
pub use states::States;
use statewalk_machine::{Backing, Machine, WINDOW};
use statewalk_model::Hit;
use statewalk_model::abi::{self, Control};
use syscalls::Errno;
use zerocopy::FromBytes;

use crate::call::{Call, Reply};
use crate::{Kernel, Outside};

/// The most edges that all modules may have together: a hundred times a large server's.
const MOST_EDGES: u64 = 1 << 26;

/// Numbers the edges of every module seen, and collects the ones taken.
#[derive(Debug, Default)]
pub struct Coverage {
    /// The edges taken. One that several processes took is here for each.
    pub hits: Vec<Hit>,
    /// Each module's file and number of edges. It keeps its numbers wherever it is loaded.
    modules: Vec<(Option<PathBuf>, u32)>,
    /// The first edge of each module that has breakpoints.
    first_blocks: Vec<u32>,
}

impl Coverage {
    /// The edges in all code loaded so far.
    pub fn edge_count(&self) -> usize {
        self.modules.iter().map(|&(_, edges)| edges as usize).sum()
    }

    /// Each module's file and number of edges, in the order in which edges are numbered.
    pub fn modules(&self) -> impl Iterator<Item = (Option<&Path>, usize)> {
        self.modules.iter().map(|(path, edges)| (path.as_deref(), *edges as usize))
    }

    fn first_edge(&mut self, module: (Option<PathBuf>, u32)) -> u32 {
        let first = self
            .modules
            .iter()
            .take_while(|known| **known != module)
            .map(|&(_, edges)| edges)
            .sum();
        if !self.modules.contains(&module) {
            self.modules.push(module);
        }
        first
    }
}

/// Where one loaded module counts its edges.
#[derive(Clone, Debug)]
pub(crate) struct Counters {
    pub range: Range<u64>,
    first_edge: u32,
}

/// The block that the shim shares with statewalk.
pub fn control(machine: &mut Machine) -> &mut Control {
    Control::mut_from_prefix(machine.window())
        .expect("the window is aligned and larger than the block")
        .0
}

/// Adds what the kernel has seen to the log of comparisons, if that is on.
pub(crate) fn log_comparison(machine: &mut Machine, kind: u16, operands: [&[u8]; 2]) {
    let control = control(machine);
    let (is_logging, index) = (control.log_comparisons != 0, control.comparison_count as usize);
    let Some(entry) = control.comparisons.get_mut(index).filter(|_| is_logging) else { return };
    (entry.site, entry.kind, entry.operands) = (0, kind, Default::default());
    for (index, operand) in operands.into_iter().enumerate() {
        let length = operand.len().min(abi::OPERAND_CAPACITY);
        entry.lengths[index] = length as u8;
        entry.operands[index][..length].copy_from_slice(&operand[..length]);
    }
    control.comparison_count += 1;
}

/// Handles every request but the one for fuel, which is the scheduler's.
pub(crate) fn request(call: &mut Call, request: u64, start: u64, end: u64, size: u64) -> Reply {
    match request {
        abi::FLIGHT | abi::INPUT => flights::hold(call, request == abi::INPUT, [start, end, size]),
        abi::PROGRESS => {
            call.outside.progress = call.outside.progress.max(start);
            Ok(0)
        }
        abi::HELLO => Ok(WINDOW.start),
        abi::COUNTERS
            if start < end
                && end - start + (call.outside.coverage.edge_count() as u64) < MOST_EDGES =>
        {
            if call.process().counters.iter().all(|known| known.range.start != start) {
                // The counters of a gcc build lie outside their module, but the caller never does.
                let caller = call.thread().context.registers.instruction_pointer();
                let file =
                    call.machine.overlapping(&(caller - 1..caller)).first().and_then(|mapping| {
                        match &mapping.backing {
                            Backing::File { file, .. } => Some(file.path().to_owned()),
                            Backing::Zero => None,
                        }
                    });
                let module = (file, (end - start) as u32);
                if let (Some(path), false) =
                    (&module.0, call.outside.coverage.modules.contains(&module))
                {
                    call.outside.states.add_module(path, call.machine);
                }
                let first_edge = call.outside.coverage.first_edge(module);
                Rc::make_mut(&mut call.process_mut().counters)
                    .push(Counters { range: start..end, first_edge });
            }
            Ok(0)
        }
        _ => Err(Errno::EINVAL.into()),
    }
}

/// Called before `range` is unmapped, as it is by `dlclose`.
pub(crate) fn forget_counters(call: &mut Call, range: &Range<u64>) {
    let inside =
        |counters: &Counters| counters.range.start < range.end && range.start < counters.range.end;
    if call.process().counters.iter().any(inside) {
        call.kernel.collect_coverage(call.machine, call.outside);
        Rc::make_mut(&mut call.process_mut().counters).retain(|counters| !inside(counters));
    }
}

impl Kernel {
    /// Moves the active process's counts to [`Coverage::hits`], and its assignments to
    /// [`States`]. Others' were moved when they were left, so no saved address space has any.
    pub fn collect_coverage(&self, machine: &mut Machine, outside: &mut Outside) {
        let Some(active) = self.active else { return };
        outside.states.collect(self, self.processes[active].id, machine);
        let hits = &mut outside.coverage.hits;
        for Counters { range, first_edge } in self.processes[active].counters.iter() {
            // A program that has protected its counters cannot be counting.
            let _ = machine.take_counts(range, |index, count| {
                hits.push(Hit { edge: first_edge + index as u32, count })
            });
        }
    }
}
