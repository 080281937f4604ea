//! The general registers. Outside this folder they are known only by their purposes.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The bytes of the `syscall` instruction.
const CALL_LENGTH: u64 = 2;
/// A function may use this much below its stack pointer.
const RED_ZONE: u64 = 128;
const DIRECTION_FLAG: u64 = 1 << 10;

/// The registers as unwind tables number them.
pub mod dwarf {
    /// Their values, by number.
    pub type Registers = [u64; 17];
    /// The number of the register that points to the caller's saved frame, where code keeps one.
    pub const FRAME_POINTER: usize = 6;
    /// The number of the stack pointer.
    pub const STACK_POINTER: usize = 7;
    /// The number of the instruction pointer.
    pub const INSTRUCTION_POINTER: usize = 16;
}

/// The general registers, in the order of a Linux signal frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Registers {
    pub(super) r8: u64,
    pub(super) r9: u64,
    pub(super) r10: u64,
    pub(super) r11: u64,
    pub(super) r12: u64,
    pub(super) r13: u64,
    pub(super) r14: u64,
    pub(super) r15: u64,
    pub(super) rdi: u64,
    pub(super) rsi: u64,
    pub(super) rbp: u64,
    pub(super) rbx: u64,
    pub(super) rdx: u64,
    pub(super) rax: u64,
    pub(super) rcx: u64,
    pub(super) rsp: u64,
    pub(super) rip: u64,
    pub(super) flags: u64,
}

impl Registers {
    /// The address of the next instruction.
    pub fn instruction_pointer(&self) -> u64 {
        self.rip
    }

    /// The top of the stack.
    pub fn stack_pointer(&self) -> u64 {
        self.rsp
    }

    /// The lowest address that the running function may use, which is below its stack pointer.
    pub fn stack_limit(&self) -> u64 {
        self.rsp.wrapping_sub(RED_ZONE)
    }

    /// Moves the thread to another stack.
    pub fn set_stack_pointer(&mut self, address: u64) {
        self.rsp = address;
    }

    /// The address of the breakpoint that has just trapped.
    pub(crate) fn breakpoint(&self) -> Option<u64> {
        self.rip.checked_sub(1)
    }

    pub(crate) fn jump(&mut self, address: u64) {
        self.rip = address;
    }

    /// Calls a signal handler, whose return address is at `stack`.
    pub fn enter_handler(&mut self, handler: u64, stack: u64, [rdi, rsi, rdx]: [u64; 3]) {
        let flags = self.flags & !DIRECTION_FLAG;
        *self = Self { rip: handler, rsp: stack, rdi, rsi, rdx, rax: 0, flags, ..*self };
    }

    /// Calls a function, whose return address is at `stack`.
    pub fn enter_function(&mut self, function: u64, stack: u64, [rdi, rsi, rdx, rcx]: [u64; 4]) {
        self.enter_handler(function, stack, [rdi, rsi, rdx]);
        self.rcx = rcx;
    }

    /// The first arguments of the function that the thread is about to start.
    pub fn function_arguments(&self) -> [u64; 4] {
        [self.rdi, self.rsi, self.rdx, self.rcx]
    }

    /// Returns `result` from a function to the address `caller`, whose stack pointer is `stack`.
    pub fn leave_function(&mut self, caller: u64, stack: u64, result: u64) {
        (self.rip, self.rsp, self.rax) = (caller, stack, result);
    }

    /// What a function has just returned.
    pub fn function_result(&self) -> u64 {
        self.rax
    }

    /// The number of the system call that the thread is making.
    pub fn call_number(&self) -> u64 {
        self.rax
    }

    /// Ends the system call with this result.
    pub fn set_call_result(&mut self, value: u64) {
        self.rax = value;
    }

    /// Has the thread make its system call again.
    pub fn restart_call(&mut self) {
        self.rip -= CALL_LENGTH;
    }

    /// The arguments of the system call that the thread is making.
    pub fn call_arguments(&self) -> [u64; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }

    /// The registers by their DWARF numbers.
    pub fn dwarf_order(&self) -> dwarf::Registers {
        let Self { rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, rip, .. } = *self;
        let Self { r8, r9, r10, r11, r12, r13, r14, r15, .. } = *self;
        [rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15, rip]
    }
}
