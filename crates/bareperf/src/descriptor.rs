//! A lent file descriptor.

use bareperf_linux::{EventFd, Subject};

use crate::open::Place;
use crate::{Cpu, Tid};

/// One of a handle's file descriptors.
///
/// A handle has one for each event, on each thread of a process and each kind of core of a hybrid
/// CPU. With the `std` feature this implements `AsFd` and `AsRawFd`.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor<'a> {
    pub(crate) fd: &'a EventFd,
    pub(crate) event_index: usize,
    pub(crate) place: Place,
}

impl Descriptor<'_> {
    /// The number, valid while the handle lives. Do not close it.
    #[must_use]
    pub fn as_raw_fd(&self) -> i32 {
        self.fd.fd().raw()
    }

    /// The event's position in the list that was opened.
    #[must_use]
    pub fn event_index(&self) -> usize {
        self.event_index
    }

    /// The CPU that it is confined to, if any.
    #[must_use]
    pub fn cpu(&self) -> Option<Cpu> {
        self.place.cpu
    }

    /// The thread that it counts, if that was given by id or as part of a process.
    #[must_use]
    pub fn thread(&self) -> Option<Tid> {
        match self.place.subject {
            Subject::Thread(tid) => Some(tid),
            _ => None,
        }
    }
}

#[cfg(feature = "std")]
impl std::os::fd::AsRawFd for Descriptor<'_> {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.fd.fd().raw()
    }
}

#[cfg(feature = "std")]
impl std::os::fd::AsFd for Descriptor<'_> {
    #[allow(unsafe_code, reason = "std has no safe way to borrow a descriptor by number")]
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        // SAFETY: the borrowed `EventFd` keeps the descriptor open.
        unsafe { std::os::fd::BorrowedFd::borrow_raw(self.as_raw_fd()) }
    }
}
