//! The file descriptors of events: lending them, and keeping them out of the host's way.

use bareperf_linux::{EventFd, Subject, ownership};

use crate::open::Place;
use crate::{Cpu, Tid};

/// Gives the events that are opened from now on descriptors numbered `floor` or higher.
///
/// Use this inside a program that picks small numbers for itself, as a shell does with `exec 3<file`.
/// The floor must leave room below `RLIMIT_NOFILE`, or opening gives
/// [`ErrorKind::LimitReached`](crate::ErrorKind::LimitReached). A floor of 0 is no floor.
///
/// ```
/// use bareperf::{Counter, Event, Target};
///
/// bareperf::set_descriptor_floor(500);
/// let counter = Counter::open(Event::PAGE_FAULTS, Target::calling_thread())?;
/// assert!(counter.descriptors().all(|descriptor| descriptor.as_raw_fd() >= 500));
/// # Ok::<(), bareperf::Error>(())
/// ```
pub fn set_descriptor_floor(floor: u32) {
    ownership::set_floor(floor);
}

/// Makes every read by system call, from now on, first check that its descriptor is still ours.
///
/// Use this inside a program that may close or replace descriptors that it did not open. Either way,
/// a handle that has lost one gives [`ErrorKind::DescriptorLost`](crate::ErrorKind::DescriptorLost),
/// and never closes the program's file. But an unguarded read notices only afterwards: it may have
/// taken some bytes from the program's pipe or socket, or waited for them. A guarded one never does,
/// and costs one more system call. Reads from registers use no descriptor, and cost the same.
///
/// The first loss that is noticed has the same effect as this call.
pub fn guard_descriptors() {
    ownership::guard_reads();
}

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
        self.fd.number()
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
        self.fd.number()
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
