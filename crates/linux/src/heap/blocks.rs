//! Finds the heap blocks that were allocated between two moments, and whether anything points to them.
//!
//! ASan gives out no address twice until much has been freed. So a new block shows as a change of
//! the shadow, and only a page that has changed since can hold a pointer to it.

use std::collections::HashMap;
use std::ops::Range;

use statewalk_machine::{Excerpt, Machine, Module, PostMortem, Space, USER_END, asan};

use super::Allocator;
use crate::files::Object;
use crate::{Kernel, Outside};

/// A program may keep flags above the bits of an address.
const ADDRESS_BITS: u64 = (1 << 48) - 1;
/// Past so many new blocks in a process, none is looked at.
const MOST_BLOCKS: usize = 100_000;

/// The memory of each process at one moment, by its id.
pub struct HeapMark(HashMap<i32, Space>);

/// A heap block that has not been freed.
pub struct Block {
    /// Its bytes.
    pub size: u64,
    /// The calls that allocated it.
    pub origin: PostMortem,
    /// Whether a chain of pointers leads to it from outside the new blocks.
    pub is_reachable: bool,
    /// Whether another of the new blocks points to it.
    pub is_part: bool,
}

/// The addresses after a red zone that `later` has in use and `earlier` had not.
fn new_starts(earlier: &Space, later: &Space) -> Vec<u64> {
    let [earlier, later] = [earlier, later].map(|space| space.excerpt(&asan::SHADOW));
    let is_start = |marks: &[u8], at: usize| {
        marks[at] == asan::RED_ZONE
            && !matches!(marks.get(at + 1), Some(&(asan::RED_ZONE | asan::FREED)))
    };
    let (mut before, mut starts) = (HashMap::new(), Vec::new());
    later.changes(&earlier, |page, marks| _ = before.insert(page, *marks));
    earlier.changes(&later, |page, marks| {
        // A block at the start of a page of marks has its red zone in the page before.
        let is_new_first = before[&page][0] == asan::RED_ZONE && marks[0] != asan::RED_ZONE;
        starts.extend(is_new_first.then(|| asan::marked_by(page)));
        let new =
            (0..marks.len()).filter(|&at| is_start(marks, at) && !is_start(&before[&page], at));
        starts.extend(new.map(|at| asan::marked_by(page + at as u64 + 1)));
    });
    starts.dedup();
    starts
}

/// The pointers to `blocks`, which are in order: from which block, if any, to which.
fn pointers(
    blocks: &[Range<u64>],
    [earlier, now]: [Excerpt; 2],
    machine: &Machine,
    dead: &[Range<u64>],
) -> Vec<(Option<usize>, usize)> {
    let span = blocks[0].start..blocks[blocks.len() - 1].end;
    let block_at = |address: u64| {
        let index = blocks.partition_point(|block| block.start <= address).checked_sub(1)?;
        (address < blocks[index].end).then_some(index)
    };
    let is_in_use = |place: u64| {
        let mark = machine.view(asan::mark_of(place), 1).map_or(0, |mark| mark[0]);
        ![asan::RED_ZONE, asan::FREED, asan::RETURNED].contains(&mark)
            && !dead.iter().any(|stack| stack.contains(&place))
    };
    let mut found = Vec::new();
    earlier.changes(&now, |page, bytes| {
        if asan::SHADOW.contains(&page) {
            return;
        }
        // Packed structures have pointers at any offset, and across the end of a page.
        let bytes = machine.view(page, bytes.len() + 7).unwrap_or(bytes);
        for (place, word) in (page..).zip(bytes.windows(8)) {
            let address = word.try_into().map_or(0, u64::from_le_bytes) & ADDRESS_BITS;
            if span.contains(&address)
                && let Some(to) = block_at(address).filter(|_| is_in_use(place))
            {
                found.push((block_at(place), to));
            }
        }
    });
    found
}

impl Kernel {
    /// Notes how the target's memory is now.
    pub fn mark_heap(&mut self, machine: &mut Machine) -> HeapMark {
        let saved = self.save(machine);
        HeapMark(saved.processes.iter().map(|(_, it)| (it.id, it.space.clone())).collect())
    }

    /// The blocks that were allocated between two marks, and are still there.
    pub fn blocks_between(
        &mut self,
        [first, second]: [&HeapMark; 2],
        machine: &mut Machine,
        outside: &mut Outside,
    ) -> Vec<Block> {
        let mut all = Vec::new();
        for process in 0..self.processes.end() {
            let Some(id) = self.processes.get(process).map(|it| it.id) else { continue };
            if let Some((first, second)) = first.0.get(&id).zip(second.0.get(&id))
                && let Some(allocator) = self.allocator(process, machine, outside)
            {
                all.extend(self.blocks_of(process, &allocator, [first, second], machine));
            }
        }
        all
    }

    fn blocks_of(
        &self,
        process: usize,
        allocator: &Allocator,
        [first, second]: [&Space; 2],
        machine: &mut Machine,
    ) -> Vec<Block> {
        // The calls below leave addresses on the stack.
        let now = machine.capture();
        let block_at = |start| Some(start..start + allocator.size_at(machine, start)?);
        let blocks: Vec<_> = new_starts(first, second).into_iter().filter_map(block_at).collect();
        if blocks.is_empty() || blocks.len() > MOST_BLOCKS {
            return Vec::new();
        }
        let calls: Vec<_> =
            blocks.iter().map(|it| allocator.calls_for(machine, it.start)).collect();
        machine.activate(&now);

        let threads = || self.threads.iter().map(|(_, it)| it).filter(|it| it.process == process);
        let dead: Vec<_> =
            threads().filter_map(|thread| self.dead_stack(thread, machine)).collect();
        let pages = [first, &now].map(|space| space.excerpt(&(0..USER_END)));
        let mut pointers = pointers(&blocks, pages, machine, &dead);
        let registers = threads().flat_map(|thread| thread.context.registers.dwarf_order());
        let epolls = self.files.iter().filter_map(|(_, file)| match &file.object {
            Object::Epoll(epoll) => Some(epoll),
            _ => None,
        });
        for value in registers.chain(epolls.flat_map(|epoll| epoll.data())) {
            pointers.extend(blocks.iter().position(|it| it.contains(&value)).map(|to| (None, to)));
        }
        pointers.sort_unstable();

        let (mut is_reachable, mut unvisited) = (vec![false; blocks.len()], vec![None]);
        while let Some(from) = unvisited.pop() {
            let own = &pointers[pointers.partition_point(|it| it.0 < from)..];
            for &(_, to) in own.iter().take_while(|it| it.0 == from) {
                unvisited
                    .extend((!std::mem::replace(&mut is_reachable[to], true)).then_some(Some(to)));
            }
        }
        let mut is_part = vec![false; blocks.len()];
        pointers.iter().for_each(|&(from, to)| is_part[to] |= from.is_some_and(|from| from != to));
        let modules = Module::all_of(machine.mappings());
        let block = |(index, calls): (usize, Vec<u64>)| Block {
            size: blocks[index].end - blocks[index].start,
            origin: PostMortem { calls, modules: modules.clone(), ..PostMortem::default() },
            is_reachable: is_reachable[index],
            is_part: is_part[index],
        };
        calls.into_iter().enumerate().map(block).collect()
    }
}
