//! What to watch across the machine's CPUs.

use bareperf_core::abi::AttrFlags;
use bareperf_linux::{Errno, MappedVec, Subject, file};

use crate::error::Cause;
use crate::open::Plan;
use crate::target::Who;
use crate::{Cpu, CpuSet, Error, Operation, Pid, Target};

/// Where a cgroup's name is looked for: the controller of cgroup v1, then the hierarchy of v2.
const CGROUP_ROOTS: [&str; 3] =
    ["/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"];

/// Whose activity a [`PerCpu`](crate::PerCpu) or a [`PerCpuSampler`](crate::PerCpuSampler) watches,
/// and on which CPUs. By default those are all that are online when it opens.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CpuScope<'a> {
    target: Target,
    cgroup: Option<&'a str>,
    cpus: Option<&'a CpuSet>,
}

impl<'a> CpuScope<'a> {
    /// Everything that runs. Needs `CAP_PERFMON`, or `perf_event_paranoid` at 0 or less.
    pub const fn system() -> Self {
        Self::target(Target::new(Who::One(Subject::Everything)))
    }

    /// A process with all its threads, and all that they start later.
    pub const fn process(pid: Pid) -> Self {
        Self::target(Target::process(pid))
    }

    /// Any target, opened once for each CPU. One that names a CPU stays on that one.
    pub const fn target(target: Target) -> Self {
        Self { target, cgroup: None, cpus: None }
    }

    /// The threads of a cgroup and its descendants, by its name in the hierarchy or the full path of
    /// its directory. Needs the same permission as [`system`](Self::system).
    pub const fn cgroup(path: &'a str) -> Self {
        Self { cgroup: Some(path), ..Self::system() }
    }

    /// Only these CPUs, each of which must be online.
    pub const fn on_cpus(mut self, cpus: &'a CpuSet) -> Self {
        self.cpus = Some(cpus);
        self
    }

    pub(crate) fn flags(&self) -> AttrFlags {
        self.target.flags
    }

    /// Opens something on each CPU that can count the plan's events. A failure drops them all.
    pub(crate) fn open_each<T>(
        &self,
        plan: &mut Plan<'_>,
        mut open: impl FnMut(&mut Plan<'_>, Target) -> Result<T, Error>,
    ) -> Result<MappedVec<(Cpu, T)>, Error> {
        let cgroup = self.cgroup.map(open_cgroup).transpose()?;
        let who = cgroup
            .as_ref()
            .map_or(self.target.who, |directory| Who::One(Subject::Cgroup(directory.raw())));
        let online;
        let candidates = match (self.cpus, plan.cpumask()) {
            (Some(cpus), _) | (None, Some(cpus)) => cpus,
            (None, None) => {
                online = online_cpus()?;
                &online
            }
        };
        let cpumask = plan.cpumask();
        let skips_other_kinds = !plan.covers_every_core(&plan.all());
        let is_wanted = |cpu: &Cpu| {
            self.target.cpu.is_none_or(|only| only == *cpu)
                && cpumask.is_none_or(|mask| mask.contains(*cpu))
        };
        let mut opened = MappedVec::new();
        let mut skipped = Error::new(Operation::Open, Cause::NoCpuList);
        for cpu in candidates.iter().filter(is_wanted) {
            match open(plan, Target { who, ..self.target }.on_cpu(cpu)) {
                Ok(handle) => {
                    opened.push((cpu, handle)).map_err(|errno| Error::os(Operation::Map, errno))?
                }
                Err(error) if self.cpus.is_none() && error.cause() == Cause::OfflineCpu(cpu) => {
                    skipped = error
                }
                Err(error) if skips_other_kinds && error.cause() == Cause::NoSuchEvent => {
                    skipped = error
                }
                Err(error) => return Err(error),
            }
        }
        if opened.is_empty() { Err(skipped) } else { Ok(opened) }
    }
}

#[inline(never)]
fn online_cpus() -> Result<CpuSet, Error> {
    let mut buffer = [0; 4096];
    match file::read("/sys/devices/system/cpu/online", &[], &mut buffer) {
        Ok(list) => str::from_utf8(list)
            .ok()
            .and_then(|list| list.parse().ok())
            .ok_or(Error::new(Operation::Open, Cause::NoCpuList)),
        Err(errno @ Errno::ENOENT) => {
            Err(Error::new(Operation::Open, Cause::NoCpuList).with_errno(errno))
        }
        Err(errno) => Err(Error::os(Operation::Open, errno)),
    }
}

fn open_cgroup(path: &str) -> Result<bareperf_linux::Fd, Error> {
    // A name such as `/system.slice` starts with a slash too, so the file tells a directory apart.
    let is_directory = path.starts_with('/') && file::open(path, &["cgroup.procs"]).is_ok();
    let root = CGROUP_ROOTS.into_iter().find(|root| file::open(root, &["cgroup.procs"]).is_ok());
    let opened = if is_directory {
        file::open(path, &[])
    } else {
        root.map_or(Err(Errno::ENOENT), |root| file::open(root, &[path]))
    };
    opened.map_err(|errno| match errno {
        Errno::ENOENT | Errno::ENOTDIR => {
            Error::new(Operation::Open, Cause::NoCgroup).with_errno(errno)
        }
        errno => Error::os(Operation::Open, errno),
    })
}
