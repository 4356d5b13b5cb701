//! Events that are scheduled, started and read together.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use bareperf_core::abi::Times;
use bareperf_linux::Subject;

use super::places::Places;
use crate::control::Leader;
use crate::error::Cause;
use crate::open::{OpenGroup, Plan, Settings};
use crate::{
    Count, Cpu, Descriptor, Dynamic, Error, Event, Events, Operation, ReadFormat, Shape, Target,
};

/// Events that the kernel counts over exactly the same time, so that their ratios hold.
///
/// A group opens stopped, and closes on drop. It is read with one system call; a process target
/// takes one for each thread, and a hybrid CPU one for each kind of core.
///
/// ```
/// use bareperf::{Event, Group, Target};
///
/// let group = Group::open([Event::TASK_CLOCK, Event::PAGE_FAULTS], Target::calling_thread())?;
/// group.start()?;
/// std::hint::black_box(vec![1u8; 1 << 20]);
/// group.stop()?;
/// let [time, faults] = group.read()?;
/// println!("{faults} page faults in {time}");
/// # assert!(faults.value().exact() > Some(0));
/// # Ok::<(), bareperf::Error>(())
/// ```
///
/// In a forked child every call but drop gives [`ErrorKind::Forked`](crate::ErrorKind::Forked), so
/// the child cannot disturb the parent's counts or take them for its own.
#[derive(Debug)]
pub struct Group<S: Shape = Dynamic> {
    pub(crate) places: Places,
    pub(crate) events: S::Each<Event>,
    pub(crate) leader: Leader,
    ever_started: AtomicBool,
    went_offline: AtomicBool,
    /// The kernel's own reset keeps the times, and the counts of children that have exited.
    baseline: (S::Each<u64>, Times),
}

static_assertions::assert_impl_all!(Group: Send, Sync);

impl<S: Shape> Group<S> {
    /// Opens the events, stopped. The first one leads the group, except that a hardware event
    /// leads an inherited one. Results are always in the order of the list.
    ///
    /// An event that names no privilege level counts all that is permitted; see
    /// [`Event::is_narrowed`].
    ///
    /// # Errors
    /// If any event cannot be opened. The error names it, and nothing stays open.
    pub fn open(events: impl Events<Shape = S>, target: Target) -> Result<Self, Error> {
        let settings = Settings::counting(ReadFormat::TIMES | ReadFormat::GROUP, target.flags);
        Self::open_plan(&mut Plan::new(events.requests())?, target, &settings)
    }

    pub(crate) fn open_plan(
        plan: &mut Plan<'_>,
        target: Target,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let places = Places::open(plan, target, settings)?;
        let events = plan.events::<S>();
        Ok(Self {
            places,
            leader: Leader::of(plan),
            ever_started: AtomicBool::new(false),
            went_offline: AtomicBool::new(false),
            baseline: (S::map(&events, |_| 0), Times::ZERO),
            events,
        })
    }

    /// Starts counting, or goes on. Counts add up across stops.
    ///
    /// # Errors
    /// If a pinned group has lost its counters. That is final, since counts are missing.
    pub fn start(&self) -> Result<(), Error> {
        self.each_place(Operation::Start, OpenGroup::start)?;
        self.ever_started.store(true, Relaxed);
        self.leader.is_started.store(true, Relaxed);
        Ok(())
    }

    /// Stops counting, if it has not stopped already.
    ///
    /// # Errors
    /// If the system call fails.
    pub fn stop(&self) -> Result<(), Error> {
        // Once stopped, it would look the same either way.
        self.offline_cpu();
        let was_started = self.leader.is_started.swap(false, Relaxed);
        self.each_place(Operation::Stop, OpenGroup::stop)
            .inspect_err(|_| self.leader.is_started.store(was_started, Relaxed))
    }

