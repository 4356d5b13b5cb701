//! The cost of measuring.

use crate::{Dynamic, Error, Fence, Shape, ThreadCounters};

const EMPTY_REGIONS: usize = 256;

/// What each event counts in a region with nothing in it.
///
/// ```
/// use bareperf::{Event, ThreadCounters};
///
/// let counters = ThreadCounters::open([Event::TASK_CLOCK])?;
/// let overhead = counters.calibrate()?;
/// let (_, gross) = counters.measure(|| vec![1u8; 4096])?;
/// let [nanoseconds] = overhead.subtract_from(gross);
/// assert!(nanoseconds < gross[0]);
/// # Ok::<(), bareperf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Overhead<S: Shape = Dynamic>(pub(super) S::Each<u64>);

impl<S: Shape> Overhead<S> {
    /// The cost in each event.
    #[must_use]
    pub fn counts(&self) -> &S::Each<u64> {
        &self.0
    }

    /// A region's counts less this cost, stopping at 0.
    #[inline]
    #[must_use]
    pub fn subtract_from(&self, mut region: S::Each<u64>) -> S::Each<u64> {
        for (count, cost) in region.as_mut().iter_mut().zip(self.0.as_ref()) {
            *count = count.saturating_sub(*cost);
        }
        region
    }
}

impl<S: Shape, F: Fence> ThreadCounters<S, F> {
    /// Measures 256 empty regions, and keeps each event's least count: noise only ever adds.
    ///
    /// Reads are inlined, so the compiler may spend an instruction or two more on a region
    /// elsewhere.
    ///
    /// # Errors
    /// As for [`read_raw`](Self::read_raw).
    pub fn calibrate(&self) -> Result<Overhead<S>, Error> {
        least_of_many(self, || self.start()?.stop())
    }
}

#[inline(always)]
pub(super) fn least_of_many<S: Shape, F: Fence>(
    counters: &ThreadCounters<S, F>,
    mut measure: impl FnMut() -> Result<S::Each<u64>, Error>,
) -> Result<Overhead<S>, Error> {
    let mut least = S::map(counters.events(), |_| u64::MAX);
    for _ in 0..EMPTY_REGIONS {
        let counts = measure()?;
        for (least, count) in least.as_mut().iter_mut().zip(counts.as_ref()) {
            *least = (*least).min(*count);
        }
    }
    Ok(Overhead(least))
}
