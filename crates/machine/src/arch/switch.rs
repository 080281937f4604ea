//! The switch between host and guest.
//!
//! It is assembly because no Rust may run while the FS base is the guest's. Every trap leaves
//! the same way: the signal handler copies the guest's state out of its frame and returns from
//! [`enter`], abandoning the frame. No path needs `sigreturn`, which would be a system call.
//!
//! XSAVE and XRSTOR cost more than most handlers. Between calls a thread seldom uses more than the
//! plain components of [`FpuLayout`], and then ordinary moves fill and load the same image.

use std::arch::global_asm;
use std::mem::offset_of;
use std::ops::Range;

use linux_raw_sys::prctl::{SYSCALL_DISPATCH_FILTER_ALLOW, SYSCALL_DISPATCH_FILTER_BLOCK};

use super::context::{FpuLayout, HEADER, INITIAL_FLAGS, MXCSR, UPPER_SIXTEEN, XMM};
use super::cpu::TICK;
use super::{Context, Registers};
use crate::USER_END;

/// The arithmetic flags and the direction flag. Single-stepping and alignment checks would trap
/// in the switch itself.
const GUEST_FLAGS: u64 = 0xcd5;

/// The signal that ended a guest's turn, or 0 for a direct call.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Caught {
    pub signal: u32,
    pub code: i32,
    pub address: u64,
    /// The processor's error code.
    pub error: u64,
}

#[repr(C)]
struct State {
    /// Linux reads this at every system call, to see whether to trap it.
    selector: u8,
    fpu_components: u32,
    fpu_size: u64,
    plain_components: u32,
    other_components: u32,
    masks_offset: u64,
    upper_offset: u64,
    signal_stack: u64,
    signal_stack_size: u64,
    host_stack: u64,
    host_fs_base: u64,
    context: u64,
    caught: Caught,
}

// SAFETY: every field is an integer.
static mut STATE: State = unsafe { std::mem::zeroed() };

const SAVED: usize = offset_of!(libc::ucontext_t, uc_mcontext.gregs);

