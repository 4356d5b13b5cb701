//! Each thread's totals.
//!
//! A block belongs to one thread at a time, so no cache line is shared. It is never freed: when its
//! thread detaches it passes to the next, totals and all, so memory follows the peak number of threads.

#![allow(
    unsafe_code,
    reason = "a list that only grows, and counters that only their thread touches"
)]

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, compiler_fence};

use bareperf_linux::MappedVec;

use crate::clock::Clock;
use crate::thread_events::ThreadEvents;
use crate::{MAX_EVENTS, ProbeError, Site};

/// One site's sums, which only grow. `T` is atomic in a block, and plain in a report.
#[derive(Debug, Default)]
pub(crate) struct Sums<T> {
    /// A scope's outermost calls, or how often a branch was taken.
    pub(crate) hits: T,
    /// A scope's recursive calls, or how often a branch was not taken.
    pub(crate) other_hits: T,
    pub(crate) ticks: T,
    pub(crate) events: [T; MAX_EVENTS],
    /// The calls in which each event was counted. A reset can fall between two sums of one call, so
    /// `hits` cannot tell.
    pub(crate) counted: [T; MAX_EVENTS],
    /// The calls in which it was not.
    pub(crate) missed: [T; MAX_EVENTS],
    /// The calls in which it was estimated.
    pub(crate) scaled: [T; MAX_EVENTS],
    pub(crate) unattached: T,
}

macro_rules! each_sum {
    ($sums:expr, $($borrow:tt)+) => {
        [$($borrow)+ $sums.hits, $($borrow)+ $sums.other_hits, $($borrow)+ $sums.ticks, $($borrow)+ $sums.unattached]
            .into_iter()
            .chain($($borrow)+ $sums.events)
            .chain($($borrow)+ $sums.counted)
            .chain($($borrow)+ $sums.missed)
            .chain($($borrow)+ $sums.scaled)
    };
}

impl<T> Sums<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        each_sum!(self, &)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        each_sum!(self, &mut)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Slot {
    /// Whether a scope of this site is open on the thread.
    pub(crate) is_open: AtomicBool,
    pub(crate) sums: Sums<AtomicU64>,
}

/// A slot for each site.
pub(crate) fn new_slots() -> Result<MappedVec<Slot>, ProbeError> {
    let mut slots = MappedVec::new();
    Site::all()
        .iter()
        .try_for_each(|_| slots.push(Slot::default()))
        .map_err(ProbeError::no_memory)?;
    Ok(slots)
}

/// A reference that any thread may set and get.
#[derive(Debug)]
pub(crate) struct Published<T: Sync + 'static>(AtomicPtr<T>);

impl<T: Sync> Published<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub(crate) fn set(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: only `&'static T` are ever stored.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

static NEWEST: Published<Block> = Published::new();

#[derive(Debug)]
pub(crate) struct Block {
    older: Published<Block>,
    is_taken: AtomicBool,
    /// Changes when a thread lets go, which voids its leases.
    generation: AtomicU64,
    events: UnsafeCell<ThreadEvents>,
    pub(crate) clock: Clock,
    pub(crate) sites: &'static [Site],
    pub(crate) slots: &'static [Slot],
}

// SAFETY: `events` is reached only through an `Owner` or a valid `Lease`, which stay on the thread
// that took the block. Everything else is atomic or constant.
unsafe impl Sync for Block {}

impl Block {
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        core::iter::successors(NEWEST.get(), |block| block.older.get())
    }

    fn take_free() -> Option<&'static Self> {
        Self::all()
            .find(|block| !block.is_taken.load(Relaxed) && !block.is_taken.swap(true, Acquire))
    }

    fn take_new(clock: Clock) -> Result<&'static Self, ProbeError> {
        let mut memory = MappedVec::new();
        memory.reserve_one().map_err(ProbeError::no_memory)?;
        let (older, events, slots) =
            (Published::new(), ThreadEvents::none().into(), new_slots()?.leak());
        let block = Self {
            older,
            is_taken: true.into(),
            generation: 0.into(),
            events,
            clock,
            sites: Site::all(),
            slots,
        };
        memory.push(block).map_err(ProbeError::no_memory)?;
        let block = memory.leak().first().ok_or(ProbeError::NoMemory)?;
        let link = |older: *mut Self| {
            block.older.0.store(older, Release);
            Some(ptr::from_ref(block).cast_mut())
        };
        let _ = NEWEST.0.fetch_update(AcqRel, Acquire, link);
        Ok(block)
    }
}

/// A thread's hold on a block. Dropping it closes the thread's counters, and passes the block on.
#[derive(Debug)]
pub(crate) struct Owner(Lease);

/// A reference to a thread's block, which cannot leave the thread and is harmless once stale.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease {
    block: &'static Block,
    generation: u64,
    this_thread: PhantomData<*const ()>,
}

impl Owner {
    pub(crate) fn new(clock: Clock, events: ThreadEvents) -> Result<Self, ProbeError> {
        let block = Block::take_free().map_or_else(|| Block::take_new(clock), Ok)?;
        // SAFETY: this thread has just taken the block, and no valid lease exists yet.
        unsafe { *block.events.get() = events };
        Ok(Self(Lease {
            block,
            generation: block.generation.load(Relaxed),
            this_thread: PhantomData,
        }))
    }

    #[inline]
    pub(crate) fn lease(&self) -> Lease {
        self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let block = self.0.block;
        block.generation.fetch_add(1, Relaxed);
        // A signal handler on this thread must see its lease void before the counters go.
        compiler_fence(SeqCst);
        // SAFETY: every lease is void, and no borrow through one outlasts `Lease::with`, whose
        // callers never drop an owner.
        unsafe { *block.events.get() = ThreadEvents::none() };
        block
            .slots
            .iter()
            .filter(|slot| slot.is_open.load(Relaxed))
            .for_each(|slot| slot.is_open.store(false, Relaxed));
        block.is_taken.store(false, Release);
    }
}

impl Lease {
    /// `None` if the thread has detached. `act` must not detach it.
    #[inline(always)]
    pub(crate) fn with<R>(self, act: impl FnOnce(&'static Block, &ThreadEvents) -> R) -> Option<R> {
        let is_valid = self.block.generation.load(Relaxed) == self.generation;
        // SAFETY: the generation shows that this thread still owns the block, and only it can
        // change that.
        is_valid.then(|| act(self.block, unsafe { &*self.block.events.get() }))
    }
}
