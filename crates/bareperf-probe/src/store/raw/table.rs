//! Each thread's table of slots, and the part of a slot that only that thread touches.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::offset_of;
use core::ops::Deref;
use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, compiler_fence};

use super::memory::{Link, Zeroed, address_of, at};
use super::seat::{Attached, Key, Room};
use crate::MAX_EVENTS;
use crate::registry::site_capacity;
use crate::store::Slot;
use crate::sync::{AtomicU64, word_holds};

/// A position in every thread's table of slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteId(u32);

impl SiteId {
    /// That of a site which has never been hit. No thread has a slot for it.
    pub(crate) const UNASSIGNED: Self = Self(0);

    pub(crate) fn new(index: usize) -> Option<Self> {
        if index < site_capacity() { u32::try_from(index).ok().map(Self) } else { None }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub(crate) struct IdCell(AtomicU32);

// SAFETY: an atomic, and 0 is `UNASSIGNED`.
unsafe impl Zeroed for IdCell {}

impl IdCell {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> SiteId {
        SiteId(self.0.load(Relaxed))
    }

    pub(crate) fn set(&self, id: SiteId) {
        self.0.store(id.0, Relaxed);
    }
}

/// What ties a slot to its thread, and to the scope that is open on it.
#[repr(C)]
pub(crate) struct Claim {
    /// The key of the thread whose scope is open here, or 0.
    pub(super) opened_by: AtomicU64,
    room: Link<Room>,
    /// The time and the counts at which a scope on the quick path opened. As they are not atomic, the
    /// compiler can fold their loads into the subtractions.
    begin: [Cell<u64>; 1 + MAX_EVENTS],
}

// SAFETY: the cells are reached only through an `OwnSlot`, so they fall under the third rule.
unsafe impl Sync for Claim {}
// SAFETY: zeros are valid for each field.
unsafe impl Zeroed for Claim {}

impl Claim {
    pub(crate) fn is_held(&self) -> bool {
        self.opened_by.load(Relaxed) != 0
    }

    /// For a scope whose thread has detached, so that the slot may be another's by now.
    pub(crate) fn give_up(&self, key: Key) {
        let _ = self.opened_by.compare_exchange(key.original(), 0, Relaxed, Relaxed);
    }
}

impl core::fmt::Debug for Claim {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("Claim")
    }
}

/// A slot of the calling thread's own seat. It is held no longer than an [`Attached`].
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct OwnSlot(&'static Slot, PhantomData<Key>);

impl Deref for OwnSlot {
    type Target = Slot;

    #[inline(always)]
    fn deref(&self) -> &Slot {
        self.0
    }
}

impl OwnSlot {
    /// The slot and its thread, unless that has detached or forked since it got this key.
    #[inline(always)]
    pub(crate) fn unlock(slot: &'static Slot, key: Key) -> Option<(Attached, Self)> {
        Some((key.unlock(slot.claim.room.get()?)?, Self(slot, PhantomData)))
    }

    #[inline(always)]
    pub(crate) fn shared(self) -> &'static Slot {
        self.0
    }

    #[inline(always)]
    pub(crate) fn begin(&self) -> &[Cell<u64>; 1 + MAX_EVENTS] {
        &self.0.claim.begin
    }

    #[inline(always)]
    pub(crate) fn is_open(self, key: Key) -> bool {
        const OPENED_BY: usize = offset_of!(Slot, claim.opened_by);
        // SAFETY: that field is an atomic word.
        unsafe { word_holds::<OPENED_BY, false>(ptr::from_ref(self.0).cast(), key.get()) }
    }

    /// A signal handler that comes between the test and this has closed its own scope again.
    #[inline(always)]
    pub(crate) fn open(self, key: Key) {
        self.claim.opened_by.store(key.get(), Relaxed);
        compiler_fence(SeqCst);
    }

    #[inline(always)]
    pub(crate) fn close(self) {
        compiler_fence(SeqCst);
        self.claim.opened_by.store(0, Relaxed);
    }
}

impl Attached {
    /// The distance from the room to the site's slot.
    #[inline(always)]
    fn entry(self, site: SiteId) -> &'static AtomicU64 {
        let table = at::<AtomicU64>(address_of(self.room()) + size_of::<Room>() as u64);
        // SAFETY: the table follows the room, and has an entry for every id.
        unsafe { &*table.add(site.index()) }
    }

    /// The site's slot. Before its first hit, one that is always open and never skips a call.
    #[inline(always)]
    pub(crate) fn slot_or_stand_in(self, site: SiteId) -> OwnSlot {
        let address = address_of(self.room()).wrapping_add(self.entry(site).load(Relaxed));
        // SAFETY: the distance leads to a slot from `adopt`, or with 0 to the room's first field.
        OwnSlot(unsafe { &*at(address) }, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn slot(self, site: SiteId) -> Option<OwnSlot> {
        Some(self.slot_or_stand_in(site)).filter(|slot| !ptr::eq(slot.0, &self.room().stand_in))
    }

    /// Makes a new slot this seat's one for the site. `None` if it is some seat's already.
    pub(crate) fn adopt(self, site: SiteId, slot: &'static Slot) -> Option<OwnSlot> {
        slot.claim.room.replace(None, self.room()).then(|| {
            self.entry(site).store(address_of(slot).wrapping_sub(address_of(self.room())), Release);
            OwnSlot(slot, PhantomData)
        })
    }
}

/// How a scope ends: a function and its argument, which come back from a call in two registers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Closing(*const (), unsafe extern "C" fn(*const (), Key));

impl Closing {
    #[inline(always)]
    pub(crate) fn new<T>(close: extern "C" fn(&'static T, Key), argument: &'static T) -> Self {
        type Typed<T> = extern "C" fn(&'static T, Key);
        type Untyped = unsafe extern "C" fn(*const (), Key);
        // SAFETY: a reference is passed just as a pointer is, and the two stay together.
        let close = unsafe { core::mem::transmute::<Typed<T>, Untyped>(close) };
        Self(core::ptr::from_ref(argument).cast(), close)
    }

    #[inline(always)]
    pub(crate) fn run(self, key: Key) {
        // SAFETY: `new` paired them.
        unsafe { self.1(self.0, key) }
    }
}
