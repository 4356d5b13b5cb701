//! Each thread's mapping, and who may touch it.
//!
//! ```text
//! | Seat: the counters, copied by a fork | Room: wiped by a fork | the table of slots, wiped too |
//! ```
//!
//! A child needs its copy of the seats to close its parent's descriptors.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::{MaybeUninit, offset_of};
use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::compiler_fence;

use bareperf::Tid;
use bareperf_linux::LARGEST_PAGE;

use super::memory::{Link, address_of, at, zeroed};
use crate::equipment::Equipment;
use crate::registry::site_capacity;
use crate::store::Slot;
use crate::store::thread::ThreadMemory;
use crate::sync::{AtomicU64, current_pid, current_tid, has_exited, map_zeros, word_holds};

/// For `holder` and `equipped_in`: no one, or someone who is changing it.
const NONE: u64 = 0;
const CHANGING: u64 = u64::MAX;
/// Keys count up from 1, and so never have this bit.
const ELSEWHERE: u64 = 1 << 63;

struct Seat {
    older: Link<Seat>,
    seats: Link<Seats>,
    /// The key of the lease on it.
    holder: AtomicU64,
    keeper: AtomicU64,
    /// The number of the process that opened the equipment.
    equipped_in: AtomicU64,
    equipment: UnsafeCell<MaybeUninit<Equipment>>,
}

// SAFETY: the rest is atomic, and the equipment falls under the third rule.
unsafe impl Sync for Seat {}

static_assertions::const_assert!(size_of::<Seat>() <= LARGEST_PAGE);

zeroed! {
    pub(crate) struct Room {
        /// Where a table entry of 0 leads, which spares the probes a test.
        pub(super) stand_in: Slot,
        /// The key that hits compare. Shut-down clears it, while `key` lets open scopes finish.
        gate: AtomicU64,
        key: AtomicU64,
        tid: AtomicU64,
        memory: ThreadMemory,
    }
}

/// One that no key unlocks, which spares a test for none.
// SAFETY: it is valid as zeros.
pub(crate) static NO_ROOM: Room = unsafe { core::mem::zeroed() };

zeroed! {
    /// What tells this process from those it was forked from.
    pub(crate) struct Process {
        number: AtomicU64,
        pid: AtomicU64,
        /// Where the search for exited threads goes on.
        last_checked: Link<Seat>,
    }
}

/// Who releases a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keeper {
    Itself,
    /// Its thread may exit without a chance to, and then another thread does.
    #[cfg_attr(
        not(feature = "threads"),
        allow(dead_code, reason = "only a first hit is so unsure")
    )]
    Anyone,
}

#[derive(Debug)]
pub(crate) struct Seats {
    newest: Link<Seat>,
    /// Never less than the number of free seats. While it is 0, a new thread need not search.
    free: AtomicU64,
    /// The last number given to a key or a process. A child goes on from its parent's.
    last_number: AtomicU64,
    process: &'static Process,
}

/// Names one attachment of one thread.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Key(u64, PhantomData<*const ()>);

/// A thread's claim to a seat, which is harmless once stale.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Lease(&'static Room, Key);

/// A lease that has just been found valid.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Attached(Lease);

impl Seats {
    pub(crate) fn new(process: &'static Process) -> Self {
        Self {
            newest: Link::new(),
            free: AtomicU64::new(0),
            last_number: AtomicU64::new(0),
            process,
        }
    }

