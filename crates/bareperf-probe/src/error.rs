//! What can go wrong.

use core::fmt;

use bareperf_linux::Errno;

/// Why a call failed. A probe itself never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProbeError {
    /// The events are chosen once for the life of the process, and not after shut-down.
    AlreadySetUp,
    /// The probes have not been set up, or have been shut down.
    NotRunning,
    /// There are more than [`MAX_EVENTS`](crate::MAX_EVENTS).
    TooManyEvents,
    /// The kernel gave no memory.
    NoMemory,
    /// The registry has a tally of that name.
    Duplicate,
    /// The registry or history has no free place.
    #[non_exhaustive]
    Full {
        /// The places that it has.
        capacity: usize,
    },
    /// A tally's name is empty, longer than 64 bytes, or holds a NUL.
    BadName,
    /// Writing a report failed.
    #[non_exhaustive]
    Write {
        /// The kernel's error number.
        errno: i32,
    },
    /// One of the [`Options`](crate::Options) asks for too much.
    #[non_exhaustive]
    PastLimit {
        /// The name of its method.
        option: &'static str,
        /// The most that it takes.
        limit: usize,
    },
    /// A site's name is empty, or longer than 256 bytes.
    BadSiteName,
    /// A fiber needs the option [`fibers`](crate::Options::fibers).
    NoFibers,
    /// A formula names an event that this machine does not know.
    UnknownEvent,
}

impl ProbeError {
    pub(crate) fn no_memory(_: Errno) -> Self {
        Self::NoMemory
    }
}

impl fmt::Display for ProbeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadySetUp => {
                f.write_str("the probes have been set up or shut down before, and start only once")
            }
            Self::NotRunning => {
                f.write_str("the probes are not running; call set_up before attaching a thread")
            }
            Self::TooManyEvents => write!(
                f,
                "set_up takes at most {} events, and Probes::options takes {}",
                crate::MAX_EVENTS,
                bareperf::MAX_EVENTS
            ),
            Self::PastLimit { option, limit } => {
                write!(f, "the option `{option}` takes at most {limit}")
            }
            Self::UnknownEvent => {
                f.write_str("a formula names an event that this machine does not know; `bareperf explain -M` tells which")
            }
            Self::NoFibers => f.write_str("the probes were set up without the option `fibers`"),
            Self::BadSiteName => f.write_str("a site's name must have 1 to 256 bytes"),
            Self::NoMemory => f.write_str("out of memory, or at the limit of vm.max_map_count"),
            Self::Duplicate => f.write_str("a tally of that name exists already"),
            Self::Full { capacity } => write!(f, "all {capacity} places are taken"),
            Self::BadName => f.write_str("a tally's name must have 1 to 64 bytes, and no NUL"),
            Self::Write { errno } => write!(f, "writing the report failed with errno {errno}"),
        }
    }
}

impl core::error::Error for ProbeError {}
