//! An event's ring buffer.
//!
//! The kernel writes records at the head, and the reader frees them by moving the tail. Both positions only grow, and
//! are taken modulo the size. The kernel never writes between the tail and the head, so those bytes can be lent out
//! with no copy; and only `&mut self` moves the tail, so none is freed while it is lent. The head is loaded with
//! `Acquire`, so that the records before it are whole. The tail is stored with `Release`, so that the reading is over
//! before the kernel uses the space again.
//!
//! A backward ring has no tail, and the kernel overwrites its oldest records. It is lent only while it is paused.

#![allow(unsafe_code, reason = "memory that the kernel writes")]

use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::time::Duration;

use bareperf_core::EventId;
use bareperf_core::abi::Page;

use crate::errno::syscall;
use crate::mapping::{self, Protection};
use crate::{Errno, EventFd, ProcessToken, process};

/// Room for any record that has no fields of varying size, and for a `LOST` record before it.
const ROOM_FOR_A_SMALL_RECORD: u64 = 192;

/// The two pieces of a stretch of the ring.
pub type Pieces<'a> = (&'a [u8], &'a [u8]);

/// How the kernel fills a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It leaves unread records alone, and drops new ones when there is no room.
    Forward,
    /// It overwrites the oldest. The event must have `write_backward`.
    Backward,
}

/// A mapped ring. In a forked child, which does not inherit the mapping, it looks empty.
#[derive(Debug)]
pub struct Ring {
    page: NonNull<Page>,
    page_size: usize,
    data_size: usize,
    direction: Direction,
    /// Everything before this position has been handed back to the kernel.
    tail: u64,
    is_paused: bool,
    /// Whether it has been paused, or too full for a small record.
    was_closed: bool,
    event: EventId,
    process: ProcessToken,
}

// SAFETY: the ring belongs to no thread, and whatever changes it takes `&mut self`.
unsafe impl Send for Ring {}
// SAFETY: a shared ring only loads.
unsafe impl Sync for Ring {}

impl Ring {
    /// Maps a ring of at least `bytes`: a power of two, and at least one page.
    ///
    /// # Safety
    /// The event must never get another ring, through which the kernel could be let at records that
    /// this one has lent. It must have `write_backward` exactly if the direction is backward.
    pub unsafe fn map(event: &EventFd, bytes: usize, direction: Direction) -> Result<Self, Errno> {
        let (process, page_size) = (ProcessToken::new()?, process::page_size());
        let data_size = bytes.max(page_size).checked_next_power_of_two().ok_or(Errno::ENOMEM)?;
        // The kernel respects the tail only where the reader can write it.
        let protection = if direction == Direction::Forward {
            Protection::ReadWrite
        } else {
            Protection::ReadOnly
        };
        let page = mapping::map_event(event.checked()?, page_size + data_size, protection)?.cast();
        Ok(Self {
            page,
            page_size,
            data_size,
            direction,
            tail: 0,
            is_paused: false,
            was_closed: false,
            event: event.id(),
            process,
        })
    }

