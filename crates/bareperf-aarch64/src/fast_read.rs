//! The reads for hot loops. Each instruction here is counted by the benchmark.
//!
//! A page is at `base` plus a distance. The kernel changes its `lock` whenever it rewrites the page
//! or moves the event, and does so on this thread's CPU, so program order is all the ordering needed.
//! An interrupted `ldp` starts over, so no change comes between its two loads.

#![allow(unsafe_code, reason = "loads from a page that the kernel rewrites")]

use core::arch::asm;
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::{Ordering, compiler_fence};

use bareperf_core::abi::{Capabilities, Page, Timebase, Times};

use crate::register::{LAST_INDEX, read_index};

// The pairs that one instruction loads.
const _: () = assert!(offset_of!(Page, index) == offset_of!(Page, lock) + 4);
const _: () = assert!(offset_of!(Page, offset) == offset_of!(Page, lock) + 8);

/// The counts of the first `N` pages whose distances are in the table at `base + TABLE`. `None` if
/// one is off its register, or changed meanwhile.
///
/// # Safety
/// The table must have `N` distances. Each page must hold zeros, or be the live page of one of this
/// thread's events, with `cap_user_rdpmc` and the usual width.
#[inline(always)]
pub unsafe fn read_counts<const TABLE: usize, const N: usize>(base: *const u8) -> Option<[u64; N]> {
    let mut counts = [0; N];
    for (slot, count) in counts.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *count = unsafe { read_count::<TABLE>(base, slot) }?;
    }
    Some(counts)
}

/// One slot's count.
///
/// # Safety
/// As for [`read_counts`], of that slot.
#[inline(always)]
pub unsafe fn read_count<const TABLE: usize>(base: *const u8, slot: usize) -> Option<u64> {
    // SAFETY: the caller's promise.
    unsafe { read_with(page_of::<TABLE>(base, slot), || Some(())) }.map(|(count, ())| count)
}

/// One slot's count and present times, if the kernel offers a clock.
///
/// # Safety
/// As for [`read_counts`], of that one slot.
#[inline(always)]
pub unsafe fn read_timed<const TABLE: usize>(base: *const u8, slot: usize) -> Option<(u64, Times)> {
    // SAFETY: the caller's promise. The loads are volatile and make no reference.
    unsafe {
        let page = page_of::<TABLE>(base, slot);
        macro_rules! load {
            ($field:ident) => {
                (&raw const (*page).$field).read_volatile()
            };
        }
        read_with(page, || {
            // The kernel sets the two together, and may withdraw them.
            if !load!(capabilities)
                .contains(Capabilities::USER_TIME | Capabilities::USER_TIME_SHORT)
            {
                return None;
            }
            // The timestamp is no memory access, so only these fences hold it between the locks.
            compiler_fence(Ordering::SeqCst);
            let ticks = crate::timestamp();
            compiler_fence(Ordering::SeqCst);
            let (offset, mult, shift) = (load!(time_offset), load!(time_mult), load!(time_shift));
            let elapsed = Timebase {
                offset,
                mult,
                shift,
                cycles: load!(time_cycles),
                mask: load!(time_mask),
            }
            .elapsed(ticks);
            let published = Times { enabled: load!(time_enabled), running: load!(time_running) };
            Some(published.plus(Times { enabled: elapsed, running: elapsed }))
        })
    }
}

/// Always `None`: no register is safe on mixed cores.
///
/// # Safety
/// As on x86_64.
#[inline(always)]
pub unsafe fn read_hybrid_count<const TABLE: usize, const GAP: usize>(
    _: *const u8,
    _: usize,
) -> Option<u64> {
    None
}

/// Always `None`, like [`read_hybrid_count`].
///
/// # Safety
/// As on x86_64.
#[inline(always)]
pub unsafe fn read_hybrid_timed<const TABLE: usize, const GAP: usize>(
    _: *const u8,
    _: usize,
) -> Option<(u64, Times)> {
    None
}

#[inline(always)]
unsafe fn page_of<const TABLE: usize>(base: *const u8, slot: usize) -> *const Page {
    // SAFETY: the caller vouches for the table.
    let distance = unsafe { base.add(TABLE).cast::<usize>().add(slot).read_volatile() };
    ptr::with_exposed_provenance(base.addr().wrapping_add(distance))
}

/// The count, and what `more` loads between the two looks at the lock.
#[inline(always)]
unsafe fn read_with<T>(page: *const Page, more: impl FnOnce() -> Option<T>) -> Option<(u64, T)> {
    let (mut lock, index, lock_again, offset): (u32, u64, u64, i64);
    // SAFETY: the caller vouches for the page, and so for any register that it names.
    unsafe {
        asm!("ldp {:w}, {:w}, [{}, #{}]", lateout(reg) lock, lateout(reg) index, in(reg) page, const offset_of!(Page, lock), options(nostack, preserves_flags));
        if index > LAST_INDEX.into() {
            return None;
        }
        let register = read_index(index, &mut lock);
        let more = more()?;
        asm!("ldp {}, {}, [{}, #{}]", lateout(reg) lock_again, lateout(reg) offset, in(reg) page, const offset_of!(Page, lock), options(nostack, preserves_flags));
        (lock_again as u32 == lock)
            .then_some((offset.wrapping_add((register as i32).into()).cast_unsigned(), more))
    }
}
