//! What one thread keeps apart from its slots.

use core::sync::atomic::Ordering::Relaxed;

use super::raw::FreeList;
use super::timeline::Timeline;
use super::{Arena, Link, MAX_MEASURES, Shape, Slot, zeroed};
use crate::sync::{AtomicU64, MAX_EVENTS};

/// Slots for the sites that no linker section lists, and frames, take this much before more is mapped.
const SPARE_SLOTS: usize = 64;

pub(crate) type PerMeasure = [AtomicU64; MAX_MEASURES];

zeroed! {
    pub(crate) struct ThreadMemory {
        /// The last number that [`next_random`](Self::next_random) scrambled.
        counter: AtomicU64,
        pub(crate) last_ticket: AtomicU64,
        /// The sum of the open frames' tickets, which stands for the set of them.
        pub(crate) open_tickets: AtomicU64,
        /// How many frames have ended, and how many of them left their parents' self cost unsure.
        pub(crate) ended: AtomicU64,
        pub(crate) unsure: AtomicU64,
        /// The sum of the self costs of all the frames that have ended.
        pub(crate) attributed: PerMeasure,
        /// What to subtract from a call for itself, and for each probe within it.
        pub(crate) own_overhead: PerMeasure,
        pub(crate) nested_overhead: PerMeasure,
        free_frames: FreeList<Frame>,
        /// Those of calls that outlasted an earlier thread's hold on this seat.
        returned_frames: Link<Frame>,
        pub(super) arena: Arena<true>,
        pub(crate) timeline: Timeline,
        /// Takes the calls that measure the overhead, which must cost the same and show nowhere.
        pub(crate) scratch_timeline: Timeline,
    }
}

zeroed! {
    /// How things stood when a call began. It is the call's alone until that ends.
    pub(crate) struct Frame {
        pub(crate) slot: Link<Slot>,
        pub(crate) flags: AtomicU64,
        pub(crate) tag: AtomicU64,
        pub(crate) ticket: AtomicU64,
        pub(crate) open_tickets: AtomicU64,
        pub(crate) ended: AtomicU64,
        pub(crate) unsure: AtomicU64,
        next_free: Link<Frame>,
        pub(crate) readings: PerMeasure,
        pub(crate) attributed: PerMeasure,
        /// Each event's times enabled and running, if the thread's are multiplexed.
        pub(crate) times: [[AtomicU64; 2]; MAX_EVENTS],
    }
}

impl ThreadMemory {
    /// Maps what the thread will most likely need, so that its hits need not.
    pub(crate) fn prepare(&self, shape: &Shape, seed: u64) -> Option<()> {
        self.counter.store(seed, Relaxed);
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

    /// `None` if there is no memory.
    #[inline(always)]
    pub(crate) fn take_frame(&self) -> Option<&'static Frame> {
        self.free_frames.pop(|frame| &frame.next_free).or_else(|| self.add_frame())
    }

    #[cold]
    fn add_frame(&self) -> Option<&'static Frame> {
        if let Some(first) = self.returned_frames.take() {
            while let Some(other) = first.next_free.take() {
                first.next_free.set_to(other.next_free.get());
                self.put_back(other);
            }
            return Some(first);
        }
        let frame = self.arena.zeros::<Frame>()?;
        // This takes the page faults now, and not within the call.
        frame.flags.store(0, Relaxed);
        frame.times.last()?[1].store(0, Relaxed);
        Some(frame)
    }

    /// Like [`put_back`](Self::put_back), but for any thread.
    pub(crate) fn hand_back(&self, frame: &'static Frame) {
        self.returned_frames.push(frame, &frame.next_free);
    }

    #[inline]
    pub(crate) fn put_back(&self, frame: &'static Frame) {
        self.free_frames.push(frame, &frame.next_free);
    }
}
