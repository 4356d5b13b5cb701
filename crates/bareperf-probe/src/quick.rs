//! The quick path of a scope, for a thread that counts all its events all the time.
//!
//! There is a pair of functions for each number of events, with and without histograms. The usual ones call
//! nothing unless a read is interrupted, and so need no stack frame. The first reading stays in the
//! site's slot, where there is room for one, since recursive calls are only counted.
//!
//! The clock is read last on opening and first on closing, so the time leaves out the counters' reads.

use bareperf::Value;
use bareperf_linux::arch;

use crate::equipment::Equipment;
use crate::scope::{self, Opener};
use crate::store::{Alone, Attached, Closing, Key, Measurement, OwnSlot, Slot};
use crate::{MAX_EVENTS, Site};

/// An opener for each number of events.
pub(crate) type Openers = [Opener; MAX_EVENTS + 1];

// As statics they are compiled here, and with this crate's settings, whoever names them.
pub(crate) static PLAIN: Openers = openers::<Usual, false>();
pub(crate) static WITH_HISTOGRAMS: Openers = openers::<Usual, true>();
// These rarer ones test for histograms as they run, which halves their code.
pub(crate) static ON_A_HYBRID_CPU: Openers = openers::<Hybrid, true>();
pub(crate) static BY_SYSTEM_CALL: Openers = openers::<SystemCall, true>();
pub(crate) static BY_THE_KERNELS_CLOCK: Openers = openers::<KernelsClock, true>();

/// How a thread reads its counts and the time.
trait Way {
    #[inline(always)]
    fn counts<const N: usize>(equipment: &Equipment) -> Option<[u64; N]> {
        equipment.read_registers()
    }

    #[inline(always)]
    fn ticks(_: &Equipment) -> u64 {
        arch::timestamp()
    }
}

enum Usual {}
enum Hybrid {}
enum KernelsClock {}
enum SystemCall {}

impl Way for Usual {}

impl Way for Hybrid {
    #[inline(always)]
    fn counts<const N: usize>(equipment: &Equipment) -> Option<[u64; N]> {
        equipment.read_hybrid_registers()
    }
}

impl Way for KernelsClock {
    #[inline(always)]
    fn ticks(equipment: &Equipment) -> u64 {
        equipment.shared.clock.kernels.nanoseconds()
    }
}

impl Way for SystemCall {
    #[inline(always)]
    fn counts<const N: usize>(equipment: &Equipment) -> Option<[u64; N]> {
        let mut counts = [0; N];
        (N != 0 && equipment.events().whole_group()?.ask_the_kernel(&mut counts)).then_some(counts)
    }

    #[inline(always)]
    fn ticks(equipment: &Equipment) -> u64 {
        equipment.shared.clock.ticks()
    }
}

const fn openers<W: Way, const HISTOGRAMS: bool>() -> Openers {
    [
        open::<W, 0, HISTOGRAMS>,
        open::<W, 1, HISTOGRAMS>,
        open::<W, 2, HISTOGRAMS>,
        open::<W, 3, HISTOGRAMS>,
        open::<W, 4, HISTOGRAMS>,
        open::<W, 5, HISTOGRAMS>,
        open::<W, 6, HISTOGRAMS>,
    ]
}

extern "C" fn open<W: Way, const N: usize, const HISTOGRAMS: bool>(
    thread: Attached,
    site: &'static Site,
) -> Closing {
    let slot = thread.slot_or_stand_in(site.id.get());
    if slot.is_open(thread.key()) {
        return open_first_or_recursive(thread, site);
    }
    slot.open(thread.key());
    let Some(counts) = W::counts::<N>(thread.equipment()) else {
        return open_interrupted(thread, slot);
    };
    let [began, begins @ ..] = slot.begin();
    for (begin, count) in begins.iter().zip(counts) {
        begin.set(count);
    }
    began.set(W::ticks(thread.equipment()));
    Closing::new(close::<W, N, HISTOGRAMS>, slot.shared())
}

extern "C" fn close<W: Way, const N: usize, const HISTOGRAMS: bool>(slot: &'static Slot, key: Key) {
    let Some((thread, slot)) = OwnSlot::unlock(slot, key) else { return scope::abandon(slot, key) };
    let [began, begins @ ..] = slot.begin();
    let ticks = W::ticks(thread.equipment()).wrapping_sub(began.get());
    if ticks.cast_signed() < 0 {
        // The counters of different CPUs can be a little apart.
        return close_slowly(slot, key, 0);
    }
    let Some(mut counts) = W::counts::<N>(thread.equipment()) else {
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
