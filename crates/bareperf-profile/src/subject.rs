//! Whom to profile.

use bareperf::{CpuScope, CpuSet, Pid, Target, Tid};

use crate::procfs;

/// Whom the command profiles.
#[derive(Clone, Debug)]
pub enum Subject {
    /// The programs that the calling thread starts from now on.
    Children,
    /// These processes, and all that they start.
    Processes(Vec<Pid>),
    /// These threads alone.
    Threads(Vec<Tid>),
    /// Everything on these CPUs, or on all.
    Machine(Option<Box<CpuSet>>),
}

impl Subject {
    /// Where to take samples.
    pub(crate) fn scopes(&self) -> Vec<CpuScope<'_>> {
        match self {
            Self::Threads(threads) => {
                threads.iter().map(|thread| CpuScope::target(Target::thread(*thread))).collect()
            }
            Self::Machine(Some(cpus)) => vec![CpuScope::system().on_cpus(cpus)],
            _ => self.scopes_of_mappings(),
        }
    }

    /// Where to watch for new code. A sampled thread also runs what other threads map, on any CPU.
    pub(crate) fn scopes_of_mappings(&self) -> Vec<CpuScope<'_>> {
        match self {
            Self::Children => {
                vec![CpuScope::target(Target::calling_thread().inherit().enable_on_exec())]
            }
            Self::Machine(_) => vec![CpuScope::system()],
            _ => self.running_processes().into_iter().map(CpuScope::process).collect(),
        }
    }

    /// Those whose code was mapped before the recording began.
    pub(crate) fn running_processes(&self) -> Vec<Pid> {
        let mut pids = match self {
            Self::Children => Vec::new(),
            Self::Processes(pids) => pids.clone(),
            Self::Threads(threads) => threads.iter().copied().map(procfs::process_of).collect(),
            Self::Machine(_) => procfs::processes(),
        };
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    pub(crate) fn is_the_machine(&self) -> bool {
        matches!(self, Self::Machine(_))
    }
}
