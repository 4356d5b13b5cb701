//! Counting this thread's allocations.

#![allow(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::{Role, report};

thread_local! {
    static ALL: Cell<u64> = const { Cell::new(0) };
    static OURS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALL.set(ALL.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Runs `work`, and charges what it allocates to the library.
pub(crate) fn charged<R>(work: impl FnOnce() -> R) -> R {
    let before = ALL.get();
    let result = work();
    OURS.set(OURS.get() + ALL.get() - before);
    result
}

/// The figures of all processes add up.
pub(crate) fn report_and_reset() {
    let ours = OURS.take();
    charged(|| std::hint::black_box(Box::new(0)));
    assert_eq!(OURS.take(), 1, "allocations go uncounted");
    report("allocations", Role::Ours, "allocations", ours);
}
