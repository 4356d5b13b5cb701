//! The reads for hot loops. Each instruction here is counted by the benchmark.
//!
//! A page is at `base` plus a distance. The kernel changes its `lock` whenever it rewrites the page
//! or moves the event, and does so on this thread's CPU, so program order is all the ordering needed.
//! An interrupted `ldp` starts over, so no change comes between its two loads.

#![allow(unsafe_code, reason = "loads from a page that the kernel rewrites")]

use core::arch::asm;
use core::mem::offset_of;
use core::ptr;

use bareperf_core::abi::{Capabilities, Page, Times};

use crate::register::{LAST_INDEX, read_index};

// The pairs that one instruction loads.
const _: () = assert!(offset_of!(Page, index) == offset_of!(Page, lock) + 4);
const _: () = assert!(offset_of!(Page, offset) == offset_of!(Page, lock) + 8);
const _: () = assert!(offset_of!(Page, time_running) == offset_of!(Page, time_enabled) + 8);
const _: () = assert!(offset_of!(Page, time_mask) == offset_of!(Page, time_cycles) + 8);
const _: () = assert!(offset_of!(Page, time_shift) == offset_of!(Page, pmc_width) + 2);
const _: () = assert!(offset_of!(Page, time_mult) == offset_of!(Page, pmc_width) + 4);
const _: () = assert!(offset_of!(Page, time_offset) == offset_of!(Page, pmc_width) + 8);

/// The counts of the first `N` pages whose distances are in the table at `base + TABLE`. `None` if
/// one is off its register, or changed meanwhile.
///
/// # Safety
/// The table must have `N` distances. Each page must hold zeros, or be the live page of one of this
/// thread's events, with `cap_user_rdpmc` and the usual width.
#[inline(always)]
pub unsafe fn read_counts<const TABLE: usize, const N: usize>(base: *const u8) -> Option<[u64; N]> {
    let mut counts = [0; N];
    let (pairs, last) = counts.as_chunks_mut();
    // SAFETY: the caller's promise.
    unsafe {
        for (pair, counts) in pairs.iter_mut().enumerate() {
            *counts = read_two::<TABLE>(base, 2 * pair)?;
        }
        if let [count] = last {
            *count = read_count::<TABLE>(base, N - 1)?;
        }
    }
    Some(counts)
}

/// One load gives both distances, and one branch tests both locks.
#[inline(always)]
unsafe fn read_two<const TABLE: usize>(base: *const u8, slot: usize) -> Option<[u64; 2]> {
    let (first, second): (usize, usize);
    // SAFETY: the caller vouches for the table, the pages and the registers.
    unsafe {
        macro_rules! load_distances {
            ($from:expr, $offset:expr) => {
                asm!("ldp {}, {}, [{}, #{}]", lateout(reg) first, lateout(reg) second, in(reg) $from, const $offset, options(nostack, preserves_flags))
            };
        }
        match slot {
            0 => load_distances!(base, TABLE),
            2 => load_distances!(base, TABLE + 16),
            4 => load_distances!(base, TABLE + 32),
            _ => load_distances!(base.add(8 * slot), TABLE),
        }
        let first = Reading::begin(at(base, first))?.end();
        let second = Reading::begin(at(base, second))?.end();
        asm!(
            "cmp {:w}, {:w}",
            "ccmp {:w}, {:w}, #0, eq",
            "b.ne {changed}",
            in(reg) first.lock,
            in(reg) first.lock_again,
            in(reg) second.lock,
            in(reg) second.lock_again,
            changed = label {
                rarely();
                return None;
            },
            options(nomem, nostack),
        );
        Some([first.count, second.count])
    }
}

/// One slot's count.
///
/// # Safety
/// As for [`read_counts`], of that slot.
#[inline(always)]
pub unsafe fn read_count<const TABLE: usize>(base: *const u8, slot: usize) -> Option<u64> {
    // SAFETY: the caller's promise.
    unsafe { Reading::begin(page_of::<TABLE>(base, slot))?.end() }.count()
}

