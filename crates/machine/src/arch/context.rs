//! The processor state of one guest thread.

use std::arch::x86_64::{__cpuid_count, _xgetbv};
use std::num::NonZeroU64;
use std::sync::LazyLock;

use super::Registers;

/// The XSAVE components that belong to a thread: x87, SSE, AVX, AVX-512 and APX. AMX needs a
/// permission that no guest is given.
const THREAD_COMPONENTS: u32 = 0b1110_0111 | 1 << 19;
const X87: u8 = 1;
const SSE: u32 = 1 << 1;
/// AVX-512's mask registers, and zmm16 to zmm31. glibc's string functions leave them in use.
const MASKS: u32 = 1 << 5;
pub(super) const UPPER_SIXTEEN: u32 = 1 << 7;
/// The control word, the status word and the tags of an x87 unit that holds nothing.
const IDLE_X87: [u8; 5] = [0x7f, 0x03, 0, 0, 0];
/// In CPUID's leaf for XSAVE: XGETBV can tell which components are in use.
const TELLS_USE: u32 = 1 << 2;
/// The components' size in the standard layout, on the processors where it is largest.
const FPU_CAPACITY: usize = 2688;
/// Offsets in an XSAVE image.
pub(super) const MXCSR: usize = 24;
pub(super) const XMM: usize = 160;
const X87_AND_XMM: std::ops::Range<usize> = 32..416;
pub(super) const HEADER: usize = 512;
const HEADER_END: usize = 576;
/// Every exception masked, rounding to nearest.
const INITIAL_MXCSR: u32 = 0x1f80;
/// Interrupts enabled, and the bit that is always set.
pub(super) const INITIAL_FLAGS: u64 = 0x202;

/// Which FPU components this processor has, and the bytes that they take.
#[derive(Clone, Copy)]
pub(super) struct FpuLayout {
    pub components: u32,
    pub size: usize,
    /// Those that ordinary moves can save, if the processor can tell that no other is in use.
    pub plain: Option<u32>,
    /// Of the mask registers, and of zmm16.
    pub avx512_offsets: [u32; 2],
}

static HOST_LAYOUT: LazyLock<Option<FpuLayout>> = LazyLock::new(|| {
    if !std::arch::is_x86_feature_detected!("xsave") {
        return None;
    }
    // SAFETY: the processor has XSAVE and the kernel has enabled it.
    let components = unsafe { _xgetbv(0) } as u32 & THREAD_COMPONENTS;
    let size = (2..32)
        .filter(|bit| components >> bit & 1 != 0)
        .map(|bit| __cpuid_count(0xd, bit))
        .fold(HEADER_END, |size, leaf| size.max((leaf.ebx + leaf.eax) as usize));
    let avx512 =
        if std::arch::is_x86_feature_detected!("avx512bw") { MASKS | UPPER_SIXTEEN } else { 0 };
    let plain = (__cpuid_count(0xd, 1).eax & TELLS_USE != 0).then_some(SSE | avx512);
    let avx512_offsets = [MASKS, UPPER_SIXTEEN].map(|it| __cpuid_count(0xd, it.ilog2()).ebx);
    (size <= FPU_CAPACITY).then_some(FpuLayout { components, size, plain, avx512_offsets })
});

impl FpuLayout {
    pub fn of_host() -> Option<Self> {
        *HOST_LAYOUT
    }
}

/// Everything that a thread has in the processor.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Context {
    /// An XSAVE image. It is private because a malformed one would fault in the host.
    pub(super) fpu: [u8; FPU_CAPACITY],
    /// The general registers.
    pub registers: Registers,
    /// The thread pointer.
    pub thread_pointer: u64,
    /// The address of a hook that is to let it pass once.
    pub(crate) passed_hook: Option<NonZeroU64>,
}

impl Context {
    /// The size of [`Self::fpu`].
    pub const FPU_BYTES: usize = FPU_CAPACITY;

    /// A thread about to execute its first instruction.
    pub fn new(entry: u64, stack: u64) -> Self {
        let registers =
            Registers { rip: entry, rsp: stack, flags: INITIAL_FLAGS, ..Registers::default() };
        let mut context =
            Self { fpu: [0; FPU_CAPACITY], registers, thread_pointer: 0, passed_hook: None };
        context.reset_fpu();
        context
    }

    /// Lets a thread that has trapped at a hook go on into the function.
    pub fn pass_hook(&mut self) {
        self.passed_hook = NonZeroU64::new(self.registers.rip);
    }

    /// The floating-point and vector registers, as XSAVE lays them out.
    pub fn fpu(&self) -> &[u8; FPU_CAPACITY] {
        &self.fpu
    }

    /// Whether the general, x87 and SSE registers are those of `other`.
    pub fn has_registers_of(&self, other: &Self) -> bool {
        self.registers == other.registers && self.fpu[X87_AND_XMM] == other.fpu[X87_AND_XMM]
    }

    /// Takes an image from a guest, clearing the bits that the processor would refuse.
    pub fn set_fpu(&mut self, image: &[u8; FPU_CAPACITY]) {
        self.fpu = *image;
        self.fpu[MXCSR + 2..MXCSR + 4].fill(0);
        self.fpu[HEADER + 4..HEADER_END].fill(0);
        let components = FpuLayout::of_host().map_or(0, |layout| layout.components);
        for (byte, allowed) in self.fpu[HEADER..].iter_mut().zip(components.to_le_bytes()) {
            *byte &= allowed;
        }
    }

    /// Linux marks the x87 unit as in use in every signal frame, and it would stay so for good.
    pub(super) fn release_idle_x87(&mut self) {
        if self.fpu.starts_with(&IDLE_X87) {
            self.fpu[HEADER] &= !X87;
        }
    }

    /// Puts the floating-point and vector registers in their initial state.
    pub fn reset_fpu(&mut self) {
        self.fpu.fill(0);
        self.fpu[MXCSR..MXCSR + 4].copy_from_slice(&INITIAL_MXCSR.to_le_bytes());
    }
}
