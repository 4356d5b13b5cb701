//! A thread's perf pages, reached through memory that a fork wipes.
//!
//! A forked child inherits no perf page, so touching one there would crash. Each read therefore
//! finds its page by adding a stored distance to the address of the directory. In a child every
//! distance is 0, which leads to the directory's own zeros, whose `index` of 0 says "no register".
//! The fork check thus costs one load and no branch.

#![allow(unsafe_code, reason = "owns the mappings that user reads go through")]

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use bareperf_core::abi::{Page, Times};

use super::seqlock::{LivePage, Snapshot, Unreadable};
use crate::mapping::{self, Anonymous, Protection};
use crate::{Errno, EventFd, arch};

/// The kernel rounds this up to the one page that it wants.
const HEADER_ONLY: usize = 1;

/// From the directory to a perf page, wrapping; 0 for none.
type Distance = usize;
type Distances = [Distance; CounterPages::SLOTS];

#[repr(C)]
struct Directory {
    /// As much of a page as any read looks at. That keeps the next table within reach of Arm's `ldp`.
    zeros: [u64; 16],
    /// The pages that passed the checks for the fast reads.
    armed: Distances,
    /// On a hybrid CPU, for each event that passed them: its first page, and from there its second.
    paired: Distances,
    /// The pages that would pass them, but for registers of 64 bits.
    wide: Distances,
    /// Every page.
    mapped: Distances,
    in_opening_process: AtomicBool,
    harmless_gap: AtomicU64,
}

const ARMED: usize = core::mem::offset_of!(Directory, armed);
const WIDE: usize = core::mem::offset_of!(Directory, wide);
const PAIRED: usize = core::mem::offset_of!(Directory, paired);
const HARMLESS_GAP: usize = core::mem::offset_of!(Directory, harmless_gap);

static_assertions::const_assert!(core::mem::offset_of!(Page, time_mask) + 8 <= ARMED);
static_assertions::const_assert!(size_of::<Page>() <= size_of::<Directory>());
static_assertions::const_assert!(size_of::<Directory>() <= arch::MIN_PAGE_SIZE);

/// The mapped pages of events on the calling thread, each in a numbered slot.
#[derive(Debug)]
pub struct CounterPages {
    directory: Anonymous,
    /// Another thread would read its own CPU's registers.
    this_thread: PhantomData<*const ()>,
}

static_assertions::assert_not_impl_any!(CounterPages: Send, Sync);

/// The fast read of some [`CounterPages`], or of none.
#[derive(Clone, Copy, Debug)]
pub struct PagesView(*const u8);

impl PagesView {
    /// Its reads all give `None`.
    #[must_use]
    pub fn empty() -> Self {
        static ZEROS: [AtomicU64; size_of::<Directory>() / 8] = [const { AtomicU64::new(0) }; _];
        Self(ptr::with_exposed_provenance(ZEROS.as_ptr().expose_provenance()))
    }

    /// See [`CounterPages::read_counts`].
    ///
    /// # Safety
    /// The pages must not have been dropped.
    #[inline(always)]
    #[must_use]
    pub unsafe fn read_counts<const N: usize>(self) -> Option<[u64; N]> {
        if N > CounterPages::SLOTS {
            return None;
        }
        // SAFETY: the table is long enough, and `arm` puts only checked pages in it.
        unsafe { arch::read_counts::<ARMED, N>(self.0) }
    }

    /// The same for the first pairs on a hybrid CPU.
    ///
    /// # Safety
    /// The pages must not have been dropped.
    #[inline(always)]
    #[must_use]
    pub unsafe fn read_hybrid_counts<const N: usize>(self) -> Option<[u64; N]> {
        let mut counts = [0; N];
        for (pair, count) in counts.iter_mut().enumerate() {
            if pair >= CounterPages::SLOTS / 2 {
                return None;
            }
            // SAFETY: the table has that pair, and `arm_pair` puts only checked pages in it.
            *count = unsafe { arch::read_hybrid_count::<PAIRED, HARMLESS_GAP>(self.0, pair) }?;
        }
        Some(counts)
    }
}

/// A pointer to one table of the directory.
macro_rules! table {
    ($directory:expr, $name:ident) => {
        $directory.wrapping_byte_add(core::mem::offset_of!(Directory, $name)).cast::<Distances>()
    };
}

impl CounterPages {
    /// The number of slots.
    pub const SLOTS: usize = 64;

