//! The PMU's counter registers.

#![allow(unsafe_code, reason = "the `mrs` instruction")]

use core::arch::asm;

/// A page numbers the 31 event counters from 1, and then the cycle counter.
pub(crate) const LAST_INDEX: u32 = 32;

/// A counter register: `PMEVCNTR0_EL0` to `PMEVCNTR30_EL0`, then `PMCCNTR_EL0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u32);

impl Register {
    /// The register that a perf page's `index` names, if it is one that this code can read.
    #[inline(always)]
    #[must_use]
    pub const fn from_index(index: u32) -> Option<Self> {
        if matches!(index, 1..=LAST_INDEX) { Some(Self(index)) } else { None }
    }

    /// Every register here holds a count.
    #[inline(always)]
    #[must_use]
    pub const fn holds_count(self) -> bool {
        true
    }

    /// No register is safe on mixed cores: after a move to another kind, the kernel may have
    /// switched user access off.
    #[inline]
    #[must_use]
    pub const fn is_on_every_core(self) -> bool {
        false
    }

    /// The register's bits.
    ///
    /// # Safety
    /// The register must come from the live page of one of this thread's events, which must have
    /// the `cap_user_rdpmc` capability. Otherwise the instruction faults.
    #[inline(always)]
    #[must_use]
    pub unsafe fn read(self) -> u64 {
        // SAFETY: the index is in range, and the caller vouches for the register.
        unsafe { read_index(self.0.into(), &mut 0) }
    }
}

/// The register that a page's `index` names. With 0 there is none, and `lock` is lowered to a value
/// that the page never has again, so that the caller's second look at it fails.
///
/// # Safety
/// `index` must be at most [`LAST_INDEX`], and otherwise as for [`Register::read`].
#[inline(always)]
pub(crate) unsafe fn read_index(index: u64, lock: &mut u32) -> u64 {
    let value: u64;
    // SAFETY: the caller keeps the jump inside the table, whose entries are four instructions
    // each. Without `nomem` the compiler keeps the read between the loads of the page's lock.
    unsafe {
        // A register's name is part of the instruction, hence the table. The selector PMSELR_EL0
        // would need an `isb`, and a read in a signal handler would overwrite it.
        asm!(
            "adr {value}, 2f",
            "add {value}, {value}, {index}, lsl #4",
            "br {value}",
            "2:",
            "hint #36", // `bti j`, where branch targets are enforced
            "sub {lock:w}, {lock:w}, #1",
            "b 3f",
            "udf #0",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "hint #36",
            "mrs {value}, pmevcntr\\n\\()_el0",
            "b 3f",
            "udf #0",
            ".endr",
            "hint #36",
            "mrs {value}, pmccntr_el0",
            "3:",
            index = in(reg) index,
            lock = inout(reg) *lock,
            value = out(reg) value,
            options(nostack, preserves_flags),
        );
    }
    value
}
