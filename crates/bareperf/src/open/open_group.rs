//! One group of events in one place, and its control and reading by system call.

use core::mem::MaybeUninit;
use core::time::Duration;

use bareperf_core::Reading;
use bareperf_core::abi::{Attr, AttrFlags, Times};
use bareperf_core::sysfs::CorePmus;
use bareperf_linux::{Errno, EventFd, ProcessToken, process};

use super::Place;
use crate::error::Cause;
use crate::{Descriptor, Error, MAX_EVENTS, Operation, ReadFormat};

const MAX_FDS: usize = MAX_EVENTS * CorePmus::MAX;
const MAX_READ: usize = ReadFormat::all().size(MAX_EVENTS);

/// An inherited group cannot be read while a child's copy is half built or half torn down. That
/// child may need this CPU to finish, so the reader sleeps between attempts.
const ATTEMPTS_DURING_FORK: usize = 10_000;
const PAUSE_DURING_FORK: Duration = Duration::from_micros(100);

static_assertions::const_assert!(MAX_FDS <= bareperf_linux::CounterPages::SLOTS);

/// Where the time enabled comes from.
#[derive(Debug)]
enum Enabled {
    Reported,
    /// The group runs whenever it should.
    SameAsRunning,
    /// An event that needs no counter, and so runs whenever the group should.
    Clock(EventFd),
}

/// A group on one thread or CPU. On a hybrid CPU it has a part for each kind of core, and just one
/// part runs at a time, so their raw counts and running times add up.
#[derive(Debug)]
pub(crate) struct OpenGroup {
    /// Part after part, each with its leader first.
    fds: heapless::Vec<EventFd, MAX_FDS>,
    width: core::num::NonZeroUsize,
    format: ReadFormat,
    pinned: bool,
    enabled: Enabled,
    place: Place,
    process: ProcessToken,
}