    /// A directory with every slot empty.
    pub fn new() -> Result<Self, Errno> {
        let pages = Self {
            directory: Anonymous::wiped_on_fork(size_of::<Directory>())?,
            this_thread: PhantomData,
        };
        pages.flag().store(true, Relaxed);
        Ok(pages)
    }

    /// Maps an event into an empty slot. Do so before it is enabled or read: a mapping made later
    /// can publish an offset that is wrong by the counter's range.
    ///
    /// # Safety
    /// The calling thread must have opened the event on itself, on any CPU and not inherited.
    #[inline(always)]
    pub unsafe fn map(&mut self, slot: usize, event: &EventFd) -> Result<(), Errno> {
        let mapped = table!(self.base(), mapped);
        if slot >= Self::SLOTS || self.distance(mapped, slot) != 0 {
            return Err(Errno::EINVAL);
        }
        let page = mapping::map_event(event.checked()?, HEADER_ONLY, Protection::ReadOnly)?;
        self.set_distance(mapped, slot, page.addr().get().wrapping_sub(self.base().addr()));
        Ok(())
    }

    /// Lets the fast reads use a slot, if its event suits them.
    ///
    /// # Safety
    /// All the machine's cores must be of one kind.
    pub unsafe fn arm(&self, slot: usize) {
        let base = self.base();
        let distance = self.distance(table!(base, mapped), slot);
        if Self::page_at(base, distance).suits_fast_reads() {
            // One store, and always of the same value, so a signal handler may do it too.
            self.set_distance(table!(base, armed), slot, distance);
        } else if arch::WIDE
            .is_some_and(|width| Self::page_at(base, distance).has_register_of(width))
        {
            self.set_distance(table!(base, wide), slot, distance);
        }
    }

    /// Lets the hybrid reads use an event's parts, if they suit them. The pair has the number of its
    /// first slot. An event of one kind of core has no second part.
    pub fn arm_pair(&mut self, first: usize, second: Option<usize>) {
        let base = self.base();
        let distance = |slot: usize| self.distance(table!(base, mapped), slot);
        let suits = |slot: usize| Self::page_at(base, distance(slot)).has_usual_register();
        if suits(first) && second.is_none_or(suits) {
            let position = first.saturating_mul(2);
            self.set_distance(table!(base, paired), position, distance(first));
            let onwards = second.map_or(0, distance).wrapping_sub(distance(first));
            self.set_distance(table!(base, paired), position | 1, onwards);
        }
    }

    /// A pair's count, or `None` if it needs a slower read.
    #[inline(always)]
    #[must_use]
    pub fn read_hybrid_count(&self, pair: usize) -> Option<u64> {
        if pair >= Self::SLOTS / 2 {
            return None;
        }
        // SAFETY: the table has that pair, and `arm_pair` puts only checked pages in it.
        unsafe {
            arch::read_hybrid_count::<PAIRED, HARMLESS_GAP>(
                self.directory.start_again().as_ptr(),
                pair,
            )
        }
    }

    /// A pair's count and times, or `None` if it needs a slower read.
    #[inline(always)]
    #[must_use]
    pub fn read_hybrid_timed(&self, pair: usize) -> Option<(u64, Times)> {
        if pair >= Self::SLOTS / 2 {
            return None;
        }
        // SAFETY: as in `read_hybrid_count`.
        unsafe {
            arch::read_hybrid_timed::<PAIRED, HARMLESS_GAP>(
                self.directory.start_again().as_ptr(),
                pair,
            )
        }
    }

    /// Whether the fast reads use a slot.
    #[must_use]
    pub fn is_armed(&self, slot: usize) -> bool {
        self.distance(table!(self.base(), armed), slot) != 0
    }

    /// Whether the hybrid reads use a pair.
    #[must_use]
    pub fn is_paired(&self, pair: usize) -> bool {
        self.distance(table!(self.base(), paired), pair.saturating_mul(2)) != 0
    }

    /// The counts of the first slots, or `None` if any of them needs a slower read.
    #[inline(always)]
    #[must_use]
    pub fn read_counts<const N: usize>(&self) -> Option<[u64; N]> {
        // SAFETY: the pages are borrowed.
        unsafe { self.view().read_counts() }
    }

    /// A slot's count, or `None` if it needs a slower read.
    #[inline(always)]
    #[must_use]
    pub fn read_count(&self, slot: usize) -> Option<u64> {
        if slot >= Self::SLOTS {
            return None;
        }
        // SAFETY: the table has that slot, and `arm` puts only checked pages in it.
        unsafe { arch::read_count::<ARMED>(self.base().cast(), slot) }
    }

