//! A count with the times that say how far to trust it.

use core::fmt;
use core::ops::Sub;
use core::time::Duration;

use crate::abi::Times;
use crate::{Event, Unit};

/// How often an event happened, and whether that is known exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Value {
    /// The event was counted the whole time.
    Exact(u64),
    /// An estimate: the event shared its counter, and the part seen was scaled to the whole time.
    /// An estimate beyond `u64::MAX` stops there; [`Count::quantity`] has its full size.
    Scaled(u64),
    /// The event never held a counter, so nothing is known. This is not 0.
    NotCounted,
}

impl Value {
    /// The count, or its estimate.
    #[inline]
    #[must_use]
    pub const fn estimate(self) -> Option<u64> {
        match self {
            Self::Exact(count) | Self::Scaled(count) => Some(count),
            Self::NotCounted => None,
        }
    }

    /// The count, unless it is an estimate.
    #[inline]
    #[must_use]
    pub const fn exact(self) -> Option<u64> {
        match self {
            Self::Exact(count) => Some(count),
            Self::Scaled(_) | Self::NotCounted => None,
        }
    }
}

/// The number, with `~` before an estimate; or `not counted`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(count) => count.fmt(f),
            Self::Scaled(estimate) => {
                // Written in one piece, so that width and alignment apply.
                let mut text = heapless::String::<21>::new();
                fmt::Write::write_fmt(&mut text, format_args!("~{estimate}"))?;
                f.pad(&text)
            }
            Self::NotCounted => f.pad("not counted"),
        }
    }
}

/// A raw count, how long its event was enabled, and how long it really ran.
///
/// The two times differ when more events are open than the CPU has counters, and the kernel
/// multiplexes them. To measure a stretch, subtract two counts and then ask for the value: the
/// stretch is scaled by its own times.
///
/// ```
/// use bareperf_core::{Count, Event, Value, abi::Times};
///
/// let count = Count::new(&Event::CYCLES, 1000, Times { enabled: 300, running: 100 });
/// assert_eq!(count.value(), Value::Scaled(3000));
/// assert_eq!(count.value().to_string(), "~3000");
/// assert_eq!(count.to_string(), "3000 (scaled from 33.3%)");
/// assert_eq!((count - count).value(), Value::NotCounted);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    raw: u64,
    pub(crate) times: Times,
    scale: f64,
    unit: Unit,
}

impl Count {
    /// A count of `event`, from which it takes the scale and the unit.
    #[inline]
    #[must_use]
    pub const fn new(event: &Event, raw: u64, times: Times) -> Self {
        Self { raw, times, scale: event.scale(), unit: event.unit() }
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
        match self.estimate() {
            None => Value::NotCounted,
            Some(_) if self.times.is_whole() => Value::Exact(self.raw),
            Some(estimate) => Value::Scaled(u64::try_from(estimate).unwrap_or(u64::MAX)),
        }
    }

    /// The value in its [`unit`](Self::unit): scaled for multiplexing, then by the event's scale.
    #[must_use]
    pub fn quantity(&self) -> Option<f64> {
        self.estimate().map(|estimate| estimate as f64 * self.scale)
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
        match self.value() {
            Value::Exact(_) => 1.0,
            Value::Scaled(_) => self.times.running as f64 / self.times.enabled as f64,
            Value::NotCounted => 0.0,
        }
    }

    /// What was counted since `earlier`. `None` if that count is in fact later, or has another
    /// scale or unit. A count does not know its event, so the caller must keep those apart.
    #[inline]
    #[must_use]
    pub fn checked_sub(self, earlier: Self) -> Option<Self> {
        let raw = self.raw.checked_sub(earlier.raw)?;
        let same_measure =
            self.scale.to_bits() == earlier.scale.to_bits() && self.unit == earlier.unit;
        same_measure.then(|| Self { raw, times: self.times.since(earlier.times), ..self })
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
        self.checked_sub(earlier).unwrap_or(Self { raw: 0, times: Times::ZERO, ..self })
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
        Ok(())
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
