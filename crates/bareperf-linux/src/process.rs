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