    /// Sets the counts and both times to zero. A running group goes on running.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn reset(&mut self) -> Result<(), Error> {
        self.baseline = self.read_since_open()?;
        Ok(())
    }

    /// Each event's count since the open or the last reset.
    ///
    /// # Errors
    /// [`ErrorKind::NoCounter`](crate::ErrorKind::NoCounter) if a pinned group lost its counters, and
    /// [`ErrorKind::NoSuchTarget`](crate::ErrorKind::NoSuchTarget) if the target is a CPU that has been offline.
    #[inline(always)]
    pub fn read(&self) -> Result<S::Each<Count>, Error> {
        let (raw, times) = self.read_since_reset()?;
        let mut raw = raw.as_ref().iter().copied();
        Ok(S::map(&self.events, |event| {
            Count::new(event, raw.next().unwrap_or(0), times).partial_if(self.may_miss_threads())
        }))
    }

    /// The same counts as bare numbers, which are always whole.
    ///
    /// # Errors
    /// As for [`read`](Self::read), and [`ErrorKind::Partial`](crate::ErrorKind::Partial) if the
    /// group was multiplexed, has never counted, or [may miss threads](Self::may_miss_threads).
    /// [`Count::raw`] gives the part that was seen.
    #[inline(always)]
    pub fn read_raw(&self) -> Result<S::Each<u64>, Error> {
        let (raw, times) = self.read_since_reset()?;
        // A stretch shorter than one tick of the clock can still have counted something.
        let has_run = times.running != 0
            || self.baseline.1.running != 0
            || raw.as_ref().iter().any(|count| *count != 0);
        if has_run && times.is_whole() && !self.may_miss_threads() {
            Ok(raw)
        } else {
            Err(self.why_not_whole(times))
        }
    }

    #[cold]
    fn why_not_whole(&self, times: Times) -> Error {
        let cause = if !times.is_whole() {
            Cause::Partial
        } else if self.may_miss_threads() {
            Cause::MissedThreads
        } else if self.ever_started.load(Relaxed) {
            Cause::NeverRan
        } else {
            Cause::NeverStarted
        };
        self.blame(Error::new(Operation::Read, cause))
    }

    /// The events, as they were opened.
    #[must_use]
    pub fn events(&self) -> &S::Each<Event> {
        &self.events
    }

    /// The layout of a `read(2)` on the descriptors. Such a read ignores [`reset`](Self::reset).
    #[must_use]
    pub fn read_format(&self) -> ReadFormat {
        self.places.first.format()
    }

    /// Lends the file descriptors in the order of a `read(2)`, the leader's first.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.places.iter().flat_map(OpenGroup::descriptors)
    }

    /// Whether the target is a process that started threads throughout every attempt to open them
    /// all. A thread born in those moments may be missing from the counts, which are therefore
    /// [partial](crate::Value::Partial).
    #[inline]
    #[must_use]
    pub fn may_miss_threads(&self) -> bool {
        self.places.may_miss_threads
    }

    #[inline(always)]
    fn read_since_reset(&self) -> Result<(S::Each<u64>, Times), Error> {
        let mut raw = S::map(&self.events, |_| 0);
        let quick = if self.places.others.is_empty()
            && self.places.first.place().subject != Subject::Everything
        {
            self.places.first.read_quickly(raw.as_mut())
        } else {
            None
        };
        let (mut raw, times) = match quick {
            Some(times) => (raw, times),
            None => self.read_since_open()?,
        };
        for (raw, base) in raw.as_mut().iter_mut().zip(self.baseline.0.as_ref()) {
            *raw = raw.wrapping_sub(*base);
        }
        Ok((raw, times.since(self.baseline.1)))
    }

    /// Threads add up as inherited ones do in the kernel: the raw counts, and both times.
    #[inline(never)]
    fn read_since_open(&self) -> Result<(S::Each<u64>, Times), Error> {
        let mut raw = S::map(&self.events, |_| 0);
        let mut times = Times::ZERO;
        self.each_place(Operation::Read, |group| {
            times = times.plus(group.add_to(raw.as_mut())?);
            Ok(())
        })?;
        match self.offline_cpu() {
            Some(cpu) => Err(self.blame(Error::new(Operation::Read, Cause::WentOffline(cpu)))),
            None => Ok((raw, times)),
        }
    }

    /// The target, if it is a whole CPU that has been offline, so that counts are missing.
    fn offline_cpu(&self) -> Option<Cpu> {
        let group = &self.places.first;
        let cpu = group
            .place()
            .cpu
            .filter(|_| group.place().subject == Subject::Everything && !group.is_forked())?;
        // Another thread may stop it meanwhile, and says so first.
        let is_started = || self.leader.is_started.load(Relaxed);
        if !self.went_offline.load(Relaxed) && is_started() && group.is_frozen() && is_started() {
            self.went_offline.store(true, Relaxed);
        }
        self.went_offline.load(Relaxed).then_some(cpu)
    }

    #[inline]
    pub(crate) fn each_place(
        &self,
        operation: Operation,
        mut act: impl FnMut(&OpenGroup) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.places.first.is_forked() {
            return Err(Error::new(operation, Cause::Forked));
        }
        for group in self.places.iter() {
            act(group).map_err(|error| self.blame(error))?;
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.events.as_ref().first().map_or(error, |leader| error.blaming(0, leader))
    }
}
