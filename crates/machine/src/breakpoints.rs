//! Block coverage of code that was not built for it.
//!
//! The host maps such code from a copy of its file, in which each block starts with `int3`. A
//! write to that copy shows at once wherever it is mapped. So breakpoints are no part of any
//! address space, hold across fork, exec and fresh starts, and are set without a system call.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::arch::blocks;
use crate::{
    Backing, Context, Fault, HostFile, Machine, Mapping, Protection, SharedBuffer, functions,
};

const INT3: u8 = 0xcc;
/// A larger file gets no breakpoints.
const LARGEST_FILE: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Armed,
    /// The block has run, and [`Breakpoints::take`] has not reported it yet.
    Hit,
    Retired,
    /// The guest can write to its page, which then belongs to an address space.
    Lost,
}

struct Block {
    offset: u32,
    /// The byte that the breakpoint replaces.
    original: u8,
    state: State,
}

struct Module {
    /// What is mapped in place of the file.
    patched: Rc<HostFile>,
    copy: Rc<SharedBuffer>,
    /// In order of offset.
    blocks: Vec<Block>,
}

impl Module {
    fn new(file: &HostFile) -> Option<Self> {
        let contents = (file.size() <= LARGEST_FILE).then(|| functions::read(file, 0, u64::MAX))?;
        let blocks: Vec<_> = blocks::find(file, &contents)
            .into_iter()
            .map(|offset| Block {
                offset,
                original: contents[offset as usize],
                state: State::Armed,
            })
            .filter(|block| block.original != INT3)
            .collect();
        blocks.first()?;
        let copy = Rc::new(SharedBuffer::create(contents.len()).ok()?);
        copy.write(0, &contents);
        blocks.iter().for_each(|block| copy.write(block.offset as usize, &[INT3]));
        Some(Self { patched: Rc::new(file.mapped_from(copy.clone()).ok()?), copy, blocks })
    }

    fn set(&mut self, block: usize, state: State) {
        let block = &mut self.blocks[block];
        if block.state != state && block.state != State::Lost {
            block.state = state;
            let byte = if state == State::Armed { INT3 } else { block.original };
            self.copy.write(block.offset as usize, &[byte]);
        }
    }

    /// The first block at or after `offset`.
    fn block_from(&self, offset: u64) -> usize {
        self.blocks.partition_point(|block| u64::from(block.offset) < offset)
    }
}

/// Says whether a file gets breakpoints.
pub type ModuleChoice = Box<dyn Fn(&Path) -> bool>;

/// The breakpoints of every module seen. Modules, and the blocks of each, are numbered from 0.
#[derive(Default)]
pub struct Breakpoints {
    /// Chooses the files that get breakpoints when mapped as code. `None` chooses no file.
    pub choice: Option<ModuleChoice>,
    modules: Vec<Module>,
    by_path: FxHashMap<PathBuf, Option<usize>>,
    hits: Vec<(usize, usize)>,
}

impl Breakpoints {
    /// Each module's file and number of blocks. The list only grows.
    pub fn modules(&self) -> impl Iterator<Item = (&Path, usize)> {
        self.modules.iter().map(|module| (module.patched.path(), module.blocks.len()))
    }

    /// Passes on the module and number of each block that has been reached, and arms it again.
    pub fn take(&mut self, mut each: impl FnMut(usize, usize)) {
        for (module, block) in self.hits.drain(..) {
            self.modules[module].set(block, State::Armed);
            each(module, block);
        }
    }

    /// Lets the chosen blocks run at full speed and unseen, and arms all the others.
    pub fn retire(&mut self, chosen: impl Fn(usize, usize) -> bool) {
        self.hits.clear();
        for (index, module) in self.modules.iter_mut().enumerate() {
            for block in 0..module.blocks.len() {
                module.set(block, if chosen(index, block) { State::Retired } else { State::Armed });
            }
        }
    }

    /// Gives `mapping` breakpoints, if it is code of a chosen file.
    pub(crate) fn plant(&mut self, mapping: &mut Mapping) {
        let (Some(is_chosen), Backing::File { file, .. }) = (&self.choice, &mut mapping.backing)
        else {
            return;
        };
        if mapping.protection - Protection::READ != Protection::EXECUTE || !file.is_at_path {
            return;
        }
        let index = *self.by_path.entry(file.path().to_owned()).or_insert_with(|| {
            self.modules.push(is_chosen(file.path()).then(|| Module::new(file))??);
            Some(self.modules.len() - 1)
        });
        if let Some(index) = index {
            *file = self.modules[index].patched.clone();
        }
    }

    /// The module that `mapping` is of, and the offset of `address` in its file.
    fn locate(&self, mapping: &Mapping, address: u64) -> Option<(usize, u64)> {
        let Backing::File { file, offset } = &mapping.backing else { return None };
        let index = self.modules.iter().position(|module| Rc::ptr_eq(&module.patched, file))?;
        Some((index, offset + (address - mapping.start)))
    }

    /// Takes the breakpoints out of `range` for good, before the guest can write there.
    pub(crate) fn abandon(&mut self, mappings: &[Mapping], range: &Range<u64>) {
        for mapping in mappings {
            let (start, end) = (range.start.max(mapping.start), range.end.min(mapping.end));
            if let Some((index, offset)) = self.locate(mapping, start) {
                let module = &mut self.modules[index];
                for block in module.block_from(offset)..module.block_from(offset + (end - start)) {
                    module.set(block, State::Lost);
                }
            }
        }
    }
}

impl Machine {
    /// If `fault` comes from a breakpoint, notes its block and makes the thread run that next.
    pub(crate) fn handle_breakpoint(&mut self, context: &mut Context, fault: Fault) -> Option<()> {
        if (fault.signal, fault.code) != (libc::SIGTRAP as u32, libc::SI_KERNEL) {
            return None;
        }
        let address = context.registers.breakpoint()?;
        let mapping = self.overlapping(&(address..address + 1)).first()?;
        let (index, offset) = self.breakpoints.locate(mapping, address)?;
        let module = &mut self.breakpoints.modules[index];
        let number = module.block_from(offset);
        let is_ours =
            |block: &&Block| u64::from(block.offset) == offset && block.state == State::Armed;
        module.blocks.get(number).filter(is_ours)?;
        module.set(number, State::Hit);
        self.breakpoints.hits.push((index, number));
        context.registers.jump(address);
        Some(())
    }
}
