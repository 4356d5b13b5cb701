//! A switch between strands: one read, which ends one's turn and begins the other's.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use bareperf::Value;
use bareperf_linux::arch;

use crate::clock::ticks_between;
use crate::store::{Attached, MAX_MEASURES, Measurement, Measures, SiteId, Strand};
use crate::{CallKind, MAX_EVENTS, on_fiber};

pub(crate) type Switcher = extern "C" fn(Attached, &'static Strand);

/// For a thread that reads the time and this many events from registers, and keeps no timeline.
pub(crate) fn switcher_for_registers(events: usize) -> Option<Switcher> {
    static ALL: [Switcher; 1 + MAX_EVENTS] =
        [switch::<0>, switch::<1>, switch::<2>, switch::<3>, switch::<4>, switch::<5>, switch::<6>];
    ALL.get(events).copied()
}

extern "C" fn switch<const N: usize>(thread: Attached, to: &'static Strand) {
    let memory = thread.memory();
    let Some(from) = memory.running.get() else { return switch_slowly(thread, to) };
    if to.switched_in.load(Relaxed) != 0 {
        return switch_slowly(thread, to);
    }
    let Some(counts) = thread.equipment().read_registers::<N>() else {
        return switch_slowly(thread, to);
    };
    let [ending_time, endings @ ..] = &from.offsets;
    let [beginning_time, beginnings @ ..] = &to.offsets;
    for ((count, ending), beginning) in counts.iter().zip(endings).zip(beginnings) {
        pass_on(*count, ending, beginning);
    }
    let now = arch::timestamp();
    pass_on(now, ending_time, beginning_time);
    let ticks = now.wrapping_sub(from.switched_in.load(Relaxed));
    hand_over(thread, from, to, now);
    if ticks > from.longest_turn.load(Relaxed) {
        note_longest(from, ticks);
    }
}

#[inline(always)]
fn pass_on(reading: u64, ending: &AtomicU64, beginning: &AtomicU64) {
    ending.store(ending.load(Relaxed).wrapping_sub(reading), Relaxed);
    beginning.store(beginning.load(Relaxed).wrapping_add(reading), Relaxed);
}

#[inline(always)]
fn hand_over(thread: Attached, from: &Strand, to: &'static Strand, now: u64) {
    from.turns.store(from.turns.load(Relaxed).wrapping_add(1), Relaxed);
    from.switched_in.store(0, Relaxed);
    to.switched_in.store(now, Relaxed);
    thread.memory().running.set(to);
}

/// This also catches a time that seems to be less than none, as the counters of two CPUs can make it.
#[cold]
#[inline(never)]
extern "C" fn note_longest(strand: &Strand, ticks: u64) {
    if ticks.cast_signed() < 0 {
        strand.offsets[0].fetch_add(ticks, Relaxed);
    } else {
        strand.longest_turn.store(ticks, Relaxed);
    }
}

/// For any thread, and any state that the strands are in.
#[cold]
#[inline(never)]
pub(crate) extern "C" fn switch_slowly(thread: Attached, to: &'static Strand) {
    let equipment = thread.equipment();
    let shared = equipment.shared;
    let measures = shared.store.shape.measures();
    let from = thread.memory().strand();
    if core::ptr::eq(from, to) {
        return;
    } else if to.switched_in.load(Relaxed) != 0 {
        // Another thread is running it, or stopped without a switch.
        on_fiber::cut_off(to);
    }
    let mut readings = [0; MAX_MEASURES];
    let is_read = equipment.events().read(shared.findings, |event, reading| {
        if let Some(place) = readings.get_mut(1 + event) {
            *place = reading.raw;
        }
    });
    let now = shared.clock.ticks();
    readings[0] = now;
    let lapsed = equipment.events().not_always_counted();
    let spoiled = if is_read { Measures::NONE } else { Measures::events(shared.events.len()) };
    if shared.store.shape.timeline != 0 {
        add_to_timeline(thread, from, &readings, lapsed, spoiled);
        for (kept, reading) in to.turn_readings.iter().zip(readings).take(measures) {
            kept.store(reading, Relaxed);
        }
    }
    for ((reading, ending), beginning) in
        readings.into_iter().zip(&from.offsets).zip(&to.offsets).take(measures)
    {
        pass_on(reading, ending, beginning);
    }
    from.note_lapse(lapsed, spoiled);
    to.note_lapse(lapsed, spoiled);
    let ticks = now.wrapping_sub(from.switched_in.load(Relaxed));
    hand_over(thread, from, to, now);
    if ticks > from.longest_turn.load(Relaxed) {
        note_longest(from, ticks);
    }
}

fn add_to_timeline(
    thread: Attached,
    strand: &Strand,
    readings: &[u64],
    lapsed: Measures,
    spoiled: Measures,
) {
    let shape = &thread.equipment().shared.store.shape;
    // A thread's own strand has no site.
    if strand.site.get() == SiteId::UNASSIGNED {
        return;
    }
    let mut turn = Measurement::new(shape.events);
    for (measure, (reading, begin)) in
        readings.iter().zip(&strand.turn_readings).take(shape.measures()).enumerate()
    {
        turn.set(measure, Value::Exact(ticks_between(begin.load(Relaxed), *reading)));
    }
    turn.mark(lapsed, spoiled.with(strand.spoiled()), shape.measures());
    let [has_tag, tag] = &strand.tag;
    turn.tag = (has_tag.load(Relaxed) != 0).then(|| tag.load(Relaxed));
    turn.site = strand.site.get().index();
    turn.thread = thread.tid();
    turn.began = strand.switched_in.load(Relaxed);
    turn.kind = CallKind::Poll;
    turn.task = strand.task.load(Relaxed);
    thread.memory().timeline.push(&turn, shape);
}
