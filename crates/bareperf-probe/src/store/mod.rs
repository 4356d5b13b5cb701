//! Where the probes keep their figures.
//!
//! ```text
//! Store ── seats ──> Seat ──> Seat ──> ...       one for each attached thread, reused and never freed
//!   │                 └─ table, by site id ──> Slot      made at the site's first hit on that seat
//!   └─ rows, by site id ──> Slot ──> Slot ──> ...        the same slots, as a report walks them
//! ```
//!
//! Only a seat's thread writes its slots, so threads share no cache line. A slot stays when its thread
//! detaches, and the seat's next thread adds to it. A report sums a site's slots without stopping anyone.
//!
//! Everything starts as zeros in mappings that are never written ahead, so memory follows the sites
//! that each thread really hits. A fork turns those mappings back into zeros, which is all it takes
//! for a child to start from nothing.
//!
//! All the `unsafe` code is in [`raw`], whose comment says why it is sound.

mod call;
pub(crate) mod histogram;
mod raw;
mod reading;
mod slot;
mod slowest;
mod strand;
mod thread;
mod timeline;

use core::sync::atomic::Ordering::Relaxed;

pub use call::CallKind;
pub(crate) use call::{MAX_MEASURES, Measurement, Measures, Ranking};
pub(crate) use raw::{
    Arena, Attached, Closing, IdCell, Keeper, Key, Lease, Link, NO_ROOM, OwnSlot, Room, Seats,
    SiteId, Zeroed, wiped, zeroed,
};
pub(crate) use reading::{MeasureSums, Reading, Sums};
pub(crate) use slot::{Alone, Interruptible, Slot};
pub(crate) use strand::{Frame, Strand};
pub(crate) use thread::{PerMeasure, ThreadMemory};

use crate::sync::AtomicU64;

/// What set-up chose to keep.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) events: usize,
    /// Whether page faults are among them.
    pub(crate) counts_faults: bool,
    pub(crate) has_histograms: bool,
    pub(crate) has_self_cost: bool,
    pub(crate) has_fibers: bool,
    pub(crate) subtracts_overhead: bool,
    /// How many calls of each site.
    pub(crate) slowest: usize,
    /// How many calls of each thread.
    pub(crate) timeline: usize,
    /// How many sites a thread has room for before it must map more memory.
    pub(crate) expected_sites: usize,
}

impl Shape {
    pub(crate) const EMPTY: Self = Self {
        events: 0,
        counts_faults: false,
        has_histograms: false,
        has_self_cost: false,
        has_fibers: false,
        subtracts_overhead: false,
        slowest: 0,
        timeline: 0,
        expected_sites: 0,
    };

    /// The time, and then each event.
    #[inline]
    pub(crate) fn measures(&self) -> usize {
        1 + self.events
    }
}

zeroed! {
    /// What all threads share for one site.
    pub(crate) struct SiteRow {
        newest_slot: Link<Slot>,
        /// Holds the sums at the last reset.
        baseline: Link<Slot>,
        unattached: AtomicU64,
        unattached_taken: AtomicU64,
        unattached_not_taken: AtomicU64,
        /// Regions and tasks that ended where no slot could count that.
        ended_unattached: AtomicU64,
    }
}

zeroed! {
    /// The part of the store that is neither a thread's nor a site's.
    pub(crate) struct Common {
        process: raw::Process,
        /// For baselines and fibers.
        arena: Arena<true>,
        free_strands: raw::FreeList<Strand, true>,
    }
}

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) shape: Shape,
    pub(crate) seats: Seats,
    common: &'static Common,
    rows: &'static [SiteRow],
}

/// What a hit was, when its thread has no slot to count it in.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Hit {
    Call,
    EndOfRegion,
    Taken,
    NotTaken,
}

impl Store {
    /// The memory comes from [`wiped`].
    pub(crate) fn new(shape: Shape, common: &'static Common, rows: &'static [SiteRow]) -> Self {
        Self { shape, seats: Seats::new(&common.process), common, rows }
    }

    pub(crate) fn count_unattached(&self, site: SiteId, hit: Hit) {
        let Some(row) = self.rows.get(site.index()) else { return };
        let count = match hit {
            Hit::Call => &row.unattached,
            Hit::EndOfRegion => {
                self.count_ended_elsewhere(site);
                &row.unattached
            }
            Hit::Taken => &row.unattached_taken,
            Hit::NotTaken => &row.unattached_not_taken,
        };
        count.fetch_add(1, Relaxed);
    }

    /// The thread's slot for a site, made if this is the first hit. If there is no memory for it, the
    /// hit is counted as unattached.
    #[inline]
    pub(crate) fn slot(&self, thread: Attached, site: SiteId, hit: Hit) -> Option<OwnSlot> {
        let slot = self.try_slot(thread, site);
        if slot.is_none() {
            self.count_unattached(site, hit);
        }
        slot
    }

    #[inline]
    pub(crate) fn try_slot(&self, thread: Attached, site: SiteId) -> Option<OwnSlot> {
        thread.slot(site).or_else(|| self.add_slot(thread, site))
    }

    pub(crate) fn count_ended_elsewhere(&self, site: SiteId) {
        if let Some(row) = self.rows.get(site.index()) {
            row.ended_unattached.fetch_add(1, Relaxed);
        }
    }

    /// One for a new fiber. `None` if there is no memory.
    pub(crate) fn take_strand(&self) -> Option<&'static Strand> {
        self.common
            .free_strands
            .pop(|strand| &strand.next_free)
            .or_else(|| self.common.arena.zeros())
    }

    pub(crate) fn put_back_strand(&self, strand: &'static Strand) {
        strand.clear(self.shape.measures());
        self.common.free_strands.push(strand, &strand.next_free);
    }

    #[cold]
    fn add_slot(&self, thread: Attached, site: SiteId) -> Option<OwnSlot> {
        let row = self.rows.get(site.index())?;
        let slot = Slot::new(&thread.memory().arena, &self.shape)?;
        slot.site.set(site);
        // A signal handler may have made one meanwhile. Reports sum both.
        row.newest_slot.push(slot, &slot.older);
        thread.adopt(site, slot)
    }

    /// Calls `visit` with the slices in every timeline, and returns how many are missing.
    pub(crate) fn read_timelines(&self, reset: bool, mut visit: impl FnMut(&Measurement)) -> u64 {
        let mut lost = 0u64;
        for thread in self.seats.threads() {
            lost = lost.wrapping_add(thread.timeline.read(&self.shape, reset, &mut visit));
        }
        lost
    }

    /// How many slices [`read_timelines`](Self::read_timelines) would give now.
    pub(crate) fn slices(&self) -> usize {
        self.seats.threads().map(|thread| thread.timeline.len()).sum()
    }
}
