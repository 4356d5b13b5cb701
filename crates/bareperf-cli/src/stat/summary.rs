//! From the counts of one run or several to the rows of a report.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use bareperf::__private::{ShownName, modifiers_of};
use bareperf::metrics::__private::{Amount, Plan, Quotient, quotients};
use bareperf::{Count, Event, Status, Total, Unit, Value};

use super::clocks::{Clock, ClockRow};
use super::row::{Figures, Metric, Report, Row};
use super::run::Stretch;
use crate::counting::{Failure, Label, Measurement, NoCpuTime, Part};

/// A CPU or thread, and a cgroup. A metric pairs only rows of the same.
type Counted<'a> = (Option<&'a Part>, Option<&'a str>);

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
    user: Mean,
    system: Mean,
    no_cpu_time: Option<NoCpuTime>,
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
        self.starts_at_zero = stretch.end == stretch.length;
        self.failed_runs += u32::from(stretch.has_failed);
        self.elapsed.add(stretch.length.as_secs_f64());
        match stretch.cpu_time {
            Ok(time) => {
                self.user.add(time.user.as_secs_f64());
                self.system.add(time.system.as_secs_f64());
            }
            Err(why) => self.no_cpu_time = Some(why),
        }
        // Threads come and go between runs, and each has its own rows.
        let mut positions = HashMap::new();
        for (position, tally) in self.tallies.iter().enumerate() {
            positions.insert((tally.label.position, tally.label.part.clone()), position);
        }
        for measurement in &stretch.measurements {
            let Label { position, part, .. } = &measurement.label;
            let position = *positions.entry((*position, part.clone())).or_insert_with(|| {
                self.tallies.push(Tally::new(measurement));
                self.tallies.len() - 1
            });
            self.tallies[position].add(measurement);
        }
    }

    pub fn report<'a>(
        &'a self,
        plan: &'a Plan,
        clocks: &[ClockRow],
        timestamp: Option<Duration>,
    ) -> Report<'a> {
        let divisors = self.divisors();
        let row = |tally: &Tally| {
            let beside = divisors.get(&tally.counted()).map_or(&[][..], Vec::as_slice);
            tally.row(self.elapsed.samples, self.metric(tally, beside))
        };
        let mut rows = Vec::from_iter(self.tallies.iter().map(row));
        let cgroup = rows.first().and_then(|row| row.cgroup.clone());
        for ClockRow { clock, position } in clocks.iter().rev() {
            let before = self.tallies.partition_point(|tally| tally.label.position < *position);
            rows.insert(before, self.row_of_a_clock(*clock, cgroup.clone()));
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
            cpu_seconds: self.no_cpu_time.is_none().then_some([self.user.mean, self.system.mean]),
        }
    }

    /// For each CPU or thread that has rows of its own, or for all together.
    fn figures<'a>(&'a self, plan: &'a Plan) -> Vec<Figures<'a>> {
        let mut by_part = BTreeMap::<Option<Part>, HashMap<usize, &Tally>>::new();
        for tally in &self.tallies {
            by_part
                .entry(tally.label.part.clone())
                .or_default()
                .insert(tally.label.position, tally);
        }
        // An event that did not open has one row for all.
        let of_all = by_part.remove(&None).unwrap_or_default();
        if by_part.is_empty() {
            by_part.insert(None, HashMap::new());
        }
        let elapsed = Some((Duration::from_secs_f64(self.elapsed.mean), Status::Exact));
        let figures = |(part, tallies): (Option<Part>, HashMap<usize, &'a Tally>)| {
            let amount = |position: usize| match tallies.get(&position).or(of_all.get(&position)) {
                Some(tally) => tally.amount(),
                None => Amount::missing(Status::NotCounted, None),
            };
            Figures {
                part,
                list: plan
                    .metrics()
                    .iter()
                    .map(|metric| plan.evaluate(metric, elapsed, &amount))
                    .collect(),
            }
        };
        by_part.into_iter().map(figures).filter(|figures| !figures.list.is_empty()).collect()
    }

    fn row_of_a_clock(&self, clock: Clock, cgroup: Option<String>) -> Row {
        let seconds = match clock {
            Clock::Elapsed => self.elapsed,
            Clock::User => self.user,
            Clock::System => self.system,
        };
        let (status, reason) = match (clock, self.no_cpu_time) {
            (Clock::Elapsed, _) | (_, None) => (Status::Exact, None),
            (_, Some(NoCpuTime::NotKept)) => {
                (Status::NotSupported, Some("it is not known for a cgroup, or without /proc"))
            }
            (_, Some(NoCpuTime::Disagrees)) => (
                Status::NotCounted,
                Some(
                    "the scheduler's times are not of just these tasks over just this time; task-clock has their sum",
                ),
            ),
        };
        let is_known = status == Status::Exact;
        Row {
            name: clock.name().into(),
            part: None,
            cgroup,
            status,
            quantity: is_known.then_some(seconds.mean * 1e9),
            decimals: 0,
            unit: "ns".into(),
            spread: if is_known { seconds.spread() } else { None },
            running: Duration::from_secs_f64(self.elapsed.mean),
            running_percent: 100.0,
            metric: None,
            narrowed: false,
            reason: reason.map(String::from),
        }
    }

    /// The first of each event in each place, so that repeats make no search longer.
    fn divisors(&self) -> HashMap<Counted<'_>, Vec<&Tally>> {
        let mut divisors = HashMap::<Counted<'_>, Vec<&Tally>>::new();
        let mut seen = HashSet::new();
        for tally in &self.tallies {
            if beside_counts().any(|quotient| {
                quotient.divisor.is_some_and(|divisor| {
                    divisor.is_same_event(&tally.event) || tally.event.unit() == Unit::NANOSECONDS
                })
            }) && tally.value().estimate() > Some(0)
                && seen.insert((tally.counted(), tally.event))
            {
                divisors.entry(tally.counted()).or_default().push(tally);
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

    fn counted(&self) -> Counted<'_> {
        (self.label.part.as_ref(), self.label.cgroup.as_deref())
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
        let asked_for_user = modifiers_of(&self.label.name)
            .is_some_and(|modifiers| modifiers.contains('u') && !modifiers.contains('k'));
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
        let narrowed = self.event.is_narrowed();
        Row {
            name: ShownName { name: &self.label.name, is_narrowed: narrowed }.to_string(),
            part: self.label.part.clone(),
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
        let measurement =
            |(position, (event, raw, running)): (usize, &(Event, u64, u64))| Measurement {
                label: Label { position, name: event.to_string(), part: None, cgroup: None },
                event: *event,
                counts: Ok(vec![Count::new(
                    event,
                    *raw,
                    Times { enabled: 100, running: *running },
                )]),
                shortfall: None,
            };
        Stretch {
            measurements: counts.iter().enumerate().map(measurement).collect(),
            end: Duration::from_secs(1),
            length: Duration::from_secs(1),
            cpu_time: Err(NoCpuTime::NotKept),
            has_failed: false,
        }
    }

    #[test]
    fn repeats_give_the_mean_and_its_standard_error() {
        let mut summary = Summary::default();
        [90, 100, 110]
            .into_iter()
            .for_each(|raw| summary.add(&run(&[(Event::PAGE_FAULTS, raw, 100)])));
        let row = &summary.report(&PLAN, &[], None).rows[0];
        assert_eq!((row.quantity, row.status), (Some(100.0), Status::Exact));
        assert!((row.spread.unwrap() - 10.0 / 3f64.sqrt()).abs() < 1e-9);
    }

    #[test]
    fn a_run_that_was_not_counted_is_no_zero_in_the_mean() {
        let mut summary = Summary::of(&run(&[(Event::CYCLES, 0, 0)]));
        assert_eq!(
            (
                summary.report(&PLAN, &[], None).rows[0].status,
                summary.report(&PLAN, &[], None).rows[0].quantity
            ),
            (Status::NotCounted, None)
        );
        summary.add(&run(&[(Event::CYCLES, 70, 100)]));
        let row = &summary.report(&PLAN, &[], None).rows[0];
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
        assert_eq!(summary.report(&PLAN, &[], None).rows[0].status, Status::NotCounted);
        summary.add(&run(&[(Event::PAGE_FAULTS, 70, 100)]));
        let row = &summary.report(&PLAN, &[], None).rows[0];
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
            Summary::of(&run(&counts)).report(&PLAN, &[], None).rows[2].metric,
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
        let rows = summary.report(&PLAN, &[], None).rows;
        assert_eq!((rows[0].status, rows[0].reason.as_deref()), (Status::Partial, Some("why")));
        assert_eq!((rows[1].status, rows[1].metric), (Status::Exact, None));
    }
}
