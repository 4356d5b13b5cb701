//! The fast counters: one pinned group on the calling thread.

use core::fmt::Debug;
use core::hint::black_box;
use core::marker::PhantomData;

use bareperf_core::abi::Times;
use bareperf_linux::arch::rarely_called;

use super::backing::Backing;
use super::reader::{Reader, Wanted};
use super::registers::{Registers, Scheduling};
use crate::error::Cause;
use crate::open::Plan;
use crate::{
    Count, Dynamic, Error, Event, Events, Fence, Fenced, Fixed, MAX_EVENTS, Operation, ReadPath,
    Shape, Unfenced,
};

/// Events on the calling thread, read from the CPU's registers with no system call.
///
/// They count from the moment they open, as one pinned group. So every number is a whole count,
/// and losing the counters is an error. Where a register cannot be read, a read falls back to
/// `read(2)` and gives the same result; [`read_path`](Self::read_path) tells which happens.
///
/// ```
/// use bareperf::{Event, ThreadCounters};
///
/// let counters = ThreadCounters::open([Event::CYCLES.user(), Event::INSTRUCTIONS.user()]);
/// match counters {
///     Ok(counters) => {
///         let (sum, [cycles, instructions]) = counters.measure(|| (0..1000u64).sum::<u64>())?;
///         println!("{sum}: {cycles} cycles, {instructions} instructions");
///     }
///     Err(why) => println!("{why}"),
/// }
/// # Ok::<(), bareperf::Error>(())
/// ```
///
/// Reads neither allocate nor lock, and are right across context switches, migration and counter
/// wrap, and inside a signal handler. In a forked child they give
/// [`ErrorKind::Forked`](crate::ErrorKind::Forked).
///
/// Another thread would read the wrong registers, so the counters can be neither sent nor shared:
///
/// ```compile_fail,E0277
/// # use bareperf::{Event, ThreadCounters};
/// let counters = ThreadCounters::open([Event::TASK_CLOCK]).unwrap();
/// std::thread::spawn(move || counters.read_raw());
/// ```
///
/// # What can still crash
/// A read faults if an administrator revokes user access while counters are open, or if a signal
/// handler forks in the middle of a read and the child returns into it.
#[derive(Debug)]
pub struct ThreadCounters<S: Shape = Dynamic, F: Fence = Unfenced> {
    pub(super) backing: Backing,
    events: S::Each<Event>,
    fence: PhantomData<F>,
}

static_assertions::assert_not_impl_any!(ThreadCounters: Send, Sync);

impl<S: Shape> ThreadCounters<S> {
    /// Opens the events, running.
    ///
    /// An event that names no privilege level counts all that is permitted; see
    /// [`Event::is_narrowed`]. One software event in the list makes every read a system call.
    ///
    /// # Errors
    /// If an event cannot be opened, or the PMU has too few free counters for them all.
    pub fn open(events: impl Events<Shape = S>) -> Result<Self, Error> {
        let mut plan = Plan::new(events.requests())?;
        let mut registers = Registers::new(&plan)?;
        let all = plan.all();
        let reader = Reader::open(&mut registers, &mut plan, all, Scheduling::Pinned)?;
        let counters = Self {
            backing: Backing::general(registers, reader, plan.event(0))?,
            events: plan.events::<S>(),
            fence: PhantomData,
        };
        // A pinned group that does not fit opens and starts well, and fails only when read.
        counters.read_slowly(Wanted::Count)?;
        Ok(counters)
    }

    /// The same counters, with a fence on both sides of every read.
    #[must_use]
    pub fn fenced(self) -> ThreadCounters<S, Fenced> {
        ThreadCounters { backing: self.backing, events: self.events, fence: PhantomData }
    }
}

impl<const N: usize> ThreadCounters<Fixed<N>> {
    /// Opens the events as [`open`](Self::open) does, for a program in which every byte counts. One that
    /// does nothing but open and read takes under 4 KB on x86_64.
    ///
    /// ```
    /// use bareperf::{Event, ThreadCounters};
    ///
    /// let counters = ThreadCounters::open_lean([Event::TASK_CLOCK])?;
    /// let [nanoseconds] = counters.read_raw()?;
    /// # Ok::<(), bareperf::Error>(())
    /// ```
    ///
    /// The counters are as right and as fast as any, also after a fork and where reads need a system call.
    ///
    /// # Errors
    /// As for `open`, but the message gives only the kernel's error number. Hardware events are
    /// [not supported](crate::ErrorKind::NotSupported) on a CPU with several kinds of core.
    #[inline]
    pub fn open_lean(mut events: [Event; N]) -> Result<Self, Error> {
        if N == 0 || N > MAX_EVENTS {
            let cause = if N == 0 { Cause::NoEvents } else { Cause::TooManyEvents };
            return Err(Error::new(Operation::Open, cause));
        }
        Ok(Self { backing: Backing::lean(&mut events)?, events, fence: PhantomData })
    }
}

impl<S: Shape, F: Fence> ThreadCounters<S, F> {
    /// For so few events, a call would add a third to the cost of the hybrid read.
    const IS_SHORT: bool = matches!(S::LEN, Some(1 | 2));