    fn all(&self) -> impl Iterator<Item = &'static Seat> + use<> {
        self.newest.iter(|seat| &seat.older)
    }

    pub(crate) fn threads(&self) -> impl Iterator<Item = &'static ThreadMemory> + use<> {
        self.all().map(|seat| &seat.room().memory)
    }

    fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed) + 1
    }

    /// This process's number. The first call in a forked child closes the parent's counters.
    pub(crate) fn enter_process(&self) -> u64 {
        if let known @ 1.. = self.process.number.load(Acquire) {
            return known;
        }
        self.process.pid.store(current_pid().get().into(), Relaxed);
        let number = self.next_number();
        if let Err(known) = self.process.number.compare_exchange(0, number, AcqRel, Acquire) {
            return known;
        }
        for seat in self.all() {
            let process = seat.equipped_in.load(Relaxed);
            // SAFETY: it was opened in another process, so the room's key is wiped.
            if process != NONE && process != number && unsafe { seat.unequip(process) } {
                seat.equipped_in.store(NONE, Release);
            }
        }
        number
    }

    /// Whether the caller only borrows this memory, as a child of `vfork` does.
    pub(crate) fn is_borrowed(&self) -> bool {
        self.enter_process();
        self.process.pid.load(Relaxed) != u64::from(current_pid().get())
    }

    /// A seat for the calling thread, not yet equipped. `None` if there is no memory.
    pub(crate) fn take(&'static self, keeper: Keeper) -> Option<Lease> {
        self.release_exited();
        let key = self.next_number();
        let is_now_ours = |seat: &&Seat| {
            seat.holder.load(Relaxed) == NONE
                && seat.holder.compare_exchange(NONE, key, Acquire, Relaxed).is_ok()
        };
        let seat = match self.all().take_while(|_| self.free.load(Relaxed) != 0).find(is_now_ours) {
            Some(seat) => {
                self.free.fetch_sub(1, Relaxed);
                seat
            }
            None => self.add(key)?,
        };
        seat.keeper.store(keeper as u64, Relaxed);
        Some(Lease(seat.room(), Key(key, PhantomData)))
    }

    fn add(&'static self, key: u64) -> Option<&'static Seat> {
        let table = site_capacity().checked_mul(size_of::<u64>())?;
        let start =
            map_zeros(table.checked_add(LARGEST_PAGE + size_of::<Room>())?, LARGEST_PAGE).ok()?;
        // SAFETY: the mapping is aligned, large enough and stays, and zeros are valid for each field.
        let seat = unsafe { &*at::<Seat>(address_of(start.as_ptr())) };
        seat.seats.set(self);
        seat.holder.store(key, Relaxed);
        self.newest.push(seat, &seat.older);
        Some(seat)
    }

    /// Looks at two seats for each one taken, so those that were left behind cannot pile up.
    fn release_exited(&self) {
        for _ in 0..2 {
            let next = self.process.last_checked.get().and_then(|seat| seat.older.get());
            let Some(seat) = next.or(self.newest.get()) else { return };
            self.process.last_checked.set(seat);
            let key = seat.room().key.load(Acquire);
            if key != NONE
                && seat.keeper.load(Relaxed) == Keeper::Anyone as u64
                && has_exited(Tid::new(seat.room().tid.load(Relaxed) as u32))
                && !self.is_borrowed()
            {
                // SAFETY: the thread with that key has exited. If the seat has passed on, nothing happens.
                unsafe { seat.release(key) };
            }
        }
    }

    /// Makes every later hit fail the test of its key.
    pub(crate) fn close_gates(&self) {
        for seat in self.all() {
            seat.room().gate.store(NONE, SeqCst);
        }
    }
}

impl Seat {
    fn room(&self) -> &'static Room {
        // SAFETY: every seat comes from `add`, which maps a room there.
        unsafe { &*at(address_of(self) + LARGEST_PAGE as u64) }
    }

    /// Marks the equipment as changing, if it is still of that process or still none, and drops it.
    ///
    /// # Safety
    /// No `Attached` of this seat may be in use, nor come to be until it is equipped again.
    unsafe fn unequip(&self, process: u64) -> bool {
        let is_ours = process != CHANGING
            && self.equipped_in.compare_exchange(process, CHANGING, Acquire, Relaxed).is_ok();
        if is_ours && process != NONE {
            // SAFETY: a process's number shows that it is there, and the mark keeps others away.
            unsafe { (*self.equipment.get()).assume_init_drop() };
        }
        is_ours
    }

    /// # Safety
    /// The thread with that key must be the caller, or have exited.
    unsafe fn release(&self, key: u64) {
        if self.holder.compare_exchange(key, CHANGING, Acquire, Relaxed).is_err() {
            return;
        }
        self.room().gate.store(NONE, Relaxed);
        self.room().key.store(NONE, Relaxed);
        // A signal handler on this thread must find its key void before the counters go.
        compiler_fence(SeqCst);
        // SAFETY: the key is void. If another thread of a child is closing it, the seat stays taken.
        if unsafe { self.unequip(self.equipped_in.load(Relaxed)) }
            && let Some(seats) = self.seats.get()
        {
            self.equipped_in.store(NONE, Release);
            seats.free.fetch_add(1, Relaxed);
            self.holder.store(NONE, Release);
        }
    }
}

