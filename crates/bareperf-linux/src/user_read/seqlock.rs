//! The general read of one event's page and register. The CPU backends have the fast ones.
//!
//! The kernel changes `lock` whenever it rewrites the page or moves the event. It does so on this
//! thread's CPU, while the thread is interrupted, so program order is all the ordering needed:
//! every load is volatile, and the last one is the second look at `lock`.

#![allow(unsafe_code, reason = "loads from a page that the kernel rewrites")]

use core::sync::atomic::{Ordering, compiler_fence};

use bareperf_core::abi::{Capabilities, Page, Timebase, Times, Width};

use crate::arch::{self, Register};

/// Why a register could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// There is no page: none was mapped, or this is a forked child.
    NoPage,
    /// The kernel does not allow it.
    NotAllowed,
    /// The register holds no count, is unknown here, or is missing on another kind of core.
    UnsafeRegister,
    /// The page changed during the read.
    Interrupted,
}

/// One event at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// Whether the event is on a register. If not, the count is exact only for a hardware event
    /// that is really off the PMU.
    pub on_register: bool,
    /// The count.
    pub count: u64,
    /// The times when the page was last written.
    pub published: Times,
    /// Nanoseconds since then, if asked for and the kernel offers a clock.
    pub since_published: Option<u64>,
}

/// A page that can be loaded from: an event of this thread, or zeros.
#[derive(Clone, Copy)]
pub(super) struct LivePage(*const Page);

macro_rules! load {
    ($page:expr, $field:ident) => {
        // SAFETY: `LivePage::new` was promised a readable page. The load is volatile and makes no
        // reference, since the kernel may write at any time.
        unsafe { (&raw const (*$page.0).$field).read_volatile() }
    };
}

impl LivePage {
    /// # Safety
    /// While the result is used, `page` must be readable, and hold either zeros or the page of an
    /// event that counts the calling thread.
    #[inline(always)]
    pub(super) unsafe fn new(page: *const Page) -> Self {
        Self(page)
    }

    /// Whether the facts that are fixed for an event allow the fast reads. The kind of register is
    /// among them, but shows only while the event is on one.
    pub(super) fn suits_fast_reads(self) -> bool {
        self.has_usual_register()
            && Register::from_index(load!(self, index)).is_some_and(Register::holds_count)
    }

    /// Whether any register that the event gets may be read, and has the usual width.
    pub(super) fn has_usual_register(self) -> bool {
        self.has_register_of(arch::USUAL_WIDTH)
    }

    pub(super) fn has_register_of(self, width: u16) -> bool {
        load!(self, capabilities).contains(Capabilities::USER_RDPMC)
            && load!(self, pmc_width) == width
    }

    /// A read that takes nothing for granted.
    #[inline]
    pub(super) fn snapshot(
        self,
        with_clock: bool,
        mixed_cores: bool,
    ) -> Result<Snapshot, Unreadable> {
        let lock = load!(self, lock);
        let capabilities = load!(self, capabilities);
        let width = Width::new(load!(self, pmc_width))
            .filter(|_| capabilities.contains(Capabilities::USER_RDPMC))
            .ok_or(Unreadable::NotAllowed)?;
        let index = load!(self, index);
        let bits = match Register::from_index(index) {
            Some(register)
                if register.holds_count() && (!mixed_cores || register.is_on_every_core()) =>
            {
                // SAFETY: the page names the register and has the capability, and the register
                // exists wherever the thread may have moved since.
                unsafe { register.read() }
            }
            None if index == 0 => 0,
            _ => return Err(Unreadable::UnsafeRegister),
        };
        let snapshot = Snapshot {
            on_register: index != 0,
            count: width.count(load!(self, offset), bits),
            published: self.published(),
            since_published: if with_clock { self.since_published(capabilities) } else { None },
        };
        if load!(self, lock) == lock { Ok(snapshot) } else { Err(Unreadable::Interrupted) }
    }

    #[inline(always)]
    fn published(self) -> Times {
        Times { enabled: load!(self, time_enabled), running: load!(self, time_running) }
    }

    #[inline(always)]
    fn since_published(self, capabilities: Capabilities) -> Option<u64> {
        // Checked on every read: the kernel withdraws the clock if it proves unstable.
        if !capabilities.contains(Capabilities::USER_TIME) {
            return None;
        }
        // The timestamp is no memory access, so only these fences hold it between the two locks.
        compiler_fence(Ordering::SeqCst);
        let ticks = arch::timestamp();
        compiler_fence(Ordering::SeqCst);
        let short = arch::SHORT_TIMESTAMP && capabilities.contains(Capabilities::USER_TIME_SHORT);
        let timebase = Timebase {
            offset: load!(self, time_offset),
            mult: load!(self, time_mult),
            shift: load!(self, time_shift),
            cycles: if short { load!(self, time_cycles) } else { 0 },
            mask: if short { load!(self, time_mask) } else { u64::MAX },
        };
        Some(timebase.elapsed(ticks))
    }
}
