//! Probes inside a bump allocator, with the program's own per-thread state.

#![no_std]
#![no_main]

use core::alloc::{GlobalAlloc, Layout};
use core::cell::Cell;
use core::fmt::Write;
use core::ptr;

use bareperf::{Event, FdRef};
use bareperf_no_libc::{Stdout, entry, exit};
use bareperf_probe::{
    Format, ProbeError, Recorder, RecorderRef, Report, Tallies, Tally, branch, scope,
};

entry!(main);

/// Far enough apart for any page size, and too few for a huge page.
const BLOCK: usize = 64 << 10;
const BLOCKS: usize = 24;

static mut ARENA: [u8; BLOCK * BLOCKS] = [0; BLOCK * BLOCKS];
static TALLIES: Tallies<1> = Tallies::new();

struct Bump {
    used: Cell<usize>,
    recorder: RecorderRef,
    bytes: &'static Tally,
}

// SAFETY: the program makes one, which hands out each aligned part of the arena at most once.
unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        scope!(in self.recorder, "alloc");
        let next = (&raw mut ARENA).cast::<u8>().wrapping_add(self.used.get());
        let padding = next.align_offset(layout.align());
        let used = self.used.get().saturating_add(padding).saturating_add(layout.size());
        if branch!(in self.recorder, used > BLOCK * BLOCKS, "full") {
            return ptr::null_mut();
        }
        self.used.set(used);
        self.bytes.add(layout.size() as u64);
        // SAFETY: it is in the arena, and no layout is empty.
        unsafe { next.add(padding + layout.size() / 2).write_volatile(0) };
        next.wrapping_add(padding)
    }

    unsafe fn dealloc(&self, _: *mut u8, layout: Layout) {
        self.bytes.subtract(layout.size() as u64);
    }
}

fn main() -> u8 {
    run().inspect_err(|error| _ = writeln!(Stdout, "{error}")).map_or(1, |()| 0)
}

fn run() -> Result<(), ProbeError> {
    bareperf_probe::set_up(&[Event::PAGE_FAULTS])?;
    let recorder = Recorder::attach()?;
    let bump =
        Bump { used: Cell::new(0), recorder: recorder.handle(), bytes: TALLIES.create("bytes")? };
    // SAFETY: the layout is not empty.
    while !unsafe { bump.alloc(Layout::new::<[u8; BLOCK]>()) }.is_null() {}

    let mut report = Report::take()?;
    report.add_tallies(TALLIES.snapshot())?;
    report.write_to(FdRef::STDOUT, Format::Table)?;
    let (alloc, full, blocks) = (&report.scopes()[0], report.branches()[0], BLOCKS as u64);
    assert!((alloc.calls, full.taken, full.not_taken) == (blocks + 1, 1, blocks));
    assert!(
        alloc.events()[0].exact().is_some_and(|faults| (blocks..blocks + 10).contains(&faults))
    );
    assert!(TALLIES.snapshot().all(|bytes| bytes.increments == blocks * BLOCK as u64));
    Ok(())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let _ = writeln!(Stdout, "{info}");
    exit(101)
}
