//! From the counts of one run or several to the rows of a report.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use bareperf::metrics::__private::{Amount, DURATION, Plan, Quotient, quotients};
use bareperf::{Count, Cpu, Event, NamedEvent, Status, Total, Unit, Value};

use super::row::{Figures, Metric, Report, Row};
use super::run::Stretch;
use crate::counting::{Failure, Label, Measurement};

/// A CPU and a cgroup. A metric pairs only rows of the same.
type Place<'a> = (Option<Cpu>, Option<&'a str>);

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
    /// The worst of the runs in which it counted.
    status: Status,
    enabled: Duration,
    running: Duration,
    failure: Option<Failure>,
    shortfall: Option<String>,
}

#[derive(Default)]
pub struct Summary {
    tallies: Vec<Tally>,
    elapsed: Mean,
    failed_runs: u32,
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
        self.failed_runs += u32::from(stretch.has_failed);
        self.elapsed.add(stretch.length.as_secs_f64());
        self.tallies
            .iter_mut()
            .zip(&stretch.measurements)
            .for_each(|(tally, measurement)| tally.add(measurement));
    }

    pub fn report<'a>(&'a self, plan: &'a Plan, timestamp: Option<Duration>) -> Report<'a> {
        let divisors = self.divisors();
        let row = |tally: &Tally| {
            let beside = divisors.get(&tally.place()).map_or(&[][..], Vec::as_slice);
            tally.row(self.elapsed.samples, self.metric(tally, beside))
        };
        let mut rows = Vec::from_iter(self.tallies.iter().map(row));
        // So that the saved output has all that its metrics need.
        if plan
            .metrics()
            .iter()
            .flat_map(|metric| metric.events())
            .any(|event| event.eq_ignore_ascii_case(DURATION))
        {
            rows.push(self.row_of_the_time(rows.first().and_then(|row| row.cgroup.clone())));
        }
        Report {
            rows,
            figures: self.figures(plan),
            timestamp,
            is_first_interval: self.starts_at_zero,
            runs: self.elapsed.samples,
            failed_runs: self.failed_runs,
            shows_spread: false,
            elapsed_seconds: self.elapsed.mean,
            elapsed_spread: self.elapsed.spread(),
        }
    }

    /// For each CPU that has rows of its own, or for all together.
    fn figures<'a>(&'a self, plan: &'a Plan) -> Vec<Figures<'a>> {
        let mut by_cpu = BTreeMap::<Option<Cpu>, HashMap<usize, &Tally>>::new();
        for tally in &self.tallies {
            by_cpu.entry(tally.label.cpu).or_default().insert(tally.label.position, tally);
        }
        // An event that did not open has one row for all.
        let of_all = by_cpu.remove(&None).unwrap_or_default();
        if by_cpu.is_empty() {
            by_cpu.insert(None, HashMap::new());
        }
        let elapsed = Some((Duration::from_secs_f64(self.elapsed.mean), Status::Exact));
        let figures = |(cpu, tallies): (Option<Cpu>, HashMap<usize, &'a Tally>)| {
            let amount = |position: usize| match tallies.get(&position).or(of_all.get(&position)) {
                Some(tally) => tally.amount(),
                None => Amount::missing(Status::NotCounted, None),
            };
            Figures {
                cpu,
                list: plan
                    .metrics()
                    .iter()
                    .map(|metric| plan.evaluate(metric, elapsed, &amount))
                    .collect(),
            }
        };
        by_cpu.into_iter().map(figures).filter(|figures| !figures.list.is_empty()).collect()
    }

    fn row_of_the_time(&self, cgroup: Option<String>) -> Row {
        Row {
            name: DURATION.into(),
            cpu: None,
            cgroup,
            status: Status::Exact,
            quantity: Some(self.elapsed.mean * 1e9),
            decimals: 0,
            unit: "ns".into(),
            spread: self.elapsed.spread(),
            running: Duration::from_secs_f64(self.elapsed.mean),
            running_percent: 100.0,
            metric: None,
            narrowed: false,
            reason: None,
        }
    }

    /// The first of each event in each place, so that repeats make no search longer.
    fn divisors(&self) -> HashMap<Place<'_>, Vec<&Tally>> {
        let (mut divisors, mut seen) = (HashMap::<Place<'_>, Vec<&Tally>>::new(), HashSet::new());
        for tally in &self.tallies {
            if beside_counts().any(|quotient| {
                quotient.divisor.is_some_and(|divisor| {
                    divisor.is_same_event(&tally.event) || tally.event.unit() == Unit::NANOSECONDS
                })
            }) && tally.value().estimate() > Some(0)
                && seen.insert((tally.place(), tally.event))
            {
                divisors.entry(tally.place()).or_default().push(tally);
            }
        }
        divisors
    }

    fn metric(&self, tally: &Tally, divisors: &[&Tally]) -> Option<Metric> {
        // A partial count has no estimate, and perf's columns could not mark a metric that used it.
        let value = tally.value();
        value.estimate()?;
        let shown = |quotient: &Quotient, (ratio, status): (f64, Status)| Metric {
            value: ratio * quotient.factor,
            unit: quotient.unit,
            status,
        };
        if tally.event.unit() == Unit::NANOSECONDS {
            let elapsed = Value::Exact((self.elapsed.mean * 1e9) as u64);
            return Quotient::of(value, elapsed)
                .map(|ratio| shown(&quotients::CPUS_UTILIZED, ratio));
        }
        beside_counts().find_map(|quotient| {
            let divisor =
                divisors.iter().find(|other| quotient.divides(&tally.event, &other.event))?;
            Quotient::of(value, divisor.value()).map(|ratio| shown(quotient, ratio))
        })
    }
}

