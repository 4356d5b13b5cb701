//! One run, and its intervals.

use std::time::{Duration, Instant};

use anyhow::Result;
use bareperf::NamedEvent;

use super::Options;
use crate::counting::{Counters, Measurement, Witness};
use crate::sys::Supervisor;
use crate::watched::{Ending, Watched};

/// How often the witness looks at running processes.
const LOOK: Duration = Duration::from_millis(50);

/// What was counted between two moments.
pub struct Stretch {
    pub measurements: Vec<Measurement>,
    /// Since the run began.
    pub end: Duration,
    pub length: Duration,
    /// Whether it ended with a status other than 0.
    pub has_failed: bool,
}

pub struct Run<'a> {
    counters: Counters,
    witness: Option<Witness>,
    watched: Watched<'a>,
    has_command: bool,
    began: Instant,
    reported_until: Duration,
}

impl<'a> Run<'a> {
    /// The inner error is the status to end with, for a command that cannot be started.
    pub fn start(
        options: &'a Options,
        events: &[NamedEvent],
        supervisor: Supervisor,
    ) -> Result<Result<Self, u8>> {
        let counters = Counters::start(&options.scope, events)?;
        let witness =
            (!options.scope.is_system_wide()).then(|| Witness::new(&options.scope.pids)).flatten();
        let began = Instant::now();
        let watched = Watched::start(&options.command, &options.scope.pids, supervisor);
        Ok(watched.map(|watched| Self {
            counters,
            witness,
            watched,
            has_command: !options.command.is_empty(),
            began,
            reported_until: Duration::ZERO,
        }))
    }

    /// `None` if the next multiple of `interval` comes before the end.
    pub fn wait(&mut self, interval: Option<Duration>) -> Result<Option<Ending>> {
        let next_multiple = |interval: Duration| {
            interval.mul_f64(self.reported_until.div_duration_f64(interval).floor() + 1.0)
        };
        let due = interval.map_or(Duration::MAX, next_multiple);
        let step = if matches!(self.witness, Some(Witness::Processes(_))) { LOOK } else { due };
        loop {
            let left = due.saturating_sub(self.began.elapsed());
            let ending = self.watched.wait(left.min(step))?;
            if ending.is_some() || left <= step {
                return Ok(ending);
            }
            self.witness.iter_mut().for_each(Witness::look);
        }
    }

    /// What was counted since the last call.
    pub fn take_stretch(&mut self, ending: Option<Ending>) -> Stretch {
        let end = self.began.elapsed();
        let length = end - std::mem::replace(&mut self.reported_until, end);
        let mut measurements = self.counters.take();
        if let Some(loss) = self.witness.as_mut().and_then(|witness| witness.loss(ending.is_some()))
        {
            measurements.iter_mut().for_each(|measurement| measurement.suffer(&loss));
        }
        let has_failed = ending.is_some_and(|ending| ending.status != 0 && self.has_command);
        Stretch { measurements, end, length, has_failed }
    }

    /// Waits for the command, if there is one, once there is nowhere to report to.
    pub fn abandon(&mut self) -> Result<u8> {
        let ending = if self.has_command { self.wait(None)? } else { None };
        Ok(ending.map_or(0, |ending| ending.status))
    }
}
