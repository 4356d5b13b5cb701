//! Work whose counts are known.

#![allow(unsafe_code, reason = "fresh pages and a loop in assembly")]

use std::arch::asm;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::os::check;

/// The size of a page.
pub fn page_size() -> usize {
    // SAFETY: the call touches no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Takes one page fault for each of `pages`.
#[inline(never)]
pub fn touch_pages(pages: u64) {
    let len = pages as usize * page_size();
    // SAFETY: every access is inside the new mapping, which is released at the end.
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let memory =
            libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        libc::madvise(memory, len, libc::MADV_NOHUGEPAGE);
        (0..len)
            .step_by(page_size())
            .for_each(|offset| memory.cast::<u8>().add(offset).write_volatile(1));
        check(libc::munmap(memory, len));
    }
}

/// Asserts a count of page faults, with room for those of the code and stack first used.
#[track_caller]
pub fn assert_faults(counted: u64, touched: u64) {
    assert!(
        (touched..touched + 45).contains(&counted),
        "counted {counted} faults for {touched} pages"
    );
}

/// Runs exactly `instructions`, an even number from 2 up.
#[inline(always)]
pub fn run_instructions(instructions: u64) {
    // SAFETY: the loop only counts a register down.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("2: sub {0}, 2", "jnz 2b", inout(reg) instructions => _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("2: subs {0}, {0}, #2", "b.ne 2b", inout(reg) instructions => _, options(nostack));
    }
}

/// The calling thread's time on a CPU.
pub fn cpu_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    check(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) });
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Keeps a CPU busy for this many milliseconds of the thread's own time.
pub fn spin_ms(milliseconds: u64) {
    let end = cpu_time() + Duration::from_millis(milliseconds);
    while cpu_time() < end {
        run_instructions(20_000);
    }
}

/// Gives up the CPU for a moment.
pub fn nap() {
    std::thread::sleep(Duration::from_micros(200));
}

/// An aligned word for breakpoints to watch.
#[derive(Debug, Default)]
#[repr(align(64))]
pub struct Watched(AtomicU64);

impl Watched {
    /// Its address.
    pub fn address(&self) -> u64 {
        self.0.as_ptr().addr() as u64
    }

    /// Writes it `times` times.
    #[inline(never)]
    pub fn write(&self, times: u64) {
        (0..times).for_each(|value| std::hint::black_box(&self.0).store(value, Relaxed));
    }
}
