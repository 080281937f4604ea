//! Stops a guest at the start of chosen functions, every time that it calls one.
//!
//! As with [breakpoints](crate::Breakpoints), the host maps a copy of the file in which each such
//! function starts with `int3`. To let a thread pass, the `int3` moves on by one instruction until
//! the thread has got there.

mod library;

use std::path::PathBuf;
use std::rc::Rc;

pub use library::Library;
use rustc_hash::FxHashMap;

use crate::arch::cpu::Exit;
use crate::arch::plain_instruction_length;
use crate::{
    Backing, Context, Fault, HostFile, Machine, Mapping, Protection, SharedBuffer, functions,
};

const INT3: u8 = 0xcc;
/// A larger file gets no hooks.
const LARGEST_FILE: u64 = 1 << 28;

/// Gives the address of each function of a file that is to be hooked, and a label for its trap.
pub type HookChoice = fn(&Library) -> Vec<(u64, u32)>;

#[derive(Clone, Copy)]
struct Hook {
    label: u32,
    /// The offsets in the file of the function's first two instructions, and their first bytes.
    offsets: [usize; 2],
    originals: [u8; 2],
}

struct Module {
    /// What is mapped in place of the file.
    patched: Rc<HostFile>,
    copy: Rc<SharedBuffer>,
    hooks: Vec<Hook>,
}

impl Module {
    fn new(file: &HostFile, choice: HookChoice) -> Option<Self> {
        let contents = (file.size() <= LARGEST_FILE).then(|| functions::read(file, 0, u64::MAX))?;
        let library = Library::parse(&contents)?;
        let hook = |(address, label)| {
            let first = library.code_offset(address)?;
            let second = first + plain_instruction_length(contents.get(first..)?)?;
            let originals = [contents[first], *contents.get(second)?];
            Some(Hook { label, offsets: [first, second], originals })
        };
        let hooks: Vec<_> = choice(&library).into_iter().filter_map(hook).collect();
        hooks.first()?;
        let copy = Rc::new(SharedBuffer::create(contents.len()).ok()?);
        copy.write(0, &contents);
        hooks.iter().for_each(|hook| copy.write(hook.offsets[0], &[INT3]));
        Some(Self { patched: Rc::new(file.mapped_from(copy.clone()).ok()?), copy, hooks })
    }
}

/// The hooks of every file seen.
#[derive(Default)]
pub struct Hooks {
    /// Chooses the hooks of the files that are mapped as code. `None` leaves them as they are.
    pub choice: Option<HookChoice>,
    /// How often code with hooks has been mapped.
    pub mapped: u64,
    modules: Vec<Module>,
    by_path: FxHashMap<PathBuf, Option<usize>>,
}

impl Hooks {
    /// Gives `mapping` its hooks, if it is code of a file that has any.
    pub(crate) fn plant(&mut self, mapping: &mut Mapping) {
        let (Some(choice), Backing::File { file, .. }) = (self.choice, &mut mapping.backing) else {
            return;
        };
        if mapping.protection - Protection::READ != Protection::EXECUTE || !file.is_at_path {
            return;
        }
        let index = *self.by_path.entry(file.path().to_owned()).or_insert_with(|| {
            self.modules.push(Module::new(file, choice)?);
            Some(self.modules.len() - 1)
        });
        if let Some(index) = index {
            *file = self.modules[index].patched.clone();
            self.mapped += 1;
        }
    }
}

impl Machine {
    fn hook_at(&self, address: u64) -> Option<(&Module, Hook)> {
        let mapping = self.overlapping(&(address..address.checked_add(1)?)).first()?;
        let Backing::File { file, offset } = &mapping.backing else { return None };
        let module = self.hooks.modules.iter().find(|it| Rc::ptr_eq(&it.patched, file))?;
        let offset = (offset + (address - mapping.start)) as usize;
        Some((module, *module.hooks.iter().find(|hook| hook.offsets[0] == offset)?))
    }

    /// If `fault` comes from a hook, puts the thread at the start of its function. Gives its label.
    pub(crate) fn handle_hook(&self, context: &mut Context, fault: Fault) -> Option<u32> {
        let address = context.registers.breakpoint().filter(|_| is_int3(fault))?;
        let (_, hook) = self.hook_at(address)?;
        context.registers.jump(address);
        Some(hook.label)
    }

    /// Runs the thread until its next exit, which is not the hook that it has been allowed to pass.
    pub(crate) fn enter_past_hook(&mut self, context: &mut Context) -> Exit {
        let address = context.registers.instruction_pointer();
        let passed = context.passed_hook.filter(|hook| hook.get() == address);
        let Some((module, Hook { offsets, originals, .. })) =
            passed.and_then(|_| self.hook_at(address))
        else {
            return self.cpu.enter(context);
        };
        let copy = module.copy.clone();
        let set = |bytes: [u8; 2]| (0..2).for_each(|at| copy.write(offsets[at], &[bytes[at]]));
        set([originals[0], INT3]);
        let exit = self.cpu.enter(context);
        set([INT3, originals[1]]);
        // A tick or a fault may have come before the instruction.
        if context.registers.instruction_pointer() != address {
            context.passed_hook = None;
        }
        if !matches!(exit, Exit::Fault(fault) if is_int3(fault)) {
            return exit;
        }
        context.registers.jump(address + (offsets[1] - offsets[0]) as u64);
        self.cpu.enter(context)
    }
}

fn is_int3(fault: Fault) -> bool {
    (fault.signal, fault.code) == (libc::SIGTRAP as u32, libc::SI_KERNEL)
}
