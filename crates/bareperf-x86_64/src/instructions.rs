//! `rdpmc`, `rdtsc` and `lfence`.

#![allow(unsafe_code, reason = "the instructions themselves")]

use core::arch::asm;

pub(crate) const FIXED: u32 = 1 << 30;
const TOPDOWN_METRICS: u32 = 1 << 29;

/// How many registers of each sort every core of a hybrid CPU has.
pub(crate) const SHARED_GENERAL: u32 = 6;
pub(crate) const SHARED_FIXED: u32 = 3;

/// A counter register, as `rdpmc` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u32);

impl Register {
    /// The register that a perf page's `index` names, if any.
    #[inline(always)]
    #[must_use]
    pub const fn from_index(index: u32) -> Option<Self> {
        // No register has the top bit, so the decrement's own sign flag is the whole test.
        let number = index.wrapping_sub(1);
        if number.cast_signed() >= 0 { Some(Self(number)) } else { None }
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
        self.0 < SHARED_GENERAL || self.0.wrapping_sub(FIXED) < SHARED_FIXED
    }

    /// The register's bits.
    ///
    /// # Safety
    /// The register must come from the live page of one of this thread's events, which must have
    /// the `cap_user_rdpmc` capability. Otherwise the instruction faults.
    #[inline(always)]
    #[must_use]
    pub unsafe fn read(self) -> u64 {
        let (low, high): (u64, u64);
        // SAFETY: the caller vouches for the register, and only rax and rdx are written. Without
        // `nomem` the compiler keeps the instruction between the loads of the page's lock.
        unsafe {
            asm!("rdpmc", in("ecx") self.0, out("rax") low, out("rdx") high, options(nostack, preserves_flags));
        }
        high << 32 | low
    }

    #[inline(always)]
    pub(crate) const fn number(self) -> u32 {
        self.0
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
    // SAFETY: Linux lets user space run `rdtsc`, unless the process itself gave that up. This is
    // not the `x86` crate's, which is not inlined.
    unsafe { core::arch::x86_64::_rdtsc() }
}
