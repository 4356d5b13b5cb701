//! Each thread's totals, and who may touch its counters.
//!
//! A block belongs to one thread at a time, so no cache line is shared. It is never freed: when its
//! thread detaches it passes to the next, totals and all, so memory follows the peak number of threads.

#![allow(unsafe_code, reason = "counters that only their thread touches")]

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, compiler_fence};

use bareperf_linux::arch::add_from_one_thread;
use bareperf_linux::{MappedVec, PagesView};

use crate::clock::Clock;
use crate::probe::{Opener, count_unattached, opener};
use crate::published::Published;
use crate::slot::{Slot, for_each_site};
use crate::sums::Sums;
use crate::thread_events::ThreadEvents;
use crate::{ProbeError, Site};

static_assertions::const_assert!(size_of::<Slot>().is_multiple_of(size_of::<Site>()));

static NEWEST: Published<Block> = Published::new();
/// Never less than the number of free blocks. While it is 0, a new thread need not search.
static FREE: AtomicUsize = AtomicUsize::new(0);

/// What a thread has while it is attached.
#[derive(Debug)]
struct Private {
    events: ThreadEvents,
    /// Those of `events`, or none.
    pages: PagesView,
    opener: Opener,
}

impl Private {
    fn new(events: ThreadEvents, clock: &Clock) -> Self {
        let (fast_events, pages) = events.in_registers().filter(|_| clock.uses_counter).unzip();
        Self { events, pages: pages.unwrap_or_else(PagesView::empty), opener: opener(fast_events) }
    }
}

#[derive(Debug)]
pub(crate) struct Block {
    older: Published<Block>,
    is_taken: AtomicBool,
    /// Changes when a thread lets go, which voids its leases.
    generation: AtomicU64,
    private: UnsafeCell<Private>,
    clock: Clock,
    sites: &'static [Site],
    bytes_of_sites: usize,
    slots: &'static [Slot],
}

// SAFETY: `private` and the slots' cells are reached only through an `Owner` or an `Attached`, which
// stay on the thread that took the block. Everything else is atomic or constant.
unsafe impl Sync for Block {}

impl Block {
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        core::iter::successors(NEWEST.get(), |block| block.older.get())
    }

    /// Those of the site at this index.
    pub(crate) fn sums(&self, site: usize) -> Option<&Sums<AtomicU64>> {
        self.slots.get(site).map(|slot| &slot.sums)
    }

    fn take_free() -> Option<&'static Self> {
        Self::all()
            .take_while(|_| FREE.load(Relaxed) != 0)
            .find(|block| !block.is_taken.load(Relaxed) && !block.is_taken.swap(true, Acquire))
            .inspect(|_| _ = FREE.fetch_sub(1, Relaxed))
    }

    fn take_new(clock: Clock) -> Result<&'static Self, ProbeError> {
        let mut memory = MappedVec::new();
        memory.reserve(1).map_err(ProbeError::no_memory)?;
        let block = Self {
            older: Published::new(),
            is_taken: true.into(),
            generation: 0.into(),
            private: Private::new(ThreadEvents::none(), &clock).into(),
            clock,
            sites: Site::all(),
            bytes_of_sites: size_of_val(Site::all()),
            slots: for_each_site()?.leak(),
        };
        memory.push(block).map_err(ProbeError::no_memory)?;
        let block = memory.leak().first().ok_or(ProbeError::NoMemory)?;
        NEWEST.push(block, &block.older);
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

/// The calling thread's own block. Whoever gets one lets go of it before anything can drop an
/// [`Owner`], which in this crate means before returning to the user's code.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Attached(&'static Block, PhantomData<*const ()>);

/// The address of a scope, which no other live scope has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScopeId(pub(crate) usize);

/// An open scope's hold on its site's slot.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Claim {
    slot: &'static Slot,
    thread: Attached,
}

