//! Why an event could not be measured by name.

use std::fmt;

/// Why [`EventCount::named`](crate::EventCount::named) failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum NamedError {
    /// The text names no event, or several.
    Name(Box<bareperf::NameError>),
    /// The event cannot be counted here.
    Open(bareperf::Error),
}

impl fmt::Display for NamedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(error) => error.fmt(f),
            Self::Open(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for NamedError {}
