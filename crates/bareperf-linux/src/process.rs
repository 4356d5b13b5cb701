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

/// Whether the kernel says that this process has no such thread.
#[must_use]
pub fn has_exited(thread: Tid) -> bool {
    // SAFETY: the call touches no memory, and signal 0 is only a question.
    unsafe { syscall!(tgkill, current_pid().get(), thread.get(), 0) == Err(crate::Errno::ESRCH) }
}

/// The path of the working directory.
pub fn working_directory(buffer: &mut [u8]) -> Result<&[u8], crate::Errno> {
    // SAFETY: the kernel writes at most `len` bytes to the buffer.
    let with_nul = unsafe { syscall!(getcwd, buffer.as_mut_ptr(), buffer.len()) }?;
    buffer.get(..with_nul.saturating_sub(1)).ok_or(crate::Errno::ENAMETOOLONG)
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

/// The clock that never steps.
pub const CLOCK_MONOTONIC: i32 = 1;
/// The same clock, with the time for which the machine was suspended.
pub const CLOCK_BOOTTIME: i32 = 7;

/// The time by one of the clocks that every kernel has.
#[must_use]
pub fn clock_time(clock: i32) -> core::time::Duration {
    let mut seconds_and_nanoseconds = [0u64; 2];
    // SAFETY: the kernel writes one `struct timespec`, which is two 64-bit words. It cannot fail.
    let _ = unsafe { syscall!(clock_gettime, clock, seconds_and_nanoseconds.as_mut_ptr()) };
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

/// The size of a page, which on aarch64 the kernel chooses. With no libc there is no auxiliary
/// vector at hand, so this asks which addresses count as aligned.
#[must_use]
pub fn page_size() -> usize {
    const MADV_NORMAL: usize = 0;
    // SAFETY: advice about no bytes changes nothing.
    let is_aligned = |size: &usize| unsafe { syscall!(madvise, *size, 0, MADV_NORMAL) } != Err(crate::Errno::EINVAL);
    [crate::arch::MIN_PAGE_SIZE, 16 << 10]
        .into_iter()
        .find(is_aligned)
        .unwrap_or(crate::LARGEST_PAGE)
}

/// The kernel's major and minor version.
#[must_use]
pub fn kernel_version() -> (u32, u32) {
    const RELEASE: usize = 2;
    let mut names = [[0u8; 65]; 6];
    // SAFETY: the kernel writes one `struct new_utsname`, which is six names of 65 bytes.
    let _ = unsafe { syscall!(uname, names.as_mut_ptr()) };
    let number = |digits: &[u8]| {
        digits.iter().fold(0u32, |number, digit| {
            number.wrapping_mul(10).wrapping_add(u32::from(digit & 0xf))
        })
    };
    let mut numbers = names[RELEASE].split(|byte| !byte.is_ascii_digit()).map(number);
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
