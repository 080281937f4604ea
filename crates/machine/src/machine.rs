//! The processor and the memory together.

use std::io;
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::arch::cpu::{Cpu, Exit};
use crate::arch::direct_entry;
use crate::memory::Memory;
use crate::{
    BadAddress, Bank, Breakpoints, Context, Draw, Fault, Hooks, MapError, Mapping, Protection,
    Space, Tripwires,
};

/// Guests use fixed addresses and the process's signal handlers.
static ONLY_MACHINE: Mutex<()> = Mutex::new(());

/// Counts, in the environment, how often this program has been executed again.
const ATTEMPTS_VARIABLE: &str = "STATEWALK_LAYOUT_ATTEMPTS";
/// With the widest address randomization, about every other layout collides.
const MOST_ATTEMPTS: u32 = 48;

/// Why this host cannot run guests.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// The processor, or Linux on it, lacks this.
    #[error("the processor or its kernel lacks {0}; use another machine, with Linux 5.11 or later")]
    Processor(&'static str),
    /// System calls cannot be trapped.
    #[error(
        "system call user dispatch is not available ({0}); it needs Linux 5.11 or later, and is \
         missing under gVisor, WSL 1 and qemu-user"
    )]
    Dispatch(io::Error),
    /// The CPU timer could not be made.
    #[error("cannot make a CPU timer ({0}); raise `ulimit -i`")]
    Timer(io::Error),
    /// The guest's ranges could not be reserved.
    #[error(
        "cannot reserve address space for the target ({0}); set `ulimit -v unlimited`, and \
         vm.overcommit_memory to 0 or 1"
    )]
    AddressSpace(io::Error),
    /// This process has its own memory where guests need theirs.
    #[error(
        "statewalk's own memory keeps landing where the target's must go; set `ulimit -s 8192`"
    )]
    Collision,
}

/// Why [`Machine::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// A system call. The thread resumes after it, with the result of `Registers::set_call_result`.
    Syscall,
    /// A fault that the guest would also have had on Linux.
    Fault(Fault),
    /// `rdtsc`, `rdrand` or the like. The thread resumes once that is completed.
    Draw(Draw),
    /// The thread has used 25 to 50 ms of real processor time without any other trap.
    Tick,
    /// The thread has come to the tripwire with this label.
    Tripwire(u32),
    /// The thread is at the start of the function whose hook has this label. It traps there
    /// again, unless [`Context::pass_hook`] is called.
    Hook(u32),
    /// The live address space has grown past [`Machine::memory_limit`].
    MemoryLimit,
}

/// Runs guests on the calling thread.
///
/// While one exists, that thread must have no signal handlers of its own: they would run with
/// a guest's thread pointer.
pub struct Machine {
    pub(crate) cpu: Cpu,
    /// The selected bank's memory, and the other's.
    memory: Memory,
    aside: Memory,
    /// The most bytes that a guest may have written.
    pub memory_limit: u64,
    /// Coverage of code that has no counters.
    pub breakpoints: Breakpoints,
    /// The functions whose calls are seen.
    pub hooks: Hooks,
    /// Where guests are to stop.
    pub tripwires: Tripwires,
    /// How often the CPU timer has found a guest running, which it checks every 25 ms.
    pub timer_ticks: u64,
    _only: MutexGuard<'static, ()>,
}

impl Machine {
    /// A machine with an empty address space. It waits until the process has no other.
    ///
    /// If address randomization has put this process where guests must go, the process is
    /// executed again with the same arguments. So call this before anything with an effect.
    pub fn new() -> Result<Self, HostError> {
        let only = ONLY_MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
        let both = Memory::new(Bank::Main).and_then(|main| Ok((main, Memory::new(Bank::Peer)?)));
        let (memory, aside) = both.inspect_err(|error| {
            if matches!(error, HostError::Collision) {
                execute_again();
            }
        })?;
        Ok(Self {
            cpu: Cpu::new()?,
            memory,
            aside,
            memory_limit: u64::MAX,
            breakpoints: Breakpoints::default(),
            hooks: Hooks::default(),
            tripwires: Tripwires::default(),
            timer_ticks: 0,
            _only: only,
        })
    }

