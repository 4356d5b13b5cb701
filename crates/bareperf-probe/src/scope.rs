//! What `scope!` does: a call from here to the end of a block.

use core::mem::MaybeUninit;

use bareperf_linux::arch::add_from_one_thread;

use crate::attach::after_a_miss;
use crate::frame::{self, Flags};
use crate::setup::{SHARED, is_running};
use crate::store::{Attached, Closing, Frame, Hit, Key, Lease, OwnSlot, Slot};
use crate::{RecorderRef, Region, Site, on_fiber, region};

// The C convention tells the compiler that these never unwind, which spares each site a landing pad.
pub(crate) type Opener = extern "C" fn(Attached, &'static Site) -> Closing;

/// An open scope, which drop closes.
#[derive(Debug)]
pub struct Scope(Option<(Closing, Key)>);

impl Scope {
    /// Before set-up this is a load and a branch, and the recorder is not looked for.
    #[inline(always)]
    pub fn enter(
        site: &'static Site,
        tag: Option<u64>,
        is_held_across_await: bool,
        recorder: impl FnOnce() -> Option<RecorderRef>,
    ) -> Self {
        if !is_running() {
            return Self(None);
        } else if is_held_across_await {
            let open = region::begin_held(recorder().and_then(RecorderRef::lease), site, 1, tag);
            return Self(open.map(|(frame, key)| (Closing::new(region::end, frame), key)));
        }
        let lease = recorder().and_then(RecorderRef::lease);
        match lease.and_then(Lease::for_hit) {
            Some(thread) => Self(Some((open_as_equipped(thread, site, tag), thread.key()))),
            None => Self(Some(open_after_a_miss(lease, site, tag)).zip(lease.map(Lease::key))),
        }
    }

    /// The same where the one in N is known only at run time. With 0 or 1, every call is measured.
    #[inline]
    pub fn enter_one_in(
        site: &'static Site,
        one_in: u32,
        tag: Option<u64>,
        recorder: Option<RecorderRef>,
    ) -> Self {
        if one_in <= 1 {
            return Self::enter(site, tag, false, || recorder);
        }
        Self::as_region(site, one_in, tag, recorder)
    }

    /// A call that is measured by itself, as a region is, whatever else is open on its site.
    #[inline]
    pub fn as_region(
        site: &'static Site,
        one_in: u32,
        tag: Option<u64>,
        recorder: Option<RecorderRef>,
    ) -> Self {
        let open = Region::begin(site, Some(one_in), tag, false, || recorder).into_parts();
        Self(open.map(|(frame, key)| (Closing::new(region::end, frame), key)))
    }
}

#[cfg(feature = "threads")]
impl Scope {
    /// For a caller that will run the closing itself.
    #[inline(always)]
    pub(crate) fn into_parts(mut self) -> (Closing, Key) {
        self.0.take().unwrap_or((nothing_to_close(), Key::VOID))
    }
}

/// Whether two variables, which were declared one after the other, are fields of a future.
///
/// A variable that lives across an `.await` is kept in its future, where one of no size has the same
/// address as the byte after it. On the stack each variable has an address of its own. The compiler
/// knows which it is, so this costs nothing. No layout is promised, so tests keep watch on it, both
/// optimised and not.
#[inline(always)]
pub fn is_held_across_await(nothing: &(), byte: &MaybeUninit<u8>) -> bool {
    core::ptr::addr_eq(nothing, byte)
}

#[inline(always)]
fn open_as_equipped(thread: Attached, site: &'static Site, tag: Option<u64>) -> Closing {
    match tag {
        Some(tag) if thread.equipment().shared.keeps_calls() => open_tagged(thread, site, tag),
        _ => (thread.equipment().opener)(thread, site),
    }
}

/// Kept apart, since joining the usual path any earlier would cost that a test.
#[cold]
#[inline(never)]
fn open_after_a_miss(lease: Option<Lease>, site: &'static Site, tag: Option<u64>) -> Closing {
    match after_a_miss(lease, site, Hit::Call) {
        Some(thread) => open_as_equipped(thread, site, tag),
        None => nothing_to_close(),
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((closing, key)) = self.0 {
            closing.run(key);
        }
    }
}

/// The thread's slot for a site. If there is no memory for it, the call counts as unattached.
#[inline]
pub(crate) fn slot_of(thread: Attached, site: &'static Site) -> Option<OwnSlot> {
    thread.equipment().shared.store.slot(thread, site.id()?, Hit::Call)
}

/// The opener for any thread, with any options.
pub(crate) extern "C" fn open_with_frame(thread: Attached, site: &'static Site) -> Closing {
    open(thread, site, None)
}

#[inline(never)]
extern "C" fn open_tagged(thread: Attached, site: &'static Site, tag: u64) -> Closing {
    open(thread, site, Some(tag))
}

#[inline(always)]
fn open(thread: Attached, site: &'static Site, tag: Option<u64>) -> Closing {
    match slot_of(thread, site) {
        Some(slot) if thread.equipment().shared.store.shape.has_fibers => {
            open_on_fiber(thread, slot, tag)
        }
        Some(slot) if slot.is_open(thread.key()) => open_recursive(thread, slot, tag),
        Some(slot) => open_outermost(thread, slot, tag),
        None => nothing_to_close(),
    }
}

#[inline(always)]
fn begin(
    thread: Attached,
    slot: OwnSlot,
    flags: Flags,
    tag: Option<u64>,
) -> Option<&'static Frame> {
    let frame = (thread.equipment().measurer.begin)(thread, slot, flags)?;
    if let Some(tag) = tag {
        frame::set_tag(frame, tag);
    }
    Some(frame)
}

