//! A count with the times that say how far to trust it.

use core::fmt;
use core::ops::{Add, AddAssign, Sub};
use core::time::Duration;

use crate::abi::Times;
use crate::{Event, Status, Unit, Value};

/// A raw count, how long its event was enabled, and how long it really ran.
///
/// The two times differ when more events are open than the CPU has counters, and the kernel
/// multiplexes them. To measure a stretch, subtract two counts and then ask for the value: the
/// stretch is scaled by its own times. Adding stretches of one event joins them again. For counts
/// from different threads, CPUs or processes, use a [`Total`](crate::Total).
///
/// ```
/// use bareperf_core::{Count, Event, Value, abi::Times};
///
/// let count = Count::new(&Event::CYCLES, 1000, Times { enabled: 300, running: 100 });
/// assert_eq!(count.value(), Value::Scaled(3000));
/// assert_eq!(count.value().to_string(), "~3000");
/// assert_eq!(count.to_string(), "3000 (scaled from 33.3%)");
/// assert_eq!((count - count).value(), Value::NotCounted);
/// assert_eq!((count + count).value(), Value::Scaled(6000));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    raw: u64,
    pub(crate) times: Times,
    pub(crate) scale: f64,
    unit: Unit,
    /// Not 0 if something may be missing that the times do not show. A `bool` would have spare values
    /// for `Result` to use, and the read for hot loops would then copy the count in small pieces.
    partial: u8,
}

impl Count {
    /// A count of `event`, from which it takes the scale and the unit.
    #[inline]
    #[must_use]
    pub const fn new(event: &Event, raw: u64, times: Times) -> Self {
        Self { raw, times, scale: event.scale(), unit: event.unit(), partial: 0 }
    }

    /// The same count, marked as [partial](Value::Partial) if `is_partial`.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn partial_if(mut self, is_partial: bool) -> Self {
        self.partial |= is_partial as u8;
        self
    }

    /// What the counter saw while it ran. With multiplexing this is only part of the whole.
    #[inline]
    #[must_use]
    pub const fn raw(&self) -> u64 {
        self.raw
    }

    /// How long the event was started. For a thread, only its time on a CPU counts.
    #[inline]
    #[must_use]
    pub const fn time_enabled(&self) -> Duration {
        Duration::from_nanos(self.times.enabled)
    }

    /// How much of that time the event held a counter.
    #[inline]
    #[must_use]
    pub const fn time_running(&self) -> Duration {
        Duration::from_nanos(self.times.running)
    }

    /// Both times in nanoseconds, which spares a hot loop two divisions.
    #[inline]
    #[must_use]
    pub const fn times(&self) -> Times {
        self.times
    }

    /// The count, scaled for multiplexing where that is needed.
    #[inline]
    #[must_use]
    pub fn value(&self) -> Value {
        self.estimate()
            .map_or(Value::NotCounted, |number| Value::with_status(number, self.status()))
    }

    /// How far the value can be trusted.
    #[inline]
    #[must_use]
    pub fn status(&self) -> Status {
        match self.estimate() {
            None => Status::NotCounted,
            Some(_) if self.is_partial() => Status::Partial,
            Some(_) if self.times.is_whole() => Status::Exact,
            Some(_) => Status::Scaled,
        }
    }

    /// The value in its [`unit`](Self::unit): scaled for multiplexing, then by the event's scale.
    /// `None` where the value has no [estimate](Value::estimate).
    #[must_use]
    pub fn quantity(&self) -> Option<f64> {
        let estimate = self.estimate()?;
        (!self.is_partial()).then_some(estimate as f64 * self.scale)
    }

    /// The unit of [`quantity`](Self::quantity).
    #[inline]
    #[must_use]
    pub const fn unit(&self) -> Unit {
        self.unit
    }

    /// The share of its enabled time in which the event was counted, from 0 to 1.
    #[must_use]
    pub fn running_fraction(&self) -> f64 {
        match self.estimate() {
            None => 0.0,
            Some(_) if self.times.is_whole() => 1.0,
            Some(_) => self.times.running as f64 / self.times.enabled as f64,
        }
    }

    /// What was counted since `earlier`. `None` if that count is in fact later, or has another
    /// scale or unit. A count does not know its event, so the caller must keep those apart.
    #[inline]
    #[must_use]
    pub fn checked_sub(self, earlier: Self) -> Option<Self> {
        let raw = self.raw.checked_sub(earlier.raw)?;
        let difference = Self { raw, times: self.times.since(earlier.times), ..self };
        self.has_measure_of(&earlier).then_some(difference.partial_if(earlier.is_partial()))
    }

    /// Both stretches together. `None` if the sum overflows, or they differ in scale or unit.
    #[inline]
    #[must_use]
    pub fn checked_add(self, other: Self) -> Option<Self> {
        // One stretch's surplus of running time must not hide what the other lacks.
        let enabled = |times: Times| times.enabled.max(times.running);
        let sum = Self {
            raw: self.raw.checked_add(other.raw)?,
            times: Times {
                enabled: enabled(self.times).checked_add(enabled(other.times))?,
                running: self.times.running.checked_add(other.times.running)?,
            },
            ..self
        };
        self.has_measure_of(&other).then_some(sum.partial_if(other.is_partial()))
    }

    #[inline]
    pub(crate) fn is_partial(&self) -> bool {
        self.partial != 0
    }

    #[inline]
    fn has_measure_of(&self, other: &Self) -> bool {
        self.scale.to_bits() == other.scale.to_bits() && self.unit == other.unit
    }

    /// Not counted, and partial in any sum that it goes into.
    #[inline]
    const fn unknown(self) -> Self {
        Self { raw: 0, times: Times::ZERO, partial: 1, ..self }
    }

    #[inline]
    pub(crate) fn estimate(&self) -> Option<u128> {
        let Times { enabled, running } = self.times;
        if running == 0 {
            // A stretch shorter than one tick of the clock can still have counted something.
            (enabled == 0 && self.raw != 0).then_some(self.raw.into())
        } else if self.times.is_whole() {
            Some(self.raw.into())
        } else {
            Some(u128::from(self.raw) * u128::from(enabled) / u128::from(running))
        }
    }
}

/// [`Count::checked_sub`], with a result that is [`Value::NotCounted`] where that gives `None`.
impl Sub for Count {
    type Output = Self;

    #[inline]
    fn sub(self, earlier: Self) -> Self {
        self.checked_sub(earlier).unwrap_or(self.unknown())
    }
}

/// [`Count::checked_add`], with a result that is [`Value::NotCounted`] where that gives `None`. Any
/// sum that such a result goes into is partial.
impl Add for Count {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.checked_add(other).unwrap_or(self.unknown())
    }
}

impl AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(estimate) = self.estimate() else { return f.pad("not counted") };
        write_quantity(estimate, self.scale, self.unit, f)?;
        if !self.times.is_whole() {
            // Rounded down, so that an estimate never claims 100%.
            let permille =
                u128::from(self.times.running) * 1000 / u128::from(self.times.enabled.max(1));
            write!(f, " (scaled from {}.{}%)", permille / 10, permille % 10)?;
        }
        f.write_str(if self.is_partial() { " (partial)" } else { "" })
    }
}

pub(crate) fn write_quantity(
    count: u128,
    scale: f64,
    unit: Unit,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    use fmt::Display;
    if scale == 1.0 {
        count.fmt(f)?
    } else {
        (count as f64 * scale).fmt(f)?
    }
    if unit == Unit::NONE { Ok(()) } else { write!(f, " {unit}") }
}
