//! What a probe does when it is hit.
//!
//! Where a thread reads all the events from registers, its scopes run functions made for that
//! number of events. Those call nothing unless a read is interrupted, and so need no stack frame.

use core::marker::{PhantomData, PhantomPinned};
use core::pin::Pin;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;

use bareperf_linux::arch::{self, add_from_one_thread};

use crate::block::{Attached, Claim, ScopeId};
use crate::setup::{SHARED, is_running};
use crate::sums::add_alone;
use crate::thread_events::Begin;
use crate::{MAX_EVENTS, RecorderRef, Site};

// The C convention tells the compiler that these never unwind, which spares each site a landing pad.
pub(crate) type Opener = extern "C" fn(&mut Scope, Attached, &'static Site);
type Closer = extern "C" fn(&Scope, Claim);

/// An open scope, which drop closes. It is known by its address, so it is pinned: one that had moved
/// could pass for another thread's, and would read that thread's counters.
#[derive(Debug)]
pub struct Scope(Option<(Closer, Claim, Begin)>, PhantomPinned);

impl Scope {
    /// A scope that has not begun.
    #[inline(always)]
    pub const fn idle() -> Self {
        Self(None, PhantomPinned)
    }

    /// Before set-up this is a load and a branch, and the recorder is not looked for.
    #[inline(always)]
    #[allow(unsafe_code, reason = "writes to a pinned value")]
    pub fn enter(
        self: Pin<&mut Self>,
        site: &'static Site,
        recorder: impl FnOnce() -> Option<RecorderRef>,
    ) {
        if is_running() {
            match recorder().and_then(RecorderRef::attached) {
                // SAFETY: no opener moves the scope.
                Some(thread) => thread.opener()(unsafe { self.get_unchecked_mut() }, thread, site),
                None => count_unattached(site, None),
            }
        }
    }

    #[inline(always)]
    fn id(&self) -> ScopeId {
        ScopeId(ptr::from_ref(self).addr())
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((close, claim, _)) = self.0 {
            close(self, claim);
        }
    }
}

/// The opener for a thread that reads this many events, and the time, from registers.
pub(crate) fn opener(fast_events: Option<usize>) -> Opener {
    const FAST: [Opener; MAX_EVENTS + 1] = [
        open_fast::<0>,
        open_fast::<1>,
        open_fast::<2>,
        open_fast::<3>,
        open_fast::<4>,
        open_fast::<5>,
        open_fast::<6>,
    ];
    fast_events.and_then(|events| FAST.get(events).copied()).unwrap_or(open_general)
}

// The clock is read last on opening and first on closing, so the time leaves out the counters' reads.

extern "C" fn open_fast<const N: usize>(scope: &mut Scope, thread: Attached, site: &'static Site) {
    let Some(claim) = thread.claim(site, scope.id()) else { return };
    let Some(counts) = thread.read_registers::<N>() else { return begin_general(scope, claim) };
    scope.0 = Some((close_fast::<N>, claim, Begin::InSlot));
    claim.slot().set_begin(&counts);
    claim.slot().began_at.set(arch::timestamp());
}

extern "C" fn close_fast<const N: usize>(scope: &Scope, claim: Claim) {
    let Some(thread) = claim.holder(scope.id()) else { return claim.count_abandoned() };
    let slot = claim.slot();
    slot.add_ticks_until(arch::timestamp());
    let Some(counts) = thread.read_registers::<N>() else {
        return end_general(claim, thread, &Begin::InSlot);
    };
    for ((sum, end), begin) in slot.sums.events.iter().zip(counts).zip(&slot.begin) {
        add_alone(sum, end.wrapping_sub(begin.get()));
    }
    add_alone(&slot.sums.whole_calls, 1);
    claim.release();
}

extern "C" fn open_general(scope: &mut Scope, thread: Attached, site: &'static Site) {
    if let Some(claim) = thread.claim(site, scope.id()) {
        begin_general(scope, claim);
    }
}

#[inline(never)]
extern "C" fn begin_general(scope: &mut Scope, claim: Claim) {
    let Some(thread) = claim.holder(scope.id()) else { return };
    scope.0 = Some((close_general, claim, thread.with_events(|events| events.begin(claim.slot()))));
    claim.slot().began_at.set(thread.clock().ticks());
}

extern "C" fn close_general(scope: &Scope, claim: Claim) {
    let (Some(thread), Some((.., begin))) = (claim.holder(scope.id()), &scope.0) else {
        return claim.count_abandoned();
    };
    claim.slot().add_ticks_until(thread.clock().ticks());
    end_general(claim, thread, begin);
}

#[inline(never)]
extern "C" fn end_general(claim: Claim, thread: Attached, begin: &Begin) {
    thread.with_events(|events| events.end(begin, claim.slot()));
    add_alone(&claim.slot().sums.hits, 1);
    claim.release();
}

/// Counts how a branch fell, and returns that.
#[inline(always)]
pub fn count_branch(
    site: &'static Site,
    is_taken: bool,
    recorder: impl FnOnce() -> Option<RecorderRef>,
) -> bool {
    if is_running() {
        match recorder().and_then(RecorderRef::attached).and_then(|thread| thread.slot(site)) {
            Some(slot) => add_from_one_thread(
                if is_taken { &slot.sums.hits } else { &slot.sums.other_hits },
                1,
            ),
            None => count_unattached(site, Some(is_taken)),
        }
    }
    is_taken
}

/// A branch needs no counters, so it still learns how it fell.
#[cold]
#[inline(never)]
#[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
pub(crate) extern "C" fn count_unattached(site: &'static Site, is_taken: Option<bool>) {
    let Some(sums) =
        SHARED.get().and_then(|shared| shared.unattached.get(site.index_in(Site::all())))
    else {
        return;
    };
    let outcome = is_taken.map(|is_taken| if is_taken { &sums.hits } else { &sums.other_hits });
    outcome.into_iter().chain([&sums.unattached]).for_each(|sum| _ = sum.fetch_add(1, Relaxed));
}

/// Stands in for a scope that is compiled out, so that turning probes on breaks no build.
#[derive(Debug, Default)]
pub struct NoScope(PhantomData<Scope>);

impl Drop for NoScope {
    #[inline(always)]
    fn drop(&mut self) {}
}
