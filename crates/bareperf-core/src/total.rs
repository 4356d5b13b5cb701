//! The sum of counts from several CPUs or processes.

use core::fmt;

use crate::{Count, Event, Unit, Value};

/// A sum of counts, each scaled by its own times before it is added.
///
/// A count that was never enabled adds nothing. One that was enabled and never ran is estimated at
/// the rate of the others.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Total {
    sum: Option<u128>,
    is_exact: bool,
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
            is_exact: true,
            seen: 0,
            unseen: 0,
            scale: event.scale(),
            unit: event.unit(),
        }
    }

    /// With one more count.
    pub fn plus(mut self, count: &Count) -> Self {
        self.is_exact &= count.times.is_whole();
        let time = if count.estimate().is_some() { &mut self.seen } else { &mut self.unseen };
        *time = time.saturating_add(count.times.enabled.into());
        self.sum = count
            .estimate()
            .map(|estimate| estimate.saturating_add(self.sum.unwrap_or(0)))
            .or(self.sum);
        self
    }

    /// The sum, which is exact only if every count was.
    #[must_use]
    pub fn value(&self) -> Value {
        match self.estimate().map(u64::try_from) {
            None => Value::NotCounted,
            Some(Ok(sum)) if self.is_exact => Value::Exact(sum),
            Some(sum) => Value::Scaled(sum.unwrap_or(u64::MAX)),
        }
    }

    /// The value in its [`unit`](Self::unit).
    #[must_use]
    pub fn quantity(&self) -> Option<f64> {
        self.estimate().map(|sum| sum as f64 * self.scale)
    }

    /// The unit of [`quantity`](Self::quantity).
    #[must_use]
    pub const fn unit(&self) -> Unit {
        self.unit
    }

    fn estimate(&self) -> Option<u128> {
        self.sum.map(|sum| {
            sum.saturating_add(sum.saturating_mul(self.unseen).checked_div(self.seen).unwrap_or(0))
        })
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(sum) = self.estimate() else { return f.pad("not counted") };
        crate::count::write_quantity(sum, self.scale, self.unit, f)?;
        f.write_str(if self.is_exact { "" } else { " (scaled)" })
    }
}
