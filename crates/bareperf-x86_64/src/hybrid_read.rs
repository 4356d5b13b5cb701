//! The reads for hot loops on a CPU with two kinds of core.
//!
//! There an event is open once for each kind, and so has a pair of pages. The part for the present
//! core names a register, and the other holds its exact count in `offset`. The count is the register
//! plus both offsets. A move between cores changes both locks, so one test of their sum covers it.
//!
//! Two more things can go wrong here:
//!
//! - The thread can move just before `rdpmc`, which faults on a register that the new core lacks. So
//!   only registers that every core has are read.
//! - A pinned part that lost its counters shows no sign of that while it is idle. But the time that
//!   it lost is missing from the parts' running times, so these are compared with the time enabled.
//!
//! No branch depends on the kind of core, so a read takes the same instructions on both.

#![allow(
    unsafe_code,
    reason = "the counter instruction, and loads from pages that the kernel rewrites"
)]

use core::arch::asm;
use core::mem::offset_of;

use bareperf_core::abi::{Capabilities, Page, Times};

use crate::fast_read::{distance_of, rarely};
use crate::instructions::{FIXED, SHARED_FIXED, SHARED_GENERAL};

/// One event's count, or `None` if it needs a slower read. At `2 * slot`, the table at `base + TABLE`
/// has the distance from `base` to its first page, and then that from the first to the second.
///
/// The events of a group run together, so only slot 0 is checked for lost time. The word at
/// `base + GAP` has the nanoseconds that are known to be harmless.
///
/// # Safety
/// The table and the word must be there. Each page must hold zeros, or be the live page of one of
/// this thread's events, with `cap_user_rdpmc` and the usual width.
#[inline(always)]
pub unsafe fn read_hybrid_count<const TABLE: usize, const GAP: usize>(
    base: *const u8,
    slot: usize,
) -> Option<u64> {
    // SAFETY: the caller's promise.
    unsafe {
        let pair = Pair::begin::<TABLE, GAP>(base, slot)?;
        let count = pair.count()?;
        pair.is_unchanged().then_some(count)
    }
}

/// The same with the present times, if the kernel offers a clock.
///
/// # Safety
/// As for [`read_hybrid_count`].
#[inline(always)]
pub unsafe fn read_hybrid_timed<const TABLE: usize, const GAP: usize>(
    base: *const u8,
    slot: usize,
) -> Option<(u64, Times)> {
    // SAFETY: the caller's promise.
    unsafe {
        let pair = Pair::begin::<TABLE, GAP>(base, slot)?;
        let pair = pair.with_running_part_first();
        let count = pair.count()?;
        let running = pair.time_running()?;
        pair.is_unchanged().then_some((count, Times { enabled: running, running }))
    }
}

/// A read in progress. Each method needs the promise made to [`read_hybrid_count`].
#[derive(Clone, Copy)]
struct Pair {
    first: *const Page,
    /// The distance from the first page.
    second: usize,
    /// The sum of both locks when the read began. Locks only grow.
    locks: u32,
}

impl Pair {
    #[inline(always)]
    unsafe fn begin<const TABLE: usize, const GAP: usize>(
        base: *const u8,
        slot: usize,
    ) -> Option<Self> {
        // SAFETY: the caller vouches for the table, the word and the pages.
        unsafe {
            let harmless_gap = (slot == 0).then(|| base.add(GAP).cast::<u64>().read_volatile());
            let second = distance_of::<TABLE>(base, 2 * slot + 1);
            let first = base.wrapping_add(distance_of::<TABLE>(base, 2 * slot)).addr();
            let first = core::ptr::with_exposed_provenance::<Page>(first);
            let locks;
            asm!(
                "mov {locks:e}, [{first} + {lock}]",
                "add {locks:e}, [{first} + {second} + {lock}]",
                first = in(reg) first,
                second = in(reg) second,
                locks = out(reg) locks,
                lock = const offset_of!(Page, lock),
                options(nostack),
            );
            let pair = Self { first, second, locks };
            harmless_gap.is_none_or(|gap| pair.lacks_at_most(gap)).then_some(pair)
        }
    }

