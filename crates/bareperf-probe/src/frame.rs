//! Measuring one call with whichever options are on. Scopes, regions and polls are front ends to this.
//!
//! # Self cost needs no stack
//! A strand, which is a thread or a fiber, keeps a running sum of the self costs of all the calls that have ended on it. How far that
//! sum rose during a call is what the calls inside it cost, and the rest is the call's own. Frames
//! therefore hold no links to each other, and one that is leaked or ends out of order breaks nothing.
//!
//! A signal handler's probes may add to that sum just as it is read beside the counters. A count of
//! the calls that have ended shows this, and both are then read again.
//!
//! # Order
//! A call is in order if the same frames are open at its end as at its begin. Each frame has a ticket,
//! and the sum of the open frames' tickets stands for the set of them. A ticket has 1 in its low bits and
//! a serial number above. So either the number of frames differs, or old ones have given way to newer
//! ones with a greater sum.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use bareperf_linux::arch::add_from_one_thread;

use crate::reads::{AnyCounters, Reads, Registers};
use crate::setup::Shared;
use crate::store::{Attached, Frame, Key, MAX_MEASURES, Measures, OwnSlot, Slot};
use crate::task::State;
use crate::{MAX_EVENTS, RecorderRef, on_fiber, settle};

const TICKET_STEP: u64 = 1 << 20;

/// To be interrupted this often, something must be single-stepping the reads.
const ATTEMPTS: usize = 4;

bitflags::bitflags! {
    /// What is particular about a call.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Flags: u64 {
        /// It came inside a scope of its own site, which already covers its cost.
        const RECURSIVE = 1;
        /// It need not end in order.
        const REGION = 1 << 1;
        /// It stays in its parent's self cost, as the one call in N must, since the others do.
        const TRANSPARENT = 1 << 2;
        const TAGGED = 1 << 3;
        /// The first read of the events failed.
        const UNREAD = 1 << 4;
        /// A region that began inside a scope of its own site. It is recursive if it also ends there.
        const BEGAN_INSIDE = 1 << 5;
        /// Some of its measures are partial or missing, whatever is read.
        const MARKED = 1 << 6;
        /// Other work may have the thread before it ends.
        const SPLIT = 1 << 7;
        /// A scope that is held across `.await`. It nests in nothing, and must not seem to disturb what does.
        const UNORDERED = 1 << 8;
        /// It is among its strand's open scopes.
        const LINKED = 1 << 9;
    }
}

pub(crate) fn flags_of(frame: &Frame) -> Flags {
    Flags::from_bits_retain(frame.flags.load(Relaxed))
}

pub(crate) fn add_flags(frame: &Frame, flags: Flags) {
    frame.flags.store((flags_of(frame) | flags).bits(), Relaxed);
}

pub(crate) fn set_tag(frame: &Frame, tag: u64) {
    frame.tag.store(tag, Relaxed);
    add_flags(frame, Flags::TAGGED);
}

/// Makes these measures partial when the call ends, and those others missing.
pub(crate) fn mark(frame: &Frame, partial: Measures, spoiled: Measures) {
    let is_marked = flags_of(frame).contains(Flags::MARKED);
    for (word, measures) in [(&frame.partial, partial), (&frame.spoiled, spoiled)] {
        word.store(measures.bits() | if is_marked { word.load(Relaxed) } else { 0 }, Relaxed);
    }
    add_flags(frame, Flags::MARKED);
}

