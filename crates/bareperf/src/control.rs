//! Changing an event that is open.

use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_linux::{BpfPrograms, Errno, EventFd, bpf};

use crate::error::{Cause, Misuse};
use crate::open::{OpenGroup, Plan};
use crate::{BpfProgramId, Counter, Error, Event, FdRef, Fixed, Group, Operation, PmuType, Shape};

/// What changing a group's first event needs to know.
#[derive(Debug)]
pub(crate) struct Leader {
    /// As the kernel has it now.
    pub(crate) attr: Attr,
    pub(crate) is_started: AtomicBool,
    is_probe: bool,
    has_filter: bool,
    program: Option<BpfProgramId>,
}

impl Leader {
    pub(crate) fn of(plan: &Plan<'_>) -> Self {
        let attr = plan.leader_attr;
        // A kprobe at an address has no text, and is the one kernel-only event of a dynamic PMU.
        let is_probe = attr.type_ > PmuType::BREAKPOINT.get()
            && plan
                .named_leader()
                .is_some_and(|named| named.probe().is_some() || named.event().is_kernel_only());
        Self {
            attr,
            is_started: AtomicBool::new(false),
            is_probe,
            has_filter: false,
            program: None,
        }
    }

    fn is_from(&self, pmu: PmuType) -> bool {
        self.attr.type_ == pmu.get()
    }
}

/// A handle's groups. It is private, which hidden items are not: a caller who could swap two samplers'
/// groups would have one ring paused, and read the other.
pub(crate) trait Sealed {
    type Shape: Shape;

    fn first_group(&self) -> Option<&Group<Self::Shape>>;

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group<Self::Shape>>;
}

/// Changes to an open event. Each acts on the handle's first event, on every CPU and thread.
#[allow(private_bounds, reason = "nothing of that trait is for callers")]
pub trait Control: Sealed {
    /// Counts only the hits of a tracepoint that pass `filter`, such as `c"fd == 1 && count > 9"`.
    ///
    /// # Errors
    /// If the event is no tracepoint or has a filter already, or the kernel cannot parse this one.
    fn set_filter(&mut self, filter: &CStr) -> Result<(), Error> {
        self.groups_mut().try_for_each(|group| {
            if !group.leader.is_from(PmuType::TRACEPOINT) && !group.leader.is_probe {
                return Err(group.misuse(Misuse::NotTracepoint));
            } else if group.leader.has_filter {
                return Err(group.misuse(Misuse::SecondFilter));
            }
            group.change(
                |leader| leader.set_filter(filter),
                |errno| (errno == Errno::EINVAL).then_some(Cause::Misuse(Misuse::BadFilter)),
            )?;
            group.leader.has_filter = true;
            Ok(())
        })
    }

    /// Gives a breakpoint the address, length and access of `to`. Its count and its modifiers stay.
    ///
    /// It goes on running if `start` started it. One that an `exec` or a refresh started is left
    /// stopped.
    ///
    /// # Errors
    /// If either is no breakpoint, or the CPU cannot watch the new place. It then stays where it was.
    fn move_breakpoint(&mut self, to: Event) -> Result<(), Error> {
        self.groups_mut().try_for_each(|group| group.move_to(&to))
    }

    /// Attaches a loaded BPF program until the handle is dropped; its descriptor may be closed
    /// before. Where it returns 0, the sample or the hit is dropped.
    ///
    /// | Event | Program type | It runs |
    /// |---|---|---|
    /// | Tracepoint | `TRACEPOINT` | On every hit in the system. A 0 hides the hit from all perf users |
    /// | Kprobe, uprobe | `KPROBE` | On every hit of the probe |
    /// | Any other, sampled | `PERF_EVENT` | On each overflow |
    ///
    /// # Errors
    /// If the type is wrong, the program could never run, or one is attached already.
    fn attach_bpf<'fd>(&mut self, program: impl Into<FdRef<'fd>>) -> Result<(), Error> {
        let program = program.into();
        let descriptors: usize = self.groups_mut().map(|group| group.first_events().count()).sum();
        self.groups_mut()
            .enumerate()
            .try_for_each(|(position, group)| group.attach(program, descriptors, position == 0))
    }

    /// The programs attached: for a tracepoint, everyone's, which needs `CAP_PERFMON`; otherwise the
    /// one that [`attach_bpf`](Self::attach_bpf) attached.
    ///
    /// # Errors
    /// If the kernel refuses the query.
    fn bpf_programs(&self) -> Result<impl Iterator<Item = BpfProgramId>, Error> {
        let mut programs = BpfPrograms::new();
        match self.first_group() {
            Some(group) if group.places.first.is_forked() => {
                return Err(Error::new(Operation::Control, Cause::Forked));
            }
            Some(group) if group.leader.is_from(PmuType::TRACEPOINT) => {
                let query = group.first_events().next().map(EventFd::bpf_programs).transpose();
                programs = query
                    .map_err(|errno| group.blame(Error::os(Operation::Control, errno)))?
                    .unwrap_or_default();
            }
            group => _ = group.and_then(|group| group.leader.program).map(|id| programs.push(id)),
        }
        Ok(programs.into_iter())
    }
}

