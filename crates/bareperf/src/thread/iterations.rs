//! Running a closure many times, with a count for each.

use core::fmt;
use core::hint::black_box;

use super::overhead::{Overhead, least_of_many};
use crate::{Dynamic, Error, Fence, Shape, ThreadCounters, Unfenced};

impl<S: Shape, F: Fence> ThreadCounters<S, F> {
    /// Runs `work` this many times, once for each item taken, and yields each run's counts less the
    /// cost of measuring. What `work` returns is kept from the optimiser, and dropped uncounted.
    ///
    /// ```
    /// use bareperf::{Event, ThreadCounters};
    ///
    /// let counters = ThreadCounters::open([Event::TASK_CLOCK])?;
    /// let runs = counters.iterate(100, |iteration| {
    ///     iteration.pause();
    ///     let mut data: Vec<u32> = (0..1000).rev().collect();
    ///     iteration.resume();
    ///     data.sort();
    ///     data
    /// })?;
    /// let nanoseconds: Vec<[u64; 1]> = runs.collect::<Result<_, _>>()?;
    /// assert_eq!(nanoseconds.len(), 100);
    /// # Ok::<(), bareperf::Error>(())
    /// ```
    ///
    /// The few instructions with which `work` saves and restores registers count as its own.
    ///
    /// # Errors
    /// As for [`read_raw`](Self::read_raw), here while calibrating and later for each item.
    pub fn iterate<R, W: FnMut(&mut Iteration<'_, S, F>) -> R>(
        &self,
        times: usize,
        mut work: W,
    ) -> Result<impl ExactSizeIterator<Item = Result<S::Each<u64>, Error>>, Error> {
        let calibration = Calibration::of(self)?;
        Ok((0..times).map(move |_| calibration.run(self, &mut work)))
    }

    fn cost_of(
        &self,
        mut work: impl FnMut(&mut Iteration<'_, S, F>),
    ) -> Result<Overhead<S>, Error> {
        least_of_many(self, || Ok(self.run_once(&mut work)?.counts))
    }

    fn run_once<R>(
        &self,
        work: &mut dyn FnMut(&mut Iteration<'_, S, F>) -> R,
    ) -> Result<Iteration<'_, S, F>, Error> {
        let counts = S::map(self.events(), |_| 0);
        let mut iteration = Iteration {
            counters: self,
            begin: None,
            counts,
            resumes: 0,
            ended_paused: false,
            failure: None,
        };
        drop(black_box(iteration.run(work)));
        iteration.failure.map_or(Ok(iteration), Err)
    }
}

/// What measuring adds to an [`Iteration`].
pub(super) struct Calibration<S: Shape> {
    plain: Overhead<S>,
    ending_paused: Overhead<S>,
    each_pause: Overhead<S>,
}

impl<S: Shape> Calibration<S> {
    pub(super) fn of<F: Fence>(counters: &ThreadCounters<S, F>) -> Result<Self, Error> {
        let plain = counters.cost_of(|_| ())?;
        let ending_paused = counters.cost_of(|iteration| iteration.pause())?;
        let interrupted = counters.cost_of(|iteration| {
            iteration.pause();
            iteration.resume();
        })?;
        let each_pause = Overhead(plain.subtract_from(interrupted.0));
        Ok(Self { plain, ending_paused, each_pause })
    }

    /// The counts of one run, less that cost.
    pub(super) fn run<F: Fence, R>(
        &self,
        counters: &ThreadCounters<S, F>,
        work: &mut dyn FnMut(&mut Iteration<'_, S, F>) -> R,
    ) -> Result<S::Each<u64>, Error> {
        let Iteration { counts, resumes, ended_paused, .. } = counters.run_once(work)?;
        let overhead = if ended_paused { &self.ending_paused } else { &self.plain };
        let counts = overhead.subtract_from(counts);
        Ok((0..resumes).fold(counts, |counts, _| self.each_pause.subtract_from(counts)))
    }
}

/// One run of a closure of [`ThreadCounters::iterate`] or [`ThreadCounters::compare`].
pub struct Iteration<'a, S: Shape = Dynamic, F: Fence = Unfenced> {
    counters: &'a ThreadCounters<S, F>,
    /// `None` while paused.
    begin: Option<S::Each<u64>>,
    counts: S::Each<u64>,
    resumes: u64,
    ended_paused: bool,
    failure: Option<Error>,
}

// Nothing here is inlined, so that calibration runs the very instructions that a real run does.
impl<S: Shape, F: Fence> Iteration<'_, S, F> {
    /// Leaves out what follows, until [`resume`](Self::resume) or the end of the run. If already
    /// paused, it does nothing.
    #[inline(never)]
    pub fn pause(&mut self) {
        let end = self.counters.read_raw();
        match (self.begin.take(), end) {
            (Some(begin), Ok(end)) => {
                let stretches = end.as_ref().iter().zip(begin.as_ref());
                for (count, (end, begin)) in self.counts.as_mut().iter_mut().zip(stretches) {
                    *count = count.wrapping_add(end.wrapping_sub(*begin));
                }
            }
            (_, end) => self.failure = self.failure.or(end.err()),
        }
    }

    /// Counts again. If not paused, it does nothing.
    #[inline(never)]
    pub fn resume(&mut self) {
        if self.begin.is_none() {
            self.resumes = self.resumes.wrapping_add(1);
            match self.counters.read_raw() {
                Ok(begin) => self.begin = Some(begin),
                Err(error) => self.failure = Some(error),
            }
        }
    }

    #[inline(never)]
    fn run<R>(&mut self, work: &mut dyn FnMut(&mut Self) -> R) -> R {
        let work = black_box(work);
        self.resume();
        let result = work(self);
        self.ended_paused = self.begin.is_none();
        self.pause();
        // The first was the start.
        self.resumes = self.resumes.wrapping_sub(1);
        result
    }
}

impl<S: Shape, F: Fence> fmt::Debug for Iteration<'_, S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iteration")
            .field("is_paused", &self.begin.is_none())
            .finish_non_exhaustive()
    }
}
