//! Counting a worker's instructions with no PMU, by letting it take one at a time.
//!
//! The worker raises a signal before and after each stretch. The last stretch has the work, and the one before it has all the
//! same code but the work, so their difference is the work's own.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::Result;
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::worker::MARKER;

/// Steps for the signals and the loop around the work, which do not count towards the limit.
const AROUND_THE_WORK: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    TooLong,
    #[cfg_attr(target_arch = "x86_64", allow(dead_code, reason = "only Arm has them"))]
    ExclusiveStore,
}

#[derive(Debug)]
pub(super) struct Outcome {
    /// `None` if the worker never got to the end of its stretches.
    pub(super) count: Option<std::result::Result<u64, Refusal>>,
    /// Its status, if it ended meanwhile. Otherwise it runs on, untraced.
    pub(super) ended: Option<ExitStatus>,
}

/// Why the stepping stopped early.
enum Stop {
    Refused(Refusal),
    Ended(ExitStatus),
    Failed(Errno),
}

impl From<Errno> for Stop {
    fn from(errno: Errno) -> Self {
        Self::Failed(errno)
    }
}

type Going<T> = std::result::Result<T, Stop>;

/// A worker that is stopped between our calls.
struct Tracee {
    pid: Pid,
    /// One of its own, which it gets when it goes on.
    signal: Option<Signal>,
}

pub(super) fn count(pid: Pid, limit: u64) -> Result<Outcome> {
    let mut tracee = Tracee { pid, signal: None };
    let count = match tracee.count_the_work(limit) {
        Ok(count) => Ok(count),
        Err(Stop::Refused(refusal)) => Err(refusal),
        Err(Stop::Ended(status)) => return Ok(Outcome { count: None, ended: Some(status) }),
        Err(Stop::Failed(errno)) => return Err(errno),
    };
    ptrace::detach(pid, tracee.signal)?;
    Ok(Outcome { count: Some(count), ended: None })
}

impl Tracee {
    fn count_the_work(&mut self, limit: u64) -> Going<u64> {
        if self.wait()? != MARKER {
            self.run_to_marker()?;
        }
        self.run_to_marker()?;
        let _together = OneCpu::for_us_and(self.pid);
        self.run_to_marker()?;
        let overhead = self.step_to_marker(AROUND_THE_WORK)?;
        self.run_to_marker()?;
        match self.step_to_marker(overhead.saturating_add(limit)) {
            Ok(steps) => Ok(steps.saturating_sub(overhead)),
            // Untraced, the last marker would kill it.
            Err(refusal @ Stop::Refused(_)) => self.run_to_marker().and(Err(refusal)),
            Err(other) => Err(other),
        }
    }

    /// The signal that it stopped for.
    fn wait(&mut self) -> Going<Signal> {
        loop {
            match waitpid(self.pid, None) {
                Ok(WaitStatus::Stopped(_, signal)) => {
                    self.signal =
                        Some(signal).filter(|own| ![MARKER, Signal::SIGTRAP].contains(own));
                    return Ok(signal);
                }
                Ok(WaitStatus::Exited(_, code)) => {
                    return Err(Stop::Ended(ExitStatus::from_raw(code << 8)));
                }
                Ok(WaitStatus::Signaled(_, signal, _)) => {
                    return Err(Stop::Ended(ExitStatus::from_raw(signal as i32)));
                }
                Ok(_) | Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
    }

    fn run(&mut self) -> Going<Signal> {
        ptrace::cont(self.pid, self.signal)?;
        self.wait()
    }

    fn run_to_marker(&mut self) -> Going<()> {
        while self.run()? != MARKER {}
        Ok(())
    }

    fn step_to_marker(&mut self, limit: u64) -> Going<u64> {
        let mut watcher = cpu::Watcher::default();
        let mut instructions = 0;
        for _ in 0..=limit {
            ptrace::step(self.pid, self.signal)?;
            match self.wait()? {
                MARKER => return Ok(instructions),
                Signal::SIGTRAP => instructions += u64::from(watcher.has_finished_one(self)?),
                _ => {}
            }
        }
        Err(Stop::Refused(Refusal::TooLong))
    }

    /// The eight bytes of its code that begin at an address.
    fn peek(&self, address: u64) -> Result<[u8; 8]> {
        Ok(ptrace::read(self.pid, std::ptr::without_provenance_mut(address as usize))?
            .to_ne_bytes())
    }
}

/// While this lives, the tracer and the tracee share a CPU. Waking each other across two takes several times as long.
struct OneCpu {
    pids: [Pid; 2],
    allowed: CpuSet,
}

impl OneCpu {
    fn for_us_and(tracee: Pid) -> Result<Self> {
        let this = Self { pids: [Pid::from_raw(0), tracee], allowed: sched_getaffinity(tracee)? };
        let mut one = CpuSet::new();
        one.set(sched_getcpu()?)?;
        for pid in this.pids {
            sched_setaffinity(pid, &one)?;
        }
        Ok(this)
    }
}

impl Drop for OneCpu {
    fn drop(&mut self) {
        for pid in self.pids {
            let _ = sched_setaffinity(pid, &self.allowed);
        }
    }
}
