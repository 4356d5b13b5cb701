//! A bump allocator with probes. The allocator itself uses nothing of std.

#![allow(unsafe_code, reason = "an allocator")]

use std::cell::Cell;
use std::hint::black_box;

use bareperf::{Event, FdRef};
use bareperf_probe::{Format, Recorder, RecorderRef, Report, set_recorder_lookup, set_up};

mod heap {
    use core::alloc::{GlobalAlloc, Layout};
    use core::cell::UnsafeCell;
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use bareperf_probe::{Tallies, branch, scope};

    const SIZE: usize = 16 << 20;
    pub static TALLIES: Tallies<1> = Tallies::new();

    struct Bump(UnsafeCell<[u8; SIZE]>, AtomicUsize);

    // SAFETY: the atomic cursor hands out disjoint ranges.
    unsafe impl Sync for Bump {}

    #[global_allocator]
    static HEAP: Bump = Bump(UnsafeCell::new([0; SIZE]), AtomicUsize::new(0));

    // SAFETY: each block is aligned, inside the array, and handed out once.
    unsafe impl GlobalAlloc for Bump {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            scope!("alloc");
            branch!(layout.size() >= 4096, "large");
            let room = layout.size() + layout.align();
            let fits = |used: usize| used.checked_add(room).filter(|end| *end <= SIZE);
            let Ok(start) = self.1.fetch_update(Relaxed, Relaxed, fits) else {
                return core::ptr::null_mut();
            };
            if let Some(bytes) = TALLIES.by_index(0) {
                bytes.add(layout.size() as u64);
            }
            let block = self.0.get().cast::<u8>().wrapping_add(start);
            block.wrapping_add(block.align_offset(layout.align()))
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }
}

thread_local!(static RECORDER: Cell<Option<RecorderRef>> = const { Cell::new(None) });

fn main() -> Result<(), Box<dyn std::error::Error>> {
    heap::TALLIES.create("bytes")?;
    set_up(&[Event::CYCLES, Event::TASK_CLOCK])?;
    set_recorder_lookup(|| RECORDER.get());
    let recorder = Recorder::attach()?;
    RECORDER.set(Some(recorder.handle()));
    for number in 0..100 {
        black_box(vec![1u8; if number % 4 == 0 { 8192 } else { 16 }]);
    }

    let mut report = Report::take()?;
    report.add_tallies(heap::TALLIES.snapshot())?;
    report.write_to(FdRef::STDOUT, Format::Table)?;
    assert_eq!(report.scope("alloc").map(|scope| scope.calls), Some(100));
    assert_eq!(report.branch("large").map(|branch| branch.taken), Some(25));
    assert!(heap::TALLIES.snapshot().all(|bytes| bytes.increments == 25 * 8192 + 75 * 16));
    Ok(())
}