global_asm!(
    ".p2align 6",
    ".globl statewalk_enter, statewalk_direct, statewalk_handler, statewalk_restorer, statewalk_switch_end",
    ".hidden statewalk_enter, statewalk_direct, statewalk_handler, statewalk_restorer, statewalk_switch_end",
    "statewalk_enter:",
    "push rbx; push rbp; push r12; push r13; push r14; push r15",
    "sub rsp, 8",
    "stmxcsr [rsp]",
    "fnstcw [rsp + 4]",
    "mov [rip + {state} + {host_stack}], rsp",
    "mov [rip + {state} + {context}], rdi",
    "mov esi, [rdi + {header}]",
    "cmp esi, [rip + {state} + {plain_components}]",
    "jne 20f",
    "mov ecx, 1; xgetbv",
    "test eax, [rip + {state} + {other_components}]",
    "jnz 20f",
    "ldmxcsr [rdi + {mxcsr}]",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
    r"movaps xmm\n, [rdi + {xmm} + 16 * \n]",
    ".endr",
    "test esi, {upper_sixteen}",
    "jz 22f",
    "mov rax, [rip + {state} + {masks_offset}]",
    ".irp n, 0,1,2,3,4,5,6,7",
    r"kmovq k\n, qword ptr [rdi + rax + 8 * \n]",
    ".endr",
    "mov rax, [rip + {state} + {upper_offset}]",
    ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    r"vmovdqu64 zmm\n, [rdi + rax + 64 * (\n - 16)]",
    ".endr",
    "jmp 22f",
    "20:",
    "mov eax, [rip + {state} + {fpu_components}]",
    "xor edx, edx",
    "xrstor64 [rdi]",
    "22:",
    "mov rax, [rdi + {thread_pointer}]",
    "wrfsbase rax",
    "mov byte ptr [rip + {state}], {block}",
    "add rdi, {registers}",
    "mov r8, [rdi]; mov r9, [rdi + 8]; mov r10, [rdi + 16]; mov r11, [rdi + 24]",
    "mov r12, [rdi + 32]; mov r13, [rdi + 40]; mov r14, [rdi + 48]; mov r15, [rdi + 56]",
    "mov rsi, [rdi + 72]; mov rbp, [rdi + 80]; mov rbx, [rdi + 88]; mov rdx, [rdi + 96]",
    "mov rcx, [rdi + 112]",
    // After a system call rcx holds the return address, so a jump will do.
    "cmp rcx, [rdi + 128]",
    "jne 2f",
    "push qword ptr [rdi + 136]",
    "popfq",
    "mov rax, [rdi + 104]; mov rsp, [rdi + 120]; mov rdi, [rdi + 64]",
    "jmp rcx",
    // Otherwise every register is live, and only iretq loads the last three at once.
    "2:",
    "mov eax, ss; push rax",
    "push qword ptr [rdi + 120]",
    "push qword ptr [rdi + 136]",
    "mov eax, cs; push rax",
    "push qword ptr [rdi + 128]",
    "mov rax, [rdi + 104]; mov rdi, [rdi + 64]",
    "iretq",
    "",
    // A system call that jumps here, with its return address in rcx, leaves as it would by SIGSYS.
    "statewalk_direct:",
    "mov byte ptr [rip + {state}], {allow}",
    "mov r11, [rip + {state} + {context}]",
    "lea r11, [r11 + {registers}]",
    "mov [r11], r8; mov [r11 + 8], r9; mov [r11 + 16], r10",
    "mov [r11 + 32], r12; mov [r11 + 40], r13; mov [r11 + 48], r14; mov [r11 + 56], r15",
    "mov [r11 + 64], rdi; mov [r11 + 72], rsi; mov [r11 + 80], rbp; mov [r11 + 88], rbx",
    "mov [r11 + 96], rdx; mov [r11 + 104], rax; mov [r11 + 112], rcx; mov [r11 + 120], rsp",
    "mov [r11 + 128], rcx",
    "mov rsp, [rip + {state} + {host_stack}]",
    "pushfq; pop rax",
    "mov [r11 + 136], rax; mov [r11 + 24], rax",
    "cld",
    "mov dword ptr [rip + {state} + {caught}], 0",
    "sub r11, {registers}",
    "mov esi, [rip + {state} + {plain_components}]",
    "cmp esi, -1",
    "je 23f",
    "mov ecx, 1; xgetbv",
    "test eax, [rip + {state} + {other_components}]",
    "jnz 23f",
    "mov [r11 + {header}], rsi",
    "stmxcsr [r11 + {mxcsr}]",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
    r"movaps [r11 + {xmm} + 16 * \n], xmm\n",
    ".endr",
    "test esi, {upper_sixteen}",
    "jz 6f",
    "mov rax, [rip + {state} + {masks_offset}]",
    ".irp n, 0,1,2,3,4,5,6,7",
    r"kmovq qword ptr [r11 + rax + 8 * \n], k\n",
    ".endr",
    "mov rax, [rip + {state} + {upper_offset}]",
    ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    r"vmovdqu64 [r11 + rax + 64 * (\n - 16)], zmm\n",
    ".endr",
    "jmp 6f",
    "23:",
    "mov eax, [rip + {state} + {fpu_components}]",
    "xor edx, edx",
    "xsave64 [r11]",
    "jmp 6f",
    "",
    // The signal is the host's if it is on another thread, outside a guest's turn, or in this code.
    "statewalk_handler:",
    "mov rax, rsp",
    "sub rax, [rip + {state} + {signal_stack}]",
    "cmp rax, [rip + {state} + {signal_stack_size}]",
    "jae 3f",
    "cmp byte ptr [rip + {state}], {allow}",
    "je 3f",
    "mov rax, [rdx + {saved} + 128]",
    "lea rcx, [rip + statewalk_enter]",
    "sub rax, rcx",
    "cmp rax, offset .Lswitch_size",
    "jb 3f",
    "mov byte ptr [rip + {state}], {allow}",
    "push {initial_flags}; popfq",
    "mov [rip + {state} + {caught}], edi",
    "mov eax, [rsi + 8]; mov [rip + {state} + {caught} + 4], eax",
    "mov rax, [rsi + 16]; mov [rip + {state} + {caught} + 8], rax",
    "mov rax, [rdx + {saved} + {error}]; mov [rip + {state} + {caught} + 16], rax",
    "mov r8, [rip + {state} + {context}]",
    "xor ecx, ecx",
    "4:",
    "movups xmm0, [rdx + rcx + {saved}]",
    "movups [r8 + rcx + {registers}], xmm0",
    "add ecx, 16",
    "cmp ecx, {registers_size}",
    "jb 4b",
    "mov rsi, [rdx + {saved_fpu}]",
    "mov rdi, r8",
    "mov rcx, [rip + {state} + {fpu_size}]",
    "rep movsb",
    "6:",
    "mov rax, [rip + {state} + {host_fs_base}]",
    "wrfsbase rax",
    // From here on a tick may overwrite the frame.
    "mov rsp, [rip + {state} + {host_stack}]",
    "ldmxcsr [rsp]",
    // Loading the control word would put the x87 unit in use.
    "fnstcw [rsp + 6]",
    "mov ax, [rsp + 6]",
    "cmp ax, [rsp + 4]",
    "je 24f",
    "fldcw [rsp + 4]",
    "24:",
    "add rsp, 8",
    "pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
    "ret",
    // The host ignores a tick. After a fault it runs the instruction again, and dies of it.
    "3:",
    "cmp edi, {tick}",
    "je 5f",
    // Its own rdtsc or rdtscp, which reading the clock takes, is done here with the trap lifted.
    "cmp dword ptr [rsi + 8], {si_kernel}",
    "jne 8f",
    "mov rax, [rdx + {saved} + 128]",
    "mov r9d, 2",
    "cmp word ptr [rax], 0x310f",
    "je 7f",
    "cmp word ptr [rax], 0x010f",
    "jne 8f",
    "cmp byte ptr [rax + 2], 0xf9",
    "jne 8f",
    "inc r9d",
    "7:",
    "lea r8, [rdx + {saved}]",
    "mov edi, {set_tsc}; mov esi, {tsc_enable}; mov eax, {prctl}",
    "syscall",
    "rdtscp",
    "mov [r8 + 104], rax; mov [r8 + 96], rdx; add [r8 + 128], r9",
    "cmp r9d, 2; cmove rcx, [r8 + 112]; mov [r8 + 112], rcx",
    "mov esi, {tsc_trap}; mov eax, {prctl}",
    "syscall",
    "ret",
    "8:",
    "push 0; push 0; push 0; push 0",
    "mov rsi, rsp; xor edx, edx; mov r10d, 8; mov eax, {rt_sigaction}",
    "syscall",
    "add rsp, 32",
    "5:",
    "ret",
    "",
    "statewalk_restorer:",
    "mov eax, {rt_sigreturn}",
    "syscall",
    "ud2",
    "statewalk_switch_end:",
    ".set .Lswitch_size, statewalk_switch_end - statewalk_enter",
    state = sym STATE,
    fpu_components = const offset_of!(State, fpu_components),
    fpu_size = const offset_of!(State, fpu_size),
    plain_components = const offset_of!(State, plain_components),
    other_components = const offset_of!(State, other_components),
    masks_offset = const offset_of!(State, masks_offset),
    upper_offset = const offset_of!(State, upper_offset),
    upper_sixteen = const UPPER_SIXTEEN,
    header = const HEADER,
    mxcsr = const MXCSR,
    xmm = const XMM,
    signal_stack = const offset_of!(State, signal_stack),
    signal_stack_size = const offset_of!(State, signal_stack_size),
    host_stack = const offset_of!(State, host_stack),
    host_fs_base = const offset_of!(State, host_fs_base),
    context = const offset_of!(State, context),
    caught = const offset_of!(State, caught),
    registers = const offset_of!(Context, registers),
    registers_size = const size_of::<Registers>(),
    thread_pointer = const offset_of!(Context, thread_pointer),
    saved = const SAVED,
    saved_fpu = const offset_of!(libc::ucontext_t, uc_mcontext.fpregs),
    error = const libc::REG_ERR * 8,
    initial_flags = const INITIAL_FLAGS,
    allow = const SYSCALL_DISPATCH_FILTER_ALLOW,
    block = const SYSCALL_DISPATCH_FILTER_BLOCK,
    tick = const TICK,
    si_kernel = const libc::SI_KERNEL,
    prctl = const libc::SYS_prctl,
    set_tsc = const libc::PR_SET_TSC,
    tsc_enable = const libc::PR_TSC_ENABLE,
    tsc_trap = const libc::PR_TSC_SIGSEGV,
    rt_sigaction = const libc::SYS_rt_sigaction,
    rt_sigreturn = const libc::SYS_rt_sigreturn,
);

