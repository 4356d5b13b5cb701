//! How a site's calls are distributed.

use core::fmt;
use core::ops::{Range, RangeInclusive};
use core::time::Duration;

use crate::clock::Rate;
use crate::store::histogram::values_in;

/// The distribution of a site's measured calls, by their time as a [`Duration`], or by an event's
/// count as a `u64`. It has at least one call.
///
/// ```
/// let report = bareperf_probe::Report::take()?;
/// if let Some(times) = report.scope("request").and_then(|row| row.time_histogram()) {
///     println!("p99 {:?}, worst {:?}", times.quantile(0.99), times.max());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The sum, the least and the greatest are exact. The rest comes from buckets, each of which is at most
/// an eighth as wide as the values in it. Its calls have the status of the total: those of a multiplexed
/// event are each an estimate.
#[derive(Clone, Copy)]
pub struct Histogram<'a, T = u64> {
    summary: &'a Summary,
    /// The calls in each bucket, from `summary.first_bucket` on.
    calls: &'a [u64],
    rate: Rate,
    wrap: fn(u64) -> T,
}

/// A histogram, with its buckets kept elsewhere. Times are in ticks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub(crate) count: u64,
    pub(crate) sum: u64,
    pub(crate) least: u64,
    pub(crate) greatest: u64,
    pub(crate) first_bucket: usize,
    pub(crate) buckets: Range<usize>,
}

impl<'a> Histogram<'a> {
    pub(crate) fn new(summary: &'a Summary, all_buckets: &'a [u64], rate: Rate) -> Option<Self> {
        let calls = all_buckets.get(summary.buckets.clone())?;
        (summary.count != 0).then_some(Self { summary, calls, rate, wrap: |number| number })
    }

    /// For one whose numbers are nanoseconds.
    pub(crate) fn of_durations(self) -> Histogram<'a, Duration> {
        let Self { summary, calls, rate, .. } = self;
        Histogram { summary, calls, rate, wrap: Duration::from_nanos }
    }
}

impl<'a, T> Histogram<'a, T> {
    fn value(&self, raw: u64) -> T {
        (self.wrap)(self.rate.nanoseconds(raw))
    }

    /// How many calls it has. Those that were recursive, skipped, unattached or not counted are not in it.
    #[must_use]
    pub fn count(&self) -> u64 {
        self.summary.count
    }

    /// The sum of those calls.
    #[must_use]
    pub fn sum(&self) -> T {
        self.value(self.summary.sum)
    }

    /// The least of them.
    #[must_use]
    pub fn min(&self) -> T {
        self.value(self.summary.least)
    }

    /// The greatest of them.
    #[must_use]
    pub fn max(&self) -> T {
        self.value(self.summary.greatest)
    }

    /// The least value that this fraction of the calls did not exceed, to within 6.3%: 0.5 gives the
    /// median, and 0.99 the 99th percentile. `None` unless the fraction is from 0 to 1.
    #[must_use]
    pub fn quantile(&self, fraction: f64) -> Option<T> {
        if !(0.0..=1.0).contains(&fraction) {
            return None;
        }
        let Summary { count, least, greatest, .. } = *self.summary;
        // Most decimal fractions are a hair off in binary, which must not add a whole call.
        let position = fraction * count as f64 * (1.0 - 2.0 * f64::EPSILON);
        let rank = (position as u64).saturating_add(1);
        let mut seen = 0u64;
        let bucket = self.raw_buckets().find(|(_, calls)| {
            seen = seen.saturating_add(*calls);
            seen >= rank
        });
        Some(self.value(match bucket {
            _ if rank == 1 => least,
            Some((values, _)) if rank < count => middle(&values),
            _ => greatest,
        }))
    }

