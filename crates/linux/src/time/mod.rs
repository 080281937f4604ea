//! The virtual clock.

mod calls;
mod timers;

pub(crate) use calls::*;
use linux_raw_sys::general as abi;
use syscalls::Errno;
pub(crate) use timers::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Kernel;
use crate::call::Reply;

pub(crate) const SECOND: u64 = 1_000_000_000;

/// Nanoseconds since the virtual machine booted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub(crate) u64);

impl Instant {
    /// The instant so many nanoseconds later.
    pub fn after(self, nanoseconds: u64) -> Self {
        Self(self.0.saturating_add(nanoseconds))
    }

    /// The nanoseconds from `earlier` to this instant, or 0.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// The clocks differ only in where they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    /// With its reading at boot, in nanoseconds since 1970.
    Wall(u64),
    Monotonic,
    /// Processor time, with the nanoseconds for which no thread has run. It counts the work of
    /// all processes together.
    Cpu(u64),
}

impl Kernel {
    pub(crate) fn wall_clock(&self) -> Clock {
        Clock::Wall(self.boot_time)
    }

    pub(crate) fn cpu_clock(&self) -> Clock {
        Clock::Cpu(self.idle_time)
    }

    /// Moves the clock forward to `instant`, with no thread running meanwhile.
    pub fn advance_to(&mut self, instant: Instant) {
        let idle = instant.since(self.now);
        (self.now, self.idle_time) = (self.now.after(idle), self.idle_time.saturating_add(idle));
        self.hold_cpu_timers(idle);
    }
}

impl Clock {
    pub fn from_id(kernel: &Kernel, id: i32) -> Reply<Self> {
        match id as u32 {
            abi::CLOCK_REALTIME
            | abi::CLOCK_REALTIME_COARSE
            | abi::CLOCK_REALTIME_ALARM
            | abi::CLOCK_TAI => Ok(kernel.wall_clock()),
            abi::CLOCK_MONOTONIC
            | abi::CLOCK_MONOTONIC_RAW
            | abi::CLOCK_MONOTONIC_COARSE
            | abi::CLOCK_BOOTTIME
            | abi::CLOCK_BOOTTIME_ALARM => Ok(Self::Monotonic),
            abi::CLOCK_PROCESS_CPUTIME_ID | abi::CLOCK_THREAD_CPUTIME_ID => Ok(kernel.cpu_clock()),
            // The clock of one process or thread has a negative id.
            _ if id < 0 => Ok(kernel.cpu_clock()),
            _ => Err(Errno::EINVAL.into()),
        }
    }

    /// What the clock showed, or would have shown, at boot.
    fn origin(self) -> i128 {
        match self {
            Self::Wall(boot_time) => boot_time.into(),
            // Programs take a monotonic time near 0 for "never", so the machine has been up a while.
            Self::Monotonic => (1000 * SECOND).into(),
            Self::Cpu(idle_time) => -i128::from(idle_time),
        }
    }

    /// What this clock shows at `instant`, in nanoseconds.
    pub fn reading(self, instant: Instant) -> u64 {
        (self.origin() + i128::from(instant.0)).clamp(0, u64::MAX.into()) as u64
    }

    /// When this clock shows `reading`.
    pub fn instant(self, reading: u64) -> Instant {
        Instant((i128::from(reading) - self.origin()).clamp(0, u64::MAX.into()) as u64)
    }
}

/// A `timespec` (with `UNIT` 1) or a `timeval` (with `UNIT` 1000).
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub(crate) struct GuestTime<const UNIT: u64> {
    pub seconds: i64,
    pub fraction: i64,
}

pub(crate) type Timespec = GuestTime<1>;
pub(crate) type Timeval = GuestTime<1000>;

impl<const UNIT: u64> GuestTime<UNIT> {
    pub fn from_nanoseconds(total: u64) -> Self {
        Self { seconds: (total / SECOND) as i64, fraction: (total % SECOND / UNIT) as i64 }
    }

    /// The nanoseconds, or EINVAL for a negative time or a fraction of a second or more.
    pub fn nanoseconds(self) -> Reply<u64> {
        if self.seconds < 0 || self.fraction as u64 >= SECOND / UNIT {
            return Err(Errno::EINVAL.into());
        }
        Ok((self.seconds as u64).saturating_mul(SECOND).saturating_add(self.fraction as u64 * UNIT))
    }
}
