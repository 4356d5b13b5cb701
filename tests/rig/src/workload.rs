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
    // SAFETY: the page is mapped and writable.
    with_fresh_pages(pages, |page| unsafe { page.write_volatile(1) });
}

/// Calls `touch` on each of this many pages that have never been touched.
#[inline(always)]
pub fn with_fresh_pages(pages: u64, touch: impl FnMut(*mut u8)) {
    let len = pages as usize * page_size();
    // SAFETY: every page is inside the new mapping, which is released at the end.
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let memory =
            libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        libc::madvise(memory, len, libc::MADV_NOHUGEPAGE);
        (0..len).step_by(page_size()).map(|offset| memory.cast::<u8>().add(offset)).for_each(touch);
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

/// 200,000 instructions at a known address.
#[inline(never)]
pub fn busy_loop() {
    run_instructions(200_000);
}

/// Runs [`busy_loop`] until told to stop.
pub fn run_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        busy_loop();
    }
}

/// Makes the `getppid` system call, which nothing else does.
pub fn ask_for_the_parent(times: u64) {
    for _ in 0..times {
        _ = std::os::unix::process::parent_id();
    }
}

/// The kernel's function for that call.
pub const GETPPID: &str =
    if cfg!(target_arch = "x86_64") { "__x64_sys_getppid" } else { "__arm64_sys_getppid" };

/// Like [`touch_pages`], at the bottom of this many nested calls that keep frame pointers, however
/// the program was compiled. Returns the address of the function, which is under 64 bytes long.
pub fn touch_pages_below_frames(pages: u64, frames: u64) -> u64 {
    #[unsafe(naked)]
    unsafe extern "C" fn descend(page: *mut u8, frames: u64) {
        #[cfg(target_arch = "x86_64")]
        std::arch::naked_asm!(
            "2: push rbp",
            "mov rbp, rsp",
            "dec rsi",
            "jz 3f",
            "call 2b",
            "3: mov byte ptr [rdi], 1",
            "pop rbp",
            "ret",
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::naked_asm!(
            "2: stp x29, x30, [sp, #-16]!",
            "mov x29, sp",
            "subs x1, x1, #1",
            "b.eq 3f",
            "bl 2b",
            "3: strb wzr, [x0]",
            "ldp x29, x30, [sp], #16",
            "ret",
        );
    }
    // SAFETY: the page is mapped and writable, and the calls end.
    with_fresh_pages(pages, |page| unsafe { descend(page, frames.max(1)) });
    descend as unsafe extern "C" fn(*mut u8, u64) as usize as u64
}

/// Gives up the CPU for a moment.
pub fn nap() {
    std::thread::sleep(Duration::from_micros(200));
}

/// A word for breakpoints to watch. It has a page to itself: QEMU slows every access to a watched
/// page, and under it a word on the stack gets stray hits.
#[derive(Debug, Default)]
pub struct Watched(Box<Alone>);

#[derive(Debug, Default)]
#[repr(align(4096))]
struct Alone(AtomicU64);

impl Watched {
    /// Its address.
    pub fn address(&self) -> u64 {
        // Opaque, so that the compiler has written the first value by now.
        std::hint::black_box(self.0.0.as_ptr()).addr() as u64
    }

    /// Writes it `times` times.
    #[inline(never)]
    pub fn write(&self, times: u64) {
        for value in 0..times {
            std::hint::black_box(&self.0.0).store(value, Relaxed);
        }
    }
}
