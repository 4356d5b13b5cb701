//! Figures that follow from pairs of counts.

use core::fmt;

use bareperf_metrics::__private::quotients::{self, Quotient, scope};

use crate::{Count, Event, Status, Value};

/// A figure derived from two counts. [`metrics`](crate::metrics) has these and many more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Derived {
    /// Instructions per cycle.
    InstructionsPerCycle,
    /// The share of branches that missed, from 0 to 1.
    BranchMissRate,
    /// The share of cache references that missed, from 0 to 1.
    CacheMissRate,
    /// Cycles per nanosecond on a CPU. The clocks include kernel time, so cycles of user space alone
    /// give less than the CPU's frequency.
    Gigahertz,
}

/// The value of a [`Derived`] figure.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ratio {
    /// The quotient.
    pub value: f64,
    /// Whether the status is anything but exact.
    pub is_estimate: bool,
    /// The worse of the two counts' statuses. A partial figure may be too high or too low.
    pub status: Status,
}

impl Derived {
    /// All the figures.
    pub const ALL: &[Self] =
        &[Self::InstructionsPerCycle, Self::BranchMissRate, Self::CacheMissRate, Self::Gigahertz];

    const fn quotient(self) -> &'static Quotient {
        match self {
            Self::InstructionsPerCycle => &quotients::IPC,
            Self::BranchMissRate => &quotients::BRANCH_MISS_RATE,
            Self::CacheMissRate => &quotients::CACHE_MISS_RATE,
            Self::Gigahertz => &quotients::GHZ,
        }
    }

    /// The event that is divided.
    pub const fn numerator(self) -> Event {
        self.quotient().dividend
    }

    /// The figure from two events and their values. `None` unless they are the right events, counted
    /// at the same privilege levels on the same kind of core, and the divisor is not 0.
    #[must_use]
    pub fn between(
        self,
        (above, dividend): (&Event, Value),
        (below, divisor): (&Event, Value),
    ) -> Option<Ratio> {
        if !self.quotient().divides(above, below) {
            return None;
        }
        let (value, status) = Quotient::of(dividend, divisor)?;
        Some(Ratio { value, is_estimate: status != Status::Exact, status })
    }

    /// The figure from the first pair among these that gives it.
    pub fn among(self, counts: impl Iterator<Item = (Event, Count)> + Clone) -> Option<Ratio> {
        // A dividend like one that found no divisor will find none, so each kind searches once.
        let mut tried = heapless::Vec::<_, 64>::new();
        let mut dividends = counts.clone().filter(|(event, count)| {
            let is_new = event.is_same_event(&self.numerator())
                && count.value().number().is_some()
                && !tried.contains(&scope(event));
            if is_new {
                let _ = tried.push(scope(event));
            }
            is_new
        });
        dividends.find_map(|(above, dividend)| {
            counts.clone().find_map(|(below, divisor)| {
                self.between((&above, dividend.value()), (&below, divisor.value()))
            })
        })
    }
}

/// An estimate starts with `~`, and a partial figure also ends in `(partial)`.
impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_estimate { "~" } else { "" })?;
        self.value.fmt(f)?;
        f.write_str(if self.status == Status::Partial { " (partial)" } else { "" })
    }
}
