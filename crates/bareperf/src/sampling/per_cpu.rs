//! Sampling on every CPU, merged in time order.

use core::cmp::Reverse;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use bareperf_core::record::{Record, Records};
use bareperf_linux::MappedVec;
use bareperf_linux::heap::{heapify, sift_down};
use bareperf_linux::process::clock_time;

use super::source::no_memory;
use super::wait::Waiter;
use crate::control::Sealed;
use crate::error::Misuse;
use crate::open::Plan;
use crate::{
    AsEvent, Control, Cpu, CpuScope, Descriptor, Dynamic, Error, Event, Events, Group, Operation,
    SampleFields, Sampler, Sampling, Total, Wake,
};

/// A record gets its timestamp some microseconds before it appears in its ring.
const SETTLING_TIME: Duration = Duration::from_millis(2);

/// A [`Sampler`] on each CPU, for the system, a process or a cgroup. Samples always have `TIME`.
///
/// ```
/// use bareperf::{Event, PerCpuSampler, Sampling, CpuScope, current_pid};
///
/// let scope = CpuScope::process(current_pid());
/// let mut sampler = PerCpuSampler::open(Event::PAGE_FAULTS, scope, &Sampling::period(10))?;
/// sampler.start()?;
/// std::thread::spawn(|| vec![1u8; 1 << 20]).join().unwrap();
/// sampler.stop()?;
/// sampler.drain(|cpu, record| println!("CPU {cpu}: {:?}", record.origin()))?;
/// println!("{} lost", sampler.lost()?);
/// # Ok::<(), bareperf::Error>(())
/// ```
#[derive(Debug)]
pub struct PerCpuSampler {
    samplers: MappedVec<(Cpu, Sampler)>,
    /// The time of each ring's oldest record, with the ring's position. Kept here for its memory.
    heap: MappedVec<(Duration, usize)>,
    waiter: Waiter,
    clock: i32,
    is_stopped: AtomicBool,
    holds_back: bool,
    latest: Duration,
    out_of_order: u64,
}

static_assertions::assert_impl_all!(PerCpuSampler: Send, Sync);

impl PerCpuSampler {
    /// Opens the event and a ring on each CPU, stopped.
    ///
    /// # Errors
    /// As for [`Sampler::open`], on any CPU. Nothing stays open.
    pub fn open(
        event: impl AsEvent,
        scope: CpuScope<'_>,
        sampling: &Sampling,
    ) -> Result<Self, Error> {
        Self::open_group([event], scope, sampling)
    }

    /// The same for a group; see [`Sampler::open_group`].
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_group(
        events: impl Events,
        scope: CpuScope<'_>,
        sampling: &Sampling,
    ) -> Result<Self, Error> {
        let clock = sampling
            .clock
            .id()
            .filter(|_| !sampling.overwrites())
            .ok_or(Misuse::CannotMerge.during(Operation::Open))?;
        let sampling = sampling.fields(sampling.fields | SampleFields::TIME);
        let mut plan = Plan::for_sampling(events.requests())?;
        let samplers = scope
            .open_each(&mut plan, |plan, target| Sampler::open_plan(plan, target, &sampling))?;
        let mut heap = MappedVec::new();
        let mut waiter = Waiter::default();
        for (_, sampler) in samplers.iter() {
            heap.push((Duration::ZERO, 0)).map_err(no_memory)?;
            waiter.watch(sampler.first.group.first_events())?;
        }
        Ok(Self {
            samplers,
            heap,
            waiter,
            clock,
            is_stopped: false.into(),
            holds_back: false,
            latest: Duration::ZERO,
            out_of_order: 0,
        })
    }

    /// Takes over another's rings, which come after its own. Both must have the same clock.
    #[doc(hidden)]
    pub fn merge(&mut self, mut other: Self) -> Result<(), Error> {
        other.samplers.reverse();
        while let Some((cpu, sampler)) = other.samplers.pop() {
            self.heap.reserve(1).map_err(no_memory)?;
            self.samplers.reserve(1).map_err(no_memory)?;
            self.waiter.watch(sampler.first.group.first_events())?;
            self.heap.push((Duration::ZERO, 0)).map_err(no_memory)?;
            self.samplers.push((cpu, sampler)).map_err(no_memory)?;
        }
        Ok(())
    }

    /// Starts every CPU.
    ///
    /// # Errors
    /// The first of [`Sampler::start`]'s. The other CPUs are still started.
    pub fn start(&self) -> Result<(), Error> {
        self.is_stopped.store(false, Relaxed);
        self.samplers().map(|(_, sampler)| sampler.start()).fold(Ok(()), Result::and)
    }

    /// Stops every CPU, after which a drain holds nothing back.
    ///
    /// # Errors
    /// The first of [`Sampler::stop`]'s. The other CPUs are still stopped.
    pub fn stop(&self) -> Result<(), Error> {
        self.samplers().map(|(_, sampler)| sampler.stop()).fold(Ok(()), Result::and)?;
        self.is_stopped.store(true, Relaxed);
        Ok(())
    }