#[inline(always)]
pub(crate) fn open_outermost(thread: Attached, slot: OwnSlot, tag: Option<u64>) -> Closing {
    slot.open(thread.key());
    match begin(thread, slot, Flags::empty(), tag) {
        Some(frame) => Closing::new(close_outermost, frame),
        None => Closing::new(abandon, slot.shared()),
    }
}

/// A recursive call adds nothing to its site's totals. But what it costs is not its parent's own.
pub(crate) fn open_recursive(thread: Attached, slot: OwnSlot, tag: Option<u64>) -> Closing {
    add_from_one_thread(&slot.recursive_calls, 1);
    if thread.equipment().shared.follows_nesting
        && let Some(frame) = begin(thread, slot, Flags::RECURSIVE, tag)
    {
        return Closing::new(close_recursive, frame);
    }
    nothing_to_close()
}

/// It marks no slot, since other fibers use that too, and it may end on another thread.
#[inline(never)]
fn open_on_fiber(thread: Attached, slot: OwnSlot, tag: Option<u64>) -> Closing {
    if on_fiber::has_open_scope(thread.memory().strand(), slot.site.get()) {
        return open_recursive(thread, slot, tag);
    }
    match region::begin_at(thread, slot, Flags::LINKED, tag) {
        Some(frame) => Closing::new(region::end, frame),
        None => nothing_to_close(),
    }
}

pub(crate) fn nothing_to_close() -> Closing {
    extern "C" fn do_nothing(_: &'static u8, _: Key) {}
    Closing::new(do_nothing, &0)
}

extern "C" fn close_outermost(frame: &'static Frame, key: Key) {
    if let Some((thread, slot)) = frame::unlock(frame, key, |slot, key| abandon(slot, key)) {
        frame::end(thread, slot, frame, None);
        slot.close();
    }
}

extern "C" fn close_recursive(frame: &'static Frame, key: Key) {
    if let Some((thread, slot)) = frame::unlock(frame, key, |_, _| ()) {
        frame::end(thread, slot, frame, None);
    }
}

/// Counts a call that cannot be measured as unattached. In a forked child the slot is wiped, and a
/// call that began in the parent counts nowhere.
#[cold]
#[inline(never)]
pub(crate) extern "C" fn abandon(slot: &'static Slot, key: Key) {
    slot.claim.give_up(key);
    if let Some(shared) = SHARED.get() {
        shared.store.count_unattached(slot.site.get(), Hit::Call);
    }
}
