//! What one thread keeps apart from its slots.

use core::sync::atomic::Ordering::Relaxed;

use super::timeline::Timeline;
use super::{Arena, Link, MAX_MEASURES, Shape, Slot, Strand, zeroed};
use crate::sync::AtomicU64;

/// Slots for the sites that no linker section lists, and frames, take this much before more is mapped.
const SPARE_SLOTS: usize = 64;

pub(crate) type PerMeasure = [AtomicU64; MAX_MEASURES];

zeroed! {
    pub(crate) struct ThreadMemory {
        /// The last number that [`next_random`](Self::next_random) scrambled.
        counter: AtomicU64,
        /// Its own strand, or a fiber's.
        pub(crate) running: Link<Strand>,
        pub(crate) own_strand: Strand,
        /// What to subtract from a call for itself, and for each probe within it.
        pub(crate) own_overhead: PerMeasure,
        pub(crate) nested_overhead: PerMeasure,
        pub(crate) arena: Arena<true>,
        pub(crate) timeline: Timeline,
        /// Takes the calls that measure the overhead, which must cost the same and show nowhere.
        pub(crate) scratch_timeline: Timeline,
    }
}

impl ThreadMemory {
    /// Maps what the thread will most likely need, so that its hits need not.
    pub(crate) fn prepare(&'static self, shape: &Shape, now: u64) -> Option<()> {
        self.counter.store(now, Relaxed);
        self.running.set(&self.own_strand);
        self.own_strand.clear(shape.measures());
        self.own_strand.switched_in.store(now | 1, Relaxed);
        self.timeline.allocate(&Arena::<true>::new(), shape, shape.timeline)?;
        self.arena
            .reserve(Slot::bytes(shape).saturating_mul(shape.expected_sites + SPARE_SLOTS))?;
        self.scratch_timeline.allocate(&self.arena, shape, shape.timeline.min(1))
    }

    /// SplitMix64. A signal handler may get the same number as the code that it interrupts.
    #[inline]
    pub(crate) fn next_random(&self) -> u64 {
        let mut bits = self.counter.load(Relaxed).wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.counter.store(bits, Relaxed);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    #[inline(always)]
    pub(crate) fn strand(&'static self) -> &'static Strand {
        self.running.get().unwrap_or(&self.own_strand)
    }
}
