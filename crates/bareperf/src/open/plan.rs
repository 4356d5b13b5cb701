//! Deciding what to open for a list of events, and opening it.

use core::ops::Range;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::sysfs::CoreMix;
use bareperf_linux::{Errno, EventFd, Subject, arch};

use super::cores::{Cores, is_software};
use super::diagnose::Refusal;
use super::{OpenGroup, Place};
use crate::error::Cause;
use crate::list::Request;
use crate::{Error, Event, MAX_EVENTS, NamedEvent, Operation, PmuType, ReadFormat, Shape};

const LEADER_ONLY: AttrFlags =
    AttrFlags::PINNED.union(AttrFlags::EXCLUSIVE).union(AttrFlags::ENABLE_ON_EXEC);

/// How a handle wants its events opened.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// Everything but the event's own encoding and modifiers.
    pub(crate) template: Attr,
    /// Whether to ask for reads from user space.
    pub(crate) user_reads: bool,
}

impl Settings {
    pub(crate) const fn counting(format: ReadFormat, flags: AttrFlags) -> Self {
        let mut template = Attr::EMPTY;
        template.read_format = format;
        template.flags = flags;
        Self { template, user_reads: false }
    }
}

/// A checked list of events, ready to be opened in any number of places.
#[derive(Debug)]
pub(crate) struct Plan<'a> {
    requests: heapless::Vec<Request<'a>, MAX_EVENTS>,
    /// A bit for each event that had to be narrowed to user space, and so is everywhere.
    narrowed: u16,
    pub(crate) cores: Cores,
}

static_assertions::const_assert!(MAX_EVENTS <= u16::BITS as usize);

