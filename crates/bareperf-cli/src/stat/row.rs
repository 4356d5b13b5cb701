//! The rows of a report, whatever its format.

use std::time::Duration;

use bareperf::Cpu;

/// How far a row's number can be trusted, or why it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exact,
    Scaled,
    /// Some of the target went uncounted, so the number is too low.
    Partial,
    NotCounted,
    NotSupported,
    NotPermitted,
    Failed,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Scaled => "scaled",
            Self::Partial => "partial",
            Self::NotCounted => "not-counted",
            Self::NotSupported => "not-supported",
            Self::NotPermitted => "not-permitted",
            Self::Failed => "failed",
        }
    }

    /// In place of a number. Programs that read perf's output know only these two.
    pub fn perf_placeholder(self) -> &'static str {
        if self == Self::NotSupported { "<not supported>" } else { "<not counted>" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    pub value: f64,
    pub unit: &'static str,
    pub is_estimate: bool,
}

pub struct Row {
    /// With `u` added if the event was narrowed.
    pub name: String,
    pub cpu: Option<Cpu>,
    pub cgroup: Option<String>,
    pub status: Status,
    pub quantity: Option<f64>,
    /// The decimals worth showing.
    pub decimals: usize,
    pub unit: String,
    /// The standard error of the mean, in percent of it.
    pub spread: Option<f64>,
    pub running: Duration,
    pub running_percent: f64,
    pub metric: Option<Metric>,
    pub narrowed: bool,
    pub reason: Option<String>,
}

pub struct Report {
    pub rows: Vec<Row>,
    /// The end of the interval, if it is one.
    pub timestamp: Option<Duration>,
    pub is_first_interval: bool,
    pub runs: u32,
    /// The runs whose command did not exit with 0.
    pub failed_runs: u32,
    pub shows_spread: bool,
    pub elapsed_seconds: f64,
    pub elapsed_spread: Option<f64>,
}
