//! One group of events in one place, and starting and stopping it.

use core::num::NonZeroUsize;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::sysfs::CorePmus;
use bareperf_linux::{Errno, EventFd, ProcessToken};

use super::Place;
use crate::error::Cause;
use crate::{Descriptor, Error, MAX_EVENTS, Operation, ReadFormat};

const MAX_FDS: usize = MAX_EVENTS * CorePmus::MAX;

static_assertions::const_assert!(MAX_FDS <= bareperf_linux::CounterPages::SLOTS);

/// Where the time enabled comes from.
#[derive(Debug)]
pub(super) enum Enabled {
    Reported,
    /// The group runs whenever it should.
    SameAsRunning,
    /// An event that needs no counter, and so runs whenever the group should.
    Clock {
        event: EventFd,
        /// Whether it is switched a moment apart from the group, so that their times drift.
        drifts: bool,
    },
}

/// A group on one thread or CPU. On a hybrid CPU it has a part for each kind of core, and just one
/// part runs at a time, so their raw counts and running times add up.
#[derive(Debug)]
pub(crate) struct OpenGroup {
    /// Part after part, each with its leader first and the rest in the order of the list.
    pub(super) fds: heapless::Vec<EventFd, MAX_FDS>,
    width: NonZeroUsize,
    /// The leader's position in the list.
    leader: usize,
    format: ReadFormat,
    pinned: bool,
    pub(super) enabled: Enabled,
    /// A hidden leader that a lone sampled event needs. That event still stands in as the leader.
    companion: Option<EventFd>,
    /// Events that do their work by being open.
    held: heapless::Vec<EventFd, 2>,
    place: Place,
    process: ProcessToken,
}

impl OpenGroup {
    pub(super) fn new(
        width: usize,
        leader: usize,
        place: Place,
        template: &Attr,
    ) -> Result<Self, Error> {
        Ok(Self {
            fds: heapless::Vec::new(),
            width: width.try_into().unwrap_or(NonZeroUsize::MIN),
            leader,
            format: template.read_format,
            pinned: template.flags.contains(AttrFlags::PINNED),
            enabled: Enabled::Reported,
            companion: None,
            held: heapless::Vec::new(),
            place,
            process: ProcessToken::new().map_err(|errno| Error::os(Operation::Map, errno))?,
        })
    }

    pub(super) fn push(&mut self, fd: EventFd) -> Result<(), Error> {
        self.fds.push(fd).map_err(|_| Error::new(Operation::Open, Cause::TooManyEvents))
    }

    pub(super) fn leader_of_incomplete_part(&self) -> Option<&EventFd> {
        self.fds.get(self.parts() * self.width())
    }

    pub(super) fn drop_incomplete_part(&mut self) {
        self.fds.truncate(self.parts() * self.width());
    }

    pub(super) fn hold(&mut self, fd: EventFd) -> Result<(), Error> {
        self.held.push(fd).map_err(|_| Error::new(Operation::Open, Cause::TooManyEvents))
    }

    /// Only one kind of core needs one.
    pub(super) fn add_companion(&mut self, fd: EventFd) -> Result<(), Errno> {
        if self.companion.is_some() {
            return Err(Errno::ENODATA);
        }
        self.companion = Some(fd);
        Ok(())
    }

    /// The position in the list of the event at this position in a part.
    #[inline]
    pub(super) fn event_at(&self, position: usize) -> usize {
        match position {
            0 => self.leader,
            _ if position <= self.leader => position - 1,
            _ => position,
        }
    }

    /// Whether the first event of the list leads.
    pub(crate) fn first_event_leads(&self) -> bool {
        self.leader == 0
    }

    /// The first event of the list, in each part.
    pub(crate) fn first_events(&self) -> impl Iterator<Item = &EventFd> {
        let position = usize::from(!self.first_event_leads());
        self.fds.chunks(self.width.get()).filter_map(move |part| part.get(position))
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width.get()
    }

    #[inline]
    pub(crate) fn parts(&self) -> usize {
        self.fds.len() / self.width
    }

    #[inline]
    pub(crate) fn fd_count(&self) -> usize {
        self.fds.len()
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.place
    }

    #[inline]
    pub(crate) fn is_forked(&self) -> bool {
        self.process.is_forked()
    }

    /// How many descriptors it holds, those of its helpers included.
    pub(crate) fn descriptors_held(&self) -> usize {
        let clock = matches!(self.enabled, Enabled::Clock { .. });
        self.fds.len() + self.held.len() + usize::from(clock) + self.companion.iter().len()
    }

    pub(crate) fn format(&self) -> ReadFormat {
        self.format
    }

    pub(crate) fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        let fds = self.fds.iter().enumerate();
        fds.map(|(slot, fd)| Descriptor {
            fd,
            event_index: self.event_at(slot % self.width),
            place: self.place,
        })
    }

    /// What starting and stopping act on. The last one supplies the time enabled.
    fn switches(&self) -> impl DoubleEndedIterator<Item = &EventFd> {
        let clock = match &self.enabled {
            Enabled::Clock { event, .. } => Some(event),
            _ => None,
        };
        self.companion.iter().chain(self.leaders()).chain(clock)
    }

    #[inline]
    pub(crate) fn leaders(&self) -> impl DoubleEndedIterator<Item = &EventFd> {
        self.fds.chunks(self.width.get()).filter_map(<[EventFd]>::first)
    }

    /// The last switch starts last, stops first and is read first. Its time then lies within that
    /// of the others, and the gaps between the calls do not look like multiplexing.
    pub(crate) fn start(&self) -> Result<(), Error> {
        if self.pinned {
            // Enabling would clear an eviction, and hide the counts that it cost.
            self.add_to(&mut [])?;
        }
        self.start_for_the_first_time()
    }

    pub(crate) fn start_for_the_first_time(&self) -> Result<(), Error> {
        self.switches()
            .try_for_each(EventFd::enable)
            .map_err(|errno| Error::os(Operation::Start, errno))
    }

    /// Starts the group until its one leader has overflowed this many more times.
    pub(crate) fn refresh(&self, overflows: u32) -> Result<(), Errno> {
        for switch in self.switches() {
            let is_leader = self.fds.first().is_some_and(|leader| leader.id() == switch.id());
            if is_leader { switch.refresh(overflows)? } else { switch.enable()? }
        }
        Ok(())
    }

    pub(crate) fn stop(&self) -> Result<(), Error> {
        self.switches()
            .rev()
            .try_for_each(EventFd::disable)
            .map_err(|errno| Error::os(Operation::Stop, errno))
    }
}

/// A forked child may hold copies of the descriptors, and then closing would leave the events
/// running and holding their counters.
impl Drop for OpenGroup {
    fn drop(&mut self) {
        if !self.is_forked() {
            for switch in self.switches() {
                let _ = switch.disable();
            }
        }
    }
}
