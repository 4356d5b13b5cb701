//! Doing to a descriptor what a host does that does not know of it.

#![allow(unsafe_code, reason = "acts on descriptors that others own")]

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};

use super::check;

/// Puts `file` under this number, as a shell's `exec 3<file` does. The result owns the number.
pub fn take_descriptor(number: i32, file: &impl AsRawFd) -> File {
    // SAFETY: the earlier owner of the number is what the test is about.
    unsafe {
        check(libc::dup2(file.as_raw_fd(), number));
        File::from_raw_fd(number)
    }
}

/// Closes this number, as Python's `closerange` does.
pub fn close_descriptor(number: i32) {
    // SAFETY: as above.
    check(unsafe { libc::close(number) });
}
