//! One run: starting the command, and waiting for it, an interval or an interrupt.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::Result;
use bareperf::EventList;

use super::Options;
use super::counters::{Counters, Measurement};
use super::detached::Witness;
use crate::sys::Supervisor;

/// How often to look whether processes that are not our children have ended.
const POLL: Duration = Duration::from_millis(20);

// A shell's conventions.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED: u8 = 128;

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: u8,
    pub interrupted: bool,
}

/// What was counted between two moments.
pub struct Stretch {
    pub measurements: Vec<Measurement>,
    /// Since the run began.
    pub end: Duration,
    pub length: Duration,
}

pub struct Run<'a> {
    options: &'a Options,
    supervisor: Supervisor,
    counters: Counters,
    witness: Option<Witness>,
    child: Option<Child>,
    began: Instant,
    reported_until: Duration,
    interrupted: bool,
}

impl<'a> Run<'a> {
    /// The inner error is the status to end with, for a command that cannot be started.
    pub fn start(
        options: &'a Options,
        events: &EventList,
        supervisor: Supervisor,
    ) -> Result<Result<Self, u8>> {
        let counters = Counters::start(options, events)?;
        let witness = options.counts_command().then(Witness::new).flatten();
        let began = Instant::now();
        let spawn = |(program, arguments)| supervisor.spawn(Command::new(program).args(arguments));
        Ok(match options.command.split_first().map(spawn).transpose() {
            Ok(child) => Ok(Self {
                options,
                supervisor,
                counters,
                witness,
                child,
                began,
                reported_until: Duration::ZERO,
                interrupted: false,
            }),
            Err(why) => {
                eprintln!("bareperf: cannot run {}: {why}", options.command[0].display());
                Err(if why.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN })
            }
        })
    }

    /// `None` if the next multiple of `interval` comes before the end.
    pub fn wait(&mut self, interval: Option<Duration>) -> Result<Option<Ending>> {
        let next_multiple = |interval: Duration| {
            interval.mul_f64(self.reported_until.div_duration_f64(interval).floor() + 1.0)
        };
        let due = interval.map_or(Duration::MAX, next_multiple);
        loop {
            if let Some(status) = self.status()? {
                // Ctrl-C may have ended the command before its signal was seen here.
                self.interrupted |= self.supervisor.wait(Duration::ZERO).is_some();
                return Ok(Some(Ending { status, interrupted: self.interrupted }));
            }
            let Some(left) = due.checked_sub(self.began.elapsed()) else { return Ok(None) };
            let limit =
                left.min(if self.child.is_some() { Duration::from_secs(3600) } else { POLL });
            if let Some(interrupt) = self.supervisor.wait(limit) {
                self.interrupted = true;
                match &self.child {
                    Some(child) => interrupt.pass_on(child),
                    None => {
                        return Ok(Some(Ending {
                            status: KILLED + interrupt.signal as u8,
                            interrupted: true,
                        }));
                    }
                }
            }
        }
    }

    fn status(&mut self) -> Result<Option<u8>> {
        let pids = &self.options.pids;
        Ok(match &mut self.child {
            Some(child) => child.try_wait()?.map(|status| {
                status
                    .code()
                    .map_or_else(|| KILLED + status.signal().unwrap_or(0) as u8, |code| code as u8)
            }),
            None => (!pids.is_empty() && !pids.iter().any(|pid| is_running(*pid))).then_some(0),
        })
    }

    /// What was counted since the last call.
    pub fn take_stretch(&mut self, is_last: bool) -> Stretch {
        let end = self.began.elapsed();
        let length = end - std::mem::replace(&mut self.reported_until, end);
        let mut measurements = self.counters.take();
        self.witness
            .iter()
            .filter(|_| is_last)
            .for_each(|witness| witness.check(&mut measurements));
        Stretch { measurements, end, length }
    }
}

/// A zombie has ended, unless only its first thread has.
fn is_running(pid: u32) -> bool {
    std::fs::read(format!("/proc/{pid}/status")).is_ok_and(|status| {
        let status = String::from_utf8_lossy(&status);
        !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
    })
}
