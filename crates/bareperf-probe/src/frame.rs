//! Measuring one call with whichever options are on. Scopes and regions are front ends to this.
//!
//! # Self cost needs no stack
//! A thread keeps a running sum of the self costs of all the calls that have ended on it. How far that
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

use crate::MAX_EVENTS;
use crate::reads::{AnyCounters, Reads, Registers};
use crate::registry::is_for_overhead;
use crate::store::{Attached, Frame, Key, MAX_MEASURES, OwnSlot, Slot};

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
        /// It is the one in N. The others stay in their parent's self cost, so this one must too.
        const SAMPLED = 1 << 2;
        const TAGGED = 1 << 3;
        /// The first read of the events failed.
        const UNREAD = 1 << 4;
        /// A region that began inside a scope of its own site. It is recursive if it also ends there.
        const BEGAN_INSIDE = 1 << 5;
    }
}

fn flags_of(frame: &Frame) -> Flags {
    Flags::from_bits_retain(frame.flags.load(Relaxed))
}

fn add_flags(frame: &Frame, flags: Flags) {
    frame.flags.store((flags_of(frame) | flags).bits(), Relaxed);
}

pub(crate) fn set_tag(frame: &Frame, tag: u64) {
    frame.tag.store(tag, Relaxed);
    add_flags(frame, Flags::TAGGED);
}

/// The thread and the slot of a frame, to end its call with. If the thread has detached, the frame is
/// given up. In a forked child it is wiped, and a call that began in the parent counts nowhere.
#[inline(always)]
pub(crate) fn unlock(
    frame: &'static Frame,
    key: Key,
    if_detached: fn(&'static Slot, Key),
) -> Option<(Attached, OwnSlot)> {
    let slot = frame.slot.get()?;
    let unlocked = OwnSlot::unlock(slot, key);
    if unlocked.is_none() {
        if_detached(slot, key);
        slot.claim.thread_memory()?.hand_back(frame);
    }
    unlocked
}

/// The code for one way of reading.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measurer {
    /// `None` if there is no memory.
    pub(crate) begin: fn(Attached, OwnSlot, Flags) -> Option<&'static Frame>,
    /// Records the call, and gives the frame up.
    pub(crate) end: fn(Attached, OwnSlot, &'static Frame),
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
        Self { begin: begin::<R>, end: end::<R> }
    }
}

fn begin<R: Reads>(thread: Attached, slot: OwnSlot, flags: Flags) -> Option<&'static Frame> {
    let shared = thread.equipment().shared;
    let memory = thread.memory();
    let Some(frame) = memory.take_frame() else {
        add_from_one_thread(&memory.unsure, 1);
        return None;
    };
    frame.slot.set(slot.shared());
    frame.flags.store(flags.bits(), Relaxed);
    if shared.follows_nesting || flags.contains(Flags::REGION) {
        let ticket = memory.last_ticket.load(Relaxed).wrapping_add(TICKET_STEP) | 1;
        memory.last_ticket.store(ticket, Relaxed);
        frame.ticket.store(ticket, Relaxed);
        frame.open_tickets.store(memory.open_tickets.load(Relaxed), Relaxed);
        add_from_one_thread(&memory.open_tickets, ticket);
    }
    for _ in 0..ATTEMPTS {
        let ended = memory.ended.load(Relaxed);
        compiler_fence(SeqCst);
        if shared.follows_nesting {
            frame.ended.store(ended, Relaxed);
            frame.unsure.store(memory.unsure.load(Relaxed), Relaxed);
            let sums = frame.attributed.iter().zip(&memory.attributed);
            for (attributed, so_far) in sums.take(R::measures(&shared.store.shape)) {
                attributed.store(so_far.load(Relaxed), Relaxed);
            }
        }
        if !R::begin(thread, frame) {
            add_flags(frame, Flags::UNREAD);
        }
        compiler_fence(SeqCst);
        if memory.ended.load(Relaxed) == ended {
            break;
        }
    }
    Some(frame)
}

/// What happened on the thread within a call.
struct Inside {
    /// The self costs of the calls that ended.
    attributed: [u64; MAX_MEASURES],
    calls: u64,
    is_unsure: bool,
}

