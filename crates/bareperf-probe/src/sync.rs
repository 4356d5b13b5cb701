//! What the lock-free structures are built from. The model-checked tests put their own in its place.

pub(crate) use core::sync::atomic::{AtomicI64, AtomicU64, fence};

/// The words of an entry's text.
pub(crate) const TEXT_WORDS: usize = 12;
/// The words of a tally's name.
pub(crate) const NAME_WORDS: usize = 8;
/// How often to read an entry that keeps changing.
pub(crate) const READ_ATTEMPTS: usize = 8;
