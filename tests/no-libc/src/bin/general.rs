//! Opens a counter in the usual way and reads it. The benchmark reports this program's size.

#![no_std]
#![no_main]

use bareperf::{Error, Event, ThreadCounters};
use bareperf_no_libc::{entry, exit};

entry!(main);

fn main() -> u8 {
    u8::from(!read().is_ok_and(|[nanoseconds]| nanoseconds > 0))
}

fn read() -> Result<[u64; 1], Error> {
    // Opaque, so that the code for hardware events stays in.
    ThreadCounters::open([core::hint::black_box(Event::TASK_CLOCK)])?.read_raw()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    exit(101)
}
