//! What the threads of this process have learnt about its events. A forked child learns it anew.

use core::sync::atomic::Ordering::Relaxed;

use bareperf::{Error, MAX_EVENTS};

use crate::registry::KEPT;
use crate::store::{Link, MAX_MEASURES, zeroed};
use crate::sync::AtomicU64;

zeroed! {
    pub(crate) struct Findings {
        events: [EventFindings; MAX_EVENTS],
        /// For each measure, what an empty scope counts and what it adds around it. Each is one more
        /// than that, or 0 until it is known.
        overhead: [[AtomicU64; 2]; MAX_MEASURES],
        /// How many the threads hold.
        pub(crate) descriptors: AtomicU64,
        /// Not 0 once the file of `BAREPERF_REPORT` has been written.
        pub(crate) has_reported: AtomicU64,
    }
}

zeroed! {
    struct EventFindings {
        /// The first reason for which a call or a thread lacked it.
        reason: Link<Error>,
        threads_without: AtomicU64,
        /// Not 0 if some thread counts it in user space alone.
        is_narrowed: AtomicU64,
    }
}

impl Findings {
    #[cold]
    pub(crate) fn note_missed(&self, event: usize, why: Error) {
        if let Some(found) = self.events.get(event).filter(|found| found.reason.get().is_none())
            && let Some(why) = KEPT.keep(why)
        {
            found.reason.replace(None, why);
        }
    }

    pub(crate) fn note_unopened(&self, event: usize, why: Error) {
        self.note_missed(event, why);
        if let Some(found) = self.events.get(event) {
            found.threads_without.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn note_narrowed(&self, event: usize) {
        if let Some(found) = self.events.get(event) {
            found.is_narrowed.store(1, Relaxed);
        }
    }

    /// The first thread to measure it decides.
    pub(crate) fn note_overhead(&self, measure: usize, amounts: [u64; 2]) {
        for (word, amount) in self.overhead.get(measure).into_iter().flatten().zip(amounts) {
            let _ = word.compare_exchange(0, amount.saturating_add(1), Relaxed, Relaxed);
        }
    }

    /// Why the event was missed, and on how many threads it did not open.
    pub(crate) fn unavailable(&self, event: usize) -> Option<(Error, u64)> {
        let found = self.events.get(event)?;
        Some((*found.reason.get()?, found.threads_without.load(Relaxed)))
    }

    pub(crate) fn is_narrowed(&self, event: usize) -> bool {
        self.events.get(event).is_some_and(|found| found.is_narrowed.load(Relaxed) != 0)
    }

    pub(crate) fn overhead(&self, measure: usize) -> Option<[u64; 2]> {
        let [own, nested] = self.overhead.get(measure)?;
        Some([own.load(Relaxed).checked_sub(1)?, nested.load(Relaxed).checked_sub(1)?])
    }
}
