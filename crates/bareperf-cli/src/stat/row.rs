//! From counts to the rows of a report, whatever its format.

use std::time::Duration;

use bareperf::{Count, Cpu, Derived, ErrorKind, Event, NamedEvent, Total, Unit, Value};

use super::counters::{Failure, Label, Measurement};
use super::run::Stretch;

/// How far a row's number can be trusted, or why it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exact,
    Scaled,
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
            Self::NotCounted => "not counted",
            Self::NotSupported => "not supported",
            Self::NotPermitted => "not permitted",
            Self::Failed => "failed",
        }
    }

    /// In place of a number. Programs that read perf's output know only these two.
    pub fn perf_placeholder(self) -> &'static str {
        if self == Self::NotSupported { "<not supported>" } else { "<not counted>" }
    }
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
    pub metric: Option<(f64, &'static str)>,
    pub narrowed: bool,
    pub reason: Option<String>,
}

pub struct Report {
    pub rows: Vec<Row>,
    /// The end of the interval, if it is one.
    pub timestamp: Option<Duration>,
    pub is_first_interval: bool,
    pub runs: u32,
    pub shows_spread: bool,
    pub elapsed_seconds: f64,
    pub elapsed_spread: Option<f64>,
}

/// A running mean and variance, by Welford's method.
#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    samples: u32,
    mean: f64,
    squares: f64,
}

impl Mean {
    fn add(&mut self, sample: f64) {
        self.samples += 1;
        let step = sample - self.mean;
        self.mean += step / f64::from(self.samples);
        self.squares += step * (sample - self.mean);
    }

    fn spread(&self) -> Option<f64> {
        let error = (self.squares
            / f64::from(self.samples)
            / f64::from(self.samples.checked_sub(1).filter(|n| *n > 0)?))
        .sqrt();
        Some(if self.mean == 0.0 { 0.0 } else { 100.0 * error / self.mean })
    }
}

/// One event over all the runs so far.
struct Tally {
    label: Label,
    event: Event,
    value: Mean,
    is_estimate: bool,
    enabled: Duration,
    running: Duration,
    failure: Option<Failure>,
}

#[derive(Default)]
pub struct Summary {
    tallies: Vec<Tally>,
    elapsed: Mean,
    starts_at_zero: bool,
}

impl Summary {
    pub fn of(stretch: &Stretch) -> Self {
        let mut summary = Self::default();
        summary.add(stretch);
        summary
    }

    pub fn is_empty(&self) -> bool {
        self.elapsed.samples == 0
    }

    pub fn add(&mut self, stretch: &Stretch) {
        if self.is_empty() {
            self.tallies = stretch.measurements.iter().map(Tally::new).collect();
        }
        self.starts_at_zero = stretch.end == stretch.length;
        self.elapsed.add(stretch.length.as_secs_f64());
        self.tallies
            .iter_mut()
            .zip(&stretch.measurements)
            .for_each(|(tally, measurement)| tally.add(measurement));
    }

    pub fn report(&self, timestamp: Option<Duration>) -> Report {
        Report {
            rows: self
                .tallies
                .iter()
                .map(|tally| tally.row(self.elapsed.samples, self.metric(tally)))
                .collect(),
            timestamp,
            is_first_interval: self.starts_at_zero,
            runs: self.elapsed.samples,
            shows_spread: false,
            elapsed_seconds: self.elapsed.mean,
            elapsed_spread: self.elapsed.spread(),
        }
    }

    /// Under perf's names for them.
    fn metric(&self, tally: &Tally) -> Option<(f64, &'static str)> {
        if tally.event.unit() == Unit::NANOSECONDS {
            return Some((
                tally.value().estimate()? as f64 / 1e9 / self.elapsed.mean,
                "CPUs utilized",
            ));
        }
        let (figure, factor, name) = [
            (Derived::InstructionsPerCycle, 1.0, "insn per cycle"),
            (Derived::Gigahertz, 1.0, "GHz"),
            (Derived::BranchMissRate, 100.0, "% of all branches"),
            (Derived::CacheMissRate, 100.0, "% of all cache refs"),
        ]
        .into_iter()
        .find(|(figure, ..)| figure.numerator().is_same_event(&tally.event))?;
        let is_beside = |other: &&Tally| {
            other.label.cpu == tally.label.cpu && other.label.cgroup == tally.label.cgroup
        };
        let ratio = self.tallies.iter().filter(is_beside).find_map(|other| {
            figure.between((&tally.event, tally.value()), (&other.event, other.value()))
        })?;
        Some((ratio.value * factor, name))
    }
}

impl Tally {
    fn new(measurement: &Measurement) -> Self {
        let Measurement { label, event, .. } = measurement.clone();
        Self {
            label,
            event,
            value: Mean::default(),
            is_estimate: false,
            enabled: Duration::ZERO,
            running: Duration::ZERO,
            failure: None,
        }
    }

