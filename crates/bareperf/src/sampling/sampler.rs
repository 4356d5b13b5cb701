//! Events with a ring.

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::record::{Layout, Record, Records};
use bareperf_linux::{Direction, Errno, EventFd, MappedVec, Ring};

use super::batch::Seen;
use super::source::{Source, no_memory};
use super::throttling::Throttles;
use super::wait::Waiter;
use crate::control::Sealed;
use crate::error::{Cause, Misuse};
use crate::open::Plan;
use crate::{
    AsEvent, Batch, Control, Count, Descriptor, Dynamic, Error, Event, Events, Group, List,
    Operation, ReadFormat, Reading, Sampling, Snapshot, Target, Wake,
};

/// An event that writes samples to a ring. Records are lent from the ring, with no copy.
///
/// It opens stopped, and closes on drop.
///
/// ```
/// use bareperf::{Event, SampleFields, Sampler, Sampling, Target};
///
/// let sampling = Sampling::period(10).fields(SampleFields::IP | SampleFields::ADDR);
/// let mut sampler = Sampler::open(Event::PAGE_FAULTS, Target::calling_thread(), &sampling)?;
/// sampler.start()?;
/// std::hint::black_box(vec![1u8; 1 << 20]);
/// sampler.stop()?;
///
/// for record in &mut sampler.drain()? {
///     if let Some(sample) = record?.sample()? {
///         println!("{:x?} touched {:x?}", sample.ip(), sample.address());
///     }
/// }
/// assert_eq!(sampler.lost()?, 0);
/// # Ok::<(), bareperf::Error>(())
/// ```
///
/// A record cannot outlive its place in the ring:
///
/// ```compile_fail,E0499
/// # use bareperf::{Event, Sampler, Sampling, Target};
/// # let mut sampler = Sampler::open(Event::DUMMY, Target::default(), &Sampling::period(1)).unwrap();
/// let first = sampler.next_record().unwrap();
/// let second = sampler.next_record().unwrap();
/// println!("{first:?} {second:?}");
/// ```
#[derive(Debug)]
pub struct Sampler {
    pub(super) ring: Ring,
    /// One for each descriptor that writes, in order of id. With one source, just one.
    layouts: MappedVec<Layout>,
    pub(super) first: Source,
    others: MappedVec<Source>,
    waiter: Waiter,
    target: Target,
    /// The record last lent by `next_record`.
    lent: Seen,
    pub(super) throttles: Throttles,
}

static_assertions::assert_impl_all!(Sampler: Send, Sync);

impl Sampler {
    /// Opens the event and its ring, stopped.
    ///
    /// A target of several threads must be [on one CPU](Target::on_cpu);
    /// [`PerCpuSampler`](crate::PerCpuSampler) covers them all.
    ///
    /// # Errors
    /// If the event cannot be sampled this way, or the ring is past the limit of locked memory.
    pub fn open(event: impl AsEvent, target: Target, sampling: &Sampling) -> Result<Self, Error> {
        Self::open_group([event], target, sampling)
    }

