//! What one thread keeps for one site.

use core::cell::Cell;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use bareperf_linux::MappedVec;

use crate::sums::{Sums, add_alone};
use crate::{MAX_EVENTS, ProbeError, Site};

/// All that the fast path touches lies in its first two cache lines.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Slot {
    /// The address of the outermost open scope, or 0.
    pub(crate) opened_by: AtomicUsize,
    /// The ticks and the counts when that scope opened.
    pub(crate) began_at: Cell<u64>,
    pub(crate) begin: [Cell<u64>; MAX_EVENTS],
    pub(crate) sums: Sums<AtomicU64>,
}

// The manual states this.
static_assertions::const_assert_eq!(size_of::<Slot>(), 320);

impl Slot {
    #[inline(always)]
    pub(crate) fn set_begin(&self, counts: &[u64]) {
        self.begin.iter().zip(counts).for_each(|(begin, count)| begin.set(*count));
    }

    /// Adds the time since the scope opened. Counters of different CPUs can be a little apart, so
    /// that may seem to be less than none.
    #[inline(always)]
    pub(crate) fn add_ticks_until(&self, now: u64) {
        if let ticks @ 0.. = now.wrapping_sub(self.began_at.get()).cast_signed() {
            add_alone(&self.sums.ticks, ticks.cast_unsigned());
        }
    }
}

pub(crate) fn for_each_site<T: Default>() -> Result<MappedVec<T>, ProbeError> {
    let mut items = MappedVec::new();
    Site::all().iter().try_for_each(|_| items.push(T::default())).map_err(ProbeError::no_memory)?;
    Ok(items)
}
