//! The pair of times that the kernel keeps for each event.

/// How long an event was enabled and how long it ran, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Times {
    /// Time started.
    pub enabled: u64,
    /// Time on a counter. Some kernels report slightly more than `enabled`.
    pub running: u64,
}

impl Times {
    /// No time at all.
    pub const ZERO: Self = Self { enabled: 0, running: 0 };

    /// Whether the event ran all the time that it was enabled.
    #[inline]
    #[must_use]
    pub const fn is_whole(self) -> bool {
        self.running >= self.enabled
    }

    /// The times since `earlier`. They stop at zero, because the kernel's clock and its user-space
    /// copy can round differently.
    #[inline]
    #[must_use]
    pub const fn since(self, earlier: Self) -> Self {
        Self {
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
        }
    }

    /// The sum of both times.
    #[inline]
    #[must_use]
    pub const fn plus(self, other: Self) -> Self {
        Self {
            enabled: self.enabled.wrapping_add(other.enabled),
            running: self.running.wrapping_add(other.running),
        }
    }
}