    fn add(&mut self, measurement: &Measurement) {
        let counts = match &measurement.counts {
            Ok(counts) => counts,
            Err(failure) => return self.failure = Some(failure.clone()),
        };
        self.enabled += counts.iter().map(Count::time_enabled).sum::<Duration>();
        self.running += counts.iter().map(Count::time_running).sum::<Duration>();
        let total = counts.iter().fold(Total::new(&self.event), Total::plus).value();
        self.is_estimate |= total.exact().is_none();
        if let Some(total) = total.estimate() {
            self.value.add(total as f64);
        }
    }

    fn caveat(&self) -> Option<String> {
        let asked_for_user = self
            .label
            .name
            .rsplit_once([':', '/'])
            .is_some_and(|(_, modifiers)| modifiers.contains('u') && !modifiers.contains('k'));
        (self.event.unit() == Unit::NANOSECONDS && asked_for_user)
            .then(|| "a clock counts kernel time too, whatever its modifiers".into())
    }

    fn value(&self) -> Value {
        match self.value.mean.round() as u64 {
            _ if self.value.samples == 0 || self.failure.is_some() => Value::NotCounted,
            mean if self.is_estimate => Value::Scaled(mean),
            mean => Value::Exact(mean),
        }
    }

    fn row(&self, runs: u32, metric: Option<(f64, &'static str)>) -> Row {
        let status = match (self.failure.as_ref().map(|failure| failure.kind), self.value()) {
            (Some(ErrorKind::NotSupported), _) => Status::NotSupported,
            (Some(ErrorKind::PermissionDenied), _) => Status::NotPermitted,
            (Some(_), _) => Status::Failed,
            (None, Value::Exact(_)) => Status::Exact,
            (None, Value::Scaled(_)) => Status::Scaled,
            (None, _) => Status::NotCounted,
        };
        let (scale, unit) = match self.event.unit() {
            Unit::NANOSECONDS => (1e-6, "msec".to_owned()),
            unit => (self.event.scale(), unit.to_string()),
        };
        let (name, narrowed) = (&self.label.name, self.event.is_narrowed());
        let suffix = if narrowed { NamedEvent::narrowing_suffix(name) } else { "" };
        Row {
            name: format!("{name}{suffix}"),
            cpu: self.label.cpu,
            cgroup: self.label.cgroup.clone(),
            status,
            quantity: self.value().estimate().map(|_| self.value.mean * scale),
            decimals: if scale == 1.0 { 0 } else { 2 },
            unit,
            spread: self.value().estimate().and(self.value.spread()),
            running: self.running / runs.max(1),
            running_percent: match status {
                Status::Exact => 100.0,
                // Rounded down, so that an estimate never shows as 100.00.
                Status::Scaled => {
                    (self.running.div_duration_f64(self.enabled) * 1e4).floor().min(9999.0) / 100.0
                }
                _ => 0.0,
            },
            metric,
            narrowed,
            reason: self
                .failure
                .as_ref()
                .map(|failure| failure.reason.clone())
                .or_else(|| self.caveat()),
        }
    }
}

#[cfg(test)]
mod tests {
    use bareperf_core::abi::Times;

    use super::*;

    fn run(counts: &[(Event, u64, u64)]) -> Stretch {
        let measurement = |(event, raw, running): &(Event, u64, u64)| Measurement {
            label: Label { name: event.to_string(), cpu: None, cgroup: None },
            event: *event,
            counts: Ok(vec![Count::new(event, *raw, Times { enabled: 100, running: *running })]),
        };
        Stretch {
            measurements: counts.iter().map(measurement).collect(),
            end: Duration::from_secs(1),
            length: Duration::from_secs(1),
        }
    }

    #[test]
    fn repeats_give_the_mean_and_its_standard_error() {
        let mut summary = Summary::default();
        [90, 100, 110]
            .into_iter()
            .for_each(|raw| summary.add(&run(&[(Event::PAGE_FAULTS, raw, 100)])));
        let row = &summary.report(None).rows[0];
        assert_eq!((row.quantity, row.status), (Some(100.0), Status::Exact));
        assert!((row.spread.unwrap() - 10.0 / 3f64.sqrt()).abs() < 1e-9);
    }

    #[test]
    fn a_run_that_was_not_counted_is_no_zero_in_the_mean() {
        let mut summary = Summary::of(&run(&[(Event::CYCLES, 0, 0)]));
        assert_eq!(
            (summary.report(None).rows[0].status, summary.report(None).rows[0].quantity),
            (Status::NotCounted, None)
        );
        summary.add(&run(&[(Event::CYCLES, 70, 100)]));
        let row = &summary.report(None).rows[0];
        assert_eq!(
            (row.quantity, row.status, row.running_percent),
            (Some(70.0), Status::Scaled, 50.0)
        );
    }

    #[test]
    fn metrics_pair_only_events_of_the_same_scope() {
        let counts = [
            (Event::CYCLES.kernel(), 1, 100),
            (Event::CYCLES.user(), 100, 50),
            (Event::INSTRUCTIONS.user(), 500, 100),
        ];
        assert_eq!(
            Summary::of(&run(&counts)).report(None).rows[2].metric,
            Some((2.5, "insn per cycle"))
        );
    }
}
