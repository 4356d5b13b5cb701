//! How far a figure can be trusted.

use core::fmt;

/// How far a figure can be trusted, or why there is none. Every report uses these words.
///
/// A ratio, or any figure that needs all of its inputs, is as good as the worst of them:
///
/// ```
/// use bareperf_core::Status;
///
/// assert_eq!(Status::Exact.and(Status::Scaled), Status::Scaled);
/// assert_eq!(Status::Partial.and(Status::NotCounted).to_string(), "not-counted");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Everything was counted.
    Exact,
    /// An estimate of the whole, from the part that was counted.
    Scaled,
    /// An unknown part may be missing, so a count may be too low.
    Partial,
    /// The event was open, and never counted.
    NotCounted,
    /// This machine or kernel has no such event.
    NotSupported,
    /// This process may not count the event.
    NotPermitted,
    /// The event could not be opened or read, for any other reason.
    Failed,
}

impl Status {
    /// The status of a figure that rests on both: the worse of the two.
    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        // The variants stand in order, from the best to the worst.
        if self as u8 >= other as u8 { self } else { other }
    }

    /// The word for it in output for programs, such as `not-counted`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Scaled => "scaled",
            Self::Partial => "partial",
            Self::NotCounted => "not-counted",
            Self::NotSupported => "not-supported",
            Self::NotPermitted => "not-permitted",
            Self::Failed => "failed",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
