//! What a metric came to.

use core::fmt::{self, Display};

use bareperf_core::{Status, Value};

use crate::Metric;
use crate::built_in::{Obstacle, UNAVAILABLE};
use crate::metrics::Unresolved;

/// A metric's value, or the reason that it has none.
///
/// ```
/// use bareperf_metrics::{Metrics, Value};
///
/// let metrics: Metrics = "twice = 2 * page-faults".parse()?;
/// let figure = metrics.by_name("twice").ok_or("no such metric")?.evaluate(|_event| Value::Exact(21));
/// assert_eq!(figure.value(), Some(42.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It prints as `ipc: 1.52 insn per cycle`, with `~` before an estimate.
#[derive(Clone, Copy)]
pub struct Figure<'a> {
    pub(crate) metric: Metric<'a>,
    pub(crate) value: Result<f64, Reason<'a>>,
    pub(crate) status: Status,
}

#[derive(Clone, Copy)]
pub(crate) enum Reason<'a> {
    Missing { event: &'a str, why: Option<&'a dyn Display> },
    Unresolved(&'a Unresolved),
    Unknown(&'a str),
    DivisionByZero,
    Overflow,
    TooFewSlots,
    Obstacle(Obstacle),
}

/// What an event counted, in its own unit.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Amount<'a> {
    /// Without one, perhaps why.
    pub number: Result<f64, Option<&'a dyn Display>>,
    pub status: Status,
}

impl<'a> Amount<'a> {
    #[must_use]
    pub fn of(value: Value, scale: f64) -> Self {
        Self {
            number: value.number().map(|number| number as f64 * scale).ok_or(None),
            status: value.status(),
        }
    }

    #[must_use]
    pub fn missing(status: Status, why: Option<&'a dyn Display>) -> Self {
        Self { number: Err(why), status }
    }
}

impl<'a> Figure<'a> {
    /// Whose figure it is, which tells its name and unit.
    #[must_use]
    pub fn metric(&self) -> Metric<'a> {
        self.metric
    }

    /// `None` if an event is missing, a divisor is 0, or this CPU cannot give it. It is never infinite or NaN.
    #[must_use]
    pub fn value(&self) -> Option<f64> {
        self.value.ok()
    }

    /// Its metric's unit.
    #[must_use]
    pub fn unit(&self) -> &'a str {
        self.metric.unit()
    }

    /// The worst status of the counts that it rests on. With no value, it is at best [`Status::NotCounted`]. A partial figure may be
    /// too high or too low.
    #[must_use]
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why there is no value.
    #[must_use]
    pub fn reason(&self) -> Option<impl Display + use<'a>> {
        self.value.err()
    }

    /// The number alone, with the mark of its status.
    pub(crate) fn marked(&self, decimals: usize) -> impl Display + use<> {
        let mark = match self.status {
            Status::Scaled => "~",
            Status::Partial => "?",
            _ => "",
        };
        let value = self.value();
        fmt::from_fn(move |f| {
            let mut text = heapless::String::<40>::new();
            let _ = match value {
                // A share is shown in tenths, however small it is.
                Some(value)
                    if value.abs() >= 1e15
                        || decimals > 1 && value != 0.0 && value.abs() < 0.01 =>
                {
                    fmt::write(&mut text, format_args!("{mark}{value:.2e}"))
                }
                Some(value) => fmt::write(&mut text, format_args!("{mark}{value:.decimals$}")),
                None => fmt::write(&mut text, format_args!("n/a")),
            };
            f.pad(&text)
        })
    }
}

impl Display for Figure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.metric.full_name();
        let is_small = self.value().is_some_and(|value| value != 0.0 && value.abs() < 1.0);
        let number = self.marked(f.precision().unwrap_or(if is_small { 3 } else { 2 }));
        match (self.value, self.unit()) {
            (Err(reason), _) => write!(f, "{name}: no value, since {reason}"),
            (Ok(_), "") => write!(f, "{name}: {number}"),
            (Ok(_), unit) => write!(f, "{name}: {number} {unit}"),
        }
    }
}

impl fmt::Debug for Figure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Figure({self:.6}, {})", self.status)
    }
}

impl fmt::Debug for Amount<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Amount")
            .field("number", &self.number.ok())
            .field("status", &self.status)
            .finish()
    }
}

impl Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { event, why: Some(why) } => write!(f, "there is no count of {event}: {why}"),
            Self::Missing { event, why: None } => write!(f, "there is no count of {event}"),
            Self::Unresolved(why) => why.fmt(f),
            Self::Unknown(name) if UNAVAILABLE.strip_prefix('#') == Some(name) => {
                f.write_str("it names a top-down metric that this CPU does not have")
            }
            Self::Unknown(name) => write!(f, "the constant #{name} is not known; give it by --constant {name}=NUMBER, or by Machine::with_constants"),
            Self::DivisionByZero => f.write_str("a divisor is 0"),
            Self::Overflow => f.write_str("the number is too large"),
            Self::TooFewSlots => {
                f.write_str("the CPU tells shares in 255ths, and under 255 slots have passed; measure more work")
            }
            Self::Obstacle(obstacle) => obstacle.fmt(f),
        }
    }
}
