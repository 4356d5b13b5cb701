//! The reads for hot loops. Each instruction here is counted by the benchmark.
//!
//! A page is at `base` plus a distance. The kernel changes its `lock` whenever it rewrites the page
//! or moves the event, and does so on this thread's CPU, so program order is all the ordering needed.
//! No block is `pure`, `nomem` or `readonly`, so the compiler keeps that order too.
//!
//! Most loads are assembly because the compiler folds no volatile load into another instruction.

#![allow(
    unsafe_code,
    reason = "the counter instruction, and loads from a page that the kernel rewrites"
)]

use core::arch::asm;
use core::mem::offset_of;
use core::ptr;

use bareperf_core::abi::{Capabilities, Page, Times};

use crate::Register;

/// `Timebase::elapsed` for the page at `{page}`, as assembly. It overwrites `rcx` and `rdx`.
macro_rules! elapsed_into_rax {
    () => {
        // A shift takes only the low bits of `cl`.
        "rdtsc
         shl rdx, 32
         or rax, rdx
         mov edx, [{page} + {mult}]
         mul rdx
         mov ecx, [{page} + {shift}]
         shrd rax, rdx, cl
         add rax, [{page} + {time_offset}]"
    };
}

/// The counts of the first `N` pages whose distances are in the table at `base + TABLE`. `None` if
/// one is off its register, or changed meanwhile.
///
/// # Safety
/// The table must have `N` distances. Each page must hold zeros, or be the live page of one of this
/// thread's events, with `cap_user_rdpmc`, the usual width and a register that counts.
#[inline(always)]
pub unsafe fn read_counts<const TABLE: usize, const N: usize>(base: *const u8) -> Option<[u64; N]> {
    let mut counts = [0; N];
    let Some((last, others)) = counts.split_last_mut() else { return Some(counts) };
    // Each first look at a lock, less each second. Locks only grow, so one test covers them all.
    let mut locks = 0u32;
    // SAFETY: the caller vouches for the table, the pages and the registers.
    unsafe {
        for (slot, count) in others.iter_mut().enumerate() {
            let distance = distance_of::<TABLE>(base, slot);
            if slot == 0 {
                locks = lock_of(at(base, distance));
            } else {
                asm!("add {:e}, [{} + {} + {}]", inout(reg) locks, in(reg) base, in(reg) distance, const offset_of!(Page, lock), options(nostack));
            }
            asm!(
                "rdpmc",
                "movsx rdx, dx",
                "shl rdx, 32",
                "add rax, [{base} + {distance} + {offset}]",
                "sub {locks:e}, [{base} + {distance} + {lock}]",
                "lea {distance}, [rax + rdx]",
                base = in(reg) base,
                distance = inout(reg) distance as u64 => *count,
                locks = inout(reg) locks,
                in("ecx") register_of(at(base, distance))?,
                out("rax") _,
                out("rdx") _,
                lock = const offset_of!(Page, lock),
                offset = const offset_of!(Page, offset),
                options(nostack),
            );
        }
        // The base is needed no more, so its register may hold the last page's address.
        let page = last_page::<TABLE, N>(base);
        if N == 1 {
            locks = lock_of(page);
        } else {
            asm!("add {:e}, [{} + {}]", inout(reg) locks, in(reg) page, const offset_of!(Page, lock), options(nostack));
        }
        *last = count_of(page, locks)?;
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
    unsafe {
        let page = at(base, distance_of::<TABLE>(base, slot));
        count_of(page, lock_of(page))
    }
}

/// One slot's count and present times, if the kernel offers a clock.
///
/// # Safety
/// As for [`read_counts`], of that slot.
#[inline(always)]
pub unsafe fn read_timed<const TABLE: usize>(base: *const u8, slot: usize) -> Option<(u64, Times)> {
    let (raw, enabled, running): (u64, u64, u64);
    // SAFETY: the caller vouches for the page and the register. Linux lets user space run `rdtsc`.
    unsafe {
        let page = if slot == 0 {
            last_page::<TABLE, 1>(base)
        } else {
            at(base, distance_of::<TABLE>(base, slot))
        };
        let lock = lock_of(page);
        let register = register_of(page)?;
        // Checked on every read: the kernel withdraws the clock if it proves unstable.
        asm!(
            "test byte ptr [{page} + {capabilities}], {clock}",
            "jz {no_clock}",
            page = in(reg) page,
            capabilities = const offset_of!(Page, capabilities),
            clock = const Capabilities::USER_TIME.bits(),
            no_clock = label { return None },
            options(nostack),
        );
        asm!(
            "rdpmc",
            "movsx rdx, dx",
            "shl rdx, 32",
            "add rax, [{page} + {offset}]",
            "lea {raw}, [rax + rdx]",
            elapsed_into_rax!(),
            "mov rdx, [{page} + {enabled}]",
            "add rdx, rax",
            "add rax, [{page} + {running}]",
            page = in(reg) page,
            raw = out(reg) raw,
            inout("ecx") register => _,
            out("rax") running,
            out("rdx") enabled,
            offset = const offset_of!(Page, offset),
            mult = const offset_of!(Page, time_mult),
            shift = const offset_of!(Page, time_shift),
            time_offset = const offset_of!(Page, time_offset),
            enabled = const offset_of!(Page, time_enabled),
            running = const offset_of!(Page, time_running),
            options(nostack),
        );
        is_unchanged(page, lock).then_some((raw, Times { enabled, running }))
    }
}

/// Always `None`: no register has 64 bits.
///
/// # Safety
/// As on aarch64.
#[inline(always)]
pub unsafe fn read_wide_count<const TABLE: usize>(_: *const u8, _: usize) -> Option<u64> {
    None
}

#[inline(always)]
fn at(base: *const u8, distance: usize) -> *const Page {
    ptr::with_exposed_provenance(base.addr().wrapping_add(distance))
}

#[inline(always)]
pub(crate) unsafe fn distance_of<const TABLE: usize>(base: *const u8, slot: usize) -> usize {
    // SAFETY: the caller vouches for the table. The load is volatile because a fork wipes it.
    unsafe { base.add(TABLE).cast::<usize>().add(slot).read_volatile() }
}

#[inline(always)]
unsafe fn last_page<const TABLE: usize, const N: usize>(base: *const u8) -> *const Page {
    let page;
    // SAFETY: the caller vouches for the table.
    unsafe {
        asm!("add {0}, [{0} + {1}]", inout(reg) base => page, const TABLE + 8 * N.saturating_sub(1), options(nostack))
    };
    page
}

/// The first look at a page's lock.
#[inline(always)]
unsafe fn lock_of(page: *const Page) -> u32 {
    // SAFETY: the caller vouches for the page.
    unsafe { (&raw const (*page).lock).read_volatile() }
}

/// The register that the page names now, if any.
#[inline(always)]
unsafe fn register_of(page: *const Page) -> Option<u32> {
    // SAFETY: the caller vouches for the page.
    match Register::from_index(unsafe { (&raw const (*page).index).read_volatile() }) {
        Some(register) => Some(register.number()),
        None => {
            // Or else the hybrid read, which may follow, would get the straight path.
            rarely();
            None
        }
    }
}

/// All of a read after the first look at the lock.
#[inline(always)]
unsafe fn count_of(page: *const Page, lock: u32) -> Option<u64> {
    let count;
    // SAFETY: the caller vouches for the page and the register.
    unsafe {
        asm!(
            "rdpmc",
            "movsx rdx, dx",
            "shl rdx, 32",
            "add rax, [{page} + {offset}]",
            "add rax, rdx",
            page = in(reg) page,
            in("ecx") register_of(page)?,
            out("rax") count,
            out("rdx") _,
            offset = const offset_of!(Page, offset),
            options(nostack),
        );
        is_unchanged(page, lock).then_some(count)
    }
}

/// The second look, after which nothing may be loaded from the page.
#[inline(always)]
unsafe fn is_unchanged(page: *const Page, lock: u32) -> bool {
    // SAFETY: the caller vouches for the page.
    unsafe {
        asm!(
            "cmp {expected:e}, [{page} + {lock}]",
            "jne {changed}",
            expected = in(reg) lock,
            page = in(reg) page,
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

#[cold]
#[inline]
pub(crate) fn rarely() {}
