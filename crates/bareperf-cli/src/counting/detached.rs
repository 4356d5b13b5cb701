//! Noticing that the kernel stopped counting a process.
//!
//! It does so, with no error, when a process runs a set-user-id program or one that it may not read.

use std::time::Duration;

use bareperf::{Counter, Event, Fixed, Group, Pid, Target};

use super::CpuTime;
use crate::sys::clock_tick;

/// The command inherits the events, stopped, and its `exec` starts them. Ours never start.
pub const COMMAND: Target = Target::calling_thread().inherit().enable_on_exec();

const CAUSE: &str = "the kernel stops counting at a set-user-id or unreadable program";

/// Starting and ending a process takes CPU time that is never counted.
const SLACK: Duration = Duration::from_millis(20);

/// What went uncounted, in words.
#[derive(Clone, Debug)]
pub enum Loss {
    All(String),
    Part(String),
}

/// Events that are not reported, and the CPU time to compare them with.
pub enum Witness {
    Command { group: Box<Group<Fixed<2>>>, cpu_time_before: Duration },
    Processes(Vec<Process>),
}

pub struct Process {
    pid: Pid,
    clock: Counter,
    cpu_time_before: Duration,
    /// When it was last seen, since it cannot be asked once it has gone.
    cpu_time: Duration,
}

impl Witness {
    /// For these processes, or with none for the command that is about to start.
    pub fn new(pids: &[Pid]) -> Option<Self> {
        if !pids.is_empty() {
            return Some(Self::Processes(pids.iter().copied().filter_map(Process::new).collect()));
        }
        let group = Group::open([Event::PAGE_FAULTS.user(), Event::TASK_CLOCK], COMMAND).ok()?;
        Some(Self::Command {
            group: Box::new(group),
            cpu_time_before: CpuTime::of_children().total(),
        })
    }

    /// To be called every so often while the processes run.
    pub fn look(&mut self) {
        let Self::Processes(processes) = self else { return };
        for process in processes {
            process.cpu_time = cpu_time_of(process.pid).unwrap_or(process.cpu_time);
        }
    }

    pub fn loss(&mut self, has_ended: bool) -> Option<Loss> {
        self.look();
        let (group, before) = match self {
            Self::Command { group, cpu_time_before } => (group, *cpu_time_before),
            Self::Processes(processes) => return processes.iter().find_map(Process::loss),
        };
        let [faults, nanoseconds] = group.read().ok()?.map(|count| count.raw());
        // No program gets through its first instruction without a fault.
        match (faults, has_ended) {
            (0, true) => Some(Loss::All(format!("{CAUSE}; run as root"))),
            (0, false) => Some(Loss::Part(format!("nothing has been counted yet; {CAUSE}"))),
            (_, true) => {
                compare(nanoseconds, CpuTime::of_children().total().saturating_sub(before), SLACK)
            }
            (_, false) => None,
        }
    }
}

impl Process {
    fn new(pid: Pid) -> Option<Self> {
        let clock = Counter::open(Event::TASK_CLOCK, Target::process(pid)).ok()?;
        clock.start().ok()?;
        let cpu_time = cpu_time_of(pid)?;
        Some(Self { pid, clock, cpu_time_before: cpu_time, cpu_time })
    }

    fn loss(&self) -> Option<Loss> {
        let used = self.cpu_time.saturating_sub(self.cpu_time_before);
        // User and system time are each rounded down to a tick.
        compare(self.clock.read().ok()?.raw(), used, SLACK + 2 * clock_tick())
    }
}

fn compare(counted_ns: u64, used: Duration, slack: Duration) -> Option<Loss> {
    let counted = Duration::from_nanos(counted_ns);
    (used > 2 * counted + slack).then(|| {
        Loss::Part(format!("only {counted:.1?} on a CPU were counted, and much more used; {CAUSE}"))
    })
}

fn cpu_time_of(pid: Pid) -> Option<Duration> {
    CpuTime::of_process(pid).map(CpuTime::total)
}
