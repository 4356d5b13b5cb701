//! Changes to words that only the calling thread writes, which a signal handler cannot split.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

/// Adds to a word.
#[inline(always)]
pub fn add_from_one_thread(word: &AtomicU64, amount: u64) {
    word.fetch_add(amount, Relaxed);
}

/// Stores `new` if the word still holds `old`, and tells whether it did.
#[inline(always)]
pub fn replace_from_one_thread(word: &AtomicU64, old: u64, new: u64) -> bool {
    word.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
}

/// Takes 1 from the second word. Unless that makes it negative, adds 1 to the first and gives true.
/// Only the count is safe from a signal handler: the countdown may miss a step.
#[inline(always)]
pub fn count_down([count, countdown]: &[AtomicU64; 2]) -> bool {
    let left = countdown.load(Relaxed).wrapping_sub(1);
    countdown.store(left, Relaxed);
    let is_running = left.cast_signed() >= 0;
    if is_running {
        add_from_one_thread(count, 1);
    }
    is_running
}

/// Whether the word at `OFFSET` from `base` holds `value`.
///
/// # Safety
/// There must be an `AtomicU64` at that place.
#[inline(always)]
#[allow(unsafe_code, reason = "x86_64 needs the offset as a constant")]
pub unsafe fn word_holds<const OFFSET: usize, const IS_LIKELY: bool>(
    base: *const u8,
    value: u64,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe { &*base.add(OFFSET).cast::<AtomicU64>() }.load(Relaxed) == value
}
