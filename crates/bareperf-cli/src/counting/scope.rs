//! What to count, where that is not the command itself.

use bareperf::{CpuSet, Pid};

use crate::watched::process_of;

#[derive(Debug, Default, clap::Args)]
pub struct Scope {
    /// Count these running processes, until they end, or with a command until it does
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', value_parser = process_of, group = "what")]
    pub pids: Vec<Pid>,
    /// Count everything on every CPU
    #[arg(short, long, groups = ["what", "machine"], conflicts_with = "pids")]
    pub all_cpus: bool,
    /// Count everything on these CPUs, such as 0,2-3
    #[arg(short = 'C', long = "cpu", value_name = "CPUS", groups = ["what", "machine"], conflicts_with = "pids")]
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
        self.pids.is_empty() && !self.is_system_wide()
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
        match (&self.pids[..], &self.cpus) {
            (_, Some(cpus)) => Some(format!("CPU {cpus}")),
            _ if self.all_cpus => Some("the whole machine".into()),
            ([], _) => None,
            (pids, _) => Some(format!(
                "process {}",
                Vec::from_iter(pids.iter().map(Pid::to_string)).join(", ")
            )),
        }
    }
}
