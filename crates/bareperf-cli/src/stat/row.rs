//! The rows of a report, whatever its format.

use std::time::Duration;

use bareperf::Status;
use bareperf::metrics::Figure;

use crate::counting::Part;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    pub value: f64,
    pub unit: &'static str,
    pub status: Status,
}

pub struct Row {
    /// With `u` added if the event was narrowed.
    pub name: String,
    pub part: Option<Part>,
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

impl Row {
    /// In place of a number. Programs that read perf's output know only these two.
    pub fn perf_placeholder(&self) -> &'static str {
        if self.status == Status::NotSupported { "<not supported>" } else { "<not counted>" }
    }
}

/// Those of the metrics that were asked for.
pub struct Figures<'a> {
    pub part: Option<Part>,
    pub list: Vec<Figure<'a>>,
}

pub struct Report<'a> {
    pub rows: Vec<Row>,
    pub figures: Vec<Figures<'a>>,
    /// The end of the interval, if it is one.
    pub timestamp: Option<Duration>,
    pub is_first_interval: bool,
    pub runs: u32,
    /// The runs whose command did not exit with 0.
    pub failed_runs: u32,
    pub shows_spread: bool,
    pub elapsed_seconds: f64,
    pub elapsed_spread: Option<f64>,
    /// In user space and in the kernel, where those are known in full.
    pub cpu_seconds: Option<[f64; 2]>,
}

/// perf has one column for both.
pub fn unit_and_name(figure: &Figure<'_>) -> String {
    format!("{}  {}", figure.unit(), figure.metric().full_name()).trim_start().into()
}
