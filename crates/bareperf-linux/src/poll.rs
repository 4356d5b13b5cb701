//! Waiting on descriptors.

#![allow(unsafe_code, reason = "ppoll")]

use core::time::Duration;

use crate::errno::syscall;
use crate::{Errno, EventFd};

const POLLIN: i16 = 1;

/// `struct pollfd`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PollFd {
    fd: i32,
    events: i16,
    revents: i16,
}

impl PollFd {
    /// Waits for input.
    #[must_use]
    pub fn new(event: &EventFd) -> Self {
        Self { fd: event.number(), events: POLLIN, revents: 0 }
    }

    /// Whether it has hung up, and is no longer watched.
    #[must_use]
    pub fn has_ended(&self) -> bool {
        self.fd < 0
    }
}

/// Waits until one has input, which gives true, or hangs up, or the time is up. `timeout` is left
/// with the time that remains. A signal gives `EINTR`.
pub fn poll(fds: &mut [PollFd], timeout: &mut Option<Duration>) -> Result<bool, Errno> {
    let mut timespec =
        timeout.map(|left| [left.as_secs().min(i64::MAX as u64), left.subsec_nanos().into()]);
    let limit = timespec.as_mut().map_or(core::ptr::null_mut(), |timespec| timespec.as_mut_ptr());
    // SAFETY: the kernel writes only the `revents` of the entries, and the time that remains.
    let ready = unsafe { syscall!(ppoll, fds.as_mut_ptr(), fds.len(), limit, 0, 0) }?;
    let left = |[seconds, nanoseconds]: [u64; 2]| {
        Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds))
    };
    *timeout = if ready == 0 { Some(Duration::ZERO) } else { timespec.map(left) };
    // A descriptor that has hung up would end every later wait at once.
    for entry in fds.iter_mut().filter(|entry| entry.revents & !POLLIN != 0) {
        entry.fd = -1;
    }
    Ok(fds.iter().any(|entry| entry.revents & POLLIN != 0))
}
