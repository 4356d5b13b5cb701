//! The quick path of a scope, for a thread that reads the time and all its events from registers.
//!
//! There is a pair of functions for each number of events, with and without histograms. They call
//! nothing unless a read is interrupted, and so need no stack frame. The first reading stays in the
//! site's slot, where there is room for one, since recursive calls are only counted.
//!
//! The clock is read last on opening and first on closing, so the time leaves out the counters' reads.

use bareperf::Value;
use bareperf_linux::arch;

use crate::scope::{self, Opener};
use crate::store::{Alone, Attached, Closing, Key, Measurement, OwnSlot, Slot};
use crate::{MAX_EVENTS, Site};

/// An opener for each number of events.
pub(crate) type Openers = [Opener; MAX_EVENTS + 1];

// As statics they are compiled here, and with this crate's settings, whoever names them.
pub(crate) static PLAIN: Openers = openers::<false>();
pub(crate) static WITH_HISTOGRAMS: Openers = openers::<true>();

const fn openers<const HISTOGRAMS: bool>() -> Openers {
    [
        open::<0, HISTOGRAMS>,
        open::<1, HISTOGRAMS>,
        open::<2, HISTOGRAMS>,
        open::<3, HISTOGRAMS>,
        open::<4, HISTOGRAMS>,
        open::<5, HISTOGRAMS>,
        open::<6, HISTOGRAMS>,
    ]
}

extern "C" fn open<const N: usize, const HISTOGRAMS: bool>(
    thread: Attached,
    site: &'static Site,
) -> Closing {
    let slot = thread.slot_or_stand_in(site.id.get());
    if slot.is_open(thread.key()) {
        return open_first_or_recursive(thread, site);
    }
    slot.open(thread.key());
    let Some(counts) = thread.equipment().read_registers::<N>() else {
        return open_interrupted(thread, slot);
    };
    let [began, begins @ ..] = slot.begin();
    for (begin, count) in begins.iter().zip(counts) {
        begin.set(count);
    }
    began.set(arch::timestamp());
    Closing::new(close::<N, HISTOGRAMS>, slot.shared())
}

extern "C" fn close<const N: usize, const HISTOGRAMS: bool>(slot: &'static Slot, key: Key) {
    let Some((thread, slot)) = OwnSlot::unlock(slot, key) else { return scope::abandon(slot, key) };
    let [began, begins @ ..] = slot.begin();
    let ticks = arch::timestamp().wrapping_sub(began.get());
    if ticks.cast_signed() < 0 {
        // The counters of different CPUs can be a little apart.
        return close_slowly(slot, key, 0);
    }
    let Some(mut counts) = thread.equipment().read_registers::<N>() else {
        return close_slowly(slot, key, ticks);
    };
    for (count, begin) in counts.iter_mut().zip(begins) {
        *count = count.wrapping_sub(begin.get());
    }
    slot.add_whole::<Alone>(ticks, &counts);
    if HISTOGRAMS {
        slot.add_to_histograms::<Alone>(ticks, &counts);
    }
    slot.close();
}

#[cold]
#[inline(never)]
extern "C" fn open_first_or_recursive(thread: Attached, site: &'static Site) -> Closing {
    match scope::slot_of(thread, site) {
        Some(slot) if !slot.is_open(thread.key()) => (thread.equipment().opener)(thread, site),
        Some(slot) => scope::open_recursive(thread, slot, None),
        None => scope::nothing_to_close(),
    }
}

#[cold]
#[inline(never)]
extern "C" fn open_interrupted(thread: Attached, slot: OwnSlot) -> Closing {
    scope::open_outermost(thread, slot, None)
}

#[cold]
#[inline(never)]
extern "C" fn close_slowly(slot: OwnSlot, key: Key, ticks: u64) {
    let Some((thread, slot)) = OwnSlot::unlock(slot.shared(), key) else { return };
    let equipment = thread.equipment();
    let shape = &equipment.shared.store.shape;
    let mut call = Measurement::new(shape.events);
    call.set(0, Value::Exact(ticks));
    equipment.events().read(equipment.shared.findings, |event, end| {
        if let Some(begin) = slot.begin().get(1 + event) {
            call.set(1 + event, Value::Exact(end.raw.wrapping_sub(begin.get())));
        }
    });
    slot.add(&call, shape);
    slot.close();
}
