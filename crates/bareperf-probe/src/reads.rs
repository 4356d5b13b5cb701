//! The two ways in which a frame reads the clock and the counters.
//!
//! The code for frames is compiled once for each. With [`Registers`] the number of events is a constant
//! and every count is exact, so the loops unroll and the amounts never leave the CPU's registers.

use core::sync::atomic::Ordering::Relaxed;

use bareperf::{Error, Times, Value};
use bareperf_linux::arch;

use crate::clock::ticks_between;
use crate::frame::Flags;
use crate::store::{Attached, Frame, Interruptible, Measurement, Measures, Shape, Slot};
use crate::thread_events::EventReading;

/// The clock is read last at a begin and first at an end, so the time leaves out the counters' reads.
pub(crate) trait Reads {
    type Stretch;

    /// The time, and then each event.
    fn measures(shape: &Shape) -> usize;

    /// Puts the readings in the frame. False if those of the events failed.
    fn begin(thread: Attached, frame: &Frame) -> bool;

    /// What was counted since. `None` if it takes [`AnyCounters`] to tell.
    fn end(thread: Attached, frame: &Frame, flags: Flags) -> Option<Self::Stretch>;

    fn amounts(stretch: &mut Self::Stretch) -> &mut [u64];

    /// Adds it to the sums and the histograms.
    fn add(stretch: &Self::Stretch, slot: &Slot, shape: &Shape);

    fn measurement(stretch: &Self::Stretch) -> Measurement;
}

/// For a thread that reads the time and all its `N` events from registers. `M` is one more.
pub(crate) enum Registers<const N: usize, const M: usize> {}

/// For any thread.
pub(crate) enum AnyCounters {}

impl<const N: usize, const M: usize> Reads for Registers<N, M> {
    type Stretch = [u64; M];

    #[inline(always)]
    fn measures(_: &Shape) -> usize {
        M
    }

    #[inline(always)]
    fn begin(thread: Attached, frame: &Frame) -> bool {
        let Some(counts) = thread.equipment().read_registers::<N>() else {
            return begin_interrupted(thread, frame);
        };
        let [began, begins @ ..] = &frame.readings;
        for (begin, count) in begins.iter().zip(counts) {
            begin.store(count, Relaxed);
        }
        began.store(arch::timestamp(), Relaxed);
        true
    }

    #[inline(always)]
    fn end(thread: Attached, frame: &Frame, flags: Flags) -> Option<[u64; M]> {
        let now = arch::timestamp();
        let counts = thread
            .equipment()
            .read_registers::<N>()
            .filter(|_| !flags.intersects(Flags::UNREAD | Flags::MARKED))?;
        let [began, begins @ ..] = &frame.readings;
        let mut amounts = [ticks_between(began.load(Relaxed), now); M];
        for (amount, (count, begin)) in
            amounts.iter_mut().skip(1).zip(counts.into_iter().zip(begins))
        {
            *amount = count.wrapping_sub(begin.load(Relaxed));
        }
        Some(amounts)
    }

    #[inline(always)]
    fn amounts(stretch: &mut [u64; M]) -> &mut [u64] {
        stretch
    }

    #[inline(always)]
    fn add(stretch: &[u64; M], slot: &Slot, _: &Shape) {
        if let Some((ticks, counts)) = stretch.split_first() {
            slot.add_to_histograms::<Interruptible>(*ticks, counts);
            slot.add_whole::<Interruptible>(*ticks, counts);
        }
    }

    #[inline(always)]
    fn measurement(stretch: &[u64; M]) -> Measurement {
        let mut call = Measurement::new(0);
        for (amount, counted) in call.amounts.iter_mut().zip(stretch) {
            *amount = *counted;
        }
        call
    }
}

#[cold]
fn begin_interrupted(thread: Attached, frame: &Frame) -> bool {
    AnyCounters::begin(thread, frame)
}

impl Reads for AnyCounters {
    type Stretch = Measurement;

    #[inline(always)]
    fn measures(shape: &Shape) -> usize {
        shape.measures()
    }

    fn begin(thread: Attached, frame: &Frame) -> bool {
        let equipment = thread.equipment();
        let [began, begins @ ..] = &frame.readings;
        let has_counts = equipment.events().read(equipment.shared.findings, |event, reading| {
            if let Some((raw, [enabled, running])) = begins.get(event).zip(frame.times.get(event)) {
                raw.store(reading.raw, Relaxed);
                enabled.store(reading.times.enabled, Relaxed);
                running.store(reading.times.running, Relaxed);
            }
        });
        began.store(equipment.shared.clock.ticks(), Relaxed);
        has_counts
    }

    #[inline(always)]
    fn end(thread: Attached, frame: &Frame, flags: Flags) -> Option<Measurement> {
        let equipment = thread.equipment();
        let shared = equipment.shared;
        let now = shared.clock.ticks();
        let [began, begins @ ..] = &frame.readings;
        let mut call = Measurement::new(shared.store.shape.events);
        if !flags.contains(Flags::UNREAD) {
            equipment.events().read(shared.findings, |event, end| {
                let Some((raw, [enabled, running])) = begins.get(event).zip(frame.times.get(event))
                else {
                    return;
                };
                let times =
                    Times { enabled: enabled.load(Relaxed), running: running.load(Relaxed) };
                let value =
                    equipment.events().between(EventReading { raw: raw.load(Relaxed), times }, end);
                if value == Value::NotCounted {
                    shared.findings.note_missed(event, Error::never_scheduled());
                }
                call.set(1 + event, value);
            });
        }
        call.amounts[0] = ticks_between(began.load(Relaxed), now);
        if flags.contains(Flags::MARKED) {
            let [partial, spoiled] =
                [&frame.partial, &frame.spoiled].map(|set| Measures::from_bits(set.load(Relaxed)));
            call.mark(partial, spoiled, shared.store.shape.measures());
        }
        Some(call)
    }

    #[inline(always)]
    fn amounts(stretch: &mut Measurement) -> &mut [u64] {
        &mut stretch.amounts
    }

    #[inline(always)]
    fn add(stretch: &Measurement, slot: &Slot, shape: &Shape) {
        slot.add(stretch, shape);
    }

    #[inline(always)]
    fn measurement(stretch: &Measurement) -> Measurement {
        *stretch
    }
}
