//! What `region!` does: a call whose begin and end need not be in one block.

use core::mem::ManuallyDrop;

use bareperf_linux::arch::add_from_one_thread;

use crate::attach::thread_for;
use crate::frame::{self, Flags};
use crate::gate::Gate;
use crate::scope::slot_of;
use crate::setup::{SHARED, is_running};
use crate::store::{Attached, Frame, Hit, Key, Lease, Measures, OwnSlot, Slot};
use crate::{RecorderRef, Site, sampling};

/// A call that has begun, from [`region!`](crate::region). It ends at [`end`](Self::end), or when it
/// is dropped.
///
/// It may be stored or returned, but cannot leave its thread. It covers all that the thread does
/// meanwhile. Regions may end in any order, and one may be leaked;
/// [`ScopeTotals`](crate::ScopeTotals) reports both.
#[derive(Debug)]
#[must_use = "a region ends when it is dropped, so give it a name, as in `let _region = ...`"]
pub struct Region(Gate<Open>);

/// It comes back from a call in two registers.
type Open = Option<(&'static Frame, Key)>;

static_assertions::assert_not_impl_any!(Region: Send, Sync);

impl Region {
    #[doc(hidden)]
    #[inline(always)]
    pub fn begin(
        site: &'static Site,
        one_in: Option<u32>,
        tag: Option<u64>,
        is_held_across_await: bool,
        recorder: impl FnOnce() -> Option<RecorderRef>,
    ) -> Self {
        if !crate::gate::ENABLED {
            return Self(Gate::new(None));
        }
        let open = match one_in {
            None if is_running() => begin(recorder().and_then(RecorderRef::lease), site, 1),
            None => None,
            Some(one_in) => {
                // Shut-down fails the test of the lease too, so a skipped call needs no other test.
                let lease = recorder().and_then(RecorderRef::lease);
                match lease.and_then(Lease::for_hit) {
                    Some(thread) if thread.slot_or_stand_in(site.id.get()).skips() => None,
                    _ if is_held_across_await && is_running() => {
                        begin_held(lease, site, one_in, None)
                    }
                    _ => begin_unskipped(lease, site, one_in),
                }
            }
        };
        let mut region = Self(Gate::new(open));
        if let Some(tag) = tag {
            region.tag(tag);
        }
        region
    }

    /// Gives the call a number of your own, such as a request's id. It is shown with the slowest
    /// calls and in the trace. A later tag replaces it.
    #[inline]
    pub fn tag(&mut self, tag: u64) {
        if let Some(Some((frame, _))) = self.0.open() {
            frame::set_tag(frame, tag);
        }
    }

    /// Ends the call.
    #[inline(always)]
    pub fn end(self) {
        ManuallyDrop::new(self).finish();
    }

    /// For a caller that will [`end`] it.
    #[inline(always)]
    pub(crate) fn into_parts(self) -> Open {
        ManuallyDrop::new(self).0.open().copied().flatten()
    }

    #[inline(always)]
    fn finish(&self) {
        if let Some(Some((frame, key))) = self.0.open() {
            end(frame, *key);
        }
    }
}

impl Drop for Region {
    #[inline(always)]
    fn drop(&mut self) {
        self.finish();
    }
}

#[cold]
#[inline(never)]
fn begin_unskipped(lease: Option<Lease>, site: &'static Site, one_in: u32) -> Open {
    if is_running() { begin(lease, site, one_in) } else { None }
}

#[inline(never)]
fn begin(lease: Option<Lease>, site: &'static Site, one_in: u32) -> Open {
    let (thread, slot, flags) = choose(lease, site, one_in)?;
    Some((begin_at(thread, slot, flags, None)?, thread.key()))
}

/// For a scope that is held across `.await`. Other tasks run before it ends, and may enter the same site.
#[cold]
#[inline(never)]
pub(crate) fn begin_held(
    lease: Option<Lease>,
    site: &'static Site,
    one_in: u32,
    tag: Option<u64>,
) -> Open {
    let (thread, slot, _) = choose(lease, site, one_in)?;
    add_from_one_thread(&slot.held_across_await, 1);
    let frame = begin_at(thread, slot, Flags::UNORDERED | Flags::TRANSPARENT | Flags::SPLIT, tag)?;
    frame::mark(frame, Measures::ALL, Measures::NONE);
    Some((frame, thread.key()))
}

/// Where and how to measure a call, unless it is not the one in N.
#[inline(always)]
fn choose(
    lease: Option<Lease>,
    site: &'static Site,
    one_in: u32,
) -> Option<(Attached, OwnSlot, Flags)> {
    let thread = thread_for(lease.map(RecorderRef::new), site, Hit::Call)?;
    let slot = slot_of(thread, site)?;
    let mut flags = Flags::REGION;
    flags.set(Flags::BEGAN_INSIDE, slot.is_open(thread.key()));
    flags.set(Flags::TRANSPARENT, one_in > 1);
    (one_in <= 1 || sampling::chooses(thread.memory(), &slot, one_in))
        .then_some((thread, slot, flags))
}

/// Begins a call that [`end`] will end.
#[inline(always)]
pub(crate) fn begin_at(
    thread: Attached,
    slot: OwnSlot,
    flags: Flags,
    tag: Option<u64>,
) -> Option<&'static Frame> {
    add_from_one_thread(&slot.regions_begun, 1);
    let equipment = thread.equipment();
    let frame = (equipment.measurer.begin)(thread, slot, flags);
    match (frame, tag) {
        (Some(frame), Some(tag)) => frame::set_tag(frame, tag),
        (None, _) => equipment.shared.store.count_unattached(slot.site.get(), Hit::EndOfRegion),
        _ => {}
    }
    frame
}

#[inline(never)]
pub(crate) extern "C" fn end(frame: &'static Frame, key: Key) {
    let count_as_unattached = |slot: &Slot, _| {
        if let Some(shared) = SHARED.get() {
            shared.store.count_unattached(slot.site.get(), Hit::EndOfRegion);
        }
    };
    if let Some((thread, slot)) = frame::unlock(frame, key, count_as_unattached) {
        frame::end(thread, slot, frame, None);
        add_from_one_thread(&slot.regions_ended, 1);
    }
}