    /// Whether `rdtsc` traps. A sandbox around this process may forbid that.
    pub fn traps_timestamps(&self) -> bool {
        self.cpu.traps_timestamps
    }

    /// Makes every other method act on `bank`. Both banks stay as they are, so this costs nothing.
    pub fn select(&mut self, bank: Bank) {
        if self.memory.bank() != bank {
            std::mem::swap(&mut self.memory, &mut self.aside);
        }
    }

    /// Whether a guest has asked for fixed addresses that only the main bank can give.
    pub fn is_outgrown(&self) -> bool {
        self.memory.is_outgrown()
    }

    pub(crate) fn arm(&mut self) -> Result<(), HostError> {
        self.cpu.arm()
    }

    pub(crate) fn arena(&self) -> Range<u64> {
        self.memory.bank().arena()
    }

    /// Runs a thread in the live address space until it traps.
    pub fn run(&mut self, context: &mut Context) -> Trap {
        let mut ticked = false;
        self.memory.may_differ = true;
        loop {
            let exit = self.enter_past_hook(context);
            if let Exit::Fault(fault) = exit
                && let Some(label) = self.handle_hook(context, fault)
            {
                return Trap::Hook(label);
            }
            match exit {
                Exit::DirectCall => return Trap::Syscall,
                Exit::Syscall => {
                    // Unwinders know a signal frame by the instructions that make this call.
                    if context.registers.call_number() != libc::SYS_rt_sigreturn as u64 {
                        let (call, after) = (
                            context.registers.call_number() as u32,
                            context.registers.instruction_pointer(),
                        );
                        self.memory.shorten_call(call, after, direct_entry());
                    }
                    return Trap::Syscall;
                }
                Exit::Tick => {
                    self.timer_ticks += 1;
                    // The first tick can come at any moment, so only a second one means anything.
                    if std::mem::replace(&mut ticked, true) {
                        return Trap::Tick;
                    }
                }
                Exit::Fault(fault)
                    if self.handle_breakpoint(context, fault).is_some()
                        || self.handle_tripwire(context, fault).is_some() =>
                {
                    if let Some(label) = self.tripped(context) {
                        return Trap::Tripwire(label);
                    }
                    ticked = false
                }
                Exit::Fault(fault) if self.skip_shadow(&mut context.registers, fault).is_some() => {
                }
                Exit::Fault(fault)
                    if self.follow_trampoline(&mut context.registers, fault).is_some() => {}
                Exit::Fault(fault) => match self.memory.resolve(fault) {
                    Some(fault) => {
                        return self
                            .draw_at(context.registers.instruction_pointer(), fault)
                            .map_or(Trap::Fault(fault), Trap::Draw);
                    }
                    None if self.resident_bytes() > self.memory_limit => return Trap::MemoryLimit,
                    None => ticked = false,
                },
            }
        }
    }

    /// The live address space, as a value.
    pub fn capture(&mut self) -> Space {
        self.memory.capture()
    }

    /// Makes `space` the live one, dropping whatever was not captured. This is a rewind, a
    /// switch of process or the start of a program, and costs as much as the two differ.
    pub fn activate(&mut self, space: &Space) {
        self.memory.activate(space);
    }

    /// The bytes outside `ignored` that differ from `earlier`, counted up to `enough`.
    pub fn changed_bytes(
        &mut self,
        earlier: &Space,
        ignored: &[Range<u64>],
        enough: usize,
    ) -> usize {
        self.memory.changed_bytes(earlier, ignored, enough)
    }

    /// Changes a byte of code in the host alone. Says whether that page allows it.
    pub(crate) fn patch_code(&mut self, address: u64, byte: u8) -> bool {
        let protection = self.memory.patchable(address - address % crate::PAGE);
        protection.map(|protection| self.memory.patch(address, &[byte], protection)).is_some()
    }