    /// Whether no more than this many nanoseconds of the time enabled are unaccounted for.
    #[inline(always)]
    unsafe fn lacks_at_most(self, gap: u64) -> bool {
        // SAFETY: the caller vouches for the pages.
        unsafe {
            asm!(
                "add {time}, [{first} + {running}]",
                "add {time}, [{first} + {second} + {running}]",
                // An idle part's time enabled stands still, so both are compared.
                "cmp {time}, [{first} + {enabled}]",
                "jb {too_long}",
                "cmp {time}, [{first} + {second} + {enabled}]",
                "jb {too_long}",
                first = in(reg) self.first,
                second = in(reg) self.second,
                time = inout(reg) gap => _,
                enabled = const offset_of!(Page, time_enabled),
                running = const offset_of!(Page, time_running),
                too_long = label {
                    rarely();
                    return false;
                },
                options(nostack),
            );
        }
        true
    }

    #[inline(always)]
    unsafe fn count(self) -> Option<u64> {
        let (register, rank): (u32, u32);
        let count;
        // SAFETY: the caller vouches for the pages. If a move makes both name a register, the mixture
        // is read only if it is a register of every core too, and the locks then reject the result.
        unsafe {
            asm!(
                "mov ecx, [{first} + {index}]",
                "or ecx, [{first} + {second} + {index}]",
                "dec ecx",
                // This gives the fixed registers of every core the last ranks below the limit, and
                // any other register its own number. It is `Register::is_on_every_core`.
                "lea eax, [rcx - {fixed_offset}]",
                "cmp eax, ecx",
                "cmova eax, ecx",
                first = in(reg) self.first,
                second = in(reg) self.second,
                out("ecx") register,
                out("eax") rank,
                index = const offset_of!(Page, index),
                fixed_offset = const FIXED - (SHARED_GENERAL - SHARED_FIXED),
                options(nostack),
            );
            if rank >= SHARED_GENERAL {
                rarely();
                return None;
            }
            asm!(
                "rdpmc",
                "movsx rdx, dx",
                "shl rdx, 32",
                "add rax, [{first} + {offset}]",
                "add rax, [{first} + {second} + {offset}]",
                "add rax, rdx",
                first = in(reg) self.first,
                second = in(reg) self.second,
                in("ecx") register,
                out("rax") count,
                out("rdx") _,
                offset = const offset_of!(Page, offset),
                options(nostack),
            );
        }
        Some(count)
    }

    /// Swapping the pages, where picking one would do, saves the caller a register.
    #[inline(always)]
    unsafe fn with_running_part_first(mut self) -> Self {
        // SAFETY: the caller vouches for the pages.
        unsafe {
            asm!(
                "lea rax, [{first} + {second}]",
                "imul rdx, {second}, -1",
                "cmp dword ptr [{first} + {index}], 0",
                "cmove {first}, rax",
                "cmove {second}, rdx",
                first = inout(reg) self.first,
                second = inout(reg) self.second,
                out("rax") _,
                out("rdx") _,
                index = const offset_of!(Page, index),
                options(nostack),
            );
        }
        self
    }

    /// Both parts' running times, and the time since the first page was written.
    #[inline(always)]
    unsafe fn time_running(self) -> Option<u64> {
        let running;
        // SAFETY: the caller vouches for the pages. Linux lets user space run `rdtsc`.
        unsafe {
            let capabilities = (&raw const (*self.first).capabilities).read_volatile();
            if !capabilities.contains(Capabilities::USER_TIME) {
                return None;
            }
            asm!(
                elapsed_into_rax!(),
                "add rax, [{page} + {running}]",
                "add rax, [{page} + {second} + {running}]",
                page = in(reg) self.first,
                second = in(reg) self.second,
                out("rax") running,
                out("rcx") _,
                out("rdx") _,
                mult = const offset_of!(Page, time_mult),
                shift = const offset_of!(Page, time_shift),
                time_offset = const offset_of!(Page, time_offset),
                running = const offset_of!(Page, time_running),
                options(nostack),
            );
        }
        Some(running)
    }

    /// The second look, after which nothing may be loaded from the pages.
    #[inline(always)]
    unsafe fn is_unchanged(self) -> bool {
        // SAFETY: the caller vouches for the pages.
        unsafe {
            asm!(
                "sub {locks:e}, [{first} + {lock}]",
                "cmp {locks:e}, [{first} + {second} + {lock}]",
                "jne {changed}",
                first = in(reg) self.first,
                second = in(reg) self.second,
                locks = inout(reg) self.locks => _,
                lock = const offset_of!(Page, lock),
                changed = label {
                    rarely();
                    return false;
                },
                options(nostack),
            );
        }
        true
    }
}
