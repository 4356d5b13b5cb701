//! One sampling event, before it has a ring.

use core::sync::atomic::AtomicBool;

use bareperf_core::abi::AttrFlags;
use bareperf_core::record::Layout;
use bareperf_linux::heap::heap_sort;
use bareperf_linux::process::Limit;
use bareperf_linux::{Direction, Errno, EventFd, MappedVec, Ring};

use crate::error::{Cause, Misuse, setting};
use crate::open::{Plan, Settings};
use crate::target::{Opener, Who};
use crate::{Dynamic, Error, Group, Operation, Rate, ReadFormat, SampleFields, Sampling, Target};

#[derive(Debug)]
pub(super) struct Source {
    pub(super) group: Group,
    pub(super) layout: Layout,
    /// Whether samples get their `PERIOD` from the open, and not from the kernel.
    pub(super) period_is_implied: bool,
    pub(super) was_refreshed: AtomicBool,
    /// Whether the kernel counts it hit by hit, with no counter or timer to stop.
    pub(super) is_hit_by_hit: bool,
    pub(super) opener: Opener,
}

impl Source {
    pub(super) fn open(
        plan: &mut Plan<'_>,
        target: Target,
        sampling: &Sampling,
    ) -> Result<Self, Error> {
        let event = plan.event(0);
        let refuse = |misuse: Misuse| misuse.during(Operation::Open).blaming(0, &event);
        let is_one_thread =
            matches!(target.who, Who::One(_)) && !target.flags.contains(AttrFlags::INHERIT);
        if target.cpu.is_none() && !is_one_thread {
            return Err(refuse(Misuse::NeedsCpu));
        }
        let mut attr = sampling.template().map_err(refuse)?;
        attr.flags |= target.flags;
        let rate = plan
            .named_leader()
            .and_then(|named| named.period())
            .map_or(sampling.rate, |period| Rate::Period(period.get()));
        attr.sample_period = rate.checked_for(&event).map_err(refuse)?;
        attr.flags.set(AttrFlags::FREQ, matches!(rate, Rate::Frequency(_)));

        let is_hit_by_hit = !plan.cores.count(&event) && !event.is_clock();
        // Asked for this field, the kernel ignores a software event's period and samples every hit.
        let period_is_implied = is_hit_by_hit
            && matches!(rate, Rate::Period(_))
            && attr.sample_type.contains(SampleFields::PERIOD);
        let implied = (period_is_implied && attr.sample_period > 1).then_some(attr.sample_period);
        attr.sample_type.set(
            SampleFields::PERIOD,
            attr.sample_type.contains(SampleFields::PERIOD) && implied.is_none(),
        );

        let group_flag = if plan.all().len() > 1 { ReadFormat::GROUP } else { ReadFormat::empty() };
        attr.read_format =
            sampling.read_format.unwrap_or(ReadFormat::TIMES | ReadFormat::LOST | group_flag);
        if !attr.read_format.contains(group_flag) {
            return Err(refuse(Misuse::NeedsGroupFormat));
        }
        let mut open = |template| {
            Group::<Dynamic>::open_plan(
                plan,
                target,
                &Settings { template, user_reads: false, read_by_owner: false },
            )
        };
        let group = match open(attr) {
            // Linux has counted losses for each event only since 6.0.
            Err(error)
                if error.errno() == Some(Errno::EINVAL.get()) && sampling.read_format.is_none() =>
            {
                attr.read_format -= ReadFormat::LOST;
                open(attr)
            }
            opened => opened,
        }?;
        let layout = Layout::new(&attr)?;
        Ok(Self {
            group,
            layout: implied.map_or(layout, |period| layout.with_period(period)),
            period_is_implied,
            was_refreshed: false.into(),
            is_hit_by_hit,
            opener: Opener::current(),
        })
    }

    /// The descriptor that a ring is mapped from.
    pub(super) fn ring_owner(&self) -> Result<&EventFd, Error> {
        self.group.first_events().next().ok_or(Error::new(Operation::Open, Cause::NoEvents))
    }

    /// Opens the events with their ring.
    #[allow(unsafe_code, reason = "vouches for the ring")]
    pub(super) fn open_with_ring(
        plan: &mut Plan<'_>,
        target: Target,
        sampling: &Sampling,
    ) -> Result<(Self, Ring), Error> {
        let source = Self::open(plan, target, sampling)?;
        let is_backward = source.group.leader.attr.flags.contains(AttrFlags::WRITE_BACKWARD);
        let direction = if is_backward { Direction::Backward } else { Direction::Forward };
        // SAFETY: the event is new, nothing else maps a ring, and the direction is the event's own.
        let ring = unsafe { Ring::map(source.ring_owner()?, sampling.ring_bytes, direction) }
            .map_err(|errno| source.group.blame(mapping_error(errno)))?;
        Ok((source, ring))
    }

    /// Polling a file of the host's would wake at the wrong times, or never.
    pub(super) fn check_ring_owner(&self) -> Result<(), Error> {
        self.check(self.ring_owner()?)
    }

    /// A closed descriptor looks to `poll` like one whose thread has exited.
    pub(super) fn check_descriptors(&self) -> Result<(), Error> {
        self.group.first_events().try_for_each(|event| self.check(event))
    }

    fn check(&self, event: &EventFd) -> Result<(), Error> {
        event
            .checked()
            .map(drop)
            .map_err(|errno| self.group.blame(Error::os(Operation::Wait, errno)))
    }

    /// Adds a layout for each of its descriptors, in order of id. The kernel's ids only rise, so
    /// they follow those of any source that opened earlier.
    pub(super) fn append_layouts(
        &self,
        index: usize,
        layouts: &mut MappedVec<Layout>,
    ) -> Result<(), Error> {
        if !self.group.leader.attr.sample_type.contains(SampleFields::IDENTIFIER) {
            return Err(self.group.misuse(Misuse::NeedsIdentifier));
        }
        let mut ids = MappedVec::new();
        for leader in self.group.first_events() {
            ids.push(leader.id()).map_err(no_memory)?;
        }
        heap_sort(&mut ids, |id| *id);
        ids.iter()
            .try_for_each(|id| layouts.push(self.layout.for_event(*id, index)))
            .map_err(no_memory)
    }
}

pub(super) fn no_memory(errno: Errno) -> Error {
    Error::os(Operation::Map, errno)
}

#[cold]
fn mapping_error(errno: Errno) -> Error {
    if errno != Errno::EPERM {
        return no_memory(errno);
    }
    let limit_kib = Limit::LockedMemory
        .current()
        .and_then(|bytes| (bytes >> 10).try_into().ok())
        .unwrap_or(u32::MAX);
    let per_cpu_kib = setting("perf_event_mlock_kb").try_into().unwrap_or(u16::MAX);
    Error::new(Operation::Map, Cause::LockedMemory { limit_kib, per_cpu_kib }).with_errno(errno)
}