impl<'a> Plan<'a> {
    pub(crate) fn new(list: impl Iterator<Item = Request<'a>>) -> Result<Self, Error> {
        let refuse = |cause: Cause| Error::new(Operation::Open, cause);
        let mut requests = heapless::Vec::<Request<'a>, MAX_EVENTS>::new();
        for (index, request) in list.enumerate() {
            requests.push(request).map_err(|_| refuse(Cause::TooManyEvents))?;
            if request.event.is_kernel_only()
                && request.event.attr().flags.contains(AttrFlags::EXCLUDE_KERNEL)
            {
                return Err(refuse(Cause::KernelOnly).blaming(index, request.event));
            }
        }
        if requests.is_empty() {
            return Err(refuse(Cause::NoEvents));
        }
        let cores = Cores::for_events(requests.iter().map(|request| request.event));
        Ok(Self { requests, narrowed: 0, cores })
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

    fn as_permitted(&self, index: usize, event: Event) -> Event {
        event.narrowed().filter(|_| self.narrowed & bit(index) != 0).unwrap_or(event)
    }

    fn members(&self, members: &Range<usize>) -> impl Iterator<Item = (usize, &Request<'a>)> {
        self.requests.iter().enumerate().take(members.end).skip(members.start)
    }

    /// Whether these events go on counting whichever core the thread moves to.
    pub(crate) fn covers_every_core(&self, members: &Range<usize>) -> bool {
        let kinds = self.cores.kinds();
        self.members(members).all(|(_, request)| {
            !self.cores.count(request.event)
                || self.cores.mix() == Some(CoreMix::Uniform)
                || !kinds.is_empty()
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
            if *shared.get_or_insert(own) != own {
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
        for (_, request) in self.members(&members) {
            settings.template.flags |= request.event.attr().flags & LEADER_ONLY;
        }
        let mut group = OpenGroup::new(members.len(), place, &settings.template);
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
        if let Some(error) = wrong_kind.filter(|_| group.parts() == 0) {
            return Err(error);
        }
        if place.cpu.is_some() && place.subject != Subject::Everything {
            self.discount_time_elsewhere(&mut group, &members, &settings)?;
        }
        Ok(group)
    }

    /// A thread's event on one CPU stays "enabled" while the thread is on another, which looks like
    /// multiplexing. Scaling by that would invent counts.
    fn discount_time_elsewhere(
        &self,
        group: &mut OpenGroup,
        members: &Range<usize>,
        settings: &Settings,
    ) -> Result<(), Error> {
        let flags = settings.template.flags;
        if flags.contains(AttrFlags::PINNED)
            || self.members(members).all(|(_, request)| is_software(request.event))
        {
            group.assume_never_multiplexed();
            return Ok(());
        }
        let mut attr = Event::DUMMY.user().attr();
        attr.flags |=
            AttrFlags::DISABLED | flags & (AttrFlags::INHERIT | AttrFlags::ENABLE_ON_EXEC);
        attr.read_format = ReadFormat::TIMES;
        let place = group.place();
        let clock = EventFd::open(&mut attr, place.subject, place.cpu, None).map_err(|errno| {
            Refusal {
                errno,
                attr: &attr,
                named: None,
                place,
                cores: &self.cores,
                opens_alone: false,
                opens_elsewhere: false,
            }
            .into_error()
        })?;
        group.take_time_enabled_from(clock);
        Ok(())
    }

    /// Opens the group once, for one kind of core.
    fn open_part(
        &mut self,
        group: &mut OpenGroup,
        members: &Range<usize>,
        kind: Option<PmuType>,
        settings: &Settings,
    ) -> Result<(), Error> {
        for index in members.clone() {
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

    fn open_event(
        &mut self,
        group: &OpenGroup,
        index: usize,
        event: Event,
        settings: &Settings,
    ) -> Result<EventFd, Error> {
        let (place, leader) = (group.place(), group.leader_of_incomplete_part());
        let open = |attr: &mut Attr, leader: Option<&EventFd>| {
            EventFd::open(attr, place.subject, place.cpu, leader)
        };
        let named = self.requests.get(index).and_then(|request| request.named);
        let event = match named.and_then(NamedEvent::probe) {
            // The kernel reads the function or path from here, during the call.
            Some(probe) => self
                .as_permitted(index, event)
                .with_config1(probe.as_ptr().expose_provenance() as u64),
            None => self.as_permitted(index, event),
        };
        let mut attr = self.attr(&event, settings, leader.is_none());
        let mut errno = match open(&mut attr, leader) {
            Ok(fd) => return Ok(fd),
            Err(errno) => errno,
        };
        if let (Errno::EACCES, Some(narrowed)) = (errno, event.narrowed()) {
            let mut narrow_attr = self.attr(&narrowed, settings, leader.is_none());
            match open(&mut narrow_attr, leader) {
                Ok(fd) => {
                    self.narrowed |= bit(index);
                    return Ok(fd);
                }
                // A PMU that cannot tell user from kernel: only the permission would help.
                Err(Errno::EINVAL) if !self.cores.count(&event) && !is_software(&event) => {}
                Err(other) => (errno, attr) = (other, narrow_attr),
            }
        }
        let mut alone = attr;
        alone.flags |= AttrFlags::DISABLED;
        let opens_alone =
            errno == Errno::EINVAL && leader.is_some() && open(&mut alone, None).is_ok();
        let opens_elsewhere = group.parts() > 0;
        Err(Refusal {
            errno,
            attr: &attr,
            named,
            place,
            cores: &self.cores,
            opens_alone,
            opens_elsewhere,
        }
        .into_error())
    }

    fn attr(&self, event: &Event, settings: &Settings, is_leader: bool) -> Attr {
        let (own, mut attr) = (event.attr(), settings.template);
        (attr.type_, attr.bp_type) = (own.type_, own.bp_type);
        (attr.config, attr.config1, attr.config2, attr.config3) =
            (own.config, own.config1, own.config2, own.config3);
        attr.flags |= own.flags;
        // Members open enabled, so that the leader alone starts and stops them all.
        attr.flags =
            if is_leader { attr.flags | AttrFlags::DISABLED } else { attr.flags - LEADER_ONLY };
        if settings.user_reads && self.cores.count(event) {
            attr.config1 |= arch::USER_READ_CONFIG1;
        }
        attr
    }
}

fn bit(index: usize) -> u16 {
    1u16.wrapping_shl(index as u32)
}