    /// The guest's bytes at `address`.
    pub fn view(&self, address: u64, length: usize) -> Result<&[u8], BadAddress> {
        self.memory.view(address, length)
    }

    /// Copies from guest memory.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        bytes.copy_from_slice(self.view(address, bytes.len())?);
        Ok(())
    }

    /// Copies to guest memory: all of `bytes`, or none.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.memory.write(address, bytes)
    }

    /// Passes on the index and value of each byte in `range` that is not zero, and clears it.
    pub fn take_counts(
        &mut self,
        range: &Range<u64>,
        each: impl FnMut(usize, u8),
    ) -> Result<(), BadAddress> {
        self.memory.take_counts(range, each)
    }

    /// The memory at [`WINDOW`](crate::WINDOW).
    pub fn window(&mut self) -> &mut [u8] {
        self.memory.window()
    }

    /// The live mappings, in order.
    pub fn mappings(&self) -> &[Mapping] {
        self.memory.mappings()
    }

    /// The live mappings that have a page in `range`.
    pub fn overlapping(&self, range: &Range<u64>) -> &[Mapping] {
        self.memory.overlapping(range)
    }

    /// Where a mapping of `length` bytes fits. Like Linux, it takes the highest place.
    pub fn find_free(&self, length: u64) -> Option<u64> {
        self.memory.find_free(length)
    }

    /// Whether a mapping there is possible wherever the host's own memory happens to be. Only
    /// then can a guest's preference be honoured the same way in every worker.
    pub fn may_hint(&self, start: u64, length: u64) -> bool {
        self.memory
            .bank()
            .regions()
            .iter()
            .any(|region| region.contains(&start) && length <= region.end - start)
    }

    /// Adds a mapping, in place of whatever the guest had there.
    pub fn map(&mut self, mut mapping: Mapping) -> Result<(), MapError> {
        self.breakpoints.plant(&mut mapping);
        self.hooks.plant(&mut mapping);
        self.memory.map(mapping.clone())?;
        self.rewrite_random(&mapping)
    }

    /// Removes whatever is mapped in `range`.
    pub fn unmap(&mut self, range: &Range<u64>) -> Result<(), MapError> {
        self.memory.unmap(range)
    }

    /// Changes the protection of whatever is mapped in `range`.
    pub fn protect(&mut self, range: &Range<u64>, protection: Protection) -> Result<(), MapError> {
        if protection.contains(Protection::WRITE) {
            self.breakpoints.abandon(self.memory.overlapping(range), range);
        }
        self.memory.protect(range, protection)
    }

    /// Gives the pages in `range` their initial contents again.
    pub fn discard(&mut self, range: &Range<u64>) -> Result<(), MapError> {
        self.memory.discard(range)
    }

    /// Moves mappings and their contents to `to`, which must not overlap `from`.
    pub fn relocate(&mut self, from: &Range<u64>, to: u64) -> Result<(), MapError> {
        self.memory.relocate(from, to)
    }

    /// About the bytes that the guest has written.
    pub fn resident_bytes(&self) -> u64 {
        self.memory.resident_bytes()
    }

    /// The pages that an activation checks once a guest has run.
    pub fn hot_pages(&self) -> usize {
        self.memory.hot_pages()
    }

    /// The pages whose protection had to be lifted since the last activation.
    pub fn heated_pages(&self) -> usize {
        self.memory.heated_pages()
    }
}

/// Returns only if that has been tried too often, or fails.
fn execute_again() {
    let attempts: u32 =
        std::env::var(ATTEMPTS_VARIABLE).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    let mut arguments = std::env::args_os();
    if let (true, Some(name)) = (attempts < MOST_ATTEMPTS, arguments.next()) {
        let mut command = Command::new("/proc/self/exe");
        let _ = command
            .arg0(name)
            .args(arguments)
            .env(ATTEMPTS_VARIABLE, (attempts + 1).to_string())
            .exec();
    }
}
