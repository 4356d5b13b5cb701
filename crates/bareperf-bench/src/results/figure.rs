//! One event of one subject: the values of its runs, and the figure that stands for them.

use std::fmt;

use bareperf::__private::Median;
use bareperf::metrics::Metric;
use bareperf::{Comparison, NamedEvent, Status};
use serde::{Deserialize, Serialize};

use super::text::quantity;

/// The fewest whose median is one of them, and has a 95% interval.
pub const FEWEST_RUNS: usize = Median::FEWEST_VALUES + 1;

pub(super) const TIME: &str = "time";
pub(super) const PEAK_MEMORY: &str = "peak-memory";
pub(super) const NANOSECONDS: &str = "ns";
pub(super) const BYTES: &str = "B";

/// How a figure was obtained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Clock,
    ResourceUsage,
    Counter,
    CounterLessInterrupts,
    ScaledCounter,
    SingleStep,
    Formula,
    FormulaOverEstimates,
}

/// What one iteration handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Throughput {
    Bytes(u64),
    Elements(u64),
}

/// A value for each run, or why there are none.
#[derive(Clone, Debug)]
pub struct Series {
    pub(super) event: String,
    unit: String,
    pub method: Method,
    pub values: Result<Vec<f64>, String>,
}

/// The median of a series, with its 95% interval. Baselines store this.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Figure {
    pub(super) event: String,
    pub(super) unit: String,
    pub(super) method: Method,
    pub(super) value: f64,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) runs: usize,
}

/// A metric's value with whether it is an estimate, or why there is none.
pub fn value_of(figure: &bareperf::metrics::Figure<'_>) -> Result<(f64, bool), String> {
    match (figure.value(), figure.reason()) {
        _ if figure.status() == Status::Partial => Err("a count that it needs is partial".into()),
        (Some(value), _) => Ok((value, figure.status() != Status::Exact)),
        (None, why) => Err(why.map(|why| why.to_string()).unwrap_or_default()),
    }
}

impl Method {
    /// A metric may be negative, and more of it is not always worse.
    pub(super) fn is_formula(self) -> bool {
        matches!(self, Self::Formula | Self::FormulaOverEstimates)
    }
}

impl Series {
    pub fn of_time(nanoseconds: Vec<f64>) -> Self {
        Self {
            event: TIME.into(),
            unit: NANOSECONDS.into(),
            method: Method::Clock,
            values: Ok(nanoseconds),
        }
    }

    pub fn of_peak_memory(bytes: Vec<f64>) -> Self {
        Self {
            event: PEAK_MEMORY.into(),
            unit: BYTES.into(),
            method: Method::ResourceUsage,
            values: Ok(bytes),
        }
    }

    pub fn of_event(event: &NamedEvent, method: Method, values: Result<Vec<f64>, String>) -> Self {
        Self { event: event.name().into(), unit: event.event().unit().to_string(), method, values }
    }

    pub fn of_metric(metric: Metric<'_>) -> Self {
        Self {
            event: metric.full_name().to_string(),
            unit: metric.unit().into(),
            method: Method::Formula,
            values: Ok(Vec::new()),
        }
    }

    /// One run with no value spoils the series, since the others could be the cheap ones.
    pub fn add_figure(&mut self, figure: Result<(f64, bool), String>) {
        match (figure, &mut self.values) {
            (Ok((value, is_estimate)), Ok(values)) => {
                values.push(value);
                if is_estimate {
                    self.method = if self.method.is_formula() {
                        Method::FormulaOverEstimates
                    } else {
                        Method::ScaledCounter
                    };
                }
            }
            (Err(why), Ok(_)) => self.values = Err(why),
            (_, Err(_)) => {}
        }
    }

    pub(super) fn figure(&self) -> Result<Figure, String> {
        let mut values = self.values.clone()?;
        let median = Median::of(&mut values).ok_or("no run gave a count")?;
        // More digits would only be noise in a baseline's history.
        let [value, low, high] =
            [median.value, median.low, median.high].map(|value| (value * 1e6).round() / 1e6);
        let event = self.event.clone();
        let unit = self.unit.clone();
        Ok(Figure { event, unit, method: self.method, value, low, high, runs: values.len() })
    }

    /// For two that took turns, so that their runs go in pairs.
    pub(super) fn paired_with(&self, reference: &Self) -> Option<Comparison> {
        let pairs = self.values.as_ref().ok()?.iter().zip(reference.values.as_ref().ok()?);
        let mut ratios =
            Vec::from_iter(pairs.map(|(ours, theirs)| Comparison::ratio_of(*ours, *theirs)));
        Median::of(&mut ratios).map(Comparison::of_ratios)
    }
}

impl Figure {
    /// For two that were measured at different times. The interval reaches as far as both of theirs allow.
    pub(super) fn against(&self, earlier: &Self) -> Comparison {
        Comparison::of_ratios(Median {
            value: Comparison::ratio_of(self.value, earlier.value),
            low: Comparison::ratio_of(self.low, earlier.high),
            high: Comparison::ratio_of(self.high, earlier.low),
        })
    }

    /// How far the interval reaches from the value, at most.
    pub(super) fn margin(&self) -> f64 {
        (self.high - self.value).max(self.value - self.low)
    }

    pub(super) fn shown(&self) -> String {
        quantity(self.value, &self.unit)
    }

    pub(super) fn spread(&self) -> String {
        match (self.margin(), 100.0 * self.margin() / self.value.abs()) {
            (0.0, _) => "±0".into(),
            (_, ..0.01) => "±<0.01%".into(),
            (_, percent @ ..1.0) => format!("±{percent:.2}%"),
            (_, percent @ ..100.0) => format!("±{percent:.1}%"),
            (margin, _) => format!("±{}", quantity(margin, &self.unit)),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        [self.low, self.value, self.high].is_sorted()
            && (self.low >= 0.0 || self.method.is_formula())
    }
}

impl Throughput {
    pub(super) fn shown(self, nanoseconds: f64) -> String {
        let per_second = |each: u64| each as f64 * 1e9 / nanoseconds;
        match self {
            _ if nanoseconds == 0.0 => String::new(),
            Self::Bytes(bytes) => format!("{}/s", quantity(per_second(bytes), BYTES)),
            Self::Elements(elements) => {
                format!("{}/s", super::text::with_prefix(per_second(elements), "elements"))
            }
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Clock => "the clock",
            Self::ResourceUsage => "the kernel's accounts",
            Self::Counter => "a counter",
            Self::CounterLessInterrupts => "a counter, less interrupts",
            Self::ScaledCounter => "a multiplexed counter",
            Self::SingleStep => "single-stepping",
            Self::Formula => "a formula",
            Self::FormulaOverEstimates => "a formula over estimates",
        })
    }
}