/// One slot's count and present times, if the kernel offers a clock.
///
/// # Safety
/// As for [`read_counts`], of that one slot.
#[inline(always)]
pub unsafe fn read_timed<const TABLE: usize>(base: *const u8, slot: usize) -> Option<(u64, Times)> {
    let (enabled, running): (u64, u64);
    // SAFETY: the caller's promise. The load is volatile and makes no reference.
    unsafe {
        let page = page_of::<TABLE>(base, slot);
        let reading = Reading::begin(page)?;
        // The kernel may withdraw its clock. Each one that allows user reads gives the cycles and the mask with it.
        if !(&raw const (*page).capabilities).read_volatile().contains(Capabilities::USER_TIME) {
            rarely();
            return None;
        }
        // This is `Timebase::elapsed`, added to both times.
        asm!(
            "mrs {ticks}, cntvct_el0",
            "ldp {a}, {b}, [{page}, #{cycles}]",
            "sub {ticks}, {ticks}, {a}",
            "and {ticks}, {ticks}, {b}",
            "add {ticks}, {ticks}, {a}",
            "ldp {shift}, {sum}, [{page}, #{width}]",
            "lsr {a}, {shift}, #32",
            // A shift takes only the low six bits of its register.
            "lsr {shift}, {shift}, #16",
            "umulh {b}, {ticks}, {a}",
            "mul {a}, {ticks}, {a}",
            "lsr {a}, {a}, {shift}",
            "neg {shift}, {shift}",
            "lsl {b}, {b}, {shift}",
            "orr {a}, {a}, {b}",
            "add {sum}, {sum}, {a}",
            "ldp {a}, {b}, [{page}, #{enabled}]",
            "add {a}, {a}, {sum}",
            "add {b}, {b}, {sum}",
            page = in(reg) page,
            a = out(reg) enabled,
            b = out(reg) running,
            ticks = out(reg) _,
            shift = out(reg) _,
            sum = out(reg) _,
            cycles = const offset_of!(Page, time_cycles),
            width = const offset_of!(Page, pmc_width),
            enabled = const offset_of!(Page, time_enabled),
            options(nostack, preserves_flags),
        );
        Some((reading.end().count()?, Times { enabled, running }))
    }
}

/// The count of a slot whose register has 64 bits.
///
/// # Safety
/// As for [`read_count`], but for that width.
#[inline(always)]
pub unsafe fn read_wide_count<const TABLE: usize>(base: *const u8, slot: usize) -> Option<u64> {
    // SAFETY: the caller's promise.
    unsafe { Reading::begin(page_of::<TABLE>(base, slot))?.end_with(|register| register) }.count()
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
    at(base, distance)
}

#[inline(always)]
fn at(base: *const u8, distance: usize) -> *const Page {
    ptr::with_exposed_provenance(base.addr().wrapping_add(distance))
}

/// A register's value, after the first look at its page's lock.
struct Reading {
    page: *const Page,
    lock: u32,
    register: u64,
}

/// A count that holds if the two looks agree.
struct Finished {
    count: u64,
    lock: u32,
    lock_again: u32,
}

impl Reading {
    #[inline(always)]
    unsafe fn begin(page: *const Page) -> Option<Self> {
        let (mut lock, index): (u32, u64);
        // SAFETY: the caller vouches for the page, and so for any register that it names.
        unsafe {
            asm!("ldp {:w}, {:w}, [{}, #{}]", lateout(reg) lock, lateout(reg) index, in(reg) page, const offset_of!(Page, lock), options(nostack, preserves_flags));
            if index > LAST_INDEX.into() {
                rarely();
                return None;
            }
            let register = read_index(index, &mut lock);
            Some(Self { page, lock, register })
        }
    }

    /// The second look, after which nothing may be loaded from the page.
    #[inline(always)]
    unsafe fn end(self) -> Finished {
        // SAFETY: the caller's promise.
        unsafe { self.end_with(|register| i64::from(register as i32).cast_unsigned()) }
    }

    #[inline(always)]
    unsafe fn end_with(self, extend: impl FnOnce(u64) -> u64) -> Finished {
        let (lock_again, offset): (u64, u64);
        // SAFETY: the caller of `begin` vouches for the page.
        unsafe {
            asm!("ldp {}, {}, [{}, #{}]", lateout(reg) lock_again, lateout(reg) offset, in(reg) self.page, const offset_of!(Page, lock), options(nostack, preserves_flags));
        }
        let count = offset.wrapping_add(extend(self.register));
        Finished { count, lock: self.lock, lock_again: lock_again as u32 }
    }
}

impl Finished {
    #[inline(always)]
    fn count(self) -> Option<u64> {
        (self.lock == self.lock_again).then_some(self.count)
    }
}

#[cold]
#[inline]
fn rarely() {}
