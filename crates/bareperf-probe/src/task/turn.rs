//! One turn of a task on a thread.
//!
//! As with scopes, a thread that reads everything from registers has a quick path, unless some option
//! needs to know what lies inside what. Any other turn is a frame.

use bareperf::Value;
use bareperf_linux::arch;

use super::{State, Task};
use crate::attach::attached_again;
use crate::clock::ticks_between;
use crate::frame::{self, Flags};
use crate::registry::OWNERLESS;
use crate::setup::{SHARED, is_running};
use crate::store::{Attached, Frame, Key, Lease, Measurement, NO_ROOM, Room};
use crate::{MAX_EVENTS, RecorderRef};

// The C convention tells the compiler that these never unwind.
pub(crate) type Beginner = extern "C" fn(Attached, &mut State);
type Ender = extern "C" fn(&mut State, Key);

/// What a task keeps from the begin of a turn to its end.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Underway {
    end: Ender,
    room: &'static Room,
    readings: [u64; 1 + MAX_EVENTS],
    frame: Option<&'static Frame>,
}

impl Underway {
    pub(super) const NONE: Self =
        Self { end: end_unmeasured, room: &NO_ROOM, readings: [0; _], frame: None };
}

/// A turn that has begun. It must end on the same thread, and so cannot leave it.
#[derive(Debug)]
#[must_use]
pub struct Turn(Key);

impl Task {
    /// Begins a turn on the calling thread.
    #[inline(always)]
    pub fn begin_turn(&mut self) -> Turn {
        let Some(state) = self.0.open_mut() else { return Turn(Key::VOID) };
        match crate::current::at_hand().and_then(RecorderRef::lease).and_then(Lease::for_hit) {
            Some(thread) => {
                (thread.equipment().beginner)(thread, state);
                Turn(thread.key())
            }
            None => Turn(begin_after_a_miss(state)),
        }
    }

    /// Ends the turn that this task has begun.
    #[inline(always)]
    pub fn end_turn(&mut self, turn: Turn) {
        if let Some(state) = self.0.open_mut() {
            (state.underway.end)(state, turn.0);
        }
    }

    /// Runs `work` as one turn, which ends even if that panics.
    #[inline(always)]
    pub(super) fn turn<R>(&mut self, work: impl FnOnce() -> R) -> R {
        struct Guard<'a>(&'a mut Task, Key);
        impl Drop for Guard<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.end_turn(Turn(self.1));
            }
        }
        let Turn(key) = self.begin_turn();
        let _guard = Guard(self, key);
        work()
    }
}

#[cold]
#[inline(never)]
extern "C" fn begin_after_a_miss(state: &mut State) -> Key {
    if !is_running() {
        state.underway.end = end_unmeasured;
    } else if let Some(thread) =
        crate::current::current().and_then(RecorderRef::lease).and_then(attached_again)
    {
        (thread.equipment().beginner)(thread, state);
        return thread.key();
    } else {
        begin_with_the_clock(state);
    }
    Key::VOID
}

extern "C" fn end_unmeasured(state: &mut State, _: Key) {
    state.account.add_unmeasured_turn(None);
}

/// The time needs no counters.
fn begin_with_the_clock(state: &mut State) {
    state.underway.end = end_with_the_clock;
    state.underway.readings[0] = SHARED.get().map_or(0, |shared| shared.clock.ticks());
}

#[cold]
#[inline(never)]
extern "C" fn end_with_the_clock(state: &mut State, _: Key) {
    let now = SHARED.get().map(|shared| shared.clock.ticks());
    state
        .account
        .add_unmeasured_turn(now.map(|now| ticks_between(state.underway.readings[0], now)));
}

/// The quick path for this many events.
pub(crate) fn beginner_for_registers(events: usize) -> Option<Beginner> {
    static ALL: [Beginner; 1 + MAX_EVENTS] =
        [begin::<0>, begin::<1>, begin::<2>, begin::<3>, begin::<4>, begin::<5>, begin::<6>];
    ALL.get(events).copied()
}

extern "C" fn begin<const N: usize>(thread: Attached, state: &mut State) {
    let Some(counts) = thread.equipment().read_registers::<N>() else {
        return begin_with_frame(thread, state);
    };
    let Underway { end: ender, room, readings: [began, begins @ ..], .. } = &mut state.underway;
    *ender = end::<N>;
    *room = thread.room();
    for (begin, count) in begins.iter_mut().zip(counts) {
        *begin = count;
    }
    *began = arch::timestamp();
}

extern "C" fn end<const N: usize>(state: &mut State, key: Key) {
    let Some(thread) = key.unlock(state.underway.room) else {
        return end_with_the_clock(state, key);
    };
    let [began, begins @ ..] = &state.underway.readings;
    let ticks = arch::timestamp().wrapping_sub(*began);
    let Some(mut counts) = thread.equipment().read_registers::<N>() else {
        return end_interrupted(state, key, ticks);
    };
    for (count, begin) in counts.iter_mut().zip(begins) {
        *count = count.wrapping_sub(*begin);
    }
    state.account.add_whole_turn(ticks, &counts);
    if ticks > state.account.longest_poll {
        note_longest(state, ticks);
    }
}

/// This also catches a time that seems to be less than none, as the counters of two CPUs can make it.
#[cold]
#[inline(never)]
extern "C" fn note_longest(state: &mut State, ticks: u64) {
    if ticks.cast_signed() < 0 {
        state.account.amounts[0] = state.account.amounts[0].wrapping_sub(ticks);
    } else {
        state.account.longest_poll = ticks;
    }
}

#[cold]
#[inline(never)]
extern "C" fn end_interrupted(state: &mut State, key: Key, ticks: u64) {
    let Some(thread) = key.unlock(state.underway.room) else { return };
    let equipment = thread.equipment();
    let shape = &equipment.shared.store.shape;
    let mut turn = Measurement::new(shape.events);
    turn.amounts[0] = ticks_between(0, ticks);
    equipment.events().read(equipment.shared.findings, |event, end| {
        if let Some(begin) = state.underway.readings.get(1 + event) {
            turn.set(1 + event, Value::Exact(end.raw.wrapping_sub(*begin)));
        }
    });
    state.account.add_turn(&turn, shape.measures());
}

#[inline(never)]
pub(crate) extern "C" fn begin_with_frame(thread: Attached, state: &mut State) {
    let equipment = thread.equipment();
    // A task with no site has no row to take its cost out of its parent's.
    let (site, flags) =
        state.identity.site.map_or((&OWNERLESS, Flags::TRANSPARENT), |site| (site, Flags::empty()));
    let slot = site.id().and_then(|site| equipment.shared.store.try_slot(thread, site));
    state.underway.end = end_with_frame;
    state.underway.frame = slot.and_then(|slot| (equipment.measurer.begin)(thread, slot, flags));
}

extern "C" fn end_with_frame(state: &mut State, key: Key) {
    let frame = state.underway.frame.take();
    match frame.and_then(|frame| Some((frame, frame::unlock(frame, key, |_, _| ())?))) {
        Some((frame, (thread, slot))) => frame::end(thread, slot, frame, Some(state)),
        None => state.account.add_unmeasured_turn(None),
    }
}