    /// Each event's count since the open. This is the read for hot loops.
    ///
    /// # Errors
    /// If the group lost its counters, or in a forked child.
    #[inline(always)]
    pub fn read_raw(&self) -> Result<S::Each<u64>, Error> {
        F::fence();
        let counts = match self.read_quickly() {
            Some(counts) => counts,
            None => match self.read_short_hybrid() {
                Some(counts) => counts,
                None => self.read_raw_slowly()?,
            },
        };
        F::fence();
        Ok(counts)
    }

    /// Each event's count with its unit, and the time that the thread has run since the open.
    ///
    /// # Errors
    /// As for [`read_raw`](Self::read_raw).
    #[inline(always)]
    pub fn read(&self) -> Result<S::Each<Count>, Error> {
        let mut counts = S::map(&self.events, |_| (0, Times::ZERO));
        F::fence();
        for (slot, count) in counts.as_mut().iter_mut().enumerate() {
            match self.backing.registers.pages.read_timed(slot) {
                Some(timed) => *count = timed,
                None => {
                    let is_inlined = S::LEN == Some(1);
                    counts = match if is_inlined { self.read_hybrid_timed() } else { None } {
                        Some(counts) => counts,
                        None => match self.read_timed_slowly() {
                            Ok(counts) => counts,
                            // Opaque, or the error's fields would cut the counts' stores into pieces.
                            Err(error) => return Err(*black_box(&error)),
                        },
                    };
                    break;
                }
            }
        }
        F::fence();
        let mut counts = counts.as_ref().iter().copied();
        Ok(S::map(&self.events, |event| {
            let (raw, times) = counts.next().unwrap_or_default();
            Count::new(event, raw, times)
        }))
    }

    /// [`read_raw`](Self::read_raw) with nothing to fall back on. It never calls a function or the kernel, so the loop
    /// around it keeps all its registers, and needs no stack.
    ///
    /// ```
    /// use bareperf::{Event, ThreadCounters};
    ///
    /// let counters = ThreadCounters::open([Event::TASK_CLOCK])?;
    /// // A software event has no register.
    /// assert_eq!(counters.read_registers(), None);
    /// # Ok::<(), bareperf::Error>(())
    /// ```
    ///
    /// It gives `None` wherever `read_raw` would take a slower way or give an error. That includes the rare read that a
    /// context switch falls into, so drop that sample or call `read_raw`.
    #[inline(always)]
    pub fn read_registers(&self) -> Option<S::Each<u64>> {
        F::fence();
        let counts = match self.read_quickly() {
            Some(counts) => counts,
            None => self.read_hybrid()?,
        };
        F::fence();
        Some(counts)
    }

    /// The same, with the nanoseconds that the thread has run since the open. It also needs a clock from the kernel, which
    /// [`timed_read_path`](Self::timed_read_path) tells of.
    #[inline(always)]
    pub fn read_registers_timed(&self) -> Option<(S::Each<u64>, Times)> {
        let pages = &self.backing.registers.pages;
        let mut counts = S::map(&self.events, |_| 0);
        let (first, others) = counts.as_mut().split_first_mut()?;
        let times;
        F::fence();
        (*first, times) = match pages.read_timed(0) {
            Some(timed) => timed,
            None => pages.read_hybrid_timed(0)?,
        };
        for (slot, count) in (1..MAX_EVENTS).zip(others) {
            *count = pages.read_count(slot).or_else(|| pages.read_hybrid_count(slot))?;
        }
        F::fence();
        Some((counts, times))
    }

    /// Runs `work`, and returns its result with what it cost.
    ///
    /// The compiler cannot move the work out of the region, unless its inputs are constants; pass
    /// those through [`black_box`]. The counts include the cost of an empty region; see
    /// [`calibrate`](Self::calibrate).
    ///
    /// # Errors
    /// As for [`read_raw`](Self::read_raw). The work's result is then dropped; to keep it, use
    /// [`start`](Self::start).
    #[inline(always)]
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> Result<(R, S::Each<u64>), Error> {
        let region = self.start()?;
        let result = run_here(work);
        Ok((result, region.stop()?))
    }