    /// The same for a group. The first event samples, and the others count: with
    /// [`SampleFields::READ`](crate::SampleFields::READ), each sample has all their counts.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_group(
        events: impl Events,
        target: Target,
        sampling: &Sampling,
    ) -> Result<Self, Error> {
        Self::open_plan(&mut Plan::for_sampling(events.requests())?, target, sampling)
    }

    pub(super) fn open_plan(
        plan: &mut Plan<'_>,
        target: Target,
        sampling: &Sampling,
    ) -> Result<Self, Error> {
        let (first, ring) = Source::open_with_ring(plan, target, sampling)?;
        let mut layouts = MappedVec::new();
        let mut waiter = Waiter::default();
        layouts.push(first.layout).map_err(no_memory)?;
        join(&ring, &first, &first)?;
        waiter.watch(first.group.first_events())?;
        Ok(Self {
            ring,
            layouts,
            first,
            others: MappedVec::new(),
            waiter,
            target,
            lent: Seen::default(),
            throttles: Throttles::default(),
        })
    }

    /// Opens another event on the same target, which writes to the same ring from the next
    /// [`start`](Self::start) on. Returns the [`Record::source_index`] of its records.
    ///
    /// It has its own rate and fields. The ring's size and wake-up by bytes stay as they are.
    ///
    /// # Errors
    /// Unless both events sample [`IDENTIFIER`](crate::SampleFields::IDENTIFIER) and have the same clock, and as for
    /// [`open`](Self::open).
    pub fn add(&mut self, event: impl AsEvent, sampling: &Sampling) -> Result<usize, Error> {
        self.check_process(Operation::Open)?;
        let source = Source::open(
            &mut Plan::for_sampling([event.request()].into_iter())?,
            self.first.opener.meaning_of(self.target)?,
            sampling,
        )?;
        // A lone source's layout has no id.
        let lone = self.others.is_empty().then(|| {
            let mut layouts = MappedVec::new();
            self.first
                .append_layouts(0, &mut layouts)
                .map(|()| core::mem::replace(&mut self.layouts, layouts))
        });
        let lone = lone.transpose()?;
        let before = self.layouts.len();
        let index = self.others.len() + 1;
        let added = source
            .append_layouts(index, &mut self.layouts)
            .and_then(|()| join(&self.ring, &self.first, &source))
            .and_then(|()| self.others.push(source).map_err(no_memory));
        if added.is_err() {
            self.layouts.truncate(before);
            if let Some(layouts) = lone {
                self.layouts = layouts;
            }
        }
        added.map(|()| index)
    }

    /// Starts sampling, or goes on.
    ///
    /// # Errors
    /// See [`Group::start`].
    pub fn start(&self) -> Result<(), Error> {
        let needs_waking = self.breakpoint_needs_waking()?;
        for source in self.sources() {
            source.group.start()?;
        }
        if needs_waking { self.wake_breakpoint() } else { Ok(()) }
    }

    /// Stops sampling. The ring keeps its records.
    ///
    /// # Errors
    /// See [`Group::stop`].
    pub fn stop(&self) -> Result<(), Error> {
        self.sources().map(|source| source.group.stop()).fold(Ok(()), Result::and)
    }

    /// Sets the counts and times that [`read`](Self::read) gives to zero. The ring, the losses and
    /// the progress towards the next sample stay. Only a stopped sampler's counts cease to be partial.
    ///
    /// # Errors
    /// See [`Group::reset`].
    pub fn reset(&mut self) -> Result<(), Error> {
        for source in core::iter::once(&mut self.first).chain(self.others.iter_mut()) {
            source.group.reset()?;
        }
        let is_running = self.first.group.leader.is_started.load(Relaxed)
            || self.first.was_refreshed.load(Relaxed)
            || self.target.flags.contains(AttrFlags::ENABLE_ON_EXEC);
        if !is_running {
            self.forget_throttles();
        }
        Ok(())
    }

    /// The count of the first event.
    ///
    /// It is [partial](crate::Value::Partial) if the kernel throttled the event for sampling too
    /// often, which stops the counting too. It is also partial if that could have happened unseen:
    /// to a hardware event or a fast clock, whose ring overwrites or has been full or paused.
    ///
    /// # Errors
    /// If the read format lacks the times, and as for [`Group::read`].
    pub fn read(&self) -> Result<Count, Error> {
        self.read_source(0)?.first().copied().ok_or(Error::new(Operation::Read, Cause::NoEvents))
    }

    /// The count of the event with this [`Record::source_index`], and then those of its group.
    ///
    /// # Errors
    /// If there is no such event, and as for [`read`](Self::read).
    pub fn read_source(&self, index: usize) -> Result<List<Count>, Error> {
        let source =
            self.sources().nth(index).ok_or(Misuse::NoSuchIndex.during(Operation::Read))?;
        if !source.group.read_format().contains(ReadFormat::TIMES) {
            return Err(source.group.misuse(Misuse::NoTimes));
        }
        let mut counts = source.group.read()?;
        let may_have_throttled = self.may_have_throttled(source);
        for count in &mut counts {
            *count = count.partial_if(may_have_throttled);
        }
        Ok(counts)
    }

    /// Reads the first event in the chosen [read format](Sampling::read_format), and calls `visit`
    /// with the result: once for each thread and kind of core. It ignores [`reset`](Self::reset).
    ///
    /// # Errors
    /// See [`Group::read`].
    pub fn read_formatted(&self, mut visit: impl FnMut(Reading<'_>)) -> Result<(), Error> {
        self.first.group.each_place(Operation::Read, |group| group.each_reading(&mut visit))
    }

    /// How many records have been dropped since the open, because the ring was full or paused.
    ///
    /// This is the whole number. It includes the losses that `LOST` records told of, and those at
    /// the end of a run, for which the kernel writes none.
    ///
    /// # Errors
    /// If the read format lacks `LOST`, as it must before Linux 6.0.
    pub fn lost(&self) -> Result<u64, Error> {
        let mut lost = 0u64;
        for Source { group, .. } in self.sources() {
            if !group.read_format().contains(ReadFormat::LOST) {
                return Err(group.misuse(Misuse::NoLostCount));
            }
            group.each_place(Operation::Read, |place| {
                place.lost().map(|more| lost = lost.wrapping_add(more))
            })?;
        }
        Ok(lost)
    }

    /// The oldest unread record. Its place in the ring is freed at the next call that reads or waits.
    ///
    /// # Errors
    /// If the record is malformed, which skips it; for an overwriting ring; or in a forked child.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        self.prepare_to_drain()?;
        let (head, tail) = self.ring.unread();
        let mut records = Records::new(head, tail, &self.layouts);
        let record = records.next();
        self.lent = Seen {
            bytes: head.len() + tail.len() - records.remaining_bytes(),
            throttles: records.throttles(),
        };
        Ok(record.transpose()?)
    }

    /// The records that are in the ring now. This is the fastest way to read them.
    ///
    /// # Errors
    /// For an overwriting ring, or in a forked child.
    #[inline]
    pub fn drain(&mut self) -> Result<Batch<'_>, Error> {
        self.prepare_to_drain()?;
        Ok(Batch::new(&mut self.ring, &self.layouts, &mut self.throttles.drained))
    }

    /// Waits until the ring reaches its wake-up mark, or for at most `timeout`. Drain after any
    /// result, since records may lie below the mark.
    ///
    /// # Errors
    /// In a forked child, or if a descriptor has been lost.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Wake, Error> {
        self.check_process(Operation::Wait)?;
        self.release();
        self.first.check_ring_owner()?;
        let wake = self.waiter.wait(timeout)?;
        if wake == Wake::Ended {
            self.first.check_descriptors()?;
        }
        Ok(wake)
    }

    /// Makes the kernel drop new records, and count them as [lost](Self::lost). Counting goes on.
    ///
    /// # Errors
    /// In a forked child.
    pub fn pause(&mut self) -> Result<(), Error> {
        self.set_paused(true)
    }

    /// Ends a [`pause`](Self::pause).
    ///
    /// # Errors
    /// In a forked child.
    pub fn resume(&mut self) -> Result<(), Error> {
        self.set_paused(false)
    }

    /// The records of an [overwriting](Sampling::overwrite) ring, newest first.
    ///
    /// The ring is paused while the snapshot lives. Pausing waits for writers on other CPUs, which
    /// takes some milliseconds.
    ///
    /// # Errors
    /// If the ring is not an overwriting one, or in a forked child.
    pub fn snapshot(&mut self) -> Result<Snapshot<'_>, Error> {
        if self.ring.direction() != Direction::Backward {
            return Err(self.first.group.misuse(Misuse::NotBackward));
        }
        let resumes = !self.ring.is_paused();
        self.pause()?;
        Ok(Snapshot { sampler: self, resumes })
    }

    /// The first event, as it was opened.
    pub fn event(&self) -> Event {
        self.first.group.events().first().copied().unwrap_or(Event::DUMMY)
    }

    /// The first event as the kernel has it, for writing its records to a file. Where it opened
    /// for several kinds of core, the encoding is that of one kind, and the rest holds for all.
    #[must_use]
    pub fn attr(&self) -> Attr {
        self.first.group.leader.attr
    }

    /// The first event's read format.
    #[must_use]
    pub fn read_format(&self) -> ReadFormat {
        self.first.group.read_format()
    }

    /// The ring's size in bytes.
    #[must_use]
    pub fn ring_bytes(&self) -> usize {
        self.ring.capacity()
    }

    #[doc(hidden)]
    #[must_use]
    pub fn unread_bytes(&self) -> usize {
        let (head, tail) = self.ring.unread();
        head.len() + tail.len()
    }

    /// Lends the file descriptors. The first one owns the ring, and is the one to poll.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.sources().flat_map(|source| source.group.descriptors())
    }

    /// See [`Group::may_miss_threads`].
    #[must_use]
    pub fn may_miss_threads(&self) -> bool {
        self.sources().any(|source| source.group.may_miss_threads())
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        core::iter::once(&self.first).chain(self.others.iter())
    }

    pub(super) fn layouts(&self) -> &[Layout] {
        &self.layouts
    }

    /// Frees the record last lent.
    #[inline]
    pub(super) fn release(&mut self) {
        self.lent.free(&mut self.ring, &mut self.throttles.drained);
    }

    #[inline]
    pub(super) fn prepare_to_drain(&mut self) -> Result<(), Error> {
        self.check_process(Operation::Read)?;
        if self.ring.direction() != Direction::Forward {
            return Err(self.first.group.misuse(Misuse::NotForward));
        }
        self.release();
        Ok(())
    }

    #[inline]
    pub(super) fn check_process(&self, operation: Operation) -> Result<(), Error> {
        if self.ring.is_forked() { Err(Error::new(operation, Cause::Forked)) } else { Ok(()) }
    }

    fn set_paused(&mut self, paused: bool) -> Result<(), Error> {
        self.check_process(Operation::Control)?;
        self.ring
            .set_paused(self.first.ring_owner()?, paused)
            .map_err(|errno| Error::os(Operation::Control, errno))
    }
}

/// Sends all of a source's records to the ring, which the first source owns.
fn join(ring: &Ring, first: &Source, source: &Source) -> Result<(), Error> {
    if source.group.leader.attr.sample_stack_user as usize >= ring.capacity() {
        return Err(source.group.misuse(Misuse::RingTooSmall));
    }
    let owner = first.ring_owner()?;
    let share = |leader: &EventFd| {
        if core::ptr::eq(leader, owner) { Ok(()) } else { leader.share_ring_of(owner) }
    };
    source.group.change(share, |errno| {
        (errno == Errno::EINVAL).then_some(Cause::Misuse(Misuse::RingMismatch))
    })
}

impl Control for Sampler {}
impl Sealed for Sampler {
    type Shape = Dynamic;

    fn first_group(&self) -> Option<&Group> {
        Some(&self.first.group)
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        core::iter::once(&mut self.first.group)
    }
}