/// The thread and the slot to end a frame's call with. If there are none, the frame is given up. In a
/// forked child it is wiped, and a call that began in the parent counts nowhere.
#[inline(always)]
pub(crate) fn unlock(
    frame: &'static Frame,
    key: Key,
    if_given_up: fn(&'static Slot, Key),
) -> Option<(Attached, OwnSlot)> {
    let slot = frame.slot.get()?;
    let unlocked = OwnSlot::unlock(slot, key)
        .filter(|(thread, _)| {
            !thread.equipment().shared.store.shape.has_fibers
                || on_fiber::is_running_here(*thread, frame)
        })
        .or_else(|| after_a_move(frame, slot));
    if unlocked.is_none() {
        if_given_up(slot, key);
        let strand = frame.strand.get()?;
        if strand.generation.load(Relaxed) == frame.on_fiber.generation.load(Relaxed) {
            on_fiber::unlink(strand, frame);
        }
        strand.hand_back(frame);
    }
    unlocked
}

/// The frame's fiber may be running on another thread than it began on, and then that is the caller.
#[cold]
fn after_a_move(frame: &Frame, slot: &Slot) -> Option<(Attached, OwnSlot)> {
    let store = &crate::setup::SHARED.get().filter(|shared| shared.store.shape.has_fibers)?.store;
    let thread = crate::current::found().and_then(RecorderRef::lease)?.attached()?;
    on_fiber::is_running_here(thread, frame).then_some(())?;
    Some((thread, store.try_slot(thread, slot.site.get())?))
}

/// Records the call, or adds it to a task as a turn, and gives the frame up.
#[inline(always)]
pub(crate) fn end(
    thread: Attached,
    slot: OwnSlot,
    frame: &'static Frame,
    task: Option<&mut State>,
) {
    let equipment = thread.equipment();
    if equipment.shared.store.shape.has_fibers {
        on_fiber::before_end(thread, thread.memory().strand(), frame);
    }
    (equipment.measurer.end)(thread, slot, frame, task);
}

/// The code for one way of reading.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measurer {
    /// `None` if there is no memory.
    pub(crate) begin: fn(Attached, OwnSlot, Flags) -> Option<&'static Frame>,
    end: fn(Attached, OwnSlot, &'static Frame, Option<&mut State>),
}

impl Measurer {
    pub(crate) const FOR_ANY: Self = Self::of::<AnyCounters>();

    /// For a thread that reads the time and this many events from registers.
    pub(crate) fn for_registers(events: usize) -> Option<Self> {
        static ALL: [Measurer; 1 + MAX_EVENTS] = [
            Measurer::of::<Registers<0, 1>>(),
            Measurer::of::<Registers<1, 2>>(),
            Measurer::of::<Registers<2, 3>>(),
            Measurer::of::<Registers<3, 4>>(),
            Measurer::of::<Registers<4, 5>>(),
            Measurer::of::<Registers<5, 6>>(),
            Measurer::of::<Registers<6, 7>>(),
        ];
        ALL.get(events).copied()
    }

    const fn of<R: Reads>() -> Self {
        Self { begin: begin::<R>, end: end_with::<R> }
    }
}

fn has_ticket(shared: &Shared, flags: Flags) -> bool {
    (shared.follows_nesting || flags.contains(Flags::REGION)) && !flags.contains(Flags::UNORDERED)
}

fn begin<R: Reads>(thread: Attached, slot: OwnSlot, flags: Flags) -> Option<&'static Frame> {
    let shared = thread.equipment().shared;
    let measures = R::measures(&shared.store.shape);
    let strand = thread.memory().strand();
    let Some(frame) = strand.take_frame(&thread.memory().arena) else {
        add_from_one_thread(&strand.unsure, 1);
        return None;
    };
    frame.slot.set(slot.shared());
    frame.flags.store(flags.bits(), Relaxed);
    if shared.store.shape.has_fibers {
        on_fiber::before_begin(strand, frame, measures);
    }
    if has_ticket(shared, flags) {
        let ticket = strand.last_ticket.load(Relaxed).wrapping_add(TICKET_STEP) | 1;
        strand.last_ticket.store(ticket, Relaxed);
        frame.ticket.store(ticket, Relaxed);
        frame.open_tickets.store(strand.open_tickets.load(Relaxed), Relaxed);
        add_from_one_thread(&strand.open_tickets, ticket);
    }
    for _ in 0..ATTEMPTS {
        let ended = strand.ended.load(Relaxed);
        compiler_fence(SeqCst);
        if shared.follows_nesting {
            frame.ended.store(ended, Relaxed);
            frame.unsure.store(strand.unsure.load(Relaxed), Relaxed);
            for (attributed, so_far) in
                frame.attributed.iter().zip(&strand.attributed).take(measures)
            {
                attributed.store(so_far.load(Relaxed), Relaxed);
            }
        }
        if !R::begin(thread, frame) {
            add_flags(frame, Flags::UNREAD);
        }
        compiler_fence(SeqCst);
        if strand.ended.load(Relaxed) == ended {
            break;
        }
    }
    if shared.store.shape.has_fibers {
        on_fiber::after_begin(strand, frame, measures);
    }
    Some(frame)
}

/// What happened on the strand within a call.
pub(crate) struct Inside {
    /// The self costs of the calls that ended.
    pub(crate) attributed: [u64; MAX_MEASURES],
    pub(crate) calls: u64,
    pub(crate) is_unsure: bool,
    pub(crate) is_out_of_order: bool,
}

#[inline(never)]
fn end_with<R: Reads>(
    thread: Attached,
    slot: OwnSlot,
    frame: &'static Frame,
    mut task: Option<&mut State>,
) {
    let shared = thread.equipment().shared;
    let measures = R::measures(&shared.store.shape);
    let strand = thread.memory().strand();
    let flags = flags_of(frame);
    let mut inside = Inside {
        attributed: [0; MAX_MEASURES],
        calls: 0,
        is_unsure: false,
        is_out_of_order: false,
    };
    let mut attempts = 0..ATTEMPTS;
    let mut stretch = loop {
        let ended = strand.ended.load(Relaxed);
        compiler_fence(SeqCst);
        let Some(stretch) = R::end(thread, frame, flags) else {
            return end_with::<AnyCounters>(thread, slot, frame, task);
        };
        if !shared.follows_nesting {
            break stretch;
        }
        inside.calls = ended.wrapping_sub(frame.ended.load(Relaxed));
        inside.is_unsure = strand.unsure.load(Relaxed) != frame.unsure.load(Relaxed);
        let sums = inside.attributed.iter_mut().zip(&frame.attributed).zip(&strand.attributed);
        for ((risen, before), now) in sums.take(measures) {
            *risen = now.load(Relaxed).wrapping_sub(before.load(Relaxed));
        }
        compiler_fence(SeqCst);
        if strand.ended.load(Relaxed) == ended || attempts.next().is_none() {
            break stretch;
        }
    };
    if has_ticket(shared, flags) {
        add_from_one_thread(&strand.open_tickets, frame.ticket.load(Relaxed).wrapping_neg());
        if strand.open_tickets.load(Relaxed) != frame.open_tickets.load(Relaxed) {
            add_from_one_thread(&slot.out_of_order, 1);
            add_from_one_thread(&strand.unsure, 1);
            inside.is_out_of_order = true;
            inside.is_unsure = true;
        }
    }
    if shared.follows_nesting {
        let amounts = R::amounts(&mut stretch).get_mut(..measures).unwrap_or_default();
        settle::share_out(thread, strand, slot, flags, amounts, &inside, task.as_deref_mut());
    }
    settle::record::<R>(thread, slot, frame, &mut stretch, &inside, task);
    on_fiber::unlink(strand, frame);
    strand.put_back(frame);
}