    /// Resets every CPU's count; see [`Sampler::reset`].
    ///
    /// # Errors
    /// The first of [`Sampler::reset`]'s. The other CPUs are still reset.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.samplers.iter_mut().map(|(_, sampler)| sampler.reset()).fold(Ok(()), Result::and)
    }

    /// Calls `visit` with the unread records of all CPUs, oldest first.
    ///
    /// While sampling goes on, those of the last 2 ms are left for the next call, since another CPU
    /// may still be writing an older one. One that comes later even so is still delivered, and
    /// counted in [`out_of_order`](Self::out_of_order).
    ///
    /// # Errors
    /// If a record is malformed, which skips it; or in a forked child.
    pub fn drain(&mut self, mut visit: impl FnMut(Cpu, Record<'_>)) -> Result<(), Error> {
        self.try_drain(|cpu, record| {
            visit(cpu, record);
            Ok(())
        })
    }

    /// [`drain`](Self::drain), with a visitor that can fail. The records after that one stay unread.
    ///
    /// # Errors
    /// The visitor's, and as for [`drain`](Self::drain).
    pub fn try_drain<E: From<Error>>(
        &mut self,
        mut visit: impl FnMut(Cpu, Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.try_drain_as_of(clock_time(self.clock), |_, cpu, record| visit(cpu, record))
    }

    /// The same as if the time were `now`, with each ring's position in [`samplers`](Self::samplers).
    #[doc(hidden)]
    pub fn try_drain_as_of<E: From<Error>>(
        &mut self,
        now: Duration,
        mut visit: impl FnMut(usize, Cpu, Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let until = if self.is_stopped.load(Relaxed) {
            Duration::MAX
        } else {
            now.saturating_sub(SETTLING_TIME)
        };
        // An empty ring sorts last, and so ends the merge.
        let oldest = |sampler: &mut Sampler| {
            sampler.prepare_to_drain().map(|()| oldest_time(sampler).unwrap_or(Duration::MAX))
        };
        for (position, (entry, (_, sampler))) in
            self.heap.iter_mut().zip(self.samplers.iter_mut()).enumerate()
        {
            *entry = (oldest(sampler)?, position);
        }
        let earliest_first = |entry: &(Duration, usize)| Reverse(*entry);
        heapify(&mut self.heap, earliest_first);
        while let Some((time, position)) = self.heap.first_mut() {
            self.holds_back = *time != Duration::MAX;
            let Some((cpu, sampler)) = self.samplers.get_mut(*position).filter(|_| *time < until)
            else {
                break;
            };
            if let Some(record) = sampler.next_record()? {
                self.out_of_order += u64::from(*time < self.latest && !time.is_zero());
                self.latest = self.latest.max(*time);
                visit(*position, *cpu, record)?;
            }
            *time = oldest(sampler)?;
            sift_down(&mut self.heap, 0, earliest_first);
        }
        Ok(())
    }

    /// Waits until any ring reaches its wake-up mark, or records that a drain held back are due.
    /// Drain after any result.
    ///
    /// # Errors
    /// In a forked child, or if a descriptor has been lost.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Wake, Error> {
        for (_, sampler) in self.samplers() {
            sampler.check_process(Operation::Wait)?;
            sampler.first.check_ring_owner()?;
        }
        // A ring that is full of records held back would never wake the reader again.
        let is_cut_short = self.holds_back
            && timeout.is_none_or(|timeout| timeout > SETTLING_TIME)
            && self.any_ring_is_half_full();
        match self.waiter.wait(if is_cut_short { Some(SETTLING_TIME) } else { timeout })? {
            Wake::TimedOut if is_cut_short => Ok(Wake::Ready),
            Wake::Ended => {
                for (_, sampler) in self.samplers() {
                    sampler.first.check_descriptors()?;
                }
                self.is_stopped.store(true, Relaxed);
                Ok(Wake::Ended)
            }
            wake => Ok(wake),
        }
    }

    fn any_ring_is_half_full(&self) -> bool {
        self.samplers().any(|(_, sampler)| sampler.unread_bytes() >= sampler.ring_bytes() / 2)
    }

    /// The records dropped on all CPUs; see [`Sampler::lost`].
    ///
    /// # Errors
    /// As for [`Sampler::lost`].
    pub fn lost(&self) -> Result<u64, Error> {
        self.samplers().try_fold(0u64, |sum, (_, sampler)| Ok(sum.wrapping_add(sampler.lost()?)))
    }

    /// How many records were delivered after a later one.
    #[must_use]
    pub fn out_of_order(&self) -> u64 {
        self.out_of_order
    }

    /// The sampled event's count over all CPUs.
    ///
    /// # Errors
    /// As for [`Sampler::read`].
    pub fn read_total(&self) -> Result<Total, Error> {
        let event = self.samplers.first().map_or(Event::DUMMY, |(_, sampler)| sampler.event());
        self.samplers()
            .try_fold(Total::new(&event), |total, (_, sampler)| Ok(total.plus(&sampler.read()?)))
    }

    /// Each CPU's sampler, in rising order of the CPUs.
    pub fn samplers(&self) -> impl ExactSizeIterator<Item = (Cpu, &Sampler)> {
        self.samplers.iter().map(|(cpu, sampler)| (*cpu, sampler))
    }

    /// Lends the file descriptors, each of which tells its CPU: the keys and values of a
    /// `BPF_MAP_TYPE_PERF_EVENT_ARRAY`.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.samplers().flat_map(|(_, sampler)| sampler.descriptors())
    }
}

/// A record with no time, being unknown or malformed, is due at once.
fn oldest_time(sampler: &Sampler) -> Option<Duration> {
    let (head, tail) = sampler.ring.unread();
    let record = Records::new(head, tail, sampler.layouts()).next()?;
    Some(
        record
            .and_then(|record| record.origin())
            .ok()
            .and_then(|origin| origin.time)
            .unwrap_or_default(),
    )
}

impl Control for PerCpuSampler {}
impl Sealed for PerCpuSampler {
    type Shape = Dynamic;

    fn first_group(&self) -> Option<&Group> {
        self.samplers.first()?.1.first_group()
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        self.samplers.iter_mut().map(|(_, sampler)| &mut sampler.first.group)
    }
}
