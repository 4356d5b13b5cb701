//! One line of execution, within which calls nest: a thread's own, or a fiber's.

use core::sync::atomic::Ordering::Relaxed;

use super::raw::FreeList;
use super::{Arena, IdCell, Link, Measures, PerMeasure, Slot, zeroed};
use crate::sync::{AtomicU64, MAX_EVENTS};

zeroed! {
    /// Only the thread that runs it writes it.
    pub(crate) struct Strand {
        /// The ticks when its turn began, or 0 while it waits.
        pub(crate) switched_in: AtomicU64,
        pub(crate) turns: AtomicU64,
        pub(crate) longest_turn: AtomicU64,
        /// Each turn adds its first reading and subtracts its last. So while it runs, a reading less this
        /// is all that it has taken, on whichever threads. While it waits, this is the negative of that.
        pub(crate) offsets: PerMeasure,

        pub(crate) last_ticket: AtomicU64,
        /// The sum of the open frames' tickets, which stands for the set of them.
        pub(crate) open_tickets: AtomicU64,
        /// How many frames have ended, and how many of them left their parents' self cost unsure.
        pub(crate) ended: AtomicU64,
        pub(crate) unsure: AtomicU64,
        /// The sum of the self costs of all the frames that have ended.
        pub(crate) attributed: PerMeasure,
        free_frames: FreeList<Frame, false>,
        /// Those of calls that could not end on this strand.
        returned_frames: Link<Frame>,

        /// With fibers, a slot cannot tell whose scope is open. So each strand links its own.
        pub(crate) innermost_scope: Link<Frame>,
        /// How often a turn lacked some measure, which those were, and which can never be known now.
        pub(crate) lapses: AtomicU64,
        lapsed: AtomicU64,
        spoiled: AtomicU64,
        /// Changes when it passes to another fiber.
        pub(crate) generation: AtomicU64,
        /// For the timeline: the fiber's site, id and tag, and the readings when its turn began.
        pub(crate) site: IdCell,
        pub(crate) task: AtomicU64,
        pub(crate) tag: [AtomicU64; 2],
        pub(crate) turn_readings: PerMeasure,
        pub(super) next_free: Link<Strand>,
    }
}

zeroed! {
    /// How things stood when a call began. It is the call's alone until that ends.
    pub(crate) struct Frame {
        pub(crate) slot: Link<Slot>,
        pub(crate) strand: Link<Strand>,
        pub(crate) flags: AtomicU64,
        pub(crate) tag: AtomicU64,
        pub(crate) ticket: AtomicU64,
        pub(crate) open_tickets: AtomicU64,
        pub(crate) ended: AtomicU64,
        pub(crate) unsure: AtomicU64,
        next_free: Link<Frame>,
        pub(crate) readings: PerMeasure,
        pub(crate) attributed: PerMeasure,
        /// The measures that will be partial, and those that will be missing.
        pub(crate) partial: AtomicU64,
        pub(crate) spoiled: AtomicU64,
        pub(crate) on_fiber: OnFiber,
        /// Each event's times enabled and running, if the thread's are multiplexed.
        pub(crate) times: [[AtomicU64; 2]; MAX_EVENTS],
    }
}

zeroed! {
    /// What a frame needs to outlast a switch.
    pub(crate) struct OnFiber {
        pub(crate) outer_scope: Link<Frame>,
        pub(crate) depth: AtomicU64,
        pub(crate) began: AtomicU64,
        /// The strand's own, at the begin.
        pub(crate) generation: AtomicU64,
        pub(crate) turns: AtomicU64,
        pub(crate) lapses: AtomicU64,
    }
}

impl Strand {
    /// `None` if there is no memory.
    #[inline(always)]
    pub(crate) fn take_frame(&'static self, arena: &Arena<true>) -> Option<&'static Frame> {
        self.free_frames.pop(|frame| &frame.next_free).or_else(|| self.add_frame(arena))
    }

    #[cold]
    fn add_frame(&'static self, arena: &Arena<true>) -> Option<&'static Frame> {
        if let Some(first) = self.returned_frames.take() {
            while let Some(other) = first.next_free.take() {
                first.next_free.set_to(other.next_free.get());
                self.put_back(other);
            }
            return Some(first);
        }
        let frame = arena.zeros::<Frame>()?;
        // This also takes the page faults now, and not within the call.
        frame.strand.set(self);
        frame.times.last()?[1].store(0, Relaxed);
        Some(frame)
    }

    #[inline(always)]
    pub(crate) fn put_back(&self, frame: &'static Frame) {
        self.free_frames.push(frame, &frame.next_free);
    }

    /// Like [`put_back`](Self::put_back), but for any thread.
    pub(crate) fn hand_back(&self, frame: &'static Frame) {
        self.returned_frames.push(frame, &frame.next_free);
    }

    /// Notes that a turn lacks these measures, and that the offsets of those others mean nothing now.
    pub(crate) fn note_lapse(&self, lapsed: Measures, spoiled: Measures) {
        if (lapsed, spoiled) != (Measures::NONE, Measures::NONE) {
            self.lapses.fetch_add(1, Relaxed);
            self.lapsed.store(self.lapsed().with(lapsed).bits(), Relaxed);
            self.spoiled.store(self.spoiled().with(spoiled).bits(), Relaxed);
        }
    }

    pub(crate) fn lapsed(&self) -> Measures {
        Measures::from_bits(self.lapsed.load(Relaxed))
    }

    pub(crate) fn spoiled(&self) -> Measures {
        Measures::from_bits(self.spoiled.load(Relaxed))
    }

    /// Makes it as new, but for its free frames.
    pub(super) fn clear(&self, measures: usize) {
        let sums = self.offsets.iter().take(measures).chain(self.attributed.iter().take(measures));
        let words = [
            &self.turns,
            &self.longest_turn,
            &self.unsure,
            &self.lapsed,
            &self.spoiled,
            &self.tag[0],
        ];
        for word in sums.chain(words) {
            word.store(0, Relaxed);
        }
        self.innermost_scope.set_to(None);
        self.generation.fetch_add(1, Relaxed);
    }
}
