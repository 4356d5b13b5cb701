//! The PMU's counter registers.

#![allow(unsafe_code, reason = "the `mrs` instruction")]

use core::arch::asm;

/// The 31 event counters are followed by the cycle counter.
const REGISTERS: u32 = 32;

/// A counter register: `PMEVCNTR0_EL0` to `PMEVCNTR30_EL0`, then `PMCCNTR_EL0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u32);

impl Register {
    /// The register that a perf page's `index` names, if it is one that this code can read.
    #[inline(always)]
    #[must_use]
    pub const fn from_index(index: u32) -> Option<Self> {
        let number = index.wrapping_sub(1);
        if number < REGISTERS { Some(Self(number)) } else { None }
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
        let value: u64;
        // SAFETY: `from_index` keeps the jump inside the table, whose entries are three
        // instructions each, and the caller vouches for the register. Without `nomem` the compiler
        // keeps the read between the loads of the page's lock.
        unsafe {
            // A register's name is part of the instruction, hence the table. The selector
            // PMSELR_EL0 would need an `isb`, and a read in a signal handler would overwrite it.
            asm!(
                "adr {value}, 2f",
                "add {value}, {value}, {words:w}, uxtw #2",
                "br {value}",
                "2:",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
                "hint #36", // `bti j`, where branch targets are enforced
                "mrs {value}, pmevcntr\\n\\()_el0",
                "b 3f",
                ".endr",
                "hint #36",
                "mrs {value}, pmccntr_el0",
                "3:",
                words = in(reg) self.0.wrapping_mul(3),
                value = out(reg) value,
                options(nostack, preserves_flags),
            );
        }
        value
    }

    /// `offset` plus the register, sign-extended from [`USUAL_WIDTH`](crate::USUAL_WIDTH) bits.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    #[must_use]
    pub unsafe fn add_to(self, offset: i64) -> i64 {
        // SAFETY: the caller's promise.
        offset.wrapping_add(i64::from(unsafe { self.read() } as i32))
    }
}
