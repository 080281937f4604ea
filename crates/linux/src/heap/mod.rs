//! Looks into the heap of a target that is built with ASan, by calling that sanitizer's functions.

mod blocks;

use std::path::PathBuf;

pub use blocks::{Block, HeapMark};
use memchr::memmem;
use rustc_hash::FxHashMap;
use statewalk_machine::native::function_offset;
use statewalk_machine::{Backing, Context, Excerpt, HostFile, Machine, Trap, USER_END, asan};
use zerocopy::IntoBytes;

use crate::{Kernel, Outside};

/// The functions of `sanitizer/allocator_interface.h` and `sanitizer/asan_interface.h` that are used.
const FUNCTIONS: [&str; 5] = [
    "__sanitizer_get_current_allocated_bytes",
    "__sanitizer_get_ownership",
    "__sanitizer_get_allocated_size",
    "__asan_get_alloc_stack",
    "__sanitizer_get_heap_size",
];
/// They run this far below a thread's stack pointer, and may write their results in between.
const STACK_GAP: u64 = 1024;
const MOST_FRAMES: usize = 32;
/// Four of ASan's options, as they follow each other in its memory, with their defaults: how much
/// of a new block it fills, the same for a freed one, and the byte for each.
const FILL_OPTIONS: [u32; 4] = [4096, 0, 0xbe, 0x55];
const MOST_FILLED: u32 = 1 << 20;

/// For each file of code, the offsets of [`FUNCTIONS`] if it has them.
pub(crate) type Allocators = FxHashMap<PathBuf, Option<[u64; 5]>>;

fn offsets_in(file: &HostFile) -> Option<[u64; 5]> {
    let bytes = std::fs::read(file.lasting_path()).ok()?;
    let [a, b, c, d, e] = FUNCTIONS.map(|name| function_offset(&bytes, name));
    Some([a?, b?, c?, d?, e?])
}

/// ASan's allocator in the active process, whose threads all wait.
struct Allocator {
    functions: [u64; 5],
    thread: Context,
}

impl Allocator {
    /// Aligned as a call leaves it.
    fn stack(&self) -> u64 {
        (self.thread.registers.stack_limit().wrapping_sub(STACK_GAP) & !15).wrapping_sub(8)
    }

    fn call(&self, machine: &mut Machine, function: usize, arguments: [u64; 4]) -> Option<u64> {
        let mut context = self.thread.clone();
        machine.write(self.stack(), 0u64.as_bytes()).ok()?;
        context.registers.enter_function(self.functions[function], self.stack(), arguments);
        let has_faulted = matches!(machine.run(&mut context), Trap::Fault(_));
        let has_returned = has_faulted && context.registers.instruction_pointer() == 0;
        has_returned.then(|| context.registers.function_result())
    }

    fn allocated_bytes(&self, machine: &mut Machine) -> Option<u64> {
        self.call(machine, 0, [0; 4])
    }

    /// The size of the block that begins at `address`, if one does that has not been freed.
    fn size_at(&self, machine: &mut Machine, address: u64) -> Option<u64> {
        self.call(machine, 1, [address, 0, 0, 0]).filter(|&owns| owns as u32 != 0)?;
        self.call(machine, 2, [address, 0, 0, 0])
    }

    /// The calls that allocated a block. Only a detailed start records them.
    fn calls_for(&self, machine: &mut Machine, address: u64) -> Vec<u64> {
        let (buffer, mut calls) = (self.stack() + 16, vec![0u64; MOST_FRAMES]);
        let count = self.call(machine, 3, [address, buffer, MOST_FRAMES as u64, 0]);
        let count = count.filter(|_| machine.read(buffer, calls.as_mut_bytes()).is_ok());
        calls.truncate(count.unwrap_or(0) as usize);
        calls
    }
}

impl Kernel {
    /// Makes `process` the active one, and gives its allocator if it has ASan's.
    fn allocator(
        &mut self,
        process: usize,
        machine: &mut Machine,
        outside: &mut Outside,
    ) -> Option<Allocator> {
        let thread = self.threads.iter().find(|(_, it)| it.process == process)?.1.context.clone();
        self.switch_to(process, machine, outside);
        machine.view(asan::mark_of(thread.registers.stack_pointer()), 1).ok()?;
        let functions = machine.mappings().iter().find_map(|mapping| {
            let Backing::File { file, offset: 0 } = &mapping.backing else { return None };
            let known = outside.allocators.entry(file.path().into());
            Some(known.or_insert_with(|| offsets_in(file)).as_ref()?.map(|it| mapping.start + it))
        })?;
        Some(Allocator { functions, thread })
    }

    /// The bytes in the heap blocks of all processes, if any has ASan.
    pub fn heap_bytes(&mut self, machine: &mut Machine, outside: &mut Outside) -> Option<u64> {
        let each = (0..self.processes.end())
            .filter_map(|it| self.allocator(it, machine, outside)?.allocated_bytes(machine));
        each.reduce(u64::saturating_add)
    }

    /// The bytes that the active process has freed, and that ASan holds on to. An ordinary
    /// allocator would use them again.
    pub fn withheld_bytes(&mut self, machine: &mut Machine, outside: &mut Outside) -> Option<u64> {
        let allocator = self.allocator(self.active?, machine, outside)?;
        let limit = std::mem::replace(&mut machine.memory_limit, u64::MAX);
        let sizes = allocator.call(machine, 4, [0; 4]).zip(allocator.allocated_bytes(machine));
        machine.memory_limit = limit;
        sizes.map(|(mapped, allocated)| mapped.saturating_sub(allocated))
    }

    /// Has new heap blocks start out as `byte`, where ASan has its default options for that.
    pub fn fill_heaps(&mut self, machine: &mut Machine, outside: &mut Outside, byte: u8) {
        for process in 0..self.processes.end() {
            let Some(allocator) = self.allocator(process, machine, outside) else { continue };
            // They are among the variables of the sanitizer's module, which follow its code.
            let variables =
                allocator.functions[0]..(allocator.functions[0] + (256 << 20)).min(USER_END);
            let (finder, mut place) = (memmem::Finder::new(FILL_OPTIONS.as_bytes()), None);
            Excerpt::default().changes(&machine.capture().excerpt(&variables), |page, bytes| {
                place = place.or_else(|| Some(page + finder.find(bytes)? as u64));
            });
            let options = [MOST_FILLED, FILL_OPTIONS[1], byte.into()];
            place.into_iter().for_each(|at| _ = machine.write(at, options.as_bytes()));
        }
    }
}
