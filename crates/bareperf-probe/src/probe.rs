//! What a probe does when it is hit.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use bareperf_linux::arch::add_from_one_thread as add;

use crate::block::{Lease, Slot};
use crate::setup::{SHARED, is_running};
use crate::thread_events::Begin;
use crate::{RecorderRef, Site};

/// An open scope, which drop closes.
#[derive(Debug)]
pub struct Scope(Option<Open>);

#[derive(Debug)]
struct Open {
    site: &'static Site,
    lease: Lease,
    slot: &'static Slot,
    begin: Begin,
    ticks: u64,
}

impl Scope {
    /// A scope that has not begun. It is opened in place, since a move would copy all of it.
    #[inline(always)]
    pub const fn idle() -> Self {
        Self(None)
    }

    /// Before set-up this is a load and a branch, and the recorder is not looked for.
    #[inline(always)]
    pub fn enter(&mut self, site: &'static Site, recorder: impl FnOnce() -> Option<RecorderRef>) {
        if is_running() {
            open(&mut self.0, site, recorder().and_then(|recorder| recorder.0));
        }
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(open) = &self.0 {
            close(open);
        }
    }
}

/// The clock is read last here and first in `close`, so the time leaves out reading the counters.
#[inline(never)]
fn open(scope: &mut Option<Open>, site: &'static Site, lease: Option<Lease>) {
    let attached = lease.and_then(|lease| {
        lease.with(|block, events| {
            let Some(slot) = block.slots.get(site.index_in(block.sites)) else { return };
            // A signal handler that comes between this load and store has closed its scope again.
            if slot.is_open.load(Relaxed) {
                return add(&slot.sums.other_hits, 1);
            }
            slot.is_open.store(true, Relaxed);
            compiler_fence(SeqCst);
            let open = scope.insert(Open { site, lease, slot, begin: Begin::Unread, ticks: 0 });
            events.begin(&mut open.begin);
            open.ticks = block.clock.ticks();
        })
    });
    if attached.is_none() {
        count_unattached(site, None);
    }
}

#[inline(never)]
fn close(open: &Open) {
    let Open { site, lease, slot, begin, ticks } = open;
    let closed = lease.with(|block, events| {
        // Counters of different CPUs can be a little apart.
        let ticks = block.clock.ticks().saturating_sub(*ticks);
        events.end(begin, &slot.sums);
        add(&slot.sums.ticks, ticks);
        add(&slot.sums.hits, 1);
        compiler_fence(SeqCst);
        slot.is_open.store(false, Relaxed);
    });
    if closed.is_none() {
        count_unattached(site, None);
    }
}

/// Counts how a branch fell, and returns that.
#[inline(always)]
pub fn count_branch(
    site: &'static Site,
    is_taken: bool,
    recorder: impl FnOnce() -> Option<RecorderRef>,
) -> bool {
    if is_running() {
        count(site, is_taken, recorder().and_then(|recorder| recorder.0));
    }
    is_taken
}

#[inline(never)]
fn count(site: &'static Site, is_taken: bool, lease: Option<Lease>) {
    match lease
        .and_then(|lease| lease.with(|block, _| block.slots.get(site.index_in(block.sites)))?)
    {
        Some(slot) => add(if is_taken { &slot.sums.hits } else { &slot.sums.other_hits }, 1),
        None => count_unattached(site, Some(is_taken)),
    }
}

/// A branch needs no counters, so it still learns how it fell.
#[cold]
fn count_unattached(site: &'static Site, is_taken: Option<bool>) {
    let Some(Slot { sums, .. }) =
        SHARED.get().and_then(|shared| shared.unattached.get(site.index_in(Site::all())))
    else {
        return;
    };
    let outcome = is_taken.map(|is_taken| if is_taken { &sums.hits } else { &sums.other_hits });
    outcome.into_iter().chain([&sums.unattached]).for_each(|sum| _ = sum.fetch_add(1, Relaxed));
}

/// Stands in for a scope that is compiled out, so that turning probes on breaks no build.
#[derive(Debug, Default)]
pub struct NoScope(core::marker::PhantomData<Scope>);

impl Drop for NoScope {
    #[inline(always)]
    fn drop(&mut self) {}
}
