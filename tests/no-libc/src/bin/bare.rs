//! Opens a counter and reads it with two system calls: the floor for the size of `smallest`.

#![no_std]
#![no_main]

use bareperf_no_libc::{entry, exit};
use syscalls::{Sysno, syscall};

entry!(main);

fn main() -> u8 {
    // The first version of the attr: a software event, its size, the task clock, and no kernel.
    let attr: [u64; 8] = [1 | 64 << 32, 1, 0, 0, 0, 1 << 5, 0, 0];
    let mut nanoseconds = 0u64;
    // SAFETY: the kernel reads the attr, and writes one word.
    let read = unsafe {
        syscall!(Sysno::perf_event_open, attr.as_ptr(), 0, -1isize, -1isize, 0)
            .and_then(|fd| syscall!(Sysno::read, fd, &raw mut nanoseconds, 8))
    };
    u8::from(read.is_err() || nanoseconds == 0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    exit(101)
}
