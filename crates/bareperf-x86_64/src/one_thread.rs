//! Changes to words that only the calling thread writes.
//!
//! Each change is one instruction, so a signal handler cannot come between its load and its store,
//! and there is no bus lock to pay for. A second writer could lose an update, but no more than that.

#![allow(unsafe_code, reason = "the compiler would add a lock")]

use core::arch::asm;
use core::sync::atomic::AtomicU64;

/// Adds to a word.
#[inline(always)]
pub fn add_from_one_thread(word: &AtomicU64, amount: u64) {
    // SAFETY: an aligned load and store, each of which is atomic.
    unsafe {
        asm!("add qword ptr [{}], {}", in(reg) word.as_ptr(), in(reg) amount, options(nostack))
    };
}

/// Stores `new` if the word still holds `old`, and tells whether it did.
#[inline(always)]
pub fn replace_from_one_thread(word: &AtomicU64, old: u64, new: u64) -> bool {
    let found: u64;
    // SAFETY: an aligned load and store, each of which is atomic.
    unsafe {
        asm!("cmpxchg [{}], {}", in(reg) word.as_ptr(), in(reg) new, inout("rax") old => found, options(nostack))
    };
    found == old
}

/// Takes 1 from the second word. Unless that makes it negative, adds 1 to the first and gives true.
#[inline(always)]
pub fn count_down(words: &[AtomicU64; 2]) -> bool {
    // SAFETY: aligned loads and stores, each of which is atomic.
    unsafe {
        asm!(
            "dec qword ptr [{words} + 8]",
            "js {expired}",
            "inc qword ptr [{words}]",
            words = in(reg) words.as_ptr(),
            expired = label {
                crate::fast_read::rarely();
                return false;
            },
            options(nostack),
        );
    }
    true
}

/// Whether the word at `OFFSET` from `base` holds `value`, which it most likely does if `IS_LIKELY`. The
/// compiler folds no atomic load into a comparison.
///
/// # Safety
/// There must be an `AtomicU64` at that place.
#[inline(always)]
pub unsafe fn word_holds<const OFFSET: usize, const IS_LIKELY: bool>(
    base: *const u8,
    value: u64,
) -> bool {
    macro_rules! rarely_if {
        ($jump:literal) => {
            // SAFETY: the caller's promise, and an aligned load is atomic.
            unsafe {
                asm!(
                    "cmp [{base} + {offset}], {value}",
                    concat!($jump, " {unlikely}"),
                    base = in(reg) base,
                    value = in(reg) value,
                    offset = const OFFSET,
                    unlikely = label {
                        crate::fast_read::rarely();
                        return !IS_LIKELY;
                    },
                    options(nostack),
                )
            }
        };
    }
    if IS_LIKELY {
        rarely_if!("jne")
    } else {
        rarely_if!("je")
    }
    IS_LIKELY
}