#[inline(never)]
fn end<R: Reads>(thread: Attached, slot: OwnSlot, frame: &'static Frame) {
    let shared = thread.equipment().shared;
    let memory = thread.memory();
    let flags = flags_of(frame);
    let mut inside = Inside { attributed: [0; MAX_MEASURES], calls: 0, is_unsure: false };
    let mut attempts = 0..ATTEMPTS;
    let mut stretch = loop {
        let ended = memory.ended.load(Relaxed);
        compiler_fence(SeqCst);
        let Some(stretch) = R::end(thread, frame, !flags.contains(Flags::UNREAD)) else {
            return end::<AnyCounters>(thread, slot, frame);
        };
        if !shared.follows_nesting {
            break stretch;
        }
        inside.calls = ended.wrapping_sub(frame.ended.load(Relaxed));
        inside.is_unsure = memory.unsure.load(Relaxed) != frame.unsure.load(Relaxed);
        let sums = inside.attributed.iter_mut().zip(&frame.attributed).zip(&memory.attributed);
        for ((risen, before), now) in sums.take(R::measures(&shared.store.shape)) {
            *risen = now.load(Relaxed).wrapping_sub(before.load(Relaxed));
        }
        compiler_fence(SeqCst);
        if memory.ended.load(Relaxed) == ended || attempts.next().is_none() {
            break stretch;
        }
    };
    let is_out_of_order = (shared.follows_nesting || flags.contains(Flags::REGION)) && {
        add_from_one_thread(&memory.open_tickets, frame.ticket.load(Relaxed).wrapping_neg());
        memory.open_tickets.load(Relaxed) != frame.open_tickets.load(Relaxed)
    };
    if is_out_of_order {
        add_from_one_thread(&slot.out_of_order, 1);
        add_from_one_thread(&memory.unsure, 1);
        inside.is_unsure = true;
    }
    if shared.follows_nesting {
        let amounts = R::amounts(&mut stretch).get_mut(..R::measures(&shared.store.shape));
        share_out(thread, slot, flags, amounts.unwrap_or_default(), &inside);
    }
    record::<R>(thread, slot, frame, &mut stretch, is_out_of_order);
    memory.put_back(frame);
}

/// Takes the overhead out of a call's amounts, and settles how much of the rest is its own.
#[inline(always)]
fn share_out(thread: Attached, slot: OwnSlot, flags: Flags, amounts: &mut [u64], inside: &Inside) {
    let memory = thread.memory();
    if thread.equipment().shared.store.shape.subtracts_overhead {
        let overheads = memory.own_overhead.iter().zip(&memory.nested_overhead);
        for ((amount, within), (own, nested)) in
            amounts.iter_mut().zip(&inside.attributed).zip(overheads)
        {
            let overhead =
                nested.load(Relaxed).saturating_mul(inside.calls).saturating_add(own.load(Relaxed));
            // The overhead is an estimate, but a call is never less than the calls inside it.
            *amount = amount.saturating_sub(overhead).max(*within.min(amount));
        }
    }
    let self_costs = slot.self_costs.get();
    for (measure, (amount, attributed)) in amounts.iter().zip(&memory.attributed).enumerate() {
        let own = amount.saturating_sub(inside.attributed.get(measure).copied().unwrap_or(0));
        if let Some(total) = self_costs.and_then(|totals| totals.get(measure)) {
            add_from_one_thread(total, own);
        }
        if !flags.contains(Flags::SAMPLED) {
            add_from_one_thread(attributed, own);
        }
    }
    if inside.is_unsure {
        add_from_one_thread(&slot.unsure_calls, 1);
    }
    add_from_one_thread(&memory.ended, 1);
}

#[inline(always)]
fn record<R: Reads>(
    thread: Attached,
    slot: OwnSlot,
    frame: &Frame,
    stretch: &mut R::Stretch,
    is_out_of_order: bool,
) {
    let shape = &thread.equipment().shared.store.shape;
    let flags = flags_of(frame);
    let ticks = R::amounts(stretch).first().copied().unwrap_or(0);
    let call = || {
        let mut call = R::measurement(stretch);
        call.site = slot.site.get().index();
        call.thread = thread.tid();
        call.began = frame.readings[0].load(Relaxed);
        call.tag = flags.contains(Flags::TAGGED).then(|| frame.tag.load(Relaxed));
        call.is_out_of_order = is_out_of_order;
        call
    };
    if flags.contains(Flags::BEGAN_INSIDE) && slot.is_open(thread.key()) {
        add_from_one_thread(&slot.recursive_calls, 1);
    } else if !flags.contains(Flags::RECURSIVE) {
        if shape.slowest != 0 && slot.slowest.is_contender(ticks) {
            slot.slowest.offer(&call(), shape);
        }
        R::add(stretch, &slot, shape);
    }
    if shape.timeline != 0 {
        let memory = thread.memory();
        let timeline = if is_for_overhead(slot.site.get()) {
            &memory.scratch_timeline
        } else {
            &memory.timeline
        };
        timeline.push(&call(), shape);
    }
}
