//! What went wrong, and what to do about it.

mod cause;
pub(crate) mod lean;
mod misuse;

use core::fmt;

use bareperf_linux::Errno;
pub(crate) use cause::{Cause, Privilege, max_sample_rate, setting};

pub(crate) use misuse::Misuse;

use crate::{DecodeError, Event, PmuType, Status};

/// The broad class of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// This machine or kernel cannot do it.
    NotSupported,
    /// It could, but this process is not allowed.
    PermissionDenied,
    /// The request makes no sense, or is past a limit of this library.
    InvalidInput,
    /// The thread, process or CPU is not there.
    NoSuchTarget,
    /// Descriptors, memory or breakpoints ran out.
    LimitReached,
    /// The PMU has no counters for these events, or they lost them.
    NoCounter,
    /// A whole count was asked for, and the event was counted only part of the time, or never.
    Partial,
    /// The handle was opened before a fork, and this is the child.
    Forked,
    /// Anything else. See [`Error::errno`].
    Other,
    /// Other code in this process closed or replaced one of the handle's descriptors. See
    /// [`guard_descriptors`](crate::guard_descriptors).
    DescriptorLost,
}

/// The status of a figure that is missing because of such an error.
impl From<ErrorKind> for Status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::NotSupported => Self::NotSupported,
            ErrorKind::PermissionDenied => Self::NotPermitted,
            ErrorKind::Partial => Self::Partial,
            _ => Self::Failed,
        }
    }
}

/// What was being done when an [`Error`] arose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Opening an event.
    Open,
    /// Mapping memory.
    Map,
    /// Starting an event.
    Start,
    /// Stopping an event.
    Stop,
    /// Reading a count or records.
    Read,
    /// Changing an open event.
    Control,
    /// Waiting for records.
    Wait,
}

/// An error, with the event at fault. Its message names the cause and the cure.
///
/// ```
/// use bareperf::{ErrorKind, Event, ThreadCounters};
///
/// match ThreadCounters::open([Event::CYCLES.user()]) {
///     Ok(counters) => println!("{:?}", counters.read_raw()),
///     Err(why) if why.kind() == ErrorKind::NotSupported => println!("no PMU here"),
///     Err(why) => println!("{why}"),
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error {
    cause: Cause,
    operation: Operation,
    errno: Option<Errno>,
    culprit: Option<Culprit>,
}

/// Enough of an event to name it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
struct Culprit {
    /// The encoding, or a breakpoint's address.
    config: u64,
    pmu: PmuType,
    /// The position in the list, plus one.
    ordinal: core::num::NonZeroU8,
}

static_assertions::const_assert!(size_of::<Error>() <= 40);

impl Error {
    pub(crate) const fn new(operation: Operation, cause: Cause) -> Self {
        Self { cause, operation, errno: None, culprit: None }
    }

    /// For probes: opening would pass their budget of descriptors.
    #[doc(hidden)]
    #[must_use]
    pub const fn over_budget(budget: u32) -> Self {
        Self::new(Operation::Open, Cause::FdBudget(budget))
    }

    /// For probes: a multiplexed event was off its counter for a whole call.
    #[doc(hidden)]
    #[must_use]
    pub const fn never_scheduled() -> Self {
        Self::new(Operation::Read, Cause::NeverScheduled)
    }

    /// A failed system call about which nothing more is known.
    #[cold]
    pub(crate) fn os(operation: Operation, errno: Errno) -> Self {
        Self::new(operation, Cause::of_any_call(errno)).with_errno(errno)
    }

    pub(crate) const fn with_errno(mut self, errno: Errno) -> Self {
        self.errno = Some(errno);
        self
    }

    #[inline]
    pub(crate) fn blaming(mut self, index: usize, event: &Event) -> Self {
        let (pmu, config) = event.encoding();
        let ordinal = core::num::NonZeroU8::MIN.saturating_add(index as u8);
        self.culprit = Some(Culprit { config, pmu, ordinal });
        self
    }

    pub(crate) const fn cause(&self) -> Cause {
        self.cause
    }

    /// The class of error.
    #[must_use]
    pub const fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    /// What was being done.
    #[must_use]
    pub const fn operation(&self) -> Operation {
        self.operation
    }

    /// The kernel's error number, if a system call failed.
    #[must_use]
    pub fn errno(&self) -> Option<i32> {
        match self.cause {
            Cause::Lean(errno) => lean::is_from_the_kernel(errno).then(|| errno.get()),
            _ => self.errno.map(Errno::get),
        }
    }

    /// The position of the event at fault, in the list that was opened.
    #[must_use]
    pub fn event_index(&self) -> Option<usize> {
        self.culprit.map(|culprit| usize::from(culprit.ordinal.get()) - 1)
    }

    /// The message without the event's name, for output that shows the name already.
    #[must_use]
    pub fn reason(&self) -> impl fmt::Display + use<> {
        let Self { cause, operation, errno, .. } = *self;
        fmt::from_fn(move |f| cause.explain(operation, errno, f))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.culprit {
            Some(Culprit { pmu: PmuType::BREAKPOINT, config, .. }) => {
                write!(f, "mem:{config:#x}: ")?
            }
            Some(Culprit { pmu: PmuType::TRACEPOINT, config, .. }) => {
                write!(f, "tracepoint {config}: ")?
            }
            Some(Culprit { pmu, config, .. }) => write!(f, "{}: ", Event::new(pmu, config))?,
            None => {}
        }
        self.reason().fmt(f)
    }
}

/// Includes the message, since this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl core::error::Error for Error {}

impl From<DecodeError> for Error {
    #[cold]
    fn from(error: DecodeError) -> Self {
        Self::new(Operation::Read, Cause::Malformed(error))
    }
}

#[cfg(feature = "std")]
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        use std::io::ErrorKind as Io;
        let kind = match error.kind() {
            ErrorKind::NotSupported => Io::Unsupported,
            ErrorKind::PermissionDenied => Io::PermissionDenied,
            ErrorKind::InvalidInput => Io::InvalidInput,
            ErrorKind::NoSuchTarget => Io::NotFound,
            ErrorKind::NoCounter => Io::ResourceBusy,
            _ => Io::Other,
        };
        Self::new(kind, error)
    }
}
