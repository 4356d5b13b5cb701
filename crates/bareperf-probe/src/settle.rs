//! Where a frame's amounts go, once its call has ended.

use core::sync::atomic::Ordering::Relaxed;

use bareperf_linux::arch::add_from_one_thread;

use crate::clock::ticks_between;
use crate::frame::{Flags, Inside, flags_of};
use crate::reads::Reads;
use crate::store::{Attached, Frame, Measurement, OwnSlot, Ranking, Strand};
use crate::task::State;
use crate::{CallKind, registry};

/// Takes the overhead out of a call's amounts, and settles how much of the rest is its own.
#[inline(always)]
pub(crate) fn share_out(
    thread: Attached,
    strand: &Strand,
    slot: OwnSlot,
    flags: Flags,
    amounts: &mut [u64],
    inside: &Inside,
    mut task: Option<&mut State>,
) {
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
    for (measure, (amount, attributed)) in amounts.iter().zip(&strand.attributed).enumerate() {
        let own = amount.saturating_sub(inside.attributed.get(measure).copied().unwrap_or(0));
        if let Some(total) = task.as_mut().and_then(|task| task.account.own.get_mut(measure)) {
            *total = total.wrapping_add(own);
        } else if let Some(total) = self_costs.and_then(|totals| totals.get(measure)) {
            add_from_one_thread(total, own);
        }
        if !flags.contains(Flags::TRANSPARENT) {
            add_from_one_thread(attributed, own);
        }
    }
    match task {
        Some(task) => task.account.is_unsure |= inside.is_unsure,
        None if inside.is_unsure => add_from_one_thread(&slot.unsure_calls, 1),
        None => {}
    }
    add_from_one_thread(&strand.ended, 1);
}

/// Adds a call to its slot or a turn to its task, and either to the timeline.
#[inline(always)]
pub(crate) fn record<R: Reads>(
    thread: Attached,
    slot: OwnSlot,
    frame: &Frame,
    stretch: &mut R::Stretch,
    inside: &Inside,
    task: Option<&mut State>,
) {
    let shape = &thread.equipment().shared.store.shape;
    let flags = flags_of(frame);
    let ticks = R::amounts(stretch).first().copied().unwrap_or(0);
    let described = || {
        let mut call = R::measurement(stretch);
        describe(thread, slot, frame, inside, &mut call);
        call
    };
    if let Some(task) = task {
        let mut turn = described();
        task.account.add_turn(&turn, R::measures(shape));
        turn.kind = CallKind::Poll;
        turn.task = task.identity.id;
        turn.tag = task.identity.tag;
        return add_to_timeline(thread, slot, &turn);
    }
    if flags.contains(Flags::BEGAN_INSIDE) && slot.is_open(thread.key()) {
        add_from_one_thread(&slot.recursive_calls, 1);
    } else if !flags.contains(Flags::RECURSIVE) {
        if shape.slowest != 0 && slot.slowest.is_contender(ticks) {
            slot.slowest.offer(&described(), shape, Ranking::Time);
        }
        R::add(stretch, &slot, shape);
    }
    if shape.timeline != 0 {
        add_to_timeline(thread, slot, &described());
    }
}

fn describe(
    thread: Attached,
    slot: OwnSlot,
    frame: &Frame,
    inside: &Inside,
    call: &mut Measurement,
) {
    let flags = flags_of(frame);
    call.site = slot.site.get().index();
    call.thread = thread.tid();
    call.began = frame.readings[0].load(Relaxed);
    if thread.equipment().shared.store.shape.has_fibers {
        // The reading has moved on by as long as the fiber was away.
        let began = frame.on_fiber.began.load(Relaxed);
        call.waiting = ticks_between(began, call.began);
        call.began = began;
    }
    call.tag = flags.contains(Flags::TAGGED).then(|| frame.tag.load(Relaxed));
    call.is_out_of_order = inside.is_out_of_order;
    call.is_split = flags.contains(Flags::SPLIT);
}

fn add_to_timeline(thread: Attached, slot: OwnSlot, call: &Measurement) {
    let shape = &thread.equipment().shared.store.shape;
    let memory = thread.memory();
    if shape.timeline != 0 {
        let is_hidden = registry::is_hidden(slot.site.get());
        if is_hidden { &memory.scratch_timeline } else { &memory.timeline }.push(call, shape);
    }
}
