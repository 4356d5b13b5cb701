//! What is particular to aarch64 in reading a performance counter from user space.
//!
//! An internal part of `bareperf`, with no stable API. It is empty on other CPUs, and has the same
//! items as `bareperf-x86_64`.

#![no_std]
#![cfg(target_arch = "aarch64")]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod fast_read;
mod known_loop;
mod one_thread;
mod register;
mod stack;
mod thread_local;

use aarch64_cpu::asm::barrier;
use aarch64_cpu::registers::{CNTVCT_EL0, Readable};
pub use fast_read::{
    read_count, read_counts, read_hybrid_count, read_hybrid_timed, read_timed, read_wide_count,
};
pub use known_loop::{INSTRUCTIONS_PER_TURN, run_known_loop};
pub use one_thread::{add_from_one_thread, count_down, replace_from_one_thread, word_holds};
pub use register::Register;
pub use stack::call_on_stack;

/// The register width for which the fast read is specialised. The kernel extends it to 64 bits.
pub const USUAL_WIDTH: u16 = 32;

/// The width that [`read_wide_count`] serves.
pub const WIDE: Option<u16> = Some(64);

/// The bits of `config1` that ask for user reads.
///
/// This leaves out `long`, the request for 64 bits. Older cores refuse it, or can grant it only on
/// the one cycle counter, which a watchdog may hold.
pub const USER_READ_CONFIG1: u64 = 1 << 1;

/// Whether the timestamp counter can have fewer than 64 bits.
pub const SHORT_TIMESTAMP: bool = true;

/// Raw events that count interrupts on some CPU: `EXC_IRQ`.
pub const INTERRUPT_EVENTS: &[u64] = &[0x86];

/// The smallest page size.
pub const MIN_PAGE_SIZE: usize = 4096;

/// What to tell a user whose kernel refuses user reads.
pub const ACCESS_ADVICE: &str =
    "user access to the PMU is off; run `sysctl kernel.perf_user_access=1` (Linux 5.17+)";

/// Whether [`may_mix_cores`] ever rules that out.
pub const TELLS_MIXED_CORES: bool = false;

/// Whether the CPU may have more than one kind of core. Only sysfs could rule it out.
#[must_use]
pub fn may_mix_cores() -> bool {
    true
}

/// Lets earlier instructions finish before later ones start.
#[inline(always)]
pub fn fence() {
    barrier::isb(barrier::SY);
}

/// The virtual count of the generic timer.
#[inline(always)]
#[must_use]
pub fn timestamp() -> u64 {
    CNTVCT_EL0.get()
}

/// No formula for Arm asks for it.
#[must_use]
pub fn timestamp_frequency() -> Option<u64> {
    None
}

/// The generic timer always keeps one rate.
#[must_use]
pub fn timestamp_is_steady() -> bool {
    true
}

/// Defines a function for a hot path's rare call.
#[macro_export]
macro_rules! rarely_called {
    (type $name:ident = fn $($rest:tt)+) => {
        type $name = fn $($rest)+
    };
    ($(#[$meta:meta])* $visibility:vis fn $($rest:tt)+) => {
        $(#[$meta])*
        #[cold]
        #[inline(never)]
        $visibility fn $($rest)+
    };
}
