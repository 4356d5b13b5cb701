//! What is particular to x86_64 in reading a performance counter from user space.
//!
//! An internal part of `bareperf`, with no stable API. It is empty on other CPUs, and has the same
//! items as `bareperf-aarch64`.

#![no_std]
#![cfg(target_arch = "x86_64")]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[macro_use]
mod fast_read;
mod hybrid_read;
mod instructions;
mod known_loop;
mod one_thread;
mod stack;
mod thread_local;

pub use fast_read::{read_count, read_counts, read_timed, read_wide_count};
pub use hybrid_read::{read_hybrid_count, read_hybrid_timed};
pub use instructions::{Register, fence, timestamp};
pub use known_loop::{INSTRUCTIONS_PER_TURN, run_known_loop};
pub use one_thread::{add_from_one_thread, count_down, replace_from_one_thread, word_holds};
pub use stack::call_on_stack;

/// The register width of current Intel and AMD cores, for which the fast read is specialised.
pub const USUAL_WIDTH: u16 = 48;

/// The width that [`read_wide_count`] serves: none.
pub const WIDE: Option<u16> = None;

/// The bits of `config1` that ask for user reads: none, since x86 grants them unasked.
pub const USER_READ_CONFIG1: u64 = 0;

/// Whether the timestamp counter can have fewer than 64 bits.
pub const SHORT_TIMESTAMP: bool = false;

/// Raw events that count interrupts on some CPU: Intel's, Zen's, and that of older AMD cores.
pub const INTERRUPT_EVENTS: &[u64] = &[0x01cb, 0x002c, 0x00cf];

/// The smallest page size.
pub const MIN_PAGE_SIZE: usize = 4096;

/// What to tell a user whose kernel refuses user reads.
pub const ACCESS_ADVICE: &str =
    "rdpmc is not allowed; write 1 to /sys/bus/event_source/devices/cpu*/rdpmc";

/// Whether [`may_mix_cores`] ever rules that out.
pub const TELLS_MIXED_CORES: bool = true;

/// Whether the CPU may have more than one kind of core. Asked when sysfs cannot be.
#[must_use]
pub fn may_mix_cores() -> bool {
    const FEATURES: u32 = 7;
    const HYBRID: u32 = 1 << 15;
    let leaf = |number: u32| x86::cpuid::native_cpuid::cpuid_count(number, 0);
    leaf(0).eax >= FEATURES && leaf(FEATURES).edx & HYBRID != 0
}

/// The timestamp counter's ticks a second, if the CPU tells.
#[must_use]
pub fn timestamp_frequency() -> Option<u64> {
    x86::cpuid::CpuId::new().get_tsc_info()?.tsc_frequency()
}

/// Whether the timestamp counter keeps one rate through frequency changes and sleep states.
#[must_use]
pub fn timestamp_is_steady() -> bool {
    x86::cpuid::CpuId::new()
        .get_advanced_power_mgmt_info()
        .is_some_and(|power| power.has_invariant_tsc())
}

/// Defines a function for a hot path's rare call, with the convention that disturbs the caller least.
///
/// That of Windows preserves `rdi` and `rsi`, so the caller need not move its arguments out of them.
#[macro_export]
macro_rules! rarely_called {
    (type $name:ident = fn $($rest:tt)+) => {
        #[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
        type $name = extern "win64" fn $($rest)+
    };
    ($(#[$meta:meta])* $visibility:vis fn $($rest:tt)+) => {
        $(#[$meta])*
        #[cold]
        #[inline(never)]
        #[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
        $visibility extern "win64" fn $($rest)+
    };
}
