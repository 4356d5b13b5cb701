//! One site's sums, and what a reset makes of them.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::MAX_EVENTS;
use crate::sync::AtomicU64;

/// Sums that only grow. `T` is atomic in a block, and plain in a report.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Sums<T> {
    /// A scope's outermost calls that took the fast path, and so were counted in every event.
    pub(crate) whole_calls: T,
    pub(crate) ticks: T,
    pub(crate) events: [T; MAX_EVENTS],
    /// A scope's other outermost calls, or how often a branch was taken.
    pub(crate) hits: T,
    /// A scope's recursive calls, or how often a branch was not taken.
    pub(crate) other_hits: T,
    /// Those of `hits` in which each event was counted. A reset can fall between two sums of one
    /// call, so `hits` cannot tell.
    pub(crate) counted: [T; MAX_EVENTS],
    /// The calls in which it was not.
    pub(crate) missed: [T; MAX_EVENTS],
    /// The calls in which it was estimated.
    pub(crate) scaled: [T; MAX_EVENTS],
    pub(crate) unattached: T,
}

macro_rules! each_sum {
    ($sums:expr) => {{
        let Sums {
            whole_calls,
            ticks,
            events,
            hits,
            other_hits,
            counted,
            missed,
            scaled,
            unattached,
        } = $sums;
        [whole_calls, ticks, hits, other_hits, unattached]
            .into_iter()
            .chain([events, counted, missed, scaled].into_iter().flatten())
    }};
}

impl Sums<AtomicU64> {
    /// What the `parts` have gained since this baseline, which a reset then raises.
    ///
    /// Threads go on undisturbed, and whatever one reset does not see is left for the next.
    pub(crate) fn gain_of<'a>(
        &self,
        parts: impl Iterator<Item = &'a Self>,
        reset: bool,
    ) -> Sums<u64> {
        let (mut sums, mut before) = (Sums::<u64>::default(), Sums::<u64>::default());
        each_sum!(&mut before)
            .zip(each_sum!(self))
            .for_each(|(before, base)| *before = base.load(Acquire));
        for part in parts {
            each_sum!(&mut sums)
                .zip(each_sum!(part))
                .for_each(|(sum, part)| *sum = sum.wrapping_add(part.load(Relaxed)));
        }
        for ((sum, before), base) in
            each_sum!(&mut sums).zip(each_sum!(&before)).zip(each_sum!(self))
        {
            *sum = sum.saturating_sub(if reset { base.fetch_max(*sum, AcqRel) } else { *before });
        }
        sums
    }
}

/// Adds to a sum that only a site's open scope writes. A signal handler that hits the site meanwhile
/// counts as recursion, and leaves that sum alone.
#[inline(always)]
pub(crate) fn add_alone(sum: &AtomicU64, amount: u64) {
    sum.store(sum.load(Relaxed).wrapping_add(amount), Relaxed);
}