impl Key {
    /// No room ever holds it.
    pub(crate) const VOID: Self = Self(CHANGING, PhantomData);

    #[inline(always)]
    pub(crate) fn get(self) -> u64 {
        self.0
    }

    /// One that unlocks nothing, but can still give up what this one holds.
    #[cfg_attr(not(feature = "threads"), allow(dead_code, reason = "only C can move a key"))]
    pub(crate) fn on_another_thread(self) -> Self {
        Self(self.0 | ELSEWHERE, PhantomData)
    }

    /// The number that its own thread knows it by.
    pub(super) fn original(self) -> u64 {
        self.0 & !ELSEWHERE
    }

    /// The thread, unless it has detached or forked since it got this key.
    #[inline(always)]
    pub(crate) fn unlock(self, room: &'static Room) -> Option<Attached> {
        // SAFETY: that field is an atomic word.
        let holds_it = unsafe {
            word_holds::<{ offset_of!(Room, key) }, true>(ptr::from_ref(room).cast(), self.0)
        };
        holds_it.then_some(Attached(Lease(room, self)))
    }
}

impl Lease {
    /// `None` if the thread has detached or forked, or the probes have shut down.
    #[inline(always)]
    pub(crate) fn for_hit(self) -> Option<Attached> {
        // SAFETY: that field is an atomic word.
        let holds_it = unsafe {
            word_holds::<{ offset_of!(Room, gate) }, true>(ptr::from_ref(self.0).cast(), self.1.0)
        };
        holds_it.then_some(Attached(self))
    }

    #[inline(always)]
    pub(crate) fn key(self) -> Key {
        self.1
    }

    /// `None` if the thread has detached or forked.
    #[inline(always)]
    pub(crate) fn attached(self) -> Option<Attached> {
        self.1.unlock(self.0)
    }

    #[inline(always)]
    fn seat(self) -> &'static Seat {
        // SAFETY: only the room of a seat ever holds a key.
        unsafe { &*at(address_of(self.0).wrapping_sub(LARGEST_PAGE as u64)) }
    }

    /// Whether the seat is this thread's, but has no counters in this process.
    pub(crate) fn needs_equipment(self) -> bool {
        self.seat().holder.load(Relaxed) == self.1.0 && self.attached().is_none()
    }

    /// Gives the seat what `open` returns, if it needs that. `open` must not release it.
    pub(crate) fn equip(
        self,
        open: impl FnOnce(&'static ThreadMemory) -> Option<Equipment>,
    ) -> Option<Attached> {
        let Self(room, key) = self;
        let seat = self.seat();
        let process = seat.seats.get()?.enter_process();
        // SAFETY: only this thread has the seat's key, and the room does not hold it.
        if !self.needs_equipment() || !unsafe { seat.unequip(seat.equipped_in.load(Relaxed)) } {
            return None;
        }
        let Some(equipment) = open(&room.memory) else {
            seat.equipped_in.store(NONE, Release);
            return None;
        };
        // SAFETY: the mark from `unequip` keeps others away.
        unsafe { (*seat.equipment.get()).write(equipment) };
        seat.equipped_in.store(process, Release);
        room.stand_in.claim.opened_by.store(key.0, Relaxed);
        room.tid.store(current_tid().get().into(), Relaxed);
        room.key.store(key.0, Release);
        room.gate.store(key.0, SeqCst);
        Some(Attached(self))
    }

    /// Closes the counters and passes the seat on, unless that has happened already.
    pub(crate) fn release(self) {
        // SAFETY: a key cannot leave its thread.
        unsafe { self.seat().release(self.1.0) };
    }
}

impl Attached {
    #[inline(always)]
    pub(crate) fn lease(self) -> Lease {
        self.0
    }

    #[inline(always)]
    pub(crate) fn key(self) -> Key {
        self.0.1
    }

    #[inline(always)]
    pub(crate) fn room(self) -> &'static Room {
        self.0.0
    }

    #[inline(always)]
    pub(crate) fn memory(self) -> &'static ThreadMemory {
        &self.room().memory
    }

    #[inline]
    pub(crate) fn tid(self) -> Tid {
        Tid::new(self.room().tid.load(Relaxed) as u32)
    }

    #[inline(always)]
    pub(crate) fn equipment(&self) -> &Equipment {
        // SAFETY: the third rule.
        unsafe { (*self.0.seat().equipment.get()).assume_init_ref() }
    }
}
