//! Starting a command, and waiting for it or for other processes to end.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::num::ParseIntError;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use bareperf::{Pid, Tid};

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

/// A command, or with none some running tasks, or with neither just the wait for an interrupt.
pub struct Watched {
    supervisor: Supervisor,
    child: Option<Child>,
    /// The ids of processes or threads.
    tasks: Vec<u32>,
    interrupted: bool,
}

pub fn command(words: &[OsString]) -> Option<Command> {
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

impl Watched {
    /// The error is the status to end with, for a command that cannot be started.
    pub fn start(
        mut command: Option<Command>,
        pids: &[Pid],
        tids: &[Tid],
        supervisor: Supervisor,
    ) -> Result<Self, u8> {
        let mut child = None;
        if let Some(command) = &mut command {
            child = Some(supervisor.spawn(command).map_err(|why| {
                let program = command.get_program().display();
                tell(format_args!("bareperf: cannot run {program}: {why}\n"));
                if why.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
            })?);
        }
        let tasks = pids.iter().map(|pid| pid.get()).chain(tids.iter().map(|tid| tid.get()));
        Ok(Self { supervisor, child, tasks: tasks.collect(), interrupted: false })
    }

    pub fn child(&self) -> Option<&Child> {
        self.child.as_ref()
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
            None => (!self.tasks.is_empty() && !self.tasks.iter().any(|id| is_running(*id)))
                .then_some(0),
        })
    }
}

fn proc_status(id: u32) -> Option<String> {
    let bytes = std::fs::read(format!("/proc/{id}/status")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn process_with(id: u32) -> Pid {
    let status = proc_status(id).unwrap_or_default();
    let process = status.lines().find_map(|line| line.strip_prefix("Tgid:\t")?.parse().ok());
    Pid::new(process.unwrap_or(id))
}

/// A thread's id stands for its process, which two of them must not count twice.
pub fn process_of(id: &str) -> Result<Pid, ParseIntError> {
    id.parse().map(process_with)
}

pub fn thread_of(id: &str) -> Result<Tid, ParseIntError> {
    id.parse().map(Tid::new)
}

/// These processes and those of these threads, each once.
pub fn processes(pids: &[Pid], tids: &[Tid]) -> Vec<Pid> {
    let mut all = Vec::from_iter(tids.iter().map(|tid| process_with(tid.get())));
    all.extend(pids);
    all.sort_unstable();
    all.dedup();
    all
}

/// A zombie has ended, unless only its first thread has.
fn is_running(id: u32) -> bool {
    proc_status(id).is_some_and(|status| {
        !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
    })
}