    /// The count of a slot whose register has the usual width or 64 bits, if any register has that many.
    #[inline(always)]
    #[must_use]
    pub fn read_count_or_wide(&self, slot: usize) -> Option<u64> {
        if arch::WIDE.is_none() || slot >= Self::SLOTS {
            return None;
        }
        // SAFETY: the table has that slot, and `arm` puts only checked pages in it.
        unsafe { arch::read_wide_count::<WIDE>(self.base().cast(), slot) }
            .or_else(|| self.read_count(slot))
    }

    /// A way to these pages that borrows nothing.
    #[inline(always)]
    #[must_use]
    pub fn view(&self) -> PagesView {
        PagesView(self.base().cast())
    }

    /// A slot's count and times, or `None` if it needs a slower read.
    #[inline(always)]
    #[must_use]
    pub fn read_timed(&self, slot: usize) -> Option<(u64, Times)> {
        if slot >= Self::SLOTS {
            return None;
        }
        // SAFETY: as in `read_count`.
        unsafe { arch::read_timed::<ARMED>(self.base().cast(), slot) }
    }

    /// Reads a slot of any width, armed or not.
    ///
    /// # Safety
    /// `mixed_cores` must be true unless all the machine's cores are of one kind.
    #[inline]
    pub unsafe fn snapshot(
        &self,
        slot: usize,
        with_clock: bool,
        mixed_cores: bool,
    ) -> Result<Snapshot, Unreadable> {
        let base = self.base();
        match self.distance(table!(base, mapped), slot) {
            0 => Err(Unreadable::NoPage),
            distance => Self::page_at(base, distance).snapshot(with_clock, mixed_cores),
        }
    }

    /// Whether the caller is a forked child of the process that made these pages.
    #[inline]
    #[must_use]
    pub fn is_forked(&self) -> bool {
        !self.flag().load(Relaxed)
    }

    /// The nanoseconds in which no part of a hybrid group ran, although none was evicted. The owner
    /// raises it. Kept here, it leaves the owner free of interior mutability, so that the compiler
    /// may hold the owner's fields in registers.
    #[inline]
    #[must_use]
    pub fn harmless_gap(&self) -> &AtomicU64 {
        // SAFETY: the directory lives as long as `self`, and this field is only used atomically.
        unsafe { &(*self.base()).harmless_gap }
    }

    #[inline]
    fn flag(&self) -> &AtomicBool {
        // SAFETY: the directory lives as long as `self`, and this field is only used atomically.
        unsafe { &(*self.base()).in_opening_process }
    }

    #[inline(always)]
    fn base(&self) -> *mut Directory {
        self.directory.start().cast().as_ptr()
    }

    #[inline(always)]
    fn distance(&self, table: *mut Distances, slot: usize) -> Distance {
        if slot >= Self::SLOTS {
            return 0;
        }
        // SAFETY: the table is in the directory, and the slot in the table. The load is volatile
        // because a fork between two reads wipes it.
        unsafe { table.cast::<Distance>().add(slot).read_volatile() }
    }

    fn set_distance(&self, table: *mut Distances, slot: usize, distance: Distance) {
        if slot < Self::SLOTS {
            // SAFETY: the table is in the directory, and the slot in the table.
            unsafe { table.cast::<Distance>().add(slot).write_volatile(distance) };
        }
    }

    #[inline(always)]
    fn page_at(base: *mut Directory, distance: Distance) -> LivePage {
        // SAFETY: a distance from the directory leads to its zeros, or to a page that `map` mapped
        // in this process and that stays until drop.
        unsafe { LivePage::new(ptr::with_exposed_provenance(base.addr().wrapping_add(distance))) }
    }
}

impl Drop for CounterPages {
    #[inline(never)]
    fn drop(&mut self) {
        let base = self.base();
        for slot in 0..Self::SLOTS {
            let distance = self.distance(table!(base, mapped), slot);
            let page =
                NonNull::new(ptr::with_exposed_provenance_mut(base.addr().wrapping_add(distance)));
            if let Some(page) = page.filter(|_| distance != 0) {
                // SAFETY: `map` mapped it in this process. In a child, where something else may
                // have that address by now, the distance is 0.
                unsafe { mapping::unmap(page, HEADER_ONLY) };
            }
        }
    }
}
