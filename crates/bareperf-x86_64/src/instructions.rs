//! `rdpmc`, `rdtsc` and `lfence`.

#![allow(unsafe_code, reason = "the instructions themselves")]

use core::arch::asm;

const FIXED: u32 = 1 << 30;
const TOPDOWN_METRICS: u32 = 1 << 29;

/// A counter register, as `rdpmc` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u32);

impl Register {
    /// The register that a perf page's `index` names, if any.
    #[inline(always)]
    #[must_use]
    pub const fn from_index(index: u32) -> Option<Self> {
        match index.checked_sub(1) {
            Some(number) => Some(Self(number)),
            None => None,
        }
    }

    /// False for the top-down metrics register, which holds packed fractions.
    #[inline(always)]
    #[must_use]
    pub const fn holds_count(self) -> bool {
        self.0 & TOPDOWN_METRICS == 0
    }

    /// Whether every core of a hybrid CPU has this register: six general and three fixed ones.
    /// A thread can migrate just before `rdpmc`, which faults on a register that is not there.
    #[inline]
    #[must_use]
    pub const fn is_on_every_core(self) -> bool {
        self.0 < 6 || self.0.wrapping_sub(FIXED) < 3
    }

    /// The register's bits.
    ///
    /// # Safety
    /// The register must come from the live page of one of this thread's events, which must have
    /// the `cap_user_rdpmc` capability. Otherwise the instruction faults.
    #[inline(always)]
    #[must_use]
    pub unsafe fn read(self) -> u64 {
        // SAFETY: the caller's promise.
        let (low, high) = unsafe { self.halves() };
        high << 32 | low
    }

    /// The register, sign-extended from [`USUAL_WIDTH`](crate::USUAL_WIDTH) bits.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    #[must_use]
    pub unsafe fn read_usual(self) -> i64 {
        // SAFETY: the caller's promise.
        let (low, high) = unsafe { self.halves() };
        // Extending the upper half alone takes one instruction fewer than extending the whole.
        (i64::from(high as i16) << 32).wrapping_add(low.cast_signed())
    }

    #[inline(always)]
    unsafe fn halves(self) -> (u64, u64) {
        let (low, high): (u64, u64);
        // SAFETY: the caller vouches for the register, and only rax and rdx are written. Without
        // `nomem` the compiler keeps the instruction between the loads of the page's lock.
        unsafe {
            asm!("rdpmc", in("ecx") self.0, out("rax") low, out("rdx") high, options(nostack, preserves_flags));
        }
        (low, high)
    }
}

/// Lets earlier instructions finish before later ones start.
#[inline(always)]
pub fn fence() {
    x86::fence::lfence();
}

/// The time stamp counter.
#[inline(always)]
#[must_use]
pub fn timestamp() -> u64 {
    // SAFETY: Linux lets user space run `rdtsc`, unless the process itself gave that up.
    unsafe { x86::time::rdtsc() }
}