impl Owner {
    pub(crate) fn new(clock: Clock, events: ThreadEvents) -> Result<Self, ProbeError> {
        let block = Block::take_free().map_or_else(|| Block::take_new(clock), Ok)?;
        // SAFETY: this thread has just taken the block, and no valid lease exists yet.
        unsafe { *block.private.get() = Private::new(events, &clock) };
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
        let open_slots = block.slots.iter().filter(|slot| slot.opened_by.load(Relaxed) != 0);
        open_slots.for_each(|slot| slot.opened_by.store(0, Relaxed));
        // A signal handler on this thread must see its lease void before the counters go.
        compiler_fence(SeqCst);
        // SAFETY: every lease and claim is void, and no `Attached` is in use.
        unsafe { *block.private.get() = Private::new(ThreadEvents::none(), &block.clock) };
        FREE.fetch_add(1, Relaxed);
        block.is_taken.store(false, Release);
    }
}

impl Lease {
    /// `None` if the thread has detached.
    #[inline(always)]
    pub(crate) fn attached(self) -> Option<Attached> {
        (self.block.generation.load(Relaxed) == self.generation)
            .then_some(Attached(self.block, PhantomData))
    }
}

impl Attached {
    #[inline(always)]
    pub(crate) fn with_events<R>(self, act: impl FnOnce(&ThreadEvents) -> R) -> R {
        // SAFETY: this thread owns the block, and only it can change that.
        act(unsafe { &(*self.0.private.get()).events })
    }

    #[inline(always)]
    pub(crate) fn opener(self) -> Opener {
        // SAFETY: as in `with_events`.
        unsafe { (*self.0.private.get()).opener }
    }

    /// `None` if it takes a slower read.
    #[inline(always)]
    pub(crate) fn read_registers<const N: usize>(self) -> Option<[u64; N]> {
        // SAFETY: as in `with_events`, and the pages live as long as the events beside them.
        unsafe { (*self.0.private.get()).pages.read_counts() }
    }

    #[inline]
    pub(crate) fn clock(self) -> &'static Clock {
        &self.0.clock
    }

    #[inline(always)]
    pub(crate) fn slot(self, site: &'static Site) -> Option<&'static Slot> {
        let Block { sites, slots, .. } = self.0;
        let offset = ptr::from_ref(site).addr().wrapping_sub(sites.as_ptr().addr());
        // SAFETY: there is a slot for each site, and `offset` is a whole number of sites. This is
        // `slots.get(index)` without the division.
        (offset < self.0.bytes_of_sites).then(|| unsafe {
            &*slots.as_ptr().byte_add(offset * (size_of::<Slot>() / size_of::<Site>()))
        })
    }

    /// `None` if a scope of this site is open already, and then the call is counted as recursive.
    #[inline(always)]
    pub(crate) fn claim(self, site: &'static Site, scope: ScopeId) -> Option<Claim> {
        let slot = self.slot(site)?;
        // A signal handler that comes between this load and store has closed its scope again.
        if slot.opened_by.load(Relaxed) != 0 {
            add_from_one_thread(&slot.sums.other_hits, 1);
            return None;
        }
        slot.opened_by.store(scope.0, Relaxed);
        compiler_fence(SeqCst);
        Some(Claim { slot, thread: self })
    }
}

impl Claim {
    #[inline(always)]
    pub(crate) fn slot(self) -> &'static Slot {
        self.slot
    }

    /// The thread, unless it has detached since the scope opened.
    #[inline(always)]
    pub(crate) fn holder(self, scope: ScopeId) -> Option<Attached> {
        (self.slot.opened_by.load(Relaxed) == scope.0).then_some(self.thread)
    }

    #[inline(always)]
    pub(crate) fn release(self) {
        compiler_fence(SeqCst);
        self.slot.opened_by.store(0, Relaxed);
    }

    /// Counts the call as unattached.
    #[cold]
    #[inline(never)]
    pub(crate) extern "C" fn count_abandoned(self) {
        let block = self.thread.0;
        let offset = ptr::from_ref(self.slot).addr().wrapping_sub(block.slots.as_ptr().addr());
        block
            .sites
            .get(offset / size_of::<Slot>())
            .into_iter()
            .for_each(|site| count_unattached(site, None));
    }
}
