//! One run, and its intervals.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bareperf::{Event, NamedEvent, Pid};

use super::Options;
use crate::counting::{Counters, CpuClock, CpuTime, Measurement, NoCpuTime, Witness};
use crate::sys::{Interrupt, Supervisor, start_prepared};
use crate::text::tell;
use crate::watched::{self, Ending, Watched};

/// How often to look at running processes, which cannot be asked once they have gone.
const LOOK: Duration = Duration::from_millis(50);
/// How long a command that was told to end may take over that.
const GRACE: Duration = Duration::from_secs(5);

/// What was counted between two moments.
pub struct Stretch {
    pub measurements: Vec<Measurement>,
    /// Since the counting began.
    pub end: Duration,
    pub length: Duration,
    pub cpu_time: Result<CpuTime, NoCpuTime>,
    /// Whether it ended with a status other than 0.
    pub has_failed: bool,
}

pub struct Run<'a> {
    options: &'a Options,
    counters: Counters,
    cpu_clock: CpuClock<'a>,
    /// The position of an event that is counted only to check that clock.
    check: Option<usize>,
    witness: Option<Witness>,
    watched: Watched,
    began: Instant,
    reported_until: Duration,
    stretches: u32,
}

impl<'a> Run<'a> {
    /// The inner error is the status to end with, for a command that cannot be started.
    pub fn start(
        options: &'a Options,
        events: &[NamedEvent],
        supervisor: Supervisor,
    ) -> Result<Result<Self, u8>> {
        let scope = &options.scope;
        let check = options.may_split_cpu_time().then_some(events.len());
        let events = &[events, check.map(|_| Event::TASK_CLOCK.into()).as_slice()].concat();
        // Without inheritance, the events must be opened on the command's own process.
        let is_held = scope.no_inherit && scope.is_the_command();
        let mut counters = if is_held { None } else { Some(Counters::start(scope, events, None)?) };
        let mut witness = None;
        if !scope.is_system_wide() {
            witness = Witness::new(&watched::processes(&scope.pids, &scope.tids));
        }
        let cpu_clock = CpuClock::start(scope);

        let start = |command: Option<Command>| {
            Watched::start(command, &scope.pids, &scope.tids, supervisor)
        };
        let mut began = Instant::now();
        let watched = match watched::command(&options.command) {
            Some(command) if is_held => {
                let open = |pid: Pid| {
                    Counters::start(scope, events, Some(pid)).map(|opened| (opened, Instant::now()))
                };
                let (watched, opened) =
                    start_prepared(command, |command| start(Some(command)), open)?;
                if let Some((opened, time)) = opened.transpose()? {
                    counters = Some(opened);
                    began = time;
                }
                watched
            }
            command => start(command),
        };
        let watched = match watched {
            Ok(watched) => watched,
            Err(status) => return Ok(Err(status)),
        };
        let counters = counters.context("the command ended before it could be counted")?;
        let reported_until = Duration::ZERO;
        Ok(Ok(Self {
            options,
            counters,
            cpu_clock,
            check,
            witness,
            watched,
            began,
            reported_until,
            stretches: 0,
        }))
    }

    /// Counts until the next interval is due, or until the end, which it then returns too.
    pub fn next_stretch(&mut self) -> Result<(Stretch, Option<Ending>)> {
        let mut ending = None;
        if self.stretches == 0 && !self.options.delay().is_zero() {
            ending = self.wait_until(self.options.delay())?;
            if ending.is_some() {
                tell("bareperf: the run ended within the delay, so nothing was counted\n");
            }
            let began = Instant::now();
            self.take_stretch(ending);
            self.began = began;
            self.reported_until = Duration::ZERO;
        }
        let next_multiple = |interval: Duration| {
            interval.mul_f64(self.reported_until.div_duration_f64(interval).floor() + 1.0)
        };
        let interval_end = self.options.interval().map_or(Duration::MAX, next_multiple);
        let timeout = self.options.timeout().unwrap_or(Duration::MAX);
        if ending.is_none() {
            ending = self.wait_until(interval_end.min(timeout))?;
        }
        let stretch = self.take_stretch(ending);
        self.stretches += 1;

        let has_all_intervals =
            self.options.interval_count.is_some_and(|count| count.get() == self.stretches);
        if ending.is_none() && (has_all_intervals || stretch.end >= timeout) {
            ending = Some(self.end_the_command()?);
        }
        Ok((stretch, ending))
    }

    /// `None` if that time comes before the end.
    fn wait_until(&mut self, due: Duration) -> Result<Option<Ending>> {
        let step = if matches!(self.witness, Some(Witness::Processes(_))) { LOOK } else { due };
        loop {
            let left = due.saturating_sub(self.began.elapsed());
            let ending = self.watched.wait(left.min(step))?;
            if ending.is_some() || left <= step {
                return Ok(ending);
            }
            self.cpu_clock.look();
            if let Some(witness) = &mut self.witness {
                witness.look();
            }
        }
    }

    /// What was counted since the last call.
    fn take_stretch(&mut self, ending: Option<Ending>) -> Stretch {
        let end = self.began.elapsed();
        let length = end - std::mem::replace(&mut self.reported_until, end);
        let mut measurements = self.counters.take();
        if let Some(loss) = self.witness.as_mut().and_then(|witness| witness.loss(ending.is_some()))
        {
            for measurement in &mut measurements {
                measurement.suffer(&loss);
            }
        }
        let checks = measurements
            .extract_if(.., |measurement| Some(measurement.label.position) == self.check);
        let nanoseconds: u64 =
            checks.flat_map(|check| check.counts).flatten().map(|count| count.raw()).sum();
        let counted = self.check.map(|_| Duration::from_nanos(nanoseconds));
        let child = self.watched.child();
        Stretch {
            measurements,
            end,
            length,
            cpu_time: self.cpu_clock.take(if ending.is_some() { None } else { child }, counted),
            has_failed: child.is_some() && ending.is_some_and(|ending| ending.status != 0),
        }
    }

    /// The user asked for this end, so as in perf it is no failure.
    fn end_the_command(&mut self) -> Result<Ending> {
        let mut interrupted = false;
        // A stopped command would not see the request.
        let polite = [Interrupt::TERMINATE, Interrupt::CONTINUE];
        for (signals, patience) in [(&polite[..], GRACE), (&[Interrupt::KILL], Duration::MAX)] {
            let Some(child) = self.watched.child() else { break };
            for signal in signals {
                signal.pass_on(child);
            }
            if let Some(ending) = self.watched.wait(patience)? {
                interrupted = ending.interrupted;
                break;
            }
        }
        Ok(Ending { status: 0, interrupted })
    }

    /// Waits for the command, if there is one, once there is nowhere to report to.
    pub fn abandon(&mut self) -> Result<u8> {
        let has_command = self.watched.child().is_some();
        let ending = if has_command { self.wait_until(Duration::MAX)? } else { None };
        Ok(ending.map_or(0, |ending| ending.status))
    }
}