/// The built-in metrics that perf shows beside a count, unasked.
fn beside_counts() -> impl Iterator<Item = &'static Quotient> {
    quotients::ALL.iter().filter(|quotient| quotient.is_shown_unasked())
}

impl Tally {
    fn new(measurement: &Measurement) -> Self {
        let Measurement { label, event, .. } = measurement.clone();
        Self {
            label,
            event,
            value: Mean::default(),
            status: Status::Exact,
            enabled: Duration::ZERO,
            running: Duration::ZERO,
            failure: None,
            shortfall: None,
        }
    }

    fn place(&self) -> Place<'_> {
        (self.label.cpu, self.label.cgroup.as_deref())
    }

    fn add(&mut self, measurement: &Measurement) {
        let counts = match &measurement.counts {
            Ok(counts) => counts,
            Err(failure) => return self.failure = Some(failure.clone()),
        };
        self.shortfall = self.shortfall.take().or_else(|| measurement.shortfall.clone());
        self.enabled += counts.iter().map(Count::time_enabled).sum::<Duration>();
        self.running += counts.iter().map(Count::time_running).sum::<Duration>();
        // A target that never ran did nothing, which is a true 0 beside the runs in which it did.
        if counts.iter().all(|count| count.time_enabled().is_zero()) {
            return self.value.add(0.0);
        }
        let total = counts.iter().fold(Total::new(&self.event), Total::plus).value();
        match total.number() {
            Some(number) => {
                self.status = self.status.and(total.status());
                self.value.add(number as f64);
            }
            // The other runs stand in for this one.
            None => self.status = self.status.and(Status::Scaled),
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
        Value::with_status(self.value.mean.round() as u128, self.status_of_the_mean())
    }

    fn amount(&self) -> Amount<'_> {
        let number = self.value().number().map(|_| self.value.mean * self.event.scale());
        Amount {
            number: number.ok_or(self.failure.as_ref().map(|failure| failure as _)),
            status: self.status_of_the_mean(),
        }
    }

    fn status_of_the_mean(&self) -> Status {
        match &self.failure {
            Some(failure) => failure.status,
            None if self.running.is_zero() => Status::NotCounted,
            None if self.shortfall.is_some() => Status::Partial,
            None => self.status,
        }
    }

    fn row(&self, runs: u32, metric: Option<Metric>) -> Row {
        let status = match self.status_of_the_mean() {
            // The shortfall is the reason that nothing was counted.
            Status::NotCounted if self.shortfall.is_some() => Status::Partial,
            status => status,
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
            quantity: self.value().number().map(|_| self.value.mean * scale),
            decimals: if scale == 1.0 { 0 } else { 2 },
            unit,
            spread: self.value().number().and(self.value.spread()),
            running: self.running / runs.max(1),
            running_percent: match self.value() {
                Value::NotCounted => 0.0,
                Value::Exact(_) => 100.0,
                Value::Partial(_) if self.running >= self.enabled => 100.0,
                // Rounded down, so that an estimate never shows as 100.00.
                _ => {
                    (self.running.div_duration_f64(self.enabled) * 1e4).floor().min(9999.0) / 100.0
                }
            },
            metric,
            narrowed,
            reason: self
                .failure
                .as_ref()
                .map(|failure| failure.reason.clone())
                .or_else(|| self.shortfall.clone())
                .or_else(|| self.caveat()),
        }
    }
}