    /// Begins a region. Regions may nest and overlap, since the counters themselves never stop.
    ///
    /// # Errors
    /// As for [`read_raw`](Self::read_raw).
    #[inline(always)]
    pub fn start(&self) -> Result<Region<'_, S, F>, Error> {
        Ok(Region { counters: self, begin: self.read_raw()? })
    }

    /// The events, as they were opened.
    #[must_use]
    pub fn events(&self) -> &S::Each<Event> {
        &self.events
    }

    /// How [`read_raw`](Self::read_raw) and regions read now, found by trying.
    #[must_use]
    pub fn read_path(&self) -> ReadPath {
        self.backing.path(self.events.as_ref().len(), Wanted::Count)
    }

    /// How [`read`](Self::read) reads now. It also needs a clock from the kernel.
    #[must_use]
    pub fn timed_read_path(&self) -> ReadPath {
        self.backing.path(self.events.as_ref().len(), Wanted::CountAndTimes)
    }

    /// Insists that [`read_path`](Self::read_path) is [`ReadPath::UserSpace`].
    ///
    /// # Errors
    /// [`ErrorKind::NotSupported`](crate::ErrorKind::NotSupported), with the reason, if it is not.
    pub fn require_user_space(self) -> Result<Self, Error> {
        match self.read_path() {
            _ if self.backing.registers.pages.is_forked() => {
                Err(Error::new(Operation::Open, Cause::Forked))
            }
            ReadPath::UserSpace => Ok(self),
            ReadPath::Syscall(why) => Err(Error::new(Operation::Open, Cause::SyscallReads(why))),
        }
    }

    #[inline(always)]
    fn read_quickly(&self) -> Option<S::Each<u64>> {
        S::read_counts(&self.backing.registers.pages, self.events.as_ref().len())
    }

    #[inline(always)]
    fn read_short_hybrid(&self) -> Option<S::Each<u64>> {
        if Self::IS_SHORT { self.read_hybrid() } else { None }
    }

    #[inline(always)]
    fn read_hybrid(&self) -> Option<S::Each<u64>> {
        self.each(
            0,
            #[inline(always)]
            |slot| self.backing.registers.pages.read_hybrid_count(slot),
        )
    }

    #[inline(always)]
    fn read_hybrid_timed(&self) -> Option<S::Each<(u64, Times)>> {
        self.each(
            (0, Times::ZERO),
            #[inline(always)]
            |slot| self.backing.registers.pages.read_hybrid_timed(slot),
        )
    }

    #[inline(always)]
    fn each<T: Copy + Debug>(
        &self,
        blank: T,
        read: impl Fn(usize) -> Option<T>,
    ) -> Option<S::Each<T>> {
        let mut items = S::map(&self.events, |_| blank);
        for (slot, item) in items.as_mut().iter_mut().enumerate() {
            *item = read(slot)?;
        }
        Some(items)
    }

    rarely_called! {
        fn read_raw_slowly(&self) -> Result<S::Each<u64>, Error> {
            if let Some(counts) = self.each(0, |slot| self.backing.registers.pages.read_count_or_wide(slot)) {
                return Ok(counts);
            } else if Self::IS_SHORT {
                return self.read_raw_in_any_way();
            }
            match self.read_hybrid() {
                Some(counts) => Ok(counts),
                None => self.read_raw_again(),
            }
        }
    }

    rarely_called! {
        fn read_raw_again(&self) -> Result<S::Each<u64>, Error> {
            self.read_raw_in_any_way()
        }
    }

    #[inline(always)]
    fn read_raw_in_any_way(&self) -> Result<S::Each<u64>, Error> {
        let mut counts = S::map(&self.events, |_| (0, Times::ZERO));
        match &self.backing.read(Wanted::Count, counts.as_mut()) {
            Ok(()) => Ok(S::map(&counts, |(raw, _)| *raw)),
            Err(error) => Err(*black_box(error)),
        }
    }

    rarely_called! {
        fn read_timed_slowly(&self) -> Result<S::Each<(u64, Times)>, Error> {
            match self.read_hybrid_timed() {
                Some(counts) => Ok(counts),
                None => self.read_timed_again(),
            }
        }
    }

    rarely_called! {
        fn read_timed_again(&self) -> Result<S::Each<(u64, Times)>, Error> {
            self.read_slowly(Wanted::CountAndTimes)
        }
    }

    #[inline]
    pub(super) fn read_slowly(&self, wanted: Wanted) -> Result<S::Each<(u64, Times)>, Error> {
        let mut counts = S::map(&self.events, |_| (0, Times::ZERO));
        self.backing.read(wanted, counts.as_mut())?;
        Ok(counts)
    }
}

/// Hides the work's inputs and result from the optimiser, which ties it to this spot.
#[inline(always)]
pub(super) fn run_here<R>(work: impl FnOnce() -> R) -> R {
    // There is nothing to hide in a value of no size, and hiding it would cost instructions.
    #[inline(always)]
    fn opaque<T>(value: T) -> T {
        if size_of::<T>() == 0 { value } else { black_box(value) }
    }
    opaque(opaque(work)())
}

/// A stretch of code being measured, from [`ThreadCounters::start`].
#[derive(Debug)]
#[must_use = "a region measures nothing unless it is stopped"]
pub struct Region<'a, S: Shape = Dynamic, F: Fence = Unfenced> {
    counters: &'a ThreadCounters<S, F>,
    begin: S::Each<u64>,
}

impl<S: Shape, F: Fence> Region<'_, S, F> {
    /// Ends the region, and returns each event's count within it.
    ///
    /// # Errors
    /// As for [`ThreadCounters::read_raw`].
    #[inline(always)]
    pub fn stop(self) -> Result<S::Each<u64>, Error> {
        let mut counts = self.counters.read_raw()?;
        for (count, begin) in counts.as_mut().iter_mut().zip(self.begin.as_ref()) {
            *count = count.wrapping_sub(*begin);
        }
        Ok(counts)
    }
}