impl OpenGroup {
    pub(super) fn new(width: usize, place: Place, template: &Attr) -> Result<Self, Error> {
        Ok(Self {
            fds: heapless::Vec::new(),
            width: width.try_into().unwrap_or(core::num::NonZeroUsize::MIN),
            format: template.read_format,
            pinned: template.flags.contains(AttrFlags::PINNED),
            enabled: Enabled::Reported,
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

    pub(super) fn assume_never_multiplexed(&mut self) {
        self.enabled = Enabled::SameAsRunning;
    }

    pub(super) fn take_time_enabled_from(&mut self, clock: EventFd) {
        self.enabled = Enabled::Clock(clock);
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

    pub(crate) fn format(&self) -> ReadFormat {
        self.format
    }

    pub(crate) fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        let fds = self.fds.iter().enumerate();
        fds.map(|(slot, fd)| Descriptor { fd, event_index: slot % self.width, place: self.place })
    }

    /// What starting and stopping act on. The last one supplies the time enabled.
    fn switches(&self) -> impl DoubleEndedIterator<Item = &EventFd> {
        let clock = match &self.enabled {
            Enabled::Clock(clock) => Some(clock),
            _ => None,
        };
        self.leaders().chain(clock)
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
        self.switches()
            .try_for_each(EventFd::enable)
            .map_err(|errno| Error::os(Operation::Start, errno))
    }

    /// Starts the group until its one leader has overflowed this many more times.
    pub(crate) fn refresh(&self, overflows: u32) -> Result<(), Errno> {
        let mut switches = self.switches();
        switches.next().map_or(Ok(()), |leader| leader.refresh(overflows))?;
        switches.try_for_each(EventFd::enable)
    }

    pub(crate) fn stop(&self) -> Result<(), Error> {
        self.switches()
            .rev()
            .try_for_each(EventFd::disable)
            .map_err(|errno| Error::os(Operation::Stop, errno))
    }

    /// The records that the group could not write, if its format has them.
    pub(crate) fn lost(&self) -> Result<u64, Error> {
        let lost = |reading: Reading<'_>| {
            reading.values().filter_map(|value| value.lost).fold(0, u64::wrapping_add)
        };
        self.leaders().try_fold(0u64, |sum, leader| {
            Ok(sum.wrapping_add(with_reading(leader, self.format, lost)?))
        })
    }

    /// Calls `visit` with a fresh reading of each part.
    pub(crate) fn each_reading(&self, mut visit: impl FnMut(Reading<'_>)) -> Result<(), Error> {
        self.leaders().try_for_each(|leader| with_reading(leader, self.format, &mut visit))
    }

    /// The usual read in few instructions. `None` leaves anything else to [`add_to`](Self::add_to).
    #[inline(always)]
    pub(crate) fn read_quickly(&self, counts: &mut [u64]) -> Option<Times> {
        const GROUP: ReadFormat = ReadFormat::TIMES.union(ReadFormat::GROUP);
        let is_usual = matches!(self.enabled, Enabled::Reported)
            && matches!(self.format, ReadFormat::TIMES | GROUP);
        let leader = self
            .fds
            .first()
            .filter(|_| is_usual && self.fds.len() == counts.len() && !self.is_forked())?;
        let mut buffer = [MaybeUninit::uninit(); GROUP.size(MAX_EVENTS) / 8];
        let [first, enabled, running, members @ ..] = leader.fd().read_words(&mut buffer) else {
            return None;
        };
        let values = if self.format == GROUP { members } else { core::slice::from_ref(first) };
        (values.len() == counts.len()).then(|| {
            counts.iter_mut().zip(values).for_each(|(count, value)| *count = *value);
            Times { enabled: *enabled, running: *running }
        })
    }

    /// Reads the group, adds its raw counts to `totals`, and returns its times.
    #[inline]
    pub(crate) fn add_to(&self, totals: &mut [u64]) -> Result<Times, Error> {
        match (self.fds.first(), &self.enabled) {
            (Some(leader), Enabled::Reported) if self.fds.len() == self.width() => {
                self.add_part_to(leader, totals)
            }
            _ => self.add_parts_to(totals),
        }
    }

    fn add_part_to(&self, leader: &EventFd, totals: &mut [u64]) -> Result<Times, Error> {
        let (members, times) = with_reading(leader, self.format, |reading| {
            totals
                .iter_mut()
                .zip(reading.values())
                .for_each(|(total, value)| *total = total.wrapping_add(value.raw));
            (reading.values().len(), reading.times().unwrap_or_default())
        })?;
        match self.place.cpu.filter(|_| self.place.subject.is_cpu_wide()) {
            _ if members == self.width() => Ok(times),
            Some(cpu) => Err(Error::new(Operation::Read, Cause::WentOffline(cpu))),
            None => Err(Error::new(Operation::Read, Cause::BrokenGroup)),
        }
    }

    /// Whether the time enabled stands still. Asked of a started event on a whole CPU, this tells
    /// that the CPU went offline: the kernel then ends the event unsaid, and for good.
    #[cold]
    pub(crate) fn is_frozen(&self) -> bool {
        let enabled = || {
            self.add_to(&mut [])
                .ok()
                .map(|times| times.enabled)
                .filter(|_| self.format.contains(ReadFormat::TIMES))
        };
        let Some(first) = enabled() else { return false };
        // Some machines' clocks tick only every 10 ms.
        let stays = |_| {
            enabled() == Some(first) && {
                process::sleep(Duration::from_millis(1));
                true
            }
        };
        (0..25).all(stays)
    }

    #[inline(never)]
    fn add_parts_to(&self, totals: &mut [u64]) -> Result<Times, Error> {
        let mut enabled = match &self.enabled {
            Enabled::Reported => None,
            Enabled::SameAsRunning => Some(0),
            Enabled::Clock(clock) => Some(
                with_reading(clock, ReadFormat::TIMES, |reading| reading.times())?
                    .unwrap_or_default()
                    .running,
            ),
        };
        let mut running = 0u64;
        for leader in self.leaders().rev() {
            let times = self.add_part_to(leader, totals)?;
            enabled.get_or_insert(times.enabled);
            running = running.wrapping_add(times.running);
        }
        // Equal times stay equal when two counts are subtracted.
        Ok(Times { enabled: enabled.unwrap_or(0).max(running), running })
    }
}

/// A forked child may hold copies of the descriptors, and then closing would leave the events
/// running and holding their counters.
impl Drop for OpenGroup {
    fn drop(&mut self) {
        if !self.is_forked() {
            let _ = self.switches().try_for_each(EventFd::disable);
        }
    }
}

#[inline]
fn with_reading<T>(
    leader: &EventFd,
    format: ReadFormat,
    take: impl FnOnce(Reading<'_>) -> T,
) -> Result<T, Error> {
    let mut buffer = [MaybeUninit::uninit(); MAX_READ];
    let mut attempts = ATTEMPTS_DURING_FORK;
    loop {
        attempts -= 1;
        match leader.fd().read_uninit(&mut buffer) {
            Ok([]) => return Err(Error::new(Operation::Read, Cause::Evicted)),
            Ok(bytes) => return Ok(take(Reading::decode(format, bytes)?)),
            Err(Errno::ECHILD) if attempts > 0 => process::sleep(PAUSE_DURING_FORK),
            Err(errno) => return Err(Error::os(Operation::Read, errno)),
        }
    }
}
