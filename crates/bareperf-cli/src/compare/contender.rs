//! One of the commands, and what its runs have given.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bareperf::metrics::__private::{Amount, Plan};
use bareperf::metrics::Metric;
use bareperf::{NamedEvent, Status, Total};
use bareperf_bench::results::text::last_words;
use bareperf_bench::results::{Method, Pmu, Series, Subject, steady, value_of};

use super::words;
use crate::counting::{Counters, Measurement, Scope, Witness};
use crate::sys::{Supervisor, reap};
use crate::text::printable;

pub enum Ending {
    Finished,
    /// By this signal.
    Interrupted(i32),
}

pub struct Contender<'a> {
    name: String,
    words: Vec<String>,
    under_shell: bool,
    /// Those that are shown, and then those of the plan.
    events: Vec<NamedEvent>,
    plan: &'a Plan,
    nanoseconds: Vec<f64>,
    peak_bytes: Vec<f64>,
    /// One for each event.
    counts: Vec<Series>,
    figures: Vec<Series>,
}

impl<'a> Contender<'a> {
    pub fn all(
        commands: &[String],
        events: &[NamedEvent],
        plan: &'a Plan,
        pmu: &Pmu,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Self>> {
        // A shell for just one would count against that one.
        let use_shell = commands.iter().any(|command| words::needs_a_shell(command));
        if use_shell {
            notes.push(
                "a command needs a shell, so all run under `sh -c`, which is counted too".into(),
            );
        }
        if !plan.events().is_empty() {
            notes.push(
                "metrics count only user space, unless a formula names a level, as by `:uk`".into(),
            );
        }
        let no_counts_yet = |event: &NamedEvent| {
            Series::of_event(
                event,
                Method::Counter,
                pmu.obstacle_to(event).map_or(Ok(Vec::new()), Err),
            )
        };
        let no_figures_yet = |metric: Metric<'_>| {
            let mut series = Series::of_metric(metric);
            series.values = pmu.obstacle_to_metric(metric).map_or(Ok(Vec::new()), Err);
            series
        };
        let for_metrics = plan.events().iter().map(|event| event.clone().in_user_space());
        let all_events = Vec::from_iter(events.iter().cloned().chain(for_metrics));
        let mut all = Vec::new();
        for (position, command) in commands.iter().enumerate() {
            let command = command.trim();
            let name = match commands[..position]
                .iter()
                .filter(|earlier| earlier.trim() == command)
                .count()
            {
                0 => command.into(),
                earlier => format!("{command} #{}", earlier + 1),
            };
            let words = words::of(command, use_shell)?;
            let counts = events.iter().map(no_counts_yet).collect();
            all.push(Self {
                name,
                words,
                under_shell: use_shell,
                events: all_events.clone(),
                plan,
                figures: plan.metrics().iter().map(no_figures_yet).collect(),
                nanoseconds: Vec::new(),
                peak_bytes: Vec::new(),
                counts,
            });
        }
        Ok(all)
    }

    pub fn run(&mut self, supervisor: Supervisor, counts: bool) -> Result<Ending> {
        let mut errors = steady::file_in_memory()?;
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(errors.try_clone()?);
        steady::set_environment(&mut command, std::env::vars_os());
        let mut counters = Counters::start(&Scope::default(), &self.events, None)?;
        let mut witness = Witness::new(&[]);

        let start = Instant::now();
        let mut child = supervisor
            .spawn(&mut command)
            .with_context(|| format!("cannot run `{}`", printable(&self.name)))?;
        let mut interrupt = None;
        let (status, peak_bytes) = loop {
            if let Some(ended) = reap(&mut child)? {
                break ended;
            } else if let Some(request) = supervisor.wait(Duration::from_secs(3600)) {
                request.pass_on(&child);
                interrupt = Some(request);
            }
        };
        let time = start.elapsed();

        // Ctrl-C may have ended the command before its signal was seen here.
        if let Some(interrupt) = interrupt.or_else(|| supervisor.wait(Duration::ZERO)) {
            return Ok(Ending::Interrupted(interrupt.signal));
        } else if !status.success() {
            bail!("`{}` failed, with {status}{}", printable(&self.name), last_words(&mut errors)?);
        } else if counts {
            self.nanoseconds.push(time.as_nanos() as f64);
            self.peak_bytes.push(peak_bytes as f64);
            let loss = witness.as_mut().and_then(|witness| witness.loss(true));
            let mut measurements = counters.take();
            if let Some(loss) = &loss {
                for measurement in measurements.iter_mut() {
                    measurement.suffer(loss);
                }
            }
            self.add_run(time, Vec::from_iter(measurements.into_iter().map(quantity_of)));
        }
        Ok(Ending::Finished)
    }

    fn add_run(&mut self, time: Duration, quantities: Vec<Result<(f64, bool), String>>) {
        let (shown, for_metrics) = quantities.split_at(self.counts.len());
        for (series, quantity) in self.counts.iter_mut().zip(shown) {
            series.add_figure(quantity.clone());
        }
        let amount = |position: usize| match &for_metrics[position] {
            Ok((number, is_estimate)) => Amount {
                number: Ok(*number),
                status: if *is_estimate { Status::Scaled } else { Status::Exact },
            },
            Err(why) => Amount::missing(Status::NotCounted, Some(why)),
        };
        for (series, metric) in self.figures.iter_mut().zip(self.plan.metrics().iter()) {
            series.add_figure(value_of(&self.plan.evaluate(
                metric,
                Some((time, Status::Exact)),
                &amount,
            )));
        }
    }

    pub fn into_subject(mut self) -> Subject {
        let mut series =
            vec![Series::of_time(self.nanoseconds), Series::of_peak_memory(self.peak_bytes)];
        series.append(&mut self.counts);
        series.append(&mut self.figures);
        Subject { name: self.name, throughput: None, under_shell: self.under_shell, series }
    }
}

/// With whether it is an estimate.
fn quantity_of(
    Measurement { event, counts, shortfall, .. }: Measurement,
) -> Result<(f64, bool), String> {
    let total =
        counts.map_err(|failure| failure.reason)?.iter().fold(Total::new(&event), Total::plus);
    match (shortfall, total.status(), total.quantity()) {
        (Some(why), ..) => Err(why),
        (None, status @ (Status::Exact | Status::Scaled), Some(quantity)) => {
            Ok((quantity, status == Status::Scaled))
        }
        (None, status, _) => Err(format!("in a run it was {status}; count fewer events at once")),
    }
}
