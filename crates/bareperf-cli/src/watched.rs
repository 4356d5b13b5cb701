//! Starting a command, and waiting for it or for other processes to end.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::num::ParseIntError;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use bareperf::Pid;

use crate::sys::Supervisor;
use crate::text::tell;

/// How often to look whether processes that are not our children have ended.
const POLL: Duration = Duration::from_millis(20);

// A shell's conventions.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
pub const KILLED: u8 = 128;

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: u8,
    pub interrupted: bool,
}

/// A command, or with none some running processes, or with neither just the wait for an interrupt.
pub struct Watched<'a> {
    supervisor: Supervisor,
    child: Option<Child>,
    pids: &'a [Pid],
    interrupted: bool,
}

impl<'a> Watched<'a> {
    /// The error is the status to end with, for a command that cannot be started.
    pub fn start(
        command: &[OsString],
        pids: &'a [Pid],
        supervisor: Supervisor,
    ) -> Result<Self, u8> {
        let spawn = |(program, arguments)| supervisor.spawn(Command::new(program).args(arguments));
        let child = command.split_first().map(spawn).transpose().map_err(|why| {
            tell(format_args!("bareperf: cannot run {}: {why}\n", command[0].display()));
            if why.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
        })?;
        Ok(Self { supervisor, child, pids, interrupted: false })
    }

    /// `None` if `limit` passes before the end.
    pub fn wait(&mut self, limit: Duration) -> io::Result<Option<Ending>> {
        let began = Instant::now();
        loop {
            if let Some(status) = self.status()? {
                // Ctrl-C may have ended the command before its signal was seen here.
                self.interrupted |= self.supervisor.wait(Duration::ZERO).is_some();
                return Ok(Some(Ending { status, interrupted: self.interrupted }));
            }
            let Some(left) = limit.checked_sub(began.elapsed()) else { return Ok(None) };
            let nap = if self.child.is_some() { Duration::from_secs(3600) } else { POLL };
            if let Some(interrupt) = self.supervisor.wait(left.min(nap)) {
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

    fn status(&mut self) -> io::Result<Option<u8>> {
        Ok(match &mut self.child {
            Some(child) => child.try_wait()?.map(|status| {
                status
                    .code()
                    .map_or_else(|| KILLED + status.signal().unwrap_or(0) as u8, |code| code as u8)
            }),
            None => (!self.pids.is_empty() && !self.pids.iter().any(|pid| is_running(*pid)))
                .then_some(0),
        })
    }
}

fn proc_status(pid: Pid) -> Option<String> {
    let bytes = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A thread's id stands for its process, which two of them must not count twice.
pub fn process_of(id: &str) -> Result<Pid, ParseIntError> {
    let id = Pid::new(id.parse()?);
    let status = proc_status(id).unwrap_or_default();
    let process = status.lines().find_map(|line| line.strip_prefix("Tgid:\t")?.parse().ok());
    Ok(process.map_or(id, Pid::new))
}

/// A zombie has ended, unless only its first thread has.
fn is_running(pid: Pid) -> bool {
    proc_status(pid).is_some_and(|status| {
        !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
    })
}
