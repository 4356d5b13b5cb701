//! A group in every place that a target stands for: one, or each thread of a process.

use core::fmt::Write;

use bareperf_linux::heap::heap_sort;
use bareperf_linux::{Errno, MappedVec, Subject, file};

use crate::error::Cause;
use crate::open::{OpenGroup, Place, Plan, Settings};
use crate::target::Who;
use crate::{Cpu, Error, Operation, Pid, Target, Tid};

/// How often to start over on a process that keeps starting threads.
const ATTEMPTS: usize = 8;

#[derive(Debug)]
pub(crate) struct Places {
    pub(crate) first: OpenGroup,
    pub(crate) others: MappedVec<OpenGroup>,
    pub(crate) may_miss_threads: bool,
}

impl Places {
    pub(crate) fn open(
        plan: &mut Plan<'_>,
        target: Target,
        settings: &Settings,
    ) -> Result<Self, Error> {
        match target.who {
            Who::One(subject) => {
                let first = plan.open(plan.all(), Place { subject, cpu: target.cpu }, settings)?;
                Ok(Self { first, others: MappedVec::new(), may_miss_threads: false })
            }
            Who::EachThreadOf(pid) => Self::open_process(plan, pid, target.cpu, settings),
        }
    }

    /// A thread born meanwhile may or may not have inherited the events. Opening it too could count
    /// it twice, so the only cure is to start over.
    fn open_process(
        plan: &mut Plan<'_>,
        pid: Pid,
        cpu: Option<Cpu>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        if file::proc_is_foreign().map_err(|errno| Error::os(Operation::Open, errno))? {
            return Err(Error::new(Operation::Open, Cause::ForeignProc));
        }
        let mut attempts_left = ATTEMPTS;
        loop {
            attempts_left -= 1;
            let threads = threads_of(pid)?;
            let mut groups = MappedVec::new();
            for &tid in threads.iter() {
                match plan.open(plan.all(), Place { subject: Subject::Thread(tid), cpu }, settings)
                {
                    Ok(group) => {
                        groups.push(group).map_err(|errno| Error::os(Operation::Map, errno))?
                    }
                    Err(error) if error.cause() == Cause::NoSuchThread => {}
                    Err(error) => return Err(error),
                }
            }
            let may_miss_threads = match threads_of(pid) {
                Ok(now) => now.iter().any(|tid| threads.binary_search(tid).is_err()),
                Err(error) if error.cause() == Cause::NoProcess => false,
                Err(error) => return Err(error),
            };
            if !may_miss_threads || attempts_left == 0 {
                let first = groups.pop().ok_or(Error::new(Operation::Open, Cause::NoProcess))?;
                return Ok(Self { first, others: groups, may_miss_threads });
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &OpenGroup> {
        core::iter::once(&self.first).chain(self.others.iter())
    }
}

/// The ids in rising order.
pub(crate) fn threads_of(pid: Pid) -> Result<MappedVec<Tid>, Error> {
    let mut number = heapless::String::<10>::new();
    // Ten digits hold any u32.
    let _ = write!(number, "{pid}");
    let mut threads = MappedVec::new();
    let mut stored = Ok(());
    let listed = file::list("/proc", &[&number, "task"], &mut |name| {
        if let Ok(tid) = name.parse() {
            stored = stored.and_then(|()| threads.push(Tid::new(tid)));
        }
    });
    match listed.and(stored) {
        Ok(()) => Ok(sorted_and_unique(threads)),
        Err(errno @ (Errno::ENOENT | Errno::ESRCH)) => {
            Err(Error::new(Operation::Open, Cause::NoProcess).with_errno(errno))
        }
        Err(errno) => Err(Error::os(Operation::Open, errno)),
    }
}

/// A listing can name a thread twice, if others exit meanwhile.
fn sorted_and_unique(mut threads: MappedVec<Tid>) -> MappedVec<Tid> {
    heap_sort(&mut threads, |tid| *tid);
    let mut kept = 0;
    let mut last = None;
    for index in 0..threads.len() {
        let tid = threads.get(index).copied();
        if let Some((tid, slot)) =
            tid.filter(|tid| last.replace(*tid) != Some(*tid)).zip(threads.get_mut(kept))
        {
            (*slot, kept) = (tid, kept + 1);
        }
    }
    threads.truncate(kept);
    threads
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_sorted_and_loses_its_repeats() {
        let mut threads = MappedVec::new();
        [9, 7, 9, 1, 7, 7, 8].into_iter().for_each(|tid| threads.push(Tid::new(tid)).unwrap());
        assert_eq!(sorted_and_unique(threads)[..], [1, 7, 8, 9].map(Tid::new));
    }
}