impl<S: Shape> Group<S> {
    /// The first event, on each thread and kind of core.
    pub(crate) fn first_events(&self) -> impl Iterator<Item = &EventFd> {
        self.places.iter().flat_map(OpenGroup::first_events)
    }

    pub(crate) fn misuse(&self, misuse: Misuse) -> Error {
        self.blame(misuse.during(Operation::Control))
    }

    /// Acts on the first event everywhere. `explain` gives the cause of the errnos that it knows.
    pub(crate) fn change(
        &self,
        mut act: impl FnMut(&EventFd) -> Result<(), Errno>,
        explain: impl Fn(Errno) -> Option<Cause>,
    ) -> Result<(), Error> {
        let error = |errno: Errno| {
            explain(errno).map_or(Error::os(Operation::Control, errno), |cause| {
                Error::new(Operation::Control, cause).with_errno(errno)
            })
        };
        self.each_place(Operation::Control, |group| {
            group.first_events().try_for_each(&mut act).map_err(error)
        })
    }

    fn move_to(&mut self, to: &Event) -> Result<(), Error> {
        let place = to.attr();
        let mut attr = self.leader.attr;
        if !self.leader.is_from(PmuType::BREAKPOINT) || place.type_ != attr.type_ {
            return Err(self.misuse(Misuse::NotBreakpoint));
        }
        (attr.bp_type, attr.config1, attr.config2) = (place.bp_type, place.config1, place.config2);
        // A member is always enabled, since its leader starts and stops it.
        let is_started =
            self.leader.is_started.load(Relaxed) || !self.places.first.first_event_leads();
        attr.flags.set(AttrFlags::DISABLED, !is_started);
        // An `exec` clears its flag in the kernel's copy, which must match.
        let mut after_exec = attr;
        after_exec.flags -= AttrFlags::ENABLE_ON_EXEC;
        let modify = |leader: &EventFd| {
            let moved = leader.modify(attr).or_else(|_| leader.modify(after_exec));
            // After a failure the kernel starts or stops it as the last move asked, not as it was.
            moved.inspect_err(|_| _ = if is_started { leader.enable() } else { leader.disable() })
        };
        self.change(modify, |errno| (errno == Errno::EINVAL).then_some(Cause::BadBreakpoint))?;
        self.leader.attr = attr;
        if let Some(event) = self.events.as_mut().first_mut() {
            *event = event.moved_to(to);
        }
        Ok(())
    }

    fn attach(
        &mut self,
        program: FdRef<'_>,
        descriptors: usize,
        is_first_group: bool,
    ) -> Result<(), Error> {
        let is_tracepoint = self.leader.is_from(PmuType::TRACEPOINT);
        let wrong_type = match &self.leader {
            Leader { program: Some(_), .. } => return Err(self.misuse(Misuse::SecondBpf)),
            _ if is_tracepoint => Misuse::BpfWantsTracepoint,
            Leader { is_probe: true, .. } if descriptors > 1 => {
                return Err(self.misuse(Misuse::BpfOnManyProbes));
            }
            Leader { is_probe: true, .. } => Misuse::BpfWantsKprobe,
            Leader { attr, .. } if attr.sample_period == 0 => {
                return Err(self.misuse(Misuse::BpfNeverRuns));
            }
            _ => Misuse::BpfWantsPerfEvent,
        };
        let id = bpf::program_id(program.as_raw_fd()).map_err(|errno| match errno {
            Errno::EPERM | Errno::ENOSYS => self.blame(Error::os(Operation::Control, errno)),
            _ => self.misuse(Misuse::NotBpfProgram).with_errno(errno),
        })?;
        // A tracepoint's program belongs to the tracepoint, so one attach covers every CPU.
        let mut is_wanted = is_first_group || !is_tracepoint;
        let attach = |leader: &EventFd| match core::mem::replace(&mut is_wanted, !is_tracepoint) {
            true => leader.attach_bpf(program.as_raw_fd()),
            false => Ok(()),
        };
        let explain = |errno: Errno| match errno {
            Errno::EINVAL => Some(wrong_type),
            Errno::EEXIST => Some(Misuse::SecondBpf),
            Errno::EACCES => Some(Misuse::BpfReadsTooFar),
            _ => None,
        };
        self.change(attach, |errno| explain(errno).map(Cause::Misuse))?;
        self.leader.program = Some(id);
        Ok(())
    }
}

impl<S: Shape> Control for Group<S> {}
impl<S: Shape> Sealed for Group<S> {
    type Shape = S;

    fn first_group(&self) -> Option<&Self> {
        Some(self)
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        core::iter::once(self)
    }
}

impl Control for Counter {}
impl Sealed for Counter {
    type Shape = Fixed<1>;

    fn first_group(&self) -> Option<&Group<Fixed<1>>> {
        Some(&self.0)
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group<Fixed<1>>> {
        core::iter::once(&mut self.0)
    }
}
