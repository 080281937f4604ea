//! The frame that a signal handler runs on, in Linux's x86-64 layout.

use std::mem::offset_of;

use linux_raw_sys::general as abi;
use statewalk_machine::{Context, Registers};
use syscalls::Errno;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{Action, Info, Stack, UNBLOCKABLE, bit};
use crate::call::{Address, Call, Reply, Stop};

/// Bits of a page fault's error code.
pub(super) const ERROR_WRITE: u64 = 1 << 1;
pub(super) const ERROR_USER: u64 = 1 << 2;
const PAGE_FAULT: u64 = 14;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Frame {
    return_address: Address,
    // From here to `mask` is a `ucontext_t`.
    flags: u64,
    link: Address,
    stack: Stack,
    registers: Registers,
    segments: u64,
    error: u64,
    trap: u64,
    old_mask: u64,
    fault_address: u64,
    fpu: Address,
    reserved: [u64; 8],
    mask: u64,
    info: [u8; abi::SI_MAX_SIZE as usize],
}

/// Sends the caller into a handler, and gives the frame's address.
pub(super) fn push(call: &mut Call, info: &Info, action: Action, error: u64) -> Reply<Address> {
    let thread = call.thread();
    let (registers, stack) = (thread.context.registers, thread.signals.stack);
    let switches =
        action.has(abi::SA_ONSTACK) && stack.size != 0 && !stack.holds(registers.stack_pointer());
    let top = if switches { stack.base.wrapping_add(stack.size) } else { registers.stack_limit() };
    let fpu = top.wrapping_sub(Context::FPU_BYTES as u64) & !63;
    let address = (fpu.wrapping_sub(size_of::<Frame>() as u64) & !15).wrapping_sub(8);
    if (switches || stack.holds(registers.stack_pointer())) && address <= stack.base
        || !action.has(abi::SA_RESTORER)
    {
        return Err(Errno::EFAULT.into());
    }
    let mask = thread.signals.saved_mask.unwrap_or(thread.signals.mask);
    let (trap, fault_address) = if error == 0 { (0, 0) } else { (PAGE_FAULT, info.fields[0]) };
    let frame = Frame {
        return_address: action.restorer,
        stack: stack.seen_from(registers.stack_pointer()),
        registers,
        error,
        trap,
        old_mask: mask,
        fault_address,
        fpu,
        mask,
        info: info.padded(),
        ..Frame::new_zeroed()
    };
    call.machine.write(fpu, call.kernel.threads[call.thread].context.fpu())?;
    call.write(address, &frame)?;

    let thread = call.thread_mut();
    let deferred = if action.has(abi::SA_NODEFER) { 0 } else { bit(info.signal) };
    thread.signals.saved_mask = None;
    thread.signals.mask |= (action.mask | deferred) & !UNBLOCKABLE;
    if stack.flags & abi::SS_AUTODISARM != 0 {
        thread.signals.stack = Stack::default();
    }
    thread.context.reset_fpu();
    let [info_at, context_at] =
        [offset_of!(Frame, info), offset_of!(Frame, flags)].map(|offset| address + offset as u64);
    thread.context.registers.enter_handler(
        action.handler,
        address,
        [info.signal.into(), info_at, context_at],
    );
    Ok(address)
}

pub(crate) fn rt_sigreturn(call: &mut Call) -> Reply {
    if pop(call).is_err() {
        call.thread_mut().signals.mask &= !bit(abi::SIGSEGV);
        call.raise(abi::SIGSEGV);
    }
    Err(Stop::Diverted)
}

fn pop(call: &mut Call) -> Reply<()> {
    // The handler's `ret` has taken the return address.
    let address = call.thread().context.registers.stack_pointer().wrapping_sub(8);
    let frame: Frame = call.read(address)?;
    let fpu = call.read_optional::<[u8; Context::FPU_BYTES]>(frame.fpu)?;
    let thread = call.thread_mut();
    thread.context.registers = frame.registers;
    match fpu {
        Some(image) => thread.context.set_fpu(&image),
        None => thread.context.reset_fpu(),
    }
    thread.signals.mask = frame.mask & !UNBLOCKABLE;
    if frame.stack.flags & abi::SS_AUTODISARM != 0 {
        thread.signals.stack = Stack { flags: abi::SS_AUTODISARM, ..frame.stack };
    }
    // A handler that returns has mended the fault, as a garbage collector's does, or it recurs.
    let (id, crash_frame) = (thread.id, thread.signals.crash_frame);
    call.kernel.crash.take_if(|crash| crash.thread == id && crash_frame == address);
    Ok(())
}
