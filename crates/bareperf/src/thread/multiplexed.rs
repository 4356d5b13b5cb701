//! Events on the calling thread that may share the counters.

use core::marker::PhantomData;

use bareperf_core::abi::Times;
use bareperf_linux::MappedVec;

use super::counters::run_here;
use super::reader::{Reader, Wanted};
use super::registers::{Registers, Scheduling};
use crate::open::Plan;
use crate::{
    Count, Dynamic, Error, Event, Events, Fence, Fenced, Operation, ReadPath, Shape, Unfenced,
};

/// Like [`ThreadCounters`](crate::ThreadCounters), for more events than the CPU has counters.
///
/// Each event is scheduled by itself, and the kernel rotates them every few milliseconds. So there
/// are no bare numbers: each result is a [`Count`], which says whether it is exact, scaled or not
/// counted. An event that is off its register at the moment is read with `read(2)`.
///
/// ```
/// use bareperf::{Event, MultiplexedCounters, Value};
///
/// let counters = MultiplexedCounters::open([Event::TASK_CLOCK, Event::PAGE_FAULTS])?;
/// let (_, [_, faults]) = counters.measure(|| vec![1u8; 1 << 20])?;
/// assert!(matches!(faults.value(), Value::Exact(1..)));
/// # Ok::<(), bareperf::Error>(())
/// ```
#[derive(Debug)]
pub struct MultiplexedCounters<S: Shape = Dynamic, F: Fence = Unfenced> {
    registers: Registers,
    events: S::Each<Event>,
    readers: MappedVec<Reader>,
    fence: PhantomData<F>,
}

static_assertions::assert_not_impl_any!(MultiplexedCounters: Send, Sync);

impl<S: Shape> MultiplexedCounters<S> {
    /// Opens the events, running.
    ///
    /// # Errors
    /// If any event cannot be opened. The error names it, and nothing stays open.
    pub fn open(events: impl Events<Shape = S>) -> Result<Self, Error> {
        let mut plan = Plan::new(events.requests())?;
        let mut registers = Registers::new(&plan)?;
        let mut readers = MappedVec::new();
        for index in plan.all() {
            let reader =
                Reader::open(&mut registers, &mut plan, index..index + 1, Scheduling::Multiplexed)?;
            readers.push(reader).map_err(|errno| Error::os(Operation::Map, errno))?;
        }
        Ok(Self { registers, events: plan.events::<S>(), readers, fence: PhantomData })
    }

    /// The same counters, with a fence on both sides of every read.
    #[must_use]
    pub fn fenced(self) -> MultiplexedCounters<S, Fenced> {
        MultiplexedCounters {
            registers: self.registers,
            events: self.events,
            readers: self.readers,
            fence: PhantomData,
        }
    }
}

impl<S: Shape, F: Fence> MultiplexedCounters<S, F> {
    /// Each event's count since the open.
    ///
    /// # Errors
    /// In a forked child, or if an event that is itself pinned lost its counter.
    #[inline(always)]
    pub fn read(&self) -> Result<S::Each<Count>, Error> {
        let mut counts = S::map(&self.events, |event| Count::new(event, 0, Times::ZERO));
        F::fence();
        for (slot, (count, event)) in
            counts.as_mut().iter_mut().zip(self.events.as_ref()).enumerate()
        {
            let (raw, times) = match self.registers.pages.read_timed(slot) {
                Some(timed) => timed,
                None => self.read_slowly(slot, event)?,
            };
            *count = Count::new(event, raw, times);
        }
        F::fence();
        Ok(counts)
    }

    /// Runs `work`, and returns its result with what it cost.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> Result<(R, S::Each<Count>), Error> {
        let region = self.start()?;
        let result = run_here(work);
        Ok((result, region.stop()?))
    }

    /// Begins a region. Regions may nest and overlap.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub fn start(&self) -> Result<MultiplexedRegion<'_, S, F>, Error> {
        Ok(MultiplexedRegion { counters: self, begin: self.read()? })
    }

    /// The events, as they were opened.
    #[must_use]
    pub fn events(&self) -> &S::Each<Event> {
        &self.events
    }

    /// How each event reads now, found by trying.
    #[must_use]
    pub fn read_paths(&self) -> S::Each<ReadPath> {
        let mut paths =
            self.readers.iter().map(|reader| reader.path(&self.registers, Wanted::CountAndTimes));
        S::map(&self.events, |_| paths.next().unwrap_or(ReadPath::UserSpace))
    }

    /// For probes: how many descriptors these counters hold.
    #[doc(hidden)]
    pub fn descriptors_held(&self) -> usize {
        self.readers.iter().map(Reader::descriptors_held).sum()
    }

    #[cold]
    #[inline(never)]
    fn read_slowly(&self, slot: usize, event: &Event) -> Result<(u64, Times), Error> {
        // It may have had no register when it opened.
        self.registers.arm(slot);
        let mut timed = (0, Times::ZERO);
        if let Some(reader) = self.readers.get(slot) {
            let read = reader
                .read(&self.registers, Wanted::CountAndTimes, |_, raw, times| timed = (raw, times));
            read.map_err(|error| error.blaming(slot, event))?;
        }
        Ok(timed)
    }
}

/// A stretch of code being measured, from [`MultiplexedCounters::start`].
#[derive(Debug)]
#[must_use = "a region measures nothing unless it is stopped"]
pub struct MultiplexedRegion<'a, S: Shape = Dynamic, F: Fence = Unfenced> {
    counters: &'a MultiplexedCounters<S, F>,
    begin: S::Each<Count>,
}

impl<S: Shape, F: Fence> MultiplexedRegion<'_, S, F> {
    /// Ends the region, and returns each event's count within it, scaled by the region's own times.
    ///
    /// # Errors
    /// As for [`MultiplexedCounters::read`].
    #[inline(always)]
    pub fn stop(self) -> Result<S::Each<Count>, Error> {
        let mut counts = self.counters.read()?;
        for (count, begin) in counts.as_mut().iter_mut().zip(self.begin.as_ref()) {
            *count = *count - *begin;
        }
        Ok(counts)
    }
}
