//! Giving a thread its seat and its counters.
//!
//! That takes far more stack than a thread in an allocator may have left, so it runs on a spare one.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use bareperf_linux::{Signals, on_spare_stack};

use crate::equipment::Equipment;
use crate::setup::{SHARED, Shared, is_running, running};
use crate::store::{Attached, Hit, Keeper, Lease};
use crate::{ProbeError, RecorderRef, Site, overhead};

/// The thread that a hit is measured on. If there is none, the hit is counted as unattached.
#[inline(always)]
pub(crate) fn thread_for(
    recorder: Option<RecorderRef>,
    site: &'static Site,
    hit: Hit,
) -> Option<Attached> {
    let lease = recorder.and_then(RecorderRef::lease);
    lease.and_then(Lease::for_hit).or_else(|| after_a_miss(lease, site, hit))
}

#[cold]
#[inline(never)]
pub(crate) fn after_a_miss(
    lease: Option<Lease>,
    site: &'static Site,
    hit: Hit,
) -> Option<Attached> {
    let thread = lease.and_then(attached_again);
    if thread.is_none() {
        let store = &SHARED.get()?.store;
        store.seats.enter_process();
        store.count_unattached(site.id()?, hit);
    }
    thread
}

/// The thread of a lease. In a forked child, this is where it gets counters of its own.
pub(crate) fn attached_again(lease: Lease) -> Option<Attached> {
    if lease.needs_equipment() && is_running() {
        let shared = SHARED.get()?;
        // A child of `vfork` would open its own counters in its parent's memory.
        let _ = on_spare_stack(Signals::Wait, || {
            shared.store.seats.is_borrowed() || equip(shared, lease).is_some()
        });
    }
    lease.attached()
}

/// Runs `attach` on a spare stack, if the probes are running.
pub(crate) fn with_room<R>(
    attach: impl FnOnce(&'static Shared) -> Result<R, ProbeError>,
) -> Result<R, ProbeError> {
    let shared = running().ok_or(ProbeError::NotRunning)?;
    on_spare_stack(Signals::Wait, || attach(shared)).map_err(ProbeError::no_memory)?
}

/// Call this only within [`with_room`].
pub(crate) fn attach(shared: &'static Shared, keeper: Keeper) -> Result<Lease, ProbeError> {
    let lease = shared.store.seats.take(keeper).ok_or(ProbeError::NoMemory)?;
    if equip(shared, lease).is_none() {
        lease.release();
        return Err(ProbeError::NoMemory);
    }
    Ok(lease)
}

#[inline(never)]
fn equip(shared: &'static Shared, lease: Lease) -> Option<Attached> {
    let thread = lease.equip(|memory| {
        memory.prepare(&shared.store.shape, shared.clock.ticks())?;
        Some(Equipment::open(shared))
    })?;
    overhead::measure(thread);
    // A shut-down may have passed this seat just before its gate opened.
    fence(SeqCst);
    if !is_running() {
        shared.store.seats.close_gates();
    }
    Some(thread)
}
