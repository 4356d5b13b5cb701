//! What to count, where that is not the command itself.

use bareperf::{CpuSet, Pid, Tid};

use crate::watched::{process_of, thread_of};

#[derive(Debug, Default, clap::Args)]
pub struct Scope {
    /// Count these running processes, until they end, or with a command until it does
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', value_parser = process_of, groups = ["what", "tasks"])]
    pub pids: Vec<Pid>,
    /// Count just these running threads, and those that they start
    #[arg(short, long = "tid", value_name = "TID", value_delimiter = ',', value_parser = thread_of, groups = ["what", "tasks"])]
    pub tids: Vec<Tid>,
    /// Give each of those threads, or each thread of those processes, its own rows
    #[arg(long, requires = "tasks")]
    pub per_thread: bool,
    /// Leave out the threads and children that start later
    #[arg(short = 'i', long)]
    pub no_inherit: bool,
    /// Count everything on every CPU
    #[arg(short, long, groups = ["what", "machine"], conflicts_with_all = ["tasks", "per_thread"])]
    pub all_cpus: bool,
    /// Count everything on these CPUs, such as 0,2-3
    #[arg(short = 'C', long = "cpu", value_name = "CPUS", groups = ["what", "machine"], conflicts_with_all = ["tasks", "per_thread"])]
    pub cpus: Option<CpuSet>,
    /// Give each CPU its own rows
    #[arg(short = 'A', long, requires = "machine")]
    pub no_aggr: bool,
    /// Count only this cgroup. Several go with the events in order, and an empty one is no limit
    #[arg(
        short = 'G',
        long = "cgroup",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "machine"
    )]
    pub cgroups: Vec<String>,
}

impl Scope {
    pub fn is_system_wide(&self) -> bool {
        self.all_cpus || self.cpus.is_some()
    }

    pub fn is_the_command(&self) -> bool {
        self.pids.is_empty() && self.tids.is_empty() && !self.is_system_wide()
    }

    /// The cgroup of the event at this position, if any are given. Empty for no limit.
    pub fn cgroup(&self, event: usize) -> Option<&str> {
        match &self.cgroups[..] {
            [] => None,
            [only] => Some(only),
            several => Some(several.get(event).map_or("", String::as_str)),
        }
    }

    /// `None` for the command.
    pub fn name(&self) -> Option<String> {
        if let Some(cpus) = &self.cpus {
            Some(format!("CPU {cpus}"))
        } else if self.all_cpus {
            Some("the whole machine".into())
        } else if !self.pids.is_empty() {
            Some(format!("process {}", listed(&self.pids)))
        } else {
            (!self.tids.is_empty()).then(|| format!("thread {}", listed(&self.tids)))
        }
    }

    /// The threads to count one by one, if the scope needs that.
    pub fn threads(&self) -> Option<Vec<Tid>> {
        if !self.tids.is_empty() {
            return Some(self.tids.clone());
        } else if self.pids.is_empty() || !self.per_thread && !self.no_inherit {
            return None;
        }
        let mut threads = Vec::new();
        for pid in &self.pids {
            // If it is not there, opening this thread will say so.
            threads.push(Tid::new(pid.get()));
            let entries =
                std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            threads.extend(entries.filter_map(|entry| thread_of(entry.file_name().to_str()?).ok()));
        }
        threads.sort_unstable();
        threads.dedup();
        Some(threads)
    }
}

fn listed(ids: &[impl ToString]) -> String {
    Vec::from_iter(ids.iter().map(ToString::to_string)).join(", ")
}