unsafe extern "C" {
    fn statewalk_enter(context: *mut Context);
    fn statewalk_direct();
    fn statewalk_handler();
    fn statewalk_restorer();
    fn statewalk_switch_end();
}

/// Where a guest can jump instead of executing `syscall`, with its return address in rcx.
pub(crate) fn direct_entry() -> u64 {
    statewalk_direct as *const () as u64
}

pub(super) fn handler() -> usize {
    statewalk_handler as *const () as usize
}

pub(super) fn restorer() -> usize {
    statewalk_restorer as *const () as usize
}

/// The code whose system calls are never trapped.
pub(super) fn code() -> Range<usize> {
    statewalk_enter as *const () as usize..statewalk_switch_end as *const () as usize
}

pub(super) fn selector() -> *const u8 {
    (&raw const STATE).cast()
}

/// Makes the calling thread the one that runs guests.
///
/// # Safety
/// No other thread may be using the switch.
pub(super) unsafe fn prepare(fpu: FpuLayout, signal_stack: u64, signal_stack_size: u64) {
    // SAFETY: the caller has the state to itself, and has checked for FSGSBASE.
    unsafe {
        let thread_pointer: u64;
        std::arch::asm!("rdfsbase {}", out(reg) thread_pointer, options(nomem, nostack));
        STATE.host_fs_base = thread_pointer;
        STATE.fpu_components = fpu.components;
        STATE.fpu_size = fpu.size as u64;
        // No image has every bit set.
        STATE.plain_components = fpu.plain.unwrap_or(u32::MAX);
        STATE.other_components = fpu.components & !fpu.plain.unwrap_or(0);
        [STATE.masks_offset, STATE.upper_offset] = fpu.avx512_offsets.map(u64::from);
        STATE.signal_stack = signal_stack;
        STATE.signal_stack_size = signal_stack_size;
    }
}

/// Runs `context` until a signal, and leaves its state there.
///
/// # Safety
/// This thread must have called [`prepare`], and installed the handler and dispatch.
pub(super) unsafe fn enter(context: &mut Context) -> Caught {
    let registers = &mut context.registers;
    // Loading an address that is not canonical would fault here, and not in the guest.
    if registers.rip >= USER_END || context.thread_pointer >= USER_END {
        return Caught {
            signal: libc::SIGSEGV as u32,
            code: libc::SI_KERNEL,
            address: 0,
            error: 0,
        };
    }
    registers.flags = registers.flags & GUEST_FLAGS | INITIAL_FLAGS;
    // SAFETY: the switch keeps what the C calling convention asks it to, and the handler has
    // finished with the state when it returns.
    let caught = unsafe {
        statewalk_enter(context);
        STATE.caught
    };
    context.release_idle_x87();
    caught
}
