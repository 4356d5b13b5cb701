//! Choosing one call in N.
//!
//! Taking every Nth call would always meet the same phase of any pattern whose period shares a factor
//! with N. So the gap to the next chosen call is random, from 1 to 2N - 1. A thread's first gap is what
//! would be left of one that was already under way. Then every call has the same chance, also on a
//! thread that makes only a few.

use crate::store::{Slot, ThreadMemory};

/// For a call that found the countdown at its end: whether to measure it. Starts the next countdown.
pub(crate) fn chooses(thread: &ThreadMemory, slot: &Slot, one_in: u32) -> bool {
    let span = 2 * u64::from(one_in);
    let below = |limit: u64| ((u128::from(thread.next_random()) * u128::from(limit)) >> 64) as u64;
    if !slot.has_countdown() {
        // Long gaps are the likelier to be under way, just as with the lesser of two different draws.
        let first = below(span);
        let second = below(span - 1);
        slot.set_countdown(first.min(second + u64::from(second >= first)));
        if slot.skips() {
            return false;
        }
    }
    slot.set_countdown(below(span - 1));
    true
}