    /// Each bucket that has calls, from the lowest: the values that those lie within, and their number.
    pub fn buckets(&self) -> impl Iterator<Item = (RangeInclusive<T>, u64)> {
        let convert =
            |values: RangeInclusive<u64>| self.value(*values.start())..=self.value(*values.end());
        self.raw_buckets().map(move |(values, calls)| (convert(values), calls))
    }

    /// The first and the last are narrowed to the extremes.
    fn raw_buckets(&self) -> impl Iterator<Item = (RangeInclusive<u64>, u64)> + use<'a, T> {
        let Summary { least, greatest, first_bucket, .. } = *self.summary;
        let buckets = (first_bucket..usize::MAX).zip(self.calls).filter(|(_, calls)| **calls != 0);
        buckets.map(move |(bucket, calls)| {
            let (start, end) = values_in(bucket).into_inner();
            (start.max(least)..=end.min(greatest), *calls)
        })
    }

    /// How many calls are in the buckets whose middle is at most `bound`.
    pub(crate) fn calls_up_to(&self, bound: u64) -> u64 {
        // A whole bucket's middle never changes, so no call ever passes from one side to the other.
        let is_below = |bucket: &usize| self.rate.nanoseconds(middle(&values_in(*bucket))) <= bound;
        let buckets = (self.summary.first_bucket..usize::MAX).take_while(is_below);
        buckets.zip(self.calls).fold(0, |sum, (_, calls)| sum.wrapping_add(*calls))
    }
}

fn middle(values: &RangeInclusive<u64>) -> u64 {
    values.start().midpoint(*values.end())
}

impl<T: fmt::Debug> fmt::Debug for Histogram<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count())
            .field("sum", &self.sum())
            .field("min", &self.min())
            .field("max", &self.max())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec;
    use std::vec::Vec;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::store::histogram::{BUCKETS, bucket_of};

    #[test]
    fn the_buckets_cover_every_value_once_and_are_narrow() {
        let mut next = Some(0);
        for bucket in 0..BUCKETS {
            let (least, greatest) = values_in(bucket).into_inner();
            assert_eq!(
                (Some(least), bucket_of(least), bucket_of(greatest)),
                (next, bucket, bucket)
            );
            assert!(greatest - least <= least / 8);
            next = greatest.checked_add(1);
        }
        assert_eq!(next, None);
    }

    /// Of every magnitude.
    fn values() -> impl Strategy<Value = Vec<u64>> {
        let value = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
        prop_oneof![
            prop::collection::vec(value, 1..300),
            prop::collection::vec(900..1200u64, 1..300)
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        #[allow(clippy::indexing_slicing, clippy::unwrap_used, reason = "a test")]
        fn quantiles_and_buckets_agree_with_the_sorted_values(mut values in values()) {
            let mut buckets = vec![0; BUCKETS];
            values.iter().for_each(|value| buckets[bucket_of(*value)] += 1);
            values.sort_unstable();
            let (count, least, greatest) = (values.len() as u64, values[0], values[values.len() - 1]);
            let summary = Summary { count, sum: 0, least, greatest, first_bucket: 0, buckets: 0..BUCKETS };
            let histogram = Histogram::new(&summary, &buckets, Rate::ONE).unwrap();

            for percent in 0..=100 {
                let exact = values[(values.len() * percent).div_ceil(100).max(1) - 1];
                let found = histogram.quantile(percent as f64 / 100.0).unwrap();
                prop_assert!(found.abs_diff(exact) <= exact / 16, "{percent}%: {found} for {exact}");
            }
            prop_assert_eq!([histogram.quantile(0.0), histogram.quantile(1.0)], [Some(least), Some(greatest)]);
            for (range, calls) in histogram.buckets() {
                prop_assert_eq!(values.iter().filter(|value| range.contains(value)).count() as u64, calls);
            }
            for bound in (0..32).map(|power| 4u64.pow(power) - 1) {
                prop_assert_eq!(histogram.calls_up_to(bound), values.partition_point(|value| *value <= bound) as u64);
            }
        }
    }
}