#[cfg(test)]
mod tests {
    use bareperf_core::abi::Times;

    use super::*;

    static PLAN: Plan = Plan::EMPTY;

    fn run(counts: &[(Event, u64, u64)]) -> Stretch {
        let measurement = |(event, raw, running): &(Event, u64, u64)| Measurement {
            label: Label { position: 0, name: event.to_string(), cpu: None, cgroup: None },
            event: *event,
            counts: Ok(vec![Count::new(event, *raw, Times { enabled: 100, running: *running })]),
            shortfall: None,
        };
        Stretch {
            measurements: counts.iter().map(measurement).collect(),
            end: Duration::from_secs(1),
            length: Duration::from_secs(1),
            has_failed: false,
        }
    }

    #[test]
    fn repeats_give_the_mean_and_its_standard_error() {
        let mut summary = Summary::default();
        [90, 100, 110]
            .into_iter()
            .for_each(|raw| summary.add(&run(&[(Event::PAGE_FAULTS, raw, 100)])));
        let row = &summary.report(&PLAN, None).rows[0];
        assert_eq!((row.quantity, row.status), (Some(100.0), Status::Exact));
        assert!((row.spread.unwrap() - 10.0 / 3f64.sqrt()).abs() < 1e-9);
    }

    #[test]
    fn a_run_that_was_not_counted_is_no_zero_in_the_mean() {
        let mut summary = Summary::of(&run(&[(Event::CYCLES, 0, 0)]));
        assert_eq!(
            (
                summary.report(&PLAN, None).rows[0].status,
                summary.report(&PLAN, None).rows[0].quantity
            ),
            (Status::NotCounted, None)
        );
        summary.add(&run(&[(Event::CYCLES, 70, 100)]));
        let row = &summary.report(&PLAN, None).rows[0];
        assert_eq!(
            (row.quantity, row.status, row.running_percent),
            (Some(70.0), Status::Scaled, 50.0)
        );
    }

    #[test]
    fn a_run_in_which_the_target_slept_is_a_zero_in_the_mean() {
        let mut asleep = run(&[(Event::PAGE_FAULTS, 0, 0)]);
        asleep.measurements[0].counts = Ok(vec![Count::new(&Event::PAGE_FAULTS, 0, Times::ZERO)]);
        let mut summary = Summary::of(&asleep);
        assert_eq!(summary.report(&PLAN, None).rows[0].status, Status::NotCounted);
        summary.add(&run(&[(Event::PAGE_FAULTS, 70, 100)]));
        let row = &summary.report(&PLAN, None).rows[0];
        assert_eq!((row.quantity, row.status), (Some(35.0), Status::Exact));
    }

    #[test]
    fn metrics_pair_only_events_of_the_same_scope() {
        let counts = [
            (Event::CYCLES.kernel(), 1, 100),
            (Event::CYCLES.user(), 100, 50),
            (Event::INSTRUCTIONS.user(), 500, 100),
        ];
        assert_eq!(
            Summary::of(&run(&counts)).report(&PLAN, None).rows[2].metric,
            Some(Metric { value: 2.5, unit: "insn per cycle", status: Status::Scaled })
        );
    }

    #[test]
    fn one_run_that_fell_short_makes_the_mean_partial() {
        let counts = [(Event::CYCLES, 10, 100), (Event::INSTRUCTIONS, 20, 100)];
        let mut short = run(&counts);
        short.measurements[0].shortfall = Some("why".into());
        let mut summary = Summary::of(&short);
        summary.add(&run(&counts));
        let rows = summary.report(&PLAN, None).rows;
        assert_eq!((rows[0].status, rows[0].reason.as_deref()), (Status::Partial, Some("why")));
        assert_eq!((rows[1].status, rows[1].metric), (Status::Exact, None));
    }
}
