//! One of the commands, and what its runs have given.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bareperf::{NamedEvent, Status, Total};
use bareperf_bench::results::text::last_words;
use bareperf_bench::results::{Method, Pmu, Series, Subject, steady};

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
    events: &'a [NamedEvent],
    nanoseconds: Vec<f64>,
    peak_bytes: Vec<f64>,
    /// One for each event.
    counts: Vec<Series>,
}

impl<'a> Contender<'a> {
    pub fn all(
        commands: &[String],
        events: &'a [NamedEvent],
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
        let no_counts_yet = |event: &NamedEvent| {
            Series::of_event(
                event,
                Method::Counter,
                pmu.obstacle_to(event).map_or(Ok(Vec::new()), Err),
            )
        };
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
                events,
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
        let mut counters = Counters::start(&Scope::default(), self.events)?;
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
            for (series, mut measurement) in self.counts.iter_mut().zip(counters.take()) {
                if let Some(loss) = &loss {
                    measurement.suffer(loss);
                }
                add(series, measurement);
            }
        }
        Ok(Ending::Finished)
    }

    pub fn into_subject(mut self) -> Subject {
        let mut series =
            vec![Series::of_time(self.nanoseconds), Series::of_peak_memory(self.peak_bytes)];
        series.append(&mut self.counts);
        Subject { name: self.name, throughput: None, under_shell: self.under_shell, series }
    }
}

/// One run with no whole count spoils the series, since the others could be the cheap ones.
fn add(series: &mut Series, Measurement { event, counts, shortfall, .. }: Measurement) {
    let Ok(values) = &mut series.values else { return };
    let total = counts.map(|counts| counts.iter().fold(Total::new(&event), Total::plus));
    series.values = match (total, shortfall) {
        (Err(failure), _) => Err(failure.reason),
        (Ok(_), Some(why)) => Err(why),
        (Ok(total), None) => match (total.status(), total.quantity()) {
            (status @ (Status::Exact | Status::Scaled), Some(quantity)) => {
                values.push(quantity);
                if status == Status::Scaled {
                    series.method = Method::ScaledCounter;
                }
                return;
            }
            (status, _) => Err(format!("in a run it was {status}; count fewer events at once")),
        },
    };
}
