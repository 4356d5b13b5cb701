//! Whom and where to count.

use bareperf_core::abi::AttrFlags;
use bareperf_linux::Subject;

use crate::error::Cause;
use crate::{Cpu, Error, Operation, Pid, Tid, current_pid, current_tid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Who {
    One(Subject),
    EachThreadOf(Pid),
}

/// Whose activity to count, on which CPU, and from when.
///
/// The kernel stops counting a thread, with no error, when it runs a set-user-id program or one that
/// it may not read.
///
/// ```
/// use bareperf::{Cpu, Pid, Target};
///
/// let me_and_my_future_threads = Target::calling_thread().inherit();
/// let a_server_while_on_cpu_3 = Target::process(Pid::new(1234)).on_cpu(Cpu::new(3));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Target {
    pub(crate) who: Who,
    pub(crate) cpu: Option<Cpu>,
    pub(crate) flags: AttrFlags,
}

impl Target {
    pub(crate) const fn new(who: Who) -> Self {
        Self { who, cpu: None, flags: AttrFlags::empty() }
    }

    /// The thread that opens the event, whichever thread reads it later. In a session or a sampler,
    /// it is the one that opened the first event, whichever thread adds more.
    pub const fn calling_thread() -> Self {
        Self::new(Who::One(Subject::CallingThread))
    }

    /// One thread of any process that the caller may trace.
    pub const fn thread(tid: Tid) -> Self {
        Self::new(Who::One(Subject::Thread(tid)))
    }

    /// Every thread that a process has, and the threads and processes that those start later.
    /// Needs `/proc`, and takes a descriptor for each event on each thread.
    pub const fn process(pid: Pid) -> Self {
        Self::new(Who::EachThreadOf(pid)).inherit()
    }

    /// Everything that runs on one CPU. Needs `CAP_PERFMON`, or `perf_event_paranoid` at 0 or less.
    pub const fn cpu(cpu: Cpu) -> Self {
        Self::new(Who::One(Subject::Everything)).on_cpu(cpu)
    }

    /// Counts only while on this CPU. Time spent elsewhere is left out, not estimated.
    pub const fn on_cpu(mut self, cpu: Cpu) -> Self {
        self.cpu = Some(cpu);
        self
    }

    /// Also counts the threads and processes that the target starts after the event is opened.
    pub const fn inherit(mut self) -> Self {
        self.flags = self.flags.union(AttrFlags::INHERIT);
        self
    }

    /// Starts counting when the target next calls `exec`. With [`inherit`](Self::inherit), each new
    /// child's `exec` starts its own copy too, even after a stop, until the target itself has had one.
    pub const fn enable_on_exec(mut self) -> Self {
        self.flags = self.flags.union(AttrFlags::ENABLE_ON_EXEC);
        self
    }
}

/// The thread that opened a handle's first event, and so is the calling thread of its later ones.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opener {
    process: Pid,
    pub(crate) thread: Tid,
}

impl Opener {
    pub(crate) fn current() -> Self {
        Self { process: current_pid(), thread: current_tid() }
    }

    /// What the present caller must open, to count what `target` meant to this thread.
    pub(crate) fn meaning_of(self, target: Target) -> Result<Target, Error> {
        if target.who != Who::One(Subject::CallingThread) {
            Ok(target)
        } else if self.process != current_pid() {
            Err(Error::new(Operation::Open, Cause::Forked))
        } else if self.thread == current_tid() {
            Ok(target)
        } else {
            Ok(Target { who: Who::One(Subject::Thread(self.thread)), ..target })
        }
    }
}

/// The calling thread.
impl Default for Target {
    fn default() -> Self {
        Self::calling_thread()
    }
}