    /// The bytes that it holds.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.data_size
    }

    /// How the kernel fills it.
    #[inline]
    #[must_use]
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// Whether the caller is a forked child of the process that mapped it.
    #[inline]
    #[must_use]
    pub fn is_forked(&self) -> bool {
        self.process.is_forked()
    }

    /// The unread records of a forward ring.
    #[inline]
    #[must_use]
    pub fn unread(&self) -> Pieces<'_> {
        match self.head(Direction::Forward) {
            // SAFETY: the kernel does not write between the tail and the head, and the tail moves
            // only through `&mut self`.
            Some(head) => unsafe { self.pieces(self.tail, head.wrapping_sub(self.tail)) },
            None => (&[], &[]),
        }
    }

    /// Hands the first `bytes` of the unread records back to the kernel.
    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        if let Some(head) = self.head(Direction::Forward) {
            let old_tail = self.tail;
            self.tail = self.tail.wrapping_add(head.wrapping_sub(self.tail).min(bytes as u64));
            // SAFETY: the page is mapped writable, and the kernel loads this word atomically.
            unsafe { AtomicU64::from_ptr(&raw mut (*self.page.as_ptr()).data_tail) }
                .store(self.tail, Release);
            // The kernel went by the old tail until just now.
            self.was_closed |= self.is_full_from(old_tail);
        }
    }

    /// Whether even a small record may have been dropped or overwritten, since the ring was mapped or
    /// [`forget_losses`](Self::forget_losses).
    #[must_use]
    pub fn may_lack_small_records(&self) -> bool {
        self.was_closed || self.direction == Direction::Backward || self.is_full_from(self.tail)
    }

    /// See [`may_lack_small_records`](Self::may_lack_small_records).
    pub fn forget_losses(&mut self) {
        self.was_closed = self.is_paused;
    }

    #[inline]
    fn is_full_from(&self, tail: u64) -> bool {
        let limit = self.data_size as u64 - ROOM_FOR_A_SMALL_RECORD;
        self.head(Direction::Forward).is_some_and(|head| head.wrapping_sub(tail) > limit)
    }

    /// Makes the kernel drop new records and count them as lost, or write them again.
    pub fn set_paused(&mut self, event: &EventFd, paused: bool) -> Result<(), Errno> {
        if event.id() != self.event {
            return Err(Errno::EINVAL);
        }
        event.pause_output(paused)?;
        self.was_closed |= paused;
        if paused && !self.is_paused && self.direction == Direction::Backward {
            wait_for_writers();
        }
        self.is_paused = paused;
        Ok(())
    }

    /// Whether it is paused.
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// A paused backward ring from its newest record on, and whether older ones were overwritten.
    #[must_use]
    pub fn newest_first(&self) -> (Pieces<'_>, bool) {
        let Some(head) = self.head(Direction::Backward).filter(|_| self.is_paused) else {
            return ((&[], &[]), false);
        };
        // The head counts down from 0.
        let written = head.wrapping_neg();
        // SAFETY: the kernel does not write while the ring is paused, and resuming takes `&mut self`.
        (unsafe { self.pieces(head, written) }, written > self.data_size as u64)
    }

    #[inline]
    fn head(&self, direction: Direction) -> Option<u64> {
        if self.direction != direction || self.is_forked() {
            return None;
        }
        // SAFETY: the page is mapped in this process, and the kernel stores this word atomically. A
        // load of this size does not write, so a read-only page will do.
        Some(unsafe { AtomicU64::from_ptr(&raw mut (*self.page.as_ptr()).data_head) }.load(Acquire))
    }

    /// # Safety
    /// The ring must be mapped, and the kernel must leave the stretch alone while it is borrowed.
    #[inline]
    unsafe fn pieces(&self, position: u64, len: u64) -> Pieces<'_> {
        let start = position as usize & (self.data_size - 1);
        let len = len.min(self.data_size as u64) as usize;
        let before_end = len.min(self.data_size - start);
        // SAFETY: the data follows the first page, and both pieces lie within it.
        unsafe {
            let data = self.page.cast::<u8>().add(self.page_size).as_ptr();
            (
                core::slice::from_raw_parts(data.add(start), before_end),
                core::slice::from_raw_parts(data, len - before_end),
            )
        }
    }
}

/// Pausing does not wait for a record that another CPU has begun. The kernel writes records under
/// RCU, and this command waits for a grace period.
fn wait_for_writers() {
    const MEMBARRIER_CMD_GLOBAL: usize = 1;
    // SAFETY: the call touches no memory.
    if unsafe { syscall!(membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) }.is_err() {
        // A write takes microseconds, and cannot be preempted.
        let end =
            process::clock_time(process::CLOCK_MONOTONIC).saturating_add(Duration::from_millis(10));
        while process::clock_time(process::CLOCK_MONOTONIC) < end {
            process::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if !self.is_forked() {
            // SAFETY: this process mapped the range, and nothing borrows it any more.
            unsafe { mapping::unmap(self.page.cast(), self.page_size + self.data_size) };
        }
    }
}
