//! Probes inside the global allocator, under a workload of several threads.

#![allow(unsafe_code, reason = "an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::hint::black_box;

use bareperf::Event;
use bareperf_probe::{Format, ProbeError, Report, branch, scope};

struct Probed;

// SAFETY: it hands every call on to the system's allocator.
unsafe impl GlobalAlloc for Probed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        scope!("alloc");
        branch!(layout.size() >= 4096, "a page or more");
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        scope!("dealloc");
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Probed = Probed;

fn build_index(seed: usize) -> Result<(), ProbeError> {
    bareperf_probe::attach_thread()?;
    scope!();
    let index: BTreeMap<String, Vec<u8>> =
        (0..20_000).map(|key| (format!("key {key}"), vec![1; (key * seed) % 5000])).collect();
    black_box(index);
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let events = [Event::CYCLES, Event::INSTRUCTIONS];
    bareperf_probe::set_up(&events)?;
    if let Some(why) = bareperf_probe::attach_thread()?.unavailable(0) {
        println!("{why}\n");
    }
    let workers: Vec<_> =
        (1..=4).map(|seed| std::thread::spawn(move || build_index(seed))).collect();
    for worker in workers {
        worker.join().expect("no worker panics")?;
    }
    bareperf_probe::shut_down();
    print!("{}", Report::take()?.display(Format::Table));
    Ok(())
}
