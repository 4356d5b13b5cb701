//! What the lock-free structures are built from. The model-checked tests put their own in its place.

pub(crate) use core::sync::atomic::{AtomicI64, AtomicU64, fence};

pub(crate) use bareperf::MAX_EVENTS;
pub(crate) use bareperf_linux::arch::{
    add_from_one_thread, count_down, replace_from_one_thread, word_holds,
};
pub(crate) use bareperf_linux::map_zeros;
pub(crate) use bareperf_linux::process::{current_pid, current_tid, has_exited};

/// The words of an entry's text.
pub(crate) const TEXT_WORDS: usize = 12;
/// The words of a tally's name.
pub(crate) const NAME_WORDS: usize = 8;
/// How often to read an entry that keeps changing.
pub(crate) const READ_ATTEMPTS: usize = 8;
/// The bits of the greatest value that a histogram has a bucket for.
pub(crate) const HISTOGRAM_BITS: u32 = u64::BITS;
