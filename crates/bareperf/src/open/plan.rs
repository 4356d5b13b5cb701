//! Deciding what to open for a list of events, and opening it.

use core::ops::Range;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::sysfs::CoreMix;
use bareperf_linux::Errno;

use super::cores::{Cores, is_software};
use super::{OpenGroup, Place};
use crate::error::{Cause, Misuse};
use crate::list::Request;
use crate::{CpuSet, Error, Event, MAX_EVENTS, NamedEvent, Operation, PmuType, ReadFormat, Shape};

pub(super) const LEADER_ONLY: AttrFlags =
    AttrFlags::PINNED.union(AttrFlags::EXCLUSIVE).union(AttrFlags::ENABLE_ON_EXEC);

/// How a handle wants its events opened.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// Everything but the event's own encoding and modifiers.
    pub(crate) template: Attr,
    /// Whether to ask for reads from user space.
    pub(crate) user_reads: bool,
    /// Whether only the counted thread reads, so that no read comes after its exit.
    pub(crate) read_by_owner: bool,
}

impl Settings {
    /// The id is added to the format, since it shows that a read came from our own descriptor.
    pub(crate) const fn counting(format: ReadFormat, flags: AttrFlags) -> Self {
        let mut template = Attr::EMPTY;
        template.read_format = format.union(ReadFormat::ID);
        template.flags = flags;
        Self { template, user_reads: false, read_by_owner: false }
    }
}

/// A checked list of events, ready to be opened in any number of places.
#[derive(Debug)]
pub(crate) struct Plan<'a> {
    pub(super) requests: heapless::Vec<Request<'a>, MAX_EVENTS>,
    /// A bit for each event that had to be narrowed to user space, and so is everywhere.
    pub(super) narrowed: u16,
    /// The same for each event that had to leave out virtual machines.
    pub(super) host_only: u16,
    /// Whether the first event samples. The others only ever count.
    samples: bool,
    /// The first event's attr, as the kernel last took it.
    pub(crate) leader_attr: Attr,
    /// A plain copy of the event that a core's PMU last took.
    pub(super) core_attr: Attr,
    pub(crate) cores: Cores,
}

static_assertions::const_assert!(MAX_EVENTS <= u16::BITS as usize);

impl<'a> Plan<'a> {
    pub(crate) fn new(list: impl Iterator<Item = Request<'a>>) -> Result<Self, Error> {
        Self::check(list, false)
    }

    pub(crate) fn for_sampling(list: impl Iterator<Item = Request<'a>>) -> Result<Self, Error> {
        Self::check(list, true)
    }

    fn check(list: impl Iterator<Item = Request<'a>>, samples: bool) -> Result<Self, Error> {
        let refuse = |cause: Cause| Error::new(Operation::Open, cause);
        let mut requests = heapless::Vec::<Request<'a>, MAX_EVENTS>::new();
        for (index, request) in list.enumerate() {
            requests.push(request).map_err(|_| refuse(Cause::TooManyEvents))?;
            if let Some(cause) = misleading_modifier(request.event, samples && index == 0) {
                return Err(refuse(cause).blaming(index, request.event));
            }
        }
        if requests.is_empty() {
            return Err(refuse(Cause::NoEvents));
        }
        let cores = Cores::for_events(requests.iter().map(|request| request.event));
        Ok(Self {
            requests,
            narrowed: 0,
            host_only: 0,
            samples,
            leader_attr: Attr::EMPTY,
            core_attr: Attr::EMPTY,
            cores,
        })
    }

    /// The positions of all the events.
    pub(crate) fn all(&self) -> Range<usize> {
        0..self.requests.len()
    }

    /// The events as they were opened.
    pub(crate) fn events<S: Shape>(&self) -> S::Each<Event> {
        S::from_fn(self.requests.len(), |index| self.event(index))
    }

