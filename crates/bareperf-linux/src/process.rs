//! Facts about the calling process.

#![allow(unsafe_code, reason = "system calls")]

use bareperf_core::{Pid, Tid};

use crate::errno::syscall;

/// The calling thread's id.
#[must_use]
pub fn current_tid() -> Tid {
    // SAFETY: the call takes no argument. It cannot fail.
    Tid::new(unsafe { syscall!(gettid) }.unwrap_or(0) as u32)
}

/// The calling process's id.
#[must_use]
pub fn current_pid() -> Pid {
    // SAFETY: the call takes no argument. It cannot fail.
    Pid::new(unsafe { syscall!(getpid) }.unwrap_or(0) as u32)
}

/// A resource limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// `RLIMIT_NOFILE`.
    OpenFiles = 7,
    /// `RLIMIT_MEMLOCK`, in bytes.
    LockedMemory = 8,
}

impl Limit {
    /// The soft limit now in force.
    #[must_use]
    pub fn current(self) -> Option<u64> {
        let mut soft_and_hard = [0u64; 2];
        // SAFETY: the kernel writes one `struct rlimit64`, which is two 64-bit words.
        unsafe { syscall!(prlimit64, 0, self as usize, 0, soft_and_hard.as_mut_ptr()) }.ok()?;
        Some(soft_and_hard[0])
    }
}

/// `CLOCK_MONOTONIC`.
#[must_use]
pub fn monotonic_time() -> core::time::Duration {
    const CLOCK_MONOTONIC: usize = 1;
    let mut seconds_and_nanoseconds = [0u64; 2];
    // SAFETY: the kernel writes one `struct timespec`, which is two 64-bit words. It cannot fail.
    let _ =
        unsafe { syscall!(clock_gettime, CLOCK_MONOTONIC, seconds_and_nanoseconds.as_mut_ptr()) };
    let [seconds, nanoseconds] = seconds_and_nanoseconds;
    core::time::Duration::from_nanos(seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds))
}

/// Sleeps for this long, or until a signal comes.
#[cold]
pub fn sleep(duration: core::time::Duration) {
    let seconds_and_nanoseconds = [duration.as_secs(), duration.subsec_nanos().into()];
    // SAFETY: the kernel reads one `struct timespec`.
    let _ = unsafe { syscall!(nanosleep, seconds_and_nanoseconds.as_ptr(), 0) };
}
