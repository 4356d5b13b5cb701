//! Telling a real difference from noise.
//!
//! Two contenders are measured in pairs, in random order within each pair. If they are alike, each pair's ratio is then as likely
//! to lie above 1 as below, whatever the noise is like, and however it drifts. So the number of ratios below their true median is
//! that of heads in as many tosses of a coin. Leaving out as many of the least and the greatest ratios as a coin rarely falls short
//! of gives an interval for the median that assumes nothing else. This is the interval of the sign test.

use core::fmt;

/// How one piece of code compares with another in one event. It comes from
/// [`ThreadCounters::compare`](crate::ThreadCounters::compare).
///
/// It prints as `+1.02% (+0.98% to +1.07%)`, or as `no difference found (-0.05% to +0.08%)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The contender's count over the baseline's, in the median round. Below 1 the contender costs less. It is 1 if both counted
    /// nothing, and infinite if only the baseline did.
    pub ratio: f64,
    /// The lower end of the ratio's 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// A median, with its 95% interval.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Median {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Comparison {
    /// Whether the interval leaves out 1, so that the difference is unlikely to be chance.
    #[must_use]
    pub fn is_different(&self) -> bool {
        self.low > 1.0 || self.high < 1.0
    }

    #[doc(hidden)]
    #[must_use]
    pub fn of_ratios(Median { value, low, high }: Median) -> Self {
        Self { ratio: value, low, high }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn ratio_of(contender: f64, baseline: f64) -> f64 {
        if contender == baseline { 1.0 } else { contender / baseline }
    }
}

impl Median {
    /// With fewer values, even the least and the greatest are no 95% interval.
    pub const FEWEST_VALUES: usize = 6;

    /// Sorts the values. For too few of them, the interval is their range.
    pub fn of(values: &mut [f64]) -> Option<Self> {
        heap_sort(values);
        let last = values.len().checked_sub(1)?;
        let left_out = outside_each_end(values.len());
        Some(Self {
            value: values.get(last / 2)?.midpoint(*values.get(values.len() / 2)?),
            low: *values.get(left_out)?,
            high: *values.get(last.checked_sub(left_out)?)?,
        })
    }
}

/// The sorts of `core` can panic.
fn heap_sort(values: &mut [f64]) {
    for parent in (0..values.len() / 2).rev() {
        sift_down(values, parent);
    }
    let mut heap = values;
    while let [greatest, .., last] = heap {
        core::mem::swap(greatest, last);
        let [rest @ .., _] = heap else { break };
        heap = rest;
        sift_down(heap, 0);
    }
}

fn sift_down(heap: &mut [f64], mut parent: usize) {
    loop {
        let left = 2 * parent + 1;
        let child = if heap.get(left + 1) > heap.get(left) { left + 1 } else { left };
        match heap.get_disjoint_mut([parent, child]) {
            Ok([above, below]) if *above < *below => core::mem::swap(above, below),
            _ => return,
        }
        parent = child;
    }
}

/// The greatest number of heads such that so few or fewer come in at most 2.5% of all series of tosses.
fn outside_each_end(tosses: usize) -> usize {
    // Each chance is relative to that of the likeliest number, since the true ones would underflow.
    let downwards = || {
        (0..=tosses / 2).rev().scan(1.0, |chance: &mut f64, heads: usize| {
            let this = *chance;
            *chance *= heads as f64 / (tosses - heads + 1) as f64;
            Some((heads, this))
        })
    };
    let mut this_or_fewer: f64 = downwards().map(|(_, chance)| chance).sum();
    let counted_twice = if tosses.is_multiple_of(2) { 1.0 } else { 0.0 };
    let all = 2.0 * this_or_fewer - counted_twice;
    for (heads, chance) in downwards() {
        if this_or_fewer <= 0.025 * all {
            return heads;
        }
        this_or_fewer -= chance;
    }
    0
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [change, low, high] = [self.ratio, self.low, self.high].map(Percent);
        if self.is_different() && self.low == self.high {
            change.fmt(f)
        } else if self.is_different() {
            write!(f, "{change} ({low} to {high})")
        } else if self.low == self.high {
            f.write_str("no difference found")
        } else {
            write!(f, "no difference found ({low} to {high})")
        }
    }
}

/// Prints a ratio as a change. A small one gets more digits, so that none looks like no change.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Percent(pub f64);

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = 100.0 * (self.0 - 1.0);
        let digits = match change.abs() {
            f64::INFINITY => return f.write_str("up from 0"),
            0.0 => return f.write_str("0%"),
            ..0.0001 => 6,
            ..0.01 => 4,
            ..10.0 => 2,
            _ => 1,
        };
        write!(f, "{change:+.digits$}%")
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::string::ToString;

    use super::*;

    #[test]
    fn the_interval_is_that_of_the_binomial_tables() {
        let tosses = [1, 5, 6, 8, 9, 12, 20, 100, 1000, 1_000_000];
        assert_eq!(tosses.map(outside_each_end), [0, 0, 0, 0, 1, 2, 5, 39, 468, 499_019]);
        let median = Median::of(&mut [9.0, 1.0, 8.0, 2.0, 7.0, 3.0, 6.0, 4.0, 5.0, 1000.0]);
        assert_eq!(median, Some(Median { value: 5.5, low: 2.0, high: 9.0 }));
        assert_eq!(Median::of(&mut []), None);
    }

    #[test]
    fn the_sort_agrees_with_that_of_std() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut ours =
                std::vec::Vec::from_iter((0..len).map(|_| 1.0 / f64::from(random.u8(..20))));
            let mut theirs = ours.clone();
            heap_sort(&mut ours);
            theirs.sort_by(f64::total_cmp);
            assert_eq!(ours, theirs);
        }
    }

    #[test]
    fn a_comparison_says_whether_it_found_a_difference() {
        let shown = |ratio, low, high| Comparison { ratio, low, high }.to_string();
        assert_eq!(shown(1.0102, 1.0098, 1.25), "+1.02% (+0.98% to +25.0%)");
        assert_eq!(shown(1.01, 1.0, 1.02), "no difference found (0% to +2.00%)");
        assert_eq!(shown(1.0, 1.0, 1.0), "no difference found");
        assert_eq!(shown(0.99999, 0.99999, 0.99999), "-0.0010%");
        assert_eq!(Percent(Comparison::ratio_of(3.0, 0.0)).to_string(), "up from 0");
        assert_eq!(Comparison::ratio_of(0.0, 0.0), 1.0);
    }
}