    pub(crate) fn event(&self, index: usize) -> Event {
        self.requests
            .get(index)
            .map_or(Event::DUMMY, |request| self.as_permitted(index, *request.event))
    }

    /// What the first event's name implied, if it had one.
    pub(crate) fn named_leader(&self) -> Option<&'a NamedEvent> {
        self.requests.first()?.named
    }

    /// The CPUs that stand for the packages, if any event counts those.
    pub(crate) fn cpumask(&self) -> Option<&'a CpuSet> {
        self.requests.iter().find_map(|request| request.named?.cpumask())
    }

    pub(super) fn narrow(&self, index: usize, event: &Event) -> Option<Event> {
        event.narrowed(self.samples && index == 0)
    }

    pub(super) fn as_permitted(&self, index: usize, event: Event) -> Event {
        let event = if self.host_only & bit(index) != 0 { event.host() } else { event };
        if self.narrowed & bit(index) != 0 {
            self.narrow(index, &event).unwrap_or(event)
        } else {
            event
        }
    }

    pub(super) fn members(
        &self,
        members: &Range<usize>,
    ) -> impl Iterator<Item = (usize, &Request<'a>)> {
        self.requests.iter().enumerate().take(members.end).skip(members.start)
    }

    /// Whether these events go on counting whichever core the thread moves to.
    pub(crate) fn covers_every_core(&self, members: &Range<usize>) -> bool {
        let kinds = self.cores.kinds();
        self.members(members).all(|(_, request)| {
            !self.cores.count(request.event)
                || self.cores.mix() == Some(CoreMix::Uniform)
                || !kinds.is_empty()
                    && self.cores.absent_kinds().is_empty()
                    && kinds.iter().all(|kind| self.encoding_on(request, *kind).is_some())
        })
    }

    /// The encoding for one kind of core. An event that no core counts goes with any kind.
    fn encoding_on(&self, request: &Request<'_>, kind: PmuType) -> Option<Event> {
        core::iter::once(request.event).chain(request.others).find_map(|event| match event.pmu() {
            None => Some(event.on_core_pmu(kind)),
            Some(pmu) => (pmu == kind || !self.cores.count(event)).then_some(*event),
        })
    }

    /// A bit for each kind of core on which the group opens; 0 to open it just once, as it is.
    fn kinds_of(&self, members: &Range<usize>) -> Result<u16, Error> {
        let mut shared = None;
        for (index, request) in
            self.members(members).filter(|(_, request)| self.cores.count(request.event))
        {
            let kinds = self.cores.kinds().iter().enumerate();
            let own = kinds.filter(|(_, kind)| self.encoding_on(request, **kind).is_some());
            let own = own.fold(0, |mask, (position, _)| mask | bit(position));
            let is_absent = |pmu: PmuType| self.cores.absent_kinds().contains(&pmu);
            if own == 0 && request.event.pmu().is_some_and(is_absent) {
                return Err(
                    Error::new(Operation::Open, Cause::NoSuchCores).blaming(index, request.event)
                );
            } else if *shared.get_or_insert(own) != own {
                return Err(Error::new(Operation::Open, Cause::DifferentCores)
                    .blaming(index, request.event));
            }
        }
        Ok(shared.unwrap_or(0))
    }

    /// Opens some of the events as one stopped group.
    pub(crate) fn open(
        &mut self,
        members: Range<usize>,
        place: Place,
        settings: &Settings,
    ) -> Result<OpenGroup, Error> {
        let mut settings = *settings;
        let is_inherited = settings.template.flags.contains(AttrFlags::INHERIT);
        for (index, request) in self.members(&members) {
            // For each copy the kernel reads the probe's text again, from the forking process.
            if is_inherited && request.named.and_then(NamedEvent::probe).is_some() {
                return Err(Misuse::InheritedProbe
                    .during(Operation::Open)
                    .blaming(index, request.event));
            }
            settings.template.flags |= request.event.attr().flags & LEADER_ONLY;
        }
        let leader = self.choose_leader(&members, place, settings.template.flags)?;
        let mut group = OpenGroup::new(members.len(), leader, place, &settings.template)?;
        let kinds = self.kinds_of(&members)?;
        if kinds == 0 {
            self.open_part(&mut group, &members, None, &settings)?;
        }
        let mut wrong_kind = None;
        for position in (0..self.cores.kinds().len()).filter(|position| kinds & bit(*position) != 0)
        {
            let kind = self.cores.kinds().get(position).copied();
            match self.open_part(&mut group, &members, kind, &settings) {
                // A CPU is of one kind, and the other kinds' PMUs turn it down.
                Err(error) if place.cpu.is_some() && error.errno() == Some(Errno::ENOENT.get()) => {
                    group.drop_incomplete_part();
                    wrong_kind = Some(error);
                }
                result => result?,
            }
        }
        if let Some(error) = wrong_kind
            && group.parts() == 0
        {
            return Err(error);
        }
        self.correct_time_enabled(&mut group, &members, &settings)?;
        self.prevent_swaps(&mut group, &members, &settings)?;
        Ok(group)
    }

    /// The position in the group of the first event that a core counts.
    pub(super) fn first_on_a_core(&self, members: &Range<usize>) -> Option<usize> {
        self.members(members).position(|(_, request)| self.cores.count(request.event))
    }

    /// The position in the group of the event that the kernel is to take as its leader.
    ///
    /// Many kernels from 6.2 to 6.19 file a child's copy of a group under its leader's PMU. With a
    /// software leader, both parts for a hybrid CPU then run on every core and count twice, and a
    /// group that does not fit makes the x86 driver write out of bounds. So a core's event leads.
    fn choose_leader(
        &self,
        members: &Range<usize>,
        place: Place,
        flags: AttrFlags,
    ) -> Result<usize, Error> {
        if !flags.contains(AttrFlags::INHERIT) || place.subject.is_cpu_wide() {
            return Ok(0);
        }
        match self.first_on_a_core(members) {
            // A sample's counts come in the kernel's order, so a sampled event must lead.
            Some(1..) if self.samples && self.cores.mix() == Some(CoreMix::IntelHybrid) => {
                Err(Misuse::SoftwareLeader.during(Operation::Open).blaming(0, &self.event(0)))
            }
            Some(position) if !self.samples => Ok(position),
            _ => Ok(0),
        }
    }

    /// Opens the group once, for one kind of core.
    fn open_part(
        &mut self,
        group: &mut OpenGroup,
        members: &Range<usize>,
        kind: Option<PmuType>,
        settings: &Settings,
    ) -> Result<(), Error> {
        for position in 0..members.len() {
            let index = members.start + group.event_at(position);
            let Some(request) = self.requests.get(index).copied() else { break };
            let event =
                kind.and_then(|kind| self.encoding_on(&request, kind)).unwrap_or(*request.event);
            let fd = self
                .open_event(group, index, event, settings)
                .map_err(|error| error.blaming(index, request.event))?;
            group.push(fd)?;
        }
        Ok(())
    }
}

/// Modifiers under which the kernel would give 0, or the same count as without them.
#[inline(always)]
pub(super) fn misleading_modifier(event: &Event, samples: bool) -> Option<Cause> {
    let flags = event.attr().flags;
    let excludes = |flag: AttrFlags| flags.contains(flag);
    if excludes(AttrFlags::EXCLUDE_KERNEL) && event.is_kernel_only() {
        return Some(Cause::KernelOnly);
    }
    let is_ignored = excludes(AttrFlags::EXCLUDE_HOST) && is_software(event)
        || excludes(AttrFlags::EXCLUDE_USER) && event.is_clock() && !samples;
    is_ignored.then_some(Cause::IgnoredModifier)
}

pub(super) fn bit(index: usize) -> u16 {
    1u16.wrapping_shl(index as u32)
}
