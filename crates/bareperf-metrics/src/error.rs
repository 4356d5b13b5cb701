//! Text that gives no metrics.

use core::fmt;

use bareperf_core::names::NameError;
use bareperf_linux::Errno;

use crate::Metrics;

type Excerpt = heapless::String<64>;

/// What is wrong with a list of metrics, or with a formula.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricError {
    problem: Problem,
    /// The metric whose formula it is in.
    metric: Excerpt,
    at: Excerpt,
    event: Option<NameError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    Expected(&'static str),
    UnknownMetric,
    UnknownFunction,
    UnknownEvent,
    /// `^` is an exclusive or to the kernel, and a power to most who write it.
    Power,
    NameTaken,
    TooLong,
    TooDeep,
    TooMany(&'static str, usize),
    NoMemory,
}

/// The small form, for the parser's recursion.
pub(crate) type Fault<'a> = (Problem, &'a str);

fn excerpt(text: &str) -> Excerpt {
    let mut excerpt = Excerpt::new();
    let _ = text
        .chars()
        .take(40)
        .try_for_each(|letter| excerpt.push(if letter.is_control() { ' ' } else { letter }));
    excerpt
}

pub(crate) fn no_memory(_: Errno) -> Fault<'static> {
    (Problem::NoMemory, "")
}

impl MetricError {
    pub(crate) fn new(metric: &str, (problem, at): Fault<'_>) -> Self {
        Self { problem, metric: excerpt(metric), at: excerpt(at), event: None }
    }

    pub(crate) fn unknown_event(metric: &str, name: &str, why: &NameError) -> Self {
        Self { event: Some(why.clone()), ..Self::new(metric, (Problem::UnknownEvent, name)) }
    }
}

impl fmt::Display for MetricError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = &self.at;
        if !self.metric.is_empty() {
            write!(f, "in the formula of `{}`: ", self.metric)?;
        }
        match self.problem {
            Problem::Expected(what) if at.is_empty() => write!(f, "expected {what} at the end"),
            Problem::Expected(_) if at.starts_with('=') && !self.metric.is_empty() => {
                write!(f, "there is no operator at `{at}`; an event with slashes needs quotes")
            }
            Problem::Expected(what) => write!(f, "expected {what} at `{at}`"),
            Problem::UnknownMetric => {
                write!(
                    f,
                    "unknown metric `{at}`; `bareperf list metric` has the names, and a formula is written NAME = FORMULA"
                )
            }
            Problem::UnknownFunction => {
                write!(f, "unknown function `{at}`; there are min, max and estimate")
            }
            Problem::Power => f.write_str("there is no operator `^`; for a square, write `a * a`"),
            Problem::UnknownEvent => {
                if let Some(why) = &self.event {
                    why.fmt(f)?;
                }
                f.write_str(if at.contains('-') {
                    " (a minus sign needs a space beside it)"
                } else {
                    ""
                })
            }
            Problem::NameTaken => write!(f, "two metrics are named `{at}`"),
            Problem::TooLong => write!(
                f,
                "it has more than {} bytes, or {} parts with the metrics that it names",
                Metrics::MAX_FORMULA_BYTES,
                crate::formula::MAX_PARTS
            ),
            Problem::TooDeep => write!(f, "it is nested more than {} deep", Metrics::MAX_DEPTH),
            Problem::TooMany(what, limit) => write!(f, "there are more than {limit} {what}"),
            Problem::NoMemory => f.write_str("out of memory, or at the limit of vm.max_map_count"),
        }
    }
}

impl core::error::Error for MetricError {}
