//! Letting closures take turns.

use core::hint::black_box;

use bareperf_linux::{MappedVec, arch};

use super::iterations::Calibration;
use crate::comparison::Median;
use crate::error::Misuse;
use crate::{Comparison, Error, Fence, Iteration, Operation, Shape, ThreadCounters};

const MOST_ROUNDS: usize = 1_000_000;

impl<S: Shape, F: Fence> ThreadCounters<S, F> {
    /// Tells whether `contender` costs more or less than `baseline`, in each event.
    ///
    /// ```
    /// use bareperf::{Event, ThreadCounters};
    ///
    /// let data: Vec<u32> = (0..10_000).collect();
    /// let counters = ThreadCounters::open([Event::TASK_CLOCK])?;
    /// let [time] = counters.compare(100, |_| data.contains(&9_999), |_| data.binary_search(&9_999))?;
    /// println!("binary search: {time}");
    /// assert!(time.is_different() && time.ratio < 1.0);
    /// # Ok::<(), bareperf::Error>(())
    /// ```
    ///
    /// Each closure runs once to warm up, and then once in each round, in random order. So whatever else the machine does
    /// hits both alike. As with [`iterate`](Self::iterate), the cost of measuring is taken out, a closure can pause the count,
    /// and what it returns is dropped uncounted. Give each a microsecond of work or more.
    ///
    /// Of two closures that cost the same, one comparison in twenty still finds a difference, by chance.
    ///
    /// # Errors
    /// Unless there are from 6 to 1,000,000 rounds, and as for [`read_raw`](Self::read_raw).
    pub fn compare<A, B>(
        &self,
        rounds: usize,
        mut baseline: impl FnMut(&mut Iteration<'_, S, F>) -> A,
        mut contender: impl FnMut(&mut Iteration<'_, S, F>) -> B,
    ) -> Result<S::Each<Comparison>, Error> {
        let mut contender = |iteration: &mut Iteration<'_, S, F>| {
            let _result = black_box(contender(iteration));
            iteration.pause();
        };
        let mut baseline = |iteration: &mut Iteration<'_, S, F>| {
            let _result = black_box(baseline(iteration));
            iteration.pause();
        };
        let [comparisons] = self.compare_many(rounds, &mut baseline, [&mut contender])?;
        Ok(comparisons)
    }

    /// [`compare`](Self::compare) for several contenders, each against the baseline. The closures return nothing, so pass their
    /// results to [`black_box`].
    ///
    /// ```
    /// use std::hint::black_box;
    /// use bareperf::{Event, ThreadCounters};
    ///
    /// let data: Vec<u32> = (0..10_000).collect();
    /// let counters = ThreadCounters::open([Event::TASK_CLOCK])?;
    /// let [[backwards], [binary]] = counters.compare_many(
    ///     100,
    ///     &mut |_| _ = black_box(data.iter().position(|n| *n == 9_000)),
    ///     [
    ///         &mut |_| _ = black_box(data.iter().rposition(|n| *n == 9_000)),
    ///         &mut |_| _ = black_box(data.binary_search(&9_000)),
    ///     ],
    /// )?;
    /// println!("backwards {backwards}, binary {binary}");
    /// # Ok::<(), bareperf::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `compare`.
    #[allow(clippy::type_complexity, reason = "an alias would hide that these are closures")]
    pub fn compare_many<const N: usize>(
        &self,
        rounds: usize,
        baseline: &mut dyn FnMut(&mut Iteration<'_, S, F>),
        mut contenders: [&mut dyn FnMut(&mut Iteration<'_, S, F>); N],
    ) -> Result<[S::Each<Comparison>; N], Error> {
        if !(Median::FEWEST_VALUES..=MOST_ROUNDS).contains(&rounds) {
            return Err(Misuse::Rounds.during(Operation::Read));
        }
        let mut counts = Counts::new(N + 1, self.events().as_ref().len(), rounds)?;
        let mut order = MappedVec::new();
        order.extend(0..=N).map_err(|errno| Error::os(Operation::Map, errno))?;
        let mut shuffler = Shuffler::new();
        let calibration = Calibration::of(self)?;
        // The first round is run twice, to warm up.
        for round in [0].into_iter().chain(0..rounds) {
            shuffler.shuffle(&mut order);
            for &turn in order.iter() {
                let run = match contenders.get_mut(turn) {
                    Some(contender) => calibration.run(self, &mut **contender)?,
                    None => calibration.run(self, &mut *baseline)?,
                };
                counts.set(turn, round, run.as_ref());
            }
        }
        Ok(core::array::from_fn(|contender| {
            S::from_fn(counts.events, |event| counts.compare(contender, N, event))
        }))
    }
}

/// A series over the rounds for each closure and event.
struct Counts {
    all: MappedVec<f64>,
    events: usize,
    rounds: usize,
}

impl Counts {
    fn new(closures: usize, events: usize, rounds: usize) -> Result<Self, Error> {
        // Written beforehand, so that no page fault comes between two turns.
        let mut all = MappedVec::new();
        let zeros = core::iter::repeat_n(0.0, closures.saturating_mul(events * rounds));
        all.extend(zeros).map_err(|errno| Error::os(Operation::Map, errno))?;
        Ok(Self { all, events, rounds })
    }

    fn start(&self, closure: usize, event: usize) -> usize {
        (closure * self.events + event) * self.rounds
    }

    fn set(&mut self, closure: usize, round: usize, counts: &[u64]) {
        for (event, count) in counts.iter().enumerate() {
            let position = self.start(closure, event) + round;
            if let Some(place) = self.all.get_mut(position) {
                *place = *count as f64;
            }
        }
    }

    /// Turns the contender's series into ratios.
    fn compare(&mut self, contender: usize, baseline: usize, event: usize) -> Comparison {
        let series = [contender, baseline].map(|closure| {
            let start = self.start(closure, event);
            start..start + self.rounds
        });
        let median = self.all.get_disjoint_mut(series).ok().and_then(|[ratios, baselines]| {
            for (ratio, baseline) in ratios.iter_mut().zip(baselines) {
                *ratio = Comparison::ratio_of(*ratio, *baseline);
            }
            Median::of(ratios)
        });
        // Both series are always there. If not, nothing would be known.
        Comparison::of_ratios(median.unwrap_or(Median {
            value: 1.0,
            low: 0.0,
            high: f64::INFINITY,
        }))
    }
}

/// Puts turns in a new order each time.
#[doc(hidden)]
#[derive(Debug)]
pub struct Shuffler(fastrand::Rng);

impl Shuffler {
    #[allow(clippy::new_without_default, reason = "no two are alike")]
    #[must_use]
    pub fn new() -> Self {
        Self(fastrand::Rng::with_seed(arch::timestamp()))
    }

    pub fn shuffle(&mut self, turns: &mut [usize]) {
        for last in 1..turns.len() {
            // A remainder's bias is below one part in a trillion, and unlike a range it cannot panic.
            let other = self.0.usize(..) % (last + 1);
            if let Ok([one, another]) = turns.get_disjoint_mut([last, other]) {
                core::mem::swap(one, another);
            }
        }
    }
}
