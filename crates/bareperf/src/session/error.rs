//! Why events could not be added to a session.

use core::fmt;

use crate::metrics::MetricError;
use crate::{Error, EventList, NameError};

/// A fault in the list itself. An event that merely cannot open is no error here.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is no heap to box it on")]
pub enum SessionError {
    /// A name cannot be resolved.
    Name(NameError),
    /// Another event has this name.
    #[non_exhaustive]
    NameTaken {
        /// Its position among the outcomes.
        index: usize,
    },
    /// There would be more than [`EventList::MAX_LEN`] events.
    TooMany,
    /// There is no memory for the list.
    Memory(Error),
    /// A formula names an event that this machine does not know.
    Metric(MetricError),
}

impl From<NameError> for SessionError {
    fn from(error: NameError) -> Self {
        Self::Name(error)
    }
}

impl fmt::Display for SessionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(error) => error.fmt(f),
            Self::NameTaken { index } => {
                write!(f, "event {index} already has that name; give one of them a name= term")
            }
            Self::TooMany => write!(f, "a session has at most {} events", EventList::MAX_LEN),
            Self::Metric(error) => error.fmt(f),
            Self::Memory(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for SessionError {}
