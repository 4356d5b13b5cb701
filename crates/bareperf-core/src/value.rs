//! A number together with its status.

use core::fmt::{self, Write};

use crate::Status;

/// How often an event happened, and whether that is known exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Value {
    /// The event was counted the whole time.
    Exact(u64),
    /// An estimate: the event shared its counter, and the part seen was scaled to the whole time.
    /// An estimate beyond `u64::MAX` stops there; [`Count::quantity`](crate::Count::quantity) has
    /// its full size.
    Scaled(u64),
    /// The event never held a counter, so nothing is known. This is not 0.
    NotCounted,
    /// What was seen of a count that may lack an unknown part, as when the kernel throttled a
    /// sampler. It may be far too low, so it is no estimate.
    Partial(u64),
}

impl Value {
    /// The count, or its estimate. A [partial](Self::Partial) count has neither.
    #[inline]
    #[must_use]
    pub const fn estimate(self) -> Option<u64> {
        match self {
            Self::Exact(count) | Self::Scaled(count) => Some(count),
            Self::Partial(_) | Self::NotCounted => None,
        }
    }

    /// The count, if it is exact.
    #[inline]
    #[must_use]
    pub const fn exact(self) -> Option<u64> {
        match self {
            Self::Exact(count) => Some(count),
            Self::Scaled(_) | Self::Partial(_) | Self::NotCounted => None,
        }
    }

    /// The number however good it is, for output that shows the [`status`](Self::status) too.
    #[inline]
    #[must_use]
    pub const fn number(self) -> Option<u64> {
        match self {
            Self::Exact(count) | Self::Scaled(count) | Self::Partial(count) => Some(count),
            Self::NotCounted => None,
        }
    }

    /// How far the number can be trusted.
    #[inline]
    #[must_use]
    pub const fn status(self) -> Status {
        match self {
            Self::Exact(_) => Status::Exact,
            Self::Scaled(_) => Status::Scaled,
            Self::Partial(_) => Status::Partial,
            Self::NotCounted => Status::NotCounted,
        }
    }

    /// A number with a status. One that does not fit stops at `u64::MAX`, and is not exact.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn with_status(number: u128, status: Status) -> Self {
        let fitted = u64::try_from(number);
        match (status, fitted) {
            (Status::Exact, Ok(number)) => Self::Exact(number),
            (Status::Exact | Status::Scaled, _) => Self::Scaled(fitted.unwrap_or(u64::MAX)),
            (Status::Partial, _) => Self::Partial(fitted.unwrap_or(u64::MAX)),
            _ => Self::NotCounted,
        }
    }
}

/// The number, with `~` before an estimate and `>=` before a partial count; or `not counted`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mark, number) = match self {
            Self::Exact(count) => return count.fmt(f),
            Self::NotCounted => return f.pad("not counted"),
            Self::Scaled(estimate) => ("~", estimate),
            Self::Partial(part) => (">=", part),
        };
        // Written in one piece, so that width and alignment apply.
        let mut text = heapless::String::<22>::new();
        write!(text, "{mark}{number}")?;
        f.pad(&text)
    }
}
