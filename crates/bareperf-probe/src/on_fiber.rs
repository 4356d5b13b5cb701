//! Letting a call follow its fiber.
//!
//! Between its begin and its end a frame holds each reading less its strand's offset, which is what the
//! strand had taken by then. Adding the offset back at the end gives the reading that the present thread
//! would have had, if the strand had run there without a break.

use core::sync::atomic::Ordering::Relaxed;

use bareperf::Error;

use crate::frame::{self, Flags};
use crate::store::{Attached, Frame, Measures, SiteId, Strand};

/// Whether a scope of this site is open on the strand.
pub(crate) fn has_open_scope(strand: &Strand, site: SiteId) -> bool {
    let depth = |frame: &Frame| frame.on_fiber.depth.load(Relaxed);
    // The depth must fall, so that a misused fiber cannot make this go round for ever.
    let outer = |frame: &&'static Frame| {
        frame.on_fiber.outer_scope.get().filter(|outer| depth(outer) < depth(frame))
    };
    let mut scopes = core::iter::successors(strand.innermost_scope.get(), outer);
    scopes.any(|frame| frame.slot.get().is_some_and(|slot| slot.site.get() == site))
}

#[inline(never)]
pub(crate) fn before_begin(strand: &Strand, frame: &'static Frame, measures: usize) {
    let kept = &frame.on_fiber;
    kept.generation.store(strand.generation.load(Relaxed), Relaxed);
    kept.turns.store(strand.turns.load(Relaxed), Relaxed);
    kept.lapses.store(strand.lapses.load(Relaxed), Relaxed);
    if frame::flags_of(frame).contains(Flags::LINKED) {
        let outer = strand.innermost_scope.get();
        kept.outer_scope.set_to(outer);
        kept.depth.store(
            outer.map_or(0, |outer| outer.on_fiber.depth.load(Relaxed).wrapping_add(1)),
            Relaxed,
        );
        strand.innermost_scope.set(frame);
    }
    // An event that this thread lacks is not read here, and adds nothing to the offsets either.
    for reading in frame.readings.iter().take(measures) {
        reading.store(0, Relaxed);
    }
}

#[inline(always)]
pub(crate) fn after_begin(strand: &Strand, frame: &Frame, measures: usize) {
    frame.on_fiber.began.store(frame.readings[0].load(Relaxed), Relaxed);
    for (reading, offset) in frame.readings.iter().zip(&strand.offsets).take(measures) {
        reading.store(reading.load(Relaxed).wrapping_sub(offset.load(Relaxed)), Relaxed);
    }
}

#[inline(never)]
pub(crate) fn before_end(thread: Attached, strand: &Strand, frame: &Frame) {
    let equipment = thread.equipment();
    let shared = equipment.shared;
    for (reading, offset) in
        frame.readings.iter().zip(&strand.offsets).take(shared.store.shape.measures())
    {
        reading.store(reading.load(Relaxed).wrapping_add(offset.load(Relaxed)), Relaxed);
    }
    if strand.turns.load(Relaxed) != frame.on_fiber.turns.load(Relaxed) {
        frame::add_flags(frame, Flags::SPLIT);
        if equipment.events().is_multiplexed() {
            // Its times take in the other fibers' turns, so they cannot scale it.
            frame::add_flags(frame, Flags::UNREAD);
            for event in 0..shared.events.len() {
                shared.findings.note_missed(event, Error::never_scheduled());
            }
        }
    }
    if strand.lapses.load(Relaxed) != frame.on_fiber.lapses.load(Relaxed) {
        frame::mark(frame, strand.lapsed(), strand.spoiled());
    }
}

/// Whether the frame belongs to what this thread is running now.
#[inline(always)]
pub(crate) fn is_running_here(thread: Attached, frame: &Frame) -> bool {
    let strand = thread.memory().strand();
    frame.strand.get().is_some_and(|own| core::ptr::eq(own, strand))
        && strand.generation.load(Relaxed) == frame.on_fiber.generation.load(Relaxed)
}

pub(crate) fn unlink(strand: &Strand, frame: &Frame) {
    if frame::flags_of(frame).contains(Flags::LINKED) {
        strand.innermost_scope.set_to(frame.on_fiber.outer_scope.get());
    }
}

/// For a turn whose end no one read.
pub(crate) fn cut_off(strand: &Strand) {
    strand.note_lapse(Measures::NONE, Measures::ALL);
    strand.switched_in.store(0, Relaxed);
}
