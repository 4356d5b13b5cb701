//! Reading an open group by system call.

use core::mem::MaybeUninit;
use core::time::Duration;

use bareperf_core::Reading;
use bareperf_core::abi::Times;
use bareperf_linux::{Errno, EventFd, process};

use super::OpenGroup;
use super::helpers::CLOCK_FORMAT;
use super::open_group::Enabled;
use crate::error::Cause;
use crate::{Error, MAX_EVENTS, Operation, ReadFormat};

const MAX_READ: usize = ReadFormat::all().size(MAX_EVENTS);

/// An inherited group cannot be read while a child's copy is half built or half torn down. That
/// child may need this CPU to finish, so the reader sleeps between attempts.
const ATTEMPTS_DURING_FORK: usize = 10_000;
const PAUSE_DURING_FORK: Duration = Duration::from_micros(100);

impl OpenGroup {
    /// The records that the group could not write, if its format has them.
    pub(crate) fn lost(&self) -> Result<u64, Error> {
        let lost = |reading: Reading<'_>| {
            reading.values().filter_map(|value| value.lost).fold(0, u64::wrapping_add)
        };
        self.leaders().try_fold(0u64, |sum, leader| {
            Ok(sum.wrapping_add(with_reading(leader, self.format(), lost)?))
        })
    }

    /// Calls `visit` with a fresh reading of each part.
    pub(crate) fn each_reading(&self, mut visit: impl FnMut(Reading<'_>)) -> Result<(), Error> {
        self.leaders().try_for_each(|leader| with_reading(leader, self.format(), &mut visit))
    }

    /// The usual read in few instructions. `None` leaves anything else to [`add_to`](Self::add_to).
    #[inline(always)]
    pub(crate) fn read_quickly(&self, counts: &mut [u64]) -> Option<Times> {
        const LONE: ReadFormat = ReadFormat::TIMES.union(ReadFormat::ID);
        const GROUP: ReadFormat = LONE.union(ReadFormat::GROUP);
        let is_usual = matches!(self.enabled, Enabled::Reported)
            && self.fds.len() == counts.len()
            && !self.is_forked();
        if !is_usual {
            return None;
        }
        let leader = self.fds.first()?;
        let mut buffer = [MaybeUninit::uninit(); GROUP.size(MAX_EVENTS)];
        let word = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
        let (enabled, running) = match (self.format(), counts) {
            (LONE, [count]) => {
                let [value, enabled, running, _id] =
                    leader.read(LONE, &mut buffer).ok()?.as_chunks().0
                else {
                    return None;
                };
                *count = word(value);
                (enabled, running)
            }
            (GROUP, counts) => {
                let [_, enabled, running, members @ ..] =
                    leader.read(GROUP, &mut buffer).ok()?.as_chunks().0
                else {
                    return None;
                };
                let (members, _) = members.as_chunks();
                if members.len() != counts.len() {
                    return None;
                }
                for (count, [value, _id]) in counts.iter_mut().zip(members) {
                    *count = word(value);
                }
                (enabled, running)
            }
            _ => return None,
        };
        Some(Times { enabled: word(enabled), running: word(running) })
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
        let (members, times) = with_reading(leader, self.format(), |reading| {
            for (position, value) in reading.values().enumerate() {
                if let Some(total) = totals.get_mut(self.event_at(position)) {
                    *total = total.wrapping_add(value.raw);
                }
            }
            (reading.values().len(), reading.times().unwrap_or_default())
        })?;
        if members == self.width() { Ok(times) } else { Err(self.why_members_left()) }
    }

    #[cold]
    fn why_members_left(&self) -> Error {
        let place = self.place();
        match (self.fds.iter().find_map(|fd| fd.checked().err()), place.cpu) {
            (Some(errno), _) => Error::os(Operation::Read, errno),
            (None, Some(cpu)) if place.subject.is_cpu_wide() => {
                Error::new(Operation::Read, Cause::WentOffline(cpu))
            }
            (None, _) => Error::new(Operation::Read, Cause::BrokenGroup),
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
                .filter(|_| self.format().contains(ReadFormat::TIMES))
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
        let by_clock = match &self.enabled {
            Enabled::Clock { event, .. } => {
                with_reading(event, CLOCK_FORMAT, |reading| reading.times())?
                    .unwrap_or_default()
                    .running
            }
            _ => 0,
        };
        let mut reported = None;
        let mut running = 0u64;
        for leader in self.leaders().rev() {
            let times = self.add_part_to(leader, totals)?;
            reported.get_or_insert(times.enabled);
            running = running.wrapping_add(times.running);
        }
        let reported = reported.unwrap_or(0);
        let enabled = match self.enabled {
            Enabled::Reported => reported,
            Enabled::Clock { drifts: true, .. } if is_mere_drift(by_clock, reported) => reported,
            Enabled::Clock { .. } | Enabled::SameAsRunning => by_clock,
        };
        // Equal times stay equal when two counts are subtracted.
        Ok(Times { enabled: enabled.max(running), running })
    }
}

/// A clock that is switched apart from its group gains some microseconds for each child. A forgotten
/// wait for a counter is of the order of the kernel's turns, which take a millisecond or more.
fn is_mere_drift(by_clock: u64, reported: u64) -> bool {
    const NANOSECONDS: u64 = 200_000;
    by_clock.saturating_sub(reported) <= NANOSECONDS + reported / 16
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
        match leader.read(format, &mut buffer) {
            Ok([]) => return Err(Error::new(Operation::Read, Cause::Evicted)),
            Ok(bytes) => return Ok(take(Reading::decode(format, bytes)?)),
            Err(Errno::EINTR) => attempts += 1,
            Err(Errno::ECHILD) if attempts > 0 => process::sleep(PAUSE_DURING_FORK),
            Err(errno) => return Err(Error::os(Operation::Read, errno)),
        }
    }
}
