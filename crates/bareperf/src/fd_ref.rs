//! A borrowed file descriptor, for programs with or without std.

#![allow(unsafe_code, reason = "only the caller can vouch for a descriptor's number")]

use core::marker::PhantomData;

/// A file descriptor that stays open while this lives: std's `BorrowedFd`, with no need of std.
///
/// With the `std` feature, a `BorrowedFd` or a reference to any `AsFd`, such as `&file`, converts
/// into one.
#[derive(Clone, Copy, Debug)]
pub struct FdRef<'a>(i32, PhantomData<&'a ()>);

impl FdRef<'static> {
    /// Standard output.
    pub const STDOUT: Self = Self(1, PhantomData);
    /// Standard error.
    pub const STDERR: Self = Self(2, PhantomData);
}

impl FdRef<'_> {
    /// Borrows a descriptor by its number.
    ///
    /// # Safety
    /// It must stay open while the result lives, and be the caller's to lend.
    #[must_use]
    pub const unsafe fn borrow_raw(fd: i32) -> Self {
        Self(fd, PhantomData)
    }

    /// The descriptor's number.
    #[must_use]
    pub const fn as_raw_fd(&self) -> i32 {
        self.0
    }
}

#[cfg(feature = "std")]
impl<'a> From<std::os::fd::BorrowedFd<'a>> for FdRef<'a> {
    fn from(fd: std::os::fd::BorrowedFd<'a>) -> Self {
        Self(std::os::fd::AsRawFd::as_raw_fd(&fd), PhantomData)
    }
}

#[cfg(feature = "std")]
impl<'a, T: std::os::fd::AsFd + ?Sized> From<&'a T> for FdRef<'a> {
    fn from(owner: &'a T) -> Self {
        owner.as_fd().into()
    }
}
