//! The sum of counts from several threads, CPUs or processes.

use core::fmt;
use core::ops::{Add, AddAssign};

use crate::{Count, Event, Status, Unit, Value};

/// A sum of counts, each scaled by its own times before it is added.
///
/// A count that was never enabled adds nothing. One that was enabled and never ran is estimated at
/// the rate of the others.
///
/// ```
/// use bareperf_core::{Count, Event, Total, Value, abi::Times};
///
/// let count = |raw, running| Count::new(&Event::CYCLES, raw, Times { enabled: 100, running });
/// let mut total = Total::from(count(500, 100));
/// total += count(30, 50);
/// assert_eq!(total.value(), Value::Scaled(560));
/// assert_eq!((total + total).value(), Value::Scaled(1120));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Total {
    sum: Option<u128>,
    /// Exact, scaled or partial.
    status: Status,
    /// The time enabled of the counts that ran, and of those that never did.
    seen: u128,
    unseen: u128,
    scale: f64,
    unit: Unit,
}

impl Total {
    /// The sum of no counts, with the scale and unit of `event`.
    pub const fn new(event: &Event) -> Self {
        Self {
            sum: None,
            status: Status::Exact,
            seen: 0,
            unseen: 0,
            scale: event.scale(),
            unit: event.unit(),
        }
    }

    /// With one more count.
    pub fn plus(self, count: &Count) -> Self {
        self.joined(Self::from(*count))
    }

    /// The sum, which is exact only if every count was.
    #[must_use]
    pub fn value(&self) -> Value {
        self.estimate().map_or(Value::NotCounted, |sum| Value::with_status(sum, self.status))
    }

    /// How far the value can be trusted.
    #[must_use]
    pub fn status(&self) -> Status {
        self.value().status()
    }

    /// The value in its [`unit`](Self::unit). `None` where it has no [estimate](Value::estimate).
    #[must_use]
    pub fn quantity(&self) -> Option<f64> {
        let sum = self.estimate()?;
        (self.status != Status::Partial).then_some(sum as f64 * self.scale)
    }

    /// The unit of [`quantity`](Self::quantity).
    #[must_use]
    pub const fn unit(&self) -> Unit {
        self.unit
    }

    fn joined(self, other: Self) -> Self {
        let sum = match (self.sum, other.sum) {
            (Some(own), Some(others)) => Some(own.saturating_add(others)),
            (own, others) => own.or(others),
        };
        Self {
            sum,
            status: self.status.and(other.status),
            seen: self.seen.saturating_add(other.seen),
            unseen: self.unseen.saturating_add(other.unseen),
            ..self
        }
    }

    fn estimate(&self) -> Option<u128> {
        self.sum.map(|sum| {
            sum.saturating_add(sum.saturating_mul(self.unseen).checked_div(self.seen).unwrap_or(0))
        })
    }
}

/// The total of one count.
impl From<Count> for Total {
    fn from(count: Count) -> Self {
        let sum = count.estimate();
        let enabled = u128::from(count.times.enabled);
        let status = match (count.is_partial(), count.times.is_whole()) {
            (true, _) => Status::Partial,
            (false, true) => Status::Exact,
            (false, false) => Status::Scaled,
        };
        Self {
            sum,
            status,
            seen: if sum.is_some() { enabled } else { 0 },
            unseen: if sum.is_some() { 0 } else { enabled },
            scale: count.scale,
            unit: count.unit(),
        }
    }
}

/// With a total of another scale or unit, the result is [`Value::NotCounted`], and any sum that it
/// then goes into is partial.
impl Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if self.scale.to_bits() == other.scale.to_bits() && self.unit == other.unit {
            self.joined(other)
        } else {
            Self { sum: None, status: Status::Partial, seen: 0, unseen: 0, ..self }
        }
    }
}

impl Add<Count> for Total {
    type Output = Self;

    fn add(self, count: Count) -> Self {
        self + Self::from(count)
    }
}

impl AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl AddAssign<Count> for Total {
    fn add_assign(&mut self, count: Count) {
        *self = *self + count;
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(sum) = self.estimate() else { return f.pad("not counted") };
        crate::count::write_quantity(sum, self.scale, self.unit, f)?;
        if self.status == Status::Exact { Ok(()) } else { write!(f, " ({})", self.status) }
    }
}
