//! Work whose instructions are known.

#![allow(unsafe_code, reason = "a loop that the compiler cannot change")]

/// In [`run_known_loop`].
pub const INSTRUCTIONS_PER_TURN: u64 = 2;

/// Takes this many turns, and at least one.
#[inline(always)]
pub fn run_known_loop(turns: u32) {
    // SAFETY: the loop only counts a register down.
    unsafe {
        core::arch::asm!("2: subs {0:w}, {0:w}, #1", "b.hi 2b", inout(reg) turns => _, options(nostack))
    };
}
