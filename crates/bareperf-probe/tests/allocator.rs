//! Nothing here allocates or recurses, inside an allocator that uses all of it.

#![allow(unsafe_code, reason = "an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use bareperf::Event;
use bareperf_probe::*;

static TALLIES: Tallies<1> = Tallies::new();
static HISTORY: History<4, 2> = History::new();
static WATCHDOG: Watchdog = Watchdog::new();
static REENTRIES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static ALLOCATES_AT_EXIT: AllocatesOnDrop = const { AllocatesOnDrop };
}

struct AllocatesOnDrop;

impl Drop for AllocatesOnDrop {
    fn drop(&mut self) {
        black_box(vec![0u8; 12_345]);
    }
}

/// Any use of the allocator from `work` is counted.
fn guarded(work: impl FnOnce()) {
    if IS_INSIDE.replace(true) {
        REENTRIES.fetch_add(1, Relaxed);
    } else {
        work();
        IS_INSIDE.set(false);
    }
}

fn probe(size: usize) {
    guarded(|| {
        // The hardest place to attach: a thread's first allocation, and every one up to its last.
        let _ = attach_thread();
        scope!();
        branch!(size == 12_345);
        TALLIES.get_or_create("calls").into_iter().for_each(Tally::increment);
        let _ = HISTORY.record(format_args!("{size} bytes"));
        WATCHDOG.set_status(format_args!("{size} bytes"));
    });
}

struct Probed;

// SAFETY: it hands every call on to the system's allocator.
unsafe impl GlobalAlloc for Probed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        probe(layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        probe(layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Probed = Probed;

#[test]
fn no_probe_allocates_or_recurses_from_thread_start_to_exit() {
    guarded(|| set_up(&[Event::CYCLES, Event::TASK_CLOCK]).unwrap());
    for _ in 0..20 {
        let work = || {
            ALLOCATES_AT_EXIT.with(|_| ());
            drop(AllocatesOnDrop);
        };
        [(); 4].map(|()| thread::spawn(work)).into_iter().for_each(|thread| thread.join().unwrap());
    }
    let null = std::fs::File::create("/dev/null").unwrap();
    guarded(|| {
        let mut report = Report::take().unwrap();
        report.add_tallies(TALLIES.snapshot()).and(report.add_history(&HISTORY)).unwrap();
        for format in [Format::Table, Format::Json, Format::Csv, Format::Prometheus] {
            report.write_to(&null, format).unwrap();
        }
        shut_down();
        detach_thread();
    });
    assert_eq!(REENTRIES.load(Relaxed), 0);
    // Each thread allocates and frees twice: as it runs, and as it exits.
    assert_eq!(Report::take().unwrap().branches()[0].taken, 80 * 4);

    guarded(|| drop(AllocatesOnDrop));
    assert_eq!(REENTRIES.load(Relaxed), 2, "the guard itself works");
}
